"""Dynamic Cheatsheet (Suzgun et al., arXiv 2504.07952)."""

from typing import Literal

import attrs
from attrs.validators import ge

import acebench
from acebench_methods import outcome, prompting, similarity

_EMPTY = "(empty so far)"
_KEPT_CHARS = 4000
_ASKED_WORDS = 2500  # as the authors ask. A model may write far more


@attrs.frozen(kw_only=True)
class Past:
    """An earlier task, and what came of it as far as the feedback told."""

    input: str
    outcome: str
    vector: str


@attrs.frozen(kw_only=True)
class Memory:
    sheet: str = ""
    past: tuple[Past, ...] = ()


@attrs.frozen
class Cheatsheet:
    """One sheet that a curator rewrites: after each answer, or before it from similar tasks."""

    mode: Literal["cumulative", "synthesis"] = "cumulative"
    max_tokens: int = attrs.field(default=25_000, validator=ge(20))
    k: int = attrs.field(default=3, validator=ge(1))
    memory: int = attrs.field(default=1000, validator=ge(1))

    def start(self) -> Memory:
        return Memory()

    def recall(self, state: Memory, task: acebench.Task, model: acebench.Model) -> str:
        sheet = prompting.clip(state.sheet, self._chars(model))
        if self.mode == "synthesis" and state.past:
            try:
                similar = self._similar(state.past, task, model)
                upcoming = f"{task.instructions}\n{task.input}"
                sheet = self._write(sheet, model, similar, upcoming)
            except acebench.Failure:
                pass  # the old sheet serves better than a zero; the harness has counted the reply
        return f"{_header()}{sheet}" if sheet else ""

    def update(self, state: Memory, episode: acebench.Episode, model: acebench.Model) -> Memory:
        if self.mode == "cumulative":
            sheet = self._write(state.sheet, model, outcome.described(episode))
            return attrs.evolve(state, sheet=sheet)
        text = prompting.clip(episode.task.input, _KEPT_CHARS)
        rest = attrs.evolve(episode, task=acebench.Task(id=episode.task.id, input=""))
        result = prompting.clip(outcome.described(rest), _KEPT_CHARS)
        [vector] = similarity.embed([text], model)
        new = Past(input=text, outcome=result, vector=vector)
        past = (*(each for each in state.past if each.input != text), new)
        # `recall` may not change the state, so the sheet that it wrote comes back in the episode.
        sheet = episode.context.text.removeprefix(_header())
        return Memory(sheet=sheet or state.sheet, past=past[-self.memory :])

    def files(self, state: Memory) -> dict[str, str]:
        return {"cheatsheet.md": f"{state.sheet}\n"}

    def _similar(self, past: tuple[Past, ...], task: acebench.Task, model: acebench.Model) -> str:
        text = prompting.clip(task.input, _KEPT_CHARS)
        [vector] = similarity.embed([text], model)
        inputs, vectors = [each.input for each in past], [each.vector for each in past]
        best = similarity.nearest(text, inputs, self.k, vector, vectors)
        return "\n\n---\n\n".join(f"Input:\n{past[at].input}\n\n{past[at].outcome}" for at in best)

    def _write(self, old: str, model: acebench.Model, *material: str) -> str:
        """The next sheet. One that is missing, cut off or too long raises `Failure`."""
        chars = self._chars(model)
        words = min(_ASKED_WORDS, prompting.words(chars))
        duties = prompting.prompt(__name__, "curator", words=words)

        def write(tokens: int) -> str:
            shown = prompting.clip(old, min(chars, tokens * 2 // 3 * prompting.CHARS_A_TOKEN))
            # The reply is a sheet too, and needs more than the usual room.
            parts = prompting.share(list(material), tokens - prompting.tokens(shown) * 4 // 3)
            return prompting.prompt(
                __name__, self.mode, duties=duties, sheet=shown or _EMPTY, material=parts
            )

        schema = prompting.record(
            assessment=prompting.TEXT_OR_BLANK,
            cheatsheet={**prompting.string(chars), "minLength": 1},
        )
        reply = prompting.ask_fitted(model, write, schema, role="curator")
        sheet: str = reply["cheatsheet"].strip()
        if not sheet:
            model.reject()
        return sheet or old

    def _chars(self, model: acebench.Model) -> int:
        """The curator reads one sheet and an attempt, and writes another."""
        return prompting.room(self.max_tokens, model, parts=3) * prompting.CHARS_A_TOKEN


def _header() -> str:
    return prompting.prompt(__name__, "generator") + "\n\n"


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"cheatsheet": Cheatsheet}
