"""Answers that are words: one label, or a set of them."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.prose import MAYBE, REACH, TO_ASCII
from acebench_datasets.scorers.replies import Kind, Statement, final_statement, marked_statement

ANY_TEXT = Kind(opens=str.strip, holds=str.strip)
NO_LABELS = "none"
_MOST_LINKS = 5

_WRAPPED = re.compile(
    r"""(\*{1,2}|`{1,3}|["'$])(.+)\1|[“‘](.+)[”’]|\\text(?:bf)?\{(.+)\}|\(([A-Za-z])\)"""
)
_TRUTHS = {"true": "yes", "false": "no"}
_TRUTH = re.compile(r"\b(yes|no|true|false)(?:[.,:;!]| [-—] | or\b|$)", re.I | re.M)
_REASON = re.compile(r",? (?:because|since)\b|, (?:as|which|not|with|followed by)\b| [-—] | \(")
_DOUBT = re.compile(
    rf"\b(?:or|{MAYBE}|not|no|never|doubt|if|whether|unless|(?:al)?though|some think)\b|n't|[?;]",
    re.I,
)
_HEDGE = re.compile(rf"\b(?:or|{MAYBE})\b", re.I)
_LINK = re.compile(r" (?:is|are|was|were|be|as):? |'s |^[\w* ]{1,30}: ")
_SUBJECT = re.compile(r"(.+?) (?:is|are|was|were) the ")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_JSON_TEXT = re.compile(r'"[\w ]+": ?"([^"]*)"')
_TRIMMINGS = re.compile(
    r"\A(?:the|an?) |(?:\*\*|[.!} \u2600-\u27bf\U0001f300-\U0001faff]){1,20}\Z", re.I
)
_SEPARATORS = re.compile(r"""(?:\band\b|^ ?\d+[.)]|[\s,;|.*•\-\[\](){}"'`])*""", re.M)


def same_text(one: str, other: str) -> bool:
    """Apart from case, spacing, enclosing quotes and a final full stop. Yes is true, no false."""
    return _folded(one) == _folded(other)


def exact(reply: str, label: str) -> bool:
    """Whether the reply, or the answer that it states, is the label."""
    wanted = _folded(label)
    return bool({wanted, wanted.removeprefix("the ")} & _stated(reply))


@functools.lru_cache(4)  # a label may have hundreds of aliases
def _stated(reply: str) -> frozenset[str]:
    statement = final_statement(reply, ANY_TEXT)
    texts = readings(statement)
    if statement.how == "sentence":
        texts += _answers_first(reply, statement)
    return frozenset(map(_folded, [reply, *texts]))


def readings(statement: Statement) -> list[str]:
    """The parts of a statement that may be the answer: all of it, or what follows "is"."""
    if statement.how == "box":
        return [statement.text]
    sentence = statement.sentence
    texts = [sentence]
    if statement.how == "mark":
        texts += statement.text.splitlines()[:1]  # a label may have several sentences
    else:
        texts += _after_link(sentence)
    if not _DOUBT.search(sentence):
        bold = _BOLD.findall(sentence)
        texts += (bold if len(bold) == 1 else []) + _SUBJECT.findall(sentence)[:1]
    texts += [_REASON.split(text)[0] for text in texts if not _HEDGE.search(text)]
    return texts + [_TRIMMINGS.sub("", text) for text in texts]


def same_set(reply: str, labels: Sequence[str]) -> bool:
    """Whether the reply names all of the labels, and nothing else."""
    if statement := marked_statement(reply, ANY_TEXT):
        listed = [statement.text, statement.sentence]
    else:
        lines = [" ".join(line) for line in prose.closing_lines(prose.prepared(reply))]
        whole, closing = "\n".join(lines), final_statement(reply, ANY_TEXT).text
        listed = [whole, whole.partition(":")[2], *_after_link(closing)]
        listed += [closing] if "," in closing else []  # one line of a longer list is not the answer
    if all(len(each) == 1 for each in labels):  # options' letters may be run together
        listed += [",".join(text) for text in [reply, *listed] if text.strip(".").isupper()]
    return any(_lists(text, labels or [NO_LABELS]) for text in [reply, *listed])


def items_of(label: str) -> list[str]:
    """The labels in a cell such as `a, b` or `["a", "b"]`."""
    items = (bare(item) for item in re.split(r"[,;|\n]", label.strip().strip("[]")))
    return [item for item in items if item]


def bare(text: str) -> str:
    """Without what only presents it: spacing, quotes, emphasis and a final full stop."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(TO_ASCII).split())
    text = text.removesuffix(".") or text
    for _ in range(2):
        if match := _WRAPPED.fullmatch(text):
            text = match[match.lastindex or 0].strip()
            text = text.removesuffix(".") or text
    return text


def _folded(text: str) -> str:
    text = bare(text).casefold().replace(", ", ",").replace("’", "'")
    return _TRUTHS.get(text, text)


def _after_link(sentence: str) -> list[str]:
    """What follows "is" in a sentence such as "The capital is Paris"."""
    links = _LINK.finditer(sentence)
    sure = itertools.takewhile(lambda link: not _DOUBT.search(sentence, 0, link.start()), links)
    return [sentence[link.end() :] for link in itertools.islice(sure, _MOST_LINKS)]


def _answers_first(reply: str, closing: Statement) -> list[str]:
    """A reply may be one JSON field, or open with its answer and go on to the reasons."""
    fields = _JSON_TEXT.findall(reply[:REACH]) if reply.lstrip("`json \n").startswith("{") else []
    first, rest = prose.opening(reply)
    head, *more = prose.sentences(first.replace("**", ""))
    explains = len(" ".join([*more, rest]).split()) > 3 and not _HEDGE.search(f"{first} {rest}")
    truths = _TRUTH.findall(f"{reply[:REACH]}\n{closing.text}".replace("**", ""))
    if len(set(map(_folded, truths))) > 1:
        return fields[:1]
    opens_truly = truths and reply.lstrip("* \n").startswith(truths[0])
    opens_truly = opens_truly and not _HEDGE.search(reply[:12])
    return fields[:1] + ([head] if explains else []) + (truths[:1] if opens_truly else [])


def _lists(text: str, labels: Sequence[str]) -> bool:
    rest = unicodedata.normalize("NFC", text).translate(TO_ASCII).casefold()
    for label in sorted({bare(each).casefold() for each in labels}, key=len, reverse=True):
        rest, found = re.subn(rf"(?<![\w-]){re.escape(label)}(?![\w-]| (?!and\b)\w)", ",", rest)
        if not found:
            return False
    return not _SEPARATORS.sub("", rest)
