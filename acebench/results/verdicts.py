"""When one set of scores may be called better than another. See "Verdicts" in the protocol."""

import functools
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Literal

import attrs

from acebench.contracts import Sample
from acebench.results.sections import period_of, sections
from acebench.results.stats import (
    ALPHA,
    MIN_SEEDS,
    ByTask,
    Estimate,
    Interval,
    K,
    Verdict,
    estimate,
    holm,
    interval,
    over_samples_and_seeds,
    p_value,
    verdict,
)
from acebench.runlog.config import ConstantAnswer
from acebench.text import commonest, folded

Cause = Literal[
    "baseline failures",
    "constant answer",
    "repeated inputs",
    "head start",
    "own failures",
    "multiple comparisons",
]


@attrs.frozen(kw_only=True)
class Constant:
    """The best constant answer, and its mean score.

    `by_period` has another answer for each period in which that one is clearly better.
    """

    answer: str
    score: float
    by_period: dict[str, str]


@attrs.frozen(kw_only=True)
class Scores:
    """One cell's scores. `fresh` is None if the cell met no input twice.

    Otherwise it has an entry for each input that was new to the cell: from a task that stands for
    that input in every seed, to the task in which this cell first met it.

    It `failed` on some tasks, or was cut off. The `settled` ones may be the server's fault
    alone. Its answers to the `unread` ones name the label, and lost points all the same.

    If it began with a context and then learned, `first_state` has the scores of that state, frozen.
    They are empty if they are unknown.
    """

    by_task: ByTask
    fresh: Mapping[str, str] | None = None
    failed: frozenset[str] = frozenset()
    settled: frozenset[str] = frozenset()
    unread: frozenset[str] = frozenset()
    first_state: "Scores | None" = None

    def credited(self, task: str) -> float:
        return 1.0 if task in self.unread else self.by_task[task]


@attrs.frozen(kw_only=True)
class Judgement:
    """`cause` says why a gain above zero is still not `better`, or what a `worse` rests on."""

    gain: float | None = None
    interval: Interval | None = None
    verdict: Verdict | None = None
    cause: Cause | None = None

    @property
    def is_doubted(self) -> bool:
        return self.cause is not None and self.verdict == "no clear difference"


@attrs.frozen(kw_only=True)
class Significance:
    """`p_adjusted` is Holm's. It is 1 for a gain that a doubt explains, which eases no other."""

    p_value: float | None = None
    p_adjusted: float | None = None

    @property
    def is_clear(self) -> bool:
        return self.p_adjusted is not None and self.p_adjusted < ALPHA


def groups_of(samples: Sequence[Sample]) -> dict[str, str]:
    """By task id, the independent unit that it belongs to."""
    return {s.task.id: s.task.id if s.group is None else s.group for s in samples}


class PairedTest:
    """What a comparison needs to know of the samples: their groups, and the constant's scores."""

    def __init__(self, samples: Sequence[Sample], constant: ConstantAnswer | None = None) -> None:
        self.groups = groups_of(samples)
        self._inputs = frozenset(sample.task.input for sample in samples)
        earned = constant.scores if constant else {}
        self.constant_scores = {task: earned.get(task, 0.0) for task in self.groups}
        self.constant: Constant | None = None
        if constant and samples:
            by_period = {}
            for period, section in sections(samples, period_of).items():
                for answer in commonest(sample.label for sample in section):
                    if scores := self._better_constant(section, answer):
                        by_period[period] = answer
                        self.constant_scores |= scores
            score = fmean(self.constant_scores.values())
            self.constant = Constant(answer=constant.answer, score=score, by_period=by_period)

    def estimate(self, differences: Sequence[ByTask]) -> Estimate:
        return attrs.evolve(estimate(differences, self.groups), inputs=self._inputs)

    def _better_constant(self, section: Sequence[Sample], answer: str) -> dict[str, float] | None:
        """Its scores, if they are clearly better. In a short period, any answer may be lucky."""
        scores = {s.task.id: float(folded(s.label) == folded(answer)) for s in section}
        low, _ = interval(self.estimate([_minus(scores, self.constant_scores)]))
        return scores if low > 0 else None


@attrs.frozen
class Matched:
    """Two sides on one dataset, each with a cell for each seed.

    Between two methods, each answers for its own failures, and only the server's are set aside.
    """

    test: PairedTest
    ours: Sequence[Scores]
    theirs: Sequence[Scores]
    theirs_is_baseline: bool = True

    @property
    def pairs(self) -> list[tuple[Scores, Scores]]:
        return list(zip(self.ours, self.theirs, strict=True))

    def differences(self) -> list[ByTask]:
        return [_minus(ours.by_task, theirs.by_task) for ours, theirs in self.pairs]

    def without_failures(self) -> list[ByTask]:
        """The differences where neither cell failed, with credit for answers that were not read.

        A task that only some seeds have lost gets its mean over the others there.
        """
        by_seed = [_sound(*pair, is_baseline=self.theirs_is_baseline) for pair in self.pairs]
        tasks = dict.fromkeys(task for differences in by_seed for task in differences)
        means = {task: fmean(d[task] for d in by_seed if task in d) for task in tasks}
        return [means | differences for differences in by_seed]

    def over_first_state(self) -> list[ByTask]:
        starts = [ours.first_state or theirs for ours, theirs in self.pairs]
        return Matched(self.test, self.ours, starts).without_failures()

    def above_constant(self) -> list[ByTask]:
        return [_minus(ours.by_task, self.test.constant_scores) for ours in self.ours]

    def on_fresh_inputs(self) -> list[ByTask]:
        """For each seed, the differences where our cell first met each input."""
        by_seed = []
        for ours, theirs in self.pairs:
            met = {task: task for task in ours.by_task} if ours.fresh is None else ours.fresh
            by_seed.append({key: ours.by_task[t] - theirs.by_task[t] for key, t in met.items()})
        return [{k: v for k, v in one.items() if all(k in d for d in by_seed)} for one in by_seed]


