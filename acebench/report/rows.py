"""Results and steps as rows of plain values, for CSV files and data frames."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from acebench.report.names import marks_of, row_names
from acebench.results.cells import RunScores
from acebench.results.marks import TAINTS
from acebench.results.steps import sample_of, samples_by_task, steps_of
from acebench.results.summary import Results
from acebench.results.views import summary_of
from acebench.runlog.config import BASELINE

Row = dict[str, Any]


def csv_rows(results: Results) -> dict[str, list[Row]]:
    """By the name of the file. For several tasks, `results` has methods, and `tasks` cells."""
    data = summary_of(results).to_json()
    marks = marks_of(results)
    rows = {"comparisons": [row | {"marks": marks} for row in data["comparisons"]]}
    if not results.is_plain:
        rows["results"] = [_with_marks(row, marks) for row in data["overall"]]
        rows["tasks"] = [
            {"task": task} | row for task, run in data["tasks"].items() for row in _cell_rows(run)
        ]
        return rows
    return rows | {
        "results": _cell_rows(data),
        "stages": [
            {key: row[key] for key in ("cell", "label", "feedback", "seed", "marks")} | stage
            for row in data["results"]
            for stage in row["cost"]["stages"]
        ],
        "studies": [row | {"marks": marks} for row in data["studies"]],
        "seeds": [_with_marks(row, marks) for row in data["spreads"]],
        "study_seeds": [row | {"marks": marks} for row in data["study_spreads"]],
    }


def _cell_rows(run: Mapping[str, Any]) -> list[Row]:
    """From a run's JSON."""
    rows = []
    for row in run["results"]:
        cost = {key: value for key, value in row["cost"].items() if key != "stages"}
        options = json.dumps(row["options"], ensure_ascii=False)
        shared = {key: run[key] for key in ("model", "dataset", "split")}
        rows.append(shared | row | {"options": options, "cost": cost})
    return rows


def step_rows(results: Results) -> Iterator[Row]:
    """Where there are several tasks, each row also names its task and model."""
    for run in results.runs:
        about = {} if results.is_plain else {"task": run.name, "model": run.model}
        yield from (about | row for row in _run_steps(run.scores))


def _run_steps(run_scores: RunScores) -> Iterator[Row]:
    run = run_scores.run
    samples = {use: samples_by_task(run, use) for use in ("train", "test", "retest", "transfer")}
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


def flat_rows(records: Iterable[Mapping[str, Any]]) -> list[Row]:
    """All have the same keys, in the same order."""
    rows = [dict(_flat("", record)) for record in records]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    nested = {name.partition(".")[0] for name in columns if "." in name}
    return [{name: row.get(name) for name in columns if name not in nested} for row in rows]


def _with_marks(row: Row, marks: Sequence[str]) -> Row:
    """The results' marks, but for other methods' taints, and then its own."""
    shared = [mark for mark in marks if mark not in TAINTS]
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
