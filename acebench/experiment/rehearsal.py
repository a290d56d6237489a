"""The first steps of a cell, played for nothing on a model with replies of typical length."""

import contextlib
import zlib
from collections import defaultdict
from collections.abc import Sequence

import attrs

from acebench.contracts import Environment, Model, Observation, Sample, Score
from acebench.errors import blame
from acebench.execution.cell import host_for, run_cell
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan
from acebench.loading.traits import workspace_of
from acebench.models.backends.typical import Typical
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.models.request import ModelOptions
from acebench.protocol.grading import Judge, JudgeFunction
from acebench.protocol.order import Split
from acebench.protocol.rollout import Harness
from acebench.runlog.journal import Journal
from acebench.runlog.records import Answered, Interface, Prediction, Record, Saved, StepKey

STEPS = 64  # enough for a text that is rewritten whole to stop growing
RIGHT = 0.6
ACTIONS = 12

_FROZEN_STEPS = 16
_LINE = "A line of output.\n"
_LINES = 50  # in an observation. An attempt of many actions has shorter ones


@attrs.frozen(kw_only=True)
class Step:
    """One sample's calls, and the tokens of context that the method gave for it."""

    context: float
    calls: Sequence[Answered]


@attrs.frozen(kw_only=True)
class Rehearsal:
    """The steps of each phase. `fits` has the calls of each whole fit, on all of its samples.

    A second fit stands for all later ones, which begin with what has been learned.
    """

    train: Sequence[Step]
    test: Sequence[Step]
    fits: Sequence[Sequence[Answered]]


def rehearse(plan: Plan, job: Job) -> Rehearsal:
    """Scores are drawn by lot. It raises an `Error` if the method cannot play."""
    cell = attrs.evolve(job.cell, epochs=min(job.cell.epochs, 2 if job.traits.fits else 1))
    spec = job.spec(cell, elsewhere=False)
    records: list[Answered | Prediction] = []

    def write(record: Record | Saved) -> None:
        if isinstance(record, Answered | Prediction):
            records.append(record)

    agent, is_interactive = plan.agent.built, plan.traits.interactive
    actions = plan.traits.typical_actions or ACTIONS
    host = host_for(job.method.plugin, spec, plan.processes)
    with blame("The rehearsal"), contextlib.closing(host), host.learner(spec.setup) as learner:
        model = Typical(
            actions=actions if is_interactive else int(workspace_of(agent) is not None),
            own_reply=None if job.method.plugin.first_party else learner.mock_reply,
        )
        window = ModelOptions(context_window=plan.shared.models.main.options.context_window)
        meter = Meter(dict.fromkeys(plan.shared.models.by_via, model), Budget(), options=window)
        harness = _Stage(
            agent=agent,
            dataset=_Scenery(plan.interface(), actions),
            traits=plan.traits,
            splits=_first_samples(plan, job),
            meter=meter,
            judge=Judge(_forgiving(plan.traits.judge), meter) if plan.traits.judge else None,
        )
        run_cell(harness, spec, learner, Journal(write))
    return _in_steps(records, fits=job.traits.fits)


def _forgiving(judge: JudgeFunction) -> JudgeFunction:
    """Its calls count, even if it cannot read the mock's words."""

    def judged(sample: Sample, answer: str, model: Model) -> float:
        with contextlib.suppress(Exception):
            judge(sample, answer, model)
        return 0

    return judged


class _Stage(Harness):
    def grade(
        self, sample: Sample, answer: str, environment: Environment | None, cut_off: Sequence[str]
    ) -> Score:
        return Score(value=self._luck())

    def judged(self, journal: Journal, key: StepKey, sample: Sample, answer: str) -> float | None:
        super().judged(journal, key, sample, answer)
        return self._luck()

    def _luck(self) -> bool:
        self.dataset.attempts += 1
        return zlib.crc32(str(self.dataset.attempts).encode()) / 2**32 < RIGHT


@attrs.define
class _Scenery:
    """In the dataset's place."""

    interface: Interface
    max_steps: int
    attempts: int = 0

    def open(self, sample: Sample) -> contextlib.AbstractContextManager["_Environment"]:
        environment = _Environment(self.interface.tools, self.interface.actions, self.max_steps)
        return contextlib.nullcontext(environment)


@attrs.define
class _Environment:
    tools: Sequence[object]
    actions: str
    max_steps: int
    steps: int = 0

    def step(self, action: object) -> Observation:
        self.steps += 1
        lines = min(_LINES, _LINES * ACTIONS // self.max_steps)
        return Observation(text=_LINE * lines, done=self.steps >= self.max_steps)


def _first_samples(plan: Plan, job: Job) -> dict[str, Split]:
    """An optimiser's search grows with its samples in no simple way, so it has them all."""
    is_online = job.cell.learns and job.cell.setting == "online"
    sizes = {"test": STEPS if is_online else _FROZEN_STEPS, "train": STEPS, "dev": STEPS}
    return {
        use: attrs.evolve(split, samples=split.samples[: sizes[use]])
        if use == "test" or not job.traits.fits
        else split
        for use, split in plan.shared.splits.items()
        if use in sizes
    }


def _in_steps(records: Sequence[Answered | Prediction], *, fits: bool) -> Rehearsal:
    calls = defaultdict[tuple[str, str], list[Answered]](list)
    by_epoch = defaultdict[int, list[Answered]](list)
    for record in records:
        if isinstance(record, Answered):
            where = record.call.where
            if fits and where.phase == "train":
                by_epoch[where.epoch].append(record)
            else:
                calls[where.phase, where.task].append(record)
    steps = defaultdict[str, list[Step]](list)
    for record in records:
        if isinstance(record, Prediction):
            step = Step(context=record.context_chars / 4, calls=calls[record.phase, record.task])
            steps[record.phase].append(step)
    return Rehearsal(train=steps["train"], test=steps["test"], fits=list(by_epoch.values()))
