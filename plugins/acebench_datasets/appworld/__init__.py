"""AppWorld's tasks, on its own engine in its own virtual environment."""

import contextlib
import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any, Literal

import attrs

import acebench
from acebench_datasets.appworld.world import Apps, start_task
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import opaque, require_split

SPLITS = ("train", "dev", "test_normal", "test_challenge")
REQUIREMENT = "appworld==0.1.3.post1"
LICENCE = (
    "This run holds AppWorld's tasks, API documentation and text derived from them. Its licence "
    "forbids publishing those unencrypted: share scores, not the run folder, report or contexts."
)
OUTSIDE_RULES = (
    "Outside AppWorld's rules, which allow only aggregate scores on a test split: this method was "
    "given each test task's result. Do not compare it with the leaderboard."
)
UNCONFINED = (
    "The model's code ran unconfined, so it could read the tasks' solutions. Do not publish this "
    "score."
)


@attrs.frozen(kw_only=True)
class AppWorld:
    """Everyday tasks done by writing code against simulated apps. Needs AppWorld installed."""

    python: Path = Path("appworld-venv/bin/python")
    root: Path = Path("appworld-root")
    test: Literal["test_normal", "test_challenge"] = "test_normal"
    timeout: int = attrs.field(
        default=100, validator=[attrs.validators.ge(1), attrs.validators.le(86_400)]
    )
    unconfined: bool = False
    _engine: "acebench.Engine" = attrs.field(init=False, eq=False, repr=False)

    agent = "react"
    metrics = {"TGC": "samples", "SGC": "groups"}
    version = 2

    @_engine.default
    def _new_engine(self) -> "acebench.Engine":
        script = Path(__file__).with_name("worker.py")
        return acebench.Engine(script, str(self._data.parent), python=self._python)

    def load(self, split: str) -> list[acebench.Sample]:
        """Also opens one task, so that a broken set-up shows before any paid call."""
        split = self.test if split == "test" else split
        require_split(split, SPLITS)
        self._check_set_up()
        listing = self._listing(split)
        if not listing.is_file():
            raise acebench.MissingSplit(f"There is no {listing}. {self._how_to_download()}")
        try:
            with contextlib.closing(self._engine.start(readable=[self._data])) as worker:
                tasks = worker.call("tasks", split)
            for task in tasks[:1]:
                start_task(self._engine, self._data, task["id"], self.timeout).close()
        except (acebench.WorkerLost, acebench.UsageError) as cause:
            self.close()
            raise acebench.UsageError(
                f"AppWorld did not start under {self.python}: {cause}\n"
                f"{self._how_to_install()}\n{self._how_to_download()}"
            ) from None
        return [self._sample(task) for task in tasks]

    def open(self, sample: acebench.Sample) -> contextlib.closing[Apps]:
        """Needs no `load` first, since a cluster's workers are sent their samples."""
        self._check_set_up()
        for task_id in os.listdir(self._data / "tasks"):
            if opaque(task_id) == sample.task.id:
                return contextlib.closing(Apps(self._engine, self._data, task_id, self.timeout))
        raise acebench.UsageError(f"{self._data} lacks a task of this run. Use the same data.")

    def feedback(self, split: str, setting: str) -> list[str]:
        """AppWorld's rules allow only aggregate scores on a test split."""
        learns_from_test = split.startswith("test") and setting == "online"
        return ["none"] if learns_from_test else ["none", "verdict", "label"]

    def caveats(self, split: str, setting: str, feedback: str | None) -> list[str]:
        graded = split.startswith("test") and setting == "online" and feedback not in (None, "none")
        caveats = [OUTSIDE_RULES, LICENCE] if graded else [LICENCE]
        return [UNCONFINED, *caveats] if self.unconfined else caveats

    def split_files(self, split: str) -> list[Path]:
        """The folders that hold the answers, graders and solutions of the split's tasks."""
        split = self.test if split == "test" else split
        if split not in SPLITS:
            return []
        try:
            lines = self._listing(split).read_text("utf-8").split()
            task_ids = [line.partition(":")[0] for line in lines]  # an id may be followed by a tag
            folders = [self._data / "tasks" / task_id / "ground_truth" for task_id in task_ids]
            return [folder for folder in folders if folder.is_dir()]
        except (OSError, ValueError):  # no data, or not text
            return []

    def close(self) -> None:
        self._engine.close()

    @property
    def _python(self) -> Path:
        return Path(os.path.expanduser(self.python)).absolute()

    @property
    def _data(self) -> Path:
        return Path(os.path.expanduser(self.root)).absolute() / "data"

    def _listing(self, split: str) -> Path:
        return self._data / "datasets" / f"{split}.txt"

    def _check_set_up(self) -> None:
        if (reason := self._engine.why_unconfined()) and not self.unconfined:
            raise acebench.UsageError(
                "AppWorld runs the model's code, which could read your files and the solutions, "
                f"since {reason}. Use Linux 6.7 or later. To run it all the same, inside a "
                "container or a separate account, add --set dataset.unconfined=true."
            )
        if "memory" in tempfile.gettempdir():
            raise acebench.UsageError(
                "AppWorld takes any path with 'memory' in it for an in-memory database. Set TMPDIR "
                f"to a folder other than {tempfile.gettempdir()}."
            )
        problems = []
        if not self._python.is_file():
            problems.append(f"There is no Python at {self._python}. {self._how_to_install()}")
        if not (self._data / "tasks").is_dir():
            problems.append(f"There is no AppWorld data in {self._data}. {self._how_to_download()}")
        if problems:
            raise acebench.UsageError("\n".join(problems))

    def _sample(self, task: dict[str, Any]) -> acebench.Sample:
        """The last lines of the input and instructions fill in AppWorld's own prompt files."""
        instructions = packaged.read(__name__, "instructions.txt")
        apps = [{"name": name, "description": text} for name, text in task["apps"].items()]
        return acebench.Sample(
            task=acebench.Task(
                id=opaque(task["id"]),  # AppWorld's own tells which tasks share a scenario
                input=f"{task['instruction']}\n\nSupervisor: {json.dumps(task['supervisor'])}",
                instructions=f"{instructions}\n\nApps: {json.dumps(apps)}",
            ),
            label=task["solution"],
            group=task["scenario"],
        )

    def _how_to_install(self) -> str:
        return (
            "To install AppWorld, with Python 3.11:\n"
            "    python3.11 -m venv appworld-venv\n"
            f"    appworld-venv/bin/pip install {REQUIREMENT}\n"
            "    appworld-venv/bin/appworld install\n"
            "For an environment elsewhere, add --set dataset.python=VENV/bin/python."
        )

    def _how_to_download(self) -> str:
        python = Path(os.path.expanduser(self.python))
        program = python.with_name("appworld") if python.is_file() else "appworld-venv/bin/appworld"
        command = shlex.join([str(program), "download", "data", "--root", str(self._data.parent)])
        return (
            "To download the data, which deletes any that is there already:\n"
            f"    {command}\n"
            "For data elsewhere, add --set dataset.root=FOLDER, where FOLDER holds `data`."
        )


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"appworld": AppWorld}
