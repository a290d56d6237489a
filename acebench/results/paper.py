"""The scores that a suite quotes from a paper, beside the run's where the conditions are the same.

They enter no mean, verdict or rank.
"""

from collections.abc import Sequence
from statistics import fmean

import attrs

from acebench.contracts import Setting
from acebench.results.eligibility import disqualifying
from acebench.results.methods import MethodResult
from acebench.results.tasks import TaskResult
from acebench.runlog.config import Cell
from acebench.runlog.folder import SCORE, PaperRow, SuiteConfig

Figures = dict[str, dict[str, float]]  # by task, and then by metric


@attrs.frozen(kw_only=True)
class QuotedRow:
    """`run_scores` has only the tasks that match. `run_mean` needs them all."""

    method: str
    setting: Setting
    feedback: str | None
    epochs: int
    warmup: bool
    paper_scores: Figures
    paper_mean: float | None
    run_scores: Figures
    run_mean: float | None


@attrs.frozen(kw_only=True)
class Quoted:
    """`departures` has, by task, the changes that keep its scores from standing beside these."""

    title: str
    model: str
    rows: tuple[QuotedRow, ...]
    departures: dict[str, tuple[str, ...]]


def quoted(suite: SuiteConfig, methods: Sequence[MethodResult]) -> Quoted | None:
    if suite.paper is None:
        return None
    departures = {}
    for name, task in suite.tasks.items():
        if changes := (*task.changed, "the agent") if task.other_agent else task.changed:
            departures[name] = changes
    candidates = [
        task
        for method in methods
        if not disqualifying(method)
        for name, task in method.finished.items()
        if name not in departures
    ]
    return Quoted(
        title=suite.paper.title,
        model=suite.paper.model,
        rows=tuple(_beside(row, candidates) for row in suite.paper.rows),
        departures=departures,
    )


def _beside(row: PaperRow, candidates: Sequence[TaskResult]) -> QuotedRow:
    run_scores = {}
    for task in candidates:
        name = task.run.name
        if name in row.scores and _has_conditions(task.cell, row, name):
            measured = {SCORE: fmean(task.seed_scores), **task.metrics}
            if measured.keys() >= row.scores[name].keys():
                run_scores[name] = {metric: measured[metric] for metric in row.scores[name]}
    run_mean = None
    if row.mean is not None and run_scores.keys() == row.scores.keys():
        run_mean = fmean(score for task in run_scores.values() for score in task.values())
    return QuotedRow(
        method=row.method,
        setting=row.setting,
        feedback=row.feedback,
        epochs=row.epochs,
        warmup=row.warmup,
        paper_scores=row.scores,
        paper_mean=row.mean,
        run_scores=run_scores,
        run_mean=run_mean,
    )


def _has_conditions(cell: Cell, row: PaperRow, task: str) -> bool:
    """The row's own, and the options that the suite gives its method, and no others."""
    wanted = row.options.get(task, {})
    options = cell.defaults | cell.options
    return (
        (cell.method, cell.feedback) == (row.method, row.feedback)
        and (cell.epochs, cell.warmup) == (row.epochs, row.warmup)
        and cell.warm_start is None
        and cell.options.keys() <= wanted.keys()
        and all(str(options.get(name)).lower() == wanted[name].lower() for name in wanted)
    )
