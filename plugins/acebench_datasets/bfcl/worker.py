"""The script of BFCL's `acebench.Engine`: its simulated APIs and its checker, from its wheel.

BFCL carries out a call by passing its text to `eval`. So the text is ours: a known tool's name, and
a number by which `_arguments` finds the model's JSON.
"""

import importlib
import json
import sys
from typing import Any

_PACKAGE = "bfcl_eval.eval_checker.multi_turn_eval"
_CATEGORY = "multi_turn_base"
_TODAY = "2026-03-23"  # the wheel's date. One API works out a traveller's age
_REPORT_CHARS = 4000

Call = tuple[str, str]  # a tool's name, and its arguments as a JSON object


def prepare(wheel: str, *classes: str) -> None:
    sys.path.insert(0, wheel)
    importlib.import_module(f"{_PACKAGE}.multi_turn_checker")
    config = importlib.import_module("bfcl_eval.constants.executable_backend_config")
    for name in classes:
        importlib.import_module(config.CLASS_FILE_PATH_MAPPING[name])


class Jobs:
    """BFCL keeps a task's state in its module, so a worker plays or grades one attempt."""

    def __init__(self) -> None:
        import time_machine

        time_machine.travel(_TODAY, tick=False).start()
        self._arguments: list[str] = []
        self._runner = sys.modules[f"{_PACKAGE}.multi_turn_utils"]
        vars(self._runner)["_arguments"] = lambda number: json.loads(self._arguments[number])

    def start(self, entry: dict[str, Any], tools: list[str]) -> None:
        self._entry = entry
        self._tools = {name: name for name in tools}

    def step(self, call: Call) -> str:
        entry = self._entry
        results, _ = self._runner.execute_multi_turn_func_call(
            [self._text(call)], entry["initial_config"], entry["involved_classes"], "agent", "task"
        )
        return str(results[0])

    def grade(self, turns: list[list[Call]], gold: list[list[str]]) -> dict[str, Any]:
        checker = sys.modules[f"{_PACKAGE}.multi_turn_checker"]
        steps = [[[self._text(call)] for call in turn] for turn in turns]
        try:
            outcome = checker.multi_turn_checker(steps, gold, self._entry, _CATEGORY, "agent")
        except RecursionError:  # the calls put a folder inside itself
            return {"valid": False, "report": "The calls left a state that cannot be compared."}
        return {"valid": outcome["valid"], "report": _report(outcome)[:_REPORT_CHARS]}

    def _text(self, call: Call) -> str:
        name, arguments = call
        self._arguments.append(arguments)
        return f"{self._tools[name]}(**_arguments({len(self._arguments) - 1}))"


def _report(outcome: dict[str, Any]) -> str:
    """The checker's message, with what it expected. It names no call."""
    if outcome["valid"]:
        return "The checker passed every turn."
    lines = [outcome["error_message"]]
    details = outcome.get("details", {})
    if "differences" in details:
        lines.append(f"That was after turn {len(outcome['execution_result']) - 1}.")
    for name, values in details.get("differences", {}).items():
        lines.append(f"{name} is {values['model']!r:.900}")
        lines.append(f"{name} should be {values['ground_truth']!r:.900}")
    lines += (f"Missing result: {result:.900}" for result in details.get("missing_items", ()))
    return "\n".join([*lines, "Turns count from 0."])
