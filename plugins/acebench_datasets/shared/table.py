"""What every reader returns, and the limits that they share."""

import contextlib
import gzip
import io
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs

import acebench

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_CELL_CHARACTERS = 10_000_000
_PEEKED = 50  # rows


class Numeral(str):
    """A JSON number, as it was typed."""


class Withheld(str):
    """The empty text that stands for a Hugging Face class of -1."""


class Classes(list[int]):
    """A list of Hugging Face classes, with their `names`."""

    def __init__(self, names: list[str], numbers: list[int]) -> None:
        super().__init__(numbers)
        self.names = names


@attrs.frozen(kw_only=True)
class Table:
    """Column names as written. `rows(keys)` gives each row's place and its cells in those.

    A file with `semicolons` between its cells may well have decimal commas. `instructions` are
    those that a JSON file keeps beside its rows.
    """

    where: str
    names: Sequence[str]
    rows: Callable[[Sequence[str]], Iterable[tuple[str, Sequence[Any]]]]
    semicolons: bool = False
    instructions: str = ""

    def peek(self, column: str) -> list[Any]:
        """Its first cells. A fault in the table is reported when it is read in full."""
        cells: list[Any] = []
        with contextlib.suppress(acebench.UsageError):
            cells += (row[0] for _, row in itertools.islice(self.rows([column]), _PEEKED))
        return cells

    def peek_texts(self, column: str) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.peek(column)]


def check_rows(count: int, where: object) -> None:
    """Refuse a table that is too long."""
    if count > MAX_ROWS:
        raise acebench.UsageError(
            f"{where} has more than {MAX_ROWS:,} rows, which is the limit. Save a sample of it."
        )


def read_text(path: Path, encoding: str) -> str:
    """The file's text, with plain line ends and no byte-order marks: joined files have several."""
    data = _read_bytes(path)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
        return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
    except UnicodeError as error:
        read = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = read.count(b"\n") + 1
        raise acebench.UsageError(
            f"{path}, line {line}: the file is not {encoding} text. Save it as UTF-8, or name its "
            "encoding: --set dataset.encoding=cp1252 for Excel's Western European CSV, "
            "--set dataset.encoding=utf-16 for its Unicode text."
        ) from None


def unpacked(path: Path) -> Path:
    """The name that a `.gz` file would have once unpacked."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size <= MAX_FILE_BYTES:
        try:
            with path.open("rb") if unpacked(path) == path else gzip.open(path) as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise acebench.UsageError(
                f"{path} is not a whole gzip file ({error}). Get it again."
            ) from None
        if len(data) <= MAX_FILE_BYTES:
            return data
    raise acebench.UsageError(
        f"{path} is larger than {MAX_FILE_BYTES:,} bytes, which is the limit. Save a sample of it."
    )
