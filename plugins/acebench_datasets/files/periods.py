"""The column that cuts a file into periods."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import acebench
from acebench_datasets.shared.columns import key
from acebench_datasets.shared.rows import Row, cell_text

_WHOLE = re.compile(r"([-+]?[0-9]{1,30})(?:[.,]00?)?")
_DECIMAL = re.compile(r"[-+]?[0-9]+(?:\.[0-9]+)?")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[ T]00:00(?::00(?:\.0+)?)?(?:Z|\+00:00)?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_MAX_SHOWN = 12


def period_of(cell: Any, where: str) -> str:
    """`1`, `1.0` and `01` are one period, and so are a date and its midnight."""
    text = cell_text(cell, where)
    if not text or text.casefold() in ("nan", "nat", "null", "n/a", "#n/a"):
        raise acebench.UsageError(
            f"{where}: the period is empty. Every row needs one: fill it in, or delete the row."
        )
    if isinstance(cell, list | dict):
        raise acebench.UsageError(
            f"{where}: the period must be one number or name. Fix the row, or name another column "
            "with --set dataset.period=COLUMN."
        )
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1]))
    midnight = _MIDNIGHT.fullmatch(text)
    return midnight[1] if midnight else text


def check_distinct(rows: Sequence[Row]) -> None:
    """`1.1` and `1.10` may be one period or two, and so may `May` and `may`."""
    spellings: dict[object, str] = {}
    for row in rows:
        if row.period is None:
            continue
        meaning = float(row.period) if _DECIMAL.fullmatch(row.period) else key(row.period)
        first = spellings.setdefault(meaning, row.period)
        if first != row.period:
            raise acebench.UsageError(
                f"{row.where}: the period {row.period[:40]!r} may be the same as {first[:40]!r}. "
                "If it is, write both alike. If not, number the periods 1, 2, 3 and so on."
            )


def described(rows: Sequence[Row]) -> str:
    periods = _in_order(rows)
    if len(periods) > _MAX_SHOWN:
        periods[_MAX_SHOWN - 1 : -1] = ["..."]
    return f"The periods come in this order: {', '.join(periods)}."


def order_warning(rows: Sequence[Row]) -> Iterator[str]:
    """Dates and names such as `week 2` imply an order, which the rows may not follow."""
    periods = _in_order(rows)
    if len({re.sub(r"\d+", "0", period) for period in periods}) != 1 or _are_numbered(periods):
        return
    counts = [[int(digits) for digits in re.findall(r"\d{1,30}", period)] for period in periods]
    implies_order = len(counts[0]) == 1 or _YEAR_FIRST.match(periods[0])
    if implies_order and counts != sorted(counts):
        yield (
            f"{described(rows)} Dates and names come as they first appear. If that is wrong, "
            "sort the rows, or number the periods."
        )


def _in_order(rows: Sequence[Row]) -> list[str]:
    periods = list(dict.fromkeys(row.period for row in rows if row.period is not None))
    return sorted(periods, key=float) if _are_numbered(periods) else periods


def _are_numbered(periods: Sequence[str]) -> bool:
    return all(map(_DECIMAL.fullmatch, periods))
