"""Names for a step's threads and tasks that are the same whenever it is run.

Identical requests that are in flight together may get different replies. Which arrives first is a
race, so a replay gives each its own reply by its lane: how its thread or task came to be started.
"""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any


class _Lane:
    def __init__(self, name: str) -> None:
        self.name = name
        self._started: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)

    def branch(self, kind: str) -> "_Lane":
        """Each kind is counted apart, since an executor starts threads only when it is busy."""
        return _Lane(f"{self.name}/{kind}{next(self._started[kind])}")


_lane: contextvars.ContextVar[_Lane | None] = contextvars.ContextVar("lane", default=None)


def current() -> str:
    lane = _lane.get()
    return lane.name if lane else ""


@contextlib.contextmanager
def entered(name: str = "") -> Iterator[None]:
    """Around a step, or around work that is done for the lane of this name."""
    _install()
    token = _lane.set(_Lane(name))
    try:
        yield
    finally:
        _lane.reset(token)


def _in_a_branch(function: Callable[..., Any], kind: str) -> Callable[..., Any]:
    """Outside a step, nothing changes."""
    if (lane := _lane.get()) is None:
        return function
    branch = lane.branch(kind)

    def run(*arguments: Any, **options: Any) -> Any:
        token = _lane.set(branch)
        try:
            return function(*arguments, **options)
        finally:
            _lane.reset(token)

    return run


@functools.cache
def _install() -> None:
    thread: Any = threading.Thread
    executor: Any = concurrent.futures.ThreadPoolExecutor
    loop: Any = asyncio.BaseEventLoop
    start, submit, create_task = thread.start, executor.submit, loop.create_task

    @functools.wraps(start)
    def start_in_a_branch(self: Any) -> None:
        if _lane.get() is not None:
            self.run = _in_a_branch(self.run, "thread")
        start(self)

    @functools.wraps(submit)
    def submit_in_a_branch(self: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
        return submit(self, _in_a_branch(function, "job"), *arguments, **options)

    @functools.wraps(create_task)
    def create_task_in_a_branch(self: Any, *arguments: Any, **options: Any) -> Any:
        """A task copies the context in which it is made."""
        return _in_a_branch(create_task, "task")(self, *arguments, **options)

    thread.start = start_in_a_branch
    executor.submit = submit_in_a_branch
    loop.create_task = create_task_in_a_branch
