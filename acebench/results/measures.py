"""What the field reports beside a mean gain."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import attrs

from acebench.results.retention import Retention
from acebench.results.revision import Revision
from acebench.results.stats import ByTask
from acebench.results.verdicts import Scores
from acebench.runlog.cost import Cost, earning, earning_tokens


@attrs.frozen(kw_only=True)
class Paired:
    """A cell beside its baseline. `order` has the task ids as the cell met them."""

    order: Sequence[str]
    scores: Scores
    baseline: ByTask
    cost: Cost
    baseline_cost: Cost

    def gains(self, tasks: Iterable[str]) -> list[float]:
        return [self.scores.by_task[task] - self.baseline[task] for task in tasks]

    @property
    def last_third(self) -> Sequence[str]:
        return self.order[len(self.order) * 2 // 3 :]

    @property
    def repeats(self) -> list[str]:
        fresh = set(self.fresh)
        return [task for task in self.order if task not in fresh]

    @property
    def fresh(self) -> Iterable[str]:
        return self.order if self.scores.fresh is None else self.scores.fresh.values()


@attrs.frozen(kw_only=True)
class Measures(Retention, Revision):
    """Means over seeds, against the baseline. `won`, `lost` and `repeats` count samples.

    The figures for each point are None without a gain, and the tokens also if usage is unknown.
    `repeats` are samples whose input the cell had met before. With none, the split gains are None.
    `headroom` is the gain as a share of what the baseline left to gain, if it left anything.
    """

    last_third_score: float
    last_third_gain: float
    won: float
    lost: float
    extra_tokens_per_point: float | None
    extra_rollouts_per_point: float | None
    repeats: float
    gain_on_fresh: float | None
    gain_on_repeats: float | None
    headroom: float | None

    def without_verdict(self) -> "Measures":
        return attrs.evolve(
            self, retention_interval=None, retention_verdict=None, retention_cause=None
        )


def measures(seeds: Sequence[Paired], retention: Retention, revision: Revision) -> Measures:
    gains = [gain for each in seeds for gain in each.gains(each.order)]
    on_repeats = [gain for each in seeds for gain in each.gains(each.repeats)]
    on_fresh = [gain for each in seeds for gain in each.gains(each.fresh)]
    points = 100 * fmean(gains)
    tokens = fmean(earning_tokens(each.cost) - earning_tokens(each.baseline_cost) for each in seeds)
    rollouts = fmean(_rollouts(each.cost) - _rollouts(each.baseline_cost) for each in seeds)
    unknown = any(s.cost.calls_without_usage or s.baseline_cost.calls_without_usage for s in seeds)
    left = 1 - fmean(score for seed in seeds for score in seed.baseline.values())
    return Measures(
        **attrs.asdict(retention, recurse=False),
        **attrs.asdict(revision),
        headroom=fmean(gains) / left if left > 0 else None,
        last_third_score=fmean(s.scores.by_task[task] for s in seeds for task in s.last_third),
        last_third_gain=fmean(gain for s in seeds for gain in s.gains(s.last_third)),
        won=sum(gain > 0 for gain in gains) / len(seeds),
        lost=sum(gain < 0 for gain in gains) / len(seeds),
        extra_tokens_per_point=tokens / points if points > 0 and not unknown else None,
        extra_rollouts_per_point=rollouts / points if points > 0 else None,
        repeats=len(on_repeats) / len(seeds),
        gain_on_fresh=fmean(on_fresh) if on_repeats and on_fresh else None,
        gain_on_repeats=fmean(on_repeats) if on_repeats else None,
    )


def _rollouts(cost: Cost) -> int:
    return sum(stage.rollouts for stage in earning(cost))
