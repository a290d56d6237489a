"""The base agent for environments that declare tools."""

from collections.abc import Sequence
from pathlib import Path

import attrs
from attrs.validators import ge

import acebench
from acebench_agents.conversation import (
    MAX_CALLS,
    MAX_IDLE_TURNS,
    TOO_MANY_CALLS,
    Conversation,
    names_of,
    with_listing,
)
from acebench_agents.history import Output, Turn, has_valid_arguments
from acebench_agents.interactive import UNFINISHED, opening

CUT_OFF = "Your reply was cut off at the token limit, so none of it was run or sent. Be briefer."
ALREADY_OVER = "Not run: the task had ended."


@attrs.frozen(kw_only=True)
class Tools:
    """For environments with tools: calls them, and talks to the user, until the task ends."""

    steps: int = attrs.field(default=100, validator=ge(1))
    observation_chars: int = attrs.field(default=20_000, validator=ge(1))
    history_chars: int = attrs.field(default=400_000, validator=ge(1))

    interactive = True
    calls_tools = True

    def solve(
        self,
        task: acebench.Task,
        context: acebench.Context,
        model: acebench.Model,
        step: acebench.Step,
        toolbox: acebench.Toolbox | None = None,
    ) -> acebench.Attempt:
        """The answer is the last action: a call, or words to the user."""
        prompt = Path(__file__).with_name("prompt.txt").read_text("utf-8")
        messages = opening(prompt, task, with_listing(context, toolbox), write=None)
        talk = Conversation(model, messages, toolbox, tools=step.tools, limit=self.history_chars)
        play = _Play(talk, step, self.observation_chars)
        steps = idle = 0
        while steps < self.steps and idle < MAX_IDLE_TURNS and not play.is_done:
            actions = play.actions
            talk.add(play.turn(_next_reply(talk)))
            steps += 1
            idle = 0 if play.actions > actions else idle + 1
            if idle:
                model.reject()
        ending = "" if play.is_done else UNFINISHED.format(steps=talk.steps)
        return acebench.Attempt(answer=play.answer, trace=talk.trace(ending))


def _next_reply(talk: Conversation) -> acebench.Completion:
    """A model that says nothing after a tool's result has ended its turn."""
    try:
        return talk.ask()
    except acebench.Failure as failure:
        if failure.kind == "empty" and talk.turns and talk.turns[-1].calls:
            return acebench.Completion()
        raise


@attrs.define
class _Play:
    """Carries out the replies of one attempt."""

    talk: Conversation
    step: acebench.Step
    observation_chars: int
    actions: int = 0
    answer: str = ""
    is_done: bool = False

    def turn(self, reply: acebench.Completion) -> Turn:
        outputs: Sequence[Output]
        if reply.cut_off:
            outputs = [Output(CUT_OFF)]
        elif reply.tool_calls:
            outputs = [self._answer(call, at) for at, call in enumerate(reply.tool_calls)]
        else:
            outputs = [self._act(reply.text)]
        return Turn(reply.text, outputs)

    def _answer(self, call: acebench.ToolCall, place: int) -> Output:
        names = names_of(self.step.tools)
        call = attrs.evolve(call, arguments=call.arguments.strip() or "{}")
        if self.is_done:
            error = ALREADY_OVER
        elif self.talk.is_look_up(call):
            return self.talk.look_up(call, place)
        elif place >= MAX_CALLS:
            error = TOO_MANY_CALLS
        elif call.name not in names:
            error = f"Error: there is no tool {call.name!r:.80}. The tools are: {', '.join(names)}."
        elif not has_valid_arguments(call):
            error = f"Error: the arguments of {call.name} must be a JSON object."
        else:
            return self._act(call)
        return Output(error, call=call)

    def _act(self, action: str | acebench.ToolCall) -> Output:
        seen = self.step(action)
        self.actions += 1
        self.answer = str(action) or self.answer
        self.is_done = seen.done
        if isinstance(action, str):
            return Output(seen.text, "user").clipped(self.observation_chars)
        return Output(seen.text, call=action).clipped(self.observation_chars)


@acebench.hookimpl
def acebench_agents() -> dict[str, type]:
    return {"tools": Tools}
