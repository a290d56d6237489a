"""What a step's update was told, and in which steps the probe `noise` made that wrong."""

import functools
from collections.abc import Mapping

import attrs

from acebench.contracts import Context, Sample, Task
from acebench.protocol import feedback
from acebench.protocol.noise import wrong_labels
from acebench.protocol.order import stored_splits
from acebench.protocol.rollout import unattempted
from acebench.runlog.config import Cell
from acebench.runlog.journal import key_of
from acebench.runlog.reader import Run
from acebench.runlog.records import Prediction, Rollout
from acebench.text import counted, one_line

_GIVEN = {
    "label": "The method was given the gold answer and the score.",
    "verdict": "The method was given the score only.",
    "none": "The method was given neither the gold answer nor the score.",
}


@attrs.frozen(kw_only=True)
class Spoilt:
    """What the method was told in place of the truth. It gets no label at the level `verdict`."""

    label: str | None
    score: float | None


class Spoiler:
    """Spoils a cell's feedback again, as the loop did."""

    def __init__(self, run: Run, cell: Cell) -> None:
        self._run = run
        self._cell = cell
        self._wrong = functools.cache(self._wrong_labels)

    def spoilt(self, prediction: Prediction, rollout: Rollout | None) -> Spoilt | None:
        """For a step that had an update."""
        level = self._cell.feedback or "none"
        if level == "none" or prediction.task not in self._wrong(prediction.phase):
            return None
        sample, wrong_label = self._wrong(prediction.phase)[prediction.task]
        rollout = rollout or unattempted(key_of(prediction), prediction.error or "")
        true = feedback.episode(sample, Context(), rollout, level, retries=lambda *_: [])
        told = feedback.spoilt(true, wrong_label)
        return Spoilt(label=told.label, score=told.score)

    def _wrong_labels(self, phase: str) -> dict[str, tuple[Sample, str]]:
        if not (self._cell.probe and self._cell.probe.noise):
            return {}
        wrong: Mapping[Task, str] = wrong_labels(self._cell, stored_splits(self._run), phase)
        return {s.task.id: (s, wrong[s.task]) for s in self._run.samples(phase) if s.task in wrong}


def delay_of(cell: Cell) -> int:
    return cell.probe.delay if cell.probe else 0


def feedback_given(cell: Cell, spoilt: Spoilt | None = None) -> str:
    """What an update in this cell got to see."""
    text = _GIVEN[cell.feedback or "none"]
    if spoilt:
        label = "" if spoilt.label is None else f"the gold answer {one_line(spoilt.label)!r} and "
        text = f"The feedback was spoilt: the method was given {label}the score {spoilt.score:g}."
    if delay := delay_of(cell):
        text += f" The update came up to {counted(delay, 'sample')} later."
    return text
