"""Check, before any call is paid for, that a scorer can read the labels."""

import re
from typing import Literal

import attrs

import acebench
from acebench_datasets.shared import scorers
from acebench_datasets.shared.rows import Row

Mark = Literal["point", "comma"]

_WITH_COMMA = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:\.\d{3})+|\d*),\d+(?![.,]?\d)")
_POINT_GROUPS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?![.,]?\d)")
_ACCOUNTING = re.compile(r"\W?\(\W?\d+(,\d{3})*(\.\d+)?\)|\W?\d[\d.,]*-")


def with_points(text: str) -> str:
    """The text with each number such as `1.234,5` written as `1234.5`."""
    return _WITH_COMMA.sub(lambda match: match[0].replace(".", "").replace(",", "."), text)


def numbers(rows: list[Row], decimal: Mark | None) -> list[Row]:
    """The rows, with labels that use a decimal point. A few may be prose."""
    rows = [_with_point(row, decimal) for row in rows]
    prose = [row for row in rows if scorers.as_number(row.label) is None]
    for row in prose:
        if _ACCOUNTING.fullmatch(row.label):
            raise acebench.UsageError(
                f"{row.where}: the label {row.label!r} may be an accountant's negative number. "
                "Write it with a minus sign in front, or use --set dataset.scorer=exact."
            )
    if len(prose) > len(rows) / 2:
        raise acebench.UsageError(
            f"{prose[0].where}: the label {prose[0].label[:60]!r} is not a number, nor are most "
            "others. Use --set dataset.scorer=exact, or --set dataset.label=COLUMN."
        )
    return rows


def letters(rows: list[Row]) -> list[Row]:
    """The rows, if every label is an option's letter."""
    for row in rows:
        if scorers.as_letter(row.label) is None:
            raise acebench.UsageError(
                f"{row.where}: the label {row.label[:60]!r} is not an option's letter, such as B "
                "or (B). Mend it, or use --set dataset.scorer=exact to compare whole answers."
            )
    return rows


def _with_point(row: Row, decimal: Mark | None) -> Row:
    solution, mark, final = row.label.rpartition("#### ")
    other = with_points(_POINT_GROUPS.sub(lambda match: match[0].replace(".", ""), final))
    if other == final or scorers.as_number(other) is None:
        return row
    if decimal == "comma":
        return attrs.evolve(row, label=solution + mark + other)
    readable = scorers.as_number(final) is not None
    if readable and (decimal == "point" or "," not in final):
        return row
    point = ", or --set dataset.decimal=point if commas group thousands" if readable else ""
    raise acebench.UsageError(
        f"{row.where}: the label {final!r} may use a decimal comma. "
        f"Use --set dataset.decimal=comma to read it as {other}{point}."
    )
