"""Each part of a suite's mix, beside the same task run alone."""

from collections.abc import Iterator, Mapping, Sequence

import attrs

from acebench.contracts import Sample
from acebench.loading.parts import MIX
from acebench.results.methods import MethodResult
from acebench.results.stats import MIN_SEEDS, Interval, Verdict
from acebench.results.tasks import TaskResult
from acebench.results.verdicts import Cause, Judgement, Matched, PairedTest, Scores, judge_together


@attrs.frozen(kw_only=True)
class MixedPart:
    """One method on one `part` of the mix `task`. `difference` is its score there, less that alone.

    The figures alone need a task of the part's name, with exactly the same samples. Under three
    seeds, there is no interval or verdict.
    """

    label: str
    model: str
    setting: str
    feedback: str | None
    task: str
    part: str
    n: int
    score: float
    gain: float | None
    alone_score: float | None
    alone_gain: float | None
    difference: float | None
    difference_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None


def mixed_parts(method: MethodResult) -> Iterator[MixedPart]:
    finished = method.finished
    for name, mix in finished.items():
        for result in mix.parts:
            samples = mix.run.scores.splits.parts[result.part]
            alone = finished.get(result.part)
            if alone and not _has_the_same(alone, samples):
                alone = None
            judgement = _difference(mix, alone, samples) if alone else Judgement()
            yield MixedPart(
                label=method.label,
                model=method.model,
                setting=method.setting,
                feedback=method.feedback,
                task=name,
                **attrs.asdict(result),
                alone_score=alone.score if alone else None,
                alone_gain=alone.gain if alone else None,
                difference=judgement.gain,
                difference_interval=judgement.interval,
                verdict=judgement.verdict,
                verdict_cause=judgement.cause,
            )


def _id_alone(sample: Sample) -> str:
    return str(sample.hidden[MIX]["id"])


def _has_the_same(alone: TaskResult, part: Sequence[Sample]) -> bool:
    """With more samples, a method would have had longer to learn."""
    own = {sample.task.id: sample.task.input for sample in alone.run.scores.splits.samples("test")}
    return own == {_id_alone(sample): sample.task.input for sample in part}


def _difference(mix: TaskResult, alone: TaskResult, part: Sequence[Sample]) -> Judgement:
    """On the seeds that both have. No constant is set against either."""
    both = mix.against(alone)
    if not both.ours:
        return Judgement()
    test = PairedTest(alone.run.scores.splits.samples("test"))
    ids = {sample.task.id: _id_alone(sample) for sample in part}
    ours = [_renamed(scores, ids) for scores in both.ours]
    judgement = judge_together([Matched(test, ours, both.theirs, theirs_is_baseline=False)])
    seeds = min(mix.seeds, alone.seeds, len(ours))
    return judgement if seeds >= MIN_SEEDS else Judgement(gain=judgement.gain)


def _renamed(scores: Scores, ids: Mapping[str, str]) -> Scores:
    """Only the tasks among `ids`, under the ids that they have alone."""
    return Scores(
        by_task={alone: scores.by_task[task] for task, alone in ids.items()},
        failed=frozenset(ids[task] for task in scores.failed if task in ids),
        settled=frozenset(ids[task] for task in scores.settled if task in ids),
    )
