"""From records to rows whose labels the scorer can read, before any call is paid for."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.files import decimals, periods
from acebench_datasets.files.affixes import cores
from acebench_datasets.files.options import LETTERS, Options, heading
from acebench_datasets.files.records import Contents, Record
from acebench_datasets.files.solutions import final_answers
from acebench_datasets.scorers import SCORERS
from acebench_datasets.scorers.choices import as_letter
from acebench_datasets.scorers.numbers import as_quantity
from acebench_datasets.scorers.text import NO_LABELS, items_of
from acebench_datasets.shared.rows import Row, check_filled, joined

NUMERIC = ("number", "math")
SOLUTION = "worked_solution"  # the key of hidden data that the harness shows with the label
WAS = "was"  # and the key of the label under the former rules
_OR_LISTS = " If it is a list, use --set dataset.scorer=math."


def rows_of(contents: Contents, scorer: str, decimal: decimals.Mark | None) -> list[Row]:
    """Under `exact`, or another package's scorer, a worked solution stays whole."""
    firsts = [label for each in contents.records for label in each.labels[:1]]
    is_worked = scorer in (*NUMERIC, "choice") and not contents.has_options
    as_sets = scorer == "set" or (scorer not in SCORERS and contents.are_sets)
    finals = final_answers(firsts) if is_worked else {}
    inner = cores(firsts) if scorer in (*NUMERIC, "choice", "exact") and not finals else {}
    shares_system, has_options = bool(shared_system(contents)), contents.has_options
    formers = _former_labels(contents, "set" if as_sets else scorer, decimal)
    rows = []
    for record, former in zip(contents.records, formers, strict=True):
        parts = dict(record.parts)
        if record.options:
            parts |= _shown(record.options, contents.layout.options, has_options)
        text = joined(parts)
        if record.system and not shares_system:
            text = f"{record.system}\n\n{text}"
        label, hidden = _label(record, "set" if as_sets else scorer, finals, decimal)
        if label in inner and scorer == "exact":
            hidden["aliases"] = [*hidden.get("aliases", []), inner[label]]
        elif label in inner:
            label, hidden["as_written"] = inner[label], label
        if former:
            hidden[WAS] = former
        rows.append(
            Row(
                where=record.where,
                input=text,
                label=label,
                group=record.group,
                hidden=hidden | dict(record.hidden),
                period=record.period,
            )
        )
    check_filled(contents.table, rows)
    periods.check_distinct(rows)
    for checked in (rows, former_rows(rows) if contents.layout.was else []):
        if scorer in NUMERIC:
            _check_marks(checked, scorer, semicolons=contents.table.semicolons and decimal is None)
        if scorer == "number":
            _check_numbers(checked)
        elif scorer == "choice":
            _check_letters(checked)
    return rows


def former_rows(rows: Sequence[Row]) -> list[Row]:
    """The rows whose rule has changed, each with the label that it had before."""
    return [
        Row(where=f"{row.where}, under dataset.was", input=row.input, label=row.hidden[WAS])
        for row in rows
        if WAS in row.hidden
    ]


def items(row: Row) -> list[str]:
    """The labels of a row whose label is a set."""
    return list(row.hidden.get("label_items") or items_of(row.label))


def shared_system(contents: Contents) -> str:
    """A system message that all rows have belongs in the instructions."""
    systems = {each.system for each in contents.records}
    return systems.pop() if len(systems) == 1 else ""


def _former_labels(contents: Contents, scorer: str, decimal: decimals.Mark | None) -> list[str]:
    """For each record, in the form of its label. It is empty where the cell is blank."""
    firsts = [record.was[0] for record in contents.records if record.was]
    finals = {}
    inner = {}
    if firsts and scorer in (*NUMERIC, "choice") and not contents.has_options:
        finals = final_answers(firsts)
        inner = cores([*firsts, *(x for record in contents.records for x in record.labels[:1])])
    formers = []
    for record in contents.records:
        label = _label(_as_before(record), scorer, finals, decimal)[0] if record.was else ""
        formers.append(inner.get(label, label))
    return formers


