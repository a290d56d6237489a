"""One attempt at an AppWorld task."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import acebench
from acebench_datasets.shared.world import UNDONE, World, persist

ENGINE = "AppWorld's engine"
_MEMORY_MB = 8192


def start_task(
    engine: "acebench.Engine", data: Path, task_id: str, timeout: int
) -> "acebench.Worker":
    """A worker for the model's code. Of all the tasks' files, it gets only this one's start."""
    task = data / "tasks" / task_id
    readable = [data / "base_dbs", data / "api_docs", task / "specs.json", task / "dbs"]
    worker = engine.start(readable=readable, hidden=[data], memory_mb=_MEMORY_MB)
    worker.call("start", task_id, timeout)
    return worker


class Apps:
    """The environment of one attempt."""

    def __init__(self, engine: "acebench.Engine", data: Path, task_id: str, timeout: int) -> None:
        self._engine = engine
        self._data = data
        self._task_id = task_id
        self._begin = functools.partial(start_task, engine, data, task_id, timeout)
        # AppWorld interrupts slow code itself. This limit is for code that it cannot interrupt.
        self._world = World(ENGINE, self._begin, seconds=2 * timeout + 5)

    def step(self, action: str) -> acebench.Observation:
        seen = self._world.step(action) or {"text": UNDONE, "done": False}
        return acebench.Observation(text=str(seen["text"]), done=bool(seen["done"]))

    def score(self, answer: str) -> acebench.Score:
        """Test the state that the actions left, in a worker where none of them ran."""
        outcome = persist(ENGINE, self._outcome)
        return acebench.Score(value=outcome["success"], explanation=_report(outcome))

    def close(self) -> None:
        self._world.worker.close()

    def _outcome(self) -> Any:
        with contextlib.suppress(acebench.WorkerLost):
            return self._tested(self._world.worker)
        self._world.rebuild()
        try:
            return self._tested(self._world.worker)
        except acebench.WorkerLost as lost:
            if lost.how != "raised":
                raise
        with contextlib.closing(self._begin()) as untouched:
            self._tested(untouched)  # if this fails too, the tests are broken
        raise acebench.Failure("environment", "AppWorld's tests crashed on the final state")

    def _tested(self, attempt: "acebench.Worker") -> Any:
        readable = [self._data, attempt.folder]
        with contextlib.closing(self._engine.start(readable=readable)) as grader:
            return grader.call("grade", self._task_id, str(attempt.folder))


def _report(outcome: dict[str, Any]) -> str:
    """AppWorld's test results as text. They hold expected values, so they are part of the label."""
    return "\n\n".join(
        [
            f"{len(outcome['passes'])} of {outcome['num_tests']} tests passed.",
            *(f"Failed: {test['requirement']}\n{test['trace']}" for test in outcome["failures"]),
            *(f"Passed: {test['requirement']}" for test in outcome["passes"]),
        ]
    )
