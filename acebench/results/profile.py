"""What stands beside a method's mean score: its retention, recovery and steps, over its tasks."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import attrs

from acebench.results.tasks import TaskResult


@attrs.frozen(kw_only=True)
class Profile:
    """Each figure is the mean over the tasks that have it, and None if there are none.

    `recovery` is None too if the method never recovers on one of those tasks, since leaving that
    one out would make it look quick. `recovery_never` counts the cells that never did.
    """

    retention: float | None = None
    retest_first_gain: float | None = None
    recovery: float | None = None
    recovery_never: int | None = None
    steps: float | None = None


def profile_of(tasks: Sequence[TaskResult]) -> Profile:
    measured = [task.measures for task in tasks if task.measures]
    changed = [measures for measures in measured if measures.recovery_never is not None]
    recoveries = [measures.recovery for measures in changed]
    nevers = [measures.recovery_never or 0 for measures in changed]
    return Profile(
        retention=_mean(measures.retention for measures in measured),
        retest_first_gain=_mean(measures.retest_first_gain for measures in measured),
        recovery=None if None in recoveries else _mean(recoveries),
        recovery_never=sum(nevers) if changed else None,
        steps=_mean(_mean(row.steps for row in task.scored) for task in tasks),
    )


def _mean(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return fmean(known) if known else None
