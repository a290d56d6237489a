"""What runs in a method's process. It is sent tasks, filtered episodes and replies, and no more."""

import contextlib
import functools
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.contracts import Context, Message, Task
from acebench.errors import Halt, Stopped, UsageError
from acebench.execution.callbacks import OpenCall, RemoteModel, RemoteTrainer
from acebench.execution.channel import Channel
from acebench.execution.guard import Guard, Policy
from acebench.execution.listener import Listener
from acebench.execution.method import Setup, build_learner
from acebench.execution.repeatable import Pins, Turn
from acebench.loading.registry import Plugin, load_plugin
from acebench.loading.traits import MethodTraits
from acebench.models.response import Response, error
from acebench.protocol.learner import LocalLearner
from acebench.protocol.state import Snapshot
from acebench.protocol.state_types import StateTypes
from acebench.rules import Violation


@attrs.frozen(kw_only=True)
class Loading:
    """Where the method is, and what its process is held to.

    `code` is the digest that it must have, if any. `scratch` is the process's own folder. Under
    `check`, a call that comes late is a violation even if the method carries on.
    """

    name: str
    source: str
    code: str | None
    policy: Policy
    scratch: str
    stateful: bool
    check: bool


@attrs.define
class _Instance:
    """`recalled` has the contexts that await their updates, which spares sending them back."""

    learner: LocalLearner
    pins: Pins | None
    recalled: dict[str, Context] = attrs.Factory(dict)


