"""Hearing what Python code opens, changes, runs and connects to. Native code is not heard."""

import functools
import ipaddress
import os
import socket
import sys
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from acebench.errors import Halt
from acebench.rules import Violation

_PROGRAMS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile"}
_PROGRAMS |= {"os.system", "subprocess.Popen"}
_CONNECTIONS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname"}
_LISTINGS = {"os.listdir", "os.scandir"}
# Which of each event's arguments are paths that it changes.
_CHANGES = {"os.link": [1], "os.rename": [0, 1], "os.symlink": [1], "os.chmod": [0]}
_CHANGES |= {name: [0] for name in ("os.mkdir", "os.remove", "os.rmdir", "os.truncate")}
_CHANGES |= {"shutil.rmtree": [0]}
_EVENTS = {*_PROGRAMS, *_CONNECTIONS, *_LOOKUPS, *_LISTINGS, *_CHANGES, "open", "sqlite3.connect"}


def other_threads() -> set[threading.Thread]:
    """The usual `bystanders`: threads that are running already, and so are not the plugin's."""
    return set(threading.enumerate()) - {threading.current_thread()}


class Watch:
    """Within its `with` block, hears all threads but the `bystanders`. Subclasses act on that.

    Paths are real and absolute.
    """

    def __init__(self, bystanders: Collection[threading.Thread] = ()) -> None:
        self.bystanders = bystanders
        self._violations: list[Violation] = []
        self._busy = threading.local()

    def __enter__(self) -> Self:
        _install()
        _watches.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watches.remove(self)

    def reads(self, path: Path) -> None: ...

    def lists(self, folder: Path) -> None: ...

    def changes(self, path: Path) -> None: ...

    def runs_a_program(self) -> None: ...

    def reaches(self, host: str, port: int | None) -> None: ...

    def explain(self, error: Exception) -> None:
        """Told of each exception that the plugin lets out."""

    def note(self, violation: Violation) -> Halt:
        """Keep a violation, since the plugin may swallow the exception or lose it in a thread."""
        self._violations.append(violation)
        return Halt(violation)

    def raise_noted(self) -> None:
        if self._violations:
            first, self._violations = self._violations[0], []
            raise Halt(first)

    def is_listening(self, event: str) -> bool:
        return not self.bystanders or threading.current_thread() not in self.bystanders

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        """What the watch itself does in answer is not heard."""
        if getattr(self._busy, "now", False) or not self.is_listening(event):
            return
        self._busy.now = True
        try:
            self._dispatch(event, arguments)
        finally:
            self._busy.now = False

    def _dispatch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._open(arguments[0], arguments[2])
        elif event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            if name and ":memory:" not in name and "mode=memory" not in name:
                flags = os.O_RDONLY if "mode=ro" in name else os.O_RDWR
                self._open(name.removeprefix("file:").partition("?")[0], flags)
        elif event in _LISTINGS:
            if not isinstance(arguments[0], int):
                self.lists(real_path(arguments[0] or "."))
        elif event in _CHANGES:
            self._change(event, arguments)
        elif event in _PROGRAMS:
            self.runs_a_program()
        elif event in _CONNECTIONS:
            self._connect(*arguments[:2])
        elif event in _LOOKUPS:
            self._look_up(arguments[0])

    def _open(self, name: Any, flags: int) -> None:
        if isinstance(name, int):
            return
        path = real_path(name)
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self.reads(path)
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT):
            self.changes(path)

    def _change(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.remove", "os.rmdir") and arguments[1] not in (-1, None):
            return  # rmtree is heard as a whole: it names each entry relative to an open folder
        for name in (arguments[position] for position in _CHANGES[event]):
            if isinstance(name, int) or (event == "os.mkdir" and os.path.isdir(name)):
                continue
            path = Path(os.path.abspath(os.fsdecode(name)))  # a link is changed, not followed
            self.changes(real_path(path.parent) / path.name)

    def _connect(self, connection: socket.socket, address: Any) -> None:
        if not address or connection.family not in (socket.AF_INET, socket.AF_INET6):
            return
        # On Windows an event loop wakes itself through a loopback connection.
        if not sys._getframe(4).f_code.co_name.endswith("socketpair"):
            self.reaches(address[0], address[1])

    def _look_up(self, name: str | bytes | None) -> None:
        """Without a network, a look-up fails before any connection is tried."""
        host = name.decode() if isinstance(name, bytes) else name
        if host and host not in ("localhost", socket.gethostname()):
            try:
                ipaddress.ip_address(host)
            except ValueError:
                self.reaches(host, None)


class Offline(Watch):
    """For a plugin in the harness's process, whose connections would break the `rule`."""

    def __init__(self, who: str, rule: str, bystanders: Collection[threading.Thread]) -> None:
        super().__init__(bystanders)
        self._who, self._rule = who, rule

    def reaches(self, host: str, port: int | None) -> None:
        raise self.note(own_connection(self._who, self._rule, host, port))


def own_connection(who: str, rule: str, host: str, port: int | None, remedy: str = "") -> Violation:
    message = (
        f"{who} opens its own connection.\n"
        f"  It tried to reach {host}{f':{port}' if port else ''}, and was blocked.\n"
        f"  Make every model call through the `model` argument{remedy}.\n"
        "  Switch off telemetry, and download any files beforehand."
    )
    return Violation(rule, message)


def real_path(name: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(name)))


_watches: list[Watch] = []


@functools.cache
def _install() -> None:
    """An audit hook cannot be removed, so it does nothing while there is no watch."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        for watch in _watches:
            watch.hear(event, arguments)
