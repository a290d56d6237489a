"""The parent of every plugin's process: a fresh interpreter that has seen no data and no key.

It makes the slow imports once and forks on request. It runs no plugin itself, so it is always free
to notice that the harness has gone, however that came about, and to kill what is left.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import shutil
import signal
import socket
import sys
import threading
from typing import Any

from acebench.execution.channel import Channel

GRACE_SECONDS = 1.0  # for a process to flush its files and exit by itself
_OPTIONAL = ("pytest", "dateutil")


def main() -> None:
    control, scratch = socket.socket(fileno=int(sys.argv[1])), sys.argv[2]
    _import_time_machine()
    importlib.import_module("acebench.execution.method_server")
    gc.freeze()  # or collections in the children would copy the pages that they share
    descriptors = _fork_on_request(control, scratch)
    if descriptors is None:
        os._exit(0)  # the harness waits for this, and there is nothing to flush
    _Child(*descriptors).channel.serve_here()


def _import_time_machine() -> None:
    """Without the optional libraries that it would import, which take longer than all the rest."""
    sys.modules.update(dict.fromkeys(_OPTIONAL))  # type: ignore[arg-type]
    importlib.import_module("time_machine")
    for name in _OPTIONAL:
        del sys.modules[name]


def _fork_on_request(control: socket.socket, scratch: str) -> list[int] | None:
    """Return in each child, with its channel and its output, and here once the harness has gone.

    A request is `start` with those two descriptors, answered by a process id, or a process id to
    end, answered by its exit code. A child is not reaped until then, so its id is not reused.
    """
    children: set[int] = set()
    with control, contextlib.suppress(OSError):
        while True:
            request, descriptors, _, _ = socket.recv_fds(control, 64, 2)
            if not request:
                break
            if request != b"start":
                children.discard(int(request))
                control.sendall(b"%d" % _end(int(request)))
                continue
            if (child := os.fork()) == 0:
                return descriptors
            children.add(child)
            # Only here: on macOS it can fail if the child does the same at that moment.
            os.setpgid(child, child)
            for each in descriptors:
                os.close(each)
            control.sendall(b"%d" % child)
    for child in children:
        _end(child)
    shutil.rmtree(scratch, ignore_errors=True)
    return None


def _end(child: int) -> int:
    kill_group(child)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def kill_group(child: int) -> None:
    """A child leads a process group, which holds the programs that it has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)


class _Child:
    """Its first call, `enter`, names the class whose methods serve all the others."""

    def __init__(self, connection: int, output: int) -> None:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "closefd": False}
        sys.stdout, sys.stderr = (open(fd, "w", buffering=1, **text) for fd in (1, 2))  # noqa: SIM115
        faulthandler.enable()
        # A program or a fork that kept the channel open would hide this process's death.
        os.set_inheritable(connection, False)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, connection, inheritable=False))
        self.channel = Channel(socket.socket(fileno=connection), self._serve)
        self._service: Any = self
        threading.Thread(target=self._end_with_channel, daemon=True).start()

    def enter(
        self, service: str, folder: str, environment: dict[str, str], path: list[str]
    ) -> None:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.path[:] = path
        module, _, name = service.partition(":")
        self._service = getattr(importlib.import_module(module), name)(self.channel)

    def _serve(self, name: str, arguments: list[Any]) -> Any:
        return getattr(self._service, name)(*arguments)

    def _end_with_channel(self) -> None:
        """In case the launcher was killed together with the harness."""
        self.channel.closed.wait()
        threading.Event().wait(2 * GRACE_SECONDS)
        kill_group(os.getpid())


if __name__ == "__main__":
    main()
