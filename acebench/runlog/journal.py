"""A cell's view of its log: answers from the past, and a place to write what is new."""

from collections.abc import Callable, Iterable
from typing import NoReturn

import attrs

from acebench.canonical import digest
from acebench.errors import Halt
from acebench.rules import Violation
from acebench.runlog.records import (
    Answered,
    Call,
    Prediction,
    Record,
    Reply,
    Rollout,
    Saved,
    Step,
    StepKey,
    Text,
    Update,
)

Sink = Callable[[Record | Saved], None]


class Journal:
    """Records are found by key, not by position, since threads interleave them."""

    def __init__(self, write: Sink, past: Iterable[Record] = ()) -> None:
        self.write = write
        self._texts: set[str] = set()
        self._replies: dict[Call, Reply] = {}
        self._rollouts: dict[StepKey, Rollout] = {}
        self._steps: dict[StepKey, Step] = {}
        for record in past:
            if isinstance(record, Answered) and record.reply.failure != "wrong_model":
                self._replies[record.call] = record.reply
            elif isinstance(record, Rollout):
                self._rollouts[record.where] = record
            elif isinstance(record, Prediction | Update):
                self._steps[key_of(record)] = record

    def keep(self, body: str, name: str | None = None) -> None:
        """Write a JSON text, once."""
        name = name or digest(body)
        if name not in self._texts:
            self.write(Text(digest=name, body=body))
            self._texts.add(name)

    def reply(self, call: Call) -> Reply | None:
        """The logged reply, or None if the call may go live."""
        reply = self._replies.get(call)
        if reply is None:
            self._expect_unfinished(call.where, "a request")
        return reply

    def rollout(self, where: StepKey, context: str) -> Rollout | None:
        """The logged rollout, or None if the agent must run."""
        rollout = self._rollouts.get(where)
        if rollout is None:
            self._expect_unfinished(where, "a rollout")
        elif rollout.context != context:
            _diverge(where, "the context")
        return rollout

    def step(self, step: Step) -> None:
        """Log a step, or check that it came out as it did before."""
        logged = self._steps.get(key_of(step))
        if logged is None:
            self.write(step)
        elif logged != step:
            old, new = attrs.asdict(logged), attrs.asdict(step)
            differs = [key for key in new if key != "seconds" and old[key] != new[key]]
            _diverge(key_of(step), f"the {' and '.join(differs)}")

    def _expect_unfinished(self, where: StepKey, what: str) -> None:
        if self._steps and _step_of(where) in self._steps:
            _diverge(where, what)


def key_of(step: Step) -> StepKey:
    """Where a step ends."""
    where = StepKey(phase=step.phase, epoch=step.epoch, task=step.task, stage="solve")
    if isinstance(step, Prediction):
        return where
    return attrs.evolve(where, stage="update" if step.task else "fit")


def _step_of(where: StepKey) -> StepKey:
    stage = "solve" if where.stage == "recall" else where.stage
    return attrs.evolve(where, stage=stage, task="" if stage == "fit" else where.task, attempt=0)


def _diverge(where: StepKey, what: str) -> NoReturn:
    message = (
        f"on replay, {what} differs from the log at {where}.\n"
        "  A method must depend only on its options, state, episodes and model replies.\n"
        "  Find the cause with `acebench check`, or start again with another --out."
    )
    raise Halt(Violation("REPLAY-1", message))
