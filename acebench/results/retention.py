"""What is left, at the end of a stream, of what its earlier periods taught."""

from collections.abc import Sequence
from statistics import fmean

import attrs

from acebench.contracts import Sample
from acebench.results.logged import failures_of, scores_of
from acebench.results.stats import Interval, Verdict
from acebench.results.verdicts import Cause, Matched, PairedTest, Scores, judge_together
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import AFTER_ITS_PERIOD, AT_THE_END


@attrs.frozen(kw_only=True)
class Retested:
    """One seed's scores just after each retest's period, and at the end.

    The `baseline` has its own first scores.
    """

    first: Scores
    last: Scores
    baseline: Scores


@attrs.frozen(kw_only=True, slots=False)
class Retention:
    """`retention` is `retest_last_score` less `retest_first_score`, so forgetting is `worse`.

    `retest_first_gain` is what there was to forget. All are None if no earlier period has a retest.
    """

    retention: float | None = None
    retention_interval: Interval | None = None
    retention_verdict: Verdict | None = None
    retention_cause: Cause | None = None
    retests: int | None = None
    retest_first_score: float | None = None
    retest_last_score: float | None = None
    retest_first_gain: float | None = None


def earlier_retests(run: Run) -> list[Sample]:
    """Nothing comes after the last period that could make a method forget it."""
    last = run.config.splits["test"].periods[-1:]
    return [sample for sample in run.samples("retest") if sample.period not in last]


def retested(samples: Sequence[Sample], log: CellLog, baseline: CellLog) -> Retested:
    def read(log: CellLog, epoch: int) -> Scores:
        made = scores_of(log, "retest", epoch)
        failed, settled = failures_of(log, "retest", epoch)
        by_task = {sample.task.id: made.get(sample.task.id, 0.0) for sample in samples}
        return Scores(by_task=by_task, failed=failed, settled=settled)

    return Retested(
        first=read(log, AFTER_ITS_PERIOD),
        last=read(log, AT_THE_END),
        baseline=read(baseline, AFTER_ITS_PERIOD),
    )


def retention(test: PairedTest, seeds: Sequence[Retested]) -> Retention:
    """A retest that the server spoilt, either time, is left out of both."""
    first, last = _unspoilt([(seed.first, seed.last) for seed in seeds])
    if not first[0].by_task:
        return Retention()
    judgement = judge_together([Matched(test, last, first)])
    ours, baselines = _unspoilt([(seed.first, seed.baseline) for seed in seeds])
    return Retention(
        retention=judgement.gain,
        retention_interval=judgement.interval,
        retention_verdict=judgement.verdict,
        retention_cause=judgement.cause,
        retests=len(first[0].by_task),
        retest_first_score=_mean(first),
        retest_last_score=_mean(last),
        retest_first_gain=_mean(ours) - _mean(baselines) if ours[0].by_task else None,
    )


def _unspoilt(pairs: Sequence[tuple[Scores, Scores]]) -> tuple[list[Scores], list[Scores]]:
    """Each side, seed by seed. A task that only some seeds have lost gets the others' mean."""
    spoilt = [left.settled | right.settled for left, right in pairs]

    def mended(side: Sequence[Scores]) -> list[Scores]:
        seeds = list(zip(side, spoilt, strict=True))
        means = {
            task: fmean(sound)
            for task in side[0].by_task
            if (sound := [scores.by_task[task] for scores, lost in seeds if task not in lost])
        }
        return [
            Scores(
                by_task=means | {t: s for t, s in scores.by_task.items() if t not in lost},
                failed=scores.failed - lost,
            )
            for scores, lost in seeds
        ]

    return mended([left for left, _ in pairs]), mended([right for _, right in pairs])


def _mean(seeds: Sequence[Scores]) -> float:
    return fmean(score for scores in seeds for score in scores.by_task.values())
