"""Every live call passes here, to be limited, budgeted, retried, timed and logged."""

import contextlib
import logging
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Mapping

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import Error, Halt, LeftOpen, Stopped, UsageError
from acebench.models import lanes, truncation
from acebench.models.budget import Spending
from acebench.models.health_checks import HEALTH_ROLE, shortest_with_limit_of, twin_of
from acebench.models.request import (
    Backend,
    Checking,
    ModelOptions,
    Rejected,
    Request,
    Transient,
    in_terms_of,
)
from acebench.runlog.journal import Sink
from acebench.runlog.records import (
    JUDGE,
    Answered,
    Bounced,
    Call,
    Reply,
    Sent,
    Settled,
    Text,
    Usage,
    Via,
)

# Server errors in a row before a request is suspected. When a fifth of all requests fail at random,
# about one call in 400,000 is left open.
_STRIKES = 7
_EMPTY_TRIES = 3  # each is paid for
_OUTAGE = 25  # requests in a row that only a health check gets past
_SHORT_WAIT = 5.0  # seconds. A server that asks for longer is sent no health check meanwhile
_TRUSTED_WAITS = 20  # a server that says "retry at once" for ever is not believed for ever

logger = logging.getLogger("acebench")


class Slots:
    """The calls that may be in flight. Backends that take one at a time share `alone`."""

    def __init__(self, concurrency: int = 1) -> None:
        self.shared, self.alone = threading.Semaphore(concurrency), threading.Semaphore(1)


class _Empty(Transient):
    """An empty reply that nothing explains. It has been logged, with its cost."""


