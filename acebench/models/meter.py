"""Every live call passes here, to be limited, budgeted, retried, timed and logged."""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Mapping

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Message
from acebench.errors import Error, Halt, Stopped, UsageError
from acebench.models.budget import Spending
from acebench.models.request import Backend, Rejected, Request, Transient
from acebench.runlog.journal import Sink
from acebench.runlog.records import Answered, Bounced, Call, Reply, Sent, Text, Usage, Via

# Server errors in a row before a request is suspected, and rounds to convict it. When a fifth of
# all requests fail at random, about one call in twenty million is convicted wrongly.
_STRIKES, _ROUNDS = 7, 3
TWIN_ROLE, _TWIN_TEXT = "health_check", "Say OK."
_TRUSTED_WAITS = 20  # a server that says "retry at once" for ever is not believed for ever

logger = logging.getLogger("acebench")


class Meter:
    def __init__(
        self,
        backends: Mapping[Via, Backend],
        budget: Spending,
        *,
        concurrency: int = 1,
        patience: float = 0.0,
    ) -> None:
        self.backends, self.budget, self._patience = backends, budget, patience
        shared, alone = threading.Semaphore(concurrency), threading.Semaphore(1)
        self._slots = {via: alone if each.serial else shared for via, each in backends.items()}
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
                if wait > 2 and now >= self._quiet_until:  # or a long wait looks like a hang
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
        twin = _twin(request)
        body = dumps(twin)
        twin_call = attrs.evolve(call, role=TWIN_ROLE, request=digest(body))
        write(Text(digest=twin_call.request, body=body))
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
        backend = self.backends[call.via]
        with self._slots[call.via]:
            self.budget.admit()
            write(Sent(call=call))
            began = time.perf_counter()
            try:
                reply = backend.send(request)
            except (Transient, Error) as trouble:
                if not (last and _is_suspect(trouble)):
                    self._drop(call, trouble, write)
                    raise
                reply = _refusal(trouble, priced=backend.priced)
            seconds = round(time.perf_counter() - began, 6)
            violation = self.budget.settle(call.via, reply)
            if violation is not None:
                self.budget.stop(violation)
            self._answers += 1
            if violation is not None:
                # It is paid for, so it is logged, but a resume must not use it.
                reply = attrs.evolve(reply, text="", tool_calls=(), failure="wrong_model")
            # Before the slot is given up, so that a crash loses no more calls than the limit.
            write(Answered(call=call, reply=reply, seconds=seconds))
        if violation is not None:
            raise violation
        return reply

    def _drop(self, call: Call, trouble: Exception, write: Sink) -> None:
        """A try with no reply stays a call without usage, unless it is known to be free."""
        if _is_billed(trouble):
            self.budget.settle(call.via, Reply(failure="lost"))
        else:
            self.budget.refund()
            write(Bounced(call=call))


def _is_billed(trouble: Exception) -> bool:
    return isinstance(trouble, Transient) and trouble.billed


def _is_suspect(trouble: Exception) -> bool:
    """Whether the request's own content may be the cause."""
    return isinstance(trouble, Rejected) or (isinstance(trouble, Transient) and trouble.suspect)


def _refusal(trouble: Exception, *, priced: bool) -> Reply:
    reply = Reply(text=str(trouble), failure="refused")
    if _is_billed(trouble):
        return reply
    return attrs.evolve(reply, usage=Usage(input_tokens=0), dollars=0.0 if priced else None)


def _twin(request: Request) -> Request:
    """The same parameters and turns, with harmless words."""
    return attrs.evolve(
        request,
        role=TWIN_ROLE,
        messages=tuple(map(_harmless, request.messages)),
        texts=(_TWIN_TEXT,) * len(request.texts),
    )


def _harmless(message: Message) -> Message:
    """Tool calls keep their ids and names, since a server checks that each result has its call."""
    harmless: Message = {**message, "content": _TWIN_TEXT}
    if "tool_calls" in message:
        harmless["tool_calls"] = [
            call | {"function": call["function"] | {"arguments": "{}"}}
            for call in message["tool_calls"]
        ]
    return harmless
