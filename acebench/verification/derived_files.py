"""Whether the files that people read say what the journals say."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import converter, digest, dumps
from acebench.contracts import Context
from acebench.errors import UsageError
from acebench.results.marks import CONTAMINATED, TUNED
from acebench.results.summary import Summary
from acebench.rules import FIRST_SPEC
from acebench.runlog.damage import MALFORMED
from acebench.runlog.files import as_bytes
from acebench.runlog.reader import CellLog, Run, SavedState, cell_folder, read_json
from acebench.runlog.records import Prediction, Update, decode
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.order import Samples, check_order

UNREADABLE = (OSError, *MALFORMED)
_RULES = {"cost": "COST-1", "model": "MODEL-1", "mock": "MODEL-1", "partial": "BASE-1"}
_RULES |= {"feedback": "LABEL-2", "seed": "ORDER-2", "setting": "FREEZE-1"}
# What the results of a 1.0 run may lack, since the release that wrote them knew of none of it.
_LATER_KEYS = {"models_asked", "constant", "comparisons", "study_spreads"}
_LATER_KEYS |= {"stateful", "verdict_cause", "measures", "contamination"}
_LATER_KEYS |= {"transfer.verdict_cause", "studies.verdict_cause", "spreads.verdict_cause"}
_LATER_KEYS |= {"spreads.gain_interval", "spreads.verdict", "spreads.measures", "spreads.marks"}
_WITH_LATER_KEYS = ("", "results", "transfer", "studies", "spreads")
_LATER_MARKS = (CONTAMINATED, TUNED, "warm-up")


def check_steps(run: Run, log: CellLog, samples: Samples) -> Iterator[Finding]:
    """`steps.jsonl` of a finished cell is a copy of its journal's steps."""
    try:
        lines = (cell_folder(run.folder, log.cell) / "steps.jsonl").read_bytes().splitlines()
        claimed = CellLog(log.cell, tuple(decode(line) for line in lines if line.strip())).steps
    except UNREADABLE:
        yield failed("SCORE-1", "steps.jsonl is gone, or has a line that is not a step.")
        return
    for each in check_order(log.cell, claimed, samples, finished=True):
        yield attrs.evolve(each, message=f"in steps.jsonl, {each.message}")
    logged = {(type(each), each.phase, each.epoch, each.task): each for each in log.steps}
    for step in claimed:
        real = logged.get((type(step), step.phase, step.epoch, step.task))
        for name, value in attrs.asdict(step).items():
            if (true := getattr(real, name, None)) != value:
                message = f"steps.jsonl gives {name} {value!r}, but the journal has {true!r}."
                yield failed("COST-1" if name == "seconds" else "SCORE-1", message, step)


def check_state(run: Run, log: CellLog) -> Iterator[Finding]:
    """`state.json` is the state after the last update, and `context.txt` the last context."""
    cell, folder = log.cell, cell_folder(run.folder, log.cell)
    try:
        saved = read_json(folder / "state.json", SavedState, checksum=False)
    except UsageError as error:
        yield failed("REPLAY-1", str(error))
        return
    last = [cell.start, *(each.state for each in log.of(Update))][-1]
    same_method = (saved.method, saved.options) == (cell.method, cell.options)
    if not same_method or digest(dumps(saved.state)) != last:
        yield failed("REPLAY-1", "state.json is not the state that the last update left.")
    own = {cell.feedback} if log.of(Update) else set()
    earlier = {each.feedback for each in cell.warm_start.learned_from} if cell.warm_start else set()
    if {each.feedback for each in saved.learned_from} != own | earlier:
        yield failed("LABEL-2", "state.json misstates the feedback that it was learned with.")
    if cell.probe is None or cell.probe.coverage == 1:  # else the agent saw only a part of it
        final = max((p for p in log.of(Prediction) if p.phase == "test"), key=lambda p: p.index)
        bodies = (text.body for text in run.texts(cell, {final.context}))
        context = converter.loads(next(bodies, "{}"), Context)
        if not holds(folder / "context.txt", str(context)):
            yield failed("REPLAY-1", "context.txt is not the context of the last prediction.")


def holds(path: Path, text: str) -> bool:
    """Git may have changed the file's line endings on its way here."""
    return path.is_file() and path.read_bytes().splitlines() == as_bytes(text).splitlines()


def check_results(run: Run, summary: Summary) -> Iterator[Finding]:
    """`results.json` is what the journals give, by the rules of their protocol version."""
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
    expected = summary.to_json()
    if run.config.experiment.spec == FIRST_SPEC and "constant" not in claimed:
        expected = _without_later_keys(expected)
    true = {row["cell"]: row for row in expected["results"]}
    for name in sorted(true.keys() - dict(rows).keys()):
        yield failed("BASE-1", "results.json leaves the cell out.", cell=name)
    for name, row in rows:
        if name in true:
            yield from compare_claims(row, true.pop(name), name)
        else:
            message = "results.json lists the cell twice, or the run has no such cell."
            yield failed("SCORE-1", message, cell=name)
    # A folder may be moved, and a note may be reworded.
    totals = {key: expected[key] for key in expected if key not in ("out", "results", "notes")}
    for comparison in totals.get("comparisons", ()):
        del comparison["runs"]
    yield from compare_claims(claimed, totals, None)


def _without_later_keys(value: Any, parent: str = "") -> Any:
    if isinstance(value, list):
        kept = [each for each in value if parent != "marks" or each not in _LATER_MARKS]
        return [_without_later_keys(each, parent) for each in kept]
    if not isinstance(value, dict) or parent not in _WITH_LATER_KEYS:
        return value
    prefix = "" if parent in ("", "results") else f"{parent}."
    return {k: _without_later_keys(v, k) for k, v in value.items() if prefix + k not in _LATER_KEYS}


def compare_claims(
    claimed: Mapping[str, Any], true: Mapping[str, Any], cell: str | None
) -> Iterator[Finding]:
    for key in true:
        for difference in _key_differences(key, key, claimed, true):
            message = f"results.json gives {difference}."
            yield failed(_RULES.get(key, "SCORE-1"), message, cell=cell)


def _key_differences(
    name: str, key: str, claimed: Mapping[str, Any], true: Mapping[str, Any]
) -> Iterator[str]:
    if key in claimed:
        yield from _differences(name, claimed[key], true[key])
    else:
        yield f"no {name}, but the journals give {dumps(true[key]):.200}"


def _differences(name: str, claimed: Any, true: Any) -> Iterator[str]:
    """A key that only the file has comes from a later release, and cannot be checked."""
    if isinstance(claimed, dict) and isinstance(true, dict):
        for key in true:
            yield from _key_differences(f"{name}.{key}", key, claimed, true)
    elif isinstance(claimed, list) and isinstance(true, list) and len(claimed) == len(true):
        for number, pair in enumerate(zip(claimed, true, strict=True)):
            yield from _differences(f"{name}[{number}]", *pair)
    elif claimed != true:
        floats = isinstance(claimed, float) and isinstance(true, float)
        if not (floats and math.isclose(claimed, true, abs_tol=1e-12)):
            yield f"{name} {dumps(claimed):.200}, but the journals give {dumps(true):.200}"
