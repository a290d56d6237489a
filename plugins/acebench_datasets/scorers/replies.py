"""Find where a reply states its final answer. Each scorer then reads that one statement.

Every pattern here has a bounded reach, so the work grows with the reply's length and no faster.
"""

import functools
import re
from collections import deque
from collections.abc import Callable
from typing import Literal

import attrs

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.boxes import last_box
from acebench_datasets.scorers.prose import CONCLUSIVE, GIVING_UP, MAYBE, REACH

_MAX_MARKS = 20
_CLOSING_LINES = 4

_NOUN = r"""answers?|antwort|respuesta|réponse|resposta|risposta|ответ
    |(?:correct|right|best|final)\ (?:option|choice|result|label)"""
_VERB = r"is|are|(?:would|should|must|will|seems\ to)\ be"
_ANNOUNCEMENT = re.compile(
    rf"""(?: (?<![^\W_]) (?:{_NOUN}) [*_"']{{0,4}}
                (?: \ ?[:=] | \ -\ | (?:\ to\ [^.\n]{{1,80}}?)? \ (?:{_VERB})\b )
          | 答案[是为為:] | <answer> | \bactually,?\ it(?:'s|\ is|\ should\ be)\b
          | ^\#{{4}}\ (?=.{{1,200}}\s{{0,99}}\Z | \S{{0,99}}\d\ *$)
        ) (?:\s|\*\*|__|:){{0,99}}""",
    re.I | re.M | re.X,
)
_SUPPOSED = re.compile(r"\b(?:if|whether|suppos\w+|assum\w+|unless)(?: \w+){0,3} \Z", re.I)
_REMARK = re.compile(r"\b(?:this|that|your|previous|earlier) \Z", re.I)


@attrs.frozen
class Kind:
    """What a scorer looks for: whether a text `opens` with such an answer, or `holds` one.

    If it `trusts_verdicts`, "B is correct" outranks later sentences, which may discuss the others.
    """

    opens: Callable[[str], object]
    holds: Callable[[str], object]
    trusts_verdicts: bool = False


@attrs.frozen
class Statement:
    """`text` is a box's content, the paragraph after a mark such as "Answer:", or a sentence."""

    text: str
    how: Literal["box", "mark", "sentence"]
    start: int = 0
    is_remark: bool = False  # "this answer is ..." speaks of an answer, and may not give one

    @property
    def sentence(self) -> str:
        return self.text if self.how == "box" else prose.sentences(self.text)[0]


@functools.lru_cache(4)  # it is asked once for each alias
def final_statement(reply: str, kind: Kind) -> Statement:
    """The last mark that gives an answer outright, else the closing sentence."""
    reply = prose.prepared(reply)
    marks = _marks(reply)
    if outright := _outright(marks, kind):
        return outright
    closing = _closing(reply, kind)
    for mark in marks:
        if mark.how == "box":
            return mark
        if kind.holds(mark.sentence):
            concludes_later = CONCLUSIVE.search(closing.text) and closing.start > mark.start
            return closing if concludes_later and kind.holds(closing.text) else mark
    return closing


def marked_statement(reply: str, kind: Kind) -> Statement | None:
    """Only a box or an outright "the answer is", for a text whose end says nothing."""
    return _outright(_marks(prose.prepared(reply)), kind)


def _outright(marks: list[Statement], kind: Kind) -> Statement | None:
    for mark in marks:
        if mark.how == "box":
            if kind.holds(mark.text):
                return mark
        elif not mark.is_remark and (kind.opens(mark.sentence) or GIVING_UP.match(mark.text)):
            return mark
    return None


def _marks(reply: str) -> list[Statement]:
    """The last box and the last few announcements, latest first."""
    box = last_box(reply)
    marks = [Statement(box[1], "box", box[0])] if box else []
    before: re.Match[str] | None = None
    for found in deque(_ANNOUNCEMENT.finditer(reply), _MAX_MARKS):
        lead = reply[max(0, found.start() - 60) : found.start()]
        if _SUPPOSED.search(lead):
            continue
        start = found.end()
        if before and re.search(rf"\bor(?: {MAYBE})?(?: the)?(?: final)? \Z", lead):
            start = before.end()  # "the answer is 3, or the answer is 4"
        text = re.split(r"\n\s*\n|</answer>", reply[start : start + REACH], maxsplit=1)[0]
        marks.append(Statement(text, "mark", found.start(), bool(_REMARK.search(lead))))
        before = found
    return sorted(marks, key=lambda mark: -mark.start)


def _closing(reply: str, kind: Kind) -> Statement:
    """The last sentence that holds an answer, unless the reply gives one first and explains."""
    first, rest = prose.opening(reply)
    if prose.is_explanation(rest) and kind.holds(first):
        return Statement(first, "sentence")
    *earlier, last = prose.closing_lines(reply)[-_CLOSING_LINES:]
    conclusions = [each for line in earlier for each in line if CONCLUSIVE.search(each)]
    found = [x for x in [*conclusions, *last] if GIVING_UP.search(x) or kind.holds(x)] or last
    verdicts = [each for each in found if kind.trusts_verdicts and CONCLUSIVE.search(each)]
    text = (verdicts or found)[-1]
    return Statement(text, "sentence", reply.rfind(text))
