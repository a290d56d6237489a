"""A method's plain functions as tools: their JSON Schemas, and running them."""

import contextlib
import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

import attrs

from acebench.contracts import Model, Task
from acebench.errors import Error, Failure, Halt, PluginError

READ_FILE = "read_file"
MAX_TOOLS = 100  # OpenAI takes 128, and an environment may have its own

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,55}")  # what every provider takes, less a prefix
_MODEL = "model"  # a parameter of this name is given the model, and is not the agent's to fill
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_KINDS = "str, int, float, bool, Literal, list or dict, or a union of them"


@attrs.frozen
class ToolResult:
    """A tool `failed` if it raised an exception, which the `text` then names."""

    text: str
    failed: bool = False


class MethodTools(Protocol):
    """The tools of one attempt. `specs` are in OpenAI's shape."""

    @property
    def specs(self) -> Sequence[dict[str, Any]]: ...

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult: ...


OpenTools = Callable[[Task], contextlib.AbstractContextManager[MethodTools]]


class Functions:
    """`MethodTools`, from what a method's `tools` returned."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, Iterable | None) or isinstance(given, str | Mapping):
            raise _unfit(f"a list of functions, not {given!r:.80}")
        self._functions: dict[str, Callable[..., Any]] = {}
        for function in given or ():
            name = getattr(function, "__name__", "")
            if not callable(function) or not _NAME.fullmatch(name):
                raise _unfit(f"functions that are made with def, not {function!r:.80}")
            if name == READ_FILE or name in self._functions:
                raise _unfit(f"functions with names of their own, and {name} is taken")
            self._functions[name] = function
        if len(self._functions) > MAX_TOOLS:
            raise _unfit(f"at most {MAX_TOOLS} functions")
        self.specs = tuple(map(_spec_of, self._functions.values()))

    def run(self, name: str, arguments: Mapping[str, Any], model: Model) -> ToolResult:
        function = self._functions[name]
        if _MODEL in inspect.signature(function).parameters:
            arguments = {**arguments, _MODEL: model}
        try:
            result = function(**arguments)
            if inspect.iscoroutine(result):
                import asyncio

                result = asyncio.run(result)
            return ToolResult(_as_text(result))
        except (Error, Failure):
            raise
        except Exception as error:
            return ToolResult(f"{type(error).__name__}: {error}", failed=True)


def _as_text(result: Any) -> str:
    if result is None:
        return "Done."
    return (
        result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
    )


def _spec_of(function: Callable[..., Any]) -> dict[str, Any]:
    properties, required = {}, []
    try:
        parameters = inspect.signature(function, eval_str=True).parameters
    except (NameError, ValueError) as error:
        raise _unfit(f"functions whose parameters can be read ({error})") from None
    for name, parameter in parameters.items():
        if name == _MODEL or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = type(parameter.default) if type(parameter.default) in (int, float, bool) else str
        try:
            properties[name] = _schema_of(kind)
        except KeyError:
            where = f"{function.__name__}({name}: {kind})"
            raise _unfit(f"functions whose parameters are {_KINDS}, unlike {where}") from None
        if parameter.default is parameter.empty:
            required.append(name)
    fields: dict[str, Any] = {"name": function.__name__}
    if description := inspect.getdoc(function):
        fields["description"] = description
    fields["parameters"] = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": fields}


def _schema_of(kind: Any) -> dict[str, Any]:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is Literal:
        return {"type": _TYPES[type(parts[0])], "enum": list(parts)}
    if origin is typing.Annotated:
        said = [part for part in parts[1:] if isinstance(part, str)]
        return _schema_of(parts[0]) | ({"description": " ".join(said)} if said else {})
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": list(map(_schema_of, parts))}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema_of(parts[0] if parts else str)}
    if origin in (dict, Mapping):
        return {"type": "object"}
    return {"type": _TYPES[kind]}


def _unfit(wanted: str) -> Halt:
    return Halt(PluginError(f"A method's tools() must return {wanted}."))


NO_TOOLS: MethodTools = Functions(())
