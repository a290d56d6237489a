"""What runs in a method's process. It is sent tasks, filtered episodes and replies, and no more."""

import contextlib
import functools
import itertools
import socket
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import attrs

from acebench.canonical import converter
from acebench.contracts import Context, Message, Task
from acebench.loading.registry import Plugin
from acebench.loading.traits import MethodTraits
from acebench.protocol.learner import LocalLearner
from acebench.protocol.method_tools import MethodTools, ToolResult
from acebench.protocol.state import Snapshot
from acebench.worker.callbacks import OpenCall, RemoteModel, RemoteTrainer
from acebench.worker.channel import Channel, serving
from acebench.worker.method import Setup, build_learner
from acebench.worker.repeatable import Pins, Turn
from acebench.worker.server import PluginServer, restored

T = TypeVar("T")


@attrs.define
class _Instance:
    """`recalled` has the contexts that await their updates, which spares sending them back."""

    learner: LocalLearner
    pins: Pins | None
    recalled: dict[str, Context] = attrs.Factory(dict)
    learning: Turn | None = None  # that of the update or the fit which is under way
    elsewhere: Callable[..., Any] | None = None  # does a `job` on that one's thread

    def for_tools(self, job: Callable[[Pins | None], T]) -> T:
        """An update that waits on a thread of its own keeps its turn, so its tools share that."""
        has_turn = self.learning is not None and Turn.holder is self.learning
        pinned = functools.partial(job, None if has_turn else self.pins)
        result: T = self.elsewhere(job=pinned) if self.elsewhere else pinned()
        return result

    def await_attempts(self, ask: Callable[[], T]) -> T:
        """Meanwhile their tools take turns, and a stateful method's run on this thread."""

        def ask_elsewhere(call_here: Callable[..., Any]) -> T:
            self.elsewhere = call_here
            try:
                return ask()
            finally:
                self.elsewhere = None

        with self.learning.waiting(hand_over=True) if self.learning else contextlib.nullcontext():
            if self.learner.traits.stateful:
                return serving(ask_elsewhere, lambda job: job())
            return ask()


class MethodServer(PluginServer):
    """A run builds one instance of the method, and a check many."""

    steps = "recall(), update(), fit() and tools"

    def __init__(
        self, channel: Channel, gateway: socket.socket | None, plugin: Plugin | None = None
    ) -> None:
        super().__init__(channel, gateway, plugin)
        self._instances: dict[int, _Instance] = {}
        self._tools: dict[int, MethodTools] = {}
        self._numbers = itertools.count()

    def build(self, fields: dict[str, Any], types: Any) -> tuple[int, MethodTraits]:
        """Each instance finds the folder as the import left it."""
        setup = converter.structure(fields, Setup)
        plugin = self._loaded(setup.pins)
        if self._folder:
            self._folder.reset()
        setup = attrs.evolve(setup, values=restored(setup.values, types))
        with self._turn(setup.pins, "build"):
            learner = build_learner(plugin, setup)
        number = next(self._numbers)
        self._instances[number] = _Instance(learner, setup.pins)
        return number, learner.traits

    def drop(self, number: int) -> None:
        del self._instances[number]

    def start(self, number: int, saved: dict[str, Any] | None) -> Snapshot:
        instance = self._instances[number]
        with self._turn(instance.pins, "start"):
            return instance.learner.start(None if saved is None else Snapshot(**saved))

    def recall(self, number: int, call: int, abilities: Any, fields: dict[str, str]) -> Context:
        instance, task = self._instances[number], Task(**fields)
        with self._step(instance.pins, call, "recall", task.id) as open_call:
            context = instance.learner.recall(task, RemoteModel(open_call, **abilities))
        if not instance.learner.is_frozen:
            instance.recalled[task.id] = context
        return context

    def open_tools(self, number: int, fields: dict[str, str]) -> tuple[int, Any]:
        """The number by which these tools are known, and their specs."""
        instance, task = self._instances[number], Task(**fields)

        def make(pins: Pins | None) -> MethodTools:
            with self._turn(pins, "tools", task.id):
                return instance.learner.new_tools(task)

        tools = instance.for_tools(make)
        self._tools[opened := next(self._numbers)] = tools
        return opened, tools.specs

    def run_tool(
        self, number: int, call: int, abilities: Any, opened: int, place: str, name: str, given: Any
    ) -> ToolResult:
        """`place` names the task, and which call of the attempt this is."""

        def run(pins: Pins | None) -> ToolResult:
            with self._step(pins, call, "tool", place) as open_call:
                return self._tools[opened].run(name, given, RemoteModel(open_call, **abilities))

        return self._instances[number].for_tools(run)

    def close_tools(self, opened: int) -> None:
        del self._tools[opened]

    def update(
        self, number: int, call: int, abilities: Any, fields: dict[str, Any]
    ) -> tuple[tuple[str, bool], float]:
        """The new state's checkpoint, which spares a call, and the seconds that it took to make."""
        instance, task = self._instances[number], fields["task"]["id"]
        with self._learning(instance, call, "update", task) as open_call:
            episode = open_call.episode(fields, instance.recalled.pop(task, Context()))
            instance.learner.update(episode, RemoteModel(open_call, **abilities))
        began = time.perf_counter()
        return instance.learner.checkpoint(whole=False), time.perf_counter() - began

    def fit(self, number: int, call: int, abilities: Any, train: Any, dev: Any) -> None:
        instance = self._instances[number]
        train, dev = converter.structure([train, dev], list[list[Task]])
        with self._learning(instance, call, "fit", "") as open_call:
            trainer = RemoteTrainer(open_call, train, dev)
            instance.learner.fit(trainer, RemoteModel(open_call, **abilities))

    def checkpoint(self, number: int, whole: bool) -> tuple[str, bool]:
        return self._instances[number].learner.checkpoint(whole=whole)

    def freeze(self, number: int) -> None:
        with self._turn(self._instances[number].pins, "freeze"):
            self._instances[number].learner.freeze()

    def unfreeze(self, number: int) -> None:
        self._instances[number].learner.unfreeze()

    def save(self, number: int) -> tuple[Snapshot, dict[str, str]]:
        with self._turn(self._instances[number].pins, "save"):
            return self._instances[number].learner.save()

    def mock_reply(self, number: int, messages: list[Message], role: str) -> str | None:
        return self._instances[number].learner.mock_reply(messages, role)

    @contextlib.contextmanager
    def _learning(
        self, instance: _Instance, call: int, stage: str, task: str
    ) -> Iterator[OpenCall]:
        pins = instance.pins
        if pins is not None:
            instance.pins = attrs.evolve(pins, updates=pins.updates + 1)
        with self._step(pins, call, stage, task) as open_call:
            if instance.learner.traits.has_tools:
                open_call.await_attempts = instance.await_attempts
            instance.learning = self._open[open_call]
            try:
                yield open_call
            finally:
                instance.learning = None
