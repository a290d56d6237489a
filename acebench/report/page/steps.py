"""The data of the page's step browser. Each string is stored once, and a context as a diff."""

import base64
import gzip
import re
from typing import Any

from acebench.canonical import dumps
from acebench.report.names import cell_name, grouped, row_names
from acebench.results.cells import Result, RunScores
from acebench.results.steps import StepLog, contexts, feedback_given, samples_by_task, steps_of

MAX_CHARS = 24_000_000  # of distinct text; `acebench show` has whatever does not fit
MAX_FIELD = 20_000
LONG_LINE = 120
_CLAUSES = re.compile(r"(?<=[.,:;] )")
_LEFT_OUT = "[Left out to keep this page small. acebench show has it.]"


def packed_steps(run_scores: RunScores) -> str:
    """JSON, gzipped and in base64, as `page.js` reads it."""
    store, run = _Store(), run_scores.run
    samples: list[list[int]] = []
    places: dict[tuple[str, str], int] = {}
    for use in ("test", "transfer", "train"):
        for each in samples_by_task(run, use).values():
            places[use, each.task.id] = len(samples)
            texts = each.task.instructions, each.task.input, each.label
            samples.append([store.field(text) for text in texts])
    rows = grouped(list(run_scores.results.values()))
    names = row_names(rows)
    cells = [_cell(run_scores, row, names[row.cell], store, places) for row in rows]
    data = {
        "samples": samples,
        "cells": [cell for cell in cells if cell["steps"]],
        "strings": list(store.strings),
    }
    return base64.b64encode(gzip.compress(dumps(data).encode(), 3, mtime=0)).decode()


class _Store:
    def __init__(self) -> None:
        self.strings = {"": 0, _LEFT_OUT: 1}
        self._chars = 0

    @property
    def full(self) -> bool:
        return self._chars > MAX_CHARS

    def number(self, text: str) -> int:
        if (number := self.strings.get(text)) is None:
            number = self.strings[text] = len(self.strings)
            self._chars += len(text)
        return number

    def field(self, text: str) -> int:
        if len(text) > MAX_FIELD:
            text = f"{text[: MAX_FIELD // 2]}\n{_LEFT_OUT}\n{text[-MAX_FIELD // 2 :]}"
        return self.number(_LEFT_OUT if self.full and text not in self.strings else text)

    def diff(self, old: list[str], new: list[str]) -> list[Any]:
        """For each new line, its string's number or its clauses'; for old lines, a run to copy.

        Storing a long line by clause keeps it cheap when only a counter in it has changed.
        """
        where = dict(zip(old, range(len(old)), strict=True))
        edits: list[Any] = []
        following = None
        for line in new:
            if following is not None and following < len(old) and old[following] == line:
                edits[-1]["count"] += 1
                following += 1
            elif len(line) < LONG_LINE and line not in where:
                edits.append(self.number(line))
                following = None
            elif line in where:
                edits.append({"from": where[line], "count": 1})
                following = where[line] + 1
            else:
                edits.append([self.number(clause) for clause in _CLAUSES.split(line)])
                following = None
        self._chars += len(edits)
        return edits


def _cell(
    run_scores: RunScores, row: Result, name: str, store: _Store, places: dict[tuple[str, str], int]
) -> dict[str, Any]:
    log = run_scores.run.logs[row.cell]
    steps = steps_of(log)
    versions: dict[str, int] = {}
    diffs: list[list[Any]] = []
    lines: list[str] = []
    for digest, text in contexts(
        run_scores.run, log.cell, (each.prediction.context for each in steps)
    ):
        if store.full and text:
            break
        old, lines = lines, text.split("\n") if text else []
        versions[digest] = len(diffs)
        diffs.append(store.diff(old, lines))
    return {
        "id": row.cell,
        "name": cell_name(name, row.feedback, row.seed),
        "told": feedback_given(log.cell),
        "contexts": diffs,
        "steps": [
            _step(step, places[key], versions.get(step.prediction.context), store)
            for step in steps
            if (key := (step.prediction.phase, step.prediction.task)) in places
        ],
    }


def _step(step: StepLog, sample: int, context: int | None, store: _Store) -> list[Any]:
    """In the order that `readStep` in `page.js` expects."""
    prediction = step.prediction
    return [
        prediction.phase,
        prediction.epoch,
        sample,
        prediction.score,
        prediction.error,
        store.field(step.answer),
        store.field(step.trace),
        store.field(step.explanation),
        context,
        prediction.context_chars,
        step.outcome,
        step.unusable,
    ]
