"""A scorer's runs of an answer's code. As a workspace's steps are, they are logged and replayed."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sequence

from acebench.contracts import Observation
from acebench.errors import Error, Halt
from acebench.runlog.records import Exchange

Run = Callable[[], Observation]

_keeper: contextvars.ContextVar[Callable[[str, Run], Observation]] = contextvars.ContextVar("runs")


class NotLogged(Exception):
    """A scorer asked for a run that the journal lacks."""


def outcome_of(action: str, run: Run) -> Observation:
    """The logged one within `replayed_runs`, and otherwise what `run` gives."""
    keeper = _keeper.get(None)
    return run() if keeper is None else keeper(action, run)


@contextlib.contextmanager
def recorded_runs() -> Iterator[list[Exchange]]:
    """The list grows with each run in this thread. One that cannot be made stops the cell."""
    exchanges: list[Exchange] = []

    def record(action: str, run: Run) -> Observation:
        try:
            seen = run()
        except Error as error:
            raise Halt(error) from None
        exchanges.append(Exchange(action=action, text=seen.text, done=seen.done))
        return seen

    token = _keeper.set(record)
    try:
        yield exchanges
    finally:
        _keeper.reset(token)


@contextlib.contextmanager
def replayed_runs(exchanges: Sequence[Exchange]) -> Iterator[None]:
    """No code is run in this thread."""
    left = iter(exchanges)

    def replay(action: str, run: Run) -> Observation:
        logged = next(left, None)
        if logged is None or logged.action != action:
            raise NotLogged("the journal has no run of these tests on this answer")
        return Observation(text=logged.text, done=logged.done)

    token = _keeper.set(replay)
    try:
        yield
    finally:
        _keeper.reset(token)
