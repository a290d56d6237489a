"""A process's private folder: putting it back as it was, and reading what is left in it."""

import base64
import contextlib
import os
import shutil
import stat
import sys
from collections.abc import Iterator

COPIED_AT = 1_000_000_000  # the time of each input's copy, so that any write shows
MAX_LEFT_BYTES, MAX_LEFT_FILES = 64 << 20, 2000


class PrivateFolder:
    """No link is ever followed. `work` is the working folder, inside `root`."""

    def __init__(self, root: str, work: str) -> None:
        self._root, self._work = root, work
        self._folders: set[str] = set()
        self._links: dict[str, str] = {}
        self._files: dict[str, bytes] = {}

    def mark(self) -> None:
        """Note what `reset` goes back to."""
        for path, status in self._entries():
            if stat.S_ISDIR(status.st_mode):
                self._folders.add(path)
            elif stat.S_ISLNK(status.st_mode):
                self._links[path] = os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    self._files[path] = file.read()

    def reset(self) -> None:
        """A marked file is written over and not replaced, since a log may hold it open."""
        intact = set()
        for path, status in self._entries():
            if stat.S_ISDIR(status.st_mode):
                if path not in self._folders:
                    shutil.rmtree(path)
            elif not stat.S_ISREG(status.st_mode) or path not in self._files:
                os.unlink(path)
            elif status.st_mtime == COPIED_AT:
                intact.add(path)
        for folder in self._folders:
            os.makedirs(folder, exist_ok=True)
        for path, target in self._links.items():
            os.symlink(target, path)
        for path in self._files.keys() - intact:
            with open(path, "wb") as file:
                file.write(self._files[path])
        os.chdir(self._work)

    def left(self) -> dict[str, str]:
        """The files that were made or changed, in base64, by their path from the working folder.

        The smallest come first, for as long as they fit.
        """
        written = [
            (status.st_size, path)
            for path, status in self._entries()
            if stat.S_ISREG(status.st_mode) and status.st_mtime != COPIED_AT
        ]
        kept: dict[str, str] = {}
        room = MAX_LEFT_BYTES
        for size, path in sorted(written)[:MAX_LEFT_FILES]:
            if (room := room - size) < 0:
                break
            with contextlib.suppress(OSError), open(path, "rb") as file:
                kept[os.path.relpath(path, self._work)] = base64.b64encode(file.read(size)).decode()
        if len(kept) < len(written):
            limits = f"{MAX_LEFT_BYTES >> 20} MiB and {MAX_LEFT_FILES:,} files"
            print(
                f"Its {len(written) - len(kept)} largest files are not kept: a cell keeps {limits}."
            )
            sys.stdout.flush()
        return kept

    def _entries(self) -> Iterator[tuple[str, os.stat_result]]:
        """Each folder comes before what is in it, which is passed over if it has gone by then."""
        for folder, inner, names in os.walk(self._root):
            for path in (os.path.join(folder, name) for name in (*inner, *names)):
                with contextlib.suppress(FileNotFoundError):
                    yield path, os.lstat(path)
