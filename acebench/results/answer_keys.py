"""Finding scored inputs, with their labels, in a text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import attrs

from acebench.contracts import Sample

# Quotes and backslashes are left out, since CSV and JSON add them.
_TOKEN = re.compile(r"""\w+|[^\w\s"'\\]""")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
_REACH = 200  # tokens between an input and its label: room for reasoning, or other columns
# An input of a few tokens may be an ordinary phrase, so it takes more to call it a leak.
_SHORT_INPUT, _SHORT_REACH, _SHORT_HITS = 4, 8, 3


@attrs.frozen(kw_only=True)
class _Sought:
    """A sample in tokens. `anchor` is the place of its input's rarest one."""

    task: str
    input: list[str]
    label: list[str]
    anchor: int

    @property
    def is_short(self) -> bool:
        return len(self.input) < _SHORT_INPUT


class AnswerFinder:
    """Case, spacing and quoting are ignored. A label alone, as in a list of classes, is no find."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        inputs = [_tokens(each.task.input) for each in samples]
        counts = Counter(token for tokens in inputs for token in tokens)
        self._by_anchor: defaultdict[str, list[_Sought]] = defaultdict(list)
        for sample, tokens in zip(samples, inputs, strict=True):
            if tokens and (label := _tokens(sample.label)):
                rarest = min(tokens, key=counts.__getitem__)
                sought = _Sought(
                    task=sample.task.id, input=tokens, label=label, anchor=tokens.index(rarest)
                )
                self._by_anchor[rarest].append(sought)

    def tasks_in(self, text: str) -> set[str]:
        """The ids of the samples that the text gives away."""
        found = {each.task: each.is_short for each in self._finds(_tokens(text))}
        short = {task for task, is_short in found.items() if is_short}
        return set(found) if len(short) >= _SHORT_HITS else found.keys() - short

    def _finds(self, text: list[str]) -> Iterator[_Sought]:
        for at, token in enumerate(text):
            for each in self._by_anchor.get(token, ()):
                start = at - each.anchor
                end = start + len(each.input)
                if start >= 0 and text[start:end] == each.input:
                    reach = len(each.label) + (_SHORT_REACH if each.is_short else _REACH)
                    sides = text[max(0, start - reach) : start], text[end : end + reach]
                    if any(_spaced(each.label) in _spaced(side) for side in sides):
                        yield each


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_ESCAPES.sub(_unescaped, text).casefold())


def _unescaped(match: re.Match[str]) -> str:
    if not match[0].startswith(r"\u"):
        return " "
    return bytes.fromhex(match[0].replace(r"\u", "")).decode("utf-16-be", errors="replace")


def _spaced(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "
