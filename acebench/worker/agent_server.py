"""What runs in an agent's process. It makes one attempt at a time, each in an emptied folder."""

import contextlib
import socket
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.contracts import Attempt, Context, Message, Observation, Task, ToolCall
from acebench.errors import Failure
from acebench.loading.traits import AgentTraits, agent_traits
from acebench.protocol.exchanges import Recorded, Steps, as_action, as_attempt
from acebench.runlog.records import Interface
from acebench.worker.callbacks import OpenCall, RemoteModel
from acebench.worker.channel import Channel
from acebench.worker.repeatable import Pins
from acebench.worker.server import PluginServer, restored


class AgentServer(PluginServer):
    steps = "solve()"
    offline = "COST-1"

    def __init__(self, channel: Channel, gateway: socket.socket) -> None:
        super().__init__(channel, gateway)
        self._agent: Any = None
        self._pins: Pins | None = None

    def build(self, values: dict[str, Any], types: Any, pins: dict[str, Any]) -> AgentTraits:
        self._pins = Pins(**pins)
        plugin = self._loaded(self._pins)
        assert self._folder is not None
        self._folder.reset()
        with self._turn(self._pins, "build"):
            self._agent = plugin.build(restored(values, types))
            traits = agent_traits(plugin.name, self._agent)
        self._folder.mark()
        return traits

    def solve(
        self,
        call: int,
        abilities: Any,
        fields: dict[str, Any],
        shown: Any,
        acts_in: str | None,
        interface: Any,
        offer: Any,
    ) -> Attempt:
        """It `acts_in` its own "workspace", in the harness's "environment", or in neither.

        `offer` describes the toolbox, if there is one.
        """
        assert self._folder is not None
        task, context = Task(**fields), converter.structure(shown, Context)
        self._folder.reset()
        with (
            self._step(self._pins, call, "solve", task.id) as open_call,
            contextlib.ExitStack() as stack,
        ):
            arguments: list[Any] = [task, context, RemoteModel(open_call, **abilities)]
            if acts_in:
                opened = self._agent.workspace() if acts_in == "workspace" else None
                workspace = Recorded(stack.enter_context(opened)) if opened else None
                act = _Acting(open_call, workspace).step
                arguments.append(Steps(act, converter.structure(interface, Interface)))
            toolbox = {"toolbox": _RemoteToolbox(open_call, **offer)} if offer else {}
            return as_attempt(self._agent.solve(*arguments, **toolbox))

    def mock_reply(self, messages: list[Message], role: str) -> str | None:
        own = getattr(self._agent, "mock_reply", None)
        return own(messages, role) if own else None


@attrs.frozen
class _RemoteToolbox:
    """An `acebench.Toolbox`."""

    _call: OpenCall
    tools: list[dict[str, Any]]
    listing: str

    def call(self, call: ToolCall) -> str:
        return str(self._call.ask("a toolbox", "tool", call=call))


@attrs.frozen
class _Acting:
    """The harness logs each step. Of one in the agent's own `workspace`, it is told the outcome."""

    call: OpenCall
    workspace: Recorded | None

    def step(self, action: Any) -> Observation:
        outcome = None
        if self.workspace is not None:
            with contextlib.suppress(Failure):  # the harness raises it again
                self.workspace.step(action)
            outcome = self.workspace.exchanges[-1]
        seen = self.call.ask("a step", "step", action=as_action(action), outcome=outcome)
        return Observation(**seen)
