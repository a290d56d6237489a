"""What there is to learn in a generated task: the base agent, given the task's hidden rules."""

import attrs

from acebench.contracts import Model, Task


@attrs.frozen
class Ceiling:
    """Learns nothing: the agent is told the dataset's hidden rules. Add it with --ceiling."""

    rules: str = ""
    earlier: dict[str, list[str]] = attrs.Factory(dict)  # other rules, with their tasks' ids

    learns = False

    def start(self) -> str:
        return self.rules

    def recall(self, state: str, task: Task, model: Model) -> str:
        return next((rules for rules, ids in self.earlier.items() if task.id in ids), state)
