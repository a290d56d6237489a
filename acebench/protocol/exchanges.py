"""Logging an attempt's actions and observations, and playing them back."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import attrs

from acebench.contracts import Actions, Attempt, Observation, Sample, ToolCall
from acebench.errors import Failure, Halt, PluginError
from acebench.models.conversation import BadRequest, read_tools
from acebench.runlog.records import Exchange, Interface


@attrs.frozen
class Steps:
    """An `acebench.Step`."""

    act: Callable[[Any], Observation]
    interface: Interface = attrs.Factory(Interface)

    @property
    def tools(self) -> Sequence[Mapping[str, Any]]:
        return self.interface.tools

    @property
    def actions(self) -> Actions:
        return self.interface.actions

    def __call__(self, action: str | ToolCall) -> Observation:
        return self.act(action)


class Recorded:
    """An environment or a workspace that notes each step in `exchanges`."""

    def __init__(self, opened: Any) -> None:
        self._opened = opened
        self.exchanges: tuple[Exchange, ...] = ()

    def step(self, action: Any) -> Observation:
        noted = as_action(action)
        try:
            seen: Observation = self._opened.step(action)
        except Failure as failure:
            self.exchanges += (Exchange(action=noted, text=failure.message, failure=failure.kind),)
            raise
        self.exchanges += (Exchange(action=noted, text=str(seen.text), done=bool(seen.done)),)
        return seen


@attrs.frozen
class Logged:
    """Stands in for an interactive dataset or a workspace, with one attempt's observations."""

    exchanges: Sequence[Exchange]
    interface: Interface

    def open(self, sample: Sample) -> contextlib.AbstractContextManager["_Playback"]:
        return contextlib.nullcontext(_Playback(self.exchanges, self.interface))


def interface_of(environment: Any) -> Interface:
    """Members of these names that are of quite another kind are the environment's own business."""
    tools, actions = getattr(environment, "tools", ()), getattr(environment, "actions", None)
    is_declared = isinstance(tools, list | tuple) and all(isinstance(t, Mapping) for t in tools)
    if isinstance(actions, str) and actions not in get_args(Actions):
        message = f'An environment has actions = {actions!r:.80}, which must be "python" or "text".'
        raise Halt(PluginError(message))
    try:
        offered = read_tools(tools) if is_declared else ()
    except BadRequest as error:
        raise Halt(PluginError(f"An environment's {error}")) from None
    is_text = isinstance(actions, str) and actions == "text"
    return Interface(tools=offered, actions="text" if is_text else "python")


def as_action(action: Any) -> str | ToolCall:
    return action if isinstance(action, ToolCall) else str(action)


def as_attempt(attempt: str | Attempt) -> Attempt:
    if isinstance(attempt, str):
        return Attempt(answer=attempt, trace=attempt)
    if not isinstance(attempt, Attempt):
        raise TypeError(f"solve must return a string or an Attempt, not {attempt!r:.80}")
    return attempt


def observation_in(exchange: Exchange) -> Observation:
    """Or the failure that its step raised."""
    if exchange.failure:
        raise Failure(exchange.failure, exchange.text)
    return Observation(text=exchange.text, done=exchange.done)


class _Playback:
    def __init__(self, exchanges: Sequence[Exchange], interface: Interface) -> None:
        self._left = iter(exchanges)
        self.tools, self.actions = interface.tools, interface.actions

    def step(self, action: Any) -> Observation:
        logged = next(self._left, None)
        if logged is None or logged.action != as_action(action):
            raise Failure("environment", "the log has no such action")
        return observation_in(logged)
