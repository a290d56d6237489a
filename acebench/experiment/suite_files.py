"""A suite's `[files.NAME]` tables: pinned files that its options name, such as a prompt.

Options name a copy in the working folder, and not the cache. So the path that a run records, and
its cells' ids, are the same on every machine.
"""

import logging
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from acebench.downloads import PinnedFiles
from acebench.errors import Stopped, UsageError
from acebench.loading.options import build
from acebench.runlog.files import write_file

FOLDER = "pinned"

_WORD = r"\w[\w.-]*"  # so no path leads out of its folder
_PATH = rf"{_WORD}(/{_WORD})*"
_ID = r"[0-9a-f]{40}"

logger = logging.getLogger("acebench")


def read_files(tables: Any) -> tuple[PinnedFiles, ...]:
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise UsageError("files must be tables, such as [files.NAME].")
    return tuple(_read(name, table) for name, table in tables.items())


def _read(name: str, table: dict[str, Any]) -> PinnedFiles:
    scope = f"files.{name}."
    for key in ("repository", "commit", "folder", "checksums"):
        if key not in table:
            raise UsageError(f"files.{name} needs {key}.")
    if "address" in table:
        raise UsageError(f"files.{name}: a suite can pin only files on GitHub. Remove address.")
    if not isinstance(table["checksums"], dict):
        raise UsageError(f'{scope}checksums must be a table of "FILE" = "GIT BLOB ID".')
    files = build(PinnedFiles, scope, table | {"name": name})
    for path in (name, files.repository, files.folder, *files.checksums):
        if not re.fullmatch(_PATH, path):
            raise UsageError(f"files.{name}: {path!r} is not a plain relative path.")
    for git_id in (files.commit, *files.checksums.values()):
        if not isinstance(git_id, str) or not re.fullmatch(_ID, git_id):
            raise UsageError(
                f"files.{name}: {git_id!r} is not a git id of 40 digits. A file's name needs "
                "quotes, and `git ls-tree -r COMMIT` lists its id."
            )
    return files


def provide(pinned: Sequence[PinnedFiles], values: Iterable[Any]) -> None:
    """Put in the working folder each pinned file that one of these options' values names."""
    named = {Path(value) for value in values if isinstance(value, str | Path)}
    for files in pinned:
        for file in files.checksums:
            copy = Path(FOLDER, files.name, file)
            if copy in named:
                _provide(files, file, copy)


def _provide(files: PinnedFiles, file: str, copy: Path) -> None:
    """A copy that was edited is the user's work, so it is never replaced."""
    if os.path.lexists(copy):
        if problem := files.problem(file, copy):
            raise UsageError(
                f"{copy} {problem}. Move it away to get the suite's file again. To use your own, "
                "give it another path, and name that with --set."
            )
        return
    content = files.fetch(file).read_bytes()
    try:
        write_file(copy, content)
    except Stopped as error:
        raise UsageError(f"{error} Work in a folder that you can write to.") from None
    logger.warning("Copied %s of %s to %s.", file, files.repository, copy)
