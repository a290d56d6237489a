"""The turns of an attempt, kept within a size."""

from collections.abc import Sequence
from typing import NamedTuple

import acebench

BLANK = "[no longer shown]"
_LEAST_CHARS = 400  # a shorter history is not why a prompt overflows
RECENT_TURNS = 3  # whose outputs are never blanked


class Turn(NamedTuple):
    """A reply and the output of its action."""

    reply: str
    output: str


def clip(text: str, limit: int) -> str:
    """Cut out the middle, since a traceback names its error last."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    note = f"\n[{len(text) - limit} characters not shown]\n"
    return text[: limit - tail] + note + text[len(text) - tail :]


def fitted(turns: Sequence[Turn], limit: int) -> list[Turn]:
    """Blank the outputs before the latest turns, then drop turns: oldest first, never the last."""
    kept = list(turns)
    excess = sum(len(reply) + len(output) for reply, output in kept) - limit
    for index, (reply, output) in enumerate(kept[:-RECENT_TURNS]):
        if excess > 0 and len(output) > len(BLANK):
            kept[index] = Turn(reply, BLANK)
            excess -= len(output) - len(BLANK)
    while excess > 0 and len(kept) > 1:
        excess -= sum(map(len, kept.pop(0)))
    return kept


class History:
    """An attempt's `turns`. The model sees `limit` characters, and fewer once that overflows."""

    def __init__(self, opening: Sequence[acebench.Message], limit: int) -> None:
        self._opening, self.limit = opening, limit
        self.turns: list[Turn] = []

    def ask(self, model: acebench.Model, ending: str = "") -> str:
        """`ending` is added to the last output."""
        while True:
            shown = fitted(self.turns, self.limit)
            messages = [*self._opening, *as_messages(shown)]
            if ending:
                messages[-1]["content"] += ending
            try:
                return model.ask(messages, role="generator")
            except acebench.Failure as failure:
                size = sum(len(reply) + len(output) for reply, output in shown)
                if failure.kind != "overflow" or size < _LEAST_CHARS:
                    raise
                self.limit = size // 2
                reply, output = self.turns[-1]
                if len(shown) == 1:
                    self.turns[-1] = Turn(clip(reply, size // 4), clip(output, size // 4))


def as_messages(turns: Sequence[Turn]) -> list[acebench.Message]:
    messages: list[acebench.Message] = []
    for reply, output in turns:
        messages.append({"role": "assistant", "content": reply})
        messages.append({"role": "user", "content": f"Output:\n```\n{output.rstrip()}\n```"})
    return messages


def as_text(turns: Sequence[Turn], start: int = 1) -> str:
    return "\n\n".join(
        f"Step {number}:\n{reply}\n\nOutput:\n{output.rstrip()}"
        for number, (reply, output) in enumerate(turns, start)
    )


def trace(turns: Sequence[Turn], limit: int) -> str:
    """The history as text. It has the same limit, so that a method's prompt can hold it."""
    kept = fitted(turns, limit)
    return as_text(kept, start=len(turns) - len(kept) + 1)
