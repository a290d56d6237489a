"""Whether a reply's formula equals the label's."""

import contextlib
import itertools
import re
from fractions import Fraction

import attrs

from acebench_datasets.scorers.latex.notation import tidy
from acebench_datasets.scorers.latex.parser import MAX_LENGTH, parse
from acebench_datasets.scorers.latex.values import Unreadable, equal, is_identity, real_value
from acebench_datasets.scorers.numbers import as_quantity, number
from acebench_datasets.scorers.numerals import as_number, plain
from acebench_datasets.scorers.prose import BECAUSE, NOT, OR, REACH, is_changed
from acebench_datasets.scorers.replies import Kind, Statement, final_statement, marked_statement
from acebench_datasets.scorers.text import any_text, exact, same_text
from acebench_datasets.scorers.units import UNIT, converted, unit_at

# A date, a code or a time is not a sum.
_NOT_A_FORMULA = re.compile(r"\d+(?:-\d+)+|\d+(?:/\d+){2,}|\d+(?::\d+)+")
_SPAN = r"(?<!\\)\$\$?(?:\\.|[^$\\])+\$\$?|\\\(.+?\\\)|\\\[.+?\\\]"
_SPANS = re.compile(rf"(?:{_SPAN})(?:(?:,|,? or(?: \w+)?|,? and) (?:{_SPAN}))*")
_LINK = re.compile(r"\b(?:is|are|be|equals|get|obtain|have|therefore|thus|so|hence)\b[,:]? ", re.I)
_REASON = re.compile(
    rf"{BECAUSE}|,? (?:which|where)\b|(?<=[\d$)}}]), (?:as|the|with)\b| \([a-z]{{2,}} "
)
_DOUBT = re.compile(rf"{OR}|{NOT}|\bthan\b", re.I)
_NAMED = re.compile(r"((?:^|,|\bor\b|\band\b) *)(?:[a-zA-Z]|\\[a-z]+)(?:_\w|_\{\w+\})? *=")
_SUBJECT = re.compile(r"[a-zA-Z]+(?:_\w)?(?:\([\w, ]+\))?|\([a-z, ]+\)|\\(?:angle|[a-z]+) ?[A-Z]*")
_EQUALS = re.compile(r"(?<![<>])=")
_ROUGHLY = re.compile(r"(?<=\S) ?(?:\\approx|≈)")
_ROUGHLY_NAMED = re.compile(r"((?:^|[,$(]) *[a-zA-Z] ?)(?:\\approx|≈)")
_LAST_UNIT = re.compile(rf"[\d}}](?:(?=[ %°]){UNIT.pattern})\W*\Z")
_SYMBOL = re.compile(r"\\[a-z]+|[\w^!/+=-]")
_BASE = re.compile(r"(?<=[\dA-F])_(?:\{(\d+)\}|(\d+))$")


def math(reply: str, label: str, question: str = "") -> bool:
    """A label that is no formula is compared as text."""
    if len(label) > MAX_LENGTH or _NOT_A_FORMULA.fullmatch(label):
        return exact(reply, label, question)
    boxed = marked_statement(label, any_text())
    label = _ROUGHLY_NAMED.sub(r"\1=", boxed.text if boxed and boxed.how == "box" else label)
    wanted = tidy(label)
    kind = _AN_EQUATION if re.search(r"=.*[a-z]", wanted) else A_FORMULA
    statement = final_statement(reply, kind if is_formula(wanted) else any_text(), question)
    if _units_differ(statement.sentence, label):
        return number(reply, label, question)
    stated = _formula_in(statement, question)
    whole = tidy(reply) if len(reply) <= MAX_LENGTH and "\n" not in reply.strip() else ""
    if reply == label or _equal(whole, wanted, question) or _equal(stated, wanted, question):
        return True
    if is_formula(stated) or statement.how == "box":
        return False
    return (number if as_number(wanted) is not None else exact)(reply, wanted, question)


def is_formula(tidied: str) -> bool:
    with contextlib.suppress(Unreadable):
        parse(tidied)
        return True
    return False


