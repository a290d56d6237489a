"""Whether a `results.json` says what the journals give."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import dumps
from acebench.results.summary import Results
from acebench.results.views import summary_of
from acebench.runlog.config import FORMAT
from acebench.runlog.folder import SuiteConfig
from acebench.runlog.reader import Run
from acebench.verification.derived_files import UNREADABLE
from acebench.verification.findings import Finding, failed, skipped

_RULES = {
    "cost": "COST-1",
    "model": "MODEL-1",
    "mock": "MODEL-1",
    "partial": "BASE-1",
    "feedback": "LABEL-2",
    "seed": "ORDER-2",
    "setting": "FREEZE-1",
}
# These hold under any release's rules. Verdicts, intervals, marks and ranks follow today's.
_FACTS = {"model", "mock", "method", "options", "setting", "feedback", "seed", "status", "n"}
_FACTS |= {"score", "gain", "metrics", "errors", "updates", "changed", "cost"}
_FACTS |= {"scores", "gains", "calls", "tokens", "dollars", "constants"}
_ROW_NAME = ("label", "model", "setting", "feedback")
_OUTCOMES = {"verdict", "score", "gain", "mean", "mean_gain"}
_MISSING = object()


@attrs.frozen
class _Difference:
    """`path` has the keys and list positions that lead to it."""

    path: tuple[str | int, ...]
    claimed: Any
    true: Any

    @property
    def is_of_a_fact(self) -> bool:
        if self.claimed is _MISSING and self.true == 0:  # a count that a later release added
            return False
        return self.path[0] in _FACTS or self.path[:2] == ("transfer", "score")

    @property
    def is_of_an_outcome(self) -> bool:
        """Whether the file gives a verdict, or a score over seeds, that today's rules do not."""
        return self.path[-1] in _OUTCOMES and self.claimed not in (_MISSING, None)

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        name = "".join(steps).removeprefix(".")
        claim = f"no {name}" if self.claimed is _MISSING else f"{name} {dumps(self.claimed):.200}"
        return f"results.json gives {claim}, but the journals give {dumps(self.true):.200}"


def check_run(run: Run, results: Results) -> Iterator[Finding]:
    path = run.folder / "results.json"
    if not path.exists():
        yield skipped("SCORE-1", "There is no results.json to compare with the journals.")
        return
    try:
        claimed = json.loads(path.read_bytes())
        rows = [(str(row["cell"]), row) for row in claimed["results"]]
    except UNREADABLE:
        yield failed("SCORE-1", "results.json does not hold a list of results.")
        return
    true = summary_of(results).to_json()
    true_rows = {row["cell"]: row for row in true.pop("results")}
    older = run.made_by if run.config.format < FORMAT else None
    for cell in sorted(true_rows.keys() - dict(rows).keys()):
        yield failed("BASE-1", "results.json leaves the cell out.", cell=cell)
    for cell, row in rows:
        if cell in true_rows:
            yield from _findings(row, true_rows.pop(cell), older, cell)
        else:
            message = "results.json lists the cell twice, or the run has no such cell."
            yield failed("SCORE-1", message, cell=cell)
    yield from _findings(claimed, _checkable(true), older)


def check_suite(results: Results, suite: SuiteConfig) -> Iterator[Finding]:
    """Each task has a `results.json` of its own."""
    for name, task in suite.tasks.items():
        if task.begun and name not in results.by_task:
            yield failed("SCORE-1", f"the task {name} was begun, and its folder is gone.")
            return
    path = Path(results.out, "results.json")
    if not path.is_file():
        yield skipped("SCORE-1", "The suite has no results.json to compare with the journals.")
        return
    try:
        claimed = dict(json.loads(path.read_bytes()))
    except UNREADABLE:
        yield failed("SCORE-1", "the suite's results.json is not a JSON object.")
        return
    true = _checkable(summary_of(results).to_json())
    if suite.format == FORMAT:
        yield from _findings(claimed, true, older=None)
        return
    older = results.runs[0].scores.run.made_by
    yield from _older_rows(claimed.get("overall"), true.pop("overall"), older)
    yield from _findings(claimed, true, older)


def _older_rows(claimed: Any, true: Sequence[Mapping[str, Any]], older: str) -> Iterator[Finding]:
    """An older release may have listed other rows, so they are matched by name."""
    if not isinstance(claimed, list) or not all(isinstance(row, dict) for row in claimed):
        yield failed("SCORE-1", "the suite's results.json does not hold a list of methods.")
        return
    for row in claimed:
        namesakes = (other for other in true if all(row.get(k) == other[k] for k in _ROW_NAME))
        true_row = next(namesakes, None)
        if true_row and true_row["score"] is not None:
            yield from _findings(row, true_row, older)
        elif row.get("score") is not None:
            message = f"By today's rules, and not those of {older}, {dumps(row.get('label')):.200}"
            yield skipped("SCORE-1", f"{message} has no score over the suite.")


def _checkable(true: Mapping[str, Any]) -> dict[str, Any]:
    """A folder may be moved, and a note may be reworded."""
    checkable = {key: true[key] for key in true if key not in ("out", "notes", "tasks", "trial")}
    for comparison in checkable.get("comparisons", ()):
        del comparison["runs"]
    if checkable.get("paper") is None:  # a suite that quotes none need not say so
        checkable.pop("paper", None)
    return checkable


def _findings(
    claimed: Mapping[str, Any], true: Mapping[str, Any], older: str | None, cell: str | None = None
) -> Iterator[Finding]:
    """If an `older` release wrote the file, by its own rules, only a false fact is a failure."""
    for difference in _differences((), claimed, true):
        if not older or difference.is_of_a_fact:
            rule = _RULES.get(str(difference.path[0]), "SCORE-1")
            yield failed(rule, f"{difference}.", cell=cell)
        elif difference.is_of_an_outcome:
            message = (
                f"{difference} by today's rules. Those of {older} cannot be applied again. "
                "`acebench report` gives today's results."
            )
            yield skipped("SCORE-1", message, cell=cell)


def _differences(path: tuple[str | int, ...], claimed: Any, true: Any) -> Iterator[_Difference]:
    """A key that only the file has comes from a later release, and cannot be checked."""
    if isinstance(claimed, dict) and isinstance(true, dict):
        for key in true:
            yield from _differences((*path, key), claimed.get(key, _MISSING), true[key])
    elif isinstance(claimed, list) and isinstance(true, list) and len(claimed) == len(true):
        for position, pair in enumerate(zip(claimed, true, strict=True)):
            yield from _differences((*path, position), *pair)
    elif claimed != true:
        are_floats = isinstance(claimed, float) and isinstance(true, float)
        if not (are_floats and math.isclose(claimed, true, abs_tol=1e-12)):
            yield _Difference(path, claimed, true)
