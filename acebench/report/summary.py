"""The results of a run, worked out from its log alone."""

from typing import Any

import attrs

from acebench.canonical import plain
from acebench.report.stats import paired_gain
from acebench.runlog.config import BASELINE
from acebench.runlog.cost import Cost, cost_of
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Update


@attrs.frozen(kw_only=True)
class Result:
    """One cell. Only a cell whose status is `done` has a score."""

    cell: str
    method: str
    options: dict[str, Any]
    label: str
    setting: str
    feedback: str | None
    seed: int | None
    status: str
    reason: str | None
    n: int
    score: float | None
    errors: int
    gain: float | None
    gain_interval: tuple[float, float] | None
    updates: int
    changed: int
    unusable: int
    cost: Cost


@attrs.frozen(kw_only=True)
class Summary:
    """`cost` is all that the folder has spent, on earlier cells too."""

    out: str
    model: str
    mock: bool
    results: tuple[Result, ...]
    cost: Cost

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


def summarise(run: Run, *, current_only: bool = False) -> Summary:
    """Every cell in the folder, or only those that the last command asked for."""
    groups = {each.task.id: each.group or each.task.id for each in run.samples()}
    logs = [
        log for log in run.logs.values() if log.cell.id in run.config.current or not current_only
    ]
    baselines = {log.cell.seed: log for log in run.logs.values() if log.cell.method == BASELINE}
    model = run.config.experiment.model.name
    return Summary(
        out=str(run.folder),
        model=model,
        mock=model == "mock",
        results=tuple(
            _result(log, baselines.get(log.cell.seed, baselines.get(None)), groups) for log in logs
        ),
        cost=cost_of(record for log in run.logs.values() for record in log.records),
    )


def _scores(log: CellLog | None) -> dict[str, float]:
    if log is None or log.ended.status != "done":
        return {}
    return {each.task: each.score for each in log.of(Prediction) if each.phase == "test"}


def _result(log: CellLog, baseline: CellLog | None, groups: dict[str, str]) -> Result:
    cell, scores, reference = log.cell, _scores(log), _scores(baseline)
    gain, interval = None, None
    if scores and reference and cell.method != BASELINE:
        gain, interval = paired_gain(scores, reference, groups)
    predictions, updates = log.of(Prediction), log.of(Update)
    return Result(
        cell=cell.id,
        method=cell.method,
        options=cell.options,
        label=cell.label,
        setting=cell.setting,
        feedback=cell.feedback,
        seed=cell.seed,
        status="not applicable" if cell.not_applicable else log.ended.status,
        reason=cell.not_applicable or log.ended.message or None,
        n=len(groups),
        score=sum(scores.values()) / len(groups) if scores else None,
        errors=sum(each.error is not None for each in predictions if each.phase == "test"),
        gain=gain,
        gain_interval=interval,
        updates=len(updates),
        changed=sum(each.changed for each in updates),
        unusable=sum(each.unusable for each in predictions) + sum(u.unusable for u in updates),
        cost=cost_of(log.records),
    )
