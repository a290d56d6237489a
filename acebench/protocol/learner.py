"""A method together with its state: all that the loop knows of either."""

import contextlib
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Protocol

import attrs

from acebench.contracts import Context, Episode, Message, Model, Task, ToolCall, Trainer
from acebench.errors import Halt, PluginError
from acebench.loading.traits import MethodTraits
from acebench.protocol.checkpoints import Checkpoints
from acebench.protocol.method_tools import NO_TOOLS, Functions, MethodTools, ToolResult
from acebench.protocol.state import Snapshot, StateCodec, encode
from acebench.rules import Violation

MAX_TEMPERATURE = 2  # the highest that OpenAI's API takes
MAX_FILES, MAX_FILE_CHARS = 10_000, 64 * 2**20  # in one context, in all


class Learner(Protocol):
    """Nothing here takes a sample, so a learner can live in a process that never gets one."""

    @property
    def traits(self) -> MethodTraits: ...

    def start(self, saved: Snapshot | None) -> Snapshot:
        """Begin from the method's own first state, or from a saved one."""

    def recall(self, task: Task, model: Model) -> Context: ...

    def tools(self, task: Task) -> contextlib.AbstractContextManager[MethodTools]:
        """New ones, for one attempt."""

    def update(self, episode: Episode, model: Model) -> None: ...

    def fit(self, trainer: Trainer, model: Model) -> None: ...

    def checkpoint(self, *, whole: bool) -> tuple[str, bool]:
        """After an update: the state's digest, and whether the state has changed.

        A large state may go without a digest, unless the `whole` is asked for.
        """

    def freeze(self) -> None:
        """Recall from a copy of the state, as it reads back when saved."""

    def unfreeze(self) -> None:
        """Drop the copy. It must not have changed (FREEZE-1)."""

    def save(self) -> tuple[Snapshot, dict[str, str]]:
        """The state, and the files that show it."""

    def mock_reply(self, messages: Sequence[Message], role: str) -> str | None: ...


class LocalLearner:
    """The only caller of a method. A stateful method's state is always None."""

    def __init__(self, name: str, method: Any, traits: MethodTraits) -> None:
        self._name = name
        self._method = method
        self.traits = traits
        self._codec = StateCodec(method)
        self._checkpoints = Checkpoints()
        self._state: Any = None
        self._frozen: Any = None
        self._frozen_text: str | None = None

    @property
    def is_frozen(self) -> bool:
        return self._frozen_text is not None

    def start(self, saved: Snapshot | None) -> Snapshot:
        self._take(self._method.start() if saved is None else self._codec.restore(saved))
        first = self._codec.snapshot(self._state)
        self._checkpoints.start(first.text)
        return first

    def recall(self, task: Task, model: Model) -> Context:
        return as_context(self._method.recall(self._current, task, model))

    def tools(self, task: Task) -> contextlib.AbstractContextManager[MethodTools]:
        return contextlib.nullcontext(self.new_tools(task))

    def new_tools(self, task: Task) -> MethodTools:
        if not self.traits.has_tools:
            return NO_TOOLS
        state = self._current
        functions = Functions(self._method.tools(state, task))
        return _ReadOnly(self._name, functions, lambda: self._checkpoints.glance(state))

    @property
    def _current(self) -> Any:
        return self._frozen if self.is_frozen else self._state

    def update(self, episode: Episode, model: Model) -> None:
        self._checkpoints.earn(len(episode.task.input) + len(str(episode.context)))
        self._take_next("update", self._method.update(self._state, episode, model))

    def fit(self, trainer: Trainer, model: Model) -> None:
        self._take_next("fit", self._method.fit(self._state, trainer, model))

    def checkpoint(self, *, whole: bool) -> tuple[str, bool]:
        return self._checkpoints.take(self._state, whole=whole)

    def freeze(self) -> None:
        if not self.traits.stateful:
            self._frozen = self._codec.restore(self._codec.snapshot(self._state))
        self._frozen_text = encode(self._frozen)

    def unfreeze(self) -> None:
        changed = encode(self._frozen) != self._frozen_text
        self._frozen, self._frozen_text = None, None
        if changed:
            message = (
                f"method {self._name!r} changed its frozen state in recall() or a tool.\n"
                "  Change the state only in update() or fit()."
            )
            raise Halt(Violation("FREEZE-1", message))

    def save(self) -> tuple[Snapshot, dict[str, str]]:
        snapshot, files = self._codec.snapshot(self._state), getattr(self._method, "files", None)
        shown = dict(files(self._state)) if files else {}
        return snapshot, {str(name): _as_text(content) for name, content in shown.items()}

    def mock_reply(self, messages: Sequence[Message], role: str) -> str | None:
        own = getattr(self._method, "mock_reply", None)
        return own(messages, role) if own else None

    def _take_next(self, stage: str, state: Any) -> None:
        if state is None and self._state is not None:
            raise TypeError(f"{stage} returned None; it must return the next state")
        self._take(state)

    def _take(self, state: Any) -> None:
        self._state = None if self.traits.stateful else state


