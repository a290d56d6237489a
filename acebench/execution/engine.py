"""`acebench.Engine`: confined worker processes, for an environment's simulator."""

import contextlib
import os
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import Crash, Error, Failure, Halt, Hang, Stopped, UsageError, WorkerLost
from acebench.execution.environments import Environment, Needs, environment_for
from acebench.execution.grants import least_system_files, strict_grants
from acebench.execution.process import Process, Processes
from acebench.execution.sandbox import CAN_FORK, NO_FORK, harmless_variables, why_no_sandbox
from acebench.worker.engine_server import EngineServer
from acebench.worker.launcher import Entry

CALL_SECONDS = 300


class Engine:
    """Runs a simulator in worker processes, which end with the command, however that ends.

    `script` is a Python file with a class `Jobs`, whose methods take and return JSON values. It is
    loaded once, under `python` or the harness's own, and its function `prepare`, if it has one, is
    called with the `arguments`. Each worker is a fork of that, with a new `Jobs()`.

    ```python
    engine = acebench.Engine(Path(__file__).with_name("simulator.py"))
    with contextlib.closing(engine.start(readable=["levels"])) as worker:
        text = worker.call("step", "go north")
    ```
    """

    def __init__(self, script: Path, *arguments: str, python: Path | None = None) -> None:
        self._command = (os.path.abspath(script), *arguments)
        # Not resolved: a virtual environment's Python is a link to the one outside it.
        self._needs = Needs(python=os.path.abspath(python) if python else None)
        self._lock = threading.Lock()
        self._stack = contextlib.ExitStack()
        self._processes: Processes | None = None
        self._is_closed = False

    @staticmethod
    def why_unconfined() -> str | None:
        """Why this system cannot confine a worker, or None if it can."""
        return why_no_sandbox()

    def start(
        self,
        *,
        readable: Iterable[str | Path] = (),
        hidden: Iterable[str | Path] = (),
        listens: bool = False,
        memory_mb: int | None = None,
    ) -> "Worker":
        """Return a new worker. It may write only in its working folder, and sees no key.

        It may read its Python, the system's libraries and what is `readable`, except what is
        `hidden` inside those. It has no network, unless it `listens`: it may then serve, and
        connect to, the one TCP port in its variable `PORT`.
        """
        if not CAN_FORK:
            raise UsageError(f"This environment runs in worker processes, and {NO_FORK}.")
        with self._lock:
            if self._is_closed:
                raise Stopped("The run has ended.")
            self._processes = self._processes or self._stack.enter_context(Processes())
        room = _Room(
            needs=self._needs,
            readable=(self._command[0], *map(os.path.realpath, readable)),
            hidden=tuple(map(os.path.realpath, hidden)),
            listens=listens,
        )
        worker = Worker(self._processes.start(EngineServer, room, engine=self._command))
        worker._ask(CALL_SECONDS, "begin", memory_mb)
        return worker

    def close(self) -> None:
        """End every worker. Call it from the dataset's `close`."""
        with self._lock:
            self._is_closed = True
            self._stack.close()


class Worker:
    """One process of an `Engine`. Its working `folder` is deleted when it ends."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.folder = Path(process.root)

    def call(self, job: str, *arguments: Any, seconds: float = CALL_SECONDS) -> Any:
        """Return the result of that method of `Jobs`, or raise `WorkerLost`."""
        return self._ask(seconds, "do", job, arguments)

    def close(self) -> None:
        """End it, and all that it has started."""
        self._process.kill()

    def _ask(self, seconds: float, *call: Any) -> Any:
        self._process.set_timeout(seconds)
        try:
            return self._process.call(*call)
        except Hang:
            lost = WorkerLost("hung", f"its worker gave no answer in {seconds:g} s")
        except Crash as crash:
            if crash.cause:
                lost = WorkerLost("raised", crash.cause)
            else:
                message = f"it {crash.story.splitlines()[0].removesuffix('.')}"
                lost = WorkerLost("killed" if self._process.was_killed else "crashed", message)
        except (Error, Failure, Halt) as error:  # a model's code may raise these too
            lost = WorkerLost("raised", str(error))
        self.close()
        raise lost


@attrs.frozen(kw_only=True)
class _Room:
    needs: Needs
    readable: tuple[str, ...]
    hidden: tuple[str, ...]
    listens: bool
    timeout: float = CALL_SECONDS

    def environment(self) -> Environment:
        return environment_for(self.needs)

    def furnish(self, root: str, environment: Environment) -> Entry:
        python = [*environment.home, *environment.installed, *environment.supplied]
        readable = [*least_system_files(), *python, *self.readable]
        grants = strict_grants(root, readable, self.hidden)
        return Entry(
            folder=root,
            variables=harmless_variables() | dict.fromkeys(["HOME", "PWD", "TMPDIR"], root),
            path=environment.installed,
            grants=attrs.evolve(grants, connects=self.listens, listens=self.listens),
            confined=why_no_sandbox() is None,
        )
