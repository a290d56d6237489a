"""Methods whose context is earlier examples. Neither asks the model to write anything."""

import sys

import attrs

import acebench
from acebench_methods import prompting, similarity

_TURN_TOKENS = 10  # what a chat template adds around an example's two turns


def _answer_to_keep(episode: acebench.Episode) -> str:
    """The label, or else the agent's own answer unless it is known to be wrong. "" if neither."""
    if episode.label is not None:
        return episode.label
    return episode.answer if episode.score in (None, 1) else ""


def _fitting(rows: list[list[str]], model: acebench.Model) -> list[acebench.Example]:
    """The first of these inputs and answers, for as long as they fit the model's window."""
    examples, room = [], prompting.room(sys.maxsize, model)
    for text, answer in rows:
        room -= prompting.tokens(text + answer) + _TURN_TOKENS
        if room < 0:
            break
        examples.append(acebench.Example(input=text, answer=answer))
    return examples


@attrs.frozen
class Retrieval:
    """Shows the k most similar earlier examples, from a bounded memory."""

    k: int = attrs.field(default=4, validator=attrs.validators.ge(1))
    memory: int = attrs.field(default=1000, validator=attrs.validators.ge(1))

    def start(self) -> list[list[str]]:
        """Rows of input, answer and vector, oldest first."""
        return []

    def recall(
        self, state: list[list[str]], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        if not state:
            return acebench.Context()
        inputs, answers, vectors = zip(*state, strict=True)
        [vector] = similarity.embed([task.input], model)
        best = similarity.nearest(task.input, inputs, self.k, vector, vectors)
        # The best goes last, next to the task, where a model weighs it most.
        examples = _fitting([[inputs[i], answers[i]] for i in best], model)
        return acebench.Context(examples=examples[::-1])

    def update(
        self, state: list[list[str]], episode: acebench.Episode, model: acebench.Model
    ) -> list[list[str]]:
        text, answer = episode.task.input, _answer_to_keep(episode)
        if not answer:
            return state
        vector = next((row[2] for row in state if row[0] == text), "")
        rows = [*(row for row in state if row[0] != text), [text, answer, vector]][-self.memory :]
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

    def start(self) -> list[list[str]]:
        """Rows of input and answer. They are only appended to, so prefix caches apply."""
        return []

    def recall(
        self, state: list[list[str]], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        return acebench.Context(examples=_fitting(state, model))

    def update(
        self, state: list[list[str]], episode: acebench.Episode, model: acebench.Model
    ) -> list[list[str]]:
        text, answer = episode.task.input, _answer_to_keep(episode)
        if not answer or any(row[0] == text for row in state):
            return state
        rows = [*state, [text, answer]]
        tokens = sum(prompting.tokens("".join(row)) + _TURN_TOKENS for row in rows)
        return rows if tokens <= self.max_tokens else state


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"retrieval": Retrieval, "icl": InContext}
