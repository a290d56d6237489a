"""Giving each call of a method the same date and random numbers whenever it is made (REPLAY-1).

Both belong to the whole process. So calls take turns, and one that waits for the model hands its
turn to another.
"""

import contextlib
import datetime
import functools
import importlib.machinery
import os
import random
import sys
import threading
import time
import types
import uuid
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import attrs

from acebench.canonical import digest

_STALL_SECONDS = 1.0
_REPLY_SECONDS = 0.001  # what a reply adds to the date, so that a timed call takes some time
_STALLED = (
    "recall() seems to hold a lock while it asks the model, so recalls now run one at a time. The "
    "date and random numbers of those under way may not repeat: release the lock before the call."
)


@attrs.frozen(kw_only=True)
class Pins:
    """What a cell's date and random numbers follow from. `updates` have been made so far.

    Cells with one seed draw the same numbers, so that a comparison between them is paired. Only
    `uuid4` also depends on the `cell`, since a method may name a file with it.
    """

    seed: int
    cell: str
    clock: int
    updates: int = 0

    def time(self, stage: str) -> float:
        """A second passes with each update, and an update is later than the recall before it."""
        return self.clock + self.updates + (0.5 if stage in ("update", "fit") else 0.0)


class Turn:
    """One call's use of the date, `random`, `uuid4` and numpy's global generator.

    In a process that is `shared` with the harness, other threads keep a random `uuid4`.
    """

    holder: ClassVar["Turn | None"] = None
    _lock: ClassVar = threading.Lock()
    _may_hand_over: ClassVar = True

    def __init__(self, pins: Pins, stage: str, task: str, *, shared: bool) -> None:
        self._name = f"{pins.seed}:{pins.updates}:{stage}:{task}"
        self._time, self._cell, self._shared = pins.time(stage), pins.cell, shared
        self._thread = threading.current_thread()
        self._held = False
        self._generators: tuple[Any, Any] | None = None
        self._waits: list[None] = []  # an item for each wait that keeps the turn

    def __enter__(self) -> Self:
        _install()
        Turn._lock.acquire()
        self._begin()
        return self

    def __exit__(self, *_: object) -> None:
        if self._held:
            self._end()

    @contextlib.contextmanager
    def waiting(self, *, hand_over: bool) -> Iterator[None]:
        """Around a wait for the model. Afterwards, it goes on with the same generators.

        Another call may run meanwhile, unless the wait is that of a thread which this one started:
        its other threads would then see another call's date.
        """
        is_own = self.is_on_this_thread
        if is_own and hand_over and self._held and Turn._may_hand_over:
            self._generators = _generators()
            self._end()
        try:
            with self.busy():
                yield
        finally:
            if is_own and not self._held and _acquire_unless_stalled():
                self._begin()
            self.advance(_REPLY_SECONDS)

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        """Around a wait that is no deadlock."""
        self._waits.append(None)
        try:
            yield
        finally:
            self._waits.pop()

    @property
    def is_busy(self) -> bool:
        return bool(self._waits)

    @property
    def is_on_this_thread(self) -> bool:
        return threading.current_thread() is self._thread

    def advance(self, seconds: float) -> None:
        """Only the call's own thread moves the date, since others would race."""
        if self.is_on_this_thread and self._held:
            self._time += seconds
            self._traveller.shift(seconds)

    def seed_numpy(self) -> None:
        if numpy_random := _numpy_random():
            numpy_random.seed(int(digest(self._name)[:8], 16))

    def uuid_bytes(self, count: int) -> bytes:
        if self._shared and not self.is_on_this_thread:
            return os.urandom(count)
        return self._uuids.randbytes(count)

    @functools.cached_property
    def _uuids(self) -> random.Random:
        return random.Random(f"{self._cell}:{self._name}")

    def _begin(self) -> None:
        import time_machine  # slow, and needed only where a method runs

        Turn.holder, self._held = self, True
        self._outside = _generators() if self._shared else None
        # A date with a zone also sets the process's zone, which is slow. Its own is UTC already.
        when = (
            datetime.datetime.fromtimestamp(self._time, datetime.UTC)
            if self._shared
            else self._time
        )
        self._travel = time_machine.travel(when, tick=False)
        self._traveller = self._travel.start()
        if self._generators is None:
            random.seed(self._name)
        if self._generators is None or self._generators[1] is None:
            self.seed_numpy()
        _restore(self._generators)

    def _end(self) -> None:
        self._travel.stop()
        _restore(self._outside)
        Turn.holder, self._held = None, False
        Turn._lock.release()


def _acquire_unless_stalled() -> bool:
    """A method may wait for the model inside a lock of its own, which the holder now wants.

    Nothing then uses the processor. The waiting call goes on without its turn, and from then on no
    call hands its turn over.
    """
    while True:
        before, holder = time.process_time(), Turn.holder
        was_busy = holder is None or holder.is_busy
        if Turn._lock.acquire(timeout=_STALL_SECONDS):
            return True
        is_idle = time.process_time() - before < _STALL_SECONDS / 20
        if is_idle and holder and holder is Turn.holder and not (was_busy or holder.is_busy):
            if Turn._may_hand_over:
                print(_STALLED, file=sys.stderr)
            Turn._may_hand_over = False
            return False


def _numpy_random() -> Any:
    """None unless the method has imported it, since that is slow."""
    module = sys.modules.get("numpy.random")
    return module if hasattr(module, "set_state") else None


def _generators() -> tuple[Any, Any]:
    numpy_random = _numpy_random()
    return random.getstate(), numpy_random.get_state() if numpy_random else None


def _restore(generators: tuple[Any, Any] | None) -> None:
    if generators is not None:
        random.setstate(generators[0])
        if generators[1] is not None:
            _numpy_random().set_state(generators[1])


class _SeedNumpyOnImport:
    """numpy imports its generator on first use, which is often in the middle of a call."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> Any:
        if name != "numpy.random":
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        run = spec.loader.exec_module

        def run_and_seed(module: types.ModuleType) -> None:
            run(module)
            if Turn.holder is not None:
                Turn.holder.seed_numpy()

        spec.loader.exec_module = run_and_seed
        return spec


def _uuid_bytes(count: int) -> bytes:
    holder = Turn.holder
    return os.urandom(count) if holder is None else holder.uuid_bytes(count)


def _sleep(seconds: float, sleep: Callable[[float], None] = time.sleep) -> None:
    """The date moves on, or a loop that waits for it would never end."""
    if (holder := Turn.holder) is None or not holder.is_on_this_thread:
        return sleep(seconds)
    with holder.busy():
        sleep(seconds)
    return holder.advance(float(seconds))


@functools.cache
def _install() -> None:
    """`uuid4` is given another source, not replaced, since a library may have imported it."""
    uuid.os = types.SimpleNamespace(**vars(os) | {"urandom": _uuid_bytes})  # type: ignore[attr-defined]
    time.sleep = _sleep  # type: ignore[assignment]
    sys.meta_path.insert(0, _SeedNumpyOnImport)
