"""A baseline that fails for a reason other than the task makes every gain look larger."""

import string
from collections.abc import Sequence

from acebench.contracts import Sample
from acebench.runlog.reader import CellLog
from acebench.runlog.records import Answered, Prediction
from acebench.text import folded


def missed(log: CellLog) -> list[Prediction]:
    return [each for each in log.of(Prediction) if each.phase == "test" and each.score == 0]


def cut_off(log: CellLog) -> int:
    """How many missed samples had a reply that ended at the token limit."""
    calls = (each.call.where for each in log.of(Answered) if each.reply.cut_off)
    tasks = {where.task for where in calls if where.phase == "test"}
    return sum(each.task in tasks for each in missed(log))


def off_format(log: CellLog, samples: Sequence[Sample]) -> list[str]:
    """The missed answers that are not of the kind asked for, unless the scorer forgives that."""
    expected = _Format(samples)
    right = [each for each in log.of(Prediction) if each.phase == "test" and each.score > 0]
    if sum(map(expected.is_broken_by, right)) > len(right) / 4:
        return []
    return [each.answer for each in missed(log) if not each.error and expected.is_broken_by(each)]


class _Format:
    """What an answer looks like, going by the labels: a number, one of some classes, or text."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._labels = {each.task.id: _bare(each.label) for each in samples}
        self._classes = set(self._labels.values())
        self._instructions = folded(" ".join({each.task.instructions for each in samples}))
        self._are_numbers = all(_has_digit(x) and x == x.upper() for x in self._classes)
        are_listed = all(label in self._instructions for label in self._classes)
        self._are_classes = are_listed or len(self._classes) <= len(samples) / 3

    def is_broken_by(self, made: Prediction) -> bool:
        answer, label = _bare(made.answer), self._labels.get(made.task, "")
        if not answer or answer in self._classes:
            return not answer
        if label and label in map(_bare, answer.split()):
            return True
        if self._are_numbers:
            return not _has_digit(answer)
        return self._are_classes and answer not in self._instructions


def _bare(text: str) -> str:
    return folded(text).rstrip(string.punctuation).lstrip("\"'`*([")


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
