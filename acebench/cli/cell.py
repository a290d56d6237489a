"""What `acebench show` says of a run and of one cell: its steps, its context, and one line."""

import itertools
import shlex
from collections.abc import Iterator

from acebench.cli.steps import fit_lines, step_lines, titled
from acebench.cli.terminal import layout, wrapped
from acebench.errors import UsageError, unknown
from acebench.report.lead import endings, headlines, warnings
from acebench.report.names import marked
from acebench.report.tables import METHOD, Column, Table, numbers, percent
from acebench.results.fit import FIT, calls_in_fit, candidates, unusable_in_fit
from acebench.results.learned import Followed, final_texts, followed, picks_lines
from acebench.results.logged import step_id
from acebench.results.marks import TAINTS, superseded
from acebench.results.run_scores import RunScores
from acebench.results.steps import contexts, steps_of
from acebench.results.summary import Results, alone
from acebench.results.told import delay_of
from acebench.runlog.config import BASELINE
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction
from acebench.text import escape_controls, tagged

_MAX_FOLLOWED = 10


class ShownCell:
    """The cell that a part of an id names, or else the last command's first method."""

    def __init__(self, run: Run, path: str, name: str | None, number: int | None) -> None:
        self.path = path
        self.run, self.log, self.number = run, _chosen_log(run, name), number
        self.steps = steps_of(run, self.log)
        self.first = FIT if calls_in_fit(self.log) or candidates(run, self.log) else 1
        if number is not None and not self.first <= number <= len(self.steps):
            has_any = self.first <= len(self.steps)
            span = f"steps {self.first} to {len(self.steps)}" if has_any else "no steps"
            raise UsageError(f"Cell {self.log.cell.id} has {span}.")
        self.run_scores = RunScores(run)
        self.baseline = self.run_scores.baseline_scores(self.log.cell.id)

    def overview(self) -> Iterator[str]:
        """What the page opens with, and the cells to choose from."""
        yield from _opening(alone(self.run_scores, self.path))
        yield from (*layout(self._cells_table()), "")

    def title(self) -> list[str]:
        cell = self.log.cell
        mock = " (mock model)" if self.run.config.experiment.is_mock else ""
        taints = (mark for mark in self.run_scores.results[cell.id].marks if mark in TAINTS)
        return wrapped(f"Cell {cell.id}: {tagged(cell.title, *taints)}{mock}")

    def step(self) -> Iterator[str]:
        if self.number == FIT or (self.first == FIT and not self.steps):
            yield from fit_lines(self.run, self.log)
        elif self.steps:
            yield from step_lines(self.run_scores, self.log, self.steps, self.number or 1)
        else:
            yield "No step has been logged yet."

    def hint(self) -> Iterator[str]:
        if self.number is None and self.steps:
            words = ["acebench", "show", self.path, "--cell", self.log.cell.id]
            span = f"from {self.first} to {len(self.steps)}"
            yield escape_controls(f"\nFor another step, {span}: {shlex.join(words)} --step N")

    def listing(self, *, only_lost: bool) -> Iterator[str]:
        if only_lost and not self.baseline:
            raise UsageError(
                f"--lost needs a finished baseline, and cell {self.log.cell.id} has none."
            )
        rows = []
        for step in self.steps:
            made = step.prediction
            theirs = self.baseline.get(step_id(made))
            if not only_lost or made.score < (theirs or 0):
                scores = f"{made.score:.3g}", "" if theirs is None else f"{theirs:.3g}"
                outcome = tagged(step.outcome, "spoilt" if step.spoilt or step.is_misled else None)
                rest = made.error or "", f"{made.context_chars:,}", outcome
                rows.append(
                    (str(step.number), made.phase, *scores, *rest, str(step.unusable or ""))
                )
        columns = (
            *(Column("step", key=True), Column("phase"), *numbers("score", "baseline")),
            *(Column("failure"), *numbers("context"), Column("update"), *numbers("unusable")),
        )
        unusable = unusable_in_fit(self.log)
        remarks = [f"Unusable replies in fit (step {FIT}): {unusable}."] if unusable else []
        remarks += ["It lost no sample to the baseline."] * (only_lost and not rows)
        table = Table(
            name="steps", title="", columns=columns, rows=tuple(rows), remarks=(*remarks,)
        )
        yield from layout(table)

    def context(self) -> Iterator[str]:
        """The step's, or else what the method saved at the end. One text is printed bare."""
        if self.number:
            name = self.steps[self.number - 1].prediction.context
            texts = dict(contexts(self.run, self.log.cell, [name]))
        else:
            texts = final_texts(self.run, self.log)
        for name, text in texts.items():
            yield from titled(name, text) if len(texts) > 1 else [escape_controls(text)]

    def follow(self, part: str) -> Iterator[str]:
        found = followed(self.run, self.log, self.steps, part, self.baseline)
        lines = list(itertools.islice(found, _MAX_FOLLOWED + 1))
        if not lines:
            raise UsageError(f"No line of this cell's contexts contains {part!r}.")
        picks = bool(delay_of(self.log.cell)) or picks_lines(self.run, self.log, self.steps)
        for each in lines[:_MAX_FOLLOWED]:
            yield from (*titled("Line", each.line), *wrapped(self._history(each, picks=picks)))
            yield from layout(_stretches_table(each))
        if lines[_MAX_FOLLOWED:]:
            yield "More lines contain that text. Give more of the one that you want."
        yield from wrapped(
            "This shows coincidence, not cause. Other lines came and went too, and the "
            "samples differ."
        )

    def _history(self, line: Followed, *, picks: bool) -> str:
        shown = f"It was first shown at step {line.first}, and last at step {line.last}."
        if line.first == 1:
            return shown
        wrote = self.steps[line.first - 2].outcome in ("changed", "made")
        if not wrote or picks:
            return f"{shown} The log does not say which update wrote it."
        also = " or another of its window" * (self.log.cell.window > 1)
        return f"It came with the update of step {line.first - 1}{also}. {shown}"

    def _cells_table(self) -> Table:
        results = self.run_scores.results
        rows = tuple(
            (marked(log.cell.title, results[name].marks), name, f"{len(log.of(Prediction)):,}")
            for name, log in self.run.logs.items()
            if not log.cell.not_applicable
        )
        columns = (METHOD, Column("cell"), *numbers("steps"))
        return Table(name="cells", title="Cells", columns=columns, rows=rows)


