"""The turns of an attempt, kept within a size."""

from collections.abc import Sequence
from typing import NamedTuple

import acebench

BLANK = "[no longer shown]"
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
