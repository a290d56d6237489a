"""The base agent for interactive tasks."""

from collections.abc import Callable
from pathlib import Path

import attrs

import acebench
from acebench_agents.history import History, Turn, clip, trace
from acebench_agents.react.opening import Template, own_opening
from acebench_agents.replies import PYTHON, first_block

NO_ACTION = "Nothing was run: your reply had no ```python block. The task is not finished yet."
MAX_IDLE_TURNS = 3


def first_action(reply: str) -> tuple[str, str]:
    """The action, and the reply up to its end. A block that names no language will do."""
    return first_block(reply, PYTHON) or first_block(reply, [""]) or ("", reply)


@attrs.frozen(kw_only=True)
class ReAct:
    """For interactive tasks: reasons and acts until the task ends or the steps run out."""

    steps: int = attrs.field(default=40, validator=attrs.validators.ge(1))
    observation_chars: int = attrs.field(default=20_000, validator=attrs.validators.ge(1))
    history_chars: int = attrs.field(default=400_000, validator=attrs.validators.ge(1))
    prompt: Path | None = None
    _template: Template | None = attrs.field(init=False, eq=False, repr=False)

    interactive = True
    version = 2

    @_template.default
    def _read_prompt(self) -> Template | None:
        return Template.read(Path(self.prompt)) if self.prompt else None

    def solve(
        self,
        task: acebench.Task,
        context: acebench.Context,
        model: acebench.Model,
        step: Callable[[str], acebench.Observation],
    ) -> acebench.Attempt:
        """The answer is the last action."""
        if self._template:
            opening = self._template.opening(task, context)
        else:
            opening = own_opening(task, context, self.steps)
        history = History(opening, self.history_chars)
        turns = history.turns
        answer, idle = "", 0
        while len(turns) < self.steps and idle < MAX_IDLE_TURNS:
            action, reply = first_action(history.ask(model))
            if action:
                answer, idle, seen = action, 0, step(action)
            else:
                model.reject()
                idle, seen = idle + 1, acebench.Observation(text=NO_ACTION)
            turns.append(Turn(reply, clip(seen.text, self.observation_chars)))
            if seen.done:
                return acebench.Attempt(answer=answer, trace=trace(turns, history.limit))
        ending = f"\n\nThe attempt was stopped, unfinished, after step {len(turns)}."
        return acebench.Attempt(answer=answer, trace=trace(turns, history.limit) + ending)


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"react": ReAct}
