"""Number labels whose commas, points or brackets can be read in two ways."""

import re
from typing import Literal

import acebench
from acebench_datasets.scorers.numbers import as_quantity
from acebench_datasets.scorers.numerals import with_points

Mark = Literal["point", "comma"]

_POINT_GROUPS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?![.,]?\d)")
_ACCOUNTING = re.compile(r"\W?\(\W?\d+(,\d{3})*(\.\d+)?\)|\W?\d[\d.,]*-")


def with_decimal_point(label: str) -> str:
    """A label such as `1.234,5` as `1234.5`. One that is no such number is left as it is."""
    other = with_points(_POINT_GROUPS.sub(lambda match: match[0].replace(".", ""), label))
    return label if other == label or as_quantity(other) is None else other


def is_ambiguous(label: str, *, semicolons: bool) -> bool:
    """`3,5` is. `1,250` and `2.500` are only where the writer may keep commas for decimals."""
    if with_decimal_point(label) == label:
        return False
    return semicolons or as_quantity(label) is None


def ambiguity(where: str, label: str) -> str:
    """Why a label is ambiguous, with the remedies."""
    point = f", or --set dataset.decimal=point to read it as {label.replace(',', '')}"
    return (
        f"{where}: the label {label!r} is ambiguous, since the decimal mark may be a comma. Use "
        f"--set dataset.decimal=comma to read it as {with_decimal_point(label)}"
        f"{point if as_quantity(label) else ''}."
    )


def check_sign(where: str, label: str) -> None:
    if _ACCOUNTING.fullmatch(label):
        raise acebench.UsageError(
            f"{where}: the label {label!r} may be an accountant's negative number. "
            "Write it with a minus sign in front, or use --set dataset.scorer=exact."
        )
