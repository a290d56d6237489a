"""Simulate how often a method's interval covers its true gain, and how often a gain is found.

A sample is solved if its ease, the run's lift and some noise add up to more than zero. The
baseline scores 50%, and all seeds share it and the samples. No model is involved.
"""

import argparse
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from statistics import NormalDist

import attrs
import numpy as np
from numpy.typing import NDArray

from acebench.results.power import detectable
from acebench.results.stats import Estimate, Interval, estimate, over_samples_and_seeds, verdict

EASE_SD = 2.0
GROUP_SD = 1.0  # how much more a method helps on some groups than on others
GROUP_SIZES = (1, 2, 3, 5, 9)
EIGHT_TASKS = (50, 80, 100, 120, 150, 200, 250, 300)
LEAST_COVERAGE, LEAST_POWER = 0.93, 0.8

Draw = Callable[[np.random.Generator, tuple[int, int]], NDArray[np.float64]]
# What a run's path adds to its score, by task and seed. Each has a mean of zero.
LUCK: dict[str, Draw] = {
    "none": lambda rng, shape: np.zeros(shape),
    "SD 2": lambda rng, shape: rng.normal(0, 0.02, shape),
    "SD 10": lambda rng, shape: rng.normal(0, 0.10, shape),
    "SD 5, shared": lambda rng, shape: np.tile(rng.normal(0, 0.05, shape[1]), (shape[0], 1)),
    "collapse": lambda rng, shape: 0.02 - 0.2 * (rng.random(shape) < 0.1),
}


@attrs.frozen(kw_only=True)
class Scenario:
    """`tasks` has each one's number of samples."""

    tasks: tuple[int, ...] = (200,)
    seeds: int = 5
    luck: str = "SD 2"
    grouped: bool = False
    gain: float = 0.05

    def intervals(self, trials: int) -> Iterator[Interval]:
        rng = np.random.default_rng(0)
        for _ in range(trials):
            luck = LUCK[self.luck](rng, (len(self.tasks), self.seeds))
            scores = np.clip(0.5 + self.gain + luck, 0.001, 0.999)
            tasks = zip(self.tasks, scores, strict=True)
            yield over_samples_and_seeds([self._task(rng, *each) for each in tasks])

    def coverage(self, trials: int) -> float:
        return sum(low <= self.gain <= high for low, high in self.intervals(trials)) / trials

    def power(self, trials: int) -> float:
        return sum(verdict(each) == "better" for each in self.intervals(trials)) / trials

    def _task(self, rng: np.random.Generator, n: int, scores: NDArray[np.float64]) -> Estimate:
        sizes = np.resize(GROUP_SIZES if self.grouped else 1, n)
        group = np.repeat(np.arange(n), sizes)[:n]
        group_sd = GROUP_SD if self.grouped else 0.0
        ease, help_ = rng.normal(0, EASE_SD, n)[group], rng.normal(0, group_sd, n)[group]
        baseline = (ease + rng.normal(size=n) > 0).astype(float)
        scale, ids = math.hypot(EASE_SD, group_sd, 1), list(map(str, range(n)))
        differences = []
        for score in scores:
            solved = ease + help_ + scale * NormalDist().inv_cdf(score) + rng.normal(size=n) > 0
            differences.append(dict(zip(ids, (solved - baseline).tolist(), strict=True)))
        return estimate(differences, dict(zip(ids, map(str, group.tolist()), strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print("| Tasks | Seeds | Groups | " + " | ".join(LUCK) + " |")
    print("|--:|--:|---|" + "--:|" * len(LUCK))
    worst = 1.0
    for tasks, seeds, grouped in itertools.product([(200,), EIGHT_TASKS], [3, 5], [False, True]):
        scenarios = (Scenario(tasks=tasks, seeds=seeds, grouped=grouped, luck=x) for x in LUCK)
        covered = [each.coverage(trials) for each in scenarios]
        worst = min(worst, *covered)
        figures = " | ".join(f"{each:.1%}" for each in covered)
        print(f"| {len(tasks)} | {seeds} | {'yes' if grouped else 'no'} | {figures} |", flush=True)
    power = Scenario(gain=0.1).power(trials)
    print(f"\nThe lowest coverage is {worst:.1%}. The target is {LEAST_COVERAGE:.0%}.")
    print(f"A gain of 10 points is found {power:.1%} of the time. The target is {LEAST_POWER:.0%}.")
    for samples, seeds in itertools.product([48, 200, 1000], [3, 5]):
        gain = detectable(samples, seeds).gain or 0.0
        found = Scenario(tasks=(samples,), seeds=seeds, gain=gain).power(trials)
        print(f"--dry-run, {samples} samples, {seeds} seeds: {gain:.1%}, found {found:.1%}.")
    return int(worst < LEAST_COVERAGE or power < LEAST_POWER)


if __name__ == "__main__":
    sys.exit(main())
