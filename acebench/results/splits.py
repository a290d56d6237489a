"""A run's stored samples, and which of them a cell had met before it was scored on them."""

import functools

from acebench.canonical import digest
from acebench.contracts import Sample
from acebench.loading.parts import part_of
from acebench.protocol.order import stored_split
from acebench.protocol.periods import has_changed
from acebench.results.sections import period_of, sections
from acebench.runlog.config import Cell, WarmStart
from acebench.runlog.reader import Run
from acebench.text import folded


class StoredSplits:
    """Each order is worked out once."""

    def __init__(self, run: Run) -> None:
        self.samples = run.samples
        self.ordered = functools.cache(stored_split(run, "test").ordered)
        self._fresh = functools.cache(self._first_meetings)
        by_period = sections(run.samples("test"), period_of)
        self.periods = {
            p: by_period[p] for p in run.config.splits["test"].periods if p in by_period
        }
        self.parts = dict(sorted(sections(run.samples("test"), part_of).items()))

    def fresh(self, cell: Cell, phase: str) -> dict[str, str] | None:
        """As `Scores.fresh` describes it. Inputs are the same if only case and spacing differ."""
        online = cell.learns and cell.setting == "online"
        earlier = ["train", "dev"] if cell.trains else []
        if online and phase == "transfer":
            earlier.append("test")
        seed = (cell.seed or 0) if online and phase == "test" else None
        return self._fresh(phase, tuple(earlier), cell.warm_start, seed)

    def order(self, seed: int) -> list[str]:
        return [sample.task.id for sample in self.ordered(seed)]

    def _first_meetings(
        self, phase: str, earlier: tuple[str, ...], warm: WarmStart | None, seed: int | None
    ) -> dict[str, str] | None:
        """`seed` gives the order of a cell that learns as it is scored, and is otherwise None."""
        learned: set[tuple[str, str | None]] = set()
        for sample in (sample for use in earlier for sample in self.samples(use)):
            text = folded(sample.task.input)
            learned.update([(text, None), (text, folded(sample.label))])
        saved = {name for source in warm.learned_from for name in source.inputs} if warm else set()
        samples = self.samples(phase)
        new = [s for s in samples if _copy(s) not in learned and digest(s.task.input) not in saved]
        if seed is None:
            first = {sample.task.id: sample.task.id for sample in new}
        else:
            stands_for: dict[object, str] = {}
            keys = {
                s.task.id: stands_for.setdefault((s.task.instructions, _copy(s)), s.task.id)
                for s in new
            }
            first = {}
            for task_id in filter(keys.__contains__, self.order(seed)):
                first.setdefault(keys[task_id], task_id)
        return None if len(first) == len(samples) else first


def _copy(sample: Sample) -> tuple[str, str | None]:
    """What a method must have met, to win it by copying. Where rules change, that has its label."""
    may_change = sample.period is not None or has_changed(sample)
    return folded(sample.task.input), folded(sample.label) if may_change else None
