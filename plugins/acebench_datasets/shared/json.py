"""Read JSON and JSON Lines, keeping numbers as they were typed."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import acebench
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.table import Numeral, Table, check_rows, unpacked

_INSTRUCTIONS = ("task_prefix", "definition", "instruction", "instructions")
_SPLITS = {"train", "dev", "val", "valid", "validation", "test"}
_NEXT_VALUE = re.compile(r"\S")
_NEXT_ITEM = re.compile(r"[^\s,\]]")


def read(path: Path, text: str, columns: Columns, header: Sequence[str] = ()) -> Table:
    """Objects one after another, a list of them, or one object that holds the rows."""
    check_rows(text.count("}\n{") + 1, path)  # with no comma, they can only be whole rows
    records = list(_values(path, text, 0, _NEXT_VALUE))
    instructions = ""
    if len(records) == 1 and isinstance(records[0][1], list):
        check_rows(len(records[0][1]), path)
        # The list is valid JSON. A second pass, item by item, finds the line of each.
        items = _values(path, text, text.index("[") + 1, _NEXT_ITEM)
        records = [(f"{where}, record {n}", item) for n, (where, item) in enumerate(items, 1)]
    elif len(records) == 1 and (listed := _wrapped(path, records[0][1], columns)):
        instructions = _instructions(records[0][1])
        records = [(f"{path}, record {n}", record) for n, record in enumerate(listed, 1)]
    if not records:
        raise acebench.UsageError(f"{path} is empty.")
    return table_of(records, instructions, header)


def splits_in(path: Path, text: str, header: Sequence[str]) -> dict[str, Callable[[], Table]]:
    """By name, where the file is one object that holds a list of rows for each split."""
    if not text.lstrip().startswith("{"):
        return {}
    _, value = next(_values(path, text, 0, _NEXT_VALUE))
    lists = {key(name): rows for name, rows in value.items() if isinstance(rows, list) and rows}
    if not any(isinstance(lists[name][0], dict | list) for name in lists.keys() & _SPLITS):
        return {}

    def table(name: str) -> Table:
        records = [(f"{path}, {name} record {n}", row) for n, row in enumerate(lists[name], 1)]
        return table_of(records, _instructions(value), header)

    return {name: functools.partial(table, name) for name in lists}


def table_of(
    records: Sequence[tuple[str, Any]], instructions: str, header: Sequence[str] = ()
) -> Table:
    """From each row's place and value. Rows that are all lists are pairs, or follow `header`."""
    check_rows(len(records), records[0][0])
    if all(isinstance(record, list) for _, record in records):
        records = [(where, _named(record, header, where)) for where, record in records]
    flat = []
    for where, record in records:
        if not isinstance(record, dict):
            raise acebench.UsageError(
                f'{where}: a row must be an object, such as {{"input": "...", "label": "..."}}.'
            )
        flat.append((where, list(_fields(record, ""))))

    def rows(wanted: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        return ((where, [_field(fields, name, where) for name in wanted]) for where, fields in flat)

    names = list({name: None for _, fields in flat for name, _ in fields})
    return Table(where=records[0][0], names=names, rows=rows, instructions=instructions)


def _named(cells: list[Any], header: Sequence[str], where: str) -> dict[str, Any]:
    names = header or ("input", "label")
    if len(cells) != len(names) or (not header and isinstance(cells[0], dict)):
        example = ["input", *(f"column{n}" for n in range(2, len(cells))), "label"]
        remedy = f"Name them in order, such as with --set dataset.header={','.join(example)}."
        is_nameable = not header and len(cells) > 2
        raise acebench.UsageError(
            f"{where}: this row is a list of {len(cells)} values, and not {', '.join(names)}. "
            f"{remedy if is_nameable else 'Write each row as an object.'}"
        )
    return dict(zip(names, cells, strict=True))


def _values(path: Path, text: str, end: int, opening: re.Pattern[str]) -> Iterator[tuple[str, Any]]:
    decoder = json.JSONDecoder(
        parse_float=Numeral,
        parse_int=Numeral,
        parse_constant=lambda name: None if name == "NaN" else name,
        object_pairs_hook=_without_repeats,
    )
    line, start, count = 1, 0, 0
    while found := opening.search(text, end):
        line += text.count("\n", start, found.start())
        start, count = found.start(), count + 1
        check_rows(count, path)
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f", in the value that starts on line {line}" if error.lineno > line else ""
            raise acebench.UsageError(
                f"{path}, line {error.lineno}: this is not valid JSON "
                f"({error.msg.removesuffix(' at')} at column {error.colno}{begun})."
            ) from None
        except RecursionError:
            raise acebench.UsageError(f"{path}, line {line}: nested too deeply.") from None
        except ValueError as error:
            raise acebench.UsageError(f"{path}, line {line}: {error}") from None
        yield f"{path}, line {line}", value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in pairs:
        if record.setdefault(name, value) != value:
            raise ValueError(f"an object gives {name!r} two values. Remove one.")
    return record


def _wrapped(path: Path, value: Any, columns: Columns) -> list[Any]:
    """The rows inside the file's only value: none if that is itself a row, as in JSON Lines."""
    if not isinstance(value, dict) or unpacked(path).suffix.lower() != ".json":
        return []
    if columns.is_header([name for name, _ in _fields(value, "")]):
        if by_column := _by_column(value):
            return by_column
    elif all(isinstance(each, dict) for each in value.values()):  # keyed by id
        return _by_column(value) or list(value.values())
    lists = [k for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    lists = [name for name in lists if key(name) == "instances"] or lists
    if len(lists) > 1:
        raise acebench.UsageError(
            f"{path} holds several lists of rows ({', '.join(lists)}). Save each as a file of its "
            "own, in one folder, named after its split."
        )
    return list(value[lists[0]]) if lists else []


def _instructions(wrapper: dict[str, Any]) -> str:
    found = (value for name, value in wrapper.items() if key(name) in _INSTRUCTIONS)
    texts = (x for value in found for x in (value if isinstance(value, list) else [value]))
    return "\n\n".join(text.strip() for text in texts if isinstance(text, str)).strip()


def _by_column(table: dict[str, Any]) -> list[Any]:
    """The rows of an object that holds each column whole: as a list, or by row number."""
    columns = []
    for cells in table.values():
        if isinstance(cells, dict) and all(map(str.isdigit, cells)):
            columns.append(list(cells.values()))
        elif isinstance(cells, list):
            columns.append(cells)
    if len(columns) < len(table) or len({len(each) for each in columns}) != 1:
        return []
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def _field(fields: list[tuple[str, Any]], wanted: str, where: str) -> Any:
    values = [value for name, value in fields if name == wanted]
    if len(values) > 1:
        raise acebench.UsageError(f"{where}: two fields are named {wanted!r}. Rename one.")
    return values[0] if values else None


def _fields(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Each field, and each nested one under a dotted name."""
    for name, value in record.items():
        yield prefix + key(name), value
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key(name)}.")
