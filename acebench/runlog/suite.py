"""A suite's folder: `suite.json`, and an ordinary run folder for each task."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.runlog.config import FORMAT
from acebench.runlog.reader import Run, is_run, read_json

SUITE_FILE = "suite.json"
TASK_NAME = re.compile(r"(?!report\Z)\w[\w-]{0,59}", re.ASCII)


@attrs.frozen(kw_only=True)
class SuiteTask:
    """`seeds` are those that the whole suite asks for.

    `own` is what the suite sets for methods in this task alone. `changed` are the options by
    which a command made the task another one, such as `limit`.
    """

    seeds: tuple[int, ...]
    own: dict[str, str] = attrs.Factory(dict)
    changed: tuple[str, ...] = ()
    begun: bool = False


@attrs.frozen(kw_only=True)
class SuiteConfig:
    """What `suite.json` holds. It lists every task of the suite, whether or not it was run."""

    format: int = FORMAT
    name: str
    version: int
    tasks: dict[str, SuiteTask] = attrs.field()

    @tasks.validator
    def _are_folder_names(self, _: Any, tasks: Iterable[str]) -> None:
        if not all(map(TASK_NAME.fullmatch, tasks)):
            raise ValueError("a task's name is not a plain folder name")

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


def is_suite(folder: Path) -> bool:
    return (folder / SUITE_FILE).is_file()


class SuiteRun:
    """`runs` has the tasks that were begun."""

    def __init__(self, folder: str | Path, *, checksums: bool = True) -> None:
        self.folder = Path(folder)
        if not is_suite(self.folder):
            raise UsageError(f"{folder} is not a suite's folder: it has no {SUITE_FILE}.")
        self.config = read_json(self.folder / SUITE_FILE, SuiteConfig, checksum=checksums)
        self.runs = {
            name: Run(self.folder / name, checksums=checksums)
            for name in self.config.tasks
            if is_run(self.folder / name)
        }
        if not self.runs:
            raise UsageError(f"No task in {folder} has begun.")
