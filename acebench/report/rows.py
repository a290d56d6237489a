"""Results and steps as rows of plain values, for CSV files and data frames."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.contracts import Sample
from acebench.loading.parts import part_of
from acebench.protocol.periods import has_changed
from acebench.report.names import marks_of, row_names
from acebench.results.logged import step_id
from acebench.results.marks import TAINTS
from acebench.results.retention import Retention
from acebench.results.revision import Revision
from acebench.results.run_scores import RunScores
from acebench.results.steps import StepLog, former_label, sample_of, samples_by_task, steps_of
from acebench.results.summary import Results
from acebench.results.tool_use import opens_a_file
from acebench.results.views import summary_of
from acebench.runlog.config import BASELINE

Row = dict[str, Any]

_SECTIONS = ("periods", "mix")  # lists, which get files of their own
_WITH_INTERVALS = ("gain", "effect", "difference", "transfer.", "measures.", "against_vote.")
# Each kind of figure, by the starts of its keys. One that no row has gets no columns.
_OPTIONAL = (
    ("tool_use",),
    ("steps",),
    ("retention", "retest_first_gain"),
    ("recovery",),
    ("against_vote",),
    tuple(f"measures.{field.name}" for field in attrs.fields(Retention)),
    tuple(f"measures.{field.name}" for field in attrs.fields(Revision)),
)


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
        rows["mixes"] = [row | {"marks": marks} for row in data["mixes"]]
        for kind in _SECTIONS:
            tasks = data["tasks"].items()
            rows[kind] = [{"task": t} | row for t, run in tasks for row in _section_rows(run, kind)]
        return rows
    rows |= {kind: _section_rows(data, kind) for kind in _SECTIONS}
    return rows | {
        "results": _cell_rows(data),
        "stages": [
            _cell_name(row) | stage for row in data["results"] for stage in row["cost"]["stages"]
        ],
        "studies": [row | {"marks": marks} for row in data["studies"]],
        "seeds": [_with_marks(_without_sections(row), marks) for row in data["spreads"]],
        "study_seeds": [row | {"marks": marks} for row in data["study_spreads"]],
    }


def _cell_rows(run: Mapping[str, Any]) -> list[Row]:
    """From a run's JSON."""
    rows = []
    for row in run["results"]:
        cost = {key: value for key, value in row["cost"].items() if key != "stages"}
        options = json.dumps(row["options"], ensure_ascii=False)
        shared = {key: run[key] for key in ("model", "dataset", "split")}
        rows.append(shared | _without_sections(row) | {"options": options, "cost": cost})
    return rows


def _section_rows(run: Mapping[str, Any], kind: str) -> list[Row]:
    return [_cell_name(row) | section for row in run["results"] for section in row[kind]]


def _cell_name(row: Row) -> Row:
    return {name: row[name] for name in ("cell", "label", "feedback", "seed", "marks")}


def _without_sections(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in _SECTIONS}


def step_rows(results: Results) -> Iterator[Row]:
    """Where there are several tasks, each row also names its task and model."""
    for run in results.runs:
        about = {} if results.is_plain else {"task": run.name, "model": run.model}
        yield from (about | row for row in _run_steps(run.scores))


def _run_steps(run_scores: RunScores) -> Iterator[Row]:
    run = run_scores.run
    samples = {use: samples_by_task(run, use) for use in ("train", "test", "retest", "transfer")}
    names = row_names(list(run_scores.results.values()))
    extra = _extra_keys(run_scores)
    for row in run_scores.results.values():
        baseline = run_scores.baseline_scores(row.cell)
        for step in steps_of(run, run.logs[row.cell]):
            made = step.prediction
            sample = sample_of(run, step, samples[made.phase])
            reference = baseline.get(step_id(made))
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
            } | {name: value for name, value in _extras(step, sample).items() if name in extra}


def _extras(step: StepLog, sample: Sample) -> Row:
    opened = sum(map(opens_a_file, step.tool_calls))
    errors = sum(call.failure is not None for call in step.tool_calls)
    return {
        "period": sample.period,
        "part": part_of(sample),
        "was": former_label(sample),
        "stale": step.is_stale,
        "spoilt": step.spoilt is not None,
        "misled": step.is_misled,
        "told_label": step.spoilt.label if step.spoilt else None,
        "told_score": step.spoilt.score if step.spoilt else None,
        "files_opened": opened,
        "tool_calls": len(step.tool_calls) - opened - errors,
        "tool_errors": errors,
    }


def _extra_keys(run_scores: RunScores) -> set[str]:
    """Those of `_extras` that this run has a use for."""
    splits = run_scores.splits
    probes = [cell.probe for cell in run_scores.run.config.cells if cell.probe]
    applies = {
        ("period",): bool(splits.periods),
        ("part",): bool(splits.parts),
        ("was", "stale"): any(map(has_changed, splits.samples("test"))),
        ("spoilt", "told_label", "told_score"): any(probe.noise for probe in probes),
        ("misled",): any(probe.harmful for probe in probes),
        ("files_opened", "tool_calls", "tool_errors"): any(
            row.tool_use for row in run_scores.results.values()
        ),
    }
    return {name for names, is_of_use in applies.items() if is_of_use for name in names}


def flat_rows(records: Iterable[Mapping[str, Any]]) -> list[Row]:
    """All have the same keys, in the same order."""
    rows = [dict(_flat("", record)) for record in records]
    filled = {name for row in rows for name, value in row.items() if value is not None}
    unused = [kind for kind in _OPTIONAL if not any(name.startswith(kind) for name in filled)]
    absent = tuple(name for kind in unused for name in kind)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    nested = {name.partition(".")[0] for name in columns if "." in name}
    kept = [name for name in columns if name not in nested and not name.startswith(absent)]
    return [{name: row.get(name) for name in kept} for row in rows]


def _with_marks(row: Row, marks: Sequence[str]) -> Row:
    """The results' marks, but for other methods' taints, and then its own."""
    shared = [mark for mark in marks if mark not in TAINTS]
    own = [mark for mark in row["marks"] if mark != "mock"]
    return row | {"marks": list(dict.fromkeys([*shared, *own]))}


def _flat(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    """Nested keys are joined by dots, and an interval is two columns."""
    if name.endswith("_interval") and name.startswith(_WITH_INTERVALS):
        value = dict(zip(("low", "high"), value or (None, None), strict=True))
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(f"{name}.{key}".removeprefix("."), inner)
    else:
        yield name, "; ".join(value) if isinstance(value, list) else value
