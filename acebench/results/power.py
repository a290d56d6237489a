"""Roughly what gain a planned run could detect."""

import math
import statistics
from collections.abc import Sequence

import attrs

from acebench.results.stats import MIN_GROUPS, MIN_SEEDS, student

POWER = 0.8
DISAGREEMENT = 0.2  # what a probit SD of 2 gives, as in benchmarks/verdicts.py
RUN_SD = 0.02  # how far luck in what is learned moves a whole run's score


@attrs.frozen(kw_only=True)
class Detectable:
    """`samples` counts a group once. `gain` is None if there are too few of them for any."""

    samples: int
    seeds: int
    gain: float | None


def detectable(samples: int, seeds: int) -> Detectable:
    """The interval's expected half-width, plus the margin that gives the power."""
    seeds = max(seeds, MIN_SEEDS)
    if samples < MIN_GROUPS:
        return Detectable(samples=samples, seeds=seeds, gain=None)
    one_run = DISAGREEMENT / 2 / samples  # the variance of a score, given what was learned
    by_samples = one_run + one_run / seeds  # every seed shares the baseline
    by_seeds = (RUN_SD**2 + one_run) / seeds
    half = math.sqrt(student(samples - 1) ** 2 * by_samples + student(seeds - 1) ** 2 * by_seeds)
    margin = statistics.NormalDist().inv_cdf(POWER) * math.sqrt(by_samples + by_seeds)
    gain = half + margin
    return Detectable(samples=samples, seeds=seeds, gain=gain if gain < 1 else None)


def detectable_in_mean(tasks: Sequence[Detectable]) -> Detectable:
    """Every task weighs the same, so a small one adds more than its share of the noise."""
    worth = round(len(tasks) * statistics.harmonic_mean([task.samples for task in tasks]))
    found = detectable(worth, min(task.seeds for task in tasks))
    return attrs.evolve(found, samples=sum(task.samples for task in tasks))
