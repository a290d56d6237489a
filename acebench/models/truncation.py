"""Finding out whether a server has cut a long prompt without an error.

Ollama drops the oldest messages until a prompt fits its window, and may cut the front of one long
message. Either way, words that are added at that front then make no difference to its count.
"""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import attrs

from acebench.contracts import Message
from acebench.models.health_checks import HEALTH_ROLE
from acebench.models.request import Request

_MOST_BYTES_A_TOKEN = 8  # twice what English takes
_LEAST_WINDOW = 100  # tokens
_MOST_GROWTH, _LEAST_RATE = 1.25, 0.75
_PADDING = "Read on, and reply as usual. " * 4


class Size(NamedTuple):
    """A prompt as it was sent, and as the server counted it."""

    bytes: int
    tokens: int

    @property
    def is_impossible(self) -> bool:
        return self.tokens >= 1000 and self.bytes > self.tokens * _MOST_BYTES_A_TOKEN


class WholePrompts:
    """For each kind of prompt, the most bytes and tokens that have fitted. It spares most tests."""

    def __init__(self) -> None:
        self._most: dict[object, Size] = {}
        self._lock = threading.Lock()

    def vouch_for(self, kind: object, size: Size) -> bool:
        """Whether it is within those, or a little longer with its share of tokens for that."""
        if size.bytes < _LEAST_WINDOW:
            return True
        if (known := self._most.get(kind)) is None:
            return False
        if size.bytes <= known.bytes:
            return size.tokens <= known.tokens
        rate = (size.tokens - known.tokens) / (size.bytes - known.bytes)
        is_near = size.bytes <= _MOST_GROWTH * known.bytes
        if is_near and rate >= _LEAST_RATE * known.tokens / known.bytes:
            self.tested(kind, size, is_cut=False)
            return True
        return False

    def tested(self, kind: object, size: Size, *, is_cut: bool) -> None:
        """After a cut, nothing is vouched for: the last that was may have been cut a little."""
        with self._lock:
            known = self._most.pop(kind, size)
            if not is_cut:
                self._most[kind] = Size(*map(max, known, size))


def bytes_of(messages: Iterable[Message]) -> int:
    return sum(len(each["content"].encode(errors="replace")) for each in messages)


def padded(request: Request) -> Request:
    """With more words where a server cuts first. Ollama keeps system messages longest."""
    messages = list(request.messages)
    oldest = next((at for at, message in enumerate(messages) if message["role"] != "system"), 0)
    messages[oldest] = {**messages[oldest], "content": _PADDING + messages[oldest]["content"]}
    return attrs.evolve(request, role=HEALTH_ROLE, messages=tuple(messages), max_tokens=1)
