"""Running an answer's code against tests, inside the sandbox.

The sandboxed process only watches. It forks one process for the answer and one for the tests, and
each confines itself again, so that the answer can reach neither of the others.
"""

import math
import os
import random
import reprlib
import resource
import select
import signal
import socket
import sys
import time
import traceback
import types
from collections.abc import Callable
from typing import Any, Literal, NoReturn

import attrs

from acebench.canonical import converter, dumps
from acebench.worker import confinement
from acebench.worker.channel import Channel
from acebench.worker.remote_values import Peer, Remote, Uncopyable

_TICK_SECONDS = 0.05
_DYING_SECONDS = 5.0
_CHUNK_BYTES = 1 << 16
_DESCRIPTORS = 64  # far more than the watching process has
_SHOWN_CHARS = 300
_SHOWN_ITEMS = 30
_TESTS_FILE = "<tests>"
_READY = b"ready\n"

Status = Literal["passed", "failed", "lost", "killed", "unfit"]


@attrs.frozen(kw_only=True)
class Job:
    """The arguments of `acebench.run_tests`."""

    code: tuple[str, ...]
    names: tuple[str, ...]
    setup: str
    tests: str
    seconds: float
    wall_seconds: float
    memory_mb: int
    output_mb: int


@attrs.frozen
class Outcome:
    """The answer's process may have been `lost` to the tests, or `killed` for no known reason.

    Tests are `unfit` if they cannot be run here, whatever the answer.
    """

    status: Status
    report: str


class CodeTestServer:
    """Serves one `run`. It forks before it is told the tests, so the answer never holds them."""

    def __init__(self, channel: Channel, gateway: socket.socket) -> None:
        gateway.close()
        while os.getpgrp() != os.getpid():  # the launcher is about to make the group that it kills
            time.sleep(0.001)
        self._output, printed = os.pipe()
        for_answer, for_tests = socket.socketpair()
        self._answer = _Fork(_serve_answer, for_answer, printed)
        self._tests = _Fork(_run_tests, for_tests, printed)
        os.close(printed)

    def run(self, fields: dict[str, Any]) -> Outcome:
        job = converter.structure(fields, Job)
        self._answer.begin(attrs.evolve(job, setup="", tests=""))
        self._tests.begin(job)
        outcome = self._watch(job)
        forks = (self._answer, self._tests)
        for fork in forks:
            fork.end(patience=_DYING_SECONDS if outcome.status == "lost" else 0.0)
        if any(fork.seconds > job.seconds or fork.code == -signal.SIGXCPU for fork in forks):
            return Outcome("failed", f"It used more than {job.seconds:g} s of processor time.")
        if outcome.status != "lost":
            return outcome
        if any(fork.was_killed for fork in forks):
            return Outcome("killed", "Its process was killed.")
        return Outcome("failed", "Its process ended before the tests did.")

    def _watch(self, job: Job) -> Outcome:
        """It counts ticks and not the clock, so that a suspended command fails no answer."""
        printed = 0
        waited = 0.0
        sources = [self._output, self._tests.control.fileno()]
        while waited < job.wall_seconds:
            began = time.monotonic()
            ready = select.select(sources, [], [], _TICK_SECONDS)[0]
            waited += min(time.monotonic() - began, _TICK_SECONDS)
            if self._output in ready:
                chunk = os.read(self._output, _CHUNK_BYTES)
                printed += len(chunk)
                if printed > job.output_mb << 20:
                    return Outcome("failed", f"It printed more than {job.output_mb} MB.")
                if not chunk:
                    sources.remove(self._output)
            if self._tests.control.fileno() in ready:
                line = self._tests.control.makefile("rb").readline()
                return converter.loads(line, Outcome) if line else Outcome("lost", "")
        return Outcome("failed", f"It was still waiting after {job.wall_seconds:g} s.")


Work = Callable[[Job, socket.socket, socket.socket], None]


class _Fork:
    """A process that does its `work` on a job, with its `control` and the other's `connection`."""

    def __init__(self, work: Work, connection: socket.socket, printed: int) -> None:
        self.control, theirs = socket.socketpair()
        self.code = 0
        self.seconds = 0.0
        self.was_killed = False
        self._pid = os.fork()
        if self._pid == 0:
            try:
                job = _enter(theirs, connection, printed)
                work(job, theirs, connection)
            finally:
                os._exit(1)
        theirs.close()
        connection.close()

    def begin(self, job: Job) -> None:
        """What goes wrong up to here is the sandbox's fault."""
        self.control.sendall(f"{dumps(job)}\n".encode())
        if (reply := self.control.recv(_CHUNK_BYTES, socket.MSG_PEEK))[: len(_READY)] != _READY:
            raise RuntimeError(f"a process could not confine itself: {reply.decode()}")
        self.control.recv(len(_READY))

    def end(self, patience: float) -> None:
        """Wait so many seconds for it to end by itself."""
        deadline = time.monotonic() + patience
        pid, status, usage = os.wait4(self._pid, os.WNOHANG)
        while not pid and time.monotonic() < deadline:
            time.sleep(0.002)
            pid, status, usage = os.wait4(self._pid, os.WNOHANG)
        if not pid:
            os.kill(self._pid, signal.SIGKILL)
            _, status, usage = os.wait4(self._pid, 0)
        self.code = os.waitstatus_to_exitcode(status)
        self.seconds = usage.ru_utime + usage.ru_stime
        self.was_killed = bool(pid) and self.code == -signal.SIGKILL


