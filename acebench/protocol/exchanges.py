"""Logging an attempt's actions and observations, and playing them back."""

import contextlib
from collections.abc import Sequence

import attrs

from acebench.contracts import Attempt, Observation, Sample, Workspace
from acebench.errors import Failure
from acebench.runlog.records import Exchange


class Recorded:
    """An environment or a workspace that notes each step in `exchanges`."""

    def __init__(self, opened: Workspace) -> None:
        self._opened = opened
        self.exchanges: tuple[Exchange, ...] = ()

    def step(self, action: str) -> Observation:
        try:
            seen = self._opened.step(action)
        except Failure as failure:
            failed = Exchange(action=str(action), text=failure.message, failure=failure.kind)
            self.exchanges += (failed,)
            raise
        self.exchanges += (Exchange(action=str(action), text=str(seen.text), done=bool(seen.done)),)
        return seen


@attrs.frozen
class Logged:
    """Stands in for an interactive dataset or a workspace, with one attempt's observations."""

    exchanges: Sequence[Exchange]

    def open(self, sample: Sample) -> contextlib.AbstractContextManager["_Playback"]:
        return contextlib.nullcontext(_Playback(self.exchanges))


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
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._left = iter(exchanges)

    def step(self, action: str) -> Observation:
        logged = next(self._left, None)
        if logged is None or logged.action != str(action):
            raise Failure("environment", "the log has no such action")
        return observation_in(logged)
