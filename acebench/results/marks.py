"""The marks that keep a result from being read as more than it is."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal

import attrs

from acebench.canonical import dumps
from acebench.runlog.config import BASELINE, Cell, Config
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Ended

CONTAMINATED, SAW_LABELS, TUNED = "contaminated", "saw-labels", "tuned"
NOT_REPEATABLE, OWN_CONNECTION = "not repeatable", "own connection"
# These are shown wherever the result is, and it is neither admitted nor ranked.
TAINTS = {
    CONTAMINATED: "it had the labels of scored samples in advance",
    SAW_LABELS: "it opened a data file that holds labels",
    OWN_CONNECTION: "it used the network by itself, at a cost that is not counted",
    NOT_REPEATABLE: "it acts differently on the same model replies",
}
# With one of these marks, a score is no measure of the method.
DISQUALIFYING = TAINTS | {"probe": "it is damaged on purpose"}

Start = Literal["cold", "warm-up", "warm start"]


def marks_of(run: Run, contaminated: Collection[str]) -> dict[str, tuple[str, ...]]:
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
        levels = () if cell.feedback is None else ("label", "none")
        wanted = {(variant(cell), cell.id in stale, cell.seed, level) for level in levels}
        return not (baselines & {cell.seed, None} and wanted <= settled)

    def marks(cell: Cell) -> tuple[str, ...]:
        applies = {
            "mock": run.config.experiment.model.name == "mock",
            "partial": partial(cell),
            "superseded": cell.id in stale,
            CONTAMINATED: cell.id in contaminated,
            SAW_LABELS: bool(opened_splits(run.logs[cell.id])),
            OWN_CONNECTION: any(each.connected for each in run.logs[cell.id].of(Ended)),
            NOT_REPEATABLE: not cell.repeatable,
            TUNED: cell.id in tuned,
            "probe": cell.probe is not None,
            "window": cell.window > 1,
            "warm-up": cell.warmup,
            "warm-started": cell.warm_start is not None,
        }
        return tuple(mark for mark, applied in applies.items() if applied)

    return {cell.id: marks(cell) for cell in run.config.cells}


def disqualifying(marks: Iterable[str]) -> set[str]:
    return DISQUALIFYING.keys() & marks


def _tuned(run: Run) -> set[str]:
    """The cells of a method that has several choices of options here. An ablation is no choice."""
    by_method, parts = defaultdict(list), ablated(run.config)
    for cell in run.config.cells:
        if cell.feedback and not cell.not_applicable and cell.id not in parts:
            by_method[cell.method, cell.code].append(cell)
    return {
        cell.id
        for cells in by_method.values()
        if len({dumps(cell.options) for cell in cells}) > 1
        for cell in cells
    }


def ablated(config: Config) -> set[str]:
    """The cells that are here only to show what a part of their method adds."""
    options = {cell.id: cell.options for cell in config.cells}
    studies = [study.arms for study in config.studies if study.kind == "ablation"]
    ablations = [arms for arms in studies if options[arms["with"]] != options[arms["without"]]]
    swept = {c for study in config.studies if study.kind == "sweep" for c in study.arms.values()}
    return {arms["without"] for arms in ablations} - {arms["with"] for arms in ablations} - swept


def start_of(cell: Cell) -> Start:
    if cell.warm_start:
        return "warm start"
    return "warm-up" if cell.warmup else "cold"


def opened_splits(log: CellLog) -> list[str]:
    """The splits whose files the method opened. A resume does not undo what it read before."""
    return sorted({split for ended in log.of(Ended) for split in ended.opened})


def variant(cell: Cell) -> tuple[str, str, str]:
    """What cells share if they differ only in feedback and seed."""
    return cell.title, cell.code, cell.warm_start.path if cell.warm_start else ""


def superseded(config: Config) -> set[str]:
    """The cells whose method's code or first state was edited since, or that started again."""
    oldest_first = sorted(config.cells, key=lambda cell: cell.id in config.current)
    code = {cell.method: cell.code for cell in oldest_first}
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
        or (cell.id not in config.current and (variant(cell), cell.seed, cell.start) in old_starts)
        or (not cell.repeatable and cell.identity in restarted)
    }


def _starts_alike(cell: Cell) -> tuple[object, ...]:
    """Feedback levels share a first state, except for the `uuid4`s that a pinned method draws."""
    return variant(cell), cell.seed, None if cell.clock is None else cell.feedback
