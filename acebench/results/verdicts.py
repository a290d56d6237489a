"""When one set of scores may be called better than another. See "Verdicts" in the protocol."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Literal

import attrs

from acebench.contracts import Sample
from acebench.results.stats import ALPHA, ByTask, Interval, Verdict, estimate, interval, verdict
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
        self._constant_scores = {task: earned.get(task, 0.0) for task in self.groups}
        self.constant: Constant | None = None
        if constant and samples:
            score = fmean(self._constant_scores.values())
            self.constant = Constant(answer=constant.answer, score=score)

    def judge(
        self, ours: Sequence[Scores], theirs: Sequence[Scores], alpha: float = ALPHA
    ) -> Judgement:
        """Each side has a cell for each seed. `alpha` is the level of the verdict alone."""
        pairs = list(zip(ours, theirs, strict=True))
        found = estimate([_minus(a.by_task, b.by_task) for a, b in pairs], self.groups)
        said = verdict(interval(found, alpha))
        cause = self._cause(pairs) if said == "better" else None
        return Judgement(
            gain=found.mean,
            interval=interval(found),
            verdict="no clear difference" if cause else said,
            cause=cause,
        )

    def _cause(self, pairs: Sequence[tuple[Scores, Scores]]) -> Cause | None:
        above_constant = [_minus(ours.by_task, self._constant_scores) for ours, _ in pairs]
        if self.constant and not self._is_clear(above_constant):
            return "constant answer"
        has_repeats = any(ours.fresh is not None for ours, _ in pairs)
        if has_repeats and not self._is_clear(_on_fresh_inputs(pairs)):
            return "repeated inputs"
        return None

    def _is_clear(self, differences: Sequence[ByTask]) -> bool:
        if not differences[0]:
            return False
        return verdict(interval(estimate(differences, self.groups))) == "better"


def _minus(ours: ByTask, theirs: ByTask) -> dict[str, float]:
    return {task: score - theirs[task] for task, score in ours.items()}


def _on_fresh_inputs(pairs: Sequence[tuple[Scores, Scores]]) -> list[ByTask]:
    """For each seed, the differences where our cell first met each input."""
    by_seed = []
    for ours, theirs in pairs:
        met = {task: task for task in ours.by_task} if ours.fresh is None else ours.fresh
        by_seed.append({key: ours.by_task[t] - theirs.by_task[t] for key, t in met.items()})
    return [{k: v for k, v in each.items() if all(k in d for d in by_seed)} for each in by_seed]
