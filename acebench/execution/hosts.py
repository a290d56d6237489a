"""Where a method lives: in a process of its own, or in the harness's."""

import contextlib
import functools
import logging
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Protocol

import attrs

from acebench.canonical import converter
from acebench.errors import Crash, UsageError
from acebench.execution.channel import Channel
from acebench.execution.guard import Policy
from acebench.execution.method import Setup, build_learner
from acebench.execution.method_server import Loading, MethodServer
from acebench.execution.process import CAN_FORK, NO_FORK, Processes, environment_without_key
from acebench.execution.remote import Callbacks, RemoteLearner, Send
from acebench.loading.options import convert, raw_defaults
from acebench.loading.registry import Plugin
from acebench.loading.traits import MethodTraits, is_stateful
from acebench.protocol.learner import Learner
from acebench.protocol.state_types import StateTypes

# In the harness's process, a method is "pinned" if its date and random numbers are made to repeat.
Placement = Literal["own process", "pinned", "unpinned"]

# Unless told not to, these libraries report their use or fetch a price list, which fails MODEL-1.
_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
_NO_TELEMETRY |= {"MEM0_TELEMETRY": "False", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}

logger = logging.getLogger("acebench")


def usual_placement(plugin: Plugin, *, by_name: bool) -> Placement:
    """A third party's method gets a process, unless it was passed in as a class or an instance."""
    if is_stateful(plugin.factory):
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
    return "own process" if by_name and not plugin.first_party else "unpinned"


@functools.cache
def _warn_once_of_no_fork() -> None:
    logger.warning("Methods are not isolated and `verify` cannot replay them, as %s.", NO_FORK)


@attrs.frozen(kw_only=True)
class Observed:
    """What a method's guard saw, and the top-level modules that its process had imported."""

    opened: tuple[str, ...] = ()
    refused: tuple[str, ...] = ()
    connected: bool = False
    modules: tuple[str, ...] = ()


class Host(Protocol):
    def learner(self, setup: Setup) -> contextlib.AbstractContextManager[Learner]:
        """A new instance of the method."""

    def observed(self) -> Observed: ...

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
        server = MethodServer(served, self.plugin)
        threading.Thread(target=served.serve_here, daemon=True).start()
        with contextlib.closing(Channel(ours, callbacks.serve).start()) as channel:
            yield _remote_learner(channel.call, callbacks, self.plugin, setup)

    def observed(self) -> Observed:
        return Observed()

    def close(self) -> None:
        pass


class ProcessHost:
    """One process, held to the `policy`. What it prints is shown under `name`, if it has one.

    A stateful method works in an empty folder, as does any other given `empty_folder`. `code` is
    the digest that the method must have.
    """

    def __init__(
        self,
        processes: Processes,
        plugin: Plugin,
        policy: Policy,
        *,
        name: str | None = None,
        code: str | None = None,
        check: bool = False,
        empty_folder: bool = False,
    ) -> None:
        assert plugin.source is not None
        self._plugin, self._callbacks = plugin, Callbacks()
        self._process = process = processes.start(self._callbacks.serve, name=name)
        stateful = is_stateful(plugin.factory)
        self._in_scratch = stateful or empty_folder
        environment = _NO_TELEMETRY | environment_without_key()
        if stateful:
            environment = _with_home(environment, process.scratch)
        if policy.submitted:
            environment["HF_HUB_OFFLINE"] = "1"
        process.enter(
            MethodServer,
            folder=process.scratch if self._in_scratch else None,
            environment=environment,
            untrusted=policy.submitted,
        )
        loading = Loading(
            name=plugin.name,
            source=plugin.source,
            code=code,
            policy=policy,
            scratch=process.scratch,
            stateful=stateful,
            check=check,
        )
        process.call("prepare", loading)

    @contextlib.contextmanager
    def learner(self, setup: Setup) -> Iterator[Learner]:
        call = self._process.call
        learner = _remote_learner(
            call, self._callbacks, self._plugin, setup, in_scratch=self._in_scratch
        )
        try:
            yield learner
        finally:
            with contextlib.suppress(Crash):
                call("drop", learner.number)

    def observed(self) -> Observed:
        """Nothing, if the process has died."""
        with contextlib.suppress(Crash):
            return converter.structure(self._process.call("observed"), Observed)
        return Observed()

    def close(self) -> None:
        self._process.close()


def _remote_learner(
    send: Send, callbacks: Callbacks, plugin: Plugin, setup: Setup, *, in_scratch: bool = False
) -> RemoteLearner:
    """If the method works `in_scratch`, a relative path option still names the user's file."""
    values: dict[str, Any] = convert(plugin.factory, f"{plugin.name}.", setup.values)
    if in_scratch:
        defaults = raw_defaults(plugin.factory)
        files = {k: v for k, v in defaults.items() if isinstance(v, Path) and v.is_file()}
        values = {name: _absolute(value) for name, value in (files | values).items()}
    number, traits = send("build", attrs.evolve(setup, values=values), StateTypes().note(values))
    return RemoteLearner(send, callbacks, number, converter.structure(traits, MethodTraits))


def _absolute(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map(_absolute, value))
    return value.absolute() if isinstance(value, Path) else value


def _with_home(environment: dict[str, str], folder: str) -> dict[str, str]:
    """With `folder` as the home and the temporary folder. XDG's folders then follow the home."""
    kept = {name: value for name, value in environment.items() if not name.startswith("XDG_")}
    return kept | dict.fromkeys(["HOME", "PWD", "TMPDIR", "TEMP", "TMP"], os.fspath(folder))
