"""The files and tools of one attempt, as the agent uses them. Every call is noted."""

import json
import posixpath
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from acebench.canonical import dumps, is_too_deep
from acebench.contracts import Model, ToolCall
from acebench.differences import excerpts
from acebench.errors import Failure, Halt
from acebench.models.conversation import encodable
from acebench.models.handle import Handle
from acebench.protocol.method_tools import READ_FILE, MethodTools, ToolResult
from acebench.rules import Violation
from acebench.runlog.journal import diverge
from acebench.runlog.records import BAD_CALL, TOOL_ERROR, Exchange, StepKey

MAX_RESULT_CHARS = 100_000

_PREFIX = "context_"  # for a name that the environment has taken
_PATH = {"type": "string", "description": "The file's path, exactly as it is listed."}
_READ_FILE: dict[str, Any] = {
    "name": READ_FILE,
    "description": "Return the text of one of the listed files.",
    "parameters": {"type": "object", "properties": {"path": _PATH}, "required": ["path"]},
}
_MOST_NAMED = 5


class _BadCall(Exception):
    """The message is for the model."""


class Toolbox:
    """An `acebench.Toolbox`. `model` is the one for the method's tools, and `agents` the agent's.

    `calls` have each tool's own name, and the arguments that it was given.
    """

    def __init__(
        self,
        files: Mapping[str, str],
        method: MethodTools,
        model: Handle,
        agents: Handle,
        taken: Collection[str] = (),
    ) -> None:
        self._files, self._method, self._model, self._agents = files, method, model, agents
        functions = [_READ_FILE] if files else []
        functions += (spec["function"] for spec in method.specs)
        self._functions = {_free_name(f["name"], taken): f for f in functions}
        self._lock = threading.Lock()
        self.calls: tuple[Exchange, ...] = ()
        self.seconds = 0.0

    @property
    def tools(self) -> list[dict[str, Any]]:
        named = (function | {"name": name} for name, function in self._functions.items())
        return [{"type": "function", "function": function} for function in named]

    @property
    def listing(self) -> str:
        if not self._files:
            return ""
        paths = "".join(f"\n- {path}" for path in self._files)
        return f"You can open these files with the tool {next(iter(self._functions))}:{paths}"

    def call(self, call: ToolCall) -> str:
        with self._agents.billed("a toolbox"), self._lock:
            began, waited = time.perf_counter(), self._model.waited
            try:
                exchange = self._answer(call)
            except _BadCall as error:
                exchange = Exchange(action=call, text=f"Error: {error}", failure=BAD_CALL)
            self.calls += (exchange,)
            self.seconds += max(0, time.perf_counter() - began - (self._model.waited - waited))
        if exchange.failure not in (None, BAD_CALL, TOOL_ERROR):
            raise Failure(exchange.failure, exchange.text)
        return exchange.text

    def _answer(self, call: ToolCall) -> Exchange:
        if call.name not in self._functions:
            known = ", ".join(self._functions)
            raise _BadCall(f"there is no tool {call.name!r:.80}. The tools are: {known}.")
        function = self._functions[call.name]
        arguments = _arguments(call, function["parameters"])
        if function is _READ_FILE:
            arguments["path"] = self._path(arguments["path"])
        action = ToolCall(id=call.id, name=function["name"], arguments=dumps(arguments))
        if function is _READ_FILE:
            return Exchange(action=action, text=_clipped(self._files[arguments["path"]]))
        return _run(self._method, action, self._model)

    def _path(self, given: str) -> str:
        """Only the context's own texts can be opened: no disk is behind them."""
        path = posixpath.normpath(given.strip().replace("\\", "/")).lstrip("/")
        if given in self._files or path in self._files:
            return given if given in self._files else path
        alike = [name for name in self._files if path.casefold() in name.casefold()]
        named = ", ".join((alike or list(self._files))[:_MOST_NAMED])
        raise _BadCall(f"there is no file {given!r:.200}. Give a listed path, such as: {named}.")


def run_again(method: MethodTools, calls: Sequence[Exchange], model: Model, key: StepKey) -> None:
    """The logged calls of the method's tools must give the logged results (REPLAY-1)."""
    for logged in filter(_reached_the_method, calls):
        assert isinstance(logged.action, ToolCall)
        if logged.action.name not in (spec["function"]["name"] for spec in method.specs):
            diverge(key, "a tool's name", (logged.action.name, "(none)"))
        if (again := _run(method, logged.action, model)) != logged:
            diverge(key, f"the result of {logged.action.name}", excerpts(logged.text, again.text))


class LoggedTools:
    """Stands in for a method's tools, with one attempt's results."""

    def __init__(self, specs: Sequence[dict[str, Any]], calls: Sequence[Exchange]) -> None:
        self.specs = specs
        self._left = filter(_reached_the_method, calls)

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
        if (logged := next(self._left, None)) is None:
            raise Halt(Violation("AGENT-1", "the agent calls a tool more often than is logged."))
        if logged.failure not in (None, TOOL_ERROR):
            raise Failure(logged.failure, logged.text)
        if logged.failure:
            return ToolResult(logged.text.removeprefix("Error: "), failed=True)
        return ToolResult(logged.text)


def _reached_the_method(call: Exchange) -> bool:
    is_a_tool = isinstance(call.action, ToolCall) and call.action.name != READ_FILE
    return is_a_tool and call.failure != BAD_CALL


def _run(method: MethodTools, action: ToolCall, model: Model) -> Exchange:
    try:
        result = method.run(action.name, json.loads(action.arguments), model)
    except Failure as failure:
        return Exchange(action=action, text=failure.message, failure=failure.kind)
    if result.failed:
        return Exchange(action=action, text=_clipped(f"Error: {result.text}"), failure=TOOL_ERROR)
    return Exchange(action=action, text=_clipped(result.text))


def _arguments(call: ToolCall, schema: Mapping[str, Any]) -> dict[str, Any]:
    import jsonschema  # slow

    try:
        arguments = json.loads(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict) or is_too_deep(arguments):
        raise _BadCall(f"the arguments of {call.name} must be a JSON object.")
    validator = jsonschema.Draft202012Validator({**schema, "additionalProperties": False})
    if (error := jsonschema.exceptions.best_match(validator.iter_errors(arguments))) is not None:
        where = f" in {error.absolute_path[0]}" if error.absolute_path else ""
        takes = ", ".join(schema["properties"]) or "no arguments"
        raise _BadCall(f"{error.message:.300}{where}. {call.name} takes: {takes}.")
    return arguments


def _clipped(text: str) -> str:
    """Never empty, which some servers refuse. Clipping it again changes nothing."""
    note = "\n[The rest is not shown.]"
    if len(text) > MAX_RESULT_CHARS:
        text = text[: MAX_RESULT_CHARS - len(note)] + note
    return encodable(text) if text.strip() else "(empty)"


def _free_name(name: str, taken: Collection[str]) -> str:
    return _PREFIX + name if name in taken else name
