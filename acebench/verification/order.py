"""Whether a cell's steps are the protocol's: each sample once, in order, predicted first."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

import attrs

from acebench.contracts import Sample
from acebench.protocol.order import ordered
from acebench.runlog.config import Cell
from acebench.runlog.records import Phase, Prediction, Step, Update
from acebench.verification.findings import Finding, failed, name_step

Samples = Mapping[str, Sequence[Sample]]


def check_order(
    cell: Cell, steps: Sequence[Step], samples: Samples, *, finished: bool
) -> Iterator[Finding]:
    passes = _Passes(cell, samples, fits=any(not step.task for step in steps))
    yield from _unexpected(passes, steps)
    if finished:
        yield from _missing(passes, steps)
    yield from _sequence(passes, steps)


class _Passes:
    """The passes over a split that a cell must make."""

    def __init__(self, cell: Cell, samples: Samples, *, fits: bool) -> None:
        self.cell, self._samples, self._fits = cell, samples, fits
        self._orders: dict[tuple[str, int], dict[str, int]] = {}

    def epochs(self, phase: str) -> range:
        if phase == "train":
            return range(self.cell.epochs if self.cell.trains else 0)
        return range(1 if phase in self._samples else 0)

    def learns(self, phase: str) -> bool:
        online = self.cell.learns and self.cell.setting == "online"
        return phase == "train" or (phase == "test" and online)

    def order(self, phase: str, epoch: int) -> dict[str, int]:
        """Each task's place. A fit is one update, from no task."""
        if phase == "train" and self._fits:
            return {"": 0}
        if (phase, epoch) not in self._orders:
            stream = ordered(self._samples.get(phase, ()), self.cell.seed or 0, epoch)
            self._orders[phase, epoch] = {each.task.id: i for i, each in enumerate(stream)}
        return self._orders[phase, epoch]

    def turn(self, step: Step) -> tuple[int, ...]:
        """Steps that share a turn may run side by side."""
        turn = get_args(Phase).index(step.phase), step.epoch
        if not self.learns(step.phase):
            return turn
        window = step.index // max(self.cell.window, 1)
        return *turn, window, step.index if isinstance(step, Update) else -1


def _unexpected(passes: _Passes, steps: Sequence[Step]) -> Iterator[Finding]:
    seen = set()
    for step in steps:
        key = type(step), step.phase, step.epoch, step.task
        if step.epoch not in passes.epochs(step.phase):
            yield failed("FREEZE-1", "the cell's settings have no such phase or epoch.", step)
        elif isinstance(step, Update) and not passes.learns(step.phase):
            yield failed("FREEZE-1", "an update was made while the state was frozen.", step)
        elif step.task not in passes.order(step.phase, step.epoch):
            rule = "FREEZE-1" if step.phase == "train" else "SCORE-1"
            yield failed(rule, f"the task is not one of the {step.phase} samples.", step)
        elif key in seen:
            verb = "scored" if isinstance(step, Prediction) else "learned from"
            yield failed("SCORE-1", f"the sample is {verb} twice.", step)
        seen.add(key)


def _missing(passes: _Passes, steps: Sequence[Step]) -> Iterator[Finding]:
    logged = {(type(step), step.phase, step.epoch, step.task) for step in steps}
    for phase in get_args(Phase):
        for epoch in passes.epochs(phase):
            if not passes.order(phase, epoch):
                yield failed("SCORE-1", f"the run holds no {phase} samples.")
            for task, index in passes.order(phase, epoch).items():
                for kind, due in ((Prediction, bool(task)), (Update, passes.learns(phase))):
                    if due and (kind, phase, epoch, task) not in logged:
                        name = name_step(phase, epoch, index, task)
                        found = failed("SCORE-1", f"{name} has no {kind.__name__.lower()}.")
                        yield attrs.evolve(found, step=index)


def _sequence(passes: _Passes, steps: Sequence[Step]) -> Iterator[Finding]:
    predicted, last = set(), None
    for step in steps:
        key = step.phase, step.epoch, step.task
        place = passes.order(step.phase, step.epoch)[step.task]
        if isinstance(step, Prediction):
            predicted.add(key)
        if step.index != place:
            yield failed("ORDER-2", f"the seed's order has this task at step {place + 1}.", step)
        elif step.task and key not in predicted:
            yield failed("ORDER-1", "the update comes before the prediction.", step)
        elif last is not None and passes.turn(step) < passes.turn(last):
            rule = "ORDER-2" if step.phase == last.phase else "FREEZE-1"
            yield failed(rule, f"it comes after {last.phase} step {last.index + 1}.", step)
        last = step