@attrs.frozen
class _ReadOnly:
    """A method's tools, which must leave its state as they find it (FREEZE-1)."""

    method: str
    functions: Functions
    glance: Callable[[], Any]

    @property
    def specs(self) -> Sequence[dict[str, Any]]:
        return self.functions.specs

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
        before = self.glance()
        result = self.functions.run(name, arguments, model)
        if self.glance() != before:
            message = (
                f"method {self.method!r} changed its state in the tool {name}.\n"
                "  Change it in update(), which finds each call in episode.tool_calls."
            )
            raise Halt(Violation("FREEZE-1", message))
        return result


def _as_text(content: str | bytes) -> str:
    return content.decode(errors="backslashreplace") if isinstance(content, bytes) else content


def by_safe_path(files: Mapping[str, str]) -> dict[str, str]:
    """A name keeps its folders, unless it would leave the cell's. No file may hide another."""
    safe: dict[str, str] = {}
    for name, text in files.items():
        path = PureWindowsPath(name)  # it takes either slash
        leaves = path.anchor or ".." in path.parts
        safe[path.name if leaves else path.as_posix()] = text
    paths = [PurePosixPath(name.casefold()) for name in safe]
    folders = {folder for path in paths for folder in path.parents}
    has_a_bad_name = any(path.name in ("", "..") or "\0" in str(path) for path in paths)
    if len(set(paths) - folders) < len(files) or has_a_bad_name:
        message = f"files() must give each file a path of its own, and gave {list(files)!r:.300}."
        raise Halt(PluginError(message))
    return safe


def as_context(context: str | Context) -> Context:
    if isinstance(context, str):
        return Context(text=context)
    if not isinstance(context, Context):
        raise TypeError(f"a context is a string or an acebench.Context, not {context!r:.80}")
    texts = [context.text, *context.files, *context.files.values()]
    for example in context.examples:
        texts += (example.input, example.answer)
        for step in example.trajectory:
            texts.append(step.observation)
            if not isinstance(step.action, ToolCall):
                texts.append(step.action)
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"a context's text, examples and files are strings, not {text!r:.80}")
    _require_listable(context.files)
    return context


def _require_listable(files: Mapping[str, str]) -> None:
    if len(files) > MAX_FILES or sum(map(len, files.values())) > MAX_FILE_CHARS:
        most = f"{MAX_FILES:,} files, of {MAX_FILE_CHARS:,} characters in all"
        raise ValueError(f"a context may have at most {most}")
    for path in files:
        if not path.isprintable() or {"", ".", ".."} & set(path.split("/")):
            raise ValueError(f"a file's path is relative, like notes/a.md, not {path!r:.80}")


def contexts_for(count: int, given: str | Context | Sequence[str | Context]) -> list[Context]:
    """A context for each of `count` tasks, from one for all or from a list."""
    if not isinstance(given, list | tuple):
        return [as_context(given)] * count  # type: ignore[arg-type]
    if len(given) != count:
        raise ValueError(f"{count} tasks need one context or {count}, not {len(given)}")
    return [as_context(each) for each in given]


def as_count(n: Any) -> int:
    if not isinstance(n, numbers.Integral) or int(n) < 0:
        raise ValueError(f"the number of retries is a whole number from 0, not {n!r:.80}")
    return int(n)


def as_temperature(temperature: float | None) -> float | None:
    if temperature is not None and not 0 <= temperature <= MAX_TEMPERATURE:
        raise ValueError(f"a temperature is from 0 to {MAX_TEMPERATURE}, not {temperature!r}")
    return None if temperature is None else float(temperature)
