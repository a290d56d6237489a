"""The turns of an attempt: kept within a size, and shown as messages or as a trace."""

import json
from collections.abc import Sequence
from typing import Literal

import attrs

import acebench

BLANK = "[no longer shown]"
NO_REPLY = "(no reply)"  # some servers refuse a turn with no text
RECENT_TURNS = 3  # whose outputs are never blanked
TRACED_LOOK_UP_CHARS = 400


@attrs.frozen
class Output:
    """What came back for a reply, or for one `call` in it."""

    text: str
    source: Literal["environment", "toolbox", "user"] = "environment"
    call: acebench.ToolCall | None = None

    def clipped(self, limit: int) -> "Output":
        return attrs.evolve(self, text=clip(self.text, limit))


@attrs.frozen
class Turn:
    """A reply and its outputs. The model sees the agent's `note` after the last of them."""

    reply: str
    outputs: Sequence[Output]
    note: str = ""

    @property
    def calls(self) -> tuple[acebench.ToolCall, ...]:
        return tuple(output.call for output in self.outputs if output.call)

    @property
    def is_look_up(self) -> bool:
        return all(output.source == "toolbox" for output in self.outputs)

    @property
    def is_with_user(self) -> bool:
        return self.outputs[0].source == "user"


def clip(text: str, limit: int) -> str:
    """Cut out the middle, since a traceback names its error last."""
    if len(text) <= limit:
        return text
    tail = limit // 4
    note = f"\n[{len(text) - limit} characters not shown]\n"
    return text[: limit - tail] + note + text[len(text) - tail :]


def size_of(turns: Sequence[Turn]) -> int:
    replies = sum(len(turn.reply) for turn in turns)
    calls = sum(len(str(call)) for turn in turns for call in turn.calls)
    return replies + calls + sum(len(output.text) for turn in turns for output in turn.outputs)


def fitted(turns: Sequence[Turn], limit: int) -> list[Turn]:
    """Blank the outputs before the latest turns, then drop turns, oldest first.

    Look-ups are blanked last, and the user's words never. The last turn always stays, and so does
    the user's latest, which says what is to be done.
    """
    kept = list(turns)
    excess = size_of(kept) - limit
    old = [at for at, turn in enumerate(kept[:-RECENT_TURNS]) if not turn.is_with_user]
    for at in sorted(old, key=lambda at: turns[at].is_look_up):
        if excess > 0:
            kept[at] = attrs.evolve(turns[at], outputs=list(map(_blanked, turns[at].outputs)))
            excess -= size_of([turns[at]]) - size_of([kept[at]])
    request = max((at for at, turn in enumerate(kept) if turn.is_with_user), default=None)
    dropped = set()
    for at, turn in enumerate(kept[:-1]):
        if excess > 0 and at != request:
            dropped.add(at)
            excess -= size_of([turn])
    return [turn for at, turn in enumerate(kept) if at not in dropped]


def _blanked(output: Output) -> Output:
    return attrs.evolve(output, text=BLANK) if len(output.text) > len(BLANK) else output


def has_valid_arguments(call: acebench.ToolCall) -> bool:
    try:
        return isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        return False


def as_messages(turns: Sequence[Turn]) -> list[acebench.Message]:
    messages: list[acebench.Message] = []
    for turn in turns:
        # A server parses the arguments of earlier calls, and refuses a request if it cannot.
        calls = tuple(
            call if has_valid_arguments(call) else attrs.evolve(call, arguments="{}")
            for call in turn.calls
        )
        text = turn.reply if turn.reply or calls else NO_REPLY
        messages.append(acebench.Completion(text=text, tool_calls=calls).message)
        messages += map(_as_message, turn.outputs)
        messages[-1]["content"] += turn.note
    return messages


def _as_message(output: Output) -> acebench.Message:
    text = output.text if output.text.strip() else "(empty)"
    if output.call:
        return {"role": "tool", "tool_call_id": output.call.id, "content": text}
    if output.source == "environment":
        text = f"Output:\n```\n{output.text.rstrip()}\n```"
    return {"role": "user", "content": text}


def trace(turns: Sequence[Turn], limit: int) -> str:
    """The history as text. It has the same limit, so that a method's prompt can hold it."""
    kept = fitted(list(map(_with_short_look_ups, turns)), limit)
    number = steps_in(turns) - steps_in(kept)
    parts = []
    for turn in kept:
        number += not turn.is_look_up
        heading = "Look-up:" if turn.is_look_up else f"Step {number}:"
        parts.append(f"{heading}\n{turn.reply}" if turn.reply else heading)
        parts += map(_as_text, turn.outputs)
    return "\n\n".join(parts)


def steps_in(turns: Sequence[Turn]) -> int:
    return sum(not turn.is_look_up for turn in turns)


def _with_short_look_ups(turn: Turn) -> Turn:
    outputs = [
        output.clipped(TRACED_LOOK_UP_CHARS) if output.source == "toolbox" else output
        for output in turn.outputs
    ]
    return attrs.evolve(turn, outputs=outputs)


def _as_text(output: Output) -> str:
    call = f"Call: {output.call}\n" if output.call else ""
    heading = "User" if output.source == "user" else "Output"
    return f"{call}{heading}:\n{output.text.rstrip()}"
