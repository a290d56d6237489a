"""Finding scored inputs, with their labels, in a text. See "Contamination" in the protocol."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import attrs

from acebench.contracts import Sample
from acebench.protocol.feedback import secrets_of
from acebench.text import last_word

# Public splits share a stray few samples. Up to this share, they are not called a leak.
STRAY_SHARE = 0.05

# Quotes and backslashes are left out, since CSV and JSON add them.
_TOKEN = re.compile(r"""\w+|[^\w\s"'\\]""")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\[nrt]")
# A column's name, an option's letter or a bullet: a prompt has them, and a table does not.
_HEADING = re.compile(r"^(?:[\w .-]{1,40}:$|\(?[A-Z][.)] |- )", re.MULTILINE)
_REACH = 200  # tokens between an input and its label: room for reasoning, or other columns
# An input of a few tokens may be an ordinary phrase, so it takes more to call it a leak.
_PHRASE, _PHRASE_REACH, _PHRASE_HITS = 4, 8, 3
# In a corpus, such as a train file, a whole sentence may also be part of another by chance.
_CORPUS, _SENTENCE = 20_000, 20


@attrs.frozen(kw_only=True)
class _Sought:
    """A sample in tokens. Its rarest one is at `anchor` in `field`, and `others` are the rest."""

    task: str
    size: int
    field: list[str]
    anchor: int
    others: list[str]
    labels: list[str]

    def is_at(self, text: list[str], at: int) -> bool:
        start = at - self.anchor
        end = start + len(self.field)
        if start < 0 or text[start:end] != self.field:
            return False
        reach = _PHRASE_REACH if self.size < _PHRASE else _REACH
        reach += self.size - len(self.field) + max(x.count(" ") for x in self.labels) - 1
        around = _spaced([*text[max(0, start - reach) : start], "\0", *text[end : end + reach]])
        for field in self.others:
            if field not in around:
                return False
            around = around.replace(field, " \0 ", 1)  # an option is not its own label
        return any(label in around for label in self.labels)


class AnswerFinder:
    """Case, spacing and quoting are ignored. A label alone, as in a list of classes, is no find."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        inputs = [_fields(each.task.input) for each in samples]
        counts = Counter(token for fields in inputs for field in fields for token in field)
        self._strays = _PHRASE_HITS + STRAY_SHARE * len(samples)
        self._by_anchor: defaultdict[str, list[_Sought]] = defaultdict(list)
        for sample, fields in zip(samples, inputs, strict=True):
            if fields and _tokens(sample.label):
                rarest = min((token for field in fields for token in field), key=counts.__getitem__)
                self._by_anchor[rarest].append(_sought(sample, fields, rarest))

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


def _sought(sample: Sample, fields: list[list[str]], rarest: str) -> _Sought:
    field = next(each for each in fields if rarest in each)
    ending = last_word(sample.label)
    is_worked = len(sample.label.split()) > _PHRASE and any(map(str.isdigit, ending))
    labels = [*secrets_of(sample), *([ending] if is_worked else [])]
    return _Sought(
        task=sample.task.id,
        size=sum(map(len, fields)),
        field=field,
        anchor=field.index(rarest),
        others=sorted(
            (_spaced(each) for each in fields if each is not field), key=len, reverse=True
        ),
        labels=[_spaced(tokens) for tokens in map(_tokens, labels) if tokens],
    )


def _fields(text: str) -> list[list[str]]:
    return list(filter(None, map(_tokens, _HEADING.split(text))))


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_ESCAPES.sub(_unescaped, text).casefold())


def _unescaped(match: re.Match[str]) -> str:
    if not match[0].startswith(r"\u"):
        return " "
    return bytes.fromhex(match[0].replace(r"\u", "")).decode("utf-16-be", errors="replace")


def _spaced(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "
