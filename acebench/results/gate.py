"""The regression gate: later runs are held to the first."""

import math
from collections.abc import Iterator, Sequence

import attrs

from acebench.errors import UsageError
from acebench.results.entries import Entry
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

    def regressions(self, entries: Sequence[Entry], runs: Sequence[str]) -> list[str]:
        if not self.has_limits:
            return []
        found: list[str] = []
        compared = False
        for split in dict.fromkeys(entry.split for entry in entries):
            by_run = ([e for e in entries if (e.run, e.split) == (run, split)] for run in runs)
            reference, *later = filter(None, by_run)
            for candidates in later:
                found += self._run_regressions(reference, candidates)
                compared = True
        if not compared:
            raise UsageError("A gate needs two runs: first the reference, then the new one.")
        return found

    def _run_regressions(self, reference: Sequence[Entry], later: Sequence[Entry]) -> Iterator[str]:
        methods = [each for each in reference if each.feedback and not each.disqualified_by]
        for old in methods or reference:
            new = _counterpart(old, reference, later)
            for fault in self._faults(old, new) if new else ["has no result to compare"]:
                yield f"{tagged(old.label, old.feedback)} {fault} in {later[0].run}."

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


def _counterpart(old: Entry, reference: Sequence[Entry], later: Sequence[Entry]) -> Entry | None:
    """The entry of the same name; or, where each run has just one, that one.

    A disqualified entry cannot stand in for a clean one, even of the same name.
    """
    olds, news = ([e for e in each if e.board == old.board] for each in (reference, later))
    alike = [each for each in news if each.disqualified_by == old.disqualified_by]
    if len(olds) == len(news) == 1 and alike:
        return alike[0]
    return next((each for each in alike if each.label == old.label), None)
