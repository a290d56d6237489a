"""The two halves of a step, for online and offline alike: predict, then learn."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.contracts import Context, Sample
from acebench.errors import Failure
from acebench.models.handle import Handle, requests_digest
from acebench.protocol.probes import Prober
from acebench.protocol.rollout import Harness, as_context
from acebench.protocol.state import freeze
from acebench.protocol.trainer import Practice, Trainer
from acebench.runlog.config import Cell, Probe
from acebench.runlog.journal import Journal
from acebench.runlog.records import Phase, Prediction, Rollout, Stage, StepKey, Update

ANSWER_CHARS = 200  # keeps steps.jsonl small; the rollout has the whole answer


@attrs.frozen(kw_only=True)
class Position:
    phase: Phase
    epoch: int
    index: int


class Stepper:
    """Holds one cell's state, and is the only caller of its method."""

    def __init__(
        self, bench: Harness, cell: Cell, method: Any, journal: Journal, state: Any
    ) -> None:
        self._bench, self._cell, self._method, self._journal = bench, cell, method, journal
        self._prober = Prober(cell.probe or Probe(), cell.seed or 0)
        self.state, self.frozen = state, freeze(state)

    def predict(self, state: Any, at: Position, sample: Sample) -> tuple[Context, Rollout]:
        """Recall, solve, score and log. The method sees the task, never the sample (LABEL-1)."""
        where = _where(at, sample.task.id, "solve")
        context, error = Context(), None
        with self._handle(attrs.evolve(where, stage="recall")) as model:
            try:
                context = as_context(self._method.recall(state, sample.task, model))
            except Failure as failure:
                error = failure.kind
        seen = self._prober.cover(context)
        if error is None:
            rollout = self._bench.rollout(self._journal, where, sample, seen, graded=True)
        else:
            rollout = _unattempted(where, error)
        prediction = Prediction(
            phase=at.phase,
            epoch=at.epoch,
            index=at.index,
            task=sample.task.id,
            context=rollout.context,
            context_chars=len(seen.text) + sum(len(e.input) + len(e.answer) for e in seen.examples),
            answer=rollout.answer[:ANSWER_CHARS],
            score=rollout.score or 0.0,
            error=rollout.error,
            unusable=model.unusable,
            requests=model.requests,
            seconds=model.seconds if self._cell.learns else 0.0,
        )
        self._journal.step(prediction)
        return context, rollout

    def update(self, at: Position, sample: Sample, context: Context, rollout: Rollout) -> None:
        """Learn from a prediction that has been logged (ORDER-1)."""
        self._learn(
            at,
            _where(at, sample.task.id, "update"),
            lambda practice: practice.episode(sample, context, rollout),
        )

    def fit(self, at: Position, train: Sequence[Sample], dev: Sequence[Sample]) -> None:
        self._learn(at, _where(at, "", "fit"), lambda practice: Trainer(practice, train, dev))

    def _learn(self, at: Position, where: StepKey, experience: Callable[[Practice], Any]) -> None:
        error = None
        with self._handle(where) as model:
            level = self._cell.feedback or "none"
            practice = Practice(
                bench=self._bench, solve=self._solve, where=where, level=level, model=model
            )
            try:
                state = getattr(self._method, where.stage)(self.state, experience(practice), model)
            except Failure as failure:
                state, error = self.state, failure.kind
        if state is None and self.state is not None:
            raise TypeError(f"{where.stage} returned None; it must return the next state")
        before, self.state, self.frozen = self.frozen, state, freeze(state)
        update = Update(
            phase=at.phase,
            epoch=at.epoch,
            index=at.index,
            task=where.task,
            state=digest(self.frozen),
            changed=self.frozen != before,
            error=error,
            unusable=model.unusable,
            requests=model.requests,
            seconds=model.seconds,
        )
        self._journal.step(update)

    def _solve(self, where: StepKey, sample: Sample, context: Context, graded: bool) -> Rollout:
        seen = self._prober.cover(context)
        return self._bench.rollout(self._journal, where, sample, seen, graded=graded)

    def _handle(self, where: StepKey) -> Handle:
        meter, route = self._bench.meter, self._prober.route
        return Handle(meter, self._journal, where, role="method", route=route)


def _where(at: Position, task: str, stage: Stage) -> StepKey:
    return StepKey(phase=at.phase, epoch=at.epoch, task=task, stage=stage)


def _unattempted(where: StepKey, error: str) -> Rollout:
    """Stands in for the rollout when recall fails: the sample still counts (SCORE-1)."""
    return Rollout(
        where=where,
        context="",
        answer="",
        trace="",
        score=0.0,
        explanation="",
        error=error,
        requests=requests_digest([]),
        seconds=0.0,
    )
