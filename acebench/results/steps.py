"""A cell's steps, put together from its records for the page, `show` and `load`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Context, Sample
from acebench.errors import UsageError
from acebench.protocol.periods import has_changed
from acebench.results.calls import LoggedCall, Turn, logged_calls, turns, with_misled
from acebench.results.logged import is_scored, predictions_in_order, rollouts_of, step_id
from acebench.results.told import Spoiler, Spoilt
from acebench.runlog.config import Cell
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import (
    AFTER_ITS_PERIOD,
    AT_THE_END,
    Exchange,
    Graded,
    Prediction,
    Rollout,
    Update,
)
from acebench.runlog.shown import Shown
from acebench.text import counted

T = TypeVar("T")

_EMPTY = digest(dumps(Context()))
_RETESTS = {AFTER_ITS_PERIOD: "just after its period", AT_THE_END: "at the end"}


@attrs.frozen(kw_only=True)
class StepLog:
    """There is no rollout if recall failed, and no update in a frozen phase.

    `number` counts from 1, in the protocol's order. `retries` are the attempts that the
    update asked for.
    """

    number: int
    prediction: Prediction
    rollout: Rollout | None
    update: Update | None
    retries: tuple[Rollout, ...]
    calls: Sequence[LoggedCall]
    stateful: bool
    judges_reason: str
    spoilt: Spoilt | None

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
        replies = [logged for logged in self.calls if logged.call.where.stage == "solve"]
        return turns(replies, self.rollout.exchanges)

    @property
    def tool_calls(self) -> Sequence[Exchange]:
        """The agent's calls of the method's files and tools."""
        return self.rollout.tool_calls if self.rollout else ()

    @property
    def is_stale(self) -> bool:
        return self.rollout is not None and self.rollout.stale

    @property
    def is_misled(self) -> bool:
        return any(logged.misled for logged in self.calls)

    @property
    def about_answer(self) -> str:
        """What there is to say of the answer, beside its score."""
        notes = ["the former label"] if self.is_stale else []
        if self.rollout and self.rollout.votes:
            notes.append(f"chosen by {counted(self.rollout.votes, 'sampling')}")
        return "; ".join(notes)

    @property
    def without_update(self) -> str:
        if self.prediction.phase == "retest":
            return "This is a retest: the state was frozen, and the method was told nothing."
        return "No update followed."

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
    if phase == "retest":
        return f"retest {index + 1}, {_RETESTS.get(epoch, f'pass {epoch + 1}')}"
    return f"{phase} step {index + 1}" + (f" of epoch {epoch + 1}" if epoch else "")


def outcome(update: Update, *, stateful: bool) -> str:
    """What became of an update, in a word or two."""
    if update.error:
        return f"skipped ({update.error})"
    if stateful:
        return "made"  # its memory cannot be seen
    return "changed" if update.changed else "unchanged"


def steps_of(run: Run, log: CellLog) -> list[StepLog]:
    solved = {}
    retries = defaultdict(list)
    for rollout in rollouts_of(log):
        if is_scored(rollout):
            solved[step_id(rollout.where)] = rollout
        elif rollout.where.stage == "update":
            retries[step_id(rollout.where)].append(rollout)
    updates = {step_id(update): update for update in log.of(Update)}
    calls = defaultdict(list)
    for logged in with_misled(run, log, logged_calls(log, in_fit=False)):
        calls[step_id(logged.call.where)].append(logged)
    reasons: dict[tuple[str, str, str | None], str] = {
        (graded.where.phase, graded.where.task, graded.answer): graded.explanation
        for graded in log.of(Graded)
    }
    spoiler = Spoiler(run, log.cell)

    def step(number: int, prediction: Prediction) -> StepLog:
        rollout = solved.get(step_id(prediction))
        update = updates.get(step_id(prediction))
        answer = rollout.answer if rollout else None
        return StepLog(
            number=number,
            prediction=prediction,
            rollout=rollout,
            update=update,
            retries=tuple(retries[step_id(prediction)]),
            calls=calls[step_id(prediction)],
            stateful=log.cell.stateful,
            judges_reason=reasons.get((prediction.phase, prediction.task, answer), ""),
            spoilt=spoiler.spoilt(prediction, rollout) if update else None,
        )

    return [step(*numbered) for numbered in enumerate(predictions_in_order(run, log), 1)]


def former_label(sample: Sample) -> str | None:
    return str(sample.hidden["was"]) if has_changed(sample) else None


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


def shown_at(run: Run, cell: Cell, digests: Iterable[str]) -> Iterator[tuple[str, Shown]]:
    """Each context with its digest, one at a time, in one pass over the journal at most."""
    wanted = set(digests)
    for empty in sorted(wanted & {"", _EMPTY}):
        wanted.remove(empty)
        yield empty, Shown(Context())
    yield from run.shown(cell, wanted)


def contexts(run: Run, cell: Cell, digests: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The same, as text."""
    return ((name, str(shown)) for name, shown in shown_at(run, cell, digests))
