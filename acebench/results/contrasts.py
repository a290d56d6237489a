"""One method minus another, paired by task, sample and seed."""

import itertools
from collections.abc import Sequence

import attrs

from acebench.results.methods import MethodResult
from acebench.results.stats import MIN_SEEDS
from acebench.results.verdicts import Judgement, Matched, Significance, judge_together, significance


@attrs.frozen(kw_only=True)
class Contrast:
    """`first` minus `second`, on the `seeds` that both have.

    `of_runs` has a plain 95% interval, and a verdict that is corrected for `count` comparisons.
    Under three seeds, it speaks only of these very runs.
    """

    first: MethodResult
    second: MethodResult
    seeds: int
    of_runs: Judgement
    significance: Significance
    count: int

    @property
    def judgement(self) -> Judgement:
        """The statement about the methods. Under three seeds, it has only the difference."""
        return self.of_runs if self.seeds >= MIN_SEEDS else Judgement(gain=self.of_runs.gain)


def every_pair(best_first: Sequence[MethodResult]) -> list[Contrast]:
    """Each two that share a seed on every task, with Holm's correction. All have finished."""
    matched = {pair: _matched(*pair) for pair in itertools.combinations(best_first, 2)}
    tests = {
        pair: (tasks, judge_together(tasks))
        for pair, tasks in matched.items()
        if all(task.ours for task in tasks)
    }
    contrasts = []
    for (first, second), corrected in significance(tests).items():
        tasks, judgement = tests[first, second]
        if judgement.verdict in ("better", "worse") and not corrected.is_clear:
            judgement = attrs.evolve(
                judgement, verdict="no clear difference", cause="multiple comparisons"
            )
        seeds = min(first.seeds, second.seeds, *(len(task.ours) for task in tasks))
        contrast = Contrast(
            first=first,
            second=second,
            seeds=seeds,
            of_runs=judgement,
            significance=corrected if seeds >= MIN_SEEDS else Significance(),
            count=len(tests),
        )
        contrasts.append(contrast)
    return contrasts


def _matched(first: MethodResult, second: MethodResult) -> list[Matched]:
    return [first.by_task[name].against(second.by_task[name]) for name in first.tasks]
