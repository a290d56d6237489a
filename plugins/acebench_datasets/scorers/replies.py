"""Find where a reply states its final answer. Each scorer then reads that one statement.

A marked answer wins. Without a mark, a reply that offers two different candidates earns nothing,
unless one of them stands out: by itself at the start or the end, or in a conclusion.

Every pattern here has a bounded reach, so the work grows with the reply's length and no faster.
"""

import functools
import re
from collections import deque
from collections.abc import Callable, Sequence, Set
from typing import Literal

import attrs

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.boxes import last_box
from acebench_datasets.scorers.prose import CONCLUSIVE, GIVING_UP, OR, REACH, REVISION, RUNNER_UP

_MAX_MARKS = 20
_RUNNER_UP_CHARS = 400
_BREAK = re.compile(r"(?<=[.!?]) |(?<![:\s])\s*\n")  # a line that ends in a colon goes on

_NOUN = r"""answers?|antwort|respuesta|réponse|resposta|risposta|ответ
    |(?:correct|right|best|final)\ (?:option|choice|result|label)"""
_VERB = r"is|are|(?:would|should|must|will|seems\ to)\ be"
_ANNOUNCEMENT = re.compile(
    rf"""(?: (?<![^\W_]) (?:{_NOUN}) [*_"']{{0,4}}
                (?: \ ?[:=] | \ -\ | (?:\ to\ [^.\n]{{1,80}}?)? \ (?:{_VERB})\b )
          | (?<![误誤选選])答案[是为為:\]] | <answer> | \bactually,?\ it(?:'s|\ is|\ should\ be)\b
          | ^\#{{4}}\ (?=.{{1,200}}\s{{0,99}}\Z | \S{{0,99}}\d\ *$)
        ) (?:\s|\*\*|__|:){{0,99}}""",
    re.I | re.M | re.X,
)
# What may come before "answer". Any other word, as in "a tempting answer", makes it no mark.
_UNQUALIFIED = re.compile(
    r"(?:(?:^|[^\w -]|\d| -|\b(?:the|my|our|so|or|thus|hence|die|la))[ _]*)"
    r"(?:(?:final|correct|right|best|exact|short|richtige|правильный)[ _])*\Z",
    re.I | re.M,
)
_SUPPOSED = re.compile(r"\b(?:if|whether|suppos\w+|assum\w+|unless)\b[^.\n]*\Z", re.I)
_VERDICT = re.compile(r"\bis (?:correct|right|the (?:correct |right )?answer)\b(?!-)")
_EXPLANATION = re.compile(r"\n\W{0,9}(?:explanation|reason|rationale|breakdown)\w*\W{0,2}:", re.I)
_FIELD = re.compile(r"([^\d:]{1,30}):\** ?(.+)")
_SUBJECT = re.compile(r"(?:\W*\w{1,3} (?!is ))?(.+?)(?: is | are |:)")
_NAMES_FOR_AN_ANSWER = "label category classification result output prediction"
_ASSIGNMENT = re.compile(r"[a-z] ?= ?-?[\d.]+")


@attrs.frozen
class Kind:
    """What a scorer looks for: whether a text `opens` with an answer, and which ones it `offers`.

    A text that `is_whole` is an answer and nothing else, however long. What a text only `hints` at
    is no answer, but is a rival to one, which a candidate that is `given` in the question is not.
    A sentence that `is_working` sets aside those before it.
    Where any text could be the answer, `words` is the label's length.
    """

    opens: Callable[[str], object]
    offers: Callable[[str], Set[object]]
    is_whole: Callable[[str], object] = lambda text: False
    hints: Callable[[str], Set[object]] = lambda text: set()
    is_working: Callable[[str], object] = lambda text: "=" in text
    given: Set[object] = frozenset()
    words: int = 0


@attrs.frozen
class Statement:
    """`text` is a box's content, the paragraph after a mark such as "Answer:", or a sentence."""

    text: str
    how: Literal["box", "mark", "opening", "sentence"]
    start: int = 0

    @property
    def sentence(self) -> str:
        return prose.first_sentence(self.text) if self.how == "mark" else self.text


