"""Tables whose rows hold several questions, or keep their one question inside an object."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files import names
from acebench_datasets.shared import json
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.rows import as_json, refusing_depth
from acebench_datasets.shared.table import Table

PARENT = "parent_row"  # the column that tells which questions shared a row

_SINGULAR = {"questions": "question", "queries": "question", "answers": "answer", "labels": "label"}
_LABELS = " ".join(names.SURE_LABELS).split()
_ASKING = f"{names.QUESTION} input"
_ROLES = {
    "input": f"{names.QUESTION} {names.ANY_TEXT} {names.MESSAGE}",
    "label": " ".join([*names.SURE_LABELS, "output"]),
}

Fields = Mapping[str, Any]


def flattened(table: Table, columns: Columns) -> Table:
    """The table with one question a row, and its usual columns at the top."""
    sure = attrs.evolve(columns, usual={**columns.usual, "label": names.SURE_LABELS})
    keys = [key(name) for name in table.names]
    has_a_list = bool({"questions", "queries"} & set(keys))
    has_its_own = bool(set(_ASKING.split()) & set(keys))
    if (has_a_list and not has_its_own) or not sure.is_header(keys):
        tops = [name for name in dict.fromkeys(keys) if name.rpartition(".")[0] not in keys]
        with refusing_depth(table):
            if any(_has_questions(name, table.peek(name), columns) for name in tops):
                rows = ((at, dict(zip(tops, cells, strict=True))) for at, cells in table.rows(tops))
                records = [(at, x) for at, row in rows for x in _questions(row, columns, at)]
                if not records:
                    raise acebench.UsageError(f"{table.where}: no row holds a question.")
                table = json.table_of(records, table.instructions)
    return _lifted(table, columns)


def _has_questions(name: str, cells: Sequence[Any], columns: Columns) -> bool:
    if name in ("questions", "queries") and any(isinstance(cell, list) for cell in cells):
        return True
    return any(_are_questions(cell, columns) for cell in cells)


def _are_questions(cell: Any, columns: Columns) -> bool:
    """Whether it is a list of objects that each ask and answer, or that hold such a list."""
    for item in cell[:20] if isinstance(cell, list) else ():
        keys = list(map(key, item)) if isinstance(item, dict) else []
        asking = map(key, columns.input.split(",")) if columns.input else _ASKING.split()
        if set(asking) & set(keys) and columns.matches("label", keys):
            return True
        if keys and any(_are_questions(inner, columns) for inner in item.values()):
            return True
    return False


def _questions(row: Fields, columns: Columns, where: str) -> Iterator[Fields]:
    """Each with the fields of its parents."""
    nested = [name for name, cell in row.items() if _are_questions(cell, columns)]
    if len(nested) > 1:
        raise acebench.UsageError(
            f"{where}: both {nested[0]!r} and {nested[1]!r} hold questions. Keep one of them."
        )
    if not nested and _listed_questions(row) is None:
        if PARENT in row:
            yield row
        return
    parent = hashlib.sha256(as_json(row).encode(errors="replace")).hexdigest()[:16]
    children = row[nested[0]] if nested else _side_by_side(row, where)
    shared = {name: cell for name, cell in row.items() if name not in (nested or _spread(row))}
    for child in children:
        if not isinstance(child, dict):
            raise acebench.UsageError(f"{where}: each of its questions must be an object.")
        own = {key(name): cell for name, cell in child.items()}
        yield from _questions(shared | own | {PARENT: parent}, columns, where)


def _listed_questions(row: Fields) -> list[Any] | None:
    """A question's own `queries` are only searches that serve it."""
    listed = row.get("questions", None if "question" in row else row.get("queries"))
    return listed if isinstance(listed, list) else None


def _spread(row: Fields) -> list[str]:
    """The columns that have an item for each question. What sets the scene is for all of them."""
    count = len(_listed_questions(row) or [])
    lists = [name for name, cell in row.items() if isinstance(cell, list) and len(cell) == count]
    is_shared = {"options", "choices"} & {x for x in lists if count and isinstance(row[x][0], str)}
    return [name for name in lists if name not in (*names.SETTING.split(), *is_shared)]


def _side_by_side(row: Fields, where: str) -> list[Fields]:
    """From `questions`, `options` and `answers`, each a list."""
    spread = _spread(row)
    for name in _LABELS:
        is_plural = name == "answers" or isinstance(row.get(name), list)
        if name in row and is_plural and name not in spread:
            raise acebench.UsageError(
                f"{where}: {name!r} is not a list with an item for each of the "
                f"{len(_listed_questions(row) or [])} questions. "
                "Save the file with one question a row."
            )
    items = zip(*(row[name] for name in spread), strict=True)
    singular = [_SINGULAR.get(name, name) for name in spread]
    return [dict(zip(singular, cells, strict=True)) for cells in items]


def _lifted(table: Table, columns: Columns) -> Table:
    """Where only `fields.input` has a usual name, the fields of `fields` become columns."""
    keys = [key(name) for name in table.names]
    lifted: dict[str, str] = {}
    holders = set()
    for role, usual in _ROLES.items():
        if getattr(columns, role):
            continue
        if columns.matches(role, keys):
            if role == "label" or set(keys) & {*usual.split(), *names.CHAT.split()}:
                continue
            usual = "question"  # a passage at the top still needs its question
        inner = [name.partition(".") for name in keys if name.count(".") == 1]
        found = {holder for holder, _, field in inner if field in usual.split()}
        if len(found) == 1 and found <= set(keys) - {*names.LISTS_OF_OPTIONS}:
            holders |= found
            lifted |= {b: f"{a}.{b}" for a, _, b in inner if a in found and b not in keys}
    return attrs.evolve(
        table,
        names=[*(name for name in table.names if key(name) not in holders), *lifted],
        rows=lambda wanted: table.rows([lifted.get(name, name) for name in wanted]),
    )


def without_rivals(table: Table, columns: Columns) -> Table:
    """Of the columns that could play one role, those that are empty or repeat another go."""
    keys = [key(name) for name in table.names]
    dropped = set()
    for role, usual in _ROLES.items():
        rivals = [name for name in usual.split() if name in keys]
        rivals = [name for name in rivals if name not in columns.of_stream]
        if len(rivals) > 1 and not getattr(columns, role):
            rows = [cells for _, cells in table.rows(rivals)]
            seen = []
            for at, name in enumerate(rivals):
                cells = [row[at] for row in rows]
                if cells in seen or all(cell in (None, "") for cell in cells):
                    dropped.add(name)
                seen.append(cells)
            if dropped >= set(rivals):
                dropped.remove(rivals[0])
    return attrs.evolve(table, names=[name for name in table.names if key(name) not in dropped])
