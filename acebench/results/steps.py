"""A cell's steps, put together from its records for the page, `show` and `load`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Context, Sample
from acebench.errors import UsageError
from acebench.results.calls import LoggedCall, Turn, logged_calls, turns
from acebench.results.cells import predictions_in_order, rollouts_of
from acebench.runlog.config import Cell
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Graded, Prediction, Rollout, Update

T = TypeVar("T")

_EMPTY = digest(dumps(Context()))
_FEEDBACK_GIVEN = {
    "label": "The method was given the gold answer and the score.",
    "verdict": "The method was given the score only.",
    "none": "The method was given neither the gold answer nor the score.",
}


@attrs.frozen
class StepLog:
    """There is no rollout if recall failed, and no update in a frozen phase.

    `number` counts from 1, through train, test and transfer. `retries` are the attempts that the
    update asked for.
    """

    number: int
    prediction: Prediction
    rollout: Rollout | None
    update: Update | None
    retries: tuple[Rollout, ...]
    calls: Sequence[LoggedCall]
    stateful: bool
    judges_reason: str = ""

    @property
    def place(self) -> str:
        """The phase. Where the number differs, also the count within it, which `verify` gives."""
        made = self.prediction
        if made.index + 1 == self.number and not made.epoch:
            return made.phase
        return place_name(made.phase, made.epoch, made.index)

    @property
    def turns(self) -> list[Turn]:
        """Empty unless the agent acted in an environment or a workspace."""
        if not self.rollout or not self.rollout.exchanges:
            return []
        replies = [each.text for each in self.calls if each.call.where.stage == "solve"]
        return turns(replies, self.rollout.exchanges)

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
        return self.judges_reason or (self.rollout.explanation if self.rollout else "")

    @property
    def unusable(self) -> int:
        """Replies to the method and to the agent."""
        rollouts = [self.rollout, *self.retries] if self.rollout else self.retries
        in_update = self.update.unusable if self.update else 0
        return self.prediction.unusable + sum(each.unusable for each in rollouts) + in_update

    @property
    def outcome(self) -> str:
        return outcome(self.update, stateful=self.stateful) if self.update else ""


def place_name(phase: str, epoch: int, index: int) -> str:
    """Counted from 1, such as `train step 3 of epoch 2`."""
    return f"{phase} step {index + 1}" + (f" of epoch {epoch + 1}" if epoch else "")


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
    calls = defaultdict(list)
    for each in logged_calls(log, in_fit=False):
        calls[each.call.where.phase, each.call.where.epoch, each.call.where.task].append(each)
    reasons: dict[tuple[str, str, str | None], str] = {
        (graded.where.phase, graded.where.task, graded.answer): graded.explanation
        for graded in log.of(Graded)
    }
    steps = []
    for number, prediction in enumerate(predictions_in_order(log), 1):
        key = prediction.phase, prediction.epoch, prediction.task
        parts = solved.get(key), updates.get(key), tuple(retries[key]), calls[key]
        answer = solved[key].answer if key in solved else None
        reason = reasons.get((prediction.phase, prediction.task, answer), "")
        steps.append(StepLog(number, prediction, *parts, log.cell.stateful, reason))
    return steps


def samples_by_task(run: Run, use: str) -> dict[str, Sample]:
    """A file that was cut short in copying must not pass for a smaller split."""
    samples = {each.task.id: each for each in run.samples(use)}
    if use in run.config.splits and len(samples) != run.config.splits[use].n:
        raise UsageError(f"{run.folder} is damaged: some of its {use} samples are missing.")
    return samples


def sample_of(run: Run, step: StepLog, samples: Mapping[str, T]) -> T:
    """From those of the step's phase, by task id."""
    if step.prediction.task not in samples:
        raise UsageError(f"{run.folder} is damaged: it has no sample for step {step.number}.")
    return samples[step.prediction.task]


def feedback_given(cell: Cell) -> str:
    """What an update in this cell got to see."""
    return _FEEDBACK_GIVEN[cell.feedback or "none"]


def contexts(run: Run, cell: Cell, digests: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each context's digest and text, one at a time, in one pass over the journal at most."""
    wanted = set(digests)
    for empty in sorted(wanted & {"", _EMPTY}):
        wanted.remove(empty)
        yield empty, ""
    for name, shown in run.shown(cell, wanted):
        yield name, str(shown)
