"""The scorers of release 0.1.0, with their faults."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

# Full-width forms, the minus sign and the en dash.
_TO_ASCII = {0xFEE0 + code: code for code in range(0x21, 0x7F)} | str.maketrans("−–", "--")
_WRAPPED = re.compile(r"""(\*{1,2}|`{1,3}|["'])(.+)\1|[“‘](.+)[”’]""")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_ANNOUNCED = re.compile(r"\banswer(?: is\b:?|\**:)[\s*]*|^#### (?=\S+\s*\Z)", re.I | re.M)

_DIGITS = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"
# Only a Latin letter makes digits part of a name, as in x2: other scripts put no space before them.
_NUMBER = re.compile(
    rf"(?<![A-Za-z\d_.^])([-+]?{_DIGITS})(?: ?/ ?({_DIGITS}))?(?!(?:\.|[eE][-+]?)?\d)"
)
_FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
_MIXED = re.compile(r"(?<![\d.])(\d{1,99}) ?\\[dt]?frac\{(\d{1,99})\}\{(\d{1,99})\}")
_GROUPING = re.compile(r"(?<=\d)(?:[ '’]|\\,)(?=\d{3}(?!\d))")
_NOT_PLAIN = re.compile(r"sqrt|√|π|\\(?:pi|log|ln|sin|cos|tan)\b|\d\)?(?:\^[{(]?-?\d|[²³])")

_LETTER = re.compile(r"(?:option |choice )?[(\[]?([a-z])[)\]]?[.:]?", re.I)
_LEADING_LETTER = re.compile(r"(?:[Oo]ption |[Cc]hoice )?\(?([A-Z])(?:\)|[.:,] | - | because\b)")
_CITED_LETTER = re.compile(r"(?<!\w)\(([A-Z])\)|\b(?:[Oo]ption|[Cc]hoice) ([A-Z])\b")
_TWO_LETTERS = re.compile(r"\(?[A-Z]\)?(?:,| or| and|/) ?\(?[A-Z]\b")


def exact(answer: str, label: str) -> bool:
    """The same text, apart from case, spacing, enclosing quotes and a final full stop."""
    return _bare(answer).casefold() == _bare(label).casefold()


def number(answer: str, label: str) -> bool:
    """The same value. A label that is not a number is compared as text."""
    wanted = as_number(label)
    if wanted is None:
        return exact(answer, label)
    stated = _numerals(re.split("[=≈]", _conclusion(answer))[-1])
    found = {_value(match) for match in _NUMBER.finditer(stated)}
    return found == {wanted} and not _NOT_PLAIN.search(stated)


def choice(answer: str, label: str) -> bool:
    """The same option letter."""
    stated = _bare(re.sub(r"\\text(?:bf)?|[*${}]", "", _conclusion(answer)))
    if _TWO_LETTERS.match(stated):
        return False
    if match := _LETTER.fullmatch(stated) or _LEADING_LETTER.match(stated):
        return match[1].upper() == as_letter(label)
    return {"".join(groups) for groups in _CITED_LETTER.findall(stated)} == {as_letter(label)}


def as_number(label: str) -> Fraction | None:
    """The value of a label that is one number, or a worked solution that ends in `#### NUMBER`."""
    match = _NUMBER.fullmatch(_numerals(label.rpartition("#### ")[2]).removesuffix("%").strip())
    return _value(match) if match else None


def as_letter(label: str) -> str | None:
    """The letter of a label such as `B`, `(B)` or `b.`."""
    match = _LETTER.fullmatch(label.strip())
    return match[1].upper() if match else None


def _bare(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).translate(_TO_ASCII).split())
    text = text.removesuffix(".") or text
    if match := _WRAPPED.fullmatch(text):
        text = (match[2] or match[3]).strip()
        return text.removesuffix(".") or text
    return text


def _conclusion(answer: str) -> str:
    """The last box, else the line after the last "answer is", else the last line."""
    if boxes := _BOXED.findall(answer):
        return str(boxes[-1])
    *before, rest = _ANNOUNCED.split(answer)
    lines = [line for line in rest.splitlines() if any(map(str.isalnum, line))] or [""]
    return lines[0 if before else -1]


def _numerals(text: str) -> str:
    """The text with its numbers in plain notation."""
    text = re.sub(r"\\?[$€£¥₹]", "", text.translate(_TO_ASCII).replace("{,}", ","))
    text = _MIXED.sub(lambda m: f"{int(m[1]) * int(m[3]) + int(m[2])}/{m[3]}", text)
    return _GROUPING.sub("", " ".join(_FRACTION.sub(r"\1/\2", text).split()))


def _value(match: re.Match[str]) -> Fraction | None:
    top, bottom = (Fraction(Decimal(part.replace(",", ""))) for part in match.groups("1"))
    return top / bottom if bottom else None
