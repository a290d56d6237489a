"""Saying what a plugin was refused, and how to declare it.

The operating system does the refusing, but only with a bare error, which a plugin may take as a
reason to go on with its defaults. Wherever Python can see the attempt, this stops the cell instead.
"""

import contextlib
import functools
import os
import re
import stat
import sys
import sysconfig
from pathlib import Path
from types import FrameType
from typing import Any

import attrs

from acebench.errors import Halt
from acebench.loading.audit import Watch, own_connection, real_path
from acebench.loading.inputs import DOTENV, RUN_FOLDER, entry_for, is_dotenv
from acebench.rules import Violation

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_QUOTED = re.compile(r"""['"]([^'"\n]+)['"]""")
_STORE_EVENTS = ("missing", "os.listdir", "os.scandir", "sqlite3.connect")
_stat = os.stat

_ONLY_EPISODES = (
    "Learn only from episodes and the trainer. For examples to draw on, give it a train\n"
    "  split, with --warmup or --setting offline. If it shares its plugin file with the\n"
    "  dataset, read the data inside load(), or put the dataset in a file of its own."
)
_REMEDIES = {
    RUN_FOLDER: "To start from what a run learned, use --warm-start, or copy that file elsewhere.",
    DOTENV: "Export the variables that it needs, and name each with --pass-env NAME.",
}


@attrs.frozen(kw_only=True)
class Walls:
    """The process has the user's file `/a/b` as `root/a/b`, and may write only under `root`.

    Outside it, it may read what is under `readable`. `work`, `roots`, `withheld` and `unlisted` are
    those of its `Inputs`. `own_files` are the plugin's modules that lie outside `root`. The user
    has set the variables that are `unpassed`.
    """

    root: str
    work: str
    roots: tuple[str, ...]
    readable: tuple[str, ...]
    withheld: dict[str, str]
    unlisted: tuple[str, ...]
    own_files: tuple[str, ...]
    unpassed: tuple[str, ...]
    stateful: bool


