"""Turn a table's cells into text, and rows into samples."""

import hashlib
import json
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import attrs

import acebench
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.table import MAX_CELL_CHARACTERS, Numeral, Table

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@attrs.frozen(kw_only=True)
class Row:
    """A sample's text, and the place to cite in a message about it."""

    where: str
    input: str
    label: str
    group: str | None = None


def read_rows(table: Table, columns: Columns, *, lettered: bool = False) -> list[Row]:
    """The table's rows, none with an empty input or label. `lettered` shows lists as options."""
    try:
        rows = list(_rows(table, columns, lettered))
    except RecursionError:
        raise acebench.UsageError(f"{table.where}: a row is nested too deeply.") from None
    if not rows:
        raise acebench.UsageError(f"{table.where}: there are column names, but no rows.")
    if not any(row.label for row in rows):
        raise acebench.MissingSplit(
            f"{table.where}: every label is empty or withheld. Name another column with "
            "--set dataset.label=COLUMN, or score another split with --split NAME."
        )
    for row in rows:
        for role in ("input", "label", "group"):
            if getattr(row, role) == "":
                raise acebench.UsageError(
                    f"{row.where}: the {role} is empty. Fill it in, delete the row, or name "
                    f"another column with --set dataset.{role}=COLUMN."
                )
    return rows


def as_samples(rows: Iterable[tuple[str, Row]]) -> list[acebench.Sample]:
    """Samples from pairs of instructions and row. Copies of an input are counted in file order."""
    copies: Counter[str] = Counter()
    samples = []
    for instructions, row in rows:
        digest = hashlib.sha256(f"{copies[row.input]}\n{row.input}".encode()).hexdigest()
        copies[row.input] += 1
        task = acebench.Task(id=digest[:16], input=row.input, instructions=instructions)
        samples.append(acebench.Sample(task=task, label=row.label, group=row.group))
    return samples


def _rows(table: Table, columns: Columns, lettered: bool) -> Iterator[Row]:
    inputs, labels, groups = (
        columns.pick(role, table.names, table.where) for role in ("input", "label", "group")
    )
    if any(f"{labels[0]}.".startswith(f"{name}.") for name in inputs):
        raise acebench.UsageError(
            f"{table.where}: {labels[0]!r} is both the label and part of the input, which gives "
            "the answer away. Change dataset.input or dataset.label."
        )
    wanted = [*inputs, *labels, *groups]
    for where, values in table.rows(wanted):
        cells = dict(zip(wanted, values, strict=True))
        label = cells[labels[0]]
        if isinstance(label, list) and len(label) <= 1:
            label = label[0] if label else None
        if isinstance(label, list | dict):
            raise acebench.UsageError(
                f"{where}: the label holds several values. Name a column that holds one with "
                "--set dataset.label=COLUMN; a nested field is written OUTER.INNER."
            )
        parts = {name: _text(cells[name], where, lettered) for name in inputs}
        joined = "\n\n".join(f"{name}:\n{text}" for name, text in parts.items() if text)
        yield Row(
            where=where,
            input=joined if len(inputs) > 1 else parts[inputs[0]],
            label=_text(label, where),
            group=_text(cells[groups[0]], where) if groups else None,
        )


def _text(value: Any, where: str, lettered: bool = False) -> str:
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        marks = [f"({letter})" for letter in string.ascii_uppercase]
        if not lettered or len(value) > len(marks):
            marks = ["-"] * len(value)
        value = "\n".join(f"{marks[n]} {_text(item, where)}" for n, item in enumerate(value))
    elif isinstance(value, bool | list | dict):
        value = _as_json(value)
    text = "" if value is None else str(value).replace("\r\n", "\n").strip()
    if isinstance(value, bytes) or _NOT_TEXT.search(text):
        raise acebench.UsageError(
            f"{where}: a cell holds binary data or a broken character, not text. Mend it, or "
            "name the file's encoding with --set dataset.encoding=NAME."
        )
    if len(text) > MAX_CELL_CHARACTERS:
        raise acebench.UsageError(
            f"{where}: a cell has {len(text):,} characters; the limit is {MAX_CELL_CHARACTERS:,}."
        )
    return unicodedata.normalize("NFC", text)


def _as_json(value: Any) -> str:
    """As `json.dumps` writes it, but with each number as it was typed."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_as_json(k)}: {_as_json(v)}' for k, v in value.items())}}}"
    if isinstance(value, Numeral):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
