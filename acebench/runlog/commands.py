"""`commands.json`: for each unfinished cell, the command that resumes it."""

import json
from collections.abc import Container, Iterable
from pathlib import Path

from acebench.canonical import converter
from acebench.runlog.damage import MALFORMED
from acebench.runlog.files import write_json

_FILE = "commands.json"


def read_commands(folder: Path) -> dict[str, str]:
    """By cell id. It is only a convenience, so a damaged file counts as none."""
    try:
        return converter.structure(json.loads((folder / _FILE).read_bytes()), dict[str, str])
    except (OSError, *MALFORMED):
        return {}


def note_command(folder: Path, cells: Iterable[str], command: str) -> None:
    write_json(folder / _FILE, read_commands(folder) | dict.fromkeys(cells, command))


def forget_commands(folder: Path, unfinished: Container[str]) -> None:
    """A command names a server and local files, so a finished run keeps none."""
    left = {cell: command for cell, command in read_commands(folder).items() if cell in unfinished}
    if left:
        write_json(folder / _FILE, left)
    else:
        (folder / _FILE).unlink(missing_ok=True)
