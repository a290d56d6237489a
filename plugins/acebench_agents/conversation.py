"""One attempt's talk with the model. Every agent offers a method's files and tools through this."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_agents import history
from acebench_agents.history import Output, Turn

MAX_LOOK_UPS = 10  # replies in an attempt that may use the toolbox
MAX_CALLS = 16  # that are run from one reply
MAX_IDLE_TURNS = 3  # replies in a row with nothing to run

NO_MORE_LOOK_UPS = "\n\nThat was the last look-up allowed. Go on with the task without {tools}."
OVER_THE_LIMIT = "Error: not run. No look-ups are left, so go on with the task without them."
TOO_MANY_CALLS = f"Error: not run. Only the first {MAX_CALLS} calls of a reply are run."
GO_ON = "Go on with the task."

_LEAST_CHARS = 400  # a shorter history is not why a prompt overflows


def with_listing(context: acebench.Context, toolbox: acebench.Toolbox | None) -> acebench.Context:
    """The files are listed after the text, so that a new one leaves the text in a prefix cache."""
    if toolbox is None:
        return context
    return attrs.evolve(context, text="\n\n".join(filter(None, [context.text, toolbox.listing])))


def names_of(tools: Sequence[Mapping[str, Any]]) -> list[str]:
    return [tool["function"]["name"] for tool in tools]


class Conversation:
    """An attempt's `turns`. The model sees `limit` characters of them, and fewer if that overflows.

    `tools` are the environment's, which the agent runs. A look-up is a reply that calls the
    toolbox's tools, which are run here.
    """

    def __init__(
        self,
        model: acebench.Model,
        opening: Sequence[acebench.Message],
        toolbox: acebench.Toolbox | None,
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        limit: int = sys.maxsize,
    ) -> None:
        self._model = model
        self._opening = opening
        self._toolbox = toolbox
        self._environment_tools = tools
        self._look_up_tools = toolbox.tools if toolbox else ()
        self._limit = limit
        self._look_ups = 0
        self.turns: list[Turn] = []

    @property
    def steps(self) -> int:
        return history.steps_in(self.turns)

    def trace(self, ending: str = "") -> str:
        return "\n\n".join(filter(None, [history.trace(self.turns, self._limit), ending]))

    def ask(self) -> acebench.Completion:
        """The next reply that is more than a look-up, or the last from a model that won't stop."""
        while True:
            reply = self._next_reply()
            is_look_up = bool(reply.tool_calls) and all(map(self.is_look_up, reply.tool_calls))
            if not is_look_up or self._look_ups >= MAX_LOOK_UPS + MAX_IDLE_TURNS:
                return reply
            outputs = [self.look_up(call, at) for at, call in enumerate(reply.tool_calls)]
            self.add(Turn(reply.text, outputs))

    def add(self, turn: Turn) -> None:
        if any(output.call and output.source == "toolbox" for output in turn.outputs):
            self._look_ups += 1
            if self._look_ups == MAX_LOOK_UPS:
                tools = ", ".join(names_of(self._look_up_tools))
                turn = attrs.evolve(turn, note=NO_MORE_LOOK_UPS.format(tools=tools))
        self.turns.append(turn)

    def is_look_up(self, call: acebench.ToolCall) -> bool:
        """Where the toolbox has the only tools, it also answers a call of an unknown one."""
        return not self._environment_tools or call.name in names_of(self._look_up_tools)

    def look_up(self, call: acebench.ToolCall, place: int) -> Output:
        """`place` is the call's index in its reply."""
        assert self._toolbox is not None
        if self._look_ups >= MAX_LOOK_UPS:  # some servers ignore `tool_choice`
            return Output(OVER_THE_LIMIT, "toolbox", call)
        if place >= MAX_CALLS:
            return Output(TOO_MANY_CALLS, "toolbox", call)
        return Output(self._toolbox.call(call), "toolbox", call)

    def _next_reply(self) -> acebench.Completion:
        while True:
            shown = history.fitted(self.turns, self._limit)
            try:
                return self._send([*self._opening, *history.as_messages(shown)])
            except acebench.Failure as failure:
                follows_look_up = bool(shown) and shown[-1].is_look_up and bool(shown[-1].calls)
                if failure.kind == "empty" and follows_look_up:
                    self.add(Turn("", [Output(GO_ON, "toolbox")]))
                elif failure.kind != "overflow" or not self._shorten(shown):
                    raise

    def _send(self, messages: list[acebench.Message]) -> acebench.Completion:
        tools = [*self._environment_tools, *self._look_up_tools]
        if not tools:
            return acebench.Completion(text=self._model.ask(messages, role="generator"))
        # The tools stay in the request, since a history with tool calls needs them.
        is_closed = self._look_ups >= MAX_LOOK_UPS and not self._environment_tools
        choice = "none" if is_closed else None
        return self._model.chat(messages, tools=tools, tool_choice=choice, role="generator")

    def _shorten(self, shown: Sequence[Turn]) -> bool:
        """Halve the history. False if it is as short as it can be."""
        size = history.size_of(shown)
        if size < _LEAST_CHARS:
            return False
        self._limit = size // 2
        if all(turn.is_with_user for turn in shown[:-1]) and len(shown) <= 2:  # none can be dropped
            last = self.turns[-1]
            outputs = [output.clipped(size // 4 // len(last.outputs)) for output in last.outputs]
            self.turns[-1] = Turn(history.clip(last.reply, size // 4), outputs, last.note)
        return history.size_of(history.fitted(self.turns, self._limit)) < size
