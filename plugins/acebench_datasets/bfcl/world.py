"""One attempt at a BFCL task: the scripted user, and the APIs that the agent calls."""

import contextlib
import json
from typing import Any

import acebench
from acebench_datasets.bfcl.wheel import Entry
from acebench_datasets.shared.world import UNDONE, World, persist

ENGINE = "BFCL's engine"
CALLS_A_TURN = 20
_SECONDS = 60
_MEMORY_MB = 2048
_NO_MORE = "That is all."


class Dialogue:
    """Words to the user end a turn, and bring the next request."""

    def __init__(self, engine: "acebench.Engine", entry: Entry) -> None:
        self.tools = entry.tools
        self._engine = engine
        self._entry = entry
        self._names = [tool["function"]["name"] for tool in entry.tools]
        self._turns: list[list[tuple[str, str]]] = [[]]
        self._calls_left = CALLS_A_TURN
        self._is_over = False
        self._world = World(ENGINE, self._begin, _SECONDS)

    def step(self, action: str | acebench.ToolCall) -> acebench.Observation:
        if self._is_over:
            return acebench.Observation(text=_NO_MORE, done=True)
        if not isinstance(action, acebench.ToolCall):
            return self._next_request()
        text = self._result_of(action)
        self._calls_left -= 1
        self._is_over = self._calls_left < 0
        return acebench.Observation(text=text, done=self._is_over)

    def score(self, answer: str) -> acebench.Score:
        reached, total = len(self._turns), len(self._entry.requests)
        if reached < total:
            report = f"The attempt ended during request {reached} of the user's {total}."
            return acebench.Score(value=0, explanation=report)
        outcome = persist(ENGINE, self._checked)
        return acebench.Score(value=outcome["valid"], explanation=outcome["report"])

    def close(self) -> None:
        self._world.worker.close()

    def _next_request(self) -> acebench.Observation:
        if len(self._turns) == len(self._entry.requests):
            self._is_over = True
            return acebench.Observation(text=_NO_MORE, done=True)
        self._turns.append([])
        self._calls_left = CALLS_A_TURN
        return acebench.Observation(text=self._entry.requests[len(self._turns) - 1])

    def _result_of(self, action: acebench.ToolCall) -> str:
        if action.name not in self._names:
            return f"Error: there is no tool {action.name!r:.80}."
        if not _is_an_object(action.arguments):
            return f"Error: the arguments of {action.name} must be a JSON object."
        call = action.name, action.arguments
        result: str | None = self._world.step(call)
        if result is None:
            return UNDONE
        self._turns[-1].append(call)
        return result

    def _begin(self) -> "acebench.Worker":
        worker = self._engine.start(memory_mb=_MEMORY_MB)
        worker.call("start", self._entry.scenario, self._names)
        return worker

    def _checked(self) -> Any:
        with contextlib.closing(self._begin()) as grader:
            return grader.call("grade", self._turns, self._entry.gold)


def _is_an_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
