"""The limits that all cells share: spending, one served model, and the order to stop."""

import threading
from collections.abc import Iterable

from acebench.errors import Error, Halt, Stopped
from acebench.rules import Violation
from acebench.runlog.cost import cost_of
from acebench.runlog.records import Answered, Record, Reply, Via


class Budget:
    """`past` is all that the run folder holds: a resume remembers what was spent."""

    def __init__(
        self,
        *,
        max_calls: int | None = None,
        max_cost: float | None = None,
        past: Iterable[Record] = (),
    ) -> None:
        past = list(past)
        answers = [each for each in past if isinstance(each, Answered)]
        self._max_calls, self._max_cost = max_calls, max_cost
        self._calls = cost_of(past).calls
        self._dollars = sum(each.reply.dollars or 0 for each in answers)
        self._served = {a.call.via: a.reply.served for a in reversed(answers) if a.reply.served}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self.error: Error | None = None

    def admit(self) -> None:
        """Count one call that is about to leave, or halt."""
        with self._lock:
            if self._max_calls is not None and self._calls >= self._max_calls:
                self.stop(Stopped(f"The budget of {self._max_calls} calls is spent (--max-calls)."))
            if self._max_cost is not None and self._dollars >= self._max_cost:
                self.stop(Stopped(f"The budget of ${self._max_cost:g} is spent (--max-cost)."))
            if self.error is not None:
                raise Halt(self.error)
            self._calls += 1

    def refund(self) -> None:
        """Take back a call that the server turned away."""
        with self._lock:
            self._calls -= 1

    def settle(self, via: Via, reply: Reply) -> Violation | None:
        """Count a reply's dollars. Return the violation if another model served it."""
        with self._lock:
            self._dollars += reply.dollars or 0
            if not reply.served or self._served.setdefault(via, reply.served) == reply.served:
                return None
        message = f"the served model changed from {self._served[via]!r} to {reply.served!r}."
        return Violation("MODEL-1", f"{message} Name an exact version with --model.")

    def stop(self, error: Error) -> None:
        """Let no more calls leave. The first reason stands."""
        self.error = self.error or error
        self._stopped.set()

    def sleep(self, seconds: float) -> None:
        """Wait, but wake if the run is stopped."""
        self._stopped.wait(seconds)
