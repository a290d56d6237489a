"""Results and steps as rows of plain values, for CSV files and data frames."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from acebench.canonical import plain
from acebench.report.names import row_names, run_marks
from acebench.report.tables.suite import suite_marks
from acebench.results.cells import RunScores
from acebench.results.marks import TAINTS
from acebench.results.overall import TaskRun
from acebench.results.steps import sample_of, samples_by_task, steps_of
from acebench.results.suite import SuiteSummary
from acebench.results.summary import Summary
from acebench.runlog.config import BASELINE

Row = dict[str, Any]


def summary_rows(summary: Summary) -> dict[str, list[Row]]:
    """By the name of the table."""
    data = summary.to_json()
    run = {key: data[key] for key in ("model", "dataset", "split")}
    results, stages = [], []
    for row in data["results"]:
        name = {key: row[key] for key in ("cell", "label", "feedback", "seed", "marks")}
        stages += [name | each for each in row["cost"].pop("stages")]
        results.append(run | row | {"options": json.dumps(row["options"], ensure_ascii=False)})
    marks = {"marks": run_marks(summary)}
    return {
        "results": results,
        "stages": stages,
        "studies": [each | marks for each in data["studies"]],
        "seeds": [_with_marks(each, summary) for each in data["spreads"]],
        "comparisons": [each | marks for each in data["comparisons"]],
        "study_seeds": [each | marks for each in data["study_spreads"]],
    }


def overall_rows(summary: SuiteSummary) -> list[Row]:
    marks = suite_marks(summary)
    return [
        row | {"marks": [*marks, *(each for each in row["marks"] if each != "mock")]}
        for row in plain(summary.overall)
    ]


def task_rows(summary: SuiteSummary) -> list[Row]:
    return [
        {"task": task} | row
        for task, each in summary.tasks.items()
        for row in summary_rows(each)["results"]
    ]


def step_rows(run_scores: RunScores) -> Iterator[Row]:
    run = run_scores.run
    samples = {use: samples_by_task(run, use) for use in ("train", "test", "transfer")}
    names = row_names(list(run_scores.results.values()))
    for row in run_scores.results.values():
        baseline = run_scores.baseline_scores(row.cell)
        for step in steps_of(run.logs[row.cell]):
            made = step.prediction
            sample = sample_of(run, step, samples[made.phase])
            reference = baseline.get(made.phase, {}).get(made.task)
            yield {
                "cell": row.cell,
                "method": row.method,
                "variant": names[row.cell],
                "feedback": row.feedback,
                "seed": row.seed,
                "step": step.number,
                "phase": made.phase,
                "epoch": made.epoch,
                "index": made.index,
                "sample": made.task,
                "input": sample.task.input,
                "answer": step.answer,
                "label": sample.label,
                "score": made.score,
                "baseline_score": made.score if row.method == BASELINE else reference,
                "error": made.error,
                "update": step.outcome or None,
                "context_chars": made.context_chars,
                "marks": "; ".join(row.marks),
            }


def task_step_rows(runs: Sequence[TaskRun]) -> Iterator[Row]:
    for run in runs:
        yield from ({"task": run.task, "model": run.model} | row for row in step_rows(run.scores))


def flat_rows(records: Iterable[Mapping[str, Any]]) -> list[Row]:
    """All have the same keys, in the same order."""
    rows = [dict(_flat("", record)) for record in records]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    nested = {name.partition(".")[0] for name in columns if "." in name}
    return [{name: row.get(name) for name in columns if name not in nested} for row in rows]


def _with_marks(row: dict[str, Any], summary: Summary) -> dict[str, Any]:
    """The run's, but for other methods' taints, and then its own."""
    shared = [mark for mark in run_marks(summary) if mark not in TAINTS]
    own = [mark for mark in row["marks"] if mark != "mock"]
    return row | {"marks": list(dict.fromkeys([*shared, *own]))}


def _flat(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    """Nested keys are joined by dots, and an interval is two columns."""
    if name.endswith("_interval") and name.startswith(
        ("gain", "effect", "difference", "transfer.")
    ):
        value = dict(zip(("low", "high"), value or (None, None), strict=True))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}".removeprefix("."), inner)
    else:
        yield name, "; ".join(value) if isinstance(value, list) else value
