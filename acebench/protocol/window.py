"""What a cell learns of the model's context window, and when it has overflowed too often."""

import threading

from acebench.contracts import Context, Task
from acebench.errors import Halt, PluginError
from acebench.models.request import tokens_in
from acebench.runlog.records import Rollout

MAX_IN_A_ROW = 5
_LEAST_SHARE = 0.25  # of a prompt. A smaller context is not why it overflowed


class Window:
    """`tokens` is the size that was given, or that of the shortest prompt that did not fit.

    It changes only between steps that come one after another, so that a replay sees the same.
    """

    def __init__(self, tokens: int | None) -> None:
        self.tokens = tokens
        self._in_a_row = 0
        self._lock = threading.Lock()

    def copy(self) -> "Window":
        window = Window(self.tokens)
        window._in_a_row = self._in_a_row
        return window

    def learn(self, *too_long: int) -> None:
        self.tokens = min(filter(None, [self.tokens, *too_long]), default=None)

    def count(self, *, overflowed: bool) -> None:
        """Once for each sample, or for those that share a state under `--window`."""
        with self._lock:
            self._in_a_row = self._in_a_row + 1 if overflowed else 0

    def require_room(self, method: str) -> None:
        if self._in_a_row >= MAX_IN_A_ROW:
            message = (
                f"The prompts of {method} were too long for the model on {MAX_IN_A_ROW} samples in "
                "a row, so it was stopped before it paid for the rest. Make it keep within "
                "model.context_window, or give the model a larger window (for Ollama, "
                "OLLAMA_CONTEXT_LENGTH) and use a new --out."
            )
            raise Halt(PluginError(message))


def overflowed_size(task: Task, context: Context, rollout: Rollout) -> int | None:
    """About how many tokens did not fit, if the context had a real part in that."""
    if rollout.error != "overflow" or rollout.exchanges or rollout.tool_calls:
        return None
    own = tokens_in(str(context))
    whole = own + tokens_in(task.instructions + task.input)
    return whole if own > _LEAST_SHARE * whole else None
