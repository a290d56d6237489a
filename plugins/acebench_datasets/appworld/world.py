"""One attempt at an AppWorld task, which survives the loss of its worker."""

import contextlib
from typing import Any

import acebench
from acebench_datasets.appworld.engine import Engine, Lost, Raised, Worker

TRIES = 3


def report(outcome: dict[str, Any]) -> str:
    """AppWorld's test results as text. They hold expected values, so they are part of the label."""
    return "\n\n".join(
        [
            f"{len(outcome['passes'])} of {outcome['num_tests']} tests passed.",
            *(f"Failed: {test['requirement']}\n{test['trace']}" for test in outcome["failures"]),
            *(f"Passed: {test['requirement']}" for test in outcome["passes"]),
        ]
    )


def gave_up(lost: Lost) -> acebench.Stopped:
    """The error for a fault that was not the agent's and did not go away."""
    return acebench.Stopped(
        f"The AppWorld engine failed {TRIES} times in a row: {lost}. Check its data, and that the "
        "machine has free memory and disk space."
    )


class World:
    """The environment of one attempt."""

    def __init__(self, engine: Engine, task_id: str, timeout: int) -> None:
        self._engine, self._task_id, self._timeout = engine, task_id, timeout
        self._actions: list[str] = []
        self._rebuild()

    def step(self, action: str) -> acebench.Observation:
        """Run code. It is the agent's fault only if it also brings down a fresh worker."""
        try:
            seen = self._run(action)
        except Lost:
            self._rebuild()
            try:
                seen = self._run(action)
            except Lost as lost:
                raise acebench.Failure("environment", f"running the agent's code, {lost}") from None
        self._actions.append(action)
        return acebench.Observation(**seen)

    def score(self, answer: str) -> acebench.Score:
        """Test the state that the actions left, in a worker where none of them ran."""
        for _ in range(TRIES):
            try:
                with contextlib.closing(Worker(self._engine)) as grader:
                    outcome = grader.ask("grade", self._task_id, self._worker.name)
            except Lost as error:
                lost = error
                self._worker.close()
                self._rebuild()
            else:
                return acebench.Score(value=outcome["success"], explanation=report(outcome))
        if isinstance(lost, Raised):  # its text may hold expected values
            raise acebench.Failure("environment", "AppWorld's tests crashed on the final state")
        raise gave_up(lost)

    def close(self) -> None:
        """End the worker."""
        self._worker.close()

    def _run(self, action: str) -> Any:
        # AppWorld interrupts slow code itself. This is for code that it cannot interrupt.
        return self._worker.ask("step", action, seconds=2 * self._timeout + 5)

    def _rebuild(self) -> None:
        """Open the task in a fresh worker, and repeat the actions so far."""
        for _ in range(TRIES):
            try:
                self._worker = Worker(self._engine)
                self._worker.ask("start", self._task_id, self._worker.name, self._timeout)
                for action in self._actions:
                    self._run(action)
            except Lost as error:
                lost = error
            else:
                return
        raise gave_up(lost)
