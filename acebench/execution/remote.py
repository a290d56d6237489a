"""The harness's end of a plugin's process: what it may ask for, and a learner across a channel."""

import contextlib
import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.contracts import Context, Episode, Message, Model, Task, Toolbox, ToolCall, Trainer
from acebench.errors import Crash, Error, Failure, Halt, Stopped
from acebench.loading.traits import MethodTraits
from acebench.models import lanes
from acebench.models.gateway import routes
from acebench.protocol.method_tools import NO_TOOLS, MethodTools, ToolResult
from acebench.protocol.state import Snapshot
from acebench.worker.channel import BadCall, Gate

Send = Callable[..., Any]  # a call's name, and then its arguments

_MODEL_CALLS = ("ask", "ask_json", "chat", "embed", "reject")
_SHOWN = ("answer", "trace", "error", "score", "label", "explanation")
_STOPPED = Stopped("The cell has stopped.")
_AFTER_A_FAILURE = "A model call failed (%s), so the step is counted as failed. The plugin then %s"

logger = logging.getLogger("acebench")


class Callbacks:
    """Serves what the method's process asks for during the calls that are open."""

    def __init__(self) -> None:
        self._open: dict[int, _OpenStep] = {}
        self._numbers = itertools.count()
        self._warned = False

    @contextlib.contextmanager
    def open_step(
        self,
        model: Model,
        trainer: Trainer | None = None,
        act: Callable[..., Any] | None = None,
        toolbox: Toolbox | None = None,
    ) -> Iterator["_OpenStep"]:
        """What went wrong here is raised when the call ends, whatever the method made of it."""
        step = _OpenStep(next(self._numbers), model, trainer, act, toolbox)
        self._open[step.number] = step
        try:
            yield step
        except Crash as crash:
            # A library raises an exception of its own where `model.ask` would raise a `Failure`.
            if step.failure and crash.cause:
                if "400" not in crash.story and not self._warned:  # it may be a bug instead
                    self._warned = True
                    logger.warning(_AFTER_A_FAILURE, step.failure, crash.story)
                raise Failure(step.failure, crash.cause) from None
            raise
        finally:
            step.gate.shut()  # if the process has died, a paid call may still be in flight
            del self._open[step.number]
            if step.error is not None:
                raise step.error

    def serve(self, name: str, arguments: list[Any]) -> Any:
        number, given, lane = arguments
        if name == "models":
            return routes.list_models(**given)
        if (step := self._open.get(number)) is None:
            raise Halt(_STOPPED)
        with step.gate.entered() as is_open:
            try:
                if is_open and step.error is None:
                    with lanes.entered(str(lane)):
                        return step.serve(name, given)
            except (Failure, BadCall):
                raise
            except BaseException as error:
                step.error = step.error or error
        # An agent's or a scorer's traceback could hold a label, so the process is told no more.
        raise Halt(_STOPPED)


@attrs.define
class _OpenStep:
    """What one call of the method may use. `retries` has those of its episodes, by number."""

    number: int
    model: Any  # a Handle
    trainer: Any
    act: Any  # takes an agent's step
    toolbox: Any
    retries: list[Callable[..., list[Episode]]] = attrs.Factory(list)
    gate: Gate = attrs.Factory(Gate)
    error: BaseException | None = None
    failure: str | None = None  # of its last call through the gateway

    def serve(self, name: str, given: dict[str, Any]) -> Any:
        if name in _MODEL_CALLS:
            try:
                return getattr(self.model, name)(**given)
            except (Error, Failure):
                raise
            except Exception as error:
                raise BadCall(f"model.{name}: {error}") from None
        if name == "http":
            response = routes.respond(self.model, **given)
            self.failure = response.failure
            return response
        if name == "refused":
            return self.model.refused.update(map(str, given["reasons"]))
        if name == "step":
            return self.act(**given)
        if name == "tool":
            return self.toolbox.call(ToolCall(**given["call"]))
        if name == "gold":
            return self.trainer.gold(Task(**given["task"]))
        if name == "retries":
            context = converter.structure(given["context"], Context)
            retries = self.retries[given["episode"]]
            episodes = retries(context, given["n"], temperature=given["temperature"])
        else:
            tasks = converter.structure(given["tasks"], list[Task])
            contexts = converter.structure(given["contexts"], list[Context])
            chosen = [contexts[number] for number in given["chosen"]]
            episodes = self.trainer.rollout(tasks, chosen, temperature=given["temperature"])
        return [self.fields_of(each) for each in episodes]

    def fields_of(self, episode: Episode) -> dict[str, Any]:
        """All but the context, which the process has already."""
        self.retries.append(episode.retries)
        shown = {name: getattr(episode, name) for name in _SHOWN}
        return {
            "number": len(self.retries) - 1,
            "task": episode.task,
            "shown": shown,
            "trajectory": episode.trajectory,
            "tool_calls": episode.tool_calls,
        }


