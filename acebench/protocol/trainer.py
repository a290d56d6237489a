"""Rollouts that a method asks for while it learns: retries, and a `fit` method's trainer."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import attrs

from acebench.contracts import Context, Episode, Example, Feedback, Sample, Task
from acebench.errors import Failure, Halt
from acebench.models.handle import Handle
from acebench.protocol import feedback
from acebench.protocol.rollout import Harness, as_context
from acebench.rules import Violation
from acebench.runlog.records import Rollout, StepKey

MAX_RETRIES = 20

Solve = Callable[[StepKey, Sample, Context, bool], Rollout]


@attrs.define(kw_only=True)
class Practice:
    """Lives as long as `model`, the handle of one `update` or `fit`."""

    bench: Harness
    solve: Solve
    where: StepKey
    level: Feedback
    model: Handle
    _attempts: Counter[str] = attrs.Factory(Counter)
    _busy: threading.Lock = attrs.Factory(threading.Lock)

    def episode(self, sample: Sample, context: Context, rollout: Rollout) -> Episode:
        return self._episode(sample, context, rollout, iter(range(MAX_RETRIES)))

    def rollouts(
        self, samples: Sequence[Sample], context: Context, *, graded: bool
    ) -> list[Rollout]:
        with self.model.billed("a trainer or a retry"):
            # Attempts are numbered as they are asked for, and a race would not replay.
            if not self._busy.acquire(blocking=False):
                message = "retry() and trainer.rollout() must be called from one thread at a time."
                raise Halt(Violation("REPLAY-1", message))
            try:
                jobs = [(self._next_place(sample), sample) for sample in samples]
                return self.bench.pool.map(lambda job: self.solve(*job, context, graded), jobs)
            finally:
                self._busy.release()

    def _next_place(self, sample: Sample) -> StepKey:
        self._attempts[sample.task.id] += 1
        return attrs.evolve(self.where, task=sample.task.id, attempt=self._attempts[sample.task.id])

    def _episode(
        self, sample: Sample, context: Context, rollout: Rollout, retries: Iterator[int]
    ) -> Episode:
        def retry(given: str | Context) -> Episode:
            if next(retries, None) is None:
                raise Failure("retry_limit", f"an episode allows {MAX_RETRIES} retries")
            again, sealed = as_context(given), getattr(self.bench.dataset, "sealed", False)
            (retried,) = self.rollouts([sample], again, graded=not sealed)
            return self._episode(sample, again, retried, retries)

        return feedback.episode(sample, context, rollout, self.level, retry)


class Trainer:
    """Holds the train and dev samples only (FREEZE-1)."""

    def __init__(self, practice: Practice, train: Sequence[Sample], dev: Sequence[Sample]) -> None:
        self._practice = practice
        self._samples = {sample.task: sample for sample in (*dev, *train)}
        self.train = tuple(sample.task for sample in train)
        self.dev = tuple(sample.task for sample in dev)

    def gold(self, task: Task) -> Example | None:
        sample = self._sample(task)
        labelled = feedback.allows(self._practice.level, "label")
        return Example(input=task.input, answer=sample.label) if labelled else None

    def rollout(self, tasks: Sequence[Task], context: str | Context) -> list[Episode]:
        samples, context = [self._sample(task) for task in tasks], as_context(context)
        rollouts = self._practice.rollouts(samples, context, graded=True)
        pairs = zip(samples, rollouts, strict=True)
        return [self._practice.episode(sample, context, rollout) for sample, rollout in pairs]

    def _sample(self, task: Task) -> Sample:
        if task not in self._samples:
            message = "fit used a task that is in neither trainer.train nor trainer.dev."
            raise Halt(Violation("FREEZE-1", message))
        return self._samples[task]
