"""Rollouts that a method asks for while it learns: retries, and a `fit` method's trainer."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence

import attrs

from acebench.contracts import Context, Episode, Example, Feedback, Sample, Task
from acebench.errors import Failure, Halt
from acebench.models.handle import Handle
from acebench.protocol import feedback
from acebench.protocol.learner import as_context, as_count, as_temperature, contexts_for
from acebench.protocol.method_tools import OpenTools
from acebench.protocol.probes import Prober
from acebench.protocol.rollout import Harness
from acebench.rules import Violation
from acebench.runlog.journal import Journal
from acebench.runlog.records import Rollout, StepKey

MAX_RETRIES = 20


@attrs.define(kw_only=True)
class ExtraRollouts:
    """Lives as long as `model`, the handle of one `update` or `fit`.

    `wrong_labels` are for the tasks whose feedback a probe spoils.
    """

    harness: Harness
    tools: OpenTools
    wrong_labels: Mapping[Task, str]
    journal: Journal
    prober: Prober
    key: StepKey
    level: Feedback
    model: Handle
    _attempts: Counter[str] = attrs.Factory(Counter)
    _busy: threading.Lock = attrs.Factory(threading.Lock)

    def episode(self, sample: Sample, context: Context, rollout: Rollout) -> Episode:
        return _Retries(self, sample).episode(context, rollout)

    def run(
        self, jobs: Sequence[tuple[Sample, Context]], *, graded: bool, temperature: float | None
    ) -> list[Rollout]:
        """The base agent's attempts, side by side."""
        temperature = as_temperature(temperature)

        def attempt(numbered: tuple[StepKey, Sample, Context]) -> Rollout:
            key, sample, context = numbered
            shown = self.prober.cover(context)
            with self.tools(sample.task) as tools:
                return self.harness.rollout(
                    self.journal,
                    key,
                    sample,
                    shown,
                    tools=tools,
                    graded=graded,
                    temperature=temperature,
                )

        with self.model.billed("a trainer or a retry"):
            # Attempts are numbered as they are asked for, and a race would not replay.
            if not self._busy.acquire(blocking=False):
                message = (
                    "retry() and trainer.rollout() must be called from one thread at a time.\n"
                    "  For attempts side by side, use episode.retries(context, n)."
                )
                raise Halt(Violation("REPLAY-1", message))
            try:
                numbered = [(self._next_key(sample), sample, context) for sample, context in jobs]
                return self.harness.pool.map(attempt, numbered)
            finally:
                self._busy.release()

    def _next_key(self, sample: Sample) -> StepKey:
        task = sample.task.id
        self._attempts[task] += 1
        return attrs.evolve(self.key, task=task, attempt=self._attempts[task])


class _Retries:
    """The allowance that an episode shares with the episodes of its retries."""

    def __init__(self, extra: ExtraRollouts, sample: Sample) -> None:
        self._extra, self._sample, self._left = extra, sample, MAX_RETRIES

    def episode(self, context: Context, rollout: Rollout) -> Episode:
        true = feedback.episode(self._sample, context, rollout, self._extra.level, self.retries)
        wrong_label = self._extra.wrong_labels.get(self._sample.task)
        return true if wrong_label is None else feedback.spoilt(true, wrong_label)

    def retries(
        self, context: str | Context, n: int, *, temperature: float | None = None
    ) -> list[Episode]:
        if as_count(n) > self._left:
            raise Failure("retry_limit", f"an episode allows {MAX_RETRIES} retries")
        jobs = [(self._sample, as_context(context))] * n
        self._left -= len(jobs)
        graded = not self._extra.harness.traits.sealed
        rollouts = self._extra.run(jobs, graded=graded, temperature=temperature)
        return [self.episode(as_context(context), each) for each in rollouts]


class Trainer:
    """Holds the train and dev samples only (FREEZE-1)."""

    def __init__(
        self, extra: ExtraRollouts, train: Sequence[Sample], dev: Sequence[Sample]
    ) -> None:
        self._extra = extra
        self._samples = {sample.task: sample for sample in (*dev, *train)}
        self.train = tuple(sample.task for sample in train)
        self.dev = tuple(sample.task for sample in dev)

    def gold(self, task: Task) -> Example | None:
        wrong_label = self._extra.wrong_labels.get(task)
        return feedback.gold(self._sample(task), self._extra.level, wrong_label)

    def rollout(
        self,
        tasks: Sequence[Task],
        context: str | Context | Sequence[str | Context],
        *,
        temperature: float | None = None,
    ) -> list[Episode]:
        samples = [self._sample(task) for task in tasks]
        jobs = list(zip(samples, contexts_for(len(samples), context), strict=True))
        rollouts = self._extra.run(jobs, graded=True, temperature=temperature)
        return [self._extra.episode(*job, each) for job, each in zip(jobs, rollouts, strict=True)]

    def _sample(self, task: Task) -> Sample:
        if task not in self._samples:
            message = "fit used a task that is in neither trainer.train nor trainer.dev."
            raise Halt(Violation("FREEZE-1", message))
        return self._samples[task]
