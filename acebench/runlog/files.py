"""Claiming a run folder, and putting files in it so that none is ever half written."""

import errno
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from acebench.canonical import plain
from acebench.errors import Stopped, UsageError
from acebench.runlog.folder import is_suite
from acebench.runlog.reader import is_run

SET_ASIDE = "damaged"  # the folder for files that are replaced


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the one process that writes this folder."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in folder.iterdir()}
            if names and ".lock" not in names and not is_run(folder) and not is_suite(folder):
                raise UsageError(f"{folder} is neither empty nor a run folder. Use another --out.")
            stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
        except filelock.Timeout:
            raise UsageError(f"Another process is writing {folder}. Wait, or stop it.") from None
        except OSError as error:
            raise UsageError(f"Cannot write {folder}: {error.strerror}.") from None
        yield


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A failure stops the run, which can then be resumed."""
    try:
        yield
    except OSError as error:
        remedy = " Raise `ulimit -n`." if error.errno == errno.EMFILE else ""
        raise Stopped(f"Cannot write {path}: {error.strerror}.{remedy}") from None


@contextmanager
def exporting() -> Iterator[None]:
    """Outside a run there is nothing to resume, so a failed write is a matter of usage."""
    try:
        yield
    except Stopped as error:
        raise UsageError(f"{error} Use another --out.") from None


def write_file(path: Path, content: str | bytes, *, durable: bool = False) -> None:
    """Replace a file whole, or not at all. A `durable` one also outlasts a power cut."""
    draft = path.with_name(f".{path.name}.draft")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(as_bytes(content))
        if durable:
            sync_file(draft)
        draft.replace(path)
        if durable:
            sync_file(path.parent)


def write_json(path: Path, value: Any) -> None:
    write_file(path, indented(value))


def set_aside(path: Path, folder: Path) -> Path:
    """Move a file, if it is there, to where nothing reads or replaces it. Returns that place."""
    names = (folder / SET_ASIDE / f"{number}-{path.name}" for number in itertools.count())
    aside = next(name for name in names if not name.exists())
    if path.exists():
        with writing(aside):
            aside.parent.mkdir(exist_ok=True)
            path.rename(aside)
    return aside


def gone(folder: Path) -> Stopped:
    return Stopped(
        f"{folder} was moved or deleted during the run. If it was moved, name its new place with "
        "--out to resume."
    )


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else content


def indented(value: Any) -> bytes:
    return f"{json.dumps(plain(value), indent=1)}\n".encode()


def sync_file(path: Path) -> None:
    """Some systems cannot sync a folder, and some file systems cannot sync at all."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_WRONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
