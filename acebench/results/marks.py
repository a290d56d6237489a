"""The marks that keep a cell's result from being read as more than it is.

`eligibility.py` says what each of them bars.
"""

from collections import defaultdict
from collections.abc import Collection

import attrs

from acebench.canonical import dumps
from acebench.runlog.config import BASELINE, Cell, Config
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Ended

CONTAMINATED, SAW_LABELS, TUNED = "contaminated", "saw-labels", "tuned"
NOT_REPEATABLE, OWN_CONNECTION = "not repeatable", "own connection"
SUPERSEDED, HEAD_START = "superseded", "head start"
MIXED_CODE = "mixed code"  # of a method over several tasks
# These are shown wherever the result is.
TAINTS = {
    CONTAMINATED: "it had the labels of scored samples in advance",
    SAW_LABELS: "it opened a data file that holds labels",
    OWN_CONNECTION: "it used the network by itself, at a cost that is not counted",
    NOT_REPEATABLE: "it acts differently on the same model replies",
}


def marks_of(
    run: Run, contaminated: Collection[str], head_starts: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """By cell id."""
    tuned = _tuned(run)
    stale = superseded(run.config)
    done = [log.cell for log in run.logs.values() if log.finished]
    baselines = {cell.seed for cell in done if cell.method == BASELINE}
    settled = {
        (variant(cell), cell.id in stale, cell.seed, cell.feedback)
        for cell in (*done, *(cell for cell in run.config.cells if cell.not_applicable))
    }

    def partial(cell: Cell) -> bool:
        """BASE-1. The baseline and controls get no feedback, so they need no second level."""
        if cell.method == BASELINE or not run.logs[cell.id].finished:
            return False
        levels = () if cell.feedback is None else run.config.required_feedback
        wanted = {(variant(cell), cell.id in stale, cell.seed, level) for level in levels}
        return not (baselines & {cell.seed, None} and wanted <= settled)

    def marks(cell: Cell) -> tuple[str, ...]:
        applies = {
            "mock": run.config.experiment.is_mock,
            "partial": partial(cell),
            SUPERSEDED: cell.id in stale,
            CONTAMINATED: cell.id in contaminated,
            SAW_LABELS: bool(opened_splits(run.logs[cell.id])),
            OWN_CONNECTION: any(each.connected for each in run.logs[cell.id].of(Ended)),
            NOT_REPEATABLE: not cell.repeatable,
            TUNED: cell.id in tuned,
            "probe": cell.probe is not None,
            "window": cell.window > 1,
            "warm-up": cell.warmup,
            "warm-started": cell.warm_start is not None,
            HEAD_START: cell.id in head_starts and cell.warm_start is None,
        }
        return tuple(mark for mark, applied in applies.items() if applied)

    return {cell.id: marks(cell) for cell in run.config.cells}


def _tuned(run: Run) -> set[str]:
    """The cells of a method that has several choices of options here. An ablation is no choice."""
    by_method, parts = defaultdict(list), ablated(run.config)
    for cell in run.config.cells:
        if cell.feedback and not cell.not_applicable and cell.id not in parts:
            by_method[cell.method, cell.code].append(cell)
    return {
        cell.id
        for cells in by_method.values()
        if len({dumps(cell.shown_options) for cell in cells}) > 1
        for cell in cells
    }


def ablated(config: Config) -> set[str]:
    """The cells that are here only to show what a part of their method adds."""
    ablations = [study for study in config.studies if study.kind == "ablation"]
    sweeps = [study for study in config.studies if study.kind == "sweep"]
    arms = {cell for study in ablations for cell in study.arms.values()}
    swept = {cell for study in sweeps for cell in study.arms.values()}
    return arms - {study.base for study in ablations} - swept


def opened_splits(log: CellLog) -> list[str]:
    """The splits whose files the method opened. A resume does not undo what it read before."""
    return sorted({split for ended in log.of(Ended) for split in ended.opened})


def variant(cell: Cell) -> tuple[str, ...]:
    """What cells share if they differ only in feedback and seed."""
    return cell.title, cell.code, cell.inputs, cell.warm_start.path if cell.warm_start else ""


def superseded(config: Config) -> set[str]:
    """The cells whose method's code, inputs or first state were edited, or that started again."""
    oldest_first = sorted(config.cells, key=lambda cell: cell.id in config.current)
    code = {cell.method: cell.code for cell in oldest_first}
    inputs = {dumps([cell.method, cell.shown_options]): cell.inputs for cell in oldest_first}
    start = {_starts_alike(cell): cell.start for cell in oldest_first}
    old_starts = {
        (variant(cell), cell.seed, cell.start)
        for cell in config.cells
        if cell.start != start[_starts_alike(cell)]
    }
    restarted = {
        attrs.evolve(cell, restarts=cell.restarts - 1).identity
        for cell in config.cells
        if cell.restarts
    }
    return {
        cell.id
        for cell in config.cells
        if cell.code != code[cell.method]
        or cell.inputs != inputs[dumps([cell.method, cell.shown_options])]
        or (cell.id not in config.current and (variant(cell), cell.seed, cell.start) in old_starts)
        or (not cell.repeatable and cell.identity in restarted)
    }


def _starts_alike(cell: Cell) -> tuple[object, ...]:
    """Feedback levels share a first state, unless it is a warm start or holds pinned `uuid4`s."""
    is_shared = cell.clock is None and cell.warm_start is None
    return variant(cell), cell.seed, None if is_shared else cell.feedback
