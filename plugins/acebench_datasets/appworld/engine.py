"""The harness's end of `worker.py`. AppWorld is never imported here: it freezes every clock."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path
from typing import Any

import acebench

# The only variables that reach a worker from the user's environment.
INHERITED = ("PATH", "LD_LIBRARY_PATH")
JOB_SECONDS = 300


class Lost(Exception):
    """A worker hung, died or raised."""


class Raised(Lost):
    """AppWorld raised an exception."""


class Engine:
    """One process with AppWorld loaded, started when needed and again if it dies."""

    def __init__(self, python: Path, data: Path) -> None:
        self.python = python
        # AppWorld writes under its root, so it gets a throwaway one.
        self.scratch = Path(tempfile.mkdtemp(prefix="acebench-appworld-"))
        (self.scratch / "data").symlink_to(data)
        self.closed = False
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket

    def fork(self, name: str, channel: socket.socket) -> None:
        """Ask for a worker on the channel. If none starts, the other end sees it close."""
        with self._lock:
            self.check_open()
            if not self._send(name, channel.fileno()):
                self._stop()
                self._start()
                self._send(name, channel.fileno())
            # macOS loses a socket that its sender closes before it has been received.
            with contextlib.suppress(OSError):
                self._control.settimeout(JOB_SECONDS)
                self._control.recv(1)

    def end(self, name: str) -> None:
        """Kill a worker and delete what it saved."""
        with self._lock:
            self._send(name)

    def check_open(self) -> None:
        """Raise `Stopped` in an attempt that outlived the run."""
        if self.closed:
            raise acebench.Stopped("The run ended during an AppWorld attempt.")

    def last_output(self) -> str:
        """The last line that the engine printed."""
        with contextlib.suppress(OSError, IndexError):
            return (self.scratch / "log").read_text("utf-8", "replace").splitlines()[-1]
        return ""

    def close(self) -> None:
        """End every process and delete the scratch folder."""
        with self._lock:
            self.closed = True
            self._stop()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _send(self, name: str, *channels: int) -> bool:
        """Whether there was a process to take the message."""
        with contextlib.suppress(OSError):
            return bool(self._process and socket.send_fds(self._control, [name.encode()], channels))
        return False

    def _start(self) -> None:
        self._control, theirs = socket.socketpair()
        environment = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            **dict.fromkeys(("ACEBENCH_SCRATCH", "APPWORLD_ROOT", "HOME"), str(self.scratch)),
            "PYTHONHASHSEED": "0",  # a printed set must come out the same on resume
            "PYTHONUTF8": "1",
        }
        try:
            with theirs, (self.scratch / "log").open("wb") as log:
                self._process = subprocess.Popen(
                    [str(self.python), "-P", str(Path(__file__).with_name("worker.py"))],
                    stdin=theirs.fileno(),
                    stdout=log,
                    stderr=log,
                    cwd=self.scratch,
                    env=environment,
                    start_new_session=True,  # or Ctrl-C would look like a crash
                )
        except OSError as error:
            self._control.close()
            raise Lost(str(error)) from None

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            self._control.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(2)
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Worker:
    """A fresh copy of the engine, so nothing that one attempt's code changes reaches another."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.name = uuid.uuid4().hex
        self._channel, theirs = socket.socketpair()
        self._replies = self._channel.makefile("rb")
        with theirs:
            engine.fork(self.name, theirs)

    def ask(self, job: str, *arguments: object, seconds: float = JOB_SECONDS) -> Any:
        """The job's result. A worker that gives none is ended."""
        try:
            self._channel.settimeout(seconds)
            self._channel.sendall(json.dumps([job, *arguments]).encode() + b"\n")
            reply = json.loads(self._replies.readline())
        except TimeoutError:
            lost = Lost(f"the worker gave no answer in {seconds:g} seconds")
        except (OSError, ValueError):
            lost = Lost("the worker died")
        else:
            if "result" in reply:
                return reply["result"]
            lost = Raised(reply["error"])
        self.close()
        self.engine.check_open()
        raise lost

    def close(self) -> None:
        """End the worker, if it has not ended."""
        self._replies.close()
        self._channel.close()
        self.engine.end(self.name)
