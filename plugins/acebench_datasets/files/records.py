"""What a split's rows say, before a scorer is chosen."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files import chat, names
from acebench_datasets.files.layout import Layout
from acebench_datasets.files.layout_warnings import layout_warnings
from acebench_datasets.files.lists import as_list
from acebench_datasets.files.nesting import PARENT
from acebench_datasets.files.options import LETTERS, Options, locate, read_options
from acebench_datasets.files.periods import period_of
from acebench_datasets.scorers.text import items_of
from acebench_datasets.shared.columns import Columns, key
from acebench_datasets.shared.rows import as_json, cell_text, joined, refusing_depth
from acebench_datasets.shared.table import Classes, Table, Withheld

_ANSWER_FIELDS = ("text", "value", "spans")
_BESIDE_AN_ANSWER = {"answer_start", "answer_end", "start", "aliases", "spans"}
_BLANKS = {"-", "na", "n/a", "#n/a", "nan", "null"}


@attrs.frozen(kw_only=True)
class Record:
    """`parts` are the input's texts by column. `labels` has one item, unless the cell is a list.

    `was` has the labels under the former rules, in the same form.
    """

    where: str
    parts: Mapping[str, str]
    labels: Sequence[str]
    options: Options | None = None
    aliases: Sequence[str] = ()
    system: str = ""
    group: str | None = None
    period: str | None = None
    was: Sequence[str] = ()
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

    @property
    def are_sets(self) -> bool:
        """Whether the file itself says that a row's labels are all needed."""
        is_plural = self.layout.label in names.SETS.split()
        return is_plural or any(each.are_classes for each in self.records)


def read_contents(
    tables: Sequence[tuple[Table, Layout]],
    columns: Columns,
    first_index: int | None,
    *,
    as_values: bool,
) -> Contents:
    """`as_values` keeps each label whole, as JSON, where it could be read as several."""
    table, layout = tables[0]
    records, unlabelled = list[Record](), 0
    for shard, its_layout in tables:
        with refusing_depth(shard):
            found = list(_records(shard, its_layout, as_values))
        records += filter(None, found)
        unlabelled += found.count(None)
    warnings = list(layout_warnings(table, layout, columns))
    warnings += _object_warning(table, layout) if not as_values else []
    if unlabelled and not records:
        raise acebench.MissingSplit(
            f"{table.where}: every label is withheld. Score another split with --split NAME."
        )
    if unlabelled:
        warnings.append(f"Rows that are skipped, since they are marked unlabelled: {unlabelled:,}.")
    for name in sorted({*layout.texts} & {*names.SETTING.split()}):
        if count := sum(not record.parts.get(name) for record in records):
            warnings.append(f"Rows that are asked with no {name}, since it is empty: {count:,}.")
    records = _without_repeats(_with_tidy_formers(records), layout)
    if layout.options and records:
        asked = [(each.options or Options(texts=[]), each.labels) for each in records]
        formers = [record.was for record in records]
        located, warning = locate(asked, formers, first_index, table.where)
        records = [attrs.evolve(a, options=b) for a, b in zip(records, located, strict=True)]
        warnings += filter(None, [warning])
    return Contents(table=table, layout=layout, records=records, warnings=warnings)


def _with_tidy_formers(records: list[Record]) -> list[Record]:
    """A column with gaps is often saved with `NA` in them, or with its 2 as `2.0`."""
    known = {label for record in records for label in record.labels}
    are_whole = all(re.fullmatch(r"-?\d+", label) for label in known)
    tidied = []
    for record in records:
        was = [label for label in record.was if label in known or label.casefold() not in _BLANKS]
        if are_whole:
            was = [label.removesuffix(".0") for label in was]
        tidied.append(attrs.evolve(record, was=was) if record.was else record)
    return tidied


def _without_repeats(records: list[Record], layout: Layout) -> list[Record]:
    """Aliases may repeat. Tags that do are a sequence, such as one for each word."""
    repeats = any(len(set(each.labels)) < len(each.labels) for each in records)
    if repeats and (layout.label in names.SETS.split() or records[0].are_classes):
        return [
            attrs.evolve(
                record,
                labels=[" ".join(record.labels)],
                was=[" ".join(record.was)] if record.was else [],
            )
            for record in records
        ]
    return [attrs.evolve(each, labels=list(dict.fromkeys(each.labels))) for each in records]


