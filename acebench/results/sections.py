"""Scores within the sections of a split: its periods, and the parts of a mix."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import attrs

from acebench.contracts import Sample
from acebench.results.stats import ByTask

# A cell's scores for each seed, and its baseline's. The second is empty if there is no baseline.
Seeds = Sequence[tuple[ByTask, ByTask]]


@attrs.frozen(kw_only=True)
class PeriodResult:
    """The `n` scored samples of one period. The gain is over the baseline, on the same samples."""

    period: str
    n: int
    score: float
    gain: float | None


@attrs.frozen(kw_only=True)
class PartResult:
    """The same for one part of a mix."""

    part: str
    n: int
    score: float
    gain: float | None


def period_of(sample: Sample) -> str | None:
    return sample.period


def sections(
    samples: Iterable[Sample], name_of: Callable[[Sample], str | None]
) -> dict[str, list[Sample]]:
    """By name, in the order in which they first appear."""
    by_name = defaultdict(list)
    for sample in samples:
        if (name := name_of(sample)) is not None:
            by_name[name].append(sample)
    return dict(by_name)


def period_results(periods: dict[str, list[Sample]], seeds: Seeds) -> tuple[PeriodResult, ...]:
    return tuple(
        PeriodResult(period=name, n=len(own), score=_score(own, seeds), gain=_gain(own, seeds))
        for name, own in periods.items()
    )


def part_results(parts: dict[str, list[Sample]], seeds: Seeds) -> tuple[PartResult, ...]:
    return tuple(
        PartResult(part=name, n=len(own), score=_score(own, seeds), gain=_gain(own, seeds))
        for name, own in parts.items()
    )


def _score(samples: Sequence[Sample], seeds: Seeds) -> float:
    return fmean(scores[sample.task.id] for scores, _ in seeds for sample in samples)


def _gain(samples: Sequence[Sample], seeds: Seeds) -> float | None:
    if not all(baseline for _, baseline in seeds):
        return None
    tasks = [sample.task.id for sample in samples]
    return fmean(scores[task] - baseline[task] for scores, baseline in seeds for task in tasks)
