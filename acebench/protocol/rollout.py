"""The base agent, the dataset and the model that all cells share (AGENT-1), and one rollout."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Attempt, Context, Environment, Sample, Score, Task, Workspace
from acebench.errors import Failure
from acebench.loading.traits import DatasetTraits, workspace_of
from acebench.models.handle import Handle, Route, requests_digest
from acebench.models.meter import Meter
from acebench.models.request import Request
from acebench.protocol.code_runs import recorded_runs
from acebench.protocol.exchanges import Recorded, as_attempt
from acebench.protocol.feedback import GRADER_FAILURE
from acebench.protocol.grading import Judge, as_score, is_unfinished, score_answer
from acebench.protocol.pool import Pool
from acebench.runlog.journal import Journal
from acebench.runlog.records import Phase, Rollout, StepKey, Via
from acebench.text import commonest


@attrs.frozen(kw_only=True)
class Split:
    """The samples of a dataset's split that a run uses, after any limit."""

    name: str
    samples: tuple[Sample, ...]


@attrs.frozen(kw_only=True)
class Harness:
    """`traits` are the dataset's. `splits` is keyed by use: `test` is whichever is scored.

    `provenance` has the names that a saved state records: its dataset, model and embedder.
    """

    agent: Any
    dataset: Any
    traits: DatasetTraits = attrs.Factory(DatasetTraits)
    splits: Mapping[str, Split]
    meter: Meter
    pool: Pool = attrs.Factory(Pool)
    provenance: Mapping[str, Any] = attrs.Factory(dict)
    judge: Judge | None = None

    def samples(self, use: str) -> tuple[Sample, ...]:
        return self.splits[use].samples if use in self.splits else ()

    def rollout(
        self,
        journal: Journal,
        key: StepKey,
        sample: Sample,
        context: Context,
        *,
        graded: bool = True,
        temperature: float | None = None,
    ) -> Rollout:
        """Solve and grade, unless the journal has this rollout already. A failure scores zero."""
        body = dumps(context)
        name = digest(body)
        if logged := journal.rollout(key, name, body, temperature):
            return logged
        journal.keep(body, name)
        attempt, score, error, recorded = None, Score(value=0), None, None
        route, is_judged = _sampled(temperature), False
        with Handle(self.meter, journal, key, route=route) as model, recorded_runs() as code_runs:
            try:
                with self._environment(sample) as environment, self._workspace() as workspace:
                    opened = workspace if environment is None else environment
                    recorded = None if opened is None else Recorded(opened)
                    attempt = self.solve(sample.task, context, model, recorded)
                    is_judged = graded and self._is_for_the_judge(attempt.answer, model.cut_off)
                    if graded and not is_judged:
                        score = self.grade(sample, attempt.answer, environment, model.cut_off)
            except Failure as failure:
                error = failure.kind if attempt is None else GRADER_FAILURE
        attempt = attempt or Attempt(answer="")
        if is_judged and error is None:  # its reasons stay out of the rollout, and so of an episode
            value = self.judged(journal, key, sample, attempt.answer)
            score, error = Score(value=value or 0), GRADER_FAILURE if value is None else None
        rollout = Rollout(
            where=key,
            context=name,
            answer=attempt.answer,
            trace=attempt.trace,
            score=score.value if graded else None,
            explanation=score.explanation,
            error=error,
            requests=model.requests,
            seconds=model.seconds,
            unusable=model.unusable,
            temperature=temperature,
            exchanges=recorded.exchanges if recorded else None,
            code_runs=tuple(code_runs),
        )
        journal.write(rollout)
        return rollout

    def solve(
        self, task: Task, context: Context, model: Handle, recorded: Recorded | None
    ) -> Attempt:
        """The agent is given the task, never the sample (LABEL-1)."""
        step = [] if recorded is None else [recorded.step]
        return as_attempt(self.agent.solve(task, context, model, *step))

    def grade(
        self, sample: Sample, answer: str, environment: Environment | None, cut_off: Sequence[str]
    ) -> Score:
        if environment is None:
            return score_answer(self.dataset, self.traits, sample, answer, cut_off)
        return as_score(environment.score(answer))

    def judged(self, journal: Journal, key: StepKey, sample: Sample, answer: str) -> float | None:
        assert self.judge is not None
        return self.judge.grade(journal, key, sample, answer)

    def judge_constant(self, journal: Journal, phase: Phase) -> None:
        """Grade the commonest label as the answer to each sample. Planning could not pay for it."""
        samples = self.samples(phase) if self.judge else ()
        for answer in commonest(sample.label for sample in samples):

            def grade(sample: Sample, answer: str = answer) -> None:
                key = StepKey(phase=phase, epoch=0, task=sample.task.id, stage="grade")
                self.judged(journal, key, sample, answer)

            self.pool.map(grade, samples)

    def _is_for_the_judge(self, answer: str, cut_off: Sequence[str]) -> bool:
        return self.judge is not None and not is_unfinished(answer, cut_off)

    def _environment(self, sample: Sample) -> contextlib.AbstractContextManager[Environment | None]:
        return self.dataset.open(sample) if self.traits.interactive else contextlib.nullcontext()

    def _workspace(self) -> contextlib.AbstractContextManager[Workspace | None]:
        """The agent's own, where the dataset has no environment."""
        workspace = None if self.traits.interactive else workspace_of(self.agent)
        return workspace() if workspace else contextlib.nullcontext()


def unattempted(key: StepKey, error: str) -> Rollout:
    """Stands in for the rollout of a sample that got no context."""
    return Rollout(
        where=key,
        context="",
        answer="",
        trace="",
        score=0.0,
        explanation="",
        error=error,
        requests=requests_digest([]),
        seconds=0.0,
    )


def _sampled(temperature: float | None) -> Route | None:
    """Gives an attempt's requests this temperature, and a draw of their own."""
    if temperature is None:
        return None

    def route(key: StepKey, request: Request) -> tuple[Via, Request]:
        draw = key.attempt if temperature else 0
        return "model", attrs.evolve(request, temperature=temperature, sample=draw)

    return route
