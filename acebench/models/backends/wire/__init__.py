"""The formats in which a server is asked. Each has a module that fits `Wire`."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, Protocol

import attrs

from acebench.contracts import Message
from acebench.models.backends.caching import Part
from acebench.models.request import Request
from acebench.runlog.records import Reply

Fields = dict[str, Any]
Marks = Literal["anthropic", "openai"]

# What reading a body of another shape raises.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, struct.error)

_MARKS: dict[Marks, Fields] = {
    "anthropic": {"cache_control": {"type": "ephemeral"}},
    "openai": {"prompt_cache_breakpoint": {"mode": "explicit"}},
}


@attrs.frozen(kw_only=True)
class Turn:
    """A message, with its text in parts, and the opaque state that the server gave with it."""

    message: Message
    parts: list[Part]
    state: Any = None


@attrs.frozen(kw_only=True)
class Prompt:
    """All that a format puts in its own shape. The `request` has the tools and the JSON format."""

    request: Request
    turns: list[Turn]
    marks: Marks | None

    def blocks(self, turn: Turn, kind: str) -> list[Fields]:
        """The turn's parts, as content of this type."""
        mark = _MARKS[self.marks] if self.marks else {}
        return [
            {"type": kind, "text": part.text, **(mark if part.is_marked else {})}
            for part in turn.parts
        ]

    def content(self, turn: Turn, kind: str) -> str | list[Fields]:
        """A plain string where that says the same, since every server takes one."""
        is_plain = turn.parts == [Part(turn.message["content"])]
        return turn.message["content"] if is_plain else self.blocks(turn, kind)

    @property
    def cache_options(self) -> Fields | None:
        """Left to itself, OpenAI writes every whole prompt to its cache, and bills for that."""
        return {"mode": "explicit"} if self.marks == "openai" else None


class Wire(Protocol):
    PATH: str
    LIMIT: str
    DEFAULT_LIMITS: tuple[int | None, ...]
    """Tried in turn where nobody has set a token limit."""
    PLACES: Mapping[str, str | None]
    """The fields of a chat request that go by another dotted name here, or are lacking."""

    def body(self, prompt: Prompt) -> Fields:
        """A field that is None is left out."""

    def read(self, data: Any) -> Reply:
        """With its usage, and with its opaque state if it thought."""


def in_logged_order(logged: Iterable[Fields], items: list[Fields], key: str) -> Iterator[Fields]:
    """A turn's `items`, between the thinking that came with them.

    `logged` has that thinking whole, and a stub for each text and call: its type and ids.
    """
    left = {(item["type"], item.get(key)): item for item in items}
    for entry in logged:
        if entry["type"] in ("reasoning", "thinking", "redacted_thinking"):
            yield entry
        elif item := left.pop((entry["type"], entry.get(key)), None):
            yield entry | item
    yield from left.values()


def figure(value: Any, *path: str) -> float:
    """The figure at this path, or 0 if there is no sensible one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, int | float) and 0 < value < 1e12 else 0