def _as_before(record: Record) -> Record:
    options = record.options
    if options and options.right and not options.former:
        raise acebench.UsageError(
            f"{record.where}: the former label {record.was[0][:60]!r} names none of the options. "
            "Write it as the labels are written, or leave it blank."
        )
    if options:
        options = attrs.evolve(options, right=options.former)
    return attrs.evolve(record, labels=record.was, aliases=(), options=options)


def _shown(options: Options, columns: Sequence[str], are_named: bool) -> dict[str, str]:
    """Columns such as a, b and c, which no label names, are not options after all."""
    if len(columns) > 1 and options.names and not are_named:
        return dict(zip(options.names, options.texts, strict=False))
    text = str(options) if len(options.texts) > 1 else "".join(options.texts)
    return {heading(columns): text}


def _label(
    record: Record, scorer: str, finals: Mapping[str, str], decimal: decimals.Mark | None
) -> tuple[str, dict[str, Any]]:
    """The label, and the hidden data that goes with it."""
    labels, hidden = _option_labels(record, scorer), dict[str, Any]()
    if scorer == "set":
        label = ", ".join(labels) or NO_LABELS
        return label, {"label_items": labels} if labels[1:] and items_of(label) != labels else {}
    if labels and labels[0] in finals:
        hidden[SOLUTION] = labels[0]
    labels = [finals.get(each, each) for each in [*labels, *record.aliases] if labels]
    if decimal == "comma" and scorer in NUMERIC:
        labels = list(map(decimals.with_decimal_point, labels))
    label, *aliases = dict.fromkeys(labels or [""])
    if aliases:
        hidden["aliases"] = aliases
    if record.options and record.options.right and record.labels[0] not in labels:
        hidden["as_written"] = record.labels[0]  # so that a copy of the file is known for a key
    return label, hidden


def _option_labels(record: Record, scorer: str) -> list[str]:
    """An option is named by its letter, or under another scorer by its text first."""
    options = record.options
    if options is None or not options.right:
        return list(record.labels)
    texts = [options.texts[at] for at in options.right]
    if not options.fit and scorer == "choice":
        raise acebench.UsageError(
            f"{record.where}: there are {len(options.texts)} options, and only {len(LETTERS)} "
            "letters. Use --set dataset.scorer=exact to ask for an option's text."
        )
    if not options.fit:
        return texts
    letters = [LETTERS[at] for at in options.right]
    return letters if scorer in ("choice", "set") else texts + letters


def _check_marks(rows: Sequence[Row], scorer: str, *, semicolons: bool) -> None:
    """To `math`, `3,5` is a list."""
    for row in rows:
        if decimals.is_ambiguous(row.label, semicolons=semicolons):
            is_list = as_quantity(row.label) is None
            if scorer == "number" or not is_list:
                remedy = _OR_LISTS if is_list else ""
                raise acebench.UsageError(decimals.ambiguity(row.where, row.label) + remedy)


def _check_numbers(rows: Sequence[Row]) -> None:
    """A few may be prose."""
    prose = [row for row in rows if as_quantity(row.label) is None]
    for row in prose:
        decimals.check_sign(row.where, row.label)
    if len(prose) > len(rows) / 2:
        raise acebench.UsageError(
            f"{prose[0].where}: the label {prose[0].label[:60]!r} is not a number, nor are most "
            "others. Use --set dataset.scorer=math for LaTeX, --set dataset.scorer=exact for "
            "text, or --set dataset.label=COLUMN."
        )


def _check_letters(rows: Sequence[Row]) -> None:
    odd = [row for row in rows if as_letter(row.label) is None]
    if len(odd) > len(rows) / 2:
        raise acebench.UsageError(
            f"{odd[0].where}: the label {odd[0].label[:60]!r} is not an option's letter, such as "
            "B or (B), nor are most others. Use --set dataset.scorer=exact to compare whole "
            "answers, or name the options too with --set dataset.input=QUESTION,OPTIONS."
        )
