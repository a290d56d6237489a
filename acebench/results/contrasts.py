"""One method minus another, paired by task, sample and seed."""

import itertools
from collections.abc import Sequence

import attrs

from acebench.results.methods import MethodResult
from acebench.results.stats import ALPHA, MIN_SEEDS
from acebench.results.verdicts import Judgement, Matched, judge_together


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
    count: int

    @property
    def judgement(self) -> Judgement:
        """The statement about the methods. Under three seeds, it has only the difference."""
        return self.of_runs if self.seeds >= MIN_SEEDS else Judgement(gain=self.of_runs.gain)


def every_pair(best_first: Sequence[MethodResult]) -> list[Contrast]:
    """Each two that share a seed on every task, with Holm's correction. All have finished.

    Each difference that is clear eases the level for the rest.
    """
    matched = {pair: _matched(*pair) for pair in itertools.combinations(best_first, 2)}
    pairs = [pair for pair, tasks in matched.items() if all(task.ours for task in tasks)]
    judgements: dict[tuple[MethodResult, MethodResult], Judgement] = {}
    undecided = pairs
    while undecided:
        alpha = ALPHA / len(undecided)
        judgements |= {pair: judge_together(matched[pair], alpha) for pair in undecided}
        unclear = [p for p in undecided if judgements[p].verdict not in ("better", "worse")]
        if len(unclear) == len(undecided):
            break
        undecided = unclear
    return [
        Contrast(
            first=first,
            second=second,
            seeds=min(first.seeds, second.seeds, *(len(t.ours) for t in matched[first, second])),
            of_runs=judgements[first, second],
            count=len(pairs),
        )
        for first, second in pairs
    ]


def _matched(first: MethodResult, second: MethodResult) -> list[Matched]:
    return [first.by_task[name].against(second.by_task[name]) for name in first.tasks]
