"""Simulate how often a method's interval covers its true gain, how often a gain is found, and how
often an accident earns a verdict.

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

import acebench
from acebench.results.power import detectable, detectable_in_mean
from acebench.results.stats import Estimate, Interval, estimate, over_samples_and_seeds, verdict
from acebench.results.verdicts import (
    Judgement,
    Matched,
    PairedTest,
    Scores,
    judge_together,
)

EASE_SD = 2.0
GROUP_SD = 1.0  # how much more a method helps on some groups than on others
GROUP_SIZES = (1, 2, 3, 5, 9)
EIGHT_TASKS = (50, 80, 100, 120, 150, 200, 250, 300)
CORE = (100, 60, 100, 191, 140, 100, 200, 144, 120)
LEAST_COVERAGE, LEAST_POWER, MOST_FALSE = 0.93, 0.8, 0.05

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


@attrs.frozen(kw_only=True)
class Accident:
    """One task of 200 samples and three seeds, with luck of SD 2. The rest are shares of samples.

    The server fails on the `settled` ones, of the baseline and of the method. Of the baseline's
    right answers, the scorer misses the `unread`. Of everyone's wrong ones, `named` have the label
    in their last sentence. A first context adds `head_start`, and None is no such context.
    """

    settled: tuple[float, float] = (0, 0)
    unread: float = 0
    named: float = 0
    head_start: float | None = None

    def judgements(self, gain: float, trials: int) -> Iterator[Judgement]:
        rng = np.random.default_rng(0)
        tasks = [acebench.Task(id=str(n), input="") for n in range(200)]
        test = PairedTest([acebench.Sample(task=task, label="") for task in tasks])
        for _ in range(trials):
            ease, start = rng.normal(0, EASE_SD, len(tasks)), self.head_start or 0
            baseline = self._cell(rng, ease, 0, self.settled[0], self.unread)
            lifts = start + gain + rng.normal(0, 0.02, 3)
            cells = [self._cell(rng, ease, lift, self.settled[1]) for lift in lifts]
            if self.head_start is not None:
                control = self._cell(rng, ease, start)
                cells = [attrs.evolve(cell, first_state=control) for cell in cells]
            yield judge_together([Matched(test, cells, [baseline] * len(cells))])

    def rates(self, gain: float, trials: int) -> tuple[float, float]:
        """How often the interval alone is clear, and how often a verdict with no cause is given.

        With a true gain, only a verdict in its favour counts.
        """
        wanted = ("better",) if gain else ("better", "worse")
        judged = list(self.judgements(gain, trials))
        alone = sum(verdict(one.interval) in wanted for one in judged if one.interval)
        return alone / trials, sum(j.verdict in wanted and not j.cause for j in judged) / trials

    def _cell(
        self,
        rng: np.random.Generator,
        ease: NDArray[np.float64],
        lift: float,
        settled: float = 0,
        unread: float = 0,
    ) -> Scores:
        def share(chance: float) -> NDArray[np.bool_]:
            return rng.random(len(ease)) < chance

        def tasks(chosen: NDArray[np.bool_]) -> frozenset[str]:
            return frozenset(map(str, np.flatnonzero(chosen)))

        skill = math.hypot(EASE_SD, 1) * NormalDist().inv_cdf(0.5 + lift)
        solved = ease + skill + rng.normal(size=len(ease)) > 0
        failed = share(settled)
        missed = np.where(solved, share(unread), share(self.named)) & ~failed
        scores = solved & ~failed & ~missed
        return Scores(
            by_task={str(n): float(score) for n, score in enumerate(scores)},
            failed=tasks(failed),
            settled=tasks(failed),
            unread=tasks(missed),
        )


ACCIDENTS = {
    "None": Accident(),
    "10% of the baseline's samples settled": Accident(settled=(0.1, 0)),
    "40% of the baseline's samples settled": Accident(settled=(0.4, 0)),
    "40% of the method's samples settled": Accident(settled=(0, 0.4)),
    "5% of every cell's samples settled": Accident(settled=(0.05, 0.05)),
    "30% of the baseline's right answers unread": Accident(unread=0.3),
    "10% of all wrong answers name the label": Accident(named=0.1),
    "A first context that adds nothing": Accident(head_start=0),
    "A head start of 5 points": Accident(head_start=0.05),
    "A head start of 10 points": Accident(head_start=0.1),
    "A head start of 20 points": Accident(head_start=0.2),
}


def print_accidents(trials: int) -> float:
    """Returns the highest rate of false verdicts."""
    print("\n| Accident | False, by the interval | False | Found, by the interval | Found |")
    print("|---|--:|--:|--:|--:|")
    worst = 0.0
    for name, accident in ACCIDENTS.items():
        false, found = accident.rates(0, trials), accident.rates(0.12, trials)
        worst = max(worst, false[1])
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in (*false, *found))} |", flush=True)
    print(f"\nFalse verdicts are {worst:.1%} at most. The target is under {MOST_FALSE:.0%}.")
    return worst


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
    gain = detectable_in_mean([detectable(samples, 3) for samples in CORE]).gain or 0.0
    for luck in ("SD 2", "SD 5, shared"):
        found = Scenario(tasks=CORE, seeds=3, gain=gain, luck=luck).power(trials)
        print(f"--dry-run of core, luck of {luck}: {gain:.1%}, found {found:.1%}.")
    false = print_accidents(trials)
    return int(worst < LEAST_COVERAGE or power < LEAST_POWER or false >= MOST_FALSE)


if __name__ == "__main__":
    sys.exit(main())
