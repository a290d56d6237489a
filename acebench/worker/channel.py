"""Calls in both directions over one socket. Only JSON crosses it: nothing is pickled."""

import concurrent.futures
import contextlib
import heapq
import itertools
import json
import math
import os
import queue
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from acebench.canonical import dumps
from acebench.errors import (
    Crash,
    Error,
    Failure,
    Halt,
    LeftOpen,
    PluginError,
    Stopped,
    UsageError,
    as_crash,
)
from acebench.rules import Violation

T = TypeVar("T")
Serve = Callable[[str, list[Any]], Any]
Inbox = queue.SimpleQueue[dict[str, Any] | None]  # None says that the channel has closed

_TICK_SECONDS = 1.0


class Closed(Exception):
    """The other end has gone."""


class Silent(Exception):
    """The other end has neither answered nor asked for anything in too long."""


class BadCall(TypeError, ValueError):
    """The other end could not use the arguments."""


_ERRORS = (Violation, UsageError, PluginError, LeftOpen, Stopped, Error, Failure, Crash, BadCall)


def pack_error(error: BaseException) -> list[Any]:
    """Any exception that is not one of ours is a plugin's bug, and crosses as a `Crash`."""
    if isinstance(error, Halt):
        return ["Halt", pack_error(error.error)]
    kind = next((each for each in _ERRORS if isinstance(error, each)), None)
    if kind is None:
        return pack_error(as_crash(error))
    return [kind.__name__, *map(str, error.args)]


def unpack_error(packed: list[Any]) -> Any:
    name, *arguments = packed
    if name == "Halt":
        return Halt(unpack_error(arguments[0]))
    return next(each for each in _ERRORS if each.__name__ == name)(*arguments)


class Channel:
    """Any thread may `call`. The other end's calls go to `serve`, each on a thread that is free.

    The lowest-numbered free thread is taken, so calls that do not overlap all run on one thread.
    A call gives up after `patience` seconds in which nothing came and nothing was being served.
    """

    def __init__(self, connection: socket.socket, serve: Serve, patience: float = math.inf) -> None:
        self.patience = patience
        self._heard = 0
        self._connection, self._serve, self._pid = connection, serve, os.getpid()
        self._sending, self._lock = threading.Lock(), threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Inbox] = {}
        self._workers: list[Inbox] = []
        self._free: list[int] = []
        self.closed = threading.Event()

    def start(self) -> "Channel":
        threading.Thread(target=self._read, daemon=True).start()
        return self

    def serve_here(self) -> None:
        """Start, with the calling thread as the first to serve, and return once closed."""
        self._workers.append(queue.SimpleQueue())
        self._free.append(0)
        self.start()
        self._work(0)

    def call(self, name: str, *arguments: Any) -> Any:
        if os.getpid() != self._pid:
            raise RuntimeError("The model cannot be called from a forked process. Use threads.")
        number = next(self._numbers)
        line = dumps({"call": number, "name": name, "arguments": arguments})
        inbox: Inbox = queue.SimpleQueue()
        with self._lock:
            if self.closed.is_set():
                raise Closed
            self._waiting[number] = inbox
        self._send(line)
        if (reply := self._wait(inbox)) is None:
            raise Closed
        if "error" in reply:
            raise unpack_error(reply["error"])
        return reply["value"]

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def _wait(self, inbox: Inbox) -> dict[str, Any] | None:
        """It counts ticks and not the clock, so that a suspended command blames no plugin."""
        tick = min(_TICK_SECONDS, self.patience / 10)
        heard, silence = self._heard, 0.0
        while silence < self.patience:
            with contextlib.suppress(queue.Empty):
                return inbox.get(timeout=tick)
            is_silent = heard == self._heard and len(self._free) == len(self._workers)
            heard, silence = self._heard, silence + tick if is_silent else 0.0
        raise Silent

    def _send(self, line: str) -> None:
        with self._sending, contextlib.suppress(OSError):  # the reader will find it closed
            self._connection.sendall(f"{line}\n".encode())

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._connection.makefile("rb") as lines:
            for line in lines:
                message = json.loads(line)
                with self._lock:
                    self._heard += 1
                    if "reply" in message:
                        self._waiting.pop(message["reply"]).put(message)
                    else:
                        self._workers[self._take_worker()].put(message)
        with self._lock:
            self.closed.set()
            for inbox in (*self._waiting.values(), *self._workers):
                inbox.put(None)
        self.close()
        with self._sending:
            self._connection.close()

    def _take_worker(self) -> int:
        if self._free:
            return heapq.heappop(self._free)
        number = len(self._workers)
        self._workers.append(queue.SimpleQueue())
        threading.Thread(target=self._work, args=[number], daemon=True).start()
        return number

    def _work(self, number: int) -> None:
        while (message := self._workers[number].get()) is not None:
            try:
                value = self._serve(message["name"], message["arguments"])
                line = dumps({"reply": message["call"], "value": value})
            except BaseException as error:
                line = dumps({"reply": message["call"], "error": pack_error(error)})
            with self._lock:  # before the reply, which the next call may follow at once
                heapq.heappush(self._free, number)
            self._send(line)


class Gate:
    """Admits work until it is shut. Shutting it waits for the work that it has admitted."""

    def __init__(self) -> None:
        self._changed, self._inside, self._open = threading.Condition(), 0, True

    @contextlib.contextmanager
    def entered(self) -> Iterator[bool]:
        """Whether it was still open."""
        with self._changed:
            admitted = self._open
            self._inside += admitted
        try:
            yield admitted
        finally:
            with self._changed:
                self._inside -= admitted
                self._changed.notify()

    def shut(self) -> None:
        with self._changed:
            self._open = False
            self._changed.wait_for(lambda: not self._inside)


def serving(work: Callable[[Callable[..., Any]], T], function: Callable[..., Any]) -> T:
    """Do the `work` on another thread, and its calls of `function` on this one.

    An environment or a stateful method may hold a database that only its own thread can use.
    """
    calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def settle(future: concurrent.futures.Future[Any], job: Callable[[], Any]) -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    def call_here(**arguments: Any) -> Any:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        calls.put(lambda: settle(future, lambda: function(**arguments)))
        return future.result()

    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.add_done_callback(lambda _: calls.put(None))
    threading.Thread(target=settle, args=[outcome, lambda: work(call_here)], daemon=True).start()
    for call in iter(calls.get, None):
        call()
    return outcome.result()
