"""A suite's `[paper]` table: published scores, to show beside a run's."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.contracts import Feedback, Setting
from acebench.errors import UsageError, unknown
from acebench.keys import hide_keys
from acebench.loading.options import build, in_scope
from acebench.runlog.config import BASELINE
from acebench.runlog.folder import SCORE, Paper, PaperRow

_KEYS = ("method", "feedback", "epochs", "warmup", "scores", "mean")


@attrs.frozen(kw_only=True)
class _Conditions:
    method: str
    feedback: Feedback | None = None
    epochs: int = 1
    warmup: bool = False


def read_paper(
    table: Any, settings: Mapping[str, Setting], sets: Mapping[str, Mapping[str, Any]]
) -> Paper:
    """`settings` has each task's setting, and `sets` its `set` table."""
    types = {"title": str, "model": str, "rows": list}
    if not isinstance(table, dict) or {key: type(table[key]) for key in table} != types:
        raise UsageError("[paper] needs a title, a model and rows, and takes no other key.")
    rows = []
    for number, row in enumerate(table["rows"], 1):
        try:
            rows.append(_row(row, settings, sets))
        except UsageError as error:
            raise UsageError(f"row {number} of [paper]: {error}") from None
    return Paper(title=table["title"], model=table["model"], rows=tuple(rows))


def _row(
    row: Any, settings: Mapping[str, Setting], sets: Mapping[str, Mapping[str, Any]]
) -> PaperRow:
    if not isinstance(row, dict) or "method" not in row or not _is_filled(row.get("scores")):
        raise UsageError("it needs a method, and scores by task, as in scores = { TASK = 70.7 }.")
    scores = row["scores"]
    for key in row:
        if key not in _KEYS:
            raise unknown("key", key, _KEYS)
    for task in scores:
        if task not in settings:
            raise unknown("task", task, settings)
    setting, *others = {settings[task] for task in scores}
    if others:
        raise UsageError("its tasks must have one setting. Write a row for each.")
    given = {key: row[key] for key in row if key not in ("scores", "mean")}
    conditions = build(_Conditions, "", given)
    if (conditions.feedback is None) != (conditions.method == BASELINE):
        raise UsageError("every method but the baseline needs a feedback level.")
    return PaperRow(
        **attrs.asdict(conditions),
        setting=setting,
        scores={task: _by_metric(figures) for task, figures in scores.items()},
        mean=_fraction(row["mean"]) if "mean" in row else None,
        options={task: _options(sets[task], conditions.method) for task in scores},
    )


def _is_filled(table: Any) -> bool:
    return isinstance(table, dict) and bool(table)


def _by_metric(figures: Any) -> dict[str, float]:
    named = figures if _is_filled(figures) else {SCORE: figures}
    return {metric: _fraction(figure) for metric, figure in named.items()}


def _fraction(percent: Any) -> float:
    if type(percent) not in (int, float) or not 0 <= percent <= 100:
        raise UsageError(f"{percent!r} is not a percentage from 0 to 100.")
    return round(float(percent) / 100, 10)


def _options(values: Mapping[str, Any], method: str) -> dict[str, str]:
    options = hide_keys(in_scope(values, method))
    return {name.replace("-", "_"): str(value) for name, value in options.items()}
