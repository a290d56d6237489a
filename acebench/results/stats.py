"""Paired gains and their intervals. "Verdicts" in `specs/protocol.md` states the formulas."""

import functools
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, TypeVar

import attrs

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "no clear difference"]
ByTask = Mapping[str, float]
K = TypeVar("K")

ALPHA = 0.05
LEAST_P = 1e-9
_HALVINGS = 22  # for five digits of a p-value
MIN_SEEDS = 3
# Five groups all fall the same way by chance one time in 16, which is more than 5%.
MIN_GROUPS = 6
# If no sample in n differs, up to -ln(0.025) in n still may. This many squares give that width.
_LEAST_SQUARES = (math.log(0.025) / statistics.NormalDist().inv_cdf(0.975)) ** 2


@attrs.frozen(kw_only=True)
class Estimate:
    """One dataset's mean difference, its `variance` over samples, and its mean in each seed.

    Its `inputs` tell how far another dataset asks the same things.
    """

    mean: float
    variance: float
    degrees: float
    groups: int
    by_seed: tuple[float, ...]
    inputs: frozenset[str] = frozenset()


def estimate(differences: Sequence[ByTask], groups: Mapping[str, str]) -> Estimate:
    """From each seed's paired differences. Seeds share their samples, so they are averaged."""
    clusters: defaultdict[str, list[float]] = defaultdict(list)
    for task in differences[0]:
        clusters[groups[task]].append(math.fsum(d[task] for d in differences) / len(differences))
    n = len(differences[0])
    mean = math.fsum(map(math.fsum, clusters.values())) / n
    by_seed = tuple(statistics.fmean(each.values()) for each in differences)
    if len(clusters) < 2:
        return Estimate(mean=mean, variance=1.0, degrees=1.0, groups=1, by_seed=by_seed)
    squares = math.fsum(
        (math.fsum(each) - mean * len(each)) ** 2 / (1 - len(each) / n)
        for each in clusters.values()
    )
    # Half a win and half a loss, so that samples which happen to agree still leave some doubt.
    largest = max(abs(difference) for each in clusters.values() for difference in each) or 1.0
    return Estimate(
        mean=mean,
        variance=max(squares + largest**2, _LEAST_SQUARES * largest**2) / n**2,
        degrees=_degrees([len(each) / n for each in clusters.values()]),
        groups=len(clusters),
        by_seed=by_seed,
    )


def interval(found: Estimate, alpha: float = ALPHA) -> Interval:
    """That of the method if there are seeds enough, and otherwise that of these very runs."""
    if len(found.by_seed) >= MIN_SEEDS:
        return over_samples_and_seeds([found], alpha)
    return over_samples(found, alpha)


def over_samples(found: Estimate, alpha: float = ALPHA) -> Interval:
    """The interval of these very runs: it leaves out how much another seed would differ."""
    half = student(found.degrees, alpha) * math.sqrt(found.variance)
    return _around(found.mean, half, found.groups)


def over_samples_and_seeds(datasets: Sequence[Estimate], alpha: float = ALPHA) -> Interval:
    """The interval of a method's mean gain. The datasets weigh the same."""
    variance = math.fsum(each.variance for each in datasets)
    degrees = variance**2 / math.fsum(each.variance**2 / each.degrees for each in datasets)
    variance += 2 * math.fsum(itertools.starmap(_covariance, itertools.combinations(datasets, 2)))
    by_samples = student(degrees, alpha) * math.sqrt(variance) / len(datasets)
    by_seeds = _over_seeds([dataset.by_seed for dataset in datasets], alpha)
    mean = statistics.fmean(each.mean for each in datasets)
    return _around(mean, math.hypot(by_samples, by_seeds), sum(each.groups for each in datasets))


def _covariance(one: Estimate, other: Estimate) -> float:
    """An input that both have, as a mix and its part do, is taken to err alike in both."""
    shared = len(one.inputs & other.inputs)
    correlation = shared / math.sqrt(len(one.inputs) * len(other.inputs)) if shared else 0.0
    return correlation * math.sqrt(one.variance * other.variance)


def _over_seeds(gains_by_dataset: Sequence[Sequence[float]], alpha: float) -> float:
    """The half-width that the seeds add. Unequal numbers of them are taken to err together."""
    if len({len(gains) for gains in gains_by_dataset}) > 1:
        return statistics.fmean(_over_seeds([gains], alpha) for gains in gains_by_dataset)
    gains = [statistics.fmean(seed) for seed in zip(*gains_by_dataset, strict=True)]
    return student(len(gains) - 1, alpha) * statistics.stdev(gains) / math.sqrt(len(gains))


def verdict(bounds: Interval) -> Verdict:
    low, high = bounds
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no clear difference"


def p_value(interval_at: Callable[[float], Interval]) -> float:
    """The lowest level at which an interval leaves out zero, so the two always agree."""
    low, high = math.log(LEAST_P), 0.0
    if verdict(interval_at(0.999)) == "no clear difference":
        return 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if verdict(interval_at(math.exp(middle))) == "no clear difference":
            low = middle
        else:
            high = middle
    return math.exp(low)


def holm(p_values: Mapping[K, float]) -> dict[K, float]:
    """Each adjusted for the number of them all."""
    adjusted = {}
    highest = 0.0
    for place, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, p_values[key] * (len(p_values) - place))
        adjusted[key] = min(highest, 1.0)
    return adjusted


@functools.lru_cache(maxsize=1024)
def student(degrees: float, alpha: float = ALPHA) -> float:
    """The t that is passed, one way or the other, with probability `alpha`."""
    from scipy.special import stdtrit  # slow to import

    return float(stdtrit(degrees, 1 - alpha / 2))


def _around(mean: float, half: float, groups: int) -> Interval:
    low, high = max(-1.0, mean - half), min(1.0, mean + half)
    return (min(low, 0.0), max(high, 0.0)) if groups < MIN_GROUPS else (low, high)


def _degrees(shares: list[float]) -> float:
    """Satterthwaite's degrees of freedom: groups less one, or fewer if their sizes differ."""
    terms = [share**2 / (1 - share) for share in shares]
    across = math.fsum(terms) ** 2 - math.fsum(term**2 for term in terms)
    return 1 / (math.fsum(share**2 for share in shares) + across)
