"""Missed answers that hold their label: the scorer may be reading them wrongly."""

import re
from collections.abc import Iterator, Sequence

from acebench.contracts import Sample
from acebench.results.baseline import missed
from acebench.runlog.reader import CellLog

_SHORT = 120  # characters


def uncredited(log: CellLog, samples: Sequence[Sample]) -> Iterator[tuple[str, str]]:
    """Each one's answer and label. A long answer that holds other labels too says nothing."""
    labels = {each.task.id: each.label for each in samples}
    classes = sorted(set(labels.values()))
    another = dict(zip(classes, classes[1:] + classes[:1], strict=True))
    for each in missed(log):
        label = labels.get(each.task, "")
        if not each.error and _holds(each.answer, label):
            mentions_another = another[label] != label and _holds(each.answer, another[label])
            if len(each.answer) <= _SHORT or not mentions_another:
                yield each.answer, label


def around(answer: str, label: str) -> str:
    """The part of the answer that has the label's last mention."""
    end = answer.lower().rfind(label.lower()) + len(label)
    return answer[max(0, end - _SHORT // 2) : end + _SHORT // 4]


def _holds(answer: str, label: str) -> bool:
    """As a whole word or number. One letter must have its case, or "a" would be an option."""
    if not label or label.lower() not in answer.lower():
        return False
    whole = rf"(?<![^\W_])(?<!\d[.,]){re.escape(label)}(?![^\W_]|[.,]\d)"
    return bool(re.search(whole, answer, re.IGNORECASE if label[1:] else 0))
