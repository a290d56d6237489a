"""The parent of every plugin's process: a fresh interpreter that has seen no data and no key.

It makes the slow imports once, or loads a dataset's engine, and forks on request. It does no work
itself, so it is always free to notice that the harness has gone, however that came about, and to
kill what is left.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import shutil
import signal
import site
import socket
import sys
import threading
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.worker import confinement, engine_server
from acebench.worker.channel import Channel
from acebench.worker.listener import listen

GRACE_SECONDS = 1.0  # for a process to flush its files and exit by itself
_OPTIONAL = ("pytest", "dateutil")
ENTRY_FILE, STACK_FILE = "entry.json", "stack.txt"


@attrs.frozen(kw_only=True)
class Entry:
    """How a process begins: its working `folder`, its variables, and what it may import.

    `sites` are the folders of an environment that this interpreter did not start in. The
    `grants` bind it only if it is `confined`. `service` names the class that serves its calls.
    """

    folder: str
    variables: dict[str, str]
    path: tuple[str, ...]
    sites: tuple[str, ...] = ()
    grants: confinement.Grants | None = None
    confined: bool = False
    service: str = ""


def main() -> None:
    descriptor, scratch, *engine = sys.argv[1:]
    control = socket.socket(fileno=int(descriptor))
    _import_time_machine()
    if engine:
        engine_server.load(*engine)
    else:
        importlib.import_module("acebench.worker.method_server")
        importlib.import_module("acebench.worker.agent_server")
    confinement.why_unavailable()  # which imports its libraries
    gc.freeze()  # or collections in the children would copy the pages that they share
    child = _fork_on_request(control, scratch)
    if child is None:
        os._exit(0)  # the harness waits for this, and there is nothing to flush
    _Child(*child).channel.serve_here()


def _import_time_machine() -> None:
    """Without the optional libraries that it would import, which take longer than all the rest."""
    sys.modules.update(dict.fromkeys(_OPTIONAL))  # type: ignore[arg-type]
    importlib.import_module("time_machine")
    for name in _OPTIONAL:
        del sys.modules[name]


def _fork_on_request(control: socket.socket, scratch: str) -> tuple[Path, int, int] | None:
    """Return in each child, with its folder, channel and output, and here when the harness goes.

    A request is a folder's name with those two descriptors, answered by a process id, or a process
    id to end, answered by its exit code. A child is not reaped until then, so its id is not reused.
    """
    children: set[int] = set()
    with control, contextlib.suppress(OSError):
        while True:
            request, descriptors, _, _ = socket.recv_fds(control, 64, 2)
            if not request:
                break
            if not descriptors:
                children.discard(int(request))
                control.sendall(b"%d" % _end(int(request)))
                continue
            if (child := os.fork()) == 0:
                return Path(scratch, request.decode()), descriptors[0], descriptors[1]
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
    """`scratch` has its `Entry`, and gets its threads' stacks if it is asked where it hangs."""

    def __init__(self, scratch: Path, connection: int, output: int) -> None:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "closefd": False}
        sys.stdout, sys.stderr = (open(fd, "w", buffering=1, **text) for fd in (1, 2))  # noqa: SIM115
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1, (scratch / STACK_FILE).open("w"))
        # A program or a fork that kept the channel open would hide this process's death.
        os.set_inheritable(connection, False)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.register_at_fork(after_in_child=lambda: os.dup2(nothing, connection, inheritable=False))
        self.channel = Channel(socket.socket(fileno=connection), self._serve)
        entry = converter.loads((scratch / ENTRY_FILE).read_text(), Entry)
        gateway = listen()
        _enter(entry, gateway.getsockname()[1])
        module, _, name = entry.service.partition(":")
        self._service = getattr(importlib.import_module(module), name)(self.channel, gateway)
        threading.Thread(target=self._end_with_channel, daemon=True).start()

    def _serve(self, name: str, arguments: list[Any]) -> Any:
        return getattr(self._service, name)(*arguments)

    def _end_with_channel(self) -> None:
        """In case the launcher was killed together with the harness."""
        self.channel.closed.wait()
        threading.Event().wait(2 * GRACE_SECONDS)
        kill_group(os.getpid())


def _enter(entry: Entry, port: int) -> None:
    supplied = os.environ["PYTHONPATH"]
    os.chdir(entry.folder)
    os.environ.clear()
    os.environ.update(entry.variables)
    sys.path[:] = [supplied, *entry.path]
    if entry.grants and entry.confined:
        readable = (*entry.grants.readable, supplied, "/proc/self")
        confinement.confine(attrs.evolve(entry.grants, readable=readable), port)
    for folder in entry.sites:  # only now, since this runs the code in its .pth files
        site.addsitedir(folder)
        sys.executable = getattr(sys, "_base_executable", sys.executable)
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for a Python that it starts


if __name__ == "__main__":
    main()
