"""Read CSV and TSV as text, cell for cell. The header row settles the delimiter."""

import contextlib
import csv
import functools
import io
import itertools
import re
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import acebench
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.table import MAX_FILE_BYTES, MAX_ROWS, Table, check_rows, unpacked

_DELIMITERS = ",;\t|"
_HEADER_LINES = 50
_DATA = re.compile(r"\S \S+ \S+ \S|[.?!]\Z|\A-?\d")


def read(
    path: Path, text: str, columns: Columns, quotes: bool | None, names: Sequence[str] = ()
) -> Table:
    """The table below the first line that names an input and a label, unless `names` are given."""
    csv.field_size_limit(MAX_FILE_BYTES)
    start, delimiter = _find_header(path, text, columns, quotes, len(names))
    parsed = functools.partial(_parse, path, text, start, delimiter, quotes)
    line, header = (1, list(names)) if names else next(parsed(), (1, []))
    if not header:
        raise acebench.UsageError(f"{path} is empty.")
    if not names and not any(columns.matches(role, header) for role in ("input", "label")):
        _refuse_data(f"{path}, line {line}", header)
    if text.count("\n") > MAX_ROWS:  # counting rows is much quicker than keeping them
        check_rows(sum(1 for _ in parsed()) - 1, path)
    heading = _folded(header)
    body = functools.cache(lambda: [each for each in parsed() if _folded(each[1]) != heading])
    keys = [key(name) for name in header]
    named = max(index + 1 for index, name in enumerate(keys) if name)

    def rows(wanted: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        places, records = [keys.index(name) for name in wanted], body()
        # A delimiter at the end of every row is a habit. On one row, it is a shifted cell.
        widths = Counter(len(cells) for _, cells in records if not "".join(cells[named:]).strip())
        usual = max(widths, key=lambda width: (widths[width], width == len(header)), default=0)
        width = usual if usual >= named else len(header)
        for line, cells in records:
            if len(cells) != width or "".join(cells[len(header) :]).strip():
                raise acebench.UsageError(
                    f"{path}, line {line}: the header has {len(header)} cells, but this row has "
                    f"{len(cells)}. Give it one cell a column, with double quotes around any "
                    f"that holds {delimiter!r} or a line break."
                )
            if quotes is None and delimiter == "\t" and _could_be_several_rows(cells):
                raise acebench.UsageError(
                    f"{path}, line {line}: a double quote here joins lines that look like whole "
                    "rows. Use --set dataset.quotes=false if quotes are ordinary text in this "
                    "file, or --set dataset.quotes=true if they enclose cells."
                )
            yield f"{path}, line {line}", [cells[place] for place in places]

    return Table(where=f"{path}, line {line}", names=header, rows=rows, semicolons=delimiter == ";")


def _refuse_data(where: str, cells: list[str]) -> None:
    """Say so if the supposed header is a row, and offer names for its columns."""
    if len(cells) < 2 or not any(_DATA.search(cell.strip()) for cell in cells):
        return
    names = [f"column{n}" for n in range(1, len(cells) + 1)]
    longest = max(range(len(cells)), key=lambda at: len(cells[at]))
    if re.fullmatch("[A-Z]", cells[-1].strip()) and 3 < len(cells) < 13:
        names[1:-1], longest = string.ascii_uppercase[: len(cells) - 2], 0
    names[longest] = "input"
    names[0 if longest == len(cells) - 1 else -1] = "label"
    raise acebench.UsageError(
        f"{where}: the header seems to be missing, since this row looks like data "
        f"({cells[longest].strip()[:40]!r}). Name the columns in order, such as with --set "
        f"dataset.header={','.join(names)}. If it is the header, use --set dataset.input=COLUMN "
        "and --set dataset.label=COLUMN."
    )


def _folded(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _could_be_several_rows(cells: list[str]) -> bool:
    """Many TSV writers never quote, so two stray quotes could swallow the rows between them."""
    lines = "\t".join(cells).split("\n")
    return len(lines) > 1 and all(line.count("\t") == len(cells) - 1 for line in lines)


def _find_header(
    path: Path, text: str, columns: Columns, quotes: bool | None, width: int
) -> tuple[int, str]:
    """The lines to skip and the delimiter. With no header, the likeliest, to report on.

    A file with no header is known by the `width` of its first row.
    """
    likeliest, most = (0, ","), 0
    lines = [f"{line}\n" for line in text.split("\n", _HEADER_LINES)[:_HEADER_LINES]]
    is_tsv = unpacked(path).suffix.lower() in (".tsv", ".tab")
    # The one that the name gives comes first, and then the one that splits the most lines alike.
    delimiters = sorted(
        _DELIMITERS, key=lambda x: (not (is_tsv and x == "\t"), -_even_lines(lines, x))
    )
    for start in range(1 if width else len(lines)):
        for delimiter in delimiters:
            with contextlib.suppress(csv.Error):
                cells = next(_reader(lines[start:], delimiter, quotes))
                if len(cells) == width if width else columns.is_header(cells):
                    return start, delimiter
                filled = sum(bool(cell.strip()) for cell in cells)
                if most < 2 and filled > most:
                    likeliest, most = (start, delimiter), filled
    return likeliest


def _even_lines(lines: Sequence[str], delimiter: str) -> int:
    """How many have it the same number of times."""
    counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return max(counts.values(), default=0)


def _reader(lines: Iterable[str], delimiter: str, quotes: bool | None) -> Any:
    return csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )


def _parse(
    path: Path, text: str, start: int, delimiter: str, quotes: bool | None
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it starts."""
    lines = itertools.islice(io.StringIO(text), start, None)
    reader = _reader(lines, delimiter, quotes)
    line, count = start + 1, 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                check_rows(count, path)
                count += 1
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error:
        raise acebench.UsageError(
            f"{path}, line {line}: a cell opens with a double quote but does not end with one. "
            'Write a quote inside a quoted cell as "". If quotes are ordinary text in this file, '
            "use --set dataset.quotes=false."
        ) from None
