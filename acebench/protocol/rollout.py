"""The base agent, the dataset and the model that all cells share (AGENT-1), and one rollout."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Attempt, Context, Environment, Sample, Score, Task, Workspace
from acebench.errors import Failure, Halt, Stopped, UsageError
from acebench.loading.traits import DatasetTraits, calls_tools, takes_toolbox, workspace_of
from acebench.models.handle import Handle, Route, requests_digest
from acebench.models.meter import Meter
from acebench.models.request import Request
from acebench.protocol.code_runs import recorded_runs
from acebench.protocol.exchanges import Recorded, Steps, as_attempt, interface_of
from acebench.protocol.feedback import GRADER_FAILURE
from acebench.protocol.grading import Judge, as_score, is_stale, is_unfinished, score_answer
from acebench.protocol.method_tools import NO_TOOLS, MethodTools
from acebench.protocol.order import Split
from acebench.protocol.pool import Pool
from acebench.protocol.toolbox import Toolbox, run_again
from acebench.runlog.journal import Journal
from acebench.runlog.records import Exchange, Interface, Phase, Rollout, StepKey, Via
from acebench.runlog.shown import Shown
from acebench.text import commonest

NO_TOOLBOX = (
    "The method has files or tools, which this agent cannot offer to the model. Use a built-in "
    "agent, or give the agent's solve() a parameter `toolbox`: see acebench.Toolbox."
)
_UNDECLARED = (
    "This agent needs an environment that declares `tools`, in OpenAI's shape, and the dataset's "
    "has none. Use --agent react."
)


@attrs.define
class _Played:
    """An attempt, as far as it got. It has a `score` if it was graded at once."""

    attempt: Attempt | None = None
    score: Score | None = None
    error: str | None = None
    recorded: Recorded | None = None
    interface: Interface | None = None
    toolbox: Toolbox | None = None

    @property
    def tool_calls(self) -> tuple[Exchange, ...]:
        return self.toolbox.calls if self.toolbox else ()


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
        tools: MethodTools = NO_TOOLS,
        graded: bool = True,
        temperature: float | None = None,
    ) -> Rollout:
        """Solve and grade, unless the journal has this rollout already. A failure scores zero."""
        body, files = Shown(context, tuple(tools.specs)).stored()
        name = digest(body)
        for_tools = Handle(self.meter, journal, attrs.evolve(key, stage="tool"), role="method")
        with for_tools:
            if logged := journal.rollout(key, name, body, temperature):
                run_again(tools, logged.tool_calls, for_tools, key)
                return logged
            for file, text in (*files.items(), (name, body)):
                journal.keep(text, file)
            model = Handle(self.meter, journal, key, route=_sampled(temperature))
            with model, recorded_runs() as code_runs:
                played = self._play(sample, context, tools, model, for_tools, graded=graded)
        attempt, score, error = played.attempt or Attempt(answer=""), played.score, played.error
        if graded and score is None and error is None:
            # The judge's reasons stay out of the rollout, and so of an episode.
            value = self.judged(journal, key, sample, attempt.answer)
            score, error = Score(value=value or 0), GRADER_FAILURE if value is None else None
        score = score or Score(value=0)
        is_wrong = graded and error is None and score.value < 1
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
            exchanges=played.recorded.exchanges if played.recorded else None,
            code_runs=tuple(code_runs),
            tool_calls=played.tool_calls,
            tool_seconds=round(played.toolbox.seconds, 6) if played.toolbox else 0.0,
            interface=journal.keep(dumps(played.interface)) if played.interface else "",
            stale=is_wrong and is_stale(self.dataset, self.traits, sample, attempt.answer),
        )
        journal.write(rollout)
        return rollout

    def _play(
        self,
        sample: Sample,
        context: Context,
        tools: MethodTools,
        model: Handle,
        for_tools: Handle,
        *,
        graded: bool,
    ) -> _Played:
        played, step = _Played(), None
        try:
            with (
                _halting(),
                self._environment(sample) as environment,
                self._workspace() as workspace,
            ):
                opened = workspace if environment is None else environment
                if environment is not None:
                    played.interface = interface_of(environment)
                if opened is not None:
                    played.recorded = Recorded(opened)
                    act = _halting()(played.recorded.step)
                    step = Steps(act, played.interface or Interface())
                if context.files or tools.specs:
                    taken = [tool["function"]["name"] for tool in step.tools] if step else []
                    played.toolbox = Toolbox(context.files, tools, for_tools, model, taken)
                played.attempt = self.solve(sample.task, context, model, step, played.toolbox)
                answer = played.attempt.answer
                if graded and not self._is_for_the_judge(answer, model.cut_off):
                    played.score = self.grade(sample, answer, environment, model.cut_off)
        except Failure as failure:
            played.error = failure.kind if played.attempt is None else GRADER_FAILURE
        return played

    def solve(
        self,
        task: Task,
        context: Context,
        model: Handle,
        step: Steps | None,
        toolbox: Toolbox | None,
    ) -> Attempt:
        """The agent is given the task, never the sample (LABEL-1)."""
        if toolbox and not takes_toolbox(self.agent):
            raise Halt(UsageError(NO_TOOLBOX))
        if calls_tools(self.agent) and not (step and step.tools):
            raise Halt(UsageError(_UNDECLARED))
        arguments = [task, context, model, *([step] if step else [])]
        return as_attempt(self.agent.solve(*arguments, **({"toolbox": toolbox} if toolbox else {})))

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


@contextlib.contextmanager
def _halting() -> Iterator[None]:
    """An environment's fault must pass an agent or a method that catches exceptions."""
    try:
        yield
    except Stopped as stop:
        raise Halt(stop) from None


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
