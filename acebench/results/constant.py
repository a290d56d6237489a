"""The best constant answer: what a model scores by ignoring the input."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from acebench.contracts import Sample, Score
from acebench.errors import UsageError
from acebench.protocol.code_runs import replayed_runs
from acebench.protocol.rollout import as_score
from acebench.runlog.config import ConstantAnswer
from acebench.runlog.reader import Run
from acebench.text import folded, last_word

Scorer = Callable[[Sample, str], float | Score]


def constants_of(
    samples: Callable[[str], Sequence[Sample]], scorer: Scorer | None
) -> dict[str, ConstantAnswer]:
    """By use, for the scored splits. An interactive dataset has no `scorer`, and so no constant."""
    if scorer is None:
        return {}
    found = {use: _best_constant(samples(use), scorer) for use in ("test", "transfer")}
    return {use: each for use, each in found.items() if each}


def recorded_constants(run: Run) -> dict[str, ConstantAnswer]:
    """If the run recorded none, the commonest label stands in, credited where it is the label."""
    if run.config.constants is None:
        return constants_of(run.samples, _equals_label)
    return run.config.constants


def _equals_label(sample: Sample, answer: str) -> bool:
    """The least that any scorer accepts (SCORE-1)."""
    return folded(answer) == folded(sample.label)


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
    yield from _commonest(labels)
    yield from _commonest(map(last_word, labels))
    if commas := statistics.mode(sorted(label.count(",") for label in labels) or [0]):
        items = (item.strip() for label in labels for item in label.split(","))
        yield from (",".join([item] * (commas + 1)) for item in _commonest(items))


def _commonest(texts: Iterable[str]) -> list[str]:
    """One text, or none if none repeats. A tie goes to the first in sorted order."""
    given = sorted(text for text in texts if text.strip())
    counts = Counter(map(folded, given))
    best = max(given, key=lambda text: counts[folded(text)], default="")
    return [best] if counts[folded(best)] > 1 else []


def _score(scorer: Scorer, sample: Sample, answer: str) -> float:
    try:
        with replayed_runs(()):  # a constant is never run as code, so it passes no tests
            return float(as_score(scorer(sample, answer)).value)
    except UsageError:
        raise
    except Exception:  # the run itself reports a scorer's bugs, on the answers that matter
        return 0.0
