"""What the servers of a method and of an agent share: loading, the guard and the gateway."""

import contextlib
import functools
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.errors import Halt, UsageError
from acebench.loading.audit import Watch
from acebench.loading.facts import Chosen, Facts, Kind, facts_of
from acebench.loading.importing import BadPlugin, offers_of, why_broken
from acebench.loading.registry import Plugin, load_plugin
from acebench.models import lanes
from acebench.models.gateway.wire import Response, error
from acebench.protocol.state_types import StateTypes
from acebench.rules import Violation
from acebench.worker.callbacks import OpenCall
from acebench.worker.channel import Channel
from acebench.worker.folder import PrivateFolder
from acebench.worker.guard import Guard, Walls
from acebench.worker.listener import Listener
from acebench.worker.repeatable import Pins, Turn


@attrs.frozen(kw_only=True)
class Loading:
    """`address` is for `load_plugin`, and `who` names the plugin in a message.

    Under `check`, a call that comes late is a violation even if the plugin carries on.
    """

    address: list[Any]
    who: str
    walls: Walls
    check: bool


@attrs.frozen(kw_only=True)
class Observed:
    """What the guard `refused`, and the top-level `modules` that the process has imported.

    `uncompiled` are the files of those that have no bytecode, which it cannot write itself.
    """

    refused: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    uncompiled: tuple[str, ...] = ()


class PluginServer:
    """Its public methods are the calls that the harness may make.

    Given a `plugin`, it runs on a thread of the harness, with no guard, folder or gateway.
    """

    steps = ""  # the calls in which the plugin may use the model
    offline = "MODEL-1"  # the rule that a connection breaks

    def __init__(
        self, channel: Channel, gateway: socket.socket | None, plugin: Plugin | None = None
    ) -> None:
        self._channel, self._gateway, self._plugin = channel, gateway, plugin
        self._shared = plugin is not None
        self._address: list[Any] = []
        self._under_check = False
        self._guard = Watch()
        self._listener: Listener | None = None
        self._folder: PrivateFolder | None = None
        self._open: dict[OpenCall, Turn | None] = {}

    def prepare(self, fields: dict[str, Any]) -> None:
        assert self._gateway is not None
        loading = converter.structure(fields, Loading)
        self._address, self._under_check = loading.address, loading.check
        self._listener = listener = Listener(self._gateway, self._forward)
        listener.advertise()
        sys.dont_write_bytecode = True
        sys.breakpointhook = _ignore if loading.check else _no_debugger
        tempfile.tempdir = os.getcwd()
        self._folder = PrivateFolder(loading.walls.root, os.getcwd())
        self._guard = Guard(loading.who, loading.walls, listener.address, self.offline)
        self._guard.install()

    def describe(self, source: str) -> list[tuple[Kind, str, Facts]] | str:
        """All that the source registers, or else why it does not load."""
        try:
            with self._turn(None, "import"):
                offers = offers_of(source).items()
                return [(kind, name, facts_of(factory, kind)) for (kind, name), factory in offers]
        except BadPlugin:
            raise
        except Halt as halt:
            return str(halt.error)
        except Exception as failure:
            return why_broken(failure)

    def choose(self, values: dict[str, Any], types: Any, pins: dict[str, Any] | None) -> Chosen:
        plugin = self._loaded(Pins(**pins) if pins else None)
        with self._turn(None, "build"):
            return plugin.choose(restored(values, types))

    def observed(self) -> Observed:
        modules = dict(sys.modules)
        # Any attribute of a lazy module would import it.
        specs = [vars(m).get("__spec__") for m in modules.values() if type(m) is ModuleType]
        cached = {spec.origin: spec.cached for spec in specs if spec and spec.cached}
        return Observed(
            refused=tuple(self._guard.refused) if isinstance(self._guard, Guard) else (),
            modules=tuple({name.partition(".")[0] for name in modules}),
            uncompiled=tuple(file for file in cached if not os.path.exists(cached[file])),
        )

    def left(self) -> dict[str, str]:
        return self._folder.left() if self._folder else {}

    def _loaded(self, pins: Pins | None) -> Plugin:
        if self._plugin is None:
            with self._turn(pins, "import"):
                self._plugin = load_plugin(*self._address)
            if self._folder:
                self._folder.mark()
        return self._plugin

    @contextlib.contextmanager
    def _turn(self, pins: Pins | None, stage: str, task: str = "") -> Iterator[Turn | None]:
        """Around all of the plugin's code. A violation outranks whatever the plugin made of it."""
        try:
            if pins is None:
                yield None
            else:
                with Turn(pins, stage, task, shared=self._shared) as turn:
                    yield turn
        except Exception as failure:
            self._guard.explain(failure)
            raise
        finally:
            self._guard.raise_noted()

    @contextlib.contextmanager
    def _step(self, pins: Pins | None, call: int, stage: str, task: str) -> Iterator[OpenCall]:
        """Around a call that may use the model. Requests in flight are waited for at its end."""
        open_call = OpenCall(self._channel, call, self._late, jitter=self._under_check)
        with self._turn(pins, stage, task) as turn, lanes.entered():
            # Only recalls and tools overlap, unless other cells share the process.
            if turn is not None:
                overlaps = stage in ("recall", "tool") or self._shared
                open_call.waiting = functools.partial(turn.waiting, hand_over=overlaps)
            self._open[open_call] = turn
            try:
                yield open_call
            finally:
                open_call.gate.shut()
                del self._open[open_call]
                if self._listener and (reasons := self._listener.take_refusals()):
                    open_call.send("refused", {"reasons": reasons})

    def _late(self, what: str) -> Halt:
        message = (
            f"{what} was used outside {self.steps}, and was refused.\n"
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
            return Response(**self._channel.call("models", None, {"path": path}, ""))
        refusal = str(self._late("an OpenAI or Anthropic client").error)
        print(refusal, file=sys.stderr)  # the library may swallow the error
        return error(path, 400, refusal, "outside_a_step")


def restored(values: dict[str, Any], types: Any) -> dict[str, Any]:
    """Options, with the `types` that JSON has lost. Failing that, their annotations will do."""
    with contextlib.suppress(Exception):
        return dict(StateTypes().restore(values, types))
    return values


def _ignore() -> None:
    pass


def _no_debugger() -> None:
    raise UsageError("breakpoint() has no terminal in the plugin's process. Add --in-process.")