class Guard(Watch):
    """`refused` has what the plugin was kept from for want of a file, which breaks no rule itself.

    A connection to anything but the `gateway` breaks the rule `offline`.
    """

    def __init__(self, who: str, walls: Walls, gateway: tuple[str, int], offline: str) -> None:
        super().__init__()
        self._who, self._walls, self._gateway, self._offline = who, walls, gateway, offline
        self._root = Path(walls.root)
        self._readable = dict.fromkeys(walls.readable, "yes")
        self._unlisted = set(map(Path, walls.unlisted))
        self.refused: list[str] = []

    def install(self) -> None:
        """For good. No audit event tells of a look for a file or a variable, so it wraps them."""
        self.__enter__()

        @functools.wraps(_stat)
        def watched_stat(path: Any, *arguments: Any, **options: Any) -> os.stat_result:
            try:
                return _stat(path, *arguments, **options)
            except FileNotFoundError:
                if options.get("dir_fd") is None:
                    self.hear("missing", (path,))
            return _stat(path, *arguments, **options)

        os.stat = watched_stat
        for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            functions.add(watched_stat)
        environ: Any = type(os.environ)
        look_up = environ.__getitem__

        def watched_look_up(variables: Any, name: str) -> Any:
            try:
                return look_up(variables, name)
            except KeyError:
                if name in self._walls.unpassed and self._is_own_doing():
                    raise self._unpassed(name) from None
                raise

        environ.__getitem__ = watched_look_up

    def reads(self, path: Path) -> None:
        original = self._original(path)
        if original is not None and _mode(path):
            return
        wanted = original or path
        self._refuse_if_withheld(wanted)
        if not _is_file(wanted) or "__pycache__" in wanted.parts:
            return
        if original is None and entry_for(path, self._readable):
            return
        # A library looks for its settings in the home folder, which is the working one here.
        is_hidden = any(part.startswith(".") for part in Path(self._shown(wanted)).parts)
        is_the_users = original is not None or path.is_relative_to(self._walls.work)
        if (is_the_users and not is_hidden) or self._is_own_doing():
            raise self._undeclared("opened", wanted)

    def lists(self, folder: Path) -> None:
        original = self._original(folder)
        if original is None:
            return
        is_missing = not _mode(folder) and stat.S_ISDIR(_mode(original))
        if (is_missing or original in self._unlisted) and self._is_own_doing():
            raise self._undeclared("listed", original)

    def changes(self, path: Path) -> None:
        if (original := self._original(path)) is not None:
            # The user's folder may have had the folder that it writes in.
            if not _mode(path.parent) and not _mode(original.parent) & stat.S_IFREG:
                path.parent.mkdir(parents=True, exist_ok=True)
            return
        if path.is_relative_to("/dev") or path.is_relative_to("/proc"):
            return
        remedy = "Give it a relative path. Its working, home and temporary folder is its own."
        self.refused.append(f"write {path}")
        if not self._is_own_doing():  # a library may only be trying where to keep a cache
            raise PermissionError(f"{path} is outside the plugin's own folder. {remedy}")
        message = (
            f"{self._who} wrote outside its own folder.\n"
            f"  It tried to write {path}, which other cells and runs would share.\n  {remedy}"
        )
        raise self.note(Violation("REPLAY-1", message))

    def reaches(self, host: str, port: int | None) -> None:
        if (host, port) != self._gateway:
            remedy = ",\n  or through a client that reads OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
            raise self.note(own_connection(self._who, self._offline, host, port, remedy))

    def explain(self, error: Exception) -> None:
        """Native code names the file that it missed only in its message."""
        names = []
        if isinstance(error, ModuleNotFoundError) and error.name:
            stem = error.name.replace(".", "/")
            modules = (f"{stem}.py", f"{stem}/__init__.py")
            names = [f"{self._root}{root}/{name}" for root in self._walls.roots for name in modules]
        elif isinstance(error, OSError):
            names = [*_QUOTED.findall(str(error)), str(error).rpartition(": ")[2]]
        for name in names:
            with contextlib.suppress(Halt, ValueError):  # a violation is noted
                self.hear("open", (name, "r", os.O_RDONLY))

    def _dispatch(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_about_its_store(event, arguments[0] if arguments else None):
            return None
        if event != "missing":
            return super()._dispatch(event, arguments)
        path = real_path(arguments[0])
        original = self._original(path)
        if original is None or not self._is_own_doing():
            return None
        if stat.S_ISDIR(_mode(original)):  # it may only want to write there
            path.mkdir(parents=True, exist_ok=True)
            self._unlisted.add(original)
        elif _is_file(original) and not is_dotenv(original):
            self._refuse_if_withheld(original)
            raise self._undeclared("looked for", original)
        return None

    def _original(self, path: Path) -> Path | None:
        """The user's path that one in the private folder stands for."""
        return Path("/", path.relative_to(self._root)) if path.is_relative_to(self._root) else None

    def _is_about_its_store(self, event: str, name: Any) -> bool:
        """A stateful method makes that anew in its folder, whatever the user's has.

        By an absolute path, as from `__file__`, its own code is after a file that came with it.
        """
        if not self._walls.stateful or event not in _STORE_EVENTS or isinstance(name, int):
            return False
        is_private = self._original(real_path(name or ".")) is not None
        return is_private and not (os.path.isabs(name or ".") and self._is_own_doing())

    def _refuse_if_withheld(self, original: Path) -> None:
        if not _mode(original):
            return
        what = entry_for(real_path(original), self._walls.withheld)
        what = DOTENV if is_dotenv(original) else what
        if what is None:
            return
        holds = "" if what == DOTENV else ", which holds labels"
        message = (
            f"{self._who} opened {what}{holds}.\n"
            f"  It tried to open {original}, and was stopped.\n"
            f"  {_REMEDIES.get(what, _ONLY_EPISODES)}"
        )
        raise self.note(Violation("REPLAY-1" if what == DOTENV else "LABEL-1", message))

    def _undeclared(self, verb: str, original: Path) -> Halt:
        name = self._shown(original)
        pattern = os.path.normpath(f"{name}/*") if verb == "listed" else name
        if verb != "listed" and os.path.dirname(name) and not os.path.isabs(name):
            pattern = f"{os.path.dirname(name)}/*{original.suffix}"  # it may want its neighbours
        self.refused.append(f"read {name}")
        message = (
            f"{self._who} {verb} {name}, which is not among its inputs.\n"
            "  Its process is given its source, the text files that this names, and the files\n"
            f"  that its options name. To declare more, add to its class: inputs = [{pattern!r}]"
        )
        return self.note(Violation("REPLAY-1", message))

    def _unpassed(self, name: str) -> Halt:
        self.refused.append(f"read the variable {name}")
        message = (
            f"{self._who} read the variable {name}, which you have set but not passed to it.\n"
            f"  Export it and add --pass-env {name}. To run without it, unset it."
        )
        return self.note(Violation("REPLAY-1", message))

    def _shown(self, original: Path) -> str:
        is_near = original.is_relative_to(self._walls.work)
        return str(original.relative_to(self._walls.work) if is_near else original)

    def _is_own_doing(self) -> bool:
        """Whether the plugin's code asked, rather than an installed library or an import."""
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            file = frame.f_code.co_filename
            if file.startswith(self._walls.root) or file in self._walls.own_files:
                return True
            is_standard = file.startswith((_STANDARD_LIBRARY, "<frozen"))
            is_a_go_between = file.startswith(_OURS) or (is_standard and "-packages" not in file)
            if "importlib" in file or not is_a_go_between:
                return False
            frame = frame.f_back
        return False


def _mode(path: Path) -> int:
    """Zero if there is no such file."""
    try:
        return _stat(path).st_mode
    except (OSError, ValueError):
        return 0


def _is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path))
