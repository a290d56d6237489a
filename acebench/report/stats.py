"""Paired gains with a 95% interval, clustered by group."""

import math
from collections import defaultdict
from collections.abc import Mapping

_Z = 1.959964


def paired_gain(
    scores: Mapping[str, float], reference: Mapping[str, float], groups: Mapping[str, str]
) -> tuple[float, tuple[float, float]]:
    """The mean difference over the same tasks, and its interval. All three are keyed by task id.

    Half a win and half a loss are added to the variance, so that a few samples which happen to
    agree do not give an interval of no width.
    """
    n = len(scores)
    clusters: defaultdict[str, list[float]] = defaultdict(list)
    for task, score in scores.items():
        clusters[groups[task]].append(score - reference[task])
    gain, k = math.fsum(map(math.fsum, clusters.values())) / n, len(clusters)
    if k < 2:
        return gain, (-1.0, 1.0)
    squares = math.fsum((math.fsum(each) - gain * len(each)) ** 2 for each in clusters.values())
    error = math.sqrt((squares + (n / k) ** 2) * k / (k - 1)) / n
    half = (_Z + (_Z**3 + _Z) / (4 * (k - 1))) * error
    return gain, (max(-1.0, gain - half), min(1.0, gain + half))
