"""Every live call passes here, to be limited, budgeted, retried, timed and logged."""

import itertools
import threading
import time
from collections.abc import Mapping

import attrs

from acebench.errors import Error, Halt, Stopped
from acebench.models.backend import Backend, Request, Transient
from acebench.models.budget import Budget
from acebench.runlog.journal import Sink
from acebench.runlog.records import Answered, Bounced, Call, Reply, Sent, Via


class Meter:
    def __init__(
        self,
        backends: Mapping[Via, Backend],
        budget: Budget,
        *,
        concurrency: int = 1,
        patience: float = 0.0,
    ) -> None:
        self.backends, self.budget, self._patience = backends, budget, patience
        shared, alone = threading.Semaphore(concurrency), threading.Semaphore(1)
        self._slots = {via: alone if each.serial else shared for via, each in backends.items()}
        self._prepared: set[Via] = set()
        self._preparing = threading.Lock()

    def send(self, call: Call, request: Request, write: Sink) -> Reply:
        """Try until there is a reply. Whatever ends the run ends it for every cell."""
        try:
            self._prepare(call.via)
            deadline = None
            for tries in itertools.count():
                try:
                    return self._try(call, request, write)
                except Transient as trouble:
                    deadline = deadline or time.monotonic() + self._patience
                    wait = min(0.25 * 2**tries, 30) if trouble.wait is None else trouble.wait
                    if time.monotonic() + wait > deadline:
                        raise Stopped(f"The model stayed out of reach: {trouble}") from None
                    self.budget.sleep(wait)
            raise AssertionError("unreachable")
        except Error as error:
            self.budget.stop(error)
            raise Halt(error) from None

    def _prepare(self, via: Via) -> None:
        with self._preparing:
            if via not in self._prepared and self.budget.error is None:
                self.backends[via].prepare()
                self._prepared.add(via)

    def _try(self, call: Call, request: Request, write: Sink) -> Reply:
        with self._slots[call.via]:
            self.budget.admit()
            write(Sent(call=call))
            began = time.perf_counter()
            try:
                reply = self.backends[call.via].send(request)
            except (Transient, Error) as trouble:
                if not (isinstance(trouble, Transient) and trouble.billed):
                    self.budget.refund()
                    write(Bounced(call=call))
                raise
            seconds = round(time.perf_counter() - began, 6)
            violation = self.budget.settle(call.via, reply)
        if violation is not None:
            # It is paid for, so it is logged, but a resume must not use it.
            reply = attrs.evolve(reply, text="", failure="wrong_model")
        write(Answered(call=call, reply=reply, seconds=seconds))
        if violation is not None:
            raise violation
        return reply
