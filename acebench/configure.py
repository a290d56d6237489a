"""Building a plugin, or any record of options, from values that may have been typed as text."""

import contextlib
import inspect
import json
import types
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs

from acebench.errors import UsageError, unknown

T = TypeVar("T")
REQUIRED = inspect.Parameter.empty

_TRUTHS = {"true": True, "on": True, "yes": True, "1": True}
_TRUTHS |= {"false": False, "off": False, "no": False, "0": False}
_NAMES = {bool: "true or false", int: "a whole number", float: "a number", dict: "a JSON object"}


@attrs.frozen(kw_only=True)
class Option:
    type: Any
    default: Any


def options_of(factory: Callable[..., Any]) -> dict[str, Option]:
    """The constructor's arguments. One with no annotation has its default's type."""
    hints: dict[str, Any] = {}
    with contextlib.suppress(NameError):
        hints = typing.get_type_hints(factory.__init__ if inspect.isclass(factory) else factory)
    fields = attrs.fields_dict(factory) if inspect.isclass(factory) and attrs.has(factory) else {}
    options = {}
    for name, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default = parameter.default
        if default is attrs.NOTHING and name in fields:
            made: Any = fields[name].default
            default = None if made.takes_self else made.factory()
        guess = Any if default is None or default is REQUIRED else type(default)
        options[name] = Option(type=hints.get(name, guess), default=default)
    return options


def convert(factory: Callable[..., Any], scope: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as the types that the constructor declares."""
    options, converted = options_of(factory), {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in options:
            raise unknown("option", f"{scope}{key}", (f"{scope}{each}" for each in options))
        try:
            converted[name] = _as(options[name].type, value)
        except (ValueError, TypeError, KeyError):
            wanted = _describe(options[name].type)
            given = "" if wanted == _NAMES[dict] else f", not {value!r}"  # it may hold a key
            raise UsageError(f"{scope}{key} must be {wanted}{given}.") from None
    for name, option in options.items():
        if option.default is REQUIRED and name not in converted:
            raise UsageError(f"{scope}{name} has no default. Add --set {scope}{name}=VALUE.")
    return converted


def build(factory: Callable[..., T], scope: str, values: Mapping[str, Any]) -> T:
    """`scope` is what the user types before an option's name, such as `model.`."""
    arguments = convert(factory, scope, values)
    try:
        return factory(**arguments)
    except ValueError as error:
        reason = error.args[0] if error.args else error
        raise UsageError(f"Bad {scope}* option: {reason}" if scope else f"{reason}") from None


def _as(kind: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _as_one_of(arguments, value)
    if origin is Literal:
        return {str(each): each for each in arguments}[str(value)]
    if origin in (list, tuple):
        items = value.split(",") if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple | range) else [items]
        return origin(_as(arguments[0] if arguments else Any, item) for item in items)
    if origin is dict:
        return dict(json.loads(value) if isinstance(value, str) else value)
    if kind is bool:
        return _TRUTHS[str(value).lower()]
    if kind in (int, float):
        number = kind(str(value))
        if number != number:
            raise ValueError(value)
        return number
    if kind is Path:
        return Path(value).expanduser()
    return str(value) if kind is str and value is not None else value


def _as_one_of(kinds: tuple[Any, ...], value: Any) -> Any:
    texty = str in kinds or Path in kinds or any(typing.get_origin(k) is Literal for k in kinds)
    nothing = ("",) if texty else ("", "none", "null")
    if type(None) in kinds and (value is None or str(value).lower() in nothing):
        return None
    for kind in kinds:
        if kind is not type(None):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                return _as(kind, value)
    raise ValueError(value)


def _describe(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_describe(each) for each in arguments if each is not type(None))
    if origin in (list, tuple) and arguments:
        return f"a list with commas, each {_describe(arguments[0])}"
    return _NAMES.get(origin, f"a {getattr(kind, '__name__', kind)}")
