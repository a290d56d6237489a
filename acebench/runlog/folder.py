"""A folder as a list of tasks. A suite's has `suite.json`, and a run folder for each task."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from acebench.contracts import Feedback, Setting
from acebench.errors import UsageError
from acebench.runlog.config import FORMAT
from acebench.runlog.reader import Run, is_run, read_json

SUITE_FILE = "suite.json"
TASK_NAME = re.compile(r"(?!report\Z)\w[\w-]{0,59}", re.ASCII)
SCORE = "score"  # among a dataset's own metrics, the name of the task's usual score


@attrs.frozen(kw_only=True)
class SuiteTask:
    """`seeds` are those that the whole suite asks for.

    `own` is what the suite sets for methods in this task alone. `changed` are the options by
    which a command made the task another one, such as `limit`. With `other_agent`, it chose
    another agent than the suite's, or other options for it.
    """

    seeds: tuple[int, ...]
    own: dict[str, str] = attrs.Factory(dict)
    changed: tuple[str, ...] = ()
    other_agent: bool = False
    begun: bool = False


@attrs.frozen(kw_only=True)
class PaperRow:
    """A method's published `scores`, by task and then by metric, and their published `mean`.

    `options` are, by task, those that the suite gives the method.
    """

    method: str
    setting: Setting
    feedback: Feedback | None
    epochs: int
    warmup: bool
    options: dict[str, dict[str, str]]
    scores: dict[str, dict[str, float]]
    mean: float | None


@attrs.frozen(kw_only=True)
class Paper:
    """Scores that a suite quotes, and the `model` that got them."""

    title: str
    model: str
    rows: tuple[PaperRow, ...]


@attrs.frozen(kw_only=True)
class SuiteConfig:
    """What `suite.json` holds. It lists every task of the suite, whether or not it was run."""

    format: int = FORMAT
    name: str
    version: int
    tasks: dict[str, SuiteTask] = attrs.field()
    paper: Paper | None = None

    @tasks.validator
    def _are_folder_names(self, _: Any, tasks: Iterable[str]) -> None:
        if not all(map(TASK_NAME.fullmatch, tasks)):
            raise ValueError("a task's name is not a plain folder name")

    @property
    def title(self) -> str:
        return f"{self.name} {self.version}"


def is_suite(folder: Path) -> bool:
    return (folder / SUITE_FILE).is_file()


class Folder:
    """`runs` has, by name, the tasks that were begun. A plain run's only task has no name."""

    def __init__(self, path: str | Path, *, checksums: bool = True) -> None:
        self.path = Path(path)
        self.suite: SuiteConfig | None = None
        names = [""]
        if is_suite(self.path):
            self.suite = read_json(self.path / SUITE_FILE, SuiteConfig, checksum=checksums)
            names = [name for name in self.suite.tasks if is_run(self.path / name)]
        if not names:
            raise UsageError(f"No task in {path} has begun.")
        self.runs = {name: Run(self.path / name, checksums=checksums) for name in names}
