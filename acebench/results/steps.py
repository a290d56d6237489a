"""A cell's steps, put together from its records for the page and for `acebench show`."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Context, Example, Sample
from acebench.errors import UsageError
from acebench.results.cells import predictions_in_order, rollouts_of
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
    """There is no rollout if recall failed, and no update in a frozen phase.

    `retries` are the attempts that the update asked for.
    """

    prediction: Prediction
    rollout: Rollout | None
    update: Update | None
    retries: tuple[Rollout, ...]
    stateful: bool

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
        """Replies to the method and to the agent."""
        rollouts = [self.rollout, *self.retries] if self.rollout else self.retries
        in_update = self.update.unusable if self.update else 0
        return self.prediction.unusable + sum(each.unusable for each in rollouts) + in_update

    @property
    def outcome(self) -> str:
        return outcome(self.update, stateful=self.stateful) if self.update else ""


def outcome(update: Update, *, stateful: bool) -> str:
    """What became of an update, in a word or two."""
    if update.error:
        return f"skipped ({update.error})"
    if stateful:
        return "made"  # its memory cannot be seen
    return "changed" if update.changed else "unchanged"


def steps_of(log: CellLog) -> list[StepLog]:
    solved, retries = {}, defaultdict(list)
    for rollout in rollouts_of(log):
        key = rollout.where.phase, rollout.where.epoch, rollout.where.task
        if rollout.where.stage == "solve":
            solved[key] = rollout
        elif rollout.where.stage == "update":
            retries[key].append(rollout)
    updates = {(each.phase, each.epoch, each.task): each for each in log.of(Update)}
    steps = []
    for prediction in predictions_in_order(log):
        key = prediction.phase, prediction.epoch, prediction.task
        parts = solved.get(key), updates.get(key), tuple(retries[key])
        steps.append(StepLog(prediction, *parts, log.cell.stateful))
    return steps


def unusable_in_fit(log: CellLog) -> int:
    """Replies to a method's `fit` and to the agent in its rollouts. No step counts them."""
    own = sum(each.unusable for each in log.of(Update) if not each.task)
    return own + sum(each.unusable for each in rollouts_of(log) if each.where.stage == "fit")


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
