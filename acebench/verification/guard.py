"""Keeping an installed plugin from acting on the options that a submitted folder hands it.

This holds for plugins that mean no harm. It is no sandbox: native code raises no audit events.
"""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_PROGRAMS = {"os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile"}
_PROGRAMS |= {"os.system", "subprocess.Popen"}
_NETWORK = {"socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"}
_NETWORK |= {"socket.bind", "socket.sendmsg"}
# How many of each event's first arguments are paths that it changes.
_CHANGES = {"os.link": 2, "os.rename": 2, "os.symlink": 2, "os.chmod": 1, "os.mkdir": 1}
_CHANGES |= {"os.remove": 1, "os.rmdir": 1, "os.truncate": 1, "shutil.rmtree": 1}
_CHANGES |= {"sqlite3.connect": 1}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_CODE = (".py", ".pyc", ".pyd", ".so", ".pkl", ".pickle")


class Guard:
    """From now on, this process may only read, and write in `scratch`.

    `refused` says what it was last kept from doing. `trusted` is code that the user named.
    """

    def __init__(self, submitted: Path, scratch: str, trusted: Iterable[Path]) -> None:
        self._submitted, self._scratch = submitted.resolve(), Path(scratch).resolve()
        # A plugin file imports its neighbours, and a run folder may hold a whole environment.
        homes = [*(path.resolve().parent for path in trusted), Path(sys.prefix).resolve()]
        self._homes = [home for home in homes if home.is_relative_to(self._submitted)]
        self.refused: str | None = None
        tempfile.tempdir = scratch
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _PROGRAMS:
            self._refuse("run a program")
        elif event in _NETWORK:
            self._refuse("use the network")
        elif event == "import" and arguments[1]:
            self._read(arguments[1])
        elif event == "ctypes.dlopen" and arguments[0]:
            self._read(arguments[0])
        elif event == "open" and not isinstance(arguments[0], int):
            (self._write if arguments[2] & _WRITING else self._read)(arguments[0])
        elif event in _CHANGES:
            # rmtree is judged as a whole: it names each entry relative to an open folder.
            relative = event in ("os.remove", "os.rmdir") and arguments[1] not in (-1, None)
            for name in arguments[: 0 if relative else _CHANGES[event]]:
                if not isinstance(name, int) and name != ":memory:":
                    self._write(name)

    def _write(self, name: Any) -> None:
        if name != os.devnull and not _real(name).is_relative_to(self._scratch):
            self._refuse("write a file")

    def _read(self, name: Any) -> None:
        path = _real(name)
        if path.is_fifo() or (path.is_char_device() and name not in (os.devnull, "/dev/urandom")):
            self._refuse("read from a device or a pipe")
        inside = path.suffix in _CODE and path.is_relative_to(self._submitted)
        if inside and not any(path.is_relative_to(home) for home in self._homes):
            self._refuse("load code from the submitted folder")

    def _refuse(self, what: str) -> None:
        self.refused = what
        raise PermissionError(f"acebench verify does not let a plugin {what}")


def _real(name: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(name)))
