"""One attempt's world in a worker process. A lost worker never costs the attempt its score."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import acebench

T = TypeVar("T")

TRIES = 3
UNDONE = "That action crashed or hung the environment, so it was undone. Try another way."
_CRASHES = 2  # by one action, after which it is the action's doing


def persist(engine: str, job: Callable[[], T]) -> T:
    """Try the job again if it loses its worker. If it always does, stop the run."""
    for _ in range(TRIES - 1):
        with contextlib.suppress(acebench.WorkerLost):
            return job()
    try:
        return job()
    except acebench.WorkerLost as lost:
        raise acebench.Stopped(
            f"{engine} failed {TRIES} times in a row: {lost}. No attempt was scored for that. "
            "Check that the machine has free memory and disk space, or lower --concurrency."
        ) from lost


class World:
    """`begin` gives a worker in which the task is open. Its job `step` takes an action."""

    def __init__(self, engine: str, begin: Callable[[], "acebench.Worker"], seconds: float) -> None:
        self._engine = engine
        self._begin = begin
        self._seconds = seconds
        self._actions: list[Any] = []
        self._fatal: list[Any] = []
        self.worker = persist(engine, self._replayed)

    def step(self, action: Any) -> Any:
        """What the worker answers. None if the action brings down a fresh worker too."""
        return persist(self._engine, lambda: self._step(action))

    def rebuild(self) -> None:
        """Go on in a fresh worker."""
        self.worker.close()
        self.worker = persist(self._engine, self._replayed)

    def _step(self, action: Any) -> Any:
        while self._fatal.count(action) < _CRASHES:
            try:
                answer = self.worker.call("step", action, seconds=self._seconds)
            except acebench.WorkerLost as lost:
                self.rebuild()
                if lost.how == "killed":  # which says nothing about the action
                    raise
                self._fatal.append(action)
            else:
                self._actions.append(action)
                self._fatal = [other for other in self._fatal if other != action]
                return answer
        return None

    def _replayed(self) -> "acebench.Worker":
        worker = self._begin()
        for action in self._actions:
            worker.call("step", action, seconds=self._seconds)
        return worker