def _enter(control: socket.socket, connection: socket.socket, printed: int) -> Job:
    """Give up all but these descriptors, and take on the job's limits."""
    try:
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in set(range(3, _DESCRIPTORS)) - {control.fileno(), connection.fileno()}:
            os.dup2(nothing, descriptor)  # not closed, since the parent's objects still name them
        job = converter.loads(control.makefile("rb").readline(), Job)
        grants = confinement.Grants(
            readable=("/",), listable=(), writable=(os.getcwd(),), devices=(os.devnull,)
        )
        confinement.confine(grants, port=0)  # within the first confinement, whose port is another
        seconds = math.ceil(job.seconds)
        _limit(resource.RLIMIT_CPU, seconds, seconds + 1)
        _limit(resource.RLIMIT_AS, job.memory_mb << 20, job.memory_mb << 20)
        _limit(resource.RLIMIT_FSIZE, job.output_mb << 20, job.output_mb << 20)
        _limit(resource.RLIMIT_CORE, 0, 0)
        sys.set_int_max_str_digits(0)
        random.seed(0)
    except Exception as error:
        control.sendall(repr(error).encode())
        raise
    control.sendall(_READY)
    return job


def _limit(kind: int, soft: int, hard: int) -> None:
    most = resource.getrlimit(kind)[1]
    if most != resource.RLIM_INFINITY and most < hard:
        raise ValueError(f"ulimit allows only {most}, and the scorer's limits need {hard}")
    resource.setrlimit(kind, (soft, hard))


def _serve_answer(job: Job, control: socket.socket, connection: socket.socket) -> None:
    control.close()
    module = sys.modules["solution"] = types.ModuleType("solution")

    def load() -> list[Any]:
        for part in job.code:
            exec(compile(part, "<answer>", "exec"), vars(module))
        for name in job.names:
            if name not in vars(module):
                raise NameError(f"the answer does not define {name}")
        return [vars(module)[name] for name in job.names]

    peer = Peer(connection, lambda: os._exit(1), guarded=False)
    peer.lend(0, load)
    peer.serve()


def _run_tests(job: Job, control: socket.socket, connection: socket.socket) -> None:
    def conclude(status: Status, report: str = "") -> NoReturn:
        control.sendall(f"{dumps(Outcome(status, report))}\n".encode())
        os._exit(0)

    peer = Peer(connection, lambda: conclude("lost"), guarded=True)
    module = sys.modules["tests"] = types.ModuleType("tests")
    try:
        exec(compile(job.setup, "<setup>", "exec"), vars(module))
        tests = compile(job.tests, _TESTS_FILE, "exec")
    except Exception as error:
        conclude("unfit", f"they raise {_described(error)}")
    try:
        vars(module).update(zip(job.names, Remote(peer, 0)(), strict=True))
    except Exception as error:
        conclude("failed", f"The code does not load: {_described(error)}")
    peer.last_result = []
    try:
        exec(tests, vars(module))
    except Uncopyable as error:
        conclude("unfit", f"they hand the answer a {error}, which is not plain data")
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        if isinstance(error, ImportError) and frames[-1].filename == _TESTS_FILE:
            conclude("unfit", f"they raise {_described(error)}")
        conclude("failed", _report(job.tests, frames, error, peer.last_result))
    conclude("passed", "All tests passed.")


def _report(
    tests: str, frames: traceback.StackSummary, error: BaseException, last_result: list[Any]
) -> str:
    number = [frame.lineno or 1 for frame in frames if frame.filename == _TESTS_FILE][-1]
    line = tests.split("\n")[number - 1].strip()
    lines = [f"This test failed: {line:.{_SHOWN_CHARS}}", _described(error)]
    if last_result:
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = _SHOWN_CHARS
        brief.maxlist = brief.maxtuple = brief.maxdict = brief.maxset = _SHOWN_ITEMS
        lines.append(f"The last call returned {brief.repr(last_result[0]):.{_SHOWN_CHARS}}")
    return "\n".join(lines)


def _described(error: BaseException) -> str:
    """With no path that differs between runs."""
    message = str(error).replace(os.getcwd(), ".")
    return f"{type(error).__name__}: {message:.{_SHOWN_CHARS}}".removesuffix(": ")
