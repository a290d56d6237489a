"""Answers that are words: one label, or a set of them."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.prose import BECAUSE, GIVING_UP, NOT, OR, REACH, SO, TO_ASCII
from acebench_datasets.scorers.replies import Kind, Statement, final_statement, marked_statement

NO_LABELS = "none"

_WRAPPED = re.compile(
    r"""(\*{1,2}|`{1,3}|["'$])(.+)\1|[“‘《](.+)[”'》]|\\text(?:bf)?\{(.+)\}|\(([A-Za-z])\)"""
)
_CODE = re.compile(r"```\w*\n(.*)\n```|`([^`]+)`\.?", re.S)
_TRUTHS = {"true": "yes", "false": "no"}
_TRUTH = re.compile(r"\b(yes|no|true|false)(?:[.,:;!]| [-—] | or\b|$)", re.I | re.M)
_REASON = re.compile(rf"{BECAUSE}|, (?:as|which|not|with)\b| [-—] (?=\S+ \S)| \(")
_DOUBT = re.compile(
    rf"{OR}|{NOT}|\b(?:nothing|doubt|than|if|whether|unless|\w*though)\b|[?;]", re.I
)
_HEDGE = re.compile(OR, re.I)
_LINK = re.compile(
    r" (?:is|are|was|were|be|as|ist|est|es|é|è):? |\b(?i:it|that)'s |是|^[\w*# ]{1,30}:\** ?"
)
_CLAUSE = re.compile(r",| (?:and|but|while|whereas) ")
_SUBJECT = re.compile(r"(.+?) (?:is|are|was|were) the ")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_JSON_TEXT = re.compile(r'": ?"([^"]*)"')
_TRIMMINGS = re.compile(
    r"\A(?:the|an?) |(?:\*\*|[.!} \u2600-\u27bf\U0001f300-\U0001faff]){1,20}\Z", re.I
)
_SEPARATORS = re.compile(
    r"""\b(?:and|und|et|are correct)\b|^ ?\d+[.)]|[\s,;|.*•\-\[\](){}"'`。和与及と]""", re.M
)


@functools.cache
def any_text(words: int = 1) -> Kind:
    """Where the label has that many words."""
    return Kind(
        opens=str.strip,
        offers=lambda text: {_folded(text)} - {""},
        words=words,
        is_working=lambda text: False,
    )


def same_text(one: str, other: str) -> bool:
    """Apart from case, spacing, enclosing quotes and a final full stop. Yes is true, no false."""
    return _folded(one) == _folded(other)


def exact(reply: str, label: str, question: str = "") -> bool:
    """Whether the reply, or the answer that it states, is the label."""
    wanted = _folded(label)
    stated = _stated(reply, any_text(len(prose.words(label)) or 1), question)
    return bool({wanted, wanted.removeprefix("the ")} & stated)


def verbatim(reply: str, label: str) -> bool:
    """Whether the reply or its marked answer is the label, to the character. It may be as code."""
    text, mark = prose.as_text(reply), marked_statement(reply, any_text())
    for stated in (reply.strip(), text, mark.text.strip() if mark else ""):
        code = _CODE.fullmatch(stated)
        if label in (stated, code and (code[1] or code[2])) and label in reply:
            return True
    return False


@functools.lru_cache(8)  # a label may have hundreds of aliases
def _stated(reply: str, kind: Kind, question: str) -> frozenset[str]:
    text, statement = prose.as_text(reply), final_statement(reply, kind, question)
    texts = [reply, text, *readings(statement)]
    if statement.how in ("opening", "sentence") and not GIVING_UP.search(text):
        fields = _JSON_TEXT.findall(text[:REACH]) if text.lstrip("`json \n")[:1] == "{" else []
        short = {field for field in fields if len(prose.words(field)) <= max(kind.words, 3)}
        if len(short) == 1:
            texts += short
        truths = _TRUTH.findall(text[:REACH].replace("**", ""))  # as in "Yes, it melts."
        if len(set(map(_folded, truths))) > 1:
            texts = [text for text in texts if _folded(text) not in _TRUTHS.values()]
        elif truths and text.lstrip("*").startswith(truths[0]) and not _HEDGE.search(text[:12]):
            texts.append(truths[0])
    return frozenset(map(_folded, texts))


def readings(statement: Statement) -> list[str]:
    """The parts of a statement that may be the answer: all of it, or what follows "is"."""
    if statement.how == "box":
        return [statement.text]
    sentence = statement.sentence
    # A label may have several sentences.
    texts = [sentence, *statement.text.splitlines()[:1]]
    if statement.how != "mark":
        texts += _after_link(sentence)
    clause = re.split(BECAUSE, sentence)[0]
    if not _DOUBT.search(clause):
        texts += _SUBJECT.findall(clause)[:1]
        if len(bold := _BOLD.findall(clause)) == 1:
            texts += bold
    texts += [_REASON.split(text)[0] for text in texts if not _HEDGE.search(text)]
    return texts + [_TRIMMINGS.sub("", text) for text in texts]


def same_set(reply: str, labels: Sequence[str], question: str = "") -> bool:
    """Whether the reply names all of the labels, and nothing else."""
    if statement := marked_statement(reply, any_text()):
        listed = [statement.text, statement.sentence]
    else:
        sentences = prose.sentences(re.sub(r"\A.*:\n", "", prose.prepared(reply)))
        closing = final_statement(reply, any_text(), question).text
        listed = ["\n".join(sentences), *_after_link(closing)]
        # One line of a longer list is not the answer.
        if "," in closing and closing == sentences[-1]:
            listed.append(closing)
    if all(len(label) == 1 for label in labels):  # options' letters may be run together
        listed += [",".join(text) for text in [reply, *listed] if text.strip(".").isupper()]
    return any(_lists(text, labels or [NO_LABELS]) for text in [reply, *listed])


def items_of(label: str) -> list[str]:
    """The labels in a cell such as `a, b` or `["a", "b"]`."""
    items = (bare(item) for item in re.split(r"[,;|\n、，；]", label.strip().strip("[]")))
    return [item for item in items if item]


def bare(text: str) -> str:
    """Without what only presents it: spacing, quotes, emphasis and a final full stop."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(TO_ASCII).split())
    text = re.sub(r"(?<=.)[.。]\Z", "", text)
    for _ in range(2):
        if match := _WRAPPED.fullmatch(text):
            text = re.sub(r"(?<=.)[.。]\Z", "", match[match.lastindex or 0].strip())
    return text


def _folded(text: str) -> str:
    text = re.sub(r"(?<=,) |(?<=\b[^\W\d]\.) ", "", bare(text).casefold())
    return _TRUTHS.get(text, text)


def _after_link(sentence: str) -> list[str]:
    """What follows "is" in "The capital is Paris". A later clause may speak of something else."""
    sentence = re.split(rf"{SO}|^(?:Since|Because|As) [^,]*,", sentence)[-1]
    links = list(_LINK.finditer(sentence))[:5]
    return [
        sentence[link.end() :]
        for link in links
        if not _DOUBT.search(sentence, 0, link.end())
        and not _CLAUSE.search(sentence, links[0].end(), link.start())
    ]


def _lists(text: str, labels: Sequence[str]) -> bool:
    rest = bare(text.replace("\n", ",")).casefold()
    for label in sorted({bare(label).casefold() for label in labels}, key=len, reverse=True):
        alone = rf"(?<![a-z\d_-]){re.escape(label)}(?![a-z\d_-]| (?!(?:and|und|et|are)\b)\w)"
        rest, found = re.subn(alone, ",", rest)
        if not found:
            return False
    return not _SEPARATORS.sub("", re.sub(r"(?:^|(?<=,))\d+[.)] ", "", rest))
