"""Which number a reply gives as its answer."""

import re
from fractions import Fraction

import attrs

from acebench_datasets.scorers.numerals import NUMBER, WHOLE_NUMBER, as_number, plain, value_of
from acebench_datasets.scorers.prose import MAYBE, opening
from acebench_datasets.scorers.replies import Kind, Statement, final_statement
from acebench_datasets.scorers.text import exact

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12}
_MEASURES = {"second", "minute", "hour", "day", "week", "month", "year", "cent", "dollar", "dozen"}
_MEASURES |= {"cm", "m", "km", "meter", "metre", "mile", "inche", "feet", "g", "kg", "gram", "ml"}
_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
# "One" is a number only by itself, and none of them is inside a longer number.
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?<!no )(?<!ty )(?!one \w)({'|'.join(_WORDS)})"
    rf"(?![\w-]| (?:thirds|quarters|{'|'.join(_WORDS)})\b)",
    re.I | re.ASCII,
)
_ALONE = re.compile(r"\S+(?<!\d\.)|\*\*[^*]+\*\*")  # on a line, and no item of a numbered list

_OPENING = re.compile(r"""(?:[*("'{\s]|about|approximately|exactly|roughly|[a-z] ?= ?)*""", re.I)
_EQUALS = re.compile(r"(?<![<>!])=(?!>)|≈")
_REASON = re.compile(r"\b(?:because|since)\b")
_ASIDE = re.compile(rf"(?<=[\w%°*]) \((?!or\b|{MAYBE})[^()]*\)(?! ?[-+*/×=^])")
_NEGATED = re.compile(r"(?:\bnot|n't|\brather than|\binstead of)(?: be| equal to)? [*(]*\Z", re.I)
_LINKED = re.compile(r"(?:\b(?:is|are|was|were|be|equals|comes to|total of|makes)|\D:) [*(]*\Z")
_ALTERNATIVE = re.compile(rf"\b(?:or|{MAYBE}|might|could|alternatively)\b", re.I)
_UNIT = re.compile(r"[* ]*(%|(?!or\b)[a-z]+|)", re.I)
_OPERAND = r"(?:[\d(\\√π]|[a-z]\b(?! [a-z]))"

# What makes a number part of something larger: a sum, a power, a comparison, a range or a list.
_TIED_BEFORE = re.compile(
    r"""(?: (?:[\d)}]|\b[a-z])\ ?[-+*/x] | [\d)]\ ?, | \d(?::$|\ :) | \d\ (?:to|and)
          | (?<=[\w)])\ ?[<>]=? | [<≤≥≠±×÷·√^_/] | != | \b(?:sqrt|log|ln|sin|cos|tan|root\ of)
          | \\(?!to\b|Right|impl)[a-z]+ | \b(?:greater|less|more|fewer)\ than
          | (?:^|\bis\ )at\ (?:least|most) )[\ ({\[]*\Z""",
    re.X,
)
_TIED_AFTER = re.compile(
    rf"""(?![mgshlLVAWNJKCFpc]\b)[A-Za-z]\b | \ [ixyz]\b(?!-) | [(\\]
      | [)}}]?\ ?(?: [\^²³π√±×÷·≤≥] | [-+*/<>]\ ?{_OPERAND}(?<!/[smh]) | <=|>= | \\[a-z]
                    | (?:pi|sqrt|squared|cubed|factorial)\b )
      | (?:\ ?,\ ?|:|\ :\ |\ to\ |\ and\ )-?\.?\d | \ and\ a\ (?:half|third|quarter)
      | \ or\ (?:more|less|fewer|greater)""",
    re.X,
)


@attrs.frozen
class _Found:
    """A number, with the text on either side of it."""

    value: Fraction | None
    written: str
    before: str
    after: str

    @property
    def is_alone(self) -> bool:
        return not _TIED_BEFORE.search(self.before[-20:]) and not _TIED_AFTER.match(self.after)

    @property
    def is_bold(self) -> bool:
        return self.before.count("**") % 2 == 1

    @property
    def unit(self) -> str:
        return "".join(_UNIT.findall(self.after[:20])[:1]).lower().removesuffix("s")

    def converts(self, other: "_Found") -> bool:
        """As 1.5 hours does 90 minutes."""
        return self.unit != other.unit and {self.unit, other.unit} <= _MEASURES

    def restates(self, other: "_Found") -> bool:
        """As 0.33 does 1/3, or 50% does 0.5."""
        if self.value is None or other.value is None:
            return False
        if (self.unit == "%") != (other.unit == "%") and self.value != other.value:
            return 100 * min(self.value, other.value) == max(self.value, other.value)
        places = len(self.written.partition(".")[2])
        return self.value == (round(other.value, places) if places else other.value)


