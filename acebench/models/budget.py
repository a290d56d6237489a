"""What all cells share: spending, one served model, one grade an answer, and the order to stop."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from acebench.errors import Error, Halt, Stopped
from acebench.rules import Violation
from acebench.runlog.cost import cost_of
from acebench.runlog.records import JUDGE, Answered, Graded, Record, Reply, Via

# Under a cost cap, how many replies may come without usage before any has come with it.
_BLIND_REPLIES = 3


class Spending(Protocol):
    """What the meter asks of a budget, which may be in another process."""

    error: Error | None

    def admit(self) -> None: ...

    def refund(self) -> None: ...

    def settle(self, via: Via, reply: Reply) -> Violation | None: ...

    def grade_of(self, key: str) -> Graded | None: ...

    def agree(self, graded: Graded) -> Graded: ...

    def stop(self, error: Error) -> None: ...

    def sleep(self, seconds: float) -> None: ...


class Budget:
    """`past` is all that the run folder holds: a resume remembers what was spent.

    `other_judge` is the judge's name, if that is to be another model than the run's.

    Against the cost cap, a call without usage counts as the costliest one seen.
    """

    def __init__(
        self,
        *,
        max_calls: int | None = None,
        max_cost: float | None = None,
        past: Iterable[Record] = (),
        other_judge: str | None = None,
    ) -> None:
        past = list(past)
        answers = [each for each in past if isinstance(each, Answered)]
        self._max_calls, self._max_cost = max_calls, max_cost
        self._calls, self._dollars = cost_of(past).calls, 0.0
        self._unknown = self._calls
        self._costliest: dict[Via, float] = {}
        self._blind: Counter[Via] = Counter()
        for each in answers:
            self._count(each.call.via, each.reply)
        used = (answer for answer in reversed(answers) if answer.reply.is_used)
        self._served = {a.call.via: a.reply.served for a in used if a.reply.served}
        self._other_judge = other_judge
        grades = (each for each in past if isinstance(each, Graded) and each.score is not None)
        self._grades = {graded.key: graded for graded in grades}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self.error: Error | None = None
        self.in_flight = 0

    def admit(self) -> None:
        """Count one call that is about to leave, or halt."""
        with self._lock:
            if self._max_calls is not None and self._calls >= self._max_calls:
                self.stop(Stopped(f"The budget of {self._max_calls} calls is spent (--max-calls)."))
            if self._max_cost is not None:
                self._check_cost(self._max_cost)
            if self.error is not None:
                raise Halt(self.error)
            self._calls += 1
            self.in_flight += 1

    def refund(self) -> None:
        """Take back a call that the server turned away."""
        with self._lock:
            self._calls -= 1
            self.in_flight -= 1

    def settle(self, via: Via, reply: Reply) -> Violation | None:
        """Count a reply's dollars. Return the violation if another model served it."""
        with self._lock:
            self.in_flight -= 1
            self._unknown += 1
            self._count(via, reply)
            self._blind[via] += reply.dollars is None and reply.failure != "lost"
            if not reply.served:
                return None
            if self._is_the_judge_too(via, reply.served):
                return Violation(
                    "MODEL-1",
                    f"{reply.served!r} answers both for the model and for the judge "
                    f"{self._other_judge!r}. Give the judge its own server, with --set "
                    "judge.base_url=URL and a new --out, or leave out --judge.",
                )
            if self._served.setdefault(via, reply.served) == reply.served:
                return None
        message = f"the served model changed from {self._served[via]!r} to {reply.served!r}."
        return Violation("MODEL-1", f"{message} Name an exact version with --model.")

    def grade_of(self, key: str) -> Graded | None:
        return self._grades.get(key)

    def agree(self, graded: Graded) -> Graded:
        """The first grade with this key stands, even if two machines have each paid for one."""
        if graded.score is None:
            return self._grades.get(graded.key, graded)
        return self._grades.setdefault(graded.key, graded)

    def stop(self, error: Error) -> None:
        """Let no more calls leave. The first reason stands."""
        self.error = self.error or error
        self._stopped.set()

    def sleep(self, seconds: float) -> None:
        """Wait, but wake if the run is stopped."""
        self._stopped.wait(seconds)

    def _is_the_judge_too(self, via: Via, served: str) -> bool:
        """A server such as llama.cpp answers to any name."""
        other = {"model": JUDGE, JUDGE: "model"}.get(via, "")
        if self._other_judge is None or served.startswith(self._other_judge):
            return False
        return self._served.get(other) == served

    def _count(self, via: Via, reply: Reply) -> None:
        """Move a call from the unknown ones to the known, if it has a price."""
        if reply.dollars is not None:
            self._unknown -= 1
            self._dollars += reply.dollars
            if reply.usage is None or reply.usage.input_tokens:
                self._costliest[via] = max(self._costliest.get(via, 0.0), reply.dollars)

    def _check_cost(self, cap: float) -> None:
        if self._dollars + self._unknown * max(self._costliest.values(), default=0.0) >= cap:
            guessed = f", counting each call of unknown cost ({self._unknown}) at the highest seen"
            note = guessed if self._dollars < cap else ""
            self.stop(Stopped(f"The budget of ${cap:g} is spent{note} (--max-cost)."))
        if any(
            n >= _BLIND_REPLIES and via not in self._costliest for via, n in self._blind.items()
        ):
            reason = "--max-cost cannot be enforced: the server reports no usage. Use --max-calls."
            self.stop(Stopped(reason))
