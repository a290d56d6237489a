"""The script of AppWorld's `acebench.Engine`. It runs under AppWorld's own Python."""

import importlib
import os
import shutil
from datetime import datetime
from typing import Any

EXPERIMENT = "attempt"


def prepare(root: str) -> None:
    """Do the slow part of opening a world, short of starting threads, which a fork would lose."""
    os.environ["APPWORLD_ROOT"] = root
    dotenv: Any = importlib.import_module("dotenv")
    dotenv.load_dotenv = lambda *args, **kwargs: False  # it would find keys above the install

    from appworld.apps import build_main_app, get_all_apps
    from appworld.apps.api_lib import set_local_date_and_time
    from appworld.collections.api_docs import ApiDocCollection

    importlib.import_module("pytest")  # its graders compare values with it
    build_main_app()
    ApiDocCollection.load(
        load_apps=tuple(get_all_apps(skip_admin=True)), include_response_schemas=True
    )
    set_local_date_and_time(datetime.now()).stop()  # the first freeze scans every module
    Jobs.data = os.path.join(root, "data")


class Jobs:
    """AppWorld writes under its root, so a worker's own folder is the root."""

    data: str
    world: Any

    def __init__(self) -> None:
        os.environ["APPWORLD_ROOT"] = os.getcwd()
        os.symlink(self.data, "data")

    def tasks(self, split: str) -> list[dict[str, Any]]:
        from appworld.common.constants import DB_VERSION
        from appworld.ground_truth import GroundTruth
        from appworld.task import Task, load_task_ids

        mode = "full" if split in ("train", "dev") else "minimal"  # the rest have no solutions
        found = []
        for task_id in load_task_ids(split):
            task = Task.load(task_id, load_ground_truth=False)
            if task.db_version != DB_VERSION:
                raise ValueError(f"the data is version {task.db_version}, not {DB_VERSION}")
            code = GroundTruth.load(task_id, mode=mode).compiled_solution_code
            found.append(
                {
                    "id": task_id,
                    "scenario": task.generator_id,
                    "instruction": task.instruction,
                    "supervisor": dict(task.supervisor),
                    "apps": task.app_descriptions,
                    "solution": code and f"{code}\n\nsolution(apis, requester)",
                }
            )
        return found

    def start(self, task_id: str, timeout: int) -> None:
        from appworld import AppWorld

        self.world = AppWorld(
            task_id, experiment_name=EXPERIMENT, load_ground_truth=False, timeout_seconds=timeout
        )

    def step(self, code: str) -> dict[str, Any]:
        return {"text": self.world.execute(code), "done": self.world.task_completed()}

    def grade(self, task_id: str, attempt: str) -> Any:
        """Test the databases that another worker saved in its folder, `attempt`."""
        from appworld import evaluate_task

        shutil.copytree(os.path.join(attempt, "experiments"), "experiments", ignore=_links)
        return evaluate_task(task_id, experiment_name=EXPERIMENT, save_report=False).to_dict()


def _links(folder: str, names: list[str]) -> list[str]:
    """A link that the model's code left could lead to the expected state."""
    return [name for name in names if os.path.islink(os.path.join(folder, name))]
