"""A cell's steps, put together from its records for the page and for `acebench show`."""

import json
from collections.abc import Iterable, Iterator

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Context, Example, Sample
from acebench.errors import UsageError
from acebench.results.cells import predictions_in_order
from acebench.runlog.config import Cell
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Rollout, Update

_EMPTY = digest(dumps(Context()))
_FEEDBACK_GIVEN = {
    "label": "The method was given the gold answer and the score.",
    "verdict": "The method was given the score only.",
    "none": "The method was given neither the gold answer nor the score.",
}


@attrs.frozen
class StepLog:
    """There is no rollout if recall failed, and no update in a frozen phase."""

    prediction: Prediction
    rollout: Rollout | None
    update: Update | None

    @property
    def answer(self) -> str:
        return self.rollout.answer if self.rollout else ""

    @property
    def trace(self) -> str:
        """Empty if it adds nothing to the answer."""
        trace = self.rollout.trace if self.rollout else ""
        return "" if trace.strip() == self.answer else trace

    @property
    def explanation(self) -> str:
        return self.rollout.explanation if self.rollout else ""

    @property
    def unusable(self) -> int:
        return self.prediction.unusable + (self.update.unusable if self.update else 0)

    @property
    def outcome(self) -> str:
        return outcome(self.update) if self.update else ""


def outcome(update: Update) -> str:
    """What became of an update, in a word or two."""
    if update.error:
        return f"skipped ({update.error})"
    return "changed" if update.changed else "unchanged"


def steps_of(log: CellLog) -> list[StepLog]:
    rollouts = {
        (each.where.phase, each.where.epoch, each.where.task): each
        for each in log.of(Rollout)
        if each.where.stage == "solve"
    }
    updates = {(each.phase, each.epoch, each.task): each for each in log.of(Update)}
    keyed = (((each.phase, each.epoch, each.task), each) for each in predictions_in_order(log))
    return [StepLog(each, rollouts.get(key), updates.get(key)) for key, each in keyed]


def samples_by_task(run: Run, use: str) -> dict[str, Sample]:
    """A file that was cut short in copying must not pass for a smaller split."""
    samples = {each.task.id: each for each in run.samples(use)}
    if use in run.config.splits and len(samples) != run.config.splits[use].n:
        raise UsageError(f"{run.folder} is damaged: some of its {use} samples are missing.")
    return samples


def feedback_given(cell: Cell) -> str:
    """What an update in this cell got to see."""
    return _FEEDBACK_GIVEN[cell.feedback or "none"]


def contexts(run: Run, cell: Cell, digests: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each context's digest and text, one at a time, in one pass over the journal at most."""
    wanted = set(digests)
    for empty in sorted(wanted & {"", _EMPTY}):
        wanted.remove(empty)
        yield empty, ""
    for text in run.texts(cell, wanted) if wanted else ():
        wanted.remove(text.digest)  # a resumed cell logs its texts again
        fields = json.loads(text.body)
        examples = [Example(**each) for each in fields["examples"]]
        yield text.digest, str(Context(text=fields["text"], examples=examples))
        if not wanted:
            return