NO_ANSWER = Statement("", "sentence")


@functools.lru_cache(8)  # it is asked once for each alias
def final_statement(reply: str, kind: Kind, question: str = "") -> Statement:
    """The last mark that gives an answer, or else the sentence that does."""
    reply = _without_runner_up(prose.prepared(reply), kind, question)
    marks = _marks(reply)
    if mark := _outright(marks, kind):
        is_list = mark.how == "mark" and _are_rivals(mark.text.splitlines()[:2], kind)
        return NO_ANSWER if is_list else mark
    for mark in marks:
        if mark.how == "box":
            return mark
        if kind.offers(mark.sentence):
            last = prose.sentences(reply[mark.start :])[-1]
            if not (CONCLUSIVE.search(last) and kind.offers(last)):
                return mark
    statement = _unmarked(reply, kind, question)
    is_rejected = _is_rejected(statement.text, kind, question)
    return NO_ANSWER if is_rejected or statement.text.endswith("?") else statement


def marked_statement(reply: str, kind: Kind) -> Statement | None:
    """Only a box or an outright "the answer is"."""
    return _outright(_marks(prose.prepared(reply)), kind)


def has_answered(cut_off: str, kind: Kind) -> bool:
    """Whether a reply that was cut off had given its answer, and got past the end of it."""
    statement = final_statement(cut_off, kind)
    is_list_item = statement.how == "opening" and re.match(r"\d+\. ", cut_off)
    if statement.how in ("box", "sentence") or is_list_item:
        return statement.how == "box"
    answer = re.split(r" because\b|</answer>", statement.sentence)[0]
    return not prose.prepared(cut_off).rstrip().endswith(answer)


def _without_runner_up(reply: str, kind: Kind, question: str) -> str:
    """Less a last sentence that brings in its candidate as second best."""
    reply = reply.rstrip()
    ending = _BREAK.split(reply[-_RUNNER_UP_CHARS:])[-1]
    lead = RUNNER_UP.match(ending)
    if not lead or lead[1].lower() in question.lower():
        return reply
    is_announced = any(mark.how == "mark" for mark in _marks(ending))
    return reply if is_announced else reply.removesuffix(ending)


def _is_rejected(sentence: str, kind: Kind, question: str) -> bool:
    if kind.words:  # the label may be such a word, as in "The outcome is unlikely"
        sentence = " ".join(sentence.split()[: -kind.words])
    clauses = [clause for clause in prose.CLAUSE.split(sentence) if kind.offers(clause)]
    return bool(clauses) and all(prose.is_rejected(clause, question) for clause in clauses)


def _outright(marks: Sequence[Statement], kind: Kind) -> Statement | None:
    for mark in marks:
        if mark.how == "box":
            if kind.offers(mark.text):
                return mark
        elif kind.opens(mark.sentence) or GIVING_UP.match(mark.text):
            return mark
    return None


def _marks(reply: str) -> list[Statement]:
    """The last box and the last few announcements, latest first."""
    box = last_box(reply)
    marks = [Statement(box[1], "box", box[0])] if box else []
    before: re.Match[str] | None = None
    for found in deque(_ANNOUNCEMENT.finditer(reply), _MAX_MARKS):
        lead = reply[max(0, found.start() - 60) : found.start()]
        is_a_noun = not found[0].lower().startswith(("<", "#", "答", "actually"))
        if _SUPPOSED.search(lead) or (is_a_noun and not _UNQUALIFIED.search(lead)):
            continue
        start = found.end()
        if before and re.search(rf"{OR}(?: the)?(?: final)? \Z", lead):
            start = before.end()  # "the answer is 3, or the answer is 4"
        text = re.split(r"\n\s*\n|</answer>", reply[start : start + REACH], maxsplit=1)[0]
        marks.append(Statement(text, "mark", found.start()))
        before = found
    return sorted(marks, key=lambda mark: -mark.start)


