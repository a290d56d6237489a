"""Every live call passes here, to be limited, budgeted, retried, timed and logged."""

import contextlib
import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Mapping

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import Error, Halt, Stopped, UsageError
from acebench.models.budget import Spending
from acebench.models.health_checks import HEALTH_ROLE, shortest_with_limit_of, twin_of
from acebench.models.request import Backend, ModelOptions, Rejected, Request, Transient
from acebench.runlog.journal import Sink
from acebench.runlog.records import Answered, Bounced, Call, Reply, Sent, Text, Usage, Via

# Server errors in a row before a request is suspected, and rounds of `_diagnose` to confirm it.
# When a fifth of all requests fail at random, about one call in twenty million is blamed wrongly.
_STRIKES, _ROUNDS = 7, 3
_TRUSTED_WAITS = 20  # a server that says "retry at once" for ever is not believed for ever

logger = logging.getLogger("acebench")


class Slots:
    """The calls that may be in flight. Backends that take one at a time share `alone`."""

    def __init__(self, concurrency: int = 1) -> None:
        self.shared, self.alone = threading.Semaphore(concurrency), threading.Semaphore(1)


class Meter:
    def __init__(
        self,
        backends: Mapping[Via, Backend],
        budget: Spending,
        *,
        slots: Slots | None = None,
        options: ModelOptions | None = None,
    ) -> None:
        self.backends, self.budget = backends, budget
        self._options = options or ModelOptions(patience=0)
        self._patience = self._options.patience
        self._good_limits: Counter[Via] = Counter()  # the highest token limit that got a reply
        self._checking_limit = threading.Lock()
        slots = slots or Slots()
        self._slots = {v: slots.alone if b.serial else slots.shared for v, b in backends.items()}
        self._prepared: set[Via] = set()
        self._preparing = threading.Lock()
        self._answers, self._quiet_until = 0, 0.0
        self._jitter = random.Random()

    def send(self, call: Call, request: Request, write: Sink) -> Reply:
        """Try until there is a reply. Whatever ends the run ends it for every cell."""
        try:
            self._prepare(call.via)
            return self._persist(call, request, write)
        except Error as error:
            self.budget.stop(error)
            raise Halt(error) from None

    def _prepare(self, via: Via) -> None:
        with self._preparing:
            if via not in self._prepared and self.budget.error is None:
                try:
                    self.backends[via].prepare()
                except Error as error:  # before the next thread tries the same
                    self.budget.stop(error)
                    raise
                self._prepared.add(via)

    def _persist(self, call: Call, request: Request, write: Sink) -> Reply:
        deadline, answers, tries, strikes = None, self._answers, 0, 0
        while True:
            began = time.monotonic()
            try:
                return self._try_or_refuse(call, request, write)
            except Transient as trouble:
                now = time.monotonic()
                # While other calls get through, there is no outage to run out of patience with.
                if deadline is None or (answers != self._answers and not trouble.billed):
                    deadline, answers = now + self._patience, self._answers
                wait = self._wait(tries, trouble.wait)
                tries, strikes = tries + 1, strikes + trouble.suspect
                spent = now + wait > deadline
                if trouble.suspect and (strikes % _STRIKES == 0 or spent):
                    with contextlib.suppress(Transient):
                        if reply := self._diagnose(call, request, write, rounds=_ROUNDS):
                            return reply
                if spent:
                    raise Stopped(
                        f"{trouble} The next try, in {wait:.1f} s, would be past "
                        f"model.patience ({self._patience:g} s)."
                    ) from None
                is_slow = now - began + wait > min(2, self._options.timeout)
                if is_slow and now >= self._quiet_until:  # or a long wait looks like a hang
                    self._quiet_until = now + 60
                    logger.warning("%s Trying again in %.0f s.", trouble, wait)
                self.budget.sleep(wait)

    def _try_or_refuse(self, call: Call, request: Request, write: Sink) -> Reply:
        try:
            return self._try(call, request, write)
        except Rejected as rejection:
            if reply := self._diagnose(call, request, write, rounds=1):
                return reply
            raise UsageError(str(rejection)) from None

    def _wait(self, tries: int, told: float | None) -> float:
        """As the server says, or else doubling, with jitter to spread the threads out."""
        own: float = min(0.25 * 2 ** min(tries, 7), 30) * self._jitter.uniform(0.75, 1)
        return own if told is None else told if tries < _TRUSTED_WAITS else max(told, own)

    def _diagnose(self, call: Call, request: Request, write: Sink, *, rounds: int) -> Reply | None:
        """Tell a request that the server cannot take from an outage or a bad parameter.

        A twin with harmless words is sent in turn with it. If the twin passes each time and the
        request never does, the request is `refused`. If the twin is rejected, this returns None.
        Other trouble settles nothing, and is raised as `Transient`.
        """
        twin = twin_of(request)
        twin_call = _health_call(call, twin, write)
        try:
            for _ in range(rounds - 1):
                self._try(twin_call, twin, write)
                with contextlib.suppress(Rejected, Transient):
                    return self._try(call, request, write)
            self._try(twin_call, twin, write)
        except Rejected:
            return None
        return self._try(call, request, write, last=True)

    def _try(self, call: Call, request: Request, write: Sink, *, last: bool = False) -> Reply:
        """One try. On the `last` of a diagnosis, trouble that the request caused is its reply."""
        with self._slots[call.via]:  # held until it is logged, so a crash loses no more calls
            return self._exchange(call, request, write, last=last)

    def _exchange(self, call: Call, request: Request, write: Sink, *, last: bool = False) -> Reply:
        backend = self.backends[call.via]
        self.budget.admit()
        try:
            write(Sent(call=call))
        except Halt:
            self.budget.refund()
            raise
        began = time.perf_counter()
        try:
            reply = backend.send(request)
            seconds = time.perf_counter() - began
            self._check_limit(call, request, reply, write)
        except (Transient, Error, Halt) as trouble:
            if not (last and _is_suspect(trouble)):
                self._drop(call, trouble, write)
                raise
            seconds = time.perf_counter() - began
            reply = _refusal(trouble, priced=backend.priced)
        violation = self.budget.settle(call.via, reply)
        self._answers += 1
        if violation is not None:
            self.budget.stop(violation)
            # It is paid for, so it is logged, but a resume must not use it.
            reply = attrs.evolve(reply, text="", tool_calls=(), failure="wrong_model")
        write(Answered(call=call, reply=reply, seconds=round(seconds, 6)))
        if violation is not None:
            raise violation
        return reply

    def _check_limit(self, call: Call, request: Request, reply: Reply, write: Sink) -> None:
        """Some servers call it an overflow when the token limit alone is too high."""
        limit = self._options.limit_sent(request) if request.messages else 0
        if limit <= self._good_limits[call.via]:
            return
        if reply.failure != "overflow":
            if reply.failure != "refused" or call.role == HEALTH_ROLE:
                self._good_limits[call.via] = limit
            return
        shortest = shortest_with_limit_of(request)
        if request == shortest:
            problem = f"A reply limit of {limit} tokens leaves no room for a prompt ({reply.text})."
            error = UsageError(f"{problem} {self._options.limit_remedy(request)}")
            self.budget.stop(error)  # before the next thread tries the same
            raise error
        with self._checking_limit:
            if limit > self._good_limits[call.via]:
                try:
                    self._exchange(_health_call(call, shortest, write), shortest, write)
                except Transient as trouble:  # what the check cost is counted already
                    raise Transient(str(trouble), wait=trouble.wait) from None

    def _drop(self, call: Call, trouble: BaseException, write: Sink) -> None:
        """A try with no reply stays a call without usage, unless it is known to be free."""
        if _is_billed(trouble):
            self.budget.settle(call.via, Reply(failure="lost"))
        else:
            self.budget.refund()
            write(Bounced(call=call))


def _health_call(call: Call, request: Request, write: Sink) -> Call:
    body = dumps(request)
    write(Text(digest=digest(body), body=body))
    return attrs.evolve(call, role=HEALTH_ROLE, request=digest(body))


def _is_billed(trouble: BaseException) -> bool:
    return isinstance(trouble, Transient) and trouble.billed


def _is_suspect(trouble: BaseException) -> bool:
    """Whether the request's own content may be the cause."""
    return isinstance(trouble, Rejected) or (isinstance(trouble, Transient) and trouble.suspect)


def _refusal(trouble: BaseException, *, priced: bool) -> Reply:
    reply = Reply(text=str(trouble), failure="refused")
    if _is_billed(trouble):
        return reply
    return attrs.evolve(reply, usage=Usage(input_tokens=0), dollars=0.0 if priced else None)
