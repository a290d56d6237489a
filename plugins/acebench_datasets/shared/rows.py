"""Turn a table's cells into text, and rows into samples."""

import contextlib
import hashlib
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.shared.table import MAX_CELL_CHARACTERS, Numeral, Table

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


@attrs.frozen(kw_only=True)
class Row:
    """A sample's text, and the place to cite in a message about it."""

    where: str
    input: str
    label: str
    group: str | None = None
    hidden: Mapping[str, Any] = attrs.Factory(dict)
    period: str | None = None


@contextlib.contextmanager
def refusing_depth(table: Table) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise acebench.UsageError(f"{table.where}: a row is nested too deeply.") from None


def check_filled(table: Table, rows: Sequence[Row]) -> None:
    """Refuse a table with no rows, or with an empty input, label or group."""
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


def check_apart(table: Table, inputs: Sequence[str], secret: str, role: str = "label") -> None:
    """Refuse an input that is, or holds, a column that must be withheld."""
    if any(f"{secret}.".startswith(f"{name}.") for name in inputs):
        raise acebench.UsageError(
            f"{table.where}: {secret!r} is both the {role} and part of the input, which gives "
            f"the answer away. Change dataset.input or dataset.{role.split()[0]}."
        )


def joined(parts: Mapping[str, str]) -> str:
    """One input from the texts of its columns. Several are each shown under their name."""
    if len(parts) == 1:
        return "".join(parts.values())
    return "\n\n".join(f"{name}:\n{text}" for name, text in parts.items() if text)


def as_samples(rows: Iterable[tuple[str, Row]]) -> list[acebench.Sample]:
    """Samples from pairs of instructions and row. Copies of an input are counted in file order."""
    copies: Counter[str] = Counter()
    samples = []
    for instructions, row in rows:
        digest = hashlib.sha256(f"{copies[row.input]}\n{row.input}".encode()).hexdigest()
        copies[row.input] += 1
        task = acebench.Task(id=digest[:16], input=row.input, instructions=instructions)
        samples.append(
            acebench.Sample(
                task=task, label=row.label, group=row.group, hidden=row.hidden, period=row.period
            )
        )
    return samples


def cell_text(value: Any, where: str) -> str:
    """A list is shown an item a line, and an object as JSON."""
    if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
        value = "\n".join(f"- {cell_text(item, where)}" for item in value)
    elif isinstance(value, bool | list | dict):
        value = as_json(value)
    text = "" if value is None else str(value).replace("\r\n", "\n").strip()
    if isinstance(value, bytes) or _NOT_TEXT.search(text):
        raise acebench.UsageError(
            f"{where}: a cell holds binary data or a broken character, not text. Fix it, or "
            "name the file's encoding with --set dataset.encoding=NAME."
        )
    if len(text) > MAX_CELL_CHARACTERS:
        raise acebench.UsageError(
            f"{where}: a cell has {len(text):,} characters; the limit is {MAX_CELL_CHARACTERS:,}."
        )
    return unicodedata.normalize("NFC", text)


def as_json(value: Any) -> str:
    """As `json.dumps` writes it, but with each number as it was typed."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{as_json(k)}: {as_json(v)}' for k, v in value.items())}}}"
    if isinstance(value, Numeral):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
