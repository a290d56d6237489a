"""Edited copies of the files that a dataset's options name, to see what its tasks depend on."""

import contextlib
import csv
import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from acebench.contracts import Sample
from acebench.loading.options import raw_defaults
from acebench.loading.registry import Plugin

Rows = list[dict[str, Any]]
Edit = Callable[[Rows], Rows]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".json", ".jsonl")
_MAX_BYTES = 256 * 2**20


def reverse_rows(rows: Rows) -> Rows:
    return rows[::-1]


def label_reverser(splits: Mapping[str, list[Sample]]) -> Edit:
    """Labels move between rows, so the set of classes stays as it was."""
    labels = {sample.label for samples in splits.values() for sample in samples}

    def edit(rows: Rows) -> Rows:
        shared = [key for key in rows[0] if all(key in row for row in rows)]
        found = [key for key in shared if all(str(row[key]).strip() in labels for row in rows)]
        if len(found) != 1:
            return rows
        pairs = zip(rows, reversed(rows), strict=True)
        return [{**row, found[0]: other[found[0]]} for row, other in pairs]

    return edit


@contextlib.contextmanager
def edited(plugin: Plugin, values: Mapping[str, Any], edit: Edit) -> Iterator[dict[str, Any]]:
    """The options, pointed at the copies. Empty if there was no table to edit."""
    given = {key.replace("-", "_"): value for key, value in values.items()}
    moved = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in (raw_defaults(plugin.factory) | given).items():
            if not isinstance(value, str | Path) or not value:
                continue
            with contextlib.suppress(OSError, ValueError, RuntimeError):  # not a path after all
                source = Path(value).expanduser().resolve()
                copy = Path(scratch, name, source.name)
                if _copy(source, copy, edit):
                    moved[name] = str(copy)
        yield given | moved if moved else {}


def _copy(source: Path, copy: Path, edit: Edit) -> bool:
    """A file, or the files directly in a folder."""
    pairs = [(f, copy / f.name) for f in source.iterdir()] if source.is_dir() else [(source, copy)]
    pairs = [(old, new) for old, new in pairs if old.is_file()]
    tables = [new for old, new in pairs if old.suffix.lower() in _SUFFIXES]
    if not tables or sum(old.stat().st_size for old, _ in pairs) > _MAX_BYTES:
        return False
    tables[0].parent.mkdir(parents=True)
    for old, new in pairs:
        shutil.copyfile(old, new)
    for table in tables:
        with contextlib.suppress(ValueError, csv.Error):
            text = _edit(table.read_bytes().decode("utf-8-sig"), table.suffix.lower(), edit)
            table.write_bytes(text.encode())
    return True


def _edit(text: str, suffix: str, edit: Edit) -> str:
    if suffix == ".json":
        return json.dumps(edit(_records(json.loads(text))))
    if suffix == ".jsonl":
        rows = _records([json.loads(line) for line in text.split("\n") if line.strip()])
        return "".join(f"{json.dumps(row)}\n" for row in edit(rows))
    delimiter, out = _DELIMITERS[suffix], io.StringIO()
    header, *lines = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    rows = _records([dict(zip(header, line, strict=True)) for line in lines])
    writer = csv.DictWriter(out, header, delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(edit(rows))
    return out.getvalue()


def _records(value: Any) -> Rows:
    if not isinstance(value, list) or not value or not all(isinstance(v, dict) for v in value):
        raise ValueError("not a list of records")
    return value
