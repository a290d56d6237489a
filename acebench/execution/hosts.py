"""Where a method lives: in a process of its own, or in the harness's."""

import contextlib
import functools
import logging
import os
import py_compile
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol

import attrs

from acebench.canonical import converter, dumps
from acebench.errors import Crash, UsageError
from acebench.execution.process import Processes
from acebench.execution.remote import Callbacks, RemoteLearner, Send
from acebench.execution.sandbox import CAN_FORK, NO_FORK, Sandbox, why_no_sandbox
from acebench.loading.facts import Chosen
from acebench.loading.registry import Plugin
from acebench.loading.traits import MethodTraits
from acebench.protocol.learner import Learner
from acebench.protocol.state_types import StateTypes
from acebench.worker.channel import Channel
from acebench.worker.method import Setup, build_learner
from acebench.worker.method_server import MethodServer
from acebench.worker.repeatable import Pins
from acebench.worker.server import Loading, Observed

# In the harness's process, a method is "pinned" if its date and random numbers are made to repeat.
Placement = Literal["own process", "pinned", "unpinned"]

logger = logging.getLogger("acebench")


def usual_placement(plugin: Plugin, *, by_name: bool) -> Placement:
    """A third party's plugin gets a process, unless it was passed in as a class or an instance."""
    if plugin.facts.stateful:
        if not CAN_FORK:
            raise UsageError(f"{plugin.name!r} needs a process of its own, but {NO_FORK}.")
        if plugin.source is None:
            raise UsageError(
                f"{plugin.name!r} is stateful, so it needs a process of its own. Register it in a "
                "plugin file or a package, and give its name."
            )
        return "own process"
    if not CAN_FORK:
        _warn_once_of_no_fork()
        return "unpinned"
    if plugin.first_party or not by_name:
        return "unpinned"
    if reason := why_no_sandbox():
        _warn_once_of_no_sandbox(reason)
    return "own process"


def is_confined(plugin: Plugin, placement: Placement) -> bool:
    """acebench's own plugins need no sandbox."""
    return plugin.first_party or (placement == "own process" and why_no_sandbox() is None)


@functools.cache
def _warn_once_of_no_fork() -> None:
    logger.warning("Methods are not isolated and `verify` cannot replay them, as %s.", NO_FORK)


@functools.cache
def _warn_once_of_no_sandbox(reason: str) -> None:
    logger.warning(
        "Plugins run with no sandbox, as %s. To be admitted, a run must be verified on a system "
        "that has one.",
        reason,
    )


class Host(Protocol):
    def learner(self, setup: Setup) -> contextlib.AbstractContextManager[Learner]:
        """A new instance of the method."""

    def choose(self, values: Mapping[str, Any], pins: Pins | None) -> Chosen: ...

    def observed(self) -> Observed: ...

    def left(self) -> dict[str, str]:
        """The files that it has written, in base64."""

    def close(self) -> None: ...


@attrs.frozen
class InProcessHost:
    """No isolation. A method that is pinned is still served over a channel, by a thread."""

    plugin: Plugin

    @contextlib.contextmanager
    def learner(self, setup: Setup) -> Iterator[Learner]:
        if setup.pins is None:
            yield build_learner(self.plugin, setup)
            return
        ours, theirs = socket.socketpair()
        callbacks = Callbacks()
        served = Channel(theirs, lambda name, arguments: getattr(server, name)(*arguments))
        server = MethodServer(served, None, self.plugin)
        threading.Thread(target=served.serve_here, daemon=True).start()
        with contextlib.closing(Channel(ours, callbacks.serve).start()) as channel:
            yield _remote_learner(channel.call, callbacks, setup)

    def choose(self, values: Mapping[str, Any], pins: Pins | None) -> Chosen:
        return self.plugin.choose(values)

    def observed(self) -> Observed:
        return Observed()

    def left(self) -> dict[str, str]:
        return {}

    def close(self) -> None:
        pass


class PluginProcess:
    """A `service` in a sandbox, for the plugin at this `address`, or for all of a source.

    What it prints is shown under `name`, if it has one.
    """

    def __init__(
        self,
        processes: Processes,
        service: type,
        sandbox: Sandbox,
        address: list[Any] | None,
        *,
        name: str | None = None,
        check: bool = False,
    ) -> None:
        self.callbacks = Callbacks()
        self._process = processes.start(service, sandbox, self.callbacks.serve, name=name)
        self.call, self.with_users_paths = self._process.call, self._process.with_users_paths
        self.source = sandbox.source_in(self._process.root)
        loading = Loading(
            address=[*address[:2], self.source, *address[3:]] if address else [],
            who=f"{address[0]} {address[1]!r}" if address else "on being imported, it",
            walls=sandbox.walls(self._process.root, self._process.entry),
            check=check,
        )
        self.call("prepare", loading)

    def choose(self, values: Mapping[str, Any], pins: Pins | None) -> Chosen:
        chosen = self.call("choose", *sendable(values), pins)
        return converter.loads(self.with_users_paths(dumps(chosen)), Chosen)

    def observed(self) -> Observed:
        """Nothing, if the process has died."""
        with contextlib.suppress(Crash):
            return converter.structure(self.call("observed"), Observed)
        return Observed()

    def left(self) -> dict[str, str]:
        with contextlib.suppress(Crash):
            return converter.structure(self.call("left"), dict[str, str])
        return {}

    def close(self) -> None:
        self._process.close()

    def compile_imports(self) -> None:
        """It cannot write bytecode, and some installers leave none: each process would be slow."""
        environment = self._process.environment
        if sys.dont_write_bytecode or environment.executable != sys.executable:
            return
        for file in (Path(name).resolve() for name in self.observed().uncompiled):
            is_installed = any(map(file.is_relative_to, environment.installed))
            if is_installed and file.suffix == ".py" and os.access(file.parent, os.W_OK):
                with contextlib.suppress(OSError):
                    py_compile.compile(str(file), quiet=2)


class ProcessHost(PluginProcess):
    """A method's own process."""

    def __init__(
        self,
        processes: Processes,
        sandbox: Sandbox,
        address: list[Any],
        *,
        name: str | None = None,
        check: bool = False,
    ) -> None:
        super().__init__(processes, MethodServer, sandbox, address, name=name, check=check)

    @contextlib.contextmanager
    def learner(self, setup: Setup) -> Iterator[Learner]:
        learner = _remote_learner(self.call, self.callbacks, setup)
        try:
            yield learner
        finally:
            with contextlib.suppress(Crash):
                self.call("drop", learner.number)


def sendable(values: Mapping[str, Any]) -> tuple[dict[str, Any], Any]:
    """Options, with the note of the types that JSON loses."""
    listed = {name: list(v) if isinstance(v, range) else v for name, v in values.items()}
    return listed, StateTypes().note(listed)


def _remote_learner(send: Send, callbacks: Callbacks, setup: Setup) -> RemoteLearner:
    values, types = sendable(setup.values)
    number, traits = send("build", attrs.evolve(setup, values=values), types)
    return RemoteLearner(send, callbacks, number, converter.structure(traits, MethodTraits))
