"""What a run would do, without doing it."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.experiment.options import options_from
from acebench.experiment.plan import Plan, planned
from acebench.experiment.preview import Preview, preview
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


def forecast(options: Mapping[str, Any]) -> tuple[list[Forecast], Detectable, Preview]:
    with planned(options_from(options)) as plan:
        groups = groups_of(plan.shared.splits["test"].samples)
        found = detectable(len(set(groups.values())), len(plan.options.seeds))
        return cells_left(plan), found, preview(plan)


def cells_left(plan: Plan) -> list[Forecast]:
    """It refuses whatever the real run would."""
    if plan.options.scheduler is None:
        plan.shared.models.backends()
    earlier = plan.options.out and earlier_run(plan.options.out, plan.config)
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