class MethodServer:
    """Its public methods are the calls of `remote.py`. A run builds one instance, and a check many.

    Given a `plugin`, it runs on a thread of the harness, with no guard and no gateway.
    """

    def __init__(self, channel: Channel, plugin: Plugin | None = None) -> None:
        self._channel, self._plugin, self._shared = channel, plugin, plugin is not None
        self._loading: Loading | None = None
        self._guard = Guard("the method", Policy())
        self._instances: dict[int, _Instance] = {}
        self._numbers = itertools.count()
        self._open: dict[OpenCall, Turn | None] = {}

    def prepare(self, fields: dict[str, Any]) -> None:
        self._loading = loading = converter.structure(fields, Loading)
        listener = Listener(self._forward)
        listener.advertise()
        if loading.policy.submitted:
            sys.dont_write_bytecode = True
        if loading.stateful or loading.policy.submitted:
            tempfile.tempdir = loading.scratch
        sys.breakpointhook = _ignore if loading.check else _no_debugger
        who = f"method {loading.name!r}"
        self._guard = Guard(who, loading.policy, folder=loading.scratch, confined=loading.stateful)
        self._guard.gateway = listener.address
        self._guard.__enter__()

    def build(self, fields: dict[str, Any], types: Any) -> tuple[int, MethodTraits]:
        """`types` is the note of the options' types, which JSON has lost."""
        setup = converter.structure(fields, Setup)
        if self._plugin is None:
            with self._turn(setup.pins, "import"):
                self._plugin = self._load()
        with contextlib.suppress(Exception):  # their annotations will do
            setup = attrs.evolve(setup, values=StateTypes().restore(setup.values, types))
        with self._turn(setup.pins, "build"):
            learner = build_learner(self._plugin, setup)
        number = next(self._numbers)
        self._instances[number] = _Instance(learner, setup.pins)
        return number, learner.traits

    def drop(self, number: int) -> None:
        del self._instances[number]

    def start(self, number: int, saved: dict[str, Any] | None) -> Snapshot:
        instance = self._instances[number]
        with self._turn(instance.pins, "start"):
            return instance.learner.start(None if saved is None else Snapshot(**saved))

    def recall(self, number: int, call: int, can_embed: bool, fields: dict[str, str]) -> Context:
        instance, task = self._instances[number], Task(**fields)
        with self._step(instance, call, "recall", task.id) as open_call:
            context = instance.learner.recall(task, RemoteModel(open_call, can_embed))
        if not instance.learner.is_frozen:
            instance.recalled[task.id] = context
        return context

    def update(
        self, number: int, call: int, can_embed: bool, fields: dict[str, Any]
    ) -> tuple[tuple[str, bool], float]:
        """The new state's checkpoint, which spares a call, and the seconds that it took to make."""
        instance, task = self._instances[number], fields["task"]["id"]
        with self._step(instance, call, "update", task) as open_call:
            episode = open_call.episode(fields, instance.recalled.pop(task, Context()))
            instance.learner.update(episode, RemoteModel(open_call, can_embed))
        began = time.perf_counter()
        return instance.learner.checkpoint(whole=False), time.perf_counter() - began

    def fit(self, number: int, call: int, can_embed: bool, train: Any, dev: Any) -> None:
        instance = self._instances[number]
        train, dev = converter.structure([train, dev], list[list[Task]])
        with self._step(instance, call, "fit", "") as open_call:
            trainer = RemoteTrainer(open_call, train, dev)
            instance.learner.fit(trainer, RemoteModel(open_call, can_embed))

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

    def observed(self) -> dict[str, Any]:
        modules = {name.partition(".")[0] for name in list(sys.modules)}
        guard = self._guard
        seen = {"opened": guard.opened, "refused": guard.refused, "connected": guard.connected}
        return seen | {"modules": modules}

    def _load(self) -> Plugin:
        assert self._loading is not None
        plugin = load_plugin("method", self._loading.name, self._loading.source)
        if self._loading.code not in (None, plugin.code_digest()):
            raise Stopped(f"The method {plugin.name!r} was edited during the run. Run it again.")
        return plugin

    @contextlib.contextmanager
    def _turn(self, pins: Pins | None, stage: str, task: str = "") -> Iterator[Turn | None]:
        """Around all of the method's code. A violation outranks whatever the method made of it."""
        try:
            if pins is None:
                yield None
            else:
                with Turn(pins, stage, task, shared=self._shared) as turn:
                    yield turn
        finally:
            self._guard.raise_noted()

    @contextlib.contextmanager
    def _step(self, instance: _Instance, call: int, stage: str, task: str) -> Iterator[OpenCall]:
        """Around a call that may use the model. Requests in flight are waited for at its end."""
        open_call = OpenCall(self._channel, call, self._late, jitter=self._under_check)
        pins = instance.pins
        if pins is not None and stage != "recall":
            instance.pins = attrs.evolve(pins, updates=pins.updates + 1)
        with self._turn(pins, stage, task) as turn:
            # Only recalls overlap, unless other cells share the process.
            if turn is not None:
                overlaps = stage == "recall" or self._shared
                open_call.waiting = functools.partial(turn.waiting, hand_over=overlaps)
            self._open[open_call] = turn
            try:
                yield open_call
            finally:
                open_call.gate.shut()
                del self._open[open_call]

    @property
    def _under_check(self) -> bool:
        return self._loading is not None and self._loading.check

    def _late(self, what: str) -> Halt:
        message = (
            f"{what} was used outside recall(), update() and fit(), and was refused.\n"
            "  Use only what is passed to the current call, and wait for any thread that it starts."
        )
        violation = Violation("COST-1", message)
        return self._guard.note(violation) if self._under_check else Halt(violation)

    def _forward(self, verb: str, path: str, body: str) -> Response:
        """A library's request belongs to the call whose turn it is, which keeps it meanwhile."""
        calls = dict(self._open)
        current = [call for call, turn in calls.items() if len(calls) == 1 or turn is Turn.holder]
        if len(current) == 1:
            turn = calls[current[0]]
            busy = turn.busy() if turn else contextlib.nullcontext()
            with current[0].gate.entered() as is_open, busy:
                if is_open:
                    request = {"verb": verb, "path": path, "body": body}
                    return Response(**current[0].send("http", request))
        if verb == "GET" and "/models" in path:  # a client may ask as it is set up
            return Response(**self._channel.call("models", None, {"path": path}))
        refusal = str(self._late("an OpenAI client").error)
        print(refusal, file=sys.stderr)  # the library may swallow the error
        return error(400, refusal, "outside_a_step")


def _ignore() -> None:
    pass


def _no_debugger() -> None:
    raise UsageError("breakpoint() has no terminal in the method's process. Add --in-process.")
