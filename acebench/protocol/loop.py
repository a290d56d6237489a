"""The life of a cell: learn from train, be scored online or frozen, then perhaps transfer."""

from collections.abc import Sequence
from typing import Any

from acebench.canonical import digest
from acebench.contracts import Context, Sample
from acebench.errors import Halt
from acebench.protocol.order import ordered
from acebench.protocol.rollout import Harness
from acebench.protocol.state import freeze, thaw
from acebench.protocol.steps import Position, Stepper
from acebench.rules import Violation
from acebench.runlog.config import Cell, Source
from acebench.runlog.journal import Journal
from acebench.runlog.records import Phase, Saved


def run_cell(
    bench: Harness, cell: Cell, method: Any, journal: Journal, warm_state: str | None = None
) -> None:
    """Run from the start. Whatever the journal already holds is replayed, not paid for again."""
    _Life(bench, cell, method, journal, warm_state).live()


class _Life:
    def __init__(
        self, bench: Harness, cell: Cell, method: Any, journal: Journal, warm_state: str | None
    ) -> None:
        self.bench, self.cell, self.method, self.journal = bench, cell, method, journal
        first = method.start() if warm_state is None else thaw(method, warm_state)
        self.stepper = Stepper(bench, cell, method, journal, first)
        self.sources = list(cell.warm_start.learned_from if cell.warm_start else ())

    def live(self) -> None:
        cell = self.cell
        self.journal.keep(self.stepper.frozen)
        if cell.trains:
            self.train()
            self.save(None)
        if cell.learns and cell.setting == "online":
            self.save(self.adapt("test", 0, self.order("test")))
        else:
            self.save(self.score_frozen("test"))
        if "transfer" in self.bench.splits:
            self.score_frozen("transfer")

    def train(self) -> None:
        for epoch in range(self.cell.epochs):
            train = self.order("train", epoch)
            if hasattr(self.method, "fit"):
                at = Position(phase="train", epoch=epoch, index=0)
                self.stepper.fit(at, train, self.order("dev", epoch))
                self.learned_from("train", "dev")
            else:
                self.adapt("train", epoch, train)

    def adapt(self, phase: Phase, epoch: int, samples: Sequence[Sample]) -> Context:
        """Predict a window of samples (one, unless asked), then update from each in order."""
        stepper, context = self.stepper, Context()
        stream = _positions(phase, epoch, samples)
        for first in range(0, len(stream), self.cell.window):
            window = stream[first : first + self.cell.window]
            predictions = self.bench.pool.map(lambda s: stepper.predict(stepper.state, *s), window)
            for (at, sample), (context, rollout) in zip(window, predictions, strict=True):
                stepper.update(at, sample, context, rollout)
        self.learned_from(phase)
        return context

    def score_frozen(self, phase: Phase) -> Context:
        """Score each sample once, on a decoded copy of the state (FREEZE-1)."""
        state = thaw(self.method, self.stepper.frozen)
        before, stream = freeze(state), _positions(phase, 0, self.order(phase))

        def predict(step: tuple[Position, Sample]) -> Context | None:
            context, _ = self.stepper.predict(state, *step)
            return context if step is stream[-1] else None  # all of them could fill the memory

        last = self.bench.pool.map(predict, stream)[-1]
        if freeze(state) != before:
            message = (
                f"method {self.cell.method!r} changed its frozen state in recall().\n"
                "  Change the state only in update() or fit()."
            )
            raise Halt(Violation("FREEZE-1", message))
        return last or Context()

    def order(self, use: str, epoch: int = 0) -> list[Sample]:
        return ordered(self.bench.samples(use), self.cell.seed or 0, epoch)

    def learned_from(self, *uses: str) -> None:
        for split in (self.bench.splits[use] for use in uses if use in self.bench.splits):
            source = Source(
                **self.bench.provenance,
                split=split.name,
                feedback=self.cell.feedback or "none",
                inputs=tuple(digest(sample.task.input) for sample in split.samples),
            )
            if source not in self.sources:
                self.sources.append(source)

    def save(self, context: Context | None) -> None:
        state = self.stepper.state
        saved = Saved(
            state=self.stepper.frozen,
            learned_from=tuple(self.sources),
            files=dict(self.method.files(state)) if hasattr(self.method, "files") else {},
            context=None if context is None else str(context),
        )
        self.journal.write(saved)


def _positions(
    phase: Phase, epoch: int, samples: Sequence[Sample]
) -> list[tuple[Position, Sample]]:
    return [(Position(phase=phase, epoch=epoch, index=i), each) for i, each in enumerate(samples)]
