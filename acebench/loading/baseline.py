"""The method that every other is measured against (BASE-1)."""

import attrs

from acebench.contracts import Model, Task


@attrs.frozen
class Baseline:
    """No adaptation: the base agent with an empty context."""

    learns = False

    def start(self) -> None:
        return None

    def recall(self, state: None, task: Task, model: Model) -> str:
        return ""