def number(reply: str, label: str, question: str = "") -> bool:
    """Whether the reply's answer has the label's value. Another label is compared as text."""
    wanted = as_number(label)
    if wanted is None:
        return exact(reply, label)
    if WHOLE_NUMBER.fullmatch(reply):
        return int(reply) == wanted
    if not re.search(r"\d", reply):
        reply = _IN_WORDS.sub(lambda word: str(_WORDS.index(word[1].lower())), reply)
    statement = final_statement(reply, A_NUMBER)
    first, rest = opening(reply)
    if statement.how == "sentence" and len(rest.split()) > 3 and _ALONE.fullmatch(first):
        statement = Statement(first, "mark") if A_NUMBER.opens(first) else statement
    return wanted in _values_in(statement, question)


def _values_in(statement: Statement, question: str) -> set[Fraction | None]:
    """The one value that is stated, in each of the ways that it is written. Empty for a hedge."""
    text = plain(statement.sentence)
    if statement.how == "box" and re.search(r"\d!", text):
        return set()
    whole = _main_clause(text)
    leads = statement.how != "sentence" and _opens(whole)
    *working, result = _EQUALS.split(whole)
    chosen = _numbers(whole)[0] if leads else _chosen(_numbers(result), question, bool(working))
    if chosen is None or not chosen.is_alone:
        return set()
    # "x = 3 or x = 4" has its rival before the last equals sign.
    found = _numbers(whole)
    at = next(at for at, each in enumerate(found) if each.after == chosen.after)
    same = [each for each in found if each.restates(chosen) or chosen.restates(each)]
    if _has_rival(found, at, same):
        return set()
    restated = {each.value for each in same if each.is_alone and each is not found[at]}
    return restated | _scaled(chosen, question)


def _numbers(text: str) -> list[_Found]:
    """Those that the text does not deny."""
    found = [
        _Found(value_of(match), match[0], text[: match.start()], text[match.end() :])
        for match in NUMBER.finditer(text)
    ]
    return [each for each in found if not _NEGATED.search(each.before[-30:])]


def _main_clause(text: str) -> str:
    """Without a reason or an aside that follows the number."""
    first = NUMBER.search(text)
    start = first.end() if first else 0
    text = text[:start] + _REASON.split(text[start:])[0]
    return _ASIDE.sub(lambda aside: "" if aside.start() >= start else aside[0], text)


def _opens(text: str) -> bool:
    found = _numbers(text)
    if not found or not _OPENING.fullmatch(found[0].before):
        return False
    # A sum that is still to be worked out is not yet the answer.
    return not _EQUALS.search(re.split(r"[,;] ", found[0].after)[0])


def _chosen(found: list[_Found], question: str, follows_equals: bool) -> _Found | None:
    """Among several: the one in bold, not in the question, or after "so", "is" or "="."""
    given = {each.value for each in _numbers(plain(question[-10_000:]))} if found[1:] else set()
    for candidates in (
        found,
        [each for each in found if each.is_bold],
        [each for each in found if each.value not in given],
        [each for each in found if re.search(r"\w,? so\b", each.before)],
        [each for each in found if _LINKED.search(each.before[-20:])],
        found[:1] if len(found) == 2 and found[1].converts(found[0]) else [],
        found[:1] if follows_equals and all(each.value in given for each in found[1:]) else [],
    ):
        if candidates and all(each.restates(candidates[0]) for each in candidates):
            alone = [each for each in candidates if each.is_alone]
            return (alone or candidates)[-1]
    return None


def _has_rival(found: list[_Found], at: int, same: list[_Found]) -> bool:
    """Whether a neighbouring number is offered instead."""
    for first, second in zip(found[max(0, at - 1) : at + 1], found[max(1, at) :], strict=False):
        between = second.before[len(first.before) :]
        converts = first is found[at] and second.converts(first)
        if _ALTERNATIVE.search(between) and not converts and not {first, second} <= set(same):
            return True
    return False


def _scaled(found: _Found, question: str) -> set[Fraction | None]:
    """5 million is also 5, but only where the question counts in millions."""
    if found.value is None or found.unit not in _SCALES:
        return {found.value}
    scaled = found.value * _SCALES[found.unit]
    return {scaled, found.value} if found.unit in question.lower() else {scaled}


A_NUMBER = Kind(
    opens=lambda text: _opens(plain(text)),
    holds=lambda text: _numbers(plain(text)),
)
