"""What a run would do, without doing it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from acebench.experiment.asked import planned_tasks, read_asked
from acebench.experiment.likely import Likely, likely_cost
from acebench.experiment.plan import Plan
from acebench.experiment.preview import Preview, preview
from acebench.experiment.resume import earlier_run
from acebench.results.power import Detectable, detectable
from acebench.results.verdicts import groups_of
from acebench.runlog.records import Prediction, Usage


@attrs.frozen(kw_only=True)
class Forecast:
    """`least_calls` leaves out the predictions that the run folder already holds."""

    cell: str
    method: str
    label: str
    feedback: str | None
    seed: int | None
    not_applicable: str | None
    least_calls: int


@attrs.frozen(kw_only=True)
class TaskForecast:
    """What is still to do in one task.

    A plain run has a `preview` of one prompt. `inputs` are the files that each plugin is given.
    """

    samples: int
    cells: tuple[Forecast, ...]
    detectable: Detectable
    preview: Preview | None
    likely: Likely
    inputs: dict[str, list[str]]

    @property
    def least_calls(self) -> int:
        return sum(cell.least_calls for cell in self.cells)


def forecast(arguments: Mapping[str, Any]) -> dict[str, TaskForecast]:
    """By task."""
    asked = read_asked(arguments)
    with planned_tasks(asked.tasks, asked.unchosen) as plans:
        return {name: _task_forecast(plan, is_a_task=bool(name)) for name, plan in plans.items()}


def likely_dollars(plans: Iterable[Plan]) -> float:
    """What is left to pay. It leaves out, with no rehearsal, what is free or has no price."""
    priced = (plan for plan in plans if _costs_money(plan))
    return sum(likely_cost(plan, _predictions_made(plan)).known_dollars for plan in priced)


def _costs_money(plan: Plan) -> bool:
    models = (model for via, model in plan.shared.models.by_via.items() if via != "embedder")
    return any(model.dollars(Usage(input_tokens=1000)) for model in models)


def _task_forecast(plan: Plan, *, is_a_task: bool) -> TaskForecast:
    samples = plan.shared.splits["test"].samples
    if plan.options.scheduler is None:  # it refuses whatever the real run would
        plan.shared.models.backends()
    done = _predictions_made(plan)
    return TaskForecast(
        samples=len(samples),
        cells=tuple(_cells_left(plan, done)),
        detectable=detectable(len(set(groups_of(samples).values())), len(plan.options.seeds)),
        preview=None if is_a_task else preview(plan),
        likely=likely_cost(plan, done),
        inputs=_inputs(plan),
    )


def _inputs(plan: Plan) -> dict[str, list[str]]:
    """By third-party method, or for the `agent`, the files that it is given."""
    sandboxes = [
        (job.cell.method, job.sandbox) for job in plan.jobs if job.cell.check != "first party"
    ]
    names = defaultdict[str, set[str]](set)
    for name, sandbox in (("agent", plan.agent.sandbox), *sandboxes):
        if sandbox is not None:
            work = sandbox.inputs.work + os.sep
            names[name] |= {path.removeprefix(work) for path in sandbox.inputs.digests}
    return {name: sorted(paths) for name, paths in names.items()}


def _predictions_made(plan: Plan) -> dict[str, int]:
    earlier = earlier_run(plan.folder, plan.config)
    return {cell: len(log.of(Prediction)) for cell, log in earlier.logs.items()} if earlier else {}


def _cells_left(plan: Plan, done: Mapping[str, int]) -> list[Forecast]:
    return [
        Forecast(
            cell=job.cell.id,
            method=job.cell.method,
            label=job.cell.title,
            feedback=job.cell.feedback,
            seed=job.cell.seed,
            not_applicable=job.cell.not_applicable,
            least_calls=plan.least_rollouts(job) - done.get(job.cell.id, 0),
        )
        for job in plan.jobs
    ]