def _formula_in(statement: Statement, question: str = "") -> str:
    """A mark's first formula, or a sentence's last."""
    sentence = _ROUGHLY_NAMED.sub(r"\1=", statement.sentence)
    if statement.how == "box":
        return tidy(_ROUGHLY.split(sentence)[0])
    sentence = _ROUGHLY.split(_clause(sentence))[0]
    if is_formula(whole := tidy(sentence)):
        return whole
    if _DOUBT.search(_SPANS.sub("", sentence)):
        return ""
    leads = statement.how != "sentence" and _SPANS.match(sentence)
    last = sentence if leads else _LINK.split(sentence)[-1]
    span = _SPANS.search(last)
    if span and not re.search(r"[\d$]|\\[(\[]", last.replace(span[0], "", 1)):
        before, _, after = last.partition(span[0])
        return tidy(last if is_changed(before, after, question) else span[0])
    return tidy(last)


def _clause(sentence: str) -> str:
    """Without its reason, or the quotes of a JSON field."""
    quoted = re.match(r'"([^"]+)"', sentence)
    return quoted[1] if quoted else _REASON.split(sentence)[0].rstrip("!")


def _equal(stated: str, wanted: str, question: str) -> bool:
    if _is_same_text(stated.replace(" ", ""), wanted.replace(" ", "")):
        return bool(stated)
    if ";" in wanted:  # the answers to several parts, in order
        parts = stated.split(";" if ";" in stated else ",")
        pairs = itertools.zip_longest(parts, wanted.split(";"), fillvalue="")
        return all(_equal(one.strip(), other.strip(), question) for one, other in pairs)
    stated, wanted = _in_one_base(stated, wanted, question)
    if not all(_EQUALS.search(each) for each in (stated, wanted)):
        if _EQUALS.search(stated) and _is_copied(stated, wanted, question):
            return False
        stated, wanted = _result(stated, question), _NAMED.sub(r"\1", wanted)
    with contextlib.suppress(Unreadable):
        ours, theirs = parse(stated), parse(wanted)
        if not equal(ours, theirs):
            # A label may be rounded, and an answer may be all the digits of a float.
            return _rounds(wanted, real_value(ours), 2) or _rounds(stated, real_value(theirs), 12)
        if _symbols(stated) == _symbols(wanted):
            return True
        # All true equations are equal by value, and a question is equal to its answer.
        return not is_identity(theirs) and not _is_copied(stated, wanted, question)
    return False


def _rounds(decimal: str, value: Fraction | None, places: int) -> bool:
    rounded = as_quantity(decimal)
    return bool(rounded and value and not rounded.after and rounded.stands_for(value, places))


def _is_copied(stated: str, wanted: str, question: str) -> bool:
    """Whether it is one of the question's own formulas, in any order."""
    if not re.search(r"[^\d. -]", stated + wanted):
        return False
    question = question[-REACH:]
    formulas = [*re.findall(_SPAN, question, re.S), *re.split(r"(?<![\\a-z])[^\W\d]{2,}", question)]
    sides = [side for formula in map(tidy, formulas) for side in (formula, *formula.split("="))]
    return _symbols(stated) in map(_symbols, sides)


def _symbols(formula: str) -> list[str]:
    return sorted(_SYMBOL.findall(formula.replace("\\frac", "/")))


def _units_differ(stated: str, label: str) -> bool:
    """`tidy` drops units. A percentage may also be written as a share."""
    ends = (_LAST_UNIT.search(plain(text)) for text in (stated, label))
    ours, theirs = (unit_at(end[1]) if end else "" for end in ends)
    is_quantity = as_quantity(label) is not None
    if ours == theirs:
        return False
    if is_quantity:
        return bool(ours and theirs) or "%" in (ours, theirs)
    return bool(ours and theirs) and "\\text" in label and converted(Fraction(1), ours, theirs) != 1


def _offered(text: str) -> set[str]:
    if not re.search(r"[\d\\$^]|\b[b-zA-HJ-Z]\b(?<!'.)", text):
        return set()
    return {_EQUALS.split(_formula_in(Statement(text, "sentence")))[-1].replace(" ", "")}


def _is_same_text(stated: str, wanted: str) -> bool:
    """In a formula, R and r are two variables."""
    return stated == wanted if re.search(r"[\d^+]", wanted) else same_text(stated, wanted)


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
    offers=_offered,
    is_whole=lambda text: is_formula(tidy(text)),
)
_AN_EQUATION = attrs.evolve(A_FORMULA, is_working=lambda text: False)
