"""Finding the stable start of a prompt, for providers that cache only what they are told to.

A cache write costs more than plain input, so a start is marked only once a second prompt has it.
Long texts are sent in parts, since a mark can stand only at a part's end.
"""

import hashlib
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import attrs

from acebench.canonical import dumps
from acebench.contracts import Message
from acebench.models.backends.http.faults import Fault
from acebench.models.request import Request

_LIFETIME = 300.0  # seconds: Anthropic's, which is the shortest
_LEAST_PART = 512  # characters
_PART_SHARE = 0.02  # of the text before it, so that a long text has few parts
_WORTH_WAITING_FOR = 4096  # characters
_NEW_LINE = re.compile(r"\n(?=\S)")


class Part(NamedTuple):
    """A piece of a message's text. The cache should hold the prompt up to a marked one's end."""

    text: str
    is_marked: bool = False


class _Place(NamedTuple):
    """The end of a part. `key` digests the prompt up to there, and `size` is its length."""

    key: bytes
    size: int
    message: int
    part: int


@attrs.define
class _Start:
    used: float = 0.0
    was_marked: bool = False
    was_whole: bool = False
    writing: threading.Event | None = None


class PromptStarts:
    """The starts of recent prompts."""

    def __init__(self) -> None:
        self._starts: OrderedDict[bytes, _Start] = OrderedDict()
        self._lock = threading.Lock()

    def send(self, request: Request, post: Callable[[list[list[Part]]], Any]) -> Any:
        """What `post` gives for the request's messages, in marked parts.

        A cache can be read only once its writer is answered, so this waits for such a request.
        """
        parts = _parts(request)
        places = list(_places(request, parts))
        answered = threading.Event()
        with self._lock:
            writers = [self._starts[p.key].writing for p in places if p.key in self._starts]
            new = [place.key for place in places if place.key not in self._starts]
            marks = self._marks(places, answered)
        for place in marks:
            parts[place.message][place.part] = Part(parts[place.message][place.part].text, True)
        result = None
        try:
            for writer in filter(None, writers):
                writer.wait()
            result = post(parts)
            return result
        finally:
            answered.set()
            if result is None or isinstance(result, Fault):
                self._forget(new)

    def _forget(self, keys: list[bytes]) -> None:
        """Another try at a request is not a second prompt."""
        with self._lock:
            for key in keys:
                if key in self._starts and not self._starts[key].was_marked:
                    del self._starts[key]

    def _marks(self, places: list[_Place], answered: threading.Event) -> list[_Place]:
        """Where the cache ends now, and where it should end."""
        now = time.monotonic()
        while self._starts and next(iter(self._starts.values())).used < now - _LIFETIME:
            self._starts.popitem(last=False)
        shared = [place for place in places if place.key in self._starts]
        read = [place for place in shared if self._starts[place.key].was_marked][-1:]
        is_a_later_turn = any(self._starts[place.key].was_whole for place in shared)
        written = places[-1:] if is_a_later_turn else shared[-1:]
        for place in places:
            self._starts.setdefault(place.key, _Start()).used = now
            self._starts.move_to_end(place.key)
        for place in places[-1:]:
            self._starts[place.key].was_whole = True
        for place in written:
            start = self._starts[place.key]
            start.was_marked = True
            if place.size - sum(held.size for held in read) >= _WORTH_WAITING_FOR:
                start.writing = answered
        return read + written


def whole(request: Request) -> list[list[Part]]:
    """Each message as one part, for a server that takes no marks."""
    return [[Part(message["content"])] for message in request.messages]


def starts_of(request: Request) -> list[tuple[bytes, int]]:
    """The digest and the length of each start of the prompt that a cache could hold."""
    return [(place.key, place.size) for place in _places(request, _parts(request))]


def _parts(request: Request) -> list[list[Part]]:
    return [list(map(Part, _split(message))) for message in request.messages]


def _split(message: Message) -> list[str]:
    """At the starts of lines. A cut depends only on the text before it, so growth moves none."""
    text = message["content"]
    if message["role"] == "assistant":
        return [text]
    texts, start = [], 0
    while found := _NEW_LINE.search(text, start + max(_LEAST_PART, int(start * _PART_SHARE))):
        if text[start : found.end()].isspace():  # Anthropic refuses a blank part
            break
        texts.append(text[start : found.end()])
        start = found.end()
    return [*texts, text[start:]]


def _places(request: Request, parts: list[list[Part]]) -> Iterator[_Place]:
    """Where a mark may stand. OpenAI takes none in the assistant's own turns."""
    before = dumps([request.tools, request.tool_choice, request.schema])
    digest, size = hashlib.sha256(before.encode()), len(before)
    for index, message in enumerate(request.messages):
        digest.update(dumps({**message, "content": ""}).encode())
        for number, part in enumerate(parts[index]):
            digest.update(part.text.encode(errors="replace"))
            size += len(part.text)
            if message["role"] != "assistant" and part.text.strip():
                yield _Place(digest.digest(), size, index, number)
