"""The best constant answer: what a model scores by ignoring the input."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from acebench.contracts import Sample, Score
from acebench.errors import Halt, UsageError
from acebench.loading.parts import by_part
from acebench.protocol.code_runs import replayed_runs
from acebench.protocol.grading import as_score, offline
from acebench.runlog.config import BASELINE, ConstantAnswer
from acebench.runlog.reader import Run
from acebench.runlog.records import Graded
from acebench.text import commonest, folded, last_word

Scorer = Callable[[Sample, str], float | Score]


def constants_of(
    samples: Callable[[str], Sequence[Sample]], scorer: Scorer | None
) -> dict[str, ConstantAnswer]:
    """By use, for the scored splits. There is no `scorer` with an environment or a judge."""
    if scorer is None:
        return {}
    found = {use: _best_of_parts(samples(use), scorer) for use in ("test", "transfer")}
    return {use: each for use, each in found.items() if each}


def recorded_constants(run: Run) -> dict[str, ConstantAnswer]:
    """If the run recorded none, the commonest label stands in, credited where it is the label."""
    if run.config.experiment.judge:
        return _judged_constants(run)
    if run.config.constants is None:
        return constants_of(run.samples, _equals_label)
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


def _best_of_parts(samples: Sequence[Sample], scorer: Scorer) -> ConstantAnswer | None:
    """In a mix, the instructions tell the parts apart, so each has a constant of its own."""
    constants = [best for part in by_part(samples) if (best := _best_constant(part, scorer))]
    if not constants:
        return None
    return ConstantAnswer(
        answer=" / ".join(constant.answer for constant in constants),
        scores={task: score for constant in constants for task, score in constant.scores.items()},
    )


def _best_constant(samples: Sequence[Sample], scorer: Scorer) -> ConstantAnswer | None:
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
