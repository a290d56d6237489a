"""Paired gains with a 95% interval, clustered by group. `docs/reports.md` gives the reasoning."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "no clear difference"]

# Five groups all fall the same way by chance one time in 16, which is more than 5%.
MIN_GROUPS = 6
# Student's 97.5% point, as a series in 1 / degrees of freedom (Abramowitz and Stegun, 26.7.5).
_T_SERIES = (1.959964, 2.372271, 2.822499, 2.555850, 1.589534)
_T_ONE_DEGREE = 12.706205
# If no sample in n differs, up to -ln(0.025) in n still may. This many squares give that width.
_LEAST_SQUARES = (math.log(0.025) / _T_SERIES[0]) ** 2


def paired_gain(
    scores: Mapping[str, float], reference: Mapping[str, float], groups: Mapping[str, str]
) -> tuple[float, Interval]:
    """The mean difference over the same tasks, and its interval. All three are keyed by task id."""
    clusters: defaultdict[str, list[float]] = defaultdict(list)
    for task, score in scores.items():
        clusters[groups[task]].append(score - reference[task])
    n = len(scores)
    gain = math.fsum(map(math.fsum, clusters.values())) / n
    if len(clusters) < 2:
        return gain, (-1.0, 1.0)
    squares = math.fsum(
        (math.fsum(each) - gain * len(each)) ** 2 / (1 - len(each) / n)
        for each in clusters.values()
    )
    # Half a win and half a loss, so that samples which happen to agree still leave some doubt.
    largest = max(abs(difference) for each in clusters.values() for difference in each) or 1.0
    shares = [len(each) / n for each in clusters.values()]
    half = (
        _t(_degrees(shares)) * math.sqrt(max(squares + largest**2, _LEAST_SQUARES * largest**2)) / n
    )
    low, high = max(-1.0, gain - half), min(1.0, gain + half)
    if len(clusters) < MIN_GROUPS:
        low, high = min(low, 0.0), max(high, 0.0)
    return gain, (low, high)


def verdict(interval: Interval) -> Verdict:
    low, high = interval
    if low > 0:
        return "better"
    return "worse" if high < 0 else "no clear difference"


def _degrees(shares: list[float]) -> float:
    """Satterthwaite's degrees of freedom: groups less one, or fewer if their sizes differ."""
    terms = [share**2 / (1 - share) for share in shares]
    across = math.fsum(terms) ** 2 - math.fsum(term**2 for term in terms)
    return 1 / (math.fsum(share**2 for share in shares) + across)


def _t(degrees: float) -> float:
    if degrees < 1.9:  # the series falls short here
        return _T_ONE_DEGREE
    return math.fsum(term / degrees**power for power, term in enumerate(_T_SERIES))
