"""The best constant answer: what a model scores by ignoring the input."""

import contextlib
import functools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from acebench.contracts import Sample, Score
from acebench.errors import Failure, Halt, PluginError, UsageError, blame
from acebench.loading.parts import by_part
from acebench.loading.traits import DatasetTraits
from acebench.protocol.code_runs import replayed_runs
from acebench.protocol.grading import as_score, offline
from acebench.protocol.pool import Pool
from acebench.results.sections import period_of, sections
from acebench.runlog.config import BASELINE, ConstantAnswer
from acebench.runlog.reader import Run
from acebench.runlog.records import Graded
from acebench.text import commonest, folded, last_word

Scorer = Callable[[Sample, str], float | Score]


def constants_of(
    samples: Callable[[str], Sequence[Sample]], dataset: Any, traits: DatasetTraits, width: int = 1
) -> dict[str, ConstantAnswer]:
    """By use, for the scored splits. A judge's are graded during the run.

    Up to `width` environments are open at once.
    """
    if traits.interactive and traits.constant_actions:
        return _by_use(samples, _by_period, functools.partial(_played, dataset, width))
    if traits.interactive or traits.judge:
        return {}
    return _by_use(samples, by_part, functools.partial(_best_constant, dataset.score))


def recorded_constants(run: Run) -> dict[str, ConstantAnswer]:
    """If the run recorded none, the commonest label stands in, credited where it is the label."""
    if run.config.experiment.judge:
        return _judged_constants(run)
    if run.config.constants is None:
        return _by_use(run.samples, by_part, functools.partial(_best_constant, _equals_label))
    return run.config.constants


def _judged_constants(run: Run) -> dict[str, ConstantAnswer]:
    """From a finished baseline. Where the judge failed, the constant has the benefit of doubt."""
    logs = [log for log in run.logs.values() if log.cell.method == BASELINE and log.finished]
    grades: dict[tuple[str, str, str], float | None] = {
        (graded.where.phase, graded.where.task, graded.answer): graded.score
        for log in logs[:1]
        for graded in log.of(Graded)
    }
    constants = {}
    for use in ("test", "transfer"):
        samples = run.samples(use) if logs and use in run.config.splits else ()
        for answer in commonest(sample.label for sample in samples):
            scores = {s.task.id: grades.get((use, s.task.id, answer)) for s in samples}
            earned = {task: score or 1.0 for task, score in scores.items() if score != 0}
            if len(earned) > 1:
                constants[use] = ConstantAnswer(answer=answer, scores=earned)
    return constants


def _equals_label(sample: Sample, answer: str) -> bool:
    """The least that any scorer accepts (SCORE-1)."""
    return folded(answer) == folded(sample.label)


def _by_use(
    samples: Callable[[str], Sequence[Sample]],
    divide: Callable[[Sequence[Sample]], Iterable[Sequence[Sample]]],
    best_of: Callable[[Sequence[Sample]], ConstantAnswer | None],
) -> dict[str, ConstantAnswer]:
    """Each share of a split has a constant of its own, as a mix's parts do."""
    constants = {}
    for use in ("test", "transfer"):
        shares = [best for share in divide(samples(use)) if share and (best := best_of(share))]
        if shares:
            constants[use] = ConstantAnswer(
                answer=" / ".join(best.answer for best in shares),
                scores={task: score for best in shares for task, score in best.scores.items()},
            )
    return constants


def _by_period(samples: Sequence[Sample]) -> list[Sequence[Sample]]:
    """A verdict can try only a label in each period, so actions are played for each here."""
    periods = sections(samples, period_of)
    return [periods[name] for name in sorted(periods)] or [samples]


@blame("The dataset")
def _played(dataset: Any, width: int, samples: Sequence[Sample]) -> ConstantAnswer:
    """The dataset's fixed list of actions, in each sample's environment."""
    actions = dataset.constant_actions(samples)
    if not isinstance(actions, list | tuple):
        raise PluginError(f"constant_actions must return a list of actions, not {actions!r:.80}.")

    def play(sample: Sample) -> float:
        with contextlib.suppress(Failure), dataset.open(sample) as environment:
            answer = ""
            for action in actions:
                answer = str(action)
                if environment.step(action).done:
                    break
            return as_score(environment.score(answer)).value
        return 0.0

    scores = Pool(width).map(play, samples)
    earned = {s.task.id: score for s, score in zip(samples, scores, strict=True) if score}
    return ConstantAnswer(answer=", ".join(map(str, actions)), scores=earned)


def _best_constant(scorer: Scorer, samples: Sequence[Sample]) -> ConstantAnswer | None:
    """None unless some candidate earns credit on more than one sample."""
    found = []
    for answer in dict.fromkeys(_candidates([each.label for each in samples])):
        scores = {each.task.id: _score(scorer, each, answer) for each in samples}
        earned = {task: score for task, score in scores.items() if score}
        if len(earned) > 1:
            found.append(ConstantAnswer(answer=answer, scores=earned))
    return max(found, key=lambda each: math.fsum(each.scores.values()), default=None)


def _candidates(labels: Sequence[str]) -> Iterator[str]:
    """Few, since a scorer may be slow. They suit classes, worked solutions and lists."""
    yield from commonest(labels)
    yield from commonest(map(last_word, labels))
    if commas := statistics.mode(sorted(label.count(",") for label in labels) or [0]):
        items = (item.strip() for label in labels for item in label.split(","))
        yield from (",".join([item] * (commas + 1)) for item in commonest(items))


def _score(scorer: Scorer, sample: Sample, answer: str) -> float:
    try:
        with replayed_runs(()), offline():  # a constant is never run as code, so passes no tests
            return float(as_score(scorer(sample, answer)).value)
    except Halt as halt:
        raise halt.error from None
    except UsageError:
        raise
    except Exception:  # the run itself reports a scorer's bugs, on the answers that matter
        return 0.0