def suite_overview(results: Results) -> Iterator[str]:
    yield from _opening(results)
    yield "For the steps of a task:"
    for run in results.runs:
        yield escape_controls(f"  acebench show {shlex.quote(run.path)}")


def _opening(results: Results) -> Iterator[str]:
    for headline in headlines(results):
        yield from (*wrapped(headline.text), "")
    for ending in endings(results):
        yield from (line for text, _ in ending.places for line in wrapped(text))
        said = [escape_controls(ending.reason), *wrapped(ending.advice)]
        yield from (*filter(None, [*said, escape_controls(ending.command)]), "")
    if notes := warnings(results):
        yield from (*(line for note in notes for line in wrapped(note.text, "- ")), "")


def _stretches_table(line: Followed) -> Table:
    rows = tuple(
        (each.name, f"{each.steps:,}", percent(each.score), percent(each.baseline_score))
        for each in line.stretches
    )
    columns = (Column("steps"), *numbers("samples", "score", "baseline"))
    return Table(name="line", title="", columns=columns, rows=rows)


def _chosen_log(run: Run, name: str | None) -> CellLog:
    if name is None:
        current = run.config.current
        return max(
            run.logs.values(),
            key=lambda log: (
                bool(log.records),
                log.cell.id in current,
                log.cell.method != BASELINE,
            ),
        )
    found = [cell for cell in run.logs if name in cell]
    if not found:
        raise unknown("cell", name, run.logs)
    found = [cell for cell in found if cell not in superseded(run.config)] or found
    if len(found) > 1:
        choices = "".join(f"\n  {cell}  {run.logs[cell].cell.title}" for cell in found)
        raise UsageError(f"--cell {name} could be any of:{choices}")
    return run.logs[found[0]]
