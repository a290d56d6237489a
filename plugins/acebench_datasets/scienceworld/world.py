"""One attempt at a ScienceWorld task."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import acebench
from acebench_datasets.scienceworld.jvms import JVMs
from acebench_datasets.shared.world import UNDONE, World

ENGINE = "ScienceWorld's simulator"
_SECONDS = 300
_COMMAND_CHARS = 500
_GOAL = re.compile(r"^\d+\t(true|false)\t *\w+\t(.*)$", re.MULTILINE)


@contextlib.contextmanager
def opened(jvms: JVMs, kind: str, variation: int) -> Iterator["House"]:
    with jvms.places:
        house = House(jvms, kind, variation)
        try:
            yield house
        finally:
            jvms.give_back(house.world.worker)


class House:
    """`start` has the task, and what the agent sees before its first command."""

    actions = "text"

    def __init__(self, jvms: JVMs, kind: str, variation: int) -> None:
        def begin() -> "acebench.Worker":
            worker = jvms.take()
            self.start: dict[str, Any] = worker.call("start", kind, variation)
            return worker

        self.world = World(ENGINE, begin, _SECONDS)
        self._last = self.start

    def step(self, action: object) -> acebench.Observation:
        if self._last["done"]:
            return acebench.Observation(text="The task has ended.", done=True)
        command = str(action)[:_COMMAND_CHARS].encode(errors="replace").decode()
        seen = self.world.step(command)
        if seen is None:
            return acebench.Observation(text=UNDONE)
        self._last = seen
        return acebench.Observation(text=seen["text"], done=seen["done"])

    def score(self, answer: str) -> acebench.Score:
        """The share earned of the points left at the start, since some tasks begin with a few."""
        given, points = self.start["points"], self._last["points"]
        progress = max(0, points - given) / (100 - given)
        return acebench.Score(value=progress, explanation=_report(points, self._last["goals"]))


def _report(points: int, goals: str) -> str:
    """The simulator's table of goals, without its rules and class names."""
    lines = ["The task was failed by a wrong choice." if points < 0 else f"{points} of 100 points."]
    required, _, optional = goals.partition("Unordered and Optional Subgoals")
    for title, table in (("Required, in order:", required), ("Optional:", optional)):
        if rows := _GOAL.findall(table):
            lines.append(title)
            lines += (f"- {'done' if met == 'true' else 'not done'}: {goal}" for met, goal in rows)
    return "\n".join(lines)