Differences = Callable[[Matched], list[ByTask]]


def judge_together(datasets: Sequence[Matched]) -> Judgement:
    """The datasets weigh the same. Several get only a gain, unless each has three seeds or more."""
    estimates = [dataset.test.estimate(dataset.differences()) for dataset in datasets]
    gain = fmean(dataset.mean for dataset in estimates)
    if len(datasets) > 1 and any(len(dataset.ours) < MIN_SEEDS for dataset in datasets):
        return Judgement(gain=gain)
    outcome = verdict(_interval(estimates))
    cause: Cause | None = None
    if outcome == "better" and (cause := _doubt(datasets)):
        outcome = "no clear difference"
    elif outcome == "worse" and _rests_on_own_failures(datasets):
        cause = "own failures"
    return Judgement(gain=gain, interval=_interval(estimates), verdict=outcome, cause=cause)


def significance(tests: Mapping[K, tuple[Sequence[Matched], Judgement]]) -> dict[K, Significance]:
    """Of a family of comparisons, each with what `judge_together` made of it."""
    plain = {}
    counted = dict.fromkeys(tests, 1.0)
    for key, (datasets, judgement) in tests.items():
        if judgement.verdict:
            estimates = [dataset.test.estimate(dataset.differences()) for dataset in datasets]
            plain[key] = p_value(functools.partial(_interval, estimates))
            if not judgement.is_doubted:
                counted[key] = plain[key]
    adjusted = holm(counted)
    return {
        key: Significance(p_value=plain[key], p_adjusted=adjusted[key])
        if key in plain
        else Significance()
        for key in tests
    }


def is_head_start(test: PairedTest, first_state: Scores, baseline: Scores) -> bool:
    """By the interval alone. Whatever explains that gain, no update earned it.

    A sample that the server failed on must not hide a head start, so it counts as solved.
    """
    scores = {**first_state.by_task, **dict.fromkeys(first_state.settled, 1.0)}
    low, _ = interval(test.estimate([_minus(scores, baseline.by_task)]))
    return low > 0


def _interval(estimates: Sequence[Estimate], alpha: float = ALPHA) -> Interval:
    if len(estimates) > 1:
        return over_samples_and_seeds(estimates, alpha)
    return interval(estimates[0], alpha)


def _doubt(datasets: Sequence[Matched]) -> Cause | None:
    """The first doubt that a gain does not survive."""
    ours = [scores for dataset in datasets for scores in dataset.ours]
    theirs = [scores for dataset in datasets for scores in dataset.theirs]
    starts = [
        scores.first_state
        for dataset in datasets
        for scores in dataset.ours
        if scores.first_state and dataset.theirs_is_baseline
    ]
    if not all(start.by_task for start in starts):
        return "head start"
    doubts: list[tuple[Cause, bool, Differences]] = [
        ("constant answer", any(d.test.constant for d in datasets), Matched.above_constant),
        ("repeated inputs", any(s.fresh is not None for s in ours), Matched.on_fresh_inputs),
        (
            "baseline failures",
            any(s.failed or s.unread for s in (*ours, *theirs)),
            Matched.without_failures,
        ),
        ("head start", bool(starts), Matched.over_first_state),
    ]
    for cause, arises, differences in doubts:
        if arises and _verdict_on(datasets, differences) != "better":
            return cause
    return None


def _rests_on_own_failures(datasets: Sequence[Matched]) -> bool:
    has_any = any(scores.failed for dataset in datasets for scores in dataset.ours)
    return has_any and _verdict_on(datasets, Matched.without_failures) != "worse"


def _verdict_on(datasets: Sequence[Matched], differences: Differences) -> Verdict | None:
    measured = [(differences(dataset), dataset.test) for dataset in datasets]
    estimates = [test.estimate(by_seed) for by_seed, test in measured if by_seed[0]]
    return verdict(_interval(estimates)) if estimates else None


def _sound(ours: Scores, theirs: Scores, *, is_baseline: bool) -> dict[str, float]:
    if not is_baseline:
        dropped = ours.settled | theirs.settled
        return {t: d for t, d in _minus(ours.by_task, theirs.by_task).items() if t not in dropped}
    dropped = ours.failed | theirs.failed
    return {t: ours.credited(t) - theirs.credited(t) for t in ours.by_task if t not in dropped}


def _minus(ours: ByTask, theirs: ByTask) -> dict[str, float]:
    return {task: score - theirs[task] for task, score in ours.items()}
