"""The regression gate: later runs are held to the first."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from acebench.errors import UsageError
from acebench.results.contrasts import Contrast, every_pair
from acebench.results.eligibility import board_of, disqualifying
from acebench.results.methods import MethodResult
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

    def check(self, methods: Sequence[MethodResult]) -> tuple[list[Contrast], list[str]]:
        """Each later method minus its counterpart in the first folder, and the regressions.

        The `methods` are in the order of their folders.
        """
        if not self.has_limits:
            return [], []
        changes: list[Contrast] = []
        regressions = []
        for old, new, folder in _counterparts(methods):
            name = tagged(old.label, old.feedback)
            regressions += [f"{name} {fault} in {folder}." for fault in self._faults(old, new)]
            if new and None not in (new.score, old.score):
                changes += every_pair([new, old])
        return changes, regressions

    def _faults(self, old: MethodResult, new: MethodResult | None) -> Iterator[str]:
        if old.score is None:
            yield f"is unfinished in {old.folder}, and so has no result to compare"
            return
        if new is None or new.score is None:
            yield "has no result to compare"
            return
        if self.max_drop is not None and old.score - new.score > self.max_drop + _SLACK:
            yield f"fell from {old.score:.1%} to {new.score:.1%}"
        if self.max_cost_increase is None:
            return
        was, now = old.cost, new.cost
        costs = {"tokens": (was.tokens, now.tokens)} if was.tokens else {}
        if was.dollars and now.dollars is not None:
            costs = {"dollars": (was.dollars, now.dollars)}
        if was.calls_without_usage or now.calls_without_usage or not costs:
            costs["calls"] = was.calls, now.calls  # unknown is not zero
        for unit, (before, after) in costs.items():
            if after > before * (1 + self.max_cost_increase + _SLACK):
                yield f"rose from {before:,.7g} to {after:,.7g} {unit}"


def _counterparts(
    methods: Sequence[MethodResult],
) -> list[tuple[MethodResult, MethodResult | None, str]]:
    """Each method of the reference, with its counterpart in each later folder, and that folder."""
    by_tasks: defaultdict[object, dict[str, list[MethodResult]]] = defaultdict(dict)
    for method in methods:
        by_tasks[method.tasks].setdefault(method.folder, []).append(method)
    pairs = []
    for by_folder in by_tasks.values():
        reference, *later_folders = by_folder.values()
        rivals = [method for method in reference if method.feedback and not disqualifying(method)]
        for later, old in itertools.product(later_folders, rivals or reference):
            pairs.append((old, _counterpart(old, reference, later), later[0].folder))
    if not pairs:
        raise UsageError(
            "--max-drop and --max-cost-increase need two runs: the reference, then the new one."
        )
    return pairs


def _counterpart(
    old: MethodResult, reference: Sequence[MethodResult], later: Sequence[MethodResult]
) -> MethodResult | None:
    """The method of the same name; or, where each folder has just one, that one.

    A disqualified method cannot stand in for a clean one, even of the same name.
    """
    olds = [method for method in reference if _conditions(method) == _conditions(old)]
    news = [method for method in later if _conditions(method) == _conditions(old)]
    alike = [method for method in news if disqualifying(method) == disqualifying(old)]
    if len(olds) == len(news) == 1 and alike:
        return alike[0]
    return next((method for method in alike if method.label == old.label), None)


def _conditions(method: MethodResult) -> tuple[object, ...]:
    """A new version may be tuned, or start in another way, and is still held to the old."""
    return method.setting, method.feedback, board_of(method).window
