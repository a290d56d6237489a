"""What every reader returns, and the limits that they share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

import acebench

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_CELL_CHARACTERS = 10_000_000


class Numeral(str):
    """A JSON number, as it was typed."""


@attrs.frozen(kw_only=True)
class Table:
    """Column names as written. `rows(keys)` gives each row's place and its cells in those."""

    where: str
    names: Sequence[str]
    rows: Callable[[Sequence[str]], Iterable[tuple[str, Sequence[Any]]]]


def check_rows(count: int, where: object) -> None:
    """Refuse a table that is too long."""
    if count > MAX_ROWS:
        raise acebench.UsageError(
            f"{where} has more than {MAX_ROWS:,} rows, which is the limit. Save a sample of it."
        )


def read_text(path: Path, encoding: str) -> str:
    """The file's text, with plain line ends and no byte-order marks: joined files have several."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise acebench.UsageError(
            f"{path} is larger than {MAX_FILE_BYTES:,} bytes, which is the limit. "
            "Save a sample of it."
        )
    try:
        return path.read_text(encoding).removeprefix("\ufeff").replace("\n\ufeff", "\n")
    except UnicodeError as error:
        read = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = read.count(b"\n") + 1
        raise acebench.UsageError(
            f"{path}, line {line}: the file is not {encoding} text. Save it as UTF-8, or name its "
            "encoding: --set dataset.encoding=cp1252 for Excel's Western European CSV, "
            "--set dataset.encoding=utf-16 for its Unicode text."
        ) from None
