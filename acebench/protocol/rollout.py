"""The base agent, the dataset and the model that all cells share (AGENT-1), and one rollout."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Attempt, Context, Sample, Score
from acebench.errors import Failure
from acebench.models.handle import Handle
from acebench.models.meter import Meter
from acebench.protocol.feedback import GRADER_FAILURE
from acebench.protocol.pool import Pool
from acebench.runlog.journal import Journal
from acebench.runlog.records import Rollout, StepKey


@attrs.frozen(kw_only=True)
class Split:
    """The samples of a dataset's split that a run uses, after any limit."""

    name: str
    samples: tuple[Sample, ...]


@attrs.frozen(kw_only=True)
class Harness:
    """`splits` is keyed by use: `test` is whichever split is scored.

    `provenance` has the names that a saved state records: its dataset, model and embedder.
    """

    agent: Any
    dataset: Any
    splits: Mapping[str, Split]
    meter: Meter
    pool: Pool = attrs.Factory(Pool)
    provenance: Mapping[str, Any] = attrs.Factory(dict)

    def samples(self, use: str) -> tuple[Sample, ...]:
        return self.splits[use].samples if use in self.splits else ()

    def rollout(
        self, journal: Journal, where: StepKey, sample: Sample, context: Context, *, graded: bool
    ) -> Rollout:
        """Solve and score, unless the journal has this rollout already. A failure scores zero."""
        body = dumps(context)
        name = digest(body)
        if logged := journal.rollout(where, name):
            return logged
        journal.keep(body, name)
        attempt, score, error = None, Score(value=0), None
        with Handle(self.meter, journal, where) as model:
            try:
                if hasattr(self.dataset, "open"):
                    with self.dataset.open(sample) as world:
                        attempt = self._solve(sample, context, model, world.step)
                        score = as_score(world.score(attempt.answer)) if graded else score
                else:
                    attempt = self._solve(sample, context, model)
                    score = (
                        as_score(self.dataset.score(sample, attempt.answer)) if graded else score
                    )
            except Failure as failure:
                error = failure.kind if attempt is None else GRADER_FAILURE
        attempt = attempt or Attempt(answer="")
        rollout = Rollout(
            where=where,
            context=name,
            answer=attempt.answer,
            trace=attempt.trace,
            score=score.value if graded else None,
            explanation=score.explanation,
            error=error,
            requests=model.requests,
            seconds=model.seconds,
            unusable=model.unusable,
        )
        journal.write(rollout)
        return rollout

    def _solve(self, sample: Sample, context: Context, model: Handle, *step: Any) -> Attempt:
        attempt = self.agent.solve(sample.task, context, model, *step)
        if isinstance(attempt, str):
            return Attempt(answer=attempt, trace=attempt)
        if not isinstance(attempt, Attempt):
            raise TypeError(f"solve must return a string or an Attempt, not {attempt!r:.80}")
        return attempt


def as_score(score: float | Score) -> Score:
    return score if isinstance(score, Score) else Score(value=score)


def as_context(context: str | Context) -> Context:
    if isinstance(context, str):
        return Context(text=context)
    if not isinstance(context, Context):
        raise TypeError(f"a context is a string or an acebench.Context, not {context!r:.80}")
    return context