@attrs.define
class RemoteLearner:
    """A `Learner`. The process knows its instance of the method by `number`."""

    send: Send
    callbacks: Callbacks
    number: int
    traits: MethodTraits
    _checkpoint: tuple[str, bool] | None = None  # after the last update, until it is asked for
    _busy: threading.Lock = attrs.Factory(threading.Lock)

    def start(self, saved: Snapshot | None) -> Snapshot:
        return Snapshot(**self.send("start", self.number, saved))

    def recall(self, task: Task, model: Model) -> Context:
        with self.callbacks.open_step(model) as step:
            return converter.structure(self._run("recall", step, task), Context)

    @contextlib.contextmanager
    def tools(self, task: Task) -> Iterator[MethodTools]:
        if not self.traits.has_tools:
            yield NO_TOOLS
            return
        with self._alone():
            opened, specs = self.send("open_tools", self.number, task)
        places = (f"{task.id}:{count}" for count in itertools.count())

        def run(name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
            with self._alone(), self.callbacks.open_step(model) as step:
                result = self._run("run_tool", step, opened, next(places), name, arguments)
            return ToolResult(**result)

        try:
            yield _RemoteTools(specs, run)
        finally:
            with self._alone(), contextlib.suppress(Crash):
                self.send("close_tools", opened)

    def update(self, episode: Episode, model: Model) -> None:
        with self.callbacks.open_step(model) as step:
            self._checkpoint, seconds = self._run("update", step, step.fields_of(episode))
            step.model.leave_out(seconds)

    def fit(self, trainer: Trainer, model: Model) -> None:
        with self.callbacks.open_step(model, trainer) as step:
            self._run("fit", step, trainer.train, trainer.dev)

    def checkpoint(self, *, whole: bool) -> tuple[str, bool]:
        known, self._checkpoint = self._checkpoint, None
        state, changed = known or self.send("checkpoint", self.number, whole)
        if whole and not state:
            state, changed_unseen = self.send("checkpoint", self.number, whole)
            return state, changed or changed_unseen
        return state, changed

    def freeze(self) -> None:
        self.send("freeze", self.number)

    def unfreeze(self) -> None:
        self.send("unfreeze", self.number)

    def save(self) -> tuple[Snapshot, dict[str, str]]:
        snapshot, files = self.send("save", self.number)
        return Snapshot(**snapshot), files

    def mock_reply(self, messages: Sequence[Message], role: str) -> str | None:
        reply: str | None = self.send("mock_reply", self.number, messages, role)
        return reply

    def _alone(self) -> contextlib.AbstractContextManager[object]:
        """Attempts run side by side, but a stateful method gets one call at a time."""
        return self._busy if self.traits.stateful else contextlib.nullcontext()

    def _run(self, stage: str, step: _OpenStep, *arguments: Any) -> Any:
        return self.send(stage, self.number, step.number, step.model.abilities, *arguments)


@attrs.frozen
class _RemoteTools:
    specs: Sequence[dict[str, Any]]
    _run: Callable[[str, Mapping[str, Any], Model], ToolResult]

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
        return self._run(name, arguments, model)
