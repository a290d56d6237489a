"""The method that every other is measured against (BASE-1)."""

import attrs

from acebench.contracts import Model, Task


@attrs.frozen
class Baseline:
    """Learns nothing: the agent with an empty context. Every run includes it."""

    learns = False

    def start(self) -> None:
        return None

    def recall(self, state: None, task: Task, model: Model) -> str:
        return ""
