"""The base agent for interactive tasks."""

from pathlib import Path

import attrs

import acebench
from acebench_agents.conversation import MAX_IDLE_TURNS, Conversation, with_listing
from acebench_agents.history import Output, Turn
from acebench_agents.interactive import UNFINISHED, opening
from acebench_agents.react.actions import FORMATS
from acebench_agents.react.template import Template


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
        step: acebench.Step,
        toolbox: acebench.Toolbox | None = None,
    ) -> acebench.Attempt:
        """The answer is the last action."""
        if step.tools:
            raise acebench.UsageError(
                "The dataset's environment declares tools, which the agent react cannot call. "
                "Use --agent tools."
            )
        form = FORMATS[step.actions]
        context = with_listing(context, toolbox)
        if self._template:
            messages = self._template.opening(task, context, form.write)
        else:
            prompt = Path(__file__).with_name(form.prompt_file).read_text("utf-8")
            messages = opening(prompt.format(steps=self.steps), task, context, form.write)
        talk = Conversation(model, messages, toolbox, limit=self.history_chars)
        answer = ""
        idle = 0
        while talk.steps < self.steps and idle < MAX_IDLE_TURNS:
            action, reply = form.read(talk.ask().text)
            if action:
                answer = action
                idle = 0
                seen = step(action)
            else:
                model.reject()
                idle += 1
                seen = acebench.Observation(text=form.no_action)
            talk.add(Turn(reply, [Output(seen.text).clipped(self.observation_chars)]))
            if seen.done:
                return acebench.Attempt(answer=answer, trace=talk.trace())
        ending = UNFINISHED.format(steps=talk.steps)
        return acebench.Attempt(answer=answer, trace=talk.trace(ending))


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"react": ReAct}
