"""Noticing, from its counts of tokens, that a server cuts long prompts without an error.

Ollama drops the oldest messages until a prompt fits its window, and cuts the front of one long
message. Its count then stops growing, or falls, while the prompts grow.
"""

import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from acebench.contracts import Message

REMEDY = (
    "The model then sees only part of its context. Raise the server's context length "
    "(OLLAMA_CONTEXT_LENGTH for Ollama), and run again in a new --out."
)

_MOST_BYTES_A_TOKEN = 8  # twice what English takes
_LEAST_WINDOW = 100  # tokens
_MARGIN = 1.15  # texts differ in their tokens a byte
_WITNESSES = 3


class Size(NamedTuple):
    """A prompt as it was sent, and as the server counted it."""

    bytes: int
    tokens: int

    @property
    def is_impossible(self) -> bool:
        return self.tokens >= 1000 and self.bytes > self.tokens * _MOST_BYTES_A_TOKEN


def bytes_of(messages: Iterable[Message]) -> int:
    return sum(len(each["content"].encode(errors="replace")) for each in messages)


def count_cut(prompts: Sequence[Size]) -> int:
    """About how many of these prompts, which are of one kind, were cut.

    The longest prompts that still fitted give the tokens a byte. If the three longest of all should
    then have had clearly more tokens than the server ever counted, that count is its window.
    """
    ordered, window = sorted(prompts), max(each.tokens for each in prompts)
    first_full = next(at for at, each in enumerate(ordered) if each.tokens >= 0.9 * window)
    fitted = ordered[: first_full + 1][-5:]
    rate = statistics.median(each.tokens / max(each.bytes, 1) for each in fitted)
    expected = [each.bytes * rate for each in ordered[first_full:]]
    if window >= _LEAST_WINDOW and sum(n > window * _MARGIN for n in expected) >= _WITNESSES:
        return sum(n > window for n in expected)
    return sum(each.is_impossible for each in prompts)