class Meter:
    """A request that the server keeps failing on is left open, or fails if it should `settle`."""

    def __init__(
        self,
        backends: Mapping[Via, Backend],
        budget: Spending,
        *,
        slots: Slots | None = None,
        options: ModelOptions | None = None,
        judge_options: ModelOptions | None = None,
        settle: bool = False,
    ) -> None:
        self.backends, self.budget = backends, budget
        options = options or ModelOptions(patience=0)
        self._options = defaultdict(lambda: options, {JUDGE: judge_options or options})
        self.context_window = options.context_window
        self.settle, self._given_up_in_a_row = settle, 0
        self._whole_prompts = truncation.WholePrompts()
        self._checking = {via: b for via, b in backends.items() if isinstance(b, Checking)}
        self._good_limits: Counter[Via] = Counter()  # the highest token limit that got a reply
        self._checking_limit = threading.Lock()
        slots = slots or Slots()
        self._slots = {v: slots.alone if b.serial else slots.shared for v, b in backends.items()}
        self._prepared: set[Via] = set()
        self._preparing = threading.Lock()
        self._answers, self._quiet_until = 0, 0.0
        self._jitter = random.Random()

    def send(self, call: Call, request: Request, write: Sink) -> Reply:
        """Try until there is a reply. Whatever else ends the run ends it for every cell."""
        try:
            self._prepare(call.via)
            return self._persist(call, self._options[call.via].over(request), write)
        except LeftOpen as error:
            raise Halt(error) from None
        except Error as cause:
            stop = in_terms_of(call.via, cause)
            self.budget.stop(stop)
            raise Halt(stop) from None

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
        options = self._options[call.via]
        deadline, answers = None, self._answers
        tries = strikes = empties = 0
        # An empty reply that a method's own call gets again, from a healthy server, is the model's.
        is_methods_own = call.where.stage != "solve" and not call.where.attempt
        may_be_empty = False
        while True:
            began = time.monotonic()
            try:
                return self._try_or_refuse(call, request, write, empty=may_be_empty)
            except _Empty as trouble:
                empties += 1
                if empties == _EMPTY_TRIES:
                    return self._give_up(call, trouble, write)
                self.budget.sleep(self._wait(empties - 1, None))
                may_be_empty = is_methods_own and self._answers_a_twin(call, request, write)
            except Transient as trouble:
                now = time.monotonic()
                # While other calls get through, there is no outage to run out of patience with.
                if deadline is None or (answers != self._answers and not trouble.billed):
                    deadline, answers = now + options.patience, self._answers
                wait = self._wait(tries, trouble.wait)
                tries, strikes = tries + 1, strikes + trouble.suspect
                spent = now + wait > deadline
                is_due = spent or (trouble.suspect and strikes % _STRIKES == 0)
                if is_due and (trouble.wait or 0) <= _SHORT_WAIT:
                    with contextlib.suppress(Transient):
                        if reply := self._diagnose(call, request, write, spent=spent):
                            return reply
                if spent:
                    raise Stopped(
                        f"{trouble} The next try, in {wait:.1f} s, would be past "
                        f"model.patience ({options.patience:g} s)."
                    ) from None
                is_slow = now - began + wait > min(2, options.timeout)
                if is_slow and now >= self._quiet_until:  # or a long wait looks like a hang
                    self._quiet_until = now + 60
                    logger.warning("%s Trying again in %.0f s.", trouble, wait)
                self.budget.sleep(wait)

    def _try_or_refuse(self, call: Call, request: Request, write: Sink, *, empty: bool) -> Reply:
        try:
            return self._try(call, request, write, empty=empty)
        except Rejected as rejection:
            if reply := self._diagnose(call, request, write):
                return reply
            raise UsageError(str(rejection)) from None

    def _try_a_twin(self, call: Call, request: Request, write: Sink) -> Reply:
        twin = twin_of(request)
        return self._try(_health_call(call, twin, write), twin, write)

    def _answers_a_twin(self, call: Call, request: Request, write: Sink) -> bool:
        try:
            reply = self._try_a_twin(call, request, write)
        except (Transient, Rejected):
            return False
        return reply.failure != "empty" or reply.cut_off

    def _wait(self, tries: int, told: float | None) -> float:
        """As the server says, or else doubling, with jitter to spread the threads out."""
        own: float = min(0.25 * 2 ** min(tries, 7), 30) * self._jitter.uniform(0.75, 1)
        return own if told is None else told if tries < _TRUSTED_WAITS else max(told, own)

    def _diagnose(
        self, call: Call, request: Request, write: Sink, *, spent: bool = False
    ) -> Reply | None:
        """Tell a request that the server cannot take from an outage or a bad parameter.

        A twin with harmless words is sent, and then the request once more. If the twin is
        rejected, this returns None. If only the request is, it is `refused`. If the server fails
        on only the request, it is given up. Other trouble is raised as `Transient`.
        """
        try:
            self._try_a_twin(call, request, write)
        except Rejected:
            return None
        try:
            return self._try(call, request, write, last=True)
        except Transient as trouble:
            if not (trouble.suspect or spent):
                raise
            return self._give_up(call, trouble, write)

    def _give_up(self, call: Call, trouble: Transient, write: Sink) -> Reply:
        """The fault is the server's, so only the user can make it a score."""
        self._given_up_in_a_row += 1
        if self._given_up_in_a_row >= _OUTAGE:
            problem = (
                f"{trouble} That has happened to {_OUTAGE} requests in a row, as in an outage."
            )
            if self.settle:
                problem += " The others were settled, so repeating the command gets further."
            raise Stopped(problem)
        if not self.settle:
            raise LeftOpen(str(trouble), call.where.task or "its fit")
        settled = Settled(call=call, reason=str(trouble))
        write(settled)
        return settled.reply

    def _try(
        self, call: Call, request: Request, write: Sink, *, last: bool = False, empty: bool = False
    ) -> Reply:
        """One try. Its reply may be a rejection if it is the `last`, and empty if `empty`."""
        with self._slots[call.via]:  # held until it is logged, so a crash loses no more calls
            return self._exchange(call, request, write, last=last, empty=empty)

    def _exchange(
        self, call: Call, request: Request, write: Sink, *, last: bool = False, empty: bool = False
    ) -> Reply:
        backend = self.backends[call.via]
        self.budget.admit()
        try:
            write(Sent(call=call, lane=lanes.current()))
        except Halt:
            self.budget.refund()
            raise
        began = time.perf_counter()
        try:
            reply = backend.send(request)
            seconds = time.perf_counter() - began
            self._check_limit(call, request, reply, write)
        except (Transient, Error, Halt) as trouble:
            if not (last and isinstance(trouble, Rejected)):
                self._drop(call, trouble, write)
                raise
            seconds = time.perf_counter() - began
            unbilled, dollars = Usage(input_tokens=0), 0.0 if backend.priced else None
            reply = Reply(text=str(trouble), failure="refused", usage=unbilled, dollars=dollars)
        violation = self.budget.settle(call.via, reply)

        def log(logged: Reply) -> Reply:
            write(Answered(call=call, reply=logged, seconds=round(seconds, 6)))
            return logged

        def log_as(failure: str, text: str = "") -> Reply:
            return log(attrs.evolve(reply, text=text, tool_calls=(), opaque=None, failure=failure))

        if violation is not None:
            self.budget.stop(violation)
            log_as("wrong_model")
            raise violation
        if backend.is_remote and not empty and _is_unexplained(call, request, reply):
            log_as("spoilt")
            raise _Empty("The server sent an empty reply.", suspect=True)
        try:
            reply = self._checked(call, request, reply, write)
            is_cut = reply.is_used and self._is_cut(call, request, reply, write)
        except (Transient, Error, Halt):
            log_as("spoilt")
            raise
        if reply.failure == "spoilt":
            log(reply)
            raise Transient("Thinking used up the plugin's own token limit.", wait=0)
        self._answers += 1
        if call.role != HEALTH_ROLE:
            self._given_up_in_a_row = 0
        if is_cut:
            return log_as("overflow", "The server cut the prompt to fit its context window.")
        return log(reply)

    def _checked(self, call: Call, request: Request, reply: Reply, write: Sink) -> Reply:
        backend = self._checking.get(call.via)
        if backend is None or call.role == HEALTH_ROLE:
            return reply
        return backend.checked(request, reply, lambda check: self._check(call, check, write))

    def _check(self, call: Call, check: Request, write: Sink) -> Reply:
        """A health check, in the slot that the call holds."""
        return self._exchange(_health_call(call, check, write), check, write)

    def _is_cut(self, call: Call, request: Request, reply: Reply, write: Sink) -> bool:
        if reply.prompt_bytes is None or reply.usage is None or call.role == HEALTH_ROLE:
            return False
        kind = write, call.via, call.role  # each cell has a sink, and prompts, of its own
        size = truncation.Size(reply.prompt_bytes, reply.usage.input_tokens)
        if self._whole_prompts.vouch_for(kind, size):
            return False
        counted = self._check(call, truncation.padded(request), write).usage
        is_cut = counted is not None and counted.input_tokens == size.tokens
        self._whole_prompts.tested(kind, size, is_cut=is_cut)
        return is_cut

    def _check_limit(self, call: Call, request: Request, reply: Reply, write: Sink) -> None:
        """Some servers call it an overflow when the token limit alone is too high."""
        options = self._options[call.via]
        limit = options.limit_sent(request) if request.messages else 0
        if limit <= self._good_limits[call.via]:
            return
        if reply.failure != "overflow":
            if reply.failure != "refused" or call.role == HEALTH_ROLE:
                self._good_limits[call.via] = limit
            return
        shortest = shortest_with_limit_of(request)
        if request == shortest:
            problem = f"A reply limit of {limit} tokens leaves no room for a prompt ({reply.text})."
            error: Error = UsageError(f"{problem} {options.limit_remedy}")
            error = in_terms_of(call.via, error)
            self.budget.stop(error)  # before the next thread tries the same
            raise error
        with self._checking_limit:
            if limit > self._good_limits[call.via]:
                try:
                    self._check(call, shortest, write)
                except Transient as trouble:  # what the check cost is counted already
                    raise Transient(str(trouble), wait=trouble.wait) from None

    def _drop(self, call: Call, trouble: BaseException, write: Sink) -> None:
        """A try with no reply stays a call without usage, unless it is known to be free."""
        if isinstance(trouble, Transient) and trouble.billed:
            self.budget.settle(call.via, Reply(failure="lost"))
        else:
            self.budget.refund()
            write(Bounced(call=call))


def _health_call(call: Call, request: Request, write: Sink) -> Call:
    body = dumps(request)
    write(Text(digest=digest(body), body=body))
    return attrs.evolve(call, role=HEALTH_ROLE, request=digest(body))


def _is_unexplained(call: Call, request: Request, reply: Reply) -> bool:
    """Whether it is empty for no reason. A limit is one, and so is a tool's result before it."""
    if reply.failure != "empty" or reply.cut_off or call.role == HEALTH_ROLE:
        return False
    return bool(request.messages) and request.messages[-1]["role"] != "tool"
