"""Runs under AppWorld's own Python: loads the engine once, then forks a worker for each job.

Standard input is a socket that brings names. A name with a socket attached starts a worker, which
answers JSON lines on it; the name alone ends that worker. This process runs no agent's code, so it
is always free to end them all when its input closes, however the harness died.
"""

import gc
import importlib
import json
import os
import shutil
import signal
import socket
import traceback
from datetime import datetime
from pathlib import Path
from typing import Any

NAME_BYTES = 32


class Jobs:
    """What a worker can be asked to do."""

    world: Any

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

    def start(self, task_id: str, name: str, timeout: int) -> None:
        from appworld import AppWorld

        self.world = AppWorld(
            task_id, experiment_name=name, load_ground_truth=False, timeout_seconds=timeout
        )

    def step(self, code: str) -> dict[str, Any]:
        return {"text": self.world.execute(code), "done": self.world.task_completed()}

    def grade(self, task_id: str, name: str) -> Any:
        """Test the databases that the worker with this name saved."""
        from appworld import evaluate_task

        return evaluate_task(task_id, experiment_name=name, save_report=False).to_dict()


def load_engine() -> None:
    """Do the slow part of opening a world, short of starting threads, which a fork would lose."""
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
    gc.freeze()  # or each fork's collector would copy all of this memory


def serve(channel: socket.socket) -> None:
    """Answer each request with its result or its error."""
    jobs = Jobs()
    for line in channel.makefile("rb"):
        job, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(jobs, job)(*arguments)}
        except Exception as error:
            reply = {"error": "".join(traceback.format_exception_only(error)).strip()}
        channel.sendall(json.dumps(reply).encode() + b"\n")


def fork_worker(channel: int) -> int:
    """The new worker's process id."""
    leave = os._exit  # AppWorld's guard replaces it, and a normal exit takes seconds
    if pid := os.fork():
        os.close(channel)
        return pid
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        serve(socket.socket(fileno=channel))
    finally:
        leave(0)


def end_worker(name: str, pid: int) -> None:
    """Kill a worker, whatever it is doing, and delete what it saved."""
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    shutil.rmtree(Path("experiments", "outputs", name), ignore_errors=True)


def main() -> None:
    load_engine()
    control = socket.socket(fileno=0)
    workers: dict[str, int] = {}
    while True:
        message, channels, _, _ = socket.recv_fds(control, NAME_BYTES, 1)
        if not (name := message.decode()):
            break
        if channels:
            workers[name] = fork_worker(channels[0])
            control.sendall(b".")
        elif name in workers:
            end_worker(name, workers.pop(name))
    for name, pid in workers.items():
        end_worker(name, pid)
    shutil.rmtree(os.environ["ACEBENCH_SCRATCH"], ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)  # with anything that an agent's code started


if __name__ == "__main__":
    main()
