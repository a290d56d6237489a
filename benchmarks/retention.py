"""Simulate how often a method that forgets nothing gets a verdict on its retention, and how often a
real loss is found.

A retest is solved if its ease, the state's skill and some noise add up to more than zero. Just
after their periods, 60% are. All seeds share the retests. No model is involved.
"""

import argparse
import itertools
import math
import sys
from statistics import NormalDist

import attrs
import numpy as np
from numpy.typing import NDArray

import acebench
from acebench.results.retention import Retested, retention
from acebench.results.verdicts import PairedTest, Scores

FIRST_SCORE = 0.6
MOST_FALSE = 0.05
SIZES = (6, 12, 48, 200)


@attrs.frozen(kw_only=True)
class Scenario:
    """With an `ease` of zero, every answer is a fresh toss. `luck` is the SD of a state's score.

    The server spoils a share of the retests at the end. One state in ten `collapses`: it loses that
    much, and the others make up for it.
    """

    ease: float = 2.0
    luck: float = 0.0
    spoilt: float = 0.0
    collapses: float = 0.0

    def verdicts(self, retests: int, seeds: int, loss: float, trials: int) -> list[str | None]:
        rng = np.random.default_rng(0)
        tasks = [acebench.Task(id=str(n), input="") for n in range(retests)]
        test = PairedTest([acebench.Sample(task=task, label="") for task in tasks])
        verdicts: list[str | None] = []
        for _ in range(trials):
            ease = rng.normal(0, self.ease, retests)
            runs = [self._run(rng, ease, loss) for _ in range(seeds)]
            verdicts.append(retention(test, runs).retention_verdict)
        return verdicts

    def false(self, retests: int, seeds: int, trials: int) -> float:
        verdicts = self.verdicts(retests, seeds, 0, trials)
        return (verdicts.count("better") + verdicts.count("worse")) / trials

    def found(self, retests: int, seeds: int, loss: float, trials: int) -> float:
        return self.verdicts(retests, seeds, loss, trials).count("worse") / trials

    def _run(self, rng: np.random.Generator, ease: NDArray[np.float64], loss: float) -> Retested:
        collapse = self.collapses * (0.1 - (rng.random() < 0.1))
        first = self._scores(rng, ease, FIRST_SCORE, 0)
        last = self._scores(rng, ease, FIRST_SCORE - loss + collapse, self.spoilt)
        return Retested(first=first, last=last, baseline=first)

    def _scores(
        self, rng: np.random.Generator, ease: NDArray[np.float64], mean: float, spoilt: float
    ) -> Scores:
        score = float(np.clip(rng.normal(mean, self.luck), 0.001, 0.999))
        skill = math.hypot(self.ease, 1) * NormalDist().inv_cdf(score)
        failed = rng.random(len(ease)) < spoilt
        solved = (ease + skill + rng.normal(size=len(ease)) > 0) & ~failed
        settled = frozenset(map(str, np.flatnonzero(failed)))
        by_task = {str(n): float(is_solved) for n, is_solved in enumerate(solved)}
        return Scores(by_task=by_task, failed=settled, settled=settled)


SCENARIOS = {
    "No luck": Scenario(),
    "Every answer a toss": Scenario(ease=0),
    "Luck of SD 2": Scenario(luck=0.02),
    "Luck of SD 10": Scenario(luck=0.1),
    "Tosses, and luck of SD 10": Scenario(ease=0, luck=0.1),
    "One state in ten loses 20 points": Scenario(collapses=0.2),
    "The server spoils 30% at the end": Scenario(spoilt=0.3),
}


def print_row(name: str, rates: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    sizes = " | ".join(f"{size} retests" for size in SIZES)
    print(f"| No true loss | {sizes} | 48, five seeds | 48, one run |\n|---|{'--:|' * 6}")
    worst = 0.0
    for name, scenario in SCENARIOS.items():
        rates = [scenario.false(size, 3, trials) for size in SIZES]
        rates.append(scenario.false(48, 5, trials))
        worst = max(worst, *rates)
        print_row(name, [*rates, scenario.false(48, 1, trials)])
    print(f"\nOver seeds, {worst:.1%} at most are false. The target is under {MOST_FALSE:.0%}.")
    print(f"\n| True loss | Seeds | {sizes} |\n|---|{'--:|' * 5}")
    for loss, seeds in itertools.product((0.1, 0.2, 0.4), (3, 5)):
        rates = [Scenario(luck=0.02).found(size, seeds, loss, trials) for size in SIZES]
        print_row(f"{100 * loss:.0f} points | {seeds}", rates)
    return int(worst >= MOST_FALSE)


if __name__ == "__main__":
    sys.exit(main())
