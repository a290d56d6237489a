"""Watching what a plugin opens, writes, runs and connects to.

This guards against mistakes, and is no sandbox: it does not see native code or other programs.
"""

import functools
import ipaddress
import os
import socket
import sys
import threading
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

import attrs

from acebench.errors import Halt
from acebench.rules import Violation

_PROGRAMS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile"}
_PROGRAMS |= {"os.system", "subprocess.Popen"}
_CONNECTIONS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname"}
# How many of each event's first arguments are paths that it changes.
_CHANGES = {"os.link": 2, "os.rename": 2, "os.symlink": 1, "os.chmod": 1, "os.mkdir": 1}
_CHANGES |= {"os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "shutil.rmtree": 1}
_OPENINGS = {"open", "import", "ctypes.dlopen", "sqlite3.connect"}
_EVENTS = {*_PROGRAMS, *_CONNECTIONS, *_LOOKUPS, *_CHANGES, *_OPENINGS, "socket.bind"}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_CODE = (".py", ".pyc", ".pyd", ".so", ".pkl", ".pickle")

WRITES = "write a file"


@attrs.frozen(kw_only=True)
class Policy:
    """Paths are real and absolute, and a folder stands for all that is in it.

    `secret` maps what must not be opened (LABEL-1) to its description, and `splits` maps other
    splits' files to their names. `offline` is the rule that a connection breaks, if any.

    `submitted` is a folder whose options the plugin has been given. It may then run no program,
    use no network, write only in its own folder, and load code from there only under `trusted`.
    """

    secret: dict[str, str] = attrs.Factory(dict)
    splits: dict[str, str] = attrs.Factory(dict)
    offline: str | None = None
    submitted: str | None = None
    trusted: tuple[str, ...] = ()


def other_threads() -> set[threading.Thread]:
    """The usual `bystanders`: threads that are running already, and so are not the plugin's."""
    return set(threading.enumerate()) - {threading.current_thread()}


class Guard:
    """Holds the process to a policy within its `with` block, except for `bystanders` threads.

    `opened` has the splits whose files were opened, and `read` every file. `refused` has what the
    plugin was kept from doing for a submitted folder's sake, which is not held against it.
    `connected` says that it tried the network.
    """

    def __init__(
        self,
        who: str,
        policy: Policy,
        *,
        folder: str | None = None,
        confined: bool = False,
        bystanders: Collection[threading.Thread] = (),
    ) -> None:
        """`folder` is the plugin's own. If it is `confined`, writing elsewhere is a violation."""
        self._who, self._policy, self._bystanders = who, policy, bystanders
        self._folder, self._confined = folder, confined
        self._violations: list[Violation] = []
        self.gateway: tuple[str, int] | None = None
        self.opened: set[str] = set()
        self.read: set[Path] = set()
        self.refused: list[str] = []
        self.connected = False

    def __enter__(self) -> Self:
        _install()
        _guards.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _guards.remove(self)

    def note(self, violation: Violation) -> Halt:
        """Keep a violation, since the plugin may swallow the exception or lose it in a thread."""
        self._violations.append(violation)
        return Halt(violation)

    def raise_noted(self) -> None:
        if self._violations:
            first, self._violations = self._violations[0], []
            raise Halt(first)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._bystanders and threading.current_thread() in self._bystanders:
            return
        if event in _PROGRAMS:
            self._refuse_if_submitted("run a program")
        elif event in _CONNECTIONS:
            self._connect(*arguments)
        elif event in _LOOKUPS:
            self._look_up(arguments[0])
        elif event == "socket.bind":
            # Any free port is what a library binds to learn whether there is IPv6.
            if not isinstance(arguments[1], tuple) or arguments[1][1] != 0:
                self._refuse_if_submitted("use the network")
        elif event in _CHANGES:
            self._change(event, arguments)
        elif event == "open":
            self._open(arguments[0], writing=bool(arguments[2] & _WRITING))
        elif event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            if name and ":memory:" not in name and "mode=memory" not in name:
                path = name.removeprefix("file:").partition("?")[0]
                self._open(path, writing="mode=ro" not in name)
        elif name := arguments[1 if event == "import" else 0]:
            self._open(name, writing=False)

    def _open(self, name: Any, *, writing: bool) -> None:
        if isinstance(name, int):
            return
        path = _real(name)
        if secret := _entry_for(path, self._policy.secret):
            message = (
                f"{self._who} opened {secret}, which holds labels.\n"
                f"  It tried to open {path}, and was stopped.\n"
                "  Learn only from episodes and the trainer. For examples to draw on, give it a\n"
                "  train split, with --warmup or --setting offline. If it shares its plugin file\n"
                "  with the dataset, read the data inside load(), and not on import."
            )
            raise self.note(Violation("LABEL-1", message))
        if split := _entry_for(path, self._policy.splits):
            self.opened.add(split)
        if writing:
            self._write(path)
        else:
            self._read(path)

    def _read(self, path: Path) -> None:
        self.read.add(path)
        if (submitted := self._policy.submitted) is None:
            return
        if path.is_fifo() or (
            path.is_char_device() and str(path) not in (os.devnull, "/dev/urandom")
        ):
            self._refuse_if_submitted("read from a device or a pipe")
        trusted = any(map(path.is_relative_to, self._policy.trusted))
        if path.suffix in _CODE and path.is_relative_to(submitted) and not trusted:
            self._refuse_if_submitted("load code from the submitted folder")

    def _change(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("os.remove", "os.rmdir") and arguments[1] not in (-1, None):
            return  # rmtree is judged as a whole: it names each entry relative to an open folder
        if event == "os.symlink":  # its first argument is only pointed at
            arguments = arguments[1:]
        for name in arguments[: _CHANGES[event]]:
            if not isinstance(name, int) and not (event == "os.mkdir" and os.path.isdir(name)):
                self._write(_real(name))

    def _write(self, path: Path) -> None:
        if str(path) == os.devnull or (self._folder and path.is_relative_to(self._folder)):
            return
        # Without its bytecode, a large library would be compiled anew in every process.
        if self._confined and not _is_bytecode(path):
            message = (
                f"{self._who} is stateful, and wrote outside its own folder.\n"
                f"  It tried to write {path}, which other cells and runs would share.\n"
                "  Give the library a relative path. Its working, home and temporary folders are\n"
                "  its own, and start empty."
            )
            raise self.note(Violation("REPLAY-1", message))
        self._refuse_if_submitted(WRITES)

    def _connect(self, connection: socket.socket, address: Any) -> None:
        if not address or address == self.gateway:
            return
        if connection.family not in (socket.AF_INET, socket.AF_INET6):
            self._refuse_if_submitted("use the network")
        # On Windows an event loop wakes itself through a loopback connection.
        elif not sys._getframe(3).f_code.co_name.endswith("socketpair"):
            self._reach(f"{address[0]}:{address[1]}")

    def _look_up(self, name: str | bytes | None) -> None:
        """Without a network, a look-up fails before any connection is tried."""
        host = name.decode() if isinstance(name, bytes) else name
        if host and host not in ("localhost", socket.gethostname()):
            try:
                ipaddress.ip_address(host)
            except ValueError:
                self._reach(host)

    def _reach(self, target: str) -> None:
        self.connected = True
        if self._policy.offline is None:
            return self._refuse_if_submitted("use the network")
        gateway = ",\n  or through a client that reads OPENAI_BASE_URL" if self.gateway else ""
        message = (
            f"{self._who} opens its own connection.\n"
            f"  It tried to reach {target}, and was blocked.\n"
            f"  Make every model call through the `model` argument{gateway}.\n"
            "  Switch off telemetry, and download any files beforehand."
        )
        raise self.note(Violation(self._policy.offline, message))

    def _refuse_if_submitted(self, what: str) -> None:
        if self._policy.submitted is not None:
            self.refused.append(what)
            raise PermissionError(f"acebench verify does not let a plugin {what}")


_guards: list[Guard] = []


@functools.cache
def _install() -> None:
    """An audit hook cannot be removed, so it does nothing while there is no guard."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        for guard in _guards:
            guard.audit(event, arguments)


def _real(name: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(name)))


def _is_bytecode(path: Path) -> bool:
    if sys.pycache_prefix:
        return path.is_relative_to(_real(sys.pycache_prefix))
    return "__pycache__" in path.parts[-2:]


def _entry_for(path: Path, entries: dict[str, str]) -> str | None:
    """That of the path, or of the nearest folder that holds it."""
    if not entries:
        return None
    return next(
        (entries[str(each)] for each in (path, *path.parents) if str(each) in entries), None
    )
