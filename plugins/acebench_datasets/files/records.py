"""What a split's rows say, before a scorer is chosen."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files import chat
from acebench_datasets.files.layout import SETS, Layout
from acebench_datasets.files.lists import as_list
from acebench_datasets.files.options import Options, locate, read_options
from acebench_datasets.shared.rows import as_json, cell_text, joined, refusing_depth
from acebench_datasets.shared.table import Classes, Table, Withheld

_ANSWER_FIELDS = ("text", "value", "spans")


@attrs.frozen(kw_only=True)
class Record:
    """`parts` are the input's texts by column. `labels` has one item, unless the cell is a list."""

    where: str
    parts: Mapping[str, str]
    labels: Sequence[str]
    options: Options | None = None
    aliases: Sequence[str] = ()
    system: str = ""
    group: str | None = None
    hidden: Mapping[str, Any] = attrs.Factory(dict)
    are_classes: bool = False


@attrs.frozen(kw_only=True)
class Contents:
    """`table` and `layout` are the first shard's."""

    table: Table
    layout: Layout
    records: Sequence[Record]
    warnings: Sequence[str]

    @property
    def has_options(self) -> bool:
        """Whether the labels name options."""
        return any(each.options and each.options.right for each in self.records)


def read_contents(tables: Sequence[tuple[Table, Layout]], first_index: int | None) -> Contents:
    table, layout = tables[0]
    records, unlabelled = list[Record](), 0
    for shard, its_layout in tables:
        with refusing_depth(shard):
            found = list(_records(shard, its_layout))
        records += filter(None, found)
        unlabelled += found.count(None)
    warnings = list(layout.warnings)
    if unlabelled and not records:
        raise acebench.MissingSplit(
            f"{table.where}: every label is withheld. Score another split with --split NAME."
        )
    if unlabelled:
        warnings.append(f"Rows that are skipped, since a label of -1 means none: {unlabelled:,}.")
    if layout.options and records:
        asked = [(each.options or Options(texts=[]), each.labels) for each in records]
        located, warning = locate(asked, first_index, table.where)
        records = [attrs.evolve(a, options=b) for a, b in zip(records, located, strict=True)]
        warnings += filter(None, [warning])
    return Contents(table=table, layout=layout, records=records, warnings=warnings)


def _records(table: Table, layout: Layout) -> Iterator[Record | None]:
    """None stands for a row that has no label."""
    marks_unlabelled = bool(layout.options) or "hypothesis" in layout.texts
    for where, values in table.rows(layout.used):
        cells = dict(zip(layout.used, values, strict=True))
        cell = cells[layout.label] if layout.label else None
        record = _record(where, cells, layout)
        among_options = record.options and "-1" in record.options.texts
        is_none = marks_unlabelled and record.labels in (["-1"], ["-"]) and not among_options
        yield None if is_none or isinstance(cell, Withheld) else record


def _record(where: str, cells: Mapping[str, Any], layout: Layout) -> Record:
    parts, system, labels = {}, "", []
    for name in layout.texts:
        if chat.is_chat([cells[name]]):
            turns = chat.read_chat(cells[name], where)
            parts[name], system, labels = turns.question, turns.system, [turns.reply]
        else:
            parts[name] = cell_text(cells[name], where)
    cell = cells[layout.label] if layout.label else None
    aliases = [each for name in layout.aliases for each in as_list(cells[name])]
    if layout.label:
        labels = _labels(cell, layout.label, where)
        aliases += as_list(cell.get("aliases")) if isinstance(cell, dict) else []
    options = None
    if layout.options:
        offered = {name: cells[name] for name in layout.options}
        options = read_options(offered, joined(parts), labels, where)
        labels = [options.texts[at] for at in options.right] or labels
    return Record(
        where=where,
        parts=parts,
        labels=list(dict.fromkeys(filter(None, labels))),
        options=options,
        aliases=[cell_text(each, where) for each in aliases],
        system=system,
        group=cell_text(cells[layout.group[0]], where) if layout.group else None,
        hidden={name: json.loads(as_json(cells[name])) for name in layout.hidden},
        are_classes=isinstance(cell, Classes),
    )


def _labels(cell: Any, column: str, where: str) -> list[str]:
    if chat.is_answered([cell]):
        return [chat.read_chat(cell, where).reply]
    is_plural = column in (*SETS.split(), "answers")
    items = as_list(cell) if is_plural or isinstance(cell, list) else [cell]
    labels = []
    for item in items:
        inner = [item[x] for x in _ANSWER_FIELDS if x in item] if isinstance(item, dict) else [item]
        if not inner or isinstance(item, list):
            fields = [f"{column}.{name}" for name in item] if isinstance(cell, dict) else []
            raise acebench.UsageError(
                f"{where}: the label is an object or a nested list. Name a column that holds text "
                f"with --set dataset.label={next(iter(fields), 'COLUMN')}."
            )
        values = inner[0] if isinstance(inner[0], list) else inner[:1]
        labels += [cell_text(value, where) for value in values]
    return labels
