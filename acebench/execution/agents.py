"""A third party's agent, behind the same wall as a method."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.contracts import (
    Attempt,
    Context,
    Message,
    Model,
    Observation,
    Task,
    Toolbox,
    ToolCall,
)
from acebench.errors import Crash
from acebench.execution.hosts import PluginProcess, sendable
from acebench.execution.process import Processes
from acebench.execution.sandbox import Sandbox
from acebench.loading.facts import Chosen
from acebench.loading.inputs import source_file
from acebench.loading.registry import Plugin
from acebench.loading.traits import AgentTraits
from acebench.protocol.exchanges import Steps, observation_in
from acebench.runlog.records import Exchange
from acebench.worker.agent_server import AgentServer
from acebench.worker.channel import serving
from acebench.worker.repeatable import Pins
from acebench.worker.server import Observed

MAX_PROCESSES = 64


@attrs.frozen(kw_only=True)
class AgentSpec:
    """`address` is the plugin's, and `clock` the Unix time that its date stands at."""

    address: list[Any]
    sandbox: Sandbox
    values: Mapping[str, Any]
    clock: int


class RemoteAgent:
    """An `acebench.Agent`. A process makes one attempt at a time, and up to `most` are started."""

    def __init__(
        self, processes: Processes, spec: AgentSpec, most: int = 1, *, check: bool = False
    ) -> None:
        self._processes, self._spec, self._check = processes, spec, check
        self._pins = Pins(seed=0, cell="agent", clock=spec.clock)
        self._slots = threading.Semaphore(min(most, MAX_PROCESSES))
        self._attempt = threading.local()
        self._started: list[PluginProcess] = []
        first = self._start()
        self.chosen: Chosen = first.choose(spec.values, self._pins)
        traits = self._build(first)
        self._idle = [first]
        self.interactive = traits.interactive
        self.calls_tools = traits.calls_tools
        self.takes_toolbox = traits.takes_toolbox
        self.workspace = self._relayed_workspace if traits.has_workspace else None

    def solve(
        self,
        task: Task,
        context: Context,
        model: Model,
        step: Steps | None = None,
        toolbox: Toolbox | None = None,
    ) -> Attempt:
        relay: _Relay | None = getattr(self._attempt, "relay", None)
        acts_in = "workspace" if relay else "environment" if step else None
        interface = step.interface if step else None
        offer = {"tools": toolbox.tools, "listing": toolbox.listing} if toolbox else None

        def act(action: Any, outcome: dict[str, Any] | None) -> Observation:
            assert step is not None
            if relay is not None:
                relay.outcome = converter.structure(outcome, Exchange)
            return step(ToolCall(**action) if isinstance(action, dict) else str(action))

        with self._idle_process() as process:

            def attempt(act: Callable[..., Observation] | None) -> Any:
                with process.callbacks.open_step(model, act=act, toolbox=toolbox) as call:
                    given = task, context, acts_in, interface, offer
                    return process.call("solve", call.number, call.model.abilities, *given)

            return Attempt(**(serving(attempt, act) if step else attempt(None)))

    def mock_reply(self, messages: Sequence[Message], role: str) -> str | None:
        reply: str | None = self._started[-1].call("mock_reply", messages, role)
        return reply

    def rebuild(self) -> None:
        """A new instance in each process."""
        for process in self._idle:
            self._build(process)

    def observed(self) -> Observed:
        seen = [process.observed() for process in self._idle]
        return Observed(
            refused=tuple(what for one in seen for what in one.refused),
            modules=tuple(module for one in seen for module in one.modules),
        )

    def close(self) -> None:
        for process in self._started:
            process.close()

    def _start(self) -> PluginProcess:
        spec, name = self._spec, None if self._check else "agent"
        process = PluginProcess(
            self._processes, AgentServer, spec.sandbox, spec.address, name=name, check=self._check
        )
        self._started.append(process)
        return process

    def _build(self, process: PluginProcess) -> AgentTraits:
        return AgentTraits(**process.call("build", *sendable(self._spec.values), self._pins))

    @contextlib.contextmanager
    def _idle_process(self) -> Iterator[PluginProcess]:
        with self._slots:
            try:
                process = self._idle.pop()
            except IndexError:
                process = self._start()
                self._build(process)
            is_alive = True
            try:
                yield process
            except Crash as crash:
                is_alive = bool(crash.cause)
                raise
            finally:
                if is_alive:
                    self._idle.append(process)

    @contextlib.contextmanager
    def _relayed_workspace(self) -> Iterator["_Relay"]:
        self._attempt.relay = _Relay()
        try:
            yield self._attempt.relay
        finally:
            self._attempt.relay = None


def with_inputs(chosen: Chosen, plugin: Plugin, sandbox: Sandbox) -> Chosen:
    """An agent's code includes its inputs. It has its definition and its `Path` options already."""
    paths = (chosen.every.get(name) for name in plugin.facts.paths)
    covered = [os.path.normpath(Path(sandbox.inputs.work, p)) for p in paths if isinstance(p, str)]
    covered.append(str(source_file(sandbox.source)))
    return attrs.evolve(chosen, code=chosen.code + sandbox.digest(without=covered))


class _Relay:
    """Stands in for the workspace in the agent's process, so that its steps are logged here."""

    outcome: Exchange

    def step(self, action: str) -> Observation:
        return observation_in(self.outcome)