def _unmarked(reply: str, kind: Kind, question: str) -> Statement:
    reply = re.sub(r"(?m)^(\S{1,30}:\**)\n(?=.*\Z)", r"\1 ", reply)  # a field on two lines
    sentences = prose.sentences(reply)
    offering = [text for text in sentences if kind.offers(text) or GIVING_UP.search(text)]
    *earlier, last = offering or sentences[-1:]
    closing = Statement(last, "sentence")
    if CONCLUSIVE.search(last):
        return closing
    if verdicts := list(filter(_VERDICT.search, offering)):
        return _agreed(verdicts, kind)
    is_asked_for = _is_asked_for(last, question, " ".join(earlier))
    if opening := _opening(reply, sentences, kind):
        field = _FIELD.fullmatch(last)
        if not (is_asked_for and field and _is_bare(field[2], kind)):
            return NO_ANSWER if _are_rivals(sentences, kind) else Statement(opening, "opening")
    if _is_bare(last, kind) and re.search(rf"(?m)^[-*• ]*{re.escape(last)} *$", reply[-REACH:]):
        return NO_ANSWER if _are_rivals([*earlier[:1], *earlier[-1:], last], kind) else closing
    if is_asked_for:
        return closing
    # What comes before the last calculation or conclusion is only working.
    while sentences[-1] != last:
        sentences.pop()
    steps = [
        at for at, text in enumerate(sentences) if kind.is_working(text) or CONCLUSIVE.search(text)
    ]
    return _agreed(sentences[max(steps, default=0) :], kind)


def _agreed(sentences: Sequence[str], kind: Kind) -> Statement:
    """The last of them, unless another offers something else."""
    allowed = kind.offers(sentences[-1]) | kind.given
    agree = all((kind.offers(text) or kind.hints(text)) <= allowed for text in sentences)
    return Statement(sentences[-1], "sentence") if agree else NO_ANSWER


def _opening(reply: str, sentences: Sequence[str], kind: Kind) -> str:
    """An answer that comes first, where the rest only explains it."""
    first, rest = sentences[0], " ".join(sentences[1:])
    if len(reply) > REACH or not rest or REVISION.search(rest) or GIVING_UP.search(rest):
        return ""
    if kind.words and _FIELD.fullmatch(first):  # as in "Team: billing"
        fields = [field for field in map(_FIELD.fullmatch, sentences) if field]
        field = next((field for field in fields if _is_bare(field[2], kind)), None)
        return field[2] if field and reply.count(f"{field[1]}:") == 1 else ""
    is_explained = _EXPLANATION.match(reply.partition(first)[2].lstrip(" ")) and kind.offers(first)
    return first if is_explained or _is_bare(first, kind) else ""


def _is_bare(text: str, kind: Kind) -> bool:
    """Whether it could be an answer by itself: a few words, and no sentence, field or sum."""
    most = 2 if text.endswith((".", "!", "?", "。")) else 5 if kind.words else 3
    is_short = len(prose.words(text)) <= max(most, kind.words)
    is_plain = not re.search(r"=|:\W* ", text) or _ASSIGNMENT.fullmatch(text)
    return bool(is_plain and (kind.is_whole(text) or (is_short and kind.opens(text))))


def _are_rivals(texts: Sequence[str], kind: Kind) -> bool:
    """Whether several different answers each stand by themselves."""
    texts = prose.sentences("\n".join(texts))
    return len({frozenset(kind.offers(text)) for text in texts if _is_bare(text, kind)}) > 1


def _is_asked_for(sentence: str, question: str, earlier: str) -> bool:
    """Whether it answers in the question's own words, as "The team is" does "Which team?"."""
    subject = _SUBJECT.match(sentence)
    if not subject or f"{subject[1]} is " in earlier or f"{subject[1]}:" in earlier:
        return False
    asked = f"{question} {_NAMES_FOR_AN_ANSWER}".casefold()
    nouns = [word for word in prose.words(subject[1].casefold()) if len(word.encode()) > 2]
    return bool(nouns) and all(noun in asked for noun in nouns)
