"""Warnings about a layout: what it may wrongly leave out, send, or take for the label."""

import statistics
from collections.abc import Iterator

from acebench_datasets.files import names, options
from acebench_datasets.files.layout import Layout, holds
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.table import Table

_PROSE_WORDS = 6


def layout_warnings(table: Table, layout: Layout, columns: Columns) -> Iterator[str]:
    offered = [] if layout.options else options.option_columns(layout.left_out)
    missed = [
        name
        for name in layout.left_out
        if name in offered or _may_be_needed(table, layout, name, chosen=bool(columns.input))
    ]
    if missed:
        yield (
            f"Left out of the prompt, though it may be part of the question: {', '.join(missed)}. "
            "If it is, and does not give the answer away, use "
            f"--set dataset.input={','.join([*missed, *layout.sent])}."
        )
    # In a file for fine-tuning, `text` is the usual name of the whole example.
    for name in layout.filled_in:
        if name != "text" or "instruction" not in layout.texts:
            yield (
                f"Left out of the prompt, since it holds the answer after the question: {name}. "
                f"If that is by chance, use --set dataset.input={','.join([name, *layout.sent])}."
            )
    if shown := list(filter(names.GIVEAWAY.search, layout.texts)):
        yield f"The input has {', '.join(shown)}, which may give the answer away."
    if not columns.label and (rival := _rival_label(layout)):
        label = layout.label or "the last reply"
        yield f"The label is {label}. If it should be {rival}, use --set dataset.label={rival}."
    yield from _unused_stream_columns(table, layout)


def _unused_stream_columns(table: Table, layout: Layout) -> Iterator[str]:
    for name in layout.left_out:
        is_period = name in names.PERIOD.split() and not layout.period
        if is_period and len({str(cells[0]) for _, cells in table.rows([name])}) > 1:
            yield (
                f"The column {name} is not used, so the rows are shuffled across it. If the rules "
                f"change from one {name} to the next, use --set dataset.period={name}."
            )
        if name in names.WAS.split() and layout.period and not layout.was:
            yield (
                f"The column {name} is not used. If it has the labels under the former rules, "
                f"use --set dataset.was={name}."
            )


def _may_be_needed(table: Table, layout: Layout, name: str, *, chosen: bool) -> bool:
    """Of a user who has `chosen` the input, only the plainest cases are asked."""
    if name in layout.filled_in:
        return False
    cells = table.peek_texts(name)
    sent = [table.peek_texts(other) for other in layout.texts]
    is_quoted = all(cells) and any(all(map(holds, each, cells)) for each in sent)
    words = statistics.median([len(each.split()) for each in cells] or [0])
    if name in names.MAY_BE_NEEDED.split():
        return not (is_quoted and words >= _PROSE_WORDS)
    labels = table.peek_texts(layout.label) if layout.label else []
    if name == "answer":  # a candidate, whose label says whether it is right
        return set(map(str.lower, labels)) <= {"0", "1", "true", "false", "yes", "no"}
    if (
        chosen
        or name == "id"
        or names.GIVEAWAY.search(name)
        or name in names.LIKELY_LABELS[1].split()
    ):
        return False
    if is_quoted:  # a word that the question is about, or else a copy of a part of it
        is_word = all(any(map(str.isalpha, each)) for each in cells) and words < _PROSE_WORDS
        return is_word and cells != labels and not name.startswith(tuple(layout.texts))
    return words >= _PROSE_WORDS


def _rival_label(layout: Layout) -> str | None:
    likely = " ".join(names.LIKELY_LABELS).split()
    if layout.label in (None, "target"):
        likely = ["stance", "sentiment", "intent"]
    elif layout.label not in names.LIKELY_LABELS[1].split():
        return None
    return next((each for each in layout.left_out if each in likely), None)
