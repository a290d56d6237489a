"""A cell's view of its log: answers from the past, and a place to write what is new."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NoReturn

import attrs

from acebench.canonical import digest
from acebench.differences import excerpts, first_difference
from acebench.errors import Halt
from acebench.rules import Violation
from acebench.runlog.opaque import OpaqueStates
from acebench.runlog.records import (
    Answered,
    Call,
    Graded,
    Prediction,
    Record,
    Reply,
    Rollout,
    Saved,
    Sent,
    Settled,
    Step,
    StepKey,
    Text,
    Update,
)

Sink = Callable[[Record | Saved], None]
Texts = Callable[[set[str]], Iterable[Text]]


class Journal:
    """Records are found by key, not by position, since threads interleave them.

    `texts` gives logged texts by their digests. It is asked only to explain a difference.
    """

    def __init__(
        self, write: Sink, past: Iterable[Record] = (), texts: Texts = lambda digests: ()
    ) -> None:
        self.write, self._logged_texts = write, texts
        self._texts: set[str] = set()
        self._replies: dict[Call, Reply] = {}
        self._lanes: dict[Call, dict[int, str]] = {}  # under each request's first occurrence
        self._rollouts: dict[StepKey, Rollout] = {}
        self._tools_used: set[StepKey] = set()  # the keys of the logged rollouts' tools
        self._steps: dict[StepKey, Step] = {}
        self.opaque = OpaqueStates()
        self.grades: dict[str, Graded] = {}
        self._attempts: Counter[StepKey] = Counter()  # a judge's tries so far
        self._judged: dict[StepKey, list[Answered]] = {}
        self._lock = threading.Lock()
        for record in past:
            if isinstance(record, Sent) and (where := record.call.where).stage == "grade":
                place = attrs.evolve(where, attempt=0)
                self._attempts[place] = max(self._attempts[place], where.attempt)
            if isinstance(record, Answered) and record.call.where.stage == "grade":
                self._judged.setdefault(record.call.where, []).append(record)
            if isinstance(record, Answered | Settled) and record.reply.is_used:
                self._replies[record.call] = record.reply
                self.opaque.keep(record.call.via, record.reply)
            elif isinstance(record, Sent) and record.lane:
                first = attrs.evolve(record.call, occurrence=0)
                self._lanes.setdefault(first, {})[record.call.occurrence] = record.lane
            elif isinstance(record, Graded):
                self.grades[record.key] = record
            elif isinstance(record, Rollout):
                self._rollouts[record.where] = record
                if record.tool_calls:
                    self._tools_used.add(attrs.evolve(record.where, stage="tool"))
            elif isinstance(record, Prediction | Update):
                self._steps[key_of(record)] = record

    def keep(self, body: str, name: str | None = None) -> str:
        """Write a JSON text, once, and return its digest."""
        name = name or digest(body)
        if name not in self._texts:
            self.write(Text(digest=name, body=body))
            self._texts.add(name)
        return name

    def reply(self, call: Call, body: str = "") -> Reply | None:
        """The logged reply to the request in `body`, or None if the call may go live."""
        reply = self._replies.get(call)
        if reply is None and self.is_finished(call.where):
            logged = {each.request for each in self._replies if each.where == call.where}
            diverge(call.where, "a request", self._both_sides(logged, body))
        return reply

    def last_attempt(self, where: StepKey) -> tuple[StepKey, list[Answered]]:
        """A judge's last try here, which may have been interrupted, with its replies."""
        with self._lock:
            place = attrs.evolve(where, attempt=self._attempts[where])
            return place, self._judged.pop(place, [])

    def new_attempt(self, where: StepKey) -> StepKey:
        """A place that has no calls yet, so that a judge that has failed is asked anew."""
        with self._lock:
            self._attempts[where] += 1
            return attrs.evolve(where, attempt=self._attempts[where])

    def lanes(self, first: Call) -> dict[int, str]:
        """By occurrence, the lanes that have made this request, other than the step's own."""
        return self._lanes.get(first, {})

    def rollout(
        self, key: StepKey, context: str, body: str, temperature: float | None
    ) -> Rollout | None:
        """The logged rollout with the context in `body`, or None if the agent must run."""
        rollout = self._rollouts.get(key)
        if rollout is None:
            if self.is_finished(key):
                diverge(key, "a rollout", self._both_sides(set(), body))
        elif rollout.context != context:
            diverge(key, "the context", self._both_sides({rollout.context}, body))
        elif rollout.temperature != temperature:
            diverge(key, "the temperature", (str(rollout.temperature), str(temperature)))
        return rollout

    def step(self, step: Step) -> None:
        """Log a step, or check that it came out as it did before."""
        logged = self._steps.get(key_of(step))
        if logged is None:
            self.write(step)
        elif logged != step:
            old, new = attrs.asdict(logged), attrs.asdict(step)
            differs = [key for key in new if key != "seconds" and old[key] != new[key]]
            if "requests" in differs:  # one that the log lacks would have been refused already
                diverge(key_of(step), "the number of requests", ("more", "fewer"))
            was, now = (", ".join(f"{key} {side[key]}" for key in differs) for side in (old, new))
            diverge(key_of(step), f"the {' and '.join(differs)}", (was, now))

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    def is_finished(self, key: StepKey) -> bool:
        if key.stage == "tool":
            return key in self._tools_used
        return bool(self._steps) and _step_of(key) in self._steps

    def _both_sides(self, digests: set[str], body: str) -> tuple[str, str]:
        """Where the body parts from the logged text that begins most like it."""
        logged = [each.body for each in self._logged_texts(digests)]
        if not logged:
            return "(not available)" if digests else "(none)", excerpts("", body)[1]
        return excerpts(max(logged, key=lambda each: first_difference(each, body)), body)


def key_of(step: Step) -> StepKey:
    """Where a step ends."""
    where = StepKey(phase=step.phase, epoch=step.epoch, task=step.task, stage="solve")
    if isinstance(step, Prediction):
        return where
    return attrs.evolve(where, stage="update" if step.task else "fit")


def _step_of(where: StepKey) -> StepKey:
    stage = "solve" if where.stage == "recall" else where.stage
    return attrs.evolve(where, stage=stage, task="" if stage == "fit" else where.task, attempt=0)


def diverge(key: StepKey, what: str, sides: tuple[str, str]) -> NoReturn:
    message = (
        f"on replay, {what} differs from the log at {key}.\n"
        f"    logged:   {sides[0]}\n"
        f"    replayed: {sides[1]}\n"
        "  Likely causes: memory outside the state, such as a file that cells share;\n"
        "  unseeded randomness; or a race between threads.\n"
        "  Find it with `acebench check`, fix it, and run again with another --out."
    )
    raise Halt(Violation("REPLAY-1", message))
