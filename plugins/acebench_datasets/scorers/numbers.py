"""Which quantity a reply gives as its answer, and whether that is the label's."""

import functools
import itertools
import re
from fractions import Fraction

import attrs

from acebench_datasets.scorers import prose, units
from acebench_datasets.scorers.numerals import NUMBER, WHOLE_NUMBER, plain, value_of
from acebench_datasets.scorers.prose import BECAUSE, MAYBE, NOT, OR, REACH, SO
from acebench_datasets.scorers.replies import Kind, Statement, final_statement
from acebench_datasets.scorers.text import exact

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "milliard": 10**9, "lakh": 10**5, "crore": 10**7}
_SCALES |= {"百万": 10**6, "千万": 10**7, "万亿": 10**12, "百": 100}
_SCALES |= dict.fromkeys("万萬만", 10**4) | dict.fromkeys("亿億억", 10**8) | {"千": 10**3}
_SCALE = re.compile(rf"[* ]*({'|'.join(_SCALES)})(?![克米瓦卡分])[a-z]*", re.I | re.ASCII)
_WORDS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""".split()  # noqa: SIM905
# "One" is a number only by itself, and none of them is inside a longer number.
_IN_WORDS = re.compile(
    rf"(?<![\w-])(?<!no )(?<!ty )(?!one \w)({'|'.join(_WORDS)})"
    rf"(?![\w-]| (?:thirds|quarters|{'|'.join(_WORDS)})\b)",
    re.I | re.ASCII,
)
_OPENING = re.compile(r"""(?:[*("'{\s]|about|approximately|exactly|roughly|[a-z] ?= ?)*""", re.I)
_EQUALS = re.compile(r"(?<![<>!])=(?!>)|≈")
_ASIDE = re.compile(rf"(?<=[\w%°*]) \((?!or\b|{MAYBE})[^()]*\)(?! ?[-+*/×=^])")
_NEGATED = re.compile(
    rf"(?:{NOT}|\brather than|\binstead of)(?: be| equal to|是| es)?[ *(]*\Z", re.I
)
_ALTERNATIVE = re.compile(rf"{OR}|\b(?:might|could|alternatively)\b", re.I)
_OPERAND = r"(?:[\d(\\√π]|[a-z]\b(?! [a-z]))"

# What makes a number part of something larger: a sum, a power, a comparison, a range or a list.
_TIED_BEFORE = re.compile(
    r"""(?: (?:[\d)}]|\b[a-z])\ ?[-+*/x] | [\d)]\ ?[,;|] | \d(?::$|\ :|\ $) | \d\ (?:to|and)
          | (?<![-=])> | [<>!]= | [<≤≥≠±×÷·√^_/] | \b(?:sqrt|log|ln|sin|cos|tan|root\ of)
          | \\(?!to\b|Right|impl)[a-z]+ )[\ ({\[]*\Z""",
    re.X,
)
_TIED_AFTER = re.compile(
    rf"""(?![mgshlLVAWNJKCFpc]\b)[A-Za-z]\b | \ [ixyz]\b(?!-) | [(\\]
      | [)}}]?\ ?(?: [\^²³π√±×÷·≤≥] | [-+*/<>]\ ?{_OPERAND}(?<!/[smh]) | <=|>= | \\[a-z]
                    | (?:pi|sqrt|squared|cubed|factorial)\b )
      | (?:\ ?[,;|]\ ?|:|\ :\ |\ to\ |\ and\ |[\ 万萬亿億千百])-?\.?\d
      | \ and\ a\ (?:half|third|quarter)""",
    re.X,
)


@attrs.frozen
class Quantity:
    """A number as it is `written`, with the text on either side of it."""

    value: Fraction
    written: str
    before: str
    after: str

    @property
    def is_alone(self) -> bool:
        return not (_TIED_BEFORE.search(self.before[-20:]) or _TIED_AFTER.match(self.after))

    @property
    def scale(self) -> str:
        """Such as `million`, or nothing."""
        scale = _SCALE.match(self.after)
        return scale[1].lower() if scale else ""

    @property
    def unit(self) -> str:
        return units.unit_at(_SCALE.sub("", self.after, 1) if self.scale else self.after)

    @property
    def places(self) -> int:
        digits = re.fullmatch(r"[^/]*\.(\d+)(?:[eE].+)?", self.written)
        return len(digits[1]) if digits else 0

    def stands_for(self, value: Fraction, least_places: int = 2) -> bool:
        """Whether it is that value, or that value rounded to enough places."""
        if self.places < least_places or value * self.value < 0:
            return value == self.value
        exponent = int(self.written.lower().partition("e")[2] or 0)
        half = Fraction(10) ** (exponent - self.places) / 2
        return abs(self.value) - half <= abs(value) < abs(self.value) + half

    def restates(self, other: "Quantity") -> bool:
        """As 0.33 does 1/3, or 50% does 0.5."""
        if (self.unit == "%") != (other.unit == "%") and self.value != other.value:
            return 100 * min(self.value, other.value) == max(self.value, other.value)
        return self.stands_for(other.value, 1) or other.stands_for(self.value, 1)

    def converts(self, other: "Quantity") -> bool:
        """As 1.5 hours does 90 minutes."""
        has_units = bool(self.unit and other.unit)
        return has_units and units.converted(self.value, self.unit, other.unit) == other.value


def as_quantity(label: str) -> Quantity | None:
    """A label that is one number with any unit, or a worked solution that ends in `#### NUMBER`."""
    final = label.rpartition("#### ")[2]
    found = _numbers(plain(final)) if len(final) < REACH else []
    if len(found) != 1 or found[0].before or not found[0].is_alone:
        return None
    rest = _SCALE.sub("", found[0].after, 1)
    return found[0] if not rest or units.UNIT.fullmatch(rest) else None


def number(reply: str, label: str, question: str = "") -> bool:
    """Whether the reply's answer has the label's value. Another label is compared as text."""
    if WHOLE_NUMBER.fullmatch(reply) and WHOLE_NUMBER.fullmatch(label):
        return int(reply) == int(label)
    wanted = as_quantity(label)
    if wanted is None:
        return exact(reply, label, question)
    if not re.search(r"\d", reply):
        reply = _IN_WORDS.sub(lambda word: str(_WORDS.index(word[1].lower())), reply)
    statement = final_statement(reply, a_number(question), question)
    currencies = {_currency(label), _currency(statement.sentence)} - {""}
    if len(currencies) > 1:
        return False
    return any(_is_right(stated, wanted, question) for stated in _stated(statement, question))


@functools.lru_cache(8)
def a_number(question: str) -> Kind:
    given = frozenset(found.value for found in _numbers(plain(question[-10_000:])))
    return Kind(opens=_opens, offers=_offered, given=given)


def _is_right(stated: Quantity, wanted: Quantity, question: str) -> bool:
    if prose.is_denied(stated.before, stated.after, question):
        return False
    asking = plain(prose.sentences(question)[-1]).lower()
    if "/" in stated.written and stated.written != wanted.written and stated.written in asking:
        return False  # the question, copied back
    # 5 million is also 5, but only where the question counts in millions.
    scales = {Fraction(_SCALES.get(stated.scale, 1), _SCALES.get(wanted.scale, 1))}
    if not (stated.scale and wanted.scale) and stated.scale + wanted.scale in question.lower():
        scales.add(Fraction(1))
    values = [stated.value * scale for scale in scales]
    if stated.unit and wanted.unit:
        in_unit = (units.converted(value, stated.unit, wanted.unit) for value in values)
        values = [value for value in in_unit if value is not None]
    elif wanted.unit == "%":
        values.append(stated.value * 100)
    elif stated.unit == "%":  # a label under 1 is a share, unless a percentage is asked for
        may_be_percent = not 0 < abs(wanted.value) < 1 or re.search("%|percent", asking)
        values = [stated.value / 100, *(values if may_be_percent else [])]
    return any(map(wanted.stands_for, values))


def _stated(statement: Statement, question: str) -> list[Quantity]:
    """The one quantity that is stated, in each of the ways that it is written. None for a hedge."""
    kind = a_number(question)
    text = _main_clause(plain(statement.sentence))
    found = _numbers(text)
    if not found or (statement.how == "box" and re.search(r"\d!", text)):
        return []
    leads = statement.how != "sentence" and _opens(text)
    chosen = found[0] if leads else _chosen(found, kind)
    if not chosen or not chosen.is_alone or prose.is_changed(chosen.before, chosen.after, question):
        return []
    if any(chosen in pair and _is_hedge(*pair, kind) for pair in itertools.pairwise(found)):
        return []
    others = [other for other in found if other.is_alone and other.value != chosen.value]
    return [chosen, *filter(chosen.restates, others)]


def _is_hedge(first: Quantity, second: Quantity, kind: Kind) -> bool:
    """Whether they are offered together. In any language, one word joins a choice or a range."""
    if first.restates(second) or first.converts(second):
        return False
    between = second.before[len(first.before + first.written) :]
    joint = between.strip(" ,;|").removeprefix(second.unit)
    is_new = not {first.value, second.value} & kind.given
    is_joined = len(prose.words(joint)) == 1 and is_new and not _EQUALS.search(first.after)
    return bool(not joint or is_joined or _ALTERNATIVE.search(between))


def _chosen(found: list[Quantity], kind: Kind) -> Quantity | None:
    """After any `=`: the only number, or the one in bold, not in the question, or after "so"."""
    results = [number for number in found if not _EQUALS.search(number.after)]
    bold = [number for number in results if number.before.count("**") % 2]
    new = [number for number in results if number.value not in kind.given]
    concluded = [
        number for number in results if re.search(rf"\w(?: so\b|,? ?(?:{SO}))", number.before)
    ]
    for candidates in (results, bold, new, concluded):
        if candidates and all(number.restates(candidates[0]) for number in candidates):
            alone = [number for number in candidates if number.is_alone]
            return alone[-1] if alone else None
    return results[0] if len(results) == 2 and results[0].converts(results[1]) else None


def _numbers(text: str) -> list[Quantity]:
    """Those that the text does not deny."""
    found = []
    for match in NUMBER.finditer(text):
        value, before, after = value_of(match), text[: match.start()], text[match.end() :]
        if value is not None and not _NEGATED.search(before[-30:]):
            found.append(Quantity(value, match[0], before, after))
    return found


def _main_clause(text: str) -> str:
    """Without a reason or an aside that follows the number."""
    first = NUMBER.search(text)
    start = first.end() if first else 0
    text = text[:start] + re.split(BECAUSE, text[start:])[0]
    return _ASIDE.sub(lambda aside: "" if aside.start() >= start else aside[0], text)


def _offered(text: str) -> set[Fraction]:
    return {number.value for number in _numbers(_EQUALS.split(plain(text))[-1])}


def _opens(text: str) -> bool:
    found = _numbers(plain(text))
    if not found or not _OPENING.fullmatch(found[0].before):
        return False
    # A sum that is still to be worked out is not yet the answer.
    return not _EQUALS.search(re.split(r"[,;] ", found[0].after)[0])


def _currency(text: str) -> str:
    """A pair of dollar signs is LaTeX."""
    sign = re.search(r"[$€£¥₹]|(?<=\d )cent(?=s?\b)", re.sub(r"(?<!\\)\$.*?(?<!\\)\$", "", text))
    return sign[0] if sign else ""
