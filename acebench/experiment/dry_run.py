"""What a run would do, without doing it."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import attrs

from acebench.experiment.asked import planned_tasks, read_asked
from acebench.experiment.plan import Plan
from acebench.experiment.preview import Preview, preview
from acebench.experiment.rehearsal import Likely, likely_cost
from acebench.experiment.resume import earlier_run
from acebench.results.power import Detectable, detectable
from acebench.results.verdicts import groups_of
from acebench.runlog.records import Prediction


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

    A plain run has a `preview` of one prompt. A suite's task has a `likely` cost instead, which
    takes a rehearsal. `inputs` are the files that each plugin is given.
    """

    samples: int
    cells: tuple[Forecast, ...]
    detectable: Detectable
    preview: Preview | None
    likely: Likely | None
    inputs: dict[str, list[str]]

    @property
    def least_calls(self) -> int:
        return sum(cell.least_calls for cell in self.cells)


def forecast(arguments: Mapping[str, Any]) -> dict[str, TaskForecast]:
    """By task."""
    asked = read_asked(arguments)
    with planned_tasks(asked.tasks, asked.unchosen) as plans:
        return {name: _task_forecast(plan, rehearse=bool(name)) for name, plan in plans.items()}


def _task_forecast(plan: Plan, *, rehearse: bool) -> TaskForecast:
    samples = plan.shared.splits["test"].samples
    cells = _cells_left(plan)
    return TaskForecast(
        samples=len(samples),
        cells=tuple(cells),
        detectable=detectable(len(set(groups_of(samples).values())), len(plan.options.seeds)),
        preview=None if rehearse else preview(plan),
        likely=likely_cost(plan, [cell.least_calls for cell in cells]) if rehearse else None,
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


def _cells_left(plan: Plan) -> list[Forecast]:
    """It refuses whatever the real run would."""
    if plan.options.scheduler is None:
        plan.shared.models.backends()
    earlier = earlier_run(plan.folder, plan.config)
    made = {k: len(log.of(Prediction)) for k, log in earlier.logs.items()} if earlier else {}
    return [
        Forecast(
            cell=job.cell.id,
            method=job.cell.method,
            label=job.cell.title,
            feedback=job.cell.feedback,
            seed=job.cell.seed,
            not_applicable=job.cell.not_applicable,
            least_calls=plan.least_rollouts(job) - made.get(job.cell.id, 0),
        )
        for job in plan.jobs
    ]
