"""Methods whose context is earlier examples. Neither asks the model to write anything."""

import sys
from typing import Any

import attrs

import acebench
from acebench_methods import prompting, similarity, trajectories

_TURN_TOKENS = 10  # what a chat template adds around two turns
_BRIEF_OBSERVATION_CHARS = 200

Solution = str | list[acebench.Transition]  # an answer, or the steps taken in an environment
Row = list[Any]  # an input and its solution, as a saved state has them


def _solution_to_keep(episode: acebench.Episode) -> Solution:
    """Steps that are not known to have failed; or the label; or such an answer; or ""."""
    may_be_right = episode.score in (None, 1) and not episode.error
    if episode.trajectory and may_be_right:
        return trajectories.shortened(episode.trajectory)
    if episode.label is not None:
        return episode.label if episode.label.strip() else ""
    return episode.answer if may_be_right else ""


def _without_disproved(rows: list[Row], episode: acebench.Episode) -> list[Row]:
    """A solution goes if it was just tried again on its own input, and was wrong."""
    if episode.score != 0 or episode.error:
        return rows
    tried = _actions(list(episode.trajectory) or episode.answer)
    return [row for row in rows if row[0] != episode.task.input or _actions(row[1]) != tried]


def _actions(solution: Solution) -> list[str]:
    return [solution] if isinstance(solution, str) else [str(step.action) for step in solution]


def _tokens(text: str, solution: Solution) -> int:
    if isinstance(solution, str):
        return prompting.tokens(text + solution) + _TURN_TOKENS
    steps = "".join(f"{step.action}{step.observation}" for step in solution)
    return prompting.tokens(text + steps) + _TURN_TOKENS * (len(solution) + 1)


def _within(room: int, text: str, solution: Solution) -> Solution:
    """The solution, with briefer observations if it needs them. "" if it does not fit even so."""
    if isinstance(solution, list) and _tokens(text, solution) > room:
        solution = trajectories.shortened(solution, _BRIEF_OBSERVATION_CHARS)
    return solution if _tokens(text, solution) <= room else ""


def _fitting(rows: list[Row], model: acebench.Model) -> list[acebench.Example]:
    """The first of these rows, for as long as they fit the model's window."""
    examples = []
    room = prompting.room(sys.maxsize, model)
    for text, whole, *_ in rows:
        solution = _within(room, text, whole)
        if not solution:
            break
        room -= _tokens(text, solution)
        steps = () if isinstance(solution, str) else solution
        answer = _actions(solution)[-1]
        examples.append(acebench.Example(input=text, answer=answer, trajectory=steps))
    return examples


@attrs.frozen
class Retrieval:
    """Shows the k most similar earlier examples, from a bounded memory."""

    k: int = attrs.field(default=4, validator=attrs.validators.ge(1))
    memory: int = attrs.field(default=1000, validator=attrs.validators.ge(1))

    def start(self) -> list[Row]:
        """Rows of input, solution and vector, oldest first."""
        return []

    def recall(
        self, state: list[Row], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        if not state:
            return acebench.Context()
        inputs, _, vectors = zip(*state, strict=True)
        [vector] = similarity.embed([task.input], model)
        best = similarity.nearest(task.input, inputs, self.k, vector, vectors)
        # The best goes last, next to the task, where a model weighs it most.
        examples = _fitting([state[at] for at in best], model)
        return acebench.Context(examples=examples[::-1])

    def update(
        self, state: list[Row], episode: acebench.Episode, model: acebench.Model
    ) -> list[Row]:
        text = episode.task.input
        solution = _solution_to_keep(episode)
        if not solution:
            return _without_disproved(state, episode)
        vector = next((row[2] for row in state if row[0] == text), "")
        others = [row for row in state if row[0] != text]
        rows = [*others, [text, solution, vector]][-self.memory :]
        if model.can_embed:
            # More than the new row lacks a vector after a warm start from a run with no embedder.
            bare = [row for row in rows if not row[2]]
            made = similarity.embed([row[0] for row in bare], model)
            for row, vector in zip(bare, made, strict=True):
                row[2] = vector
        return rows


@attrs.frozen
class InContext:
    """Shows as many earlier examples as fit a budget, the same ones for every task."""

    max_tokens: int = attrs.field(default=4000, validator=attrs.validators.ge(1))

    def start(self) -> list[Row]:
        """Rows of input and solution. New ones go last, so prefix caches apply."""
        return []

    def recall(
        self, state: list[Row], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        return acebench.Context(examples=_fitting(state, model))

    def update(
        self, state: list[Row], episode: acebench.Episode, model: acebench.Model
    ) -> list[Row]:
        text = episode.task.input
        others = [row for row in state if row[0] != text]
        if len(others) < len(state) and episode.score is None:
            return state  # without feedback, a second attempt is no better than the first
        room = self.max_tokens - sum(_tokens(*row) for row in others)
        solution = _within(room, text, _solution_to_keep(episode))
        if not solution:
            return _without_disproved(state, episode)
        if len(others) == len(state):
            return [*state, [text, solution]]
        return [[text, solution] if row[0] == text else row for row in state]


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"retrieval": Retrieval, "icl": InContext}
