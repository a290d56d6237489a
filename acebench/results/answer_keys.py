"""Finding scored inputs, with their labels, in a text. See "Contamination" in the protocol."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import attrs

from acebench.contracts import Sample
from acebench.text import last_word

# Public splits share a stray few samples. Up to this share, they are not called a leak.
STRAY_SHARE = 0.05

# Quotes and backslashes are left out, since CSV and JSON add them.
_TOKEN = re.compile(r"""\w+|[^\w\s"'\\]""")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
# A column's name, an option's letter or a bullet: a prompt has them, and a table does not.
_HEADING = re.compile(r"(?:[\w .]{1,40}:|\(?[A-Z][.)]|-)(?!\S)")
_REACH = 200  # tokens between an input and its label: room for reasoning, or other columns
# An input of a few tokens may be an ordinary phrase, so it takes more to call it a leak.
_PHRASE, _PHRASE_REACH, _PHRASE_HITS = 4, 8, 3
# In a corpus, such as a train file, a whole sentence may also be part of another by chance.
_CORPUS, _SENTENCE = 20_000, 20


@attrs.frozen(kw_only=True)
class _Sought:
    """A sample in tokens. Its rarest one is at `anchor` in `line`, and `others` are the rest."""

    task: str
    size: int
    line: list[str]
    anchor: int
    others: list[str]
    labels: list[str]

    def is_at(self, text: list[str], at: int) -> bool:
        start = at - self.anchor
        end = start + len(self.line)
        if start < 0 or text[start:end] != self.line:
            return False
        reach = _PHRASE_REACH if self.size < _PHRASE else _REACH
        reach += self.size - len(self.line) + self.labels[0].count(" ") - 1
        around = _spaced([*text[max(0, start - reach) : start], "\0", *text[end : end + reach]])
        for line in self.others:
            if line not in around:
                return False
            around = around.replace(line, " \0 ", 1)  # an option is not its own label
        return any(label in around for label in self.labels)


class AnswerFinder:
    """Case, spacing and quoting are ignored. A label alone, as in a list of classes, is no find."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        inputs = _lines([each.task.input for each in samples])
        counts = Counter(token for lines in inputs for line in lines for token in line)
        self._strays = _PHRASE_HITS + STRAY_SHARE * len(samples)
        self._by_anchor: defaultdict[str, list[_Sought]] = defaultdict(list)
        for sample, lines in zip(samples, inputs, strict=True):
            if lines and _tokens(sample.label):
                rarest = min((token for line in lines for token in line), key=counts.__getitem__)
                self._by_anchor[rarest].append(_sought(sample, lines, rarest))

    def tasks_in(self, text: str) -> set[str]:
        """The ids of the samples that the text gives away."""
        tokens = _tokens(text)
        sizes = {each.task: each.size for each in self._finds(tokens)}
        if len(tokens) > _CORPUS:
            least_size, allowed = _SENTENCE, self._strays
        else:
            least_size, allowed = _PHRASE, _PHRASE_HITS - 1
        short = {task for task, size in sizes.items() if size < least_size}
        return set(sizes) if len(short) > allowed else sizes.keys() - short

    def _finds(self, text: list[str]) -> Iterator[_Sought]:
        for at, token in enumerate(text):
            yield from (each for each in self._by_anchor.get(token, ()) if each.is_at(text, at))


def _sought(sample: Sample, lines: list[list[str]], rarest: str) -> _Sought:
    line = next(each for each in lines if rarest in each)
    ending = last_word(sample.label)
    is_worked = len(sample.label.split()) > _PHRASE and any(map(str.isdigit, ending))
    labels = [sample.label, ending] if is_worked else [sample.label]
    return _Sought(
        task=sample.task.id,
        size=sum(map(len, lines)),
        line=line,
        anchor=line.index(rarest),
        others=sorted((_spaced(each) for each in lines if each is not line), key=len, reverse=True),
        labels=[_spaced(_tokens(label)) for label in labels],
    )


def _lines(inputs: Sequence[str]) -> list[list[list[str]]]:
    """Each input's lines, in tokens, without the headings that many of the inputs share."""

    def heading(line: str) -> str:
        match = _HEADING.match(line)
        return match[0] if match else ""

    split = [text.splitlines() for text in inputs]
    counts = Counter(each for lines in split for each in set(map(heading, lines)))

    def tokens(line: str) -> list[str]:
        is_shared = counts[heading(line)] > len(inputs) / 4
        return _tokens(line.removeprefix(heading(line)) if is_shared else line)

    return [list(filter(None, map(tokens, lines))) for lines in split]


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_ESCAPES.sub(_unescaped, text).casefold())


def _unescaped(match: re.Match[str]) -> str:
    if not match[0].startswith(r"\u"):
        return " "
    return bytes.fromhex(match[0].replace(r"\u", "")).decode("utf-16-be", errors="replace")


def _spaced(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "
