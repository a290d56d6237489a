"""The regression gate: later runs are held to the first."""

import itertools
import math
from collections.abc import Iterator, Sequence

import attrs

from acebench.errors import UsageError
from acebench.results.comparisons import Comparison, comparison, judged, shared_seeds
from acebench.results.entries import Entry, Listed
from acebench.results.marks import disqualifying
from acebench.text import tagged

_SLACK = 1e-9  # so that a drop of exactly the limit passes


@attrs.frozen(kw_only=True)
class Gate:
    """Both limits are shares: 0.02 is two points of score, and 0.2 is a fifth more cost."""

    max_drop: float | None = None
    max_cost_increase: float | None = None

    def __attrs_post_init__(self) -> None:
        if not 0 <= (self.max_drop or 0) < 1:
            raise UsageError("--max-drop is a share from 0 to below 1: 0.02 allows two points.")
        if not 0 <= (self.max_cost_increase or 0) < math.inf:
            raise UsageError("--max-cost-increase is a share, 0 or more: 0.2 allows a fifth more.")

    @property
    def has_limits(self) -> bool:
        return self.max_drop is not None or self.max_cost_increase is not None

    def check(
        self, entries: Sequence[Listed], runs: Sequence[str]
    ) -> tuple[list[Comparison], list[str]]:
        """Each later entry against its counterpart, and the regressions among them."""
        changes, regressions = [], []
        for old, new, run in _counterparts(entries, runs) if self.has_limits else ():
            faults = self._faults(old.entry, new.entry) if new else ["has no result to compare"]
            name = tagged(old.entry.label, old.entry.feedback)
            regressions += [f"{name} {fault} in {run}." for fault in faults]
            if new and shared_seeds(pair := (new.contender, old.contender)):
                changes.append(comparison(pair, judged(old.judge, pair), old.entry.feedback, 1))
        return changes, regressions

    def _faults(self, old: Entry, new: Entry) -> Iterator[str]:
        if self.max_drop is not None and old.score - new.score > self.max_drop + _SLACK:
            yield f"fell from {old.score:.1%} to {new.score:.1%}"
        if self.max_cost_increase is None:
            return
        costs = {"tokens": (old.tokens, new.tokens)} if old.tokens else {}
        if old.dollars and new.dollars is not None:
            costs = {"dollars": (old.dollars, new.dollars)}
        if old.calls_without_usage or new.calls_without_usage or not costs:
            costs["calls"] = old.calls, new.calls  # unknown is not zero
        for unit, (before, after) in costs.items():
            if after > before * (1 + self.max_cost_increase + _SLACK):
                yield f"rose from {before:,.7g} to {after:,.7g} {unit}"


def _counterparts(
    entries: Sequence[Listed], runs: Sequence[str]
) -> list[tuple[Listed, Listed | None, str]]:
    """For each later run, the reference's entries with their counterparts there."""
    found = []
    for split in dict.fromkeys(each.entry.split for each in entries):
        in_split = [each for each in entries if each.entry.split == split]
        by_run = ([each for each in in_split if each.entry.run == run] for run in runs)
        reference, *later_runs = filter(None, by_run)
        methods = [e for e in reference if e.entry.feedback and not disqualifying(e.entry.marks)]
        for later, old in itertools.product(later_runs, methods or reference):
            found.append((old, _counterpart(old.entry, reference, later), later[0].entry.run))
    if not found:
        raise UsageError(
            "--max-drop and --max-cost-increase need two runs: the reference, then the new one."
        )
    return found


def _counterpart(old: Entry, reference: Sequence[Listed], later: Sequence[Listed]) -> Listed | None:
    """The entry of the same name; or, where each run has just one, that one.

    A disqualified entry cannot stand in for a clean one, even of the same name.
    """
    olds, news = (
        [each for each in side if each.entry.board == old.board] for side in (reference, later)
    )
    alike = [each for each in news if disqualifying(each.entry.marks) == disqualifying(old.marks)]
    if len(olds) == len(news) == 1 and alike:
        return alike[0]
    return next((each for each in alike if each.entry.label == old.label), None)
