"""The batches of steps that a cell must make, in order. The loop and `verify` both follow it."""

import itertools
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import attrs

from acebench.contracts import Sample
from acebench.protocol.order import Split
from acebench.runlog.config import Cell
from acebench.runlog.records import AFTER_ITS_PERIOD, AT_THE_END, Phase, Stage, StepKey


@attrs.frozen
class Position:
    """A place in a pass. A `fit` has no task."""

    phase: Phase
    epoch: int
    index: int = 0
    task: str = ""

    def key(self, stage: Stage) -> StepKey:
        return StepKey(phase=self.phase, epoch=self.epoch, task=self.task, stage=stage)


Placed = tuple[Position, Sample]


@attrs.frozen
class Batch:
    """Predictions share one state, and updates come one by one. No update follows `frozen` ones."""

    action: Literal["predict", "update", "frozen"]
    steps: Sequence[Placed]


@attrs.frozen
class Stream:
    """`splits` is keyed by use."""

    cell: Cell
    splits: Mapping[str, Split]

    def order(self, use: str, epoch: int = 0) -> list[Sample]:
        return self.splits[use].ordered(self.cell.seed or 0, epoch) if use in self.splits else []

    def batches(self, *, train: bool) -> Iterator[Batch]:
        """All of them, with those of the `train` split if it is learned from step by step."""
        for epoch in range(self.cell.epochs if train else 0):
            yield from self.train(epoch)
        yield from self.scored()
        yield from self.closing()

    def train(self, epoch: int) -> Iterator[Batch]:
        return self._adapting(self._placed("train", epoch), ())

    def scored(self) -> Iterator[Batch]:
        """The scored split, with each period's retests after it."""
        steps, retests = self._placed("test", 0), self._placed("retest", AFTER_ITS_PERIOD)
        if self.cell.adapts:
            return self._adapting(steps, retests)
        return _frozen(steps, retests)

    def closing(self) -> Iterator[Batch]:
        """The final state's: every retest again, and the transfer split as the last retest."""
        return _frozen(self._placed("retest", AT_THE_END), self._placed("transfer", 0))

    def _adapting(self, steps: Sequence[Placed], retests: Sequence[Placed]) -> Iterator[Batch]:
        """No window spans two periods. Updates that are still delayed at the end are made then.

        A period's retests wait for its last update, or a delay would pass for retention.
        """
        size = max(1, self.cell.window)
        delay = self.cell.probe.delay if self.cell.probe else 0
        periods = _by_period(steps)
        retested = _by_period(retests)
        waiting: deque[Placed] = deque()

        def updates(count: int) -> Iterator[Batch]:
            for period, due in _by_period([waiting.popleft() for _ in range(count)]).items():
                yield Batch("update", due)
                if due[-1] is periods[period][-1]:
                    yield from _frozen(retested.get(period, ()))

        for own in periods.values():
            for first in range(0, len(own), size):
                window = own[first : first + size]
                yield Batch("predict", window)
                waiting.extend(window)
                yield from updates(len(waiting) - delay)
        while waiting:
            yield from updates(1)

    def _placed(self, phase: Phase, epoch: int) -> list[Placed]:
        if phase == "retest" and self.cell.is_vote:  # it is costly, and has nothing to forget
            return []
        samples = enumerate(self.order(phase, epoch if phase == "train" else 0))
        return [(Position(phase, epoch, at, sample.task.id), sample) for at, sample in samples]


def _frozen(*passes: Sequence[Placed]) -> Iterator[Batch]:
    return (Batch("frozen", steps) for steps in passes if steps)


def _by_period(steps: Sequence[Placed]) -> dict[str | None, list[Placed]]:
    periods = itertools.groupby(steps, key=lambda step: step[1].period)
    return {period: list(own) for period, own in periods}
