"""A run's stored samples, and which of them a cell had met before it was scored on them."""

import functools

from acebench.canonical import digest
from acebench.protocol.order import stored_split
from acebench.runlog.config import Cell, WarmStart
from acebench.runlog.reader import Run
from acebench.text import folded


class StoredSplits:
    """Each order is worked out once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.samples = run.samples
        self.order = functools.cache(self._order)
        self._fresh = functools.cache(self._first_meetings)

    def fresh(self, cell: Cell, phase: str) -> dict[str, str] | None:
        """As `Scores.fresh` describes it. Inputs are the same if only case and spacing differ."""
        online = cell.learns and cell.setting == "online"
        earlier = ["train", "dev"] if cell.trains else []
        if online and phase == "transfer":
            earlier.append("test")
        seed = (cell.seed or 0) if online and phase == "test" else None
        return self._fresh(phase, tuple(earlier), cell.warm_start, seed)

    def _order(self, seed: int) -> list[str]:
        return [sample.task.id for sample in stored_split(self._run, "test").ordered(seed)]

    def _first_meetings(
        self, phase: str, earlier: tuple[str, ...], warm: WarmStart | None, seed: int | None
    ) -> dict[str, str] | None:
        """`seed` gives the order of a cell that learns as it is scored, and is otherwise None."""
        learned = {folded(each.task.input) for use in earlier for each in self.samples(use)}
        saved = {name for source in warm.learned_from for name in source.inputs} if warm else set()
        tasks = [each.task for each in self.samples(phase)]
        new = [t for t in tasks if folded(t.input) not in learned and digest(t.input) not in saved]
        if seed is None:
            first = {task.id: task.id for task in new}
        else:
            stands_for: dict[tuple[str, str], str] = {}
            keys = {
                task.id: stands_for.setdefault((task.instructions, folded(task.input)), task.id)
                for task in new
            }
            first = {}
            for task_id in filter(keys.__contains__, self.order(seed)):
                first.setdefault(keys[task_id], task_id)
        return None if len(first) == len(tasks) else first
