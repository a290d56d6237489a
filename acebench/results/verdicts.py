"""When one set of scores may be called better than another. See "Verdicts" in the protocol."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Literal

import attrs

from acebench.contracts import Sample
from acebench.results.stats import (
    ALPHA,
    ByTask,
    Estimate,
    Interval,
    Verdict,
    estimate,
    interval,
    over_samples_and_seeds,
    verdict,
)
from acebench.runlog.config import ConstantAnswer

Cause = Literal["constant answer", "repeated inputs"]


@attrs.frozen(kw_only=True)
class Constant:
    """The best constant answer, and its mean score."""

    answer: str
    score: float


@attrs.frozen(kw_only=True)
class Scores:
    """One cell's scores. `fresh` is None if the cell met no input twice.

    Otherwise it has an entry for each input that was new to the cell: from a task that stands for
    that input in every seed, to the task in which this cell first met it.
    """

    by_task: ByTask
    fresh: Mapping[str, str] | None = None


@attrs.frozen(kw_only=True)
class Judgement:
    """`cause` says why a gain whose interval is above zero is still not `better`."""

    gain: float | None = None
    interval: Interval | None = None
    verdict: Verdict | None = None
    cause: Cause | None = None


def groups_of(samples: Sequence[Sample]) -> dict[str, str]:
    """By task id, the independent unit that it belongs to."""
    return {s.task.id: s.task.id if s.group is None else s.group for s in samples}


class Judge:
    """Compares cells that were scored on these samples."""

    def __init__(self, samples: Sequence[Sample], constant: ConstantAnswer | None = None) -> None:
        self.groups = groups_of(samples)
        earned = constant.scores if constant else {}
        self.constant_scores = {task: earned.get(task, 0.0) for task in self.groups}
        self.constant: Constant | None = None
        if constant and samples:
            score = fmean(self.constant_scores.values())
            self.constant = Constant(answer=constant.answer, score=score)

    def judge(
        self, ours: Sequence[Scores], theirs: Sequence[Scores], alpha: float = ALPHA
    ) -> Judgement:
        """Each side has a cell for each seed. `alpha` is the level of the verdict alone."""
        return judge_together([Matched(self, ours, theirs)], alpha)


@attrs.frozen
class Matched:
    """Two sides on one dataset, each with a cell for each seed."""

    judge: Judge
    ours: Sequence[Scores]
    theirs: Sequence[Scores]

    @property
    def pairs(self) -> list[tuple[Scores, Scores]]:
        return list(zip(self.ours, self.theirs, strict=True))

    def differences(self) -> list[ByTask]:
        return [_minus(ours.by_task, theirs.by_task) for ours, theirs in self.pairs]

    def above_constant(self) -> list[ByTask]:
        return [_minus(ours.by_task, self.judge.constant_scores) for ours in self.ours]

    def on_fresh_inputs(self) -> list[ByTask]:
        """For each seed, the differences where our cell first met each input."""
        by_seed = []
        for ours, theirs in self.pairs:
            met = {task: task for task in ours.by_task} if ours.fresh is None else ours.fresh
            by_seed.append({key: ours.by_task[t] - theirs.by_task[t] for key, t in met.items()})
        return [{k: v for k, v in one.items() if all(k in d for d in by_seed)} for one in by_seed]


def judge_together(datasets: Sequence[Matched], alpha: float = ALPHA) -> Judgement:
    """The datasets weigh the same. Several of them need three seeds, and as many in each."""
    found = [estimate(each.differences(), each.judge.groups) for each in datasets]
    said = verdict(_interval(found, alpha))
    cause = _cause(datasets) if said == "better" else None
    return Judgement(
        gain=fmean(each.mean for each in found),
        interval=_interval(found),
        verdict="no clear difference" if cause else said,
        cause=cause,
    )


def _interval(found: Sequence[Estimate], alpha: float = ALPHA) -> Interval:
    return over_samples_and_seeds(found, alpha) if found[1:] else interval(found[0], alpha)


def _cause(datasets: Sequence[Matched]) -> Cause | None:
    has_constant = any(each.judge.constant for each in datasets)
    if has_constant and not _is_clear(datasets, Matched.above_constant):
        return "constant answer"
    has_repeats = any(ours.fresh is not None for each in datasets for ours in each.ours)
    if has_repeats and not _is_clear(datasets, Matched.on_fresh_inputs):
        return "repeated inputs"
    return None


def _is_clear(datasets: Sequence[Matched], differences: Callable[[Matched], list[ByTask]]) -> bool:
    measured = [(differences(each), each.judge.groups) for each in datasets]
    found = [estimate(by_seed, groups) for by_seed, groups in measured if by_seed[0]]
    return bool(found) and verdict(_interval(found)) == "better"


def _minus(ours: ByTask, theirs: ByTask) -> dict[str, float]:
    return {task: score - theirs[task] for task, score in ours.items()}
