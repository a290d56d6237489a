"""Numbers as people write them, and their exact values."""

import re
from decimal import Decimal
from fractions import Fraction

from acebench_datasets.scorers.prose import TO_ASCII

_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
# Only a Latin letter makes digits part of a name, as in x2: other scripts put no space before them.
NUMBER = re.compile(
    rf"(?<![A-Za-z\d_.^])(?<!\^-)([-+]?{_DIGITS})(?: ?/ ?({_DIGITS}))?(?!(?:\.|[eE][-+]?)?\d)"
)
# The commonest label and answer. It needs no rewriting, which is most of the cost of scoring.
WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_LONGEST_LABEL = 1_000
_VULGAR = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}
_ARGUMENT = r"(?:\{([^{}]*)\}|(\d))"
_FRACTION = re.compile(rf"(?:(?<=\d) ?)?\\[dt]?frac ?{_ARGUMENT} ?{_ARGUMENT}")
_MIXED = re.compile(r"(?<![\d./])(\d{1,9}) (\d{1,9})/(\d{1,9})(?![\d.]\d)")
_REWRITES = [
    (r"\\?[$€£¥₹]|\\[()\[\]]|\\left|\\right|\\displaystyle|\\! ?|`", ""),
    (r"\{,\}", ","),
    (r"(?<=\d)(?:[ '’\u00a0\u202f]|\\,)(?=\d{3}(?![\d/]))", ""),
    (r"\\(?:text|textbf|mathbf|mathrm|mbox)\{([^{}]*)\}", r" \1 "),
    (r"(?<=[a-z]) +/ *(?=[a-z])", "/"),
    (r"\\[,; ]|~", " "),
    (r"\^\{?\\circ\}?", "°"),
    (r"\\%", "%"),
    (r"\\approx", "≈"),
    (r"(?:^|(?<=is )|(?<== ))(?:[Nn]egative|[Mm]inus) (?=\d)", "-"),
    (r"(?<=\d) ?(?:\\times|\\cdot|[×x*]) ?10\^\{?(-?\d{1,3})\}?", r"e\1"),
    (r"(?<=[a-z]) ?\^\{?(-?[123])\}?", r"^\1"),  # a unit's power
]
_WITH_COMMA = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:\.\d{3})+|\d*),\d+(?![.,]?\d)")


def plain(text: str) -> str:
    """The text on one line, with its numbers in plain notation."""
    text = text.translate(TO_ASCII)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    text = re.sub(f"[{''.join(_VULGAR)}]", lambda sign: f" {_VULGAR[sign[0]]}", text)
    text = _FRACTION.sub(_slashed, text)
    return _MIXED.sub(_improper, " ".join(text.split()))


def value_of(match: re.Match[str]) -> Fraction | None:
    """Of a match of `NUMBER`. None if it divides by zero."""
    top, bottom = (Fraction(Decimal(part.replace(",", ""))) for part in match.groups("1"))
    return top / bottom if bottom else None


def as_number(label: str) -> Fraction | None:
    """The value of a label that is one number, or a worked solution that ends in `#### NUMBER`."""
    final = label.rpartition("#### ")[2]
    if WHOLE_NUMBER.fullmatch(final):
        return Fraction(int(final))
    if len(final) > _LONGEST_LABEL:
        return None
    match = NUMBER.fullmatch(plain(final).removesuffix("%").strip())
    return value_of(match) if match else None


def with_points(text: str) -> str:
    """The text with each number such as `1.234,5` written as `1234.5`."""
    return _WITH_COMMA.sub(lambda match: match[0].replace(".", "").replace(",", "."), text)


def _slashed(fraction: re.Match[str]) -> str:
    top, bottom = fraction[1] or fraction[2], fraction[3] or fraction[4]
    after_digit = fraction.string[: fraction.start()][-1:].isdigit()
    return f"{' ' if after_digit else ''}{top}/{bottom}"


def _improper(mixed: re.Match[str]) -> str:
    whole, top, bottom = map(int, mixed.groups())
    return f"{whole * bottom + top}/{bottom}"