def _records(table: Table, layout: Layout, as_values: bool) -> Iterator[Record | None]:
    """None stands for a row that is marked as having no label."""
    is_pair = any(name in layout.texts for name in names.SECOND_OF_A_PAIR.split())
    used = layout.used
    for where, values in table.rows(used):
        cells = dict(zip(used, values, strict=True))
        cell = cells[layout.label] if layout.label else None
        record = _record(where, cells, layout, table.instructions)
        if as_values and cell is not None:
            record = attrs.evolve(record, labels=[_whole(cell, where)])
        if as_values and record.was:
            record = attrs.evolve(record, was=[_whole(cells[layout.was[0]], where)])
        offered = record.options.texts if record.options else []
        is_marked = record.labels in (["-1"], ["-"]) and record.labels[0] not in offered
        is_marked = is_marked and (is_pair or bool(offered))
        has_no_answer = layout.label == "answers" and cell is not None and not record.labels
        has_no_answer = has_no_answer or (PARENT in table.names and not record.labels)
        yield None if is_marked or has_no_answer or isinstance(cell, Withheld) else record


def _whole(cell: Any, where: str) -> str:
    return cell_text(cell if isinstance(cell, str) else as_json(cell), where)


def _record(where: str, cells: Mapping[str, Any], layout: Layout, instructions: str) -> Record:
    parts, labels = {}, []
    system = [instructions, *(cell_text(cells[name], where) for name in layout.system)]
    for name in layout.texts:
        if chat.is_chat([cells[name]]):
            turns = chat.read_chat(cells[name], where, whole=layout.judges_reply)
            parts[name], labels = turns.question, [turns.reply]
            system.append(turns.system)
        else:
            parts[name] = cell_text(cells[name], where)
    cell = cells[layout.label] if layout.label else None
    aliases = [each for name in layout.aliases for each in as_list(cells[name])]
    if layout.label:
        labels = _labels(cell, layout.label, where)
        if isinstance(cell, dict) and _wraps_an_answer(cell, layout.label):
            aliases += as_list(cell.get("aliases"))
        aliases += [cell] if isinstance(cell, str) and labels[1:] else []  # the list as written
    was = _labels(cells[layout.was[0]], layout.label or "", where) if layout.was else []
    options = None
    if layout.options:
        offered = {name: cells[name] for name in layout.options}
        options = read_options(offered, joined(parts), labels, where)
        labels = [options.texts[at] for at in options.right] or _spelt_out(labels, options)
        was = _spelt_out(was, options)
    return Record(
        where=where,
        parts=parts,
        labels=list(filter(None, labels)),
        options=options,
        aliases=[cell_text(each, where) for each in aliases],
        system="\n\n".join(filter(None, system)),
        group=cell_text(cells[layout.group[0]], where) if layout.group else None,
        period=period_of(cells[layout.period[0]], where) if layout.period else None,
        was=list(filter(None, was)),
        hidden={name: json.loads(as_json(cells[name])) for name in layout.hidden},
        are_classes=isinstance(cell, Classes),
    )


def _spelt_out(labels: list[str], options: Options) -> list[str]:
    """A label such as `AC` names two options."""
    if len(labels) != 1 or labels[0] in options.texts:
        return labels
    letters = re.sub("[, ]", "", labels[0])
    are_options = letters[1:] and set(letters) <= set(LETTERS[: len(options.texts)])
    return list(letters) if are_options else labels


def _labels(cell: Any, column: str, where: str) -> list[str]:
    if chat.is_answered([cell]):
        return [chat.read_chat(cell, where).reply]
    items = as_list(cell)
    if isinstance(cell, str) and column in names.SETS.split():
        items = items_of(cell) if items == [cell] else items
    elif isinstance(cell, str) and not ("answer" in column and re.match(r"\[['\"]", cell)):
        items = [cell]  # such as an interval, or a list that is itself the answer
    labels = []
    for item in items:
        if _wraps_an_answer(item, column):
            item = next(item[name] for name in _ANSWER_FIELDS if name in item)
        elif isinstance(item, dict | list):
            return [cell_text(as_json(cell), where)]
        labels += [
            cell_text(value, where) for value in (item if isinstance(item, list) else [item])
        ]
    return labels


def _wraps_an_answer(item: Any, column: str) -> bool:
    """As `{"text": "Oslo", "answer_start": 4}` does. Any other object is itself the answer."""
    if not isinstance(item, dict) or not item.keys() & _ANSWER_FIELDS:
        return False
    return len(item) == 1 or column.endswith("answers") or bool(item.keys() & _BESIDE_AN_ANSWER)


def _object_warning(table: Table, layout: Layout) -> list[str]:
    column = layout.label or ""
    cell = next(iter(table.peek(column)), None) if column else None
    if not isinstance(cell, dict) or not cell or _wraps_an_answer(cell, column):
        return []
    return [
        "The label is an object, and is compared whole. If one field is the answer, name it, such "
        f"as with --set dataset.label={column}.{key(next(iter(cell)))}."
    ]
