"""The periods of a split, in their order (ORDER-2), and what a dataset must give for them."""

import re
from collections.abc import Iterable, Sequence

from acebench.contracts import Sample
from acebench.errors import UsageError

MAX_PERIODS = 1000

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def periods_of(samples: Iterable[Sample]) -> tuple[str, ...]:
    """Ascending if all are numbers, and otherwise as they first appear."""
    periods = dict.fromkeys(sample.period for sample in samples if sample.period is not None)
    if all(map(_NUMBER.fullmatch, periods)):
        return tuple(sorted(periods, key=lambda period: (float(period), period)))
    return tuple(periods)


def checked_periods(dataset: str, split: str, samples: Sequence[Sample]) -> tuple[str, ...]:
    periods = periods_of(samples)
    if (periods or split == "retest") and any(sample.period is None for sample in samples):
        raise UsageError(f"Some {split} samples of {dataset} have no period. Give each one.")
    if len(periods) > MAX_PERIODS:
        raise UsageError(
            f"The {split} split of {dataset} has {len(periods):,} periods, and may have "
            f"{MAX_PERIODS:,}. Group them, as by month."
        )
    return periods


def retest_periods(
    dataset: str, retests: Sequence[Sample], scored: Sequence[str]
) -> tuple[str, ...]:
    """In the order of the `scored` split's."""
    periods = set(checked_periods(dataset, "retest", retests))
    if others := periods - set(scored):
        raise UsageError(
            f"A retest of {dataset} has the period {min(others)!r:.60}, which no scored sample has."
        )
    for sample in filter(has_changed, retests):
        raise UsageError(
            f"The retest {sample.task.input!r:.60} of {dataset} has a former label. Retest only "
            "rules that never change, or revising one would count as forgetting."
        )
    return tuple(period for period in scored if period in periods)


def has_changed(sample: Sample) -> bool:
    """Whether it had another label under the former rules."""
    was = sample.hidden.get("was")
    return was is not None and str(was) != sample.label
