"""Whether a reply's formula equals the label's."""

import contextlib
import re

from acebench_datasets.scorers.latex.notation import tidy
from acebench_datasets.scorers.latex.parser import MAX_LENGTH, parse
from acebench_datasets.scorers.latex.values import Unreadable, equal
from acebench_datasets.scorers.numbers import number
from acebench_datasets.scorers.numerals import as_number
from acebench_datasets.scorers.replies import Kind, Statement, final_statement, marked_statement
from acebench_datasets.scorers.text import ANY_TEXT, exact, same_text

# A date, a code or a time is not a sum.
_NOT_A_FORMULA = re.compile(r"\d+(?:-\d+)+|\d+(?:/\d+){2,}|\d+(?::\d+)+")
_SPAN = r"(?<!\\)\$\$?(?:\\.|[^$\\])+\$\$?|\\\(.+?\\\)|\\\[.+?\\\]"
_SPANS = re.compile(rf"(?:{_SPAN})(?:(?:,|,? or(?: \w+)?|,? and) (?:{_SPAN}))*")
_LINK = re.compile(r"\b(?:is|are|be|equals|get|obtain|have|therefore|thus|so|hence)\b[,:]? ", re.I)
_REASON = re.compile(
    r",? (?:because|since|which|where)\b|(?<=[\d$)}]), (?:as|the|with)\b| \([a-z]{2,} "
)
_DENIAL = re.compile(r"\b(?:not|or|either|maybe|perhaps|than)\b|n't", re.I)
_NAMED = re.compile(r"((?:^|,|\bor\b|\band\b) *)(?:[a-zA-Z]|\\[a-z]+)(?:_\w|_\{\w+\})? *=")
_SUBJECT = re.compile(r"[a-zA-Z]+(?:_\w)?(?:\([\w, ]+\))?|\([a-z, ]+\)|\\(?:angle|[a-z]+) ?[A-Z]*")
_EQUALS = re.compile(r"(?<![<>])=")
_ROUGHLY = re.compile(r"(?<=\S) ?(?:\\approx|≈)")
_BASE = re.compile(r"(?<=[\dA-F])_(?:\{(\d+)\}|(\d+))$")


def math(reply: str, label: str, question: str = "") -> bool:
    """A label that is no formula is compared as text."""
    if len(label) > MAX_LENGTH or _NOT_A_FORMULA.fullmatch(label):
        return exact(reply, label)
    boxed = marked_statement(label, ANY_TEXT)
    wanted = tidy(boxed.text if boxed and boxed.how == "box" else label)
    if len(reply) <= MAX_LENGTH and _equal(tidy(reply), wanted, question):
        return True
    statement = final_statement(reply, A_FORMULA if is_formula(wanted) else ANY_TEXT)
    stated = _formula_in(statement)
    if _equal(stated, wanted, question):
        return True
    if is_formula(stated) or statement.how == "box":
        return False
    return (
        number(reply, wanted, question) if as_number(wanted) is not None else exact(reply, wanted)
    )


def is_formula(tidied: str) -> bool:
    with contextlib.suppress(Unreadable):
        parse(tidied)
        return True
    return False


def _formula_in(statement: Statement) -> str:
    """A mark's first formula, or a sentence's last."""
    if statement.how == "box":
        return tidy(_ROUGHLY.split(statement.text)[0])
    sentence = _ROUGHLY.split(_clause(statement.sentence))[0]
    if is_formula(whole := tidy(sentence)):
        return whole
    spans = list(_SPANS.finditer(sentence))
    if statement.how == "mark" and spans and not spans[0].start():
        return "" if _DENIAL.search(sentence[spans[0].end() :]) else tidy(spans[0][0])
    *before, last = _LINK.split(sentence)
    if _DENIAL.search(" ".join(before)):
        return ""
    spans = list(_SPANS.finditer(last))
    if len(spans) == 1 and not re.search(rf"\d|{_DENIAL.pattern}", _SPANS.sub("", last)):
        return tidy(spans[0][0])
    return tidy(last)


def _clause(sentence: str) -> str:
    """Without its reason, or the quotes of a JSON field."""
    quoted = re.match(r'"([^"]+)"', sentence)
    return quoted[1] if quoted else _REASON.split(sentence)[0].rstrip("!")


def _equal(stated: str, wanted: str, question: str) -> bool:
    if same_text(stated.replace(" ", ""), wanted.replace(" ", "")) and not _has_case(
        stated, wanted
    ):
        return bool(stated)
    stated, wanted = _in_one_base(stated, wanted, question)
    if not all(_EQUALS.search(each) for each in (stated, wanted)):
        stated, wanted = _result(stated, question), _NAMED.sub(r"\1", wanted)
    with contextlib.suppress(Unreadable):
        return equal(parse(stated), parse(wanted))
    return False


def _has_case(stated: str, wanted: str) -> bool:
    """In a formula, R and r are two variables."""
    return stated.replace(" ", "") != wanted.replace(" ", "") and bool(re.search(r"[\d^+]", wanted))


def _result(stated: str, question: str) -> str:
    """Without the name of what was asked for, as in `x = 5`, or the working that leads to it."""
    if _NAMED.match(stated):
        return _last_step(_NAMED.sub(r"\1", stated))
    subject, *steps = _EQUALS.split(stated)
    asked = subject.replace(" ", "") in tidy(question[-MAX_LENGTH:]).replace(" ", "")
    is_working = not re.search(r"[a-zA-Z]", re.sub(r"\\[a-z]+", "", subject))
    if steps and (is_working or _SUBJECT.fullmatch(subject.strip()) or asked):
        return _last_step(stated)
    return stated


def _last_step(stated: str) -> str:
    """A list of equations has no last step."""
    *working, last = _EQUALS.split(stated)
    return stated if re.search(r"\bor\b|\band\b|[<>]", "".join(working[1:])) else last


def _in_one_base(stated: str, wanted: str, question: str) -> tuple[str, str]:
    """Where the base is understood, its subscript may be left off."""
    ours, theirs = (_BASE.search(each) for each in (stated, wanted))
    bases = {found[1] or found[2] for found in (ours, theirs) if found}
    if len(bases) == 1 and (theirs or "base" in question):
        return _BASE.sub("", stated), _BASE.sub("", wanted)
    return stated, wanted


A_FORMULA = Kind(
    opens=lambda text: _SPANS.match(text) or is_formula(tidy(_clause(text))),
    holds=lambda text: re.search(r"[\d\\$^]|\b[b-zA-HJ-Z]\b(?<!'.)", text),
)
