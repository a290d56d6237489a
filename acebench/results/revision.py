"""How a method takes a change of the rules: its stale answers, and how soon it recovers."""

import math
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean, median

import attrs

from acebench.contracts import Sample
from acebench.protocol.periods import has_changed
from acebench.results.stats import ByTask

IN_A_ROW = 3


@attrs.frozen(kw_only=True)
class Answers:
    """One seed's samples in the order that it met them, its scores, and its `stale` tasks.

    Those are None where no scorer can tell them. The server may have spoilt the `settled` ones, so
    recovery passes over them.
    """

    samples: Sequence[Sample]
    scores: ByTask
    stale: Collection[str] | None
    settled: Collection[str]


@attrs.frozen(kw_only=True, slots=False)
class Revision:
    """All are None if no sample has changed.

    `recovery` is measured on the `changes` that three changed samples followed. `recovery_never`
    counts the seeds that never recovered from one. So a `recovery` of None means "never" if that
    count is above zero, and "does not apply" if it is None too.
    """

    stale: float | None = None
    changed_samples: int | None = None
    changed_score: float | None = None
    unchanged_score: float | None = None
    changes: int | None = None
    recovery: float | None = None
    recovery_never: int | None = None


def revision(seeds: Sequence[Answers]) -> Revision:
    changed = [sample.task.id for sample in seeds[0].samples if has_changed(sample)]
    if not changed:
        return Revision()
    unchanged = [sample.task.id for sample in seeds[0].samples if not has_changed(sample)]
    by_seed = [_recoveries(seed) for seed in seeds]
    means = [fmean(recoveries) for recoveries in by_seed if recoveries]
    stale = [task in seed.stale for seed in seeds if seed.stale is not None for task in changed]
    middle = median(means) if means else math.inf
    return Revision(
        stale=fmean(stale) if stale else None,
        changed_samples=len(changed),
        changed_score=_score(seeds, changed),
        unchanged_score=_score(seeds, unchanged) if unchanged else None,
        changes=max(map(len, by_seed)),
        recovery=None if middle == math.inf else middle,
        recovery_never=means.count(math.inf) if means else None,
    )


def _recoveries(seed: Answers) -> list[float]:
    """For each change that gave the method a chance. Never is infinite."""
    recoveries = []
    for tasks in _after_each_change(seed.samples):
        right = [seed.scores[task] >= 1 for task in tasks if task not in seed.settled]
        if len(right) >= IN_A_ROW:
            recoveries.append(_met_before_a_run(right))
    return recoveries


def _after_each_change(samples: Iterable[Sample]) -> list[list[str]]:
    """The changed tasks from each change up to the next.

    A period begins with a change if it has a pair of labels that the period before did not have.
    """
    by_period: dict[str | None, list[Sample]] = {}
    for sample in samples:
        changed = by_period.setdefault(sample.period, [])
        if has_changed(sample):
            changed.append(sample)
    stretches: list[list[str]] = []
    before: set[tuple[str, str]] = set()
    for changed in by_period.values():
        kinds = {(str(sample.hidden["was"]), sample.label) for sample in changed}
        if kinds - before:
            stretches.append([])
        if changed:
            stretches[-1] += [sample.task.id for sample in changed]
        before = kinds
    return stretches


def _met_before_a_run(right: Sequence[bool]) -> float:
    starts = range(len(right) - IN_A_ROW + 1)
    return next((start for start in starts if all(right[start : start + IN_A_ROW])), math.inf)


def _score(seeds: Sequence[Answers], tasks: Sequence[str]) -> float:
    return fmean(seed.scores[task] for seed in seeds for task in tasks)
