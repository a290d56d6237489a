"""The marks that keep a result from being read as more than it is."""

import attrs

from acebench.runlog.config import BASELINE, Cell, Config
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Ended

SAW_LABELS, NOT_REPEATABLE = "saw-labels", "not repeatable"
TAINTS = (SAW_LABELS, NOT_REPEATABLE)  # shown wherever the result is, and never ranked


def marks_of(run: Run) -> dict[str, tuple[str, ...]]:
    """By cell id."""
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
            SAW_LABELS: bool(opened_splits(run.logs[cell.id])),
            NOT_REPEATABLE: not cell.repeatable,
            "probe": cell.probe is not None,
            "window": cell.window > 1,
            "warm-started": cell.warm_start is not None,
        }
        return tuple(mark for mark, applied in applies.items() if applied)

    return {cell.id: marks(cell) for cell in run.config.cells}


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
