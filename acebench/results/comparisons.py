"""One method against another, paired by sample and seed."""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import attrs

from acebench.results.stats import ALPHA, MIN_SEEDS, Interval, Verdict
from acebench.results.verdicts import Cause, Judge, Judgement, Scores

T = TypeVar("T")


@attrs.frozen(kw_only=True, eq=False)
class Contender:
    """A method at one feedback level, with its scores by seed."""

    label: str
    run: str
    scores: Mapping[int | None, Scores]


Pair = tuple[Contender, Contender]


@attrs.frozen(kw_only=True)
class Comparison:
    """`first` minus `second`, on the `seeds` that both have. Under three there is no verdict.

    The interval is a plain 95% one. The verdict is corrected for `count` comparisons.
    """

    first: str
    second: str
    runs: tuple[str, str]
    feedback: str | None
    seeds: int
    difference: float | None
    difference_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    count: int


def shared_seeds(pair: Pair) -> list[int | None]:
    return [seed for seed in pair[0].scores if seed in pair[1].scores]


def judged(judge: Judge, pair: Pair, alpha: float = ALPHA) -> Judgement:
    seeds = shared_seeds(pair)
    ours, theirs = ([side.scores[seed] for seed in seeds] for side in pair)
    return judge.judge(ours, theirs, alpha)


def every_pair(judge: Judge, best_first: Sequence[Contender]) -> dict[Pair, Judgement]:
    pairs = filter(shared_seeds, itertools.combinations(best_first, 2))
    return corrected(pairs, functools.partial(judged, judge))


def corrected(pairs: Iterable[T], judge: Callable[[T, float], Judgement]) -> dict[T, Judgement]:
    """With Holm's correction: each difference that is clear eases the level for the rest."""
    undecided = list(pairs)
    found: dict[T, Judgement] = {}
    while undecided:
        found |= {pair: judge(pair, ALPHA / len(undecided)) for pair in undecided}
        left = [pair for pair in undecided if found[pair].verdict == "no clear difference"]
        if len(left) == len(undecided):
            break
        undecided = left
    return found


def comparison(pair: Pair, found: Judgement, feedback: str | None, count: int) -> Comparison:
    seeds = len(shared_seeds(pair))
    if seeds < MIN_SEEDS:
        found = Judgement(gain=found.gain)
    return Comparison(
        first=pair[0].label,
        second=pair[1].label,
        runs=(pair[0].run, pair[1].run),
        feedback=feedback,
        seeds=seeds,
        difference=found.gain,
        difference_interval=found.interval,
        verdict=found.verdict,
        verdict_cause=found.cause,
        count=count,
    )
