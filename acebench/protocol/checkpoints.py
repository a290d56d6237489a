"""When to digest a growing state, so that the work stays in proportion to the steps' own."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Sized
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.protocol.state import encode

# A run's log depends on all of these, so a change to one makes older cells `outdated`.
_CHARS_A_STEP = 1 << 16
_DEPTH, _ITEMS, _CHARS = 4, 8, 64


class Checkpoints:
    """A small state is digested after every update, and a large one when the steps have earned it.

    In between, a change shows in the state's outline, or else at the next checkpoint.
    """

    def start(self, first: str) -> None:
        self._digest, self._allowance, self._size, self._weight = digest(first), 0, 0, 0
        self._outline: Any = None
        self._has_changed = False

    def earn(self, chars: int) -> None:
        """An update is given this many characters."""
        self._allowance += _CHARS_A_STEP + 2 * chars

    def glance(self, state: Any) -> Any:
        """What differs after any change to a small state, and after most to a large one."""
        return _outline(state) if self._size > _CHARS_A_STEP else encode(state)

    def take(self, state: Any, *, whole: bool) -> tuple[str, bool]:
        """The state's digest, or nothing if none is due, and whether it has changed."""
        before, weight = self._outline, 0
        if self._size > _CHARS_A_STEP:
            self._outline, weight = _outline(state)
            whole = whole or self._allowance >= self._size or weight > 2 * self._weight
            if not whole:
                self._has_changed |= self._outline != before
                return "", self._outline != before
        text = encode(state)
        new = digest(text)
        changed = self._outline != before if self._has_changed else new != self._digest
        self._digest, self._size, self._allowance = new, len(text), 0
        self._has_changed = False
        if self._size > _CHARS_A_STEP:
            self._outline, self._weight = _outline(state)
        return new, changed


def _outline(value: Any, depth: int = _DEPTH) -> tuple[Any, int]:
    """The lengths and the ends of its parts, and from them a rough size. The work is bounded."""
    if isinstance(value, str | bytes):
        return (len(value), value[-_CHARS:]), len(value)
    if isinstance(value, int | float):
        return repr(value), 1
    parts = _parts(value)
    is_scalar = getattr(parts, "ndim", None) == 0  # such an array has a `len` that raises
    length = len(parts) if isinstance(parts, Sized) and not is_scalar else 0
    if depth == 0 or not length or not isinstance(parts, dict | list | tuple | deque):
        return length, length
    last = itertools.islice(reversed(parts.values() if isinstance(parts, dict) else parts), _ITEMS)
    outlines, weights = zip(*(_outline(each, depth - 1) for each in last), strict=True)
    return (length, outlines), length * (1 + sum(weights) // len(weights))


def _parts(value: Any) -> Any:
    """A record's fields, or else the value itself."""
    if attrs.has(type(value)):
        return attrs.astuple(value, recurse=False)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return vars(value) if hasattr(value, "model_dump") else value
