"""What there is to learn in a generated task: the base agent, given the task's hidden rules."""

import attrs

from acebench.contracts import Model, Task


@attrs.frozen
class Ceiling:
    """Learns nothing: the agent is told the dataset's hidden rules. Add it with --ceiling."""

    rules: str = ""

    learns = False

    def start(self) -> str:
        return self.rules

    def recall(self, state: str, task: Task, model: Model) -> str:
        return state
