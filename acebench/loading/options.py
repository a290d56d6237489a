"""Building a plugin, or any record of options, from values that may have been typed as text."""

import contextlib
import dataclasses
import enum
import inspect
import json
import os
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, Literal, TypeVar

import attrs
import cattrs

from acebench.canonical import MAX_DEPTH, converter, is_too_deep
from acebench.errors import UsageError, unknown

T = TypeVar("T")
REQUIRED = inspect.Parameter.empty
SCORER = "scorer."  # a dataset's options hold its scorer's, under names that start with this

_TRUTHS = {"true": True, "on": True, "yes": True, "1": True}
_TRUTHS |= {"false": False, "off": False, "no": False, "0": False}
_COLLECTIONS: dict[Any, Any] = {list: list, tuple: tuple, Sequence: tuple}
_COLLECTIONS |= {set: set, frozenset: frozenset, Set: frozenset}
_NAMES = {bool: "true or false", int: "a whole number", float: "a number", dict: "a JSON object"}


@attrs.frozen(kw_only=True)
class Option:
    type: Any
    default: Any


def in_scope(values: Mapping[str, Any], scope: str) -> dict[str, Any]:
    """Those of the `--set` values that are for one scope, by the option's name."""
    prefixes = (f"{scope}.", SCORER) if scope == "dataset" else (f"{scope}.",)
    return {k.removeprefix(prefixes[0]): v for k, v in values.items() if k.startswith(prefixes)}


def split_scorer(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A dataset's own options, and its scorer's."""
    own = {name: value for name, value in values.items() if not name.startswith(SCORER)}
    return own, in_scope(values, "scorer")


def options_of(factory: Callable[..., Any]) -> dict[str, Option]:
    """The constructor's arguments. One with no annotation has its default's type."""
    options = {}
    for name, parameter in _signature(factory).parameters.items():
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            default = _default(factory, parameter)
            guess = Any if default is None or default is REQUIRED else type(default)
            options[name] = Option(type=_hint(factory, parameter) or guess, default=default)
    return options


def raw_defaults(factory: Callable[..., Any]) -> dict[str, Any]:
    """Every option's default, or `REQUIRED`."""
    return {name: option.default for name, option in options_of(factory).items()}


def defaults_of(factory: Callable[..., Any]) -> dict[str, Any]:
    """Required options are left out."""
    return {name: value for name, value in raw_defaults(factory).items() if value is not REQUIRED}


def _signature(factory: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14, an unquoted annotation may name something imported only for typing."""
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(factory, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(factory)


def _default(factory: Any, parameter: inspect.Parameter) -> Any:
    """The default's value, even where attrs or dataclasses would make it from a factory."""
    name = parameter.name
    if parameter.default is attrs.NOTHING:
        made = next(each.default for each in attrs.fields(factory) if each.alias == name)
        return None if made.takes_self else made.factory()
    field = getattr(factory, "__dataclass_fields__", {}).get(name)
    if field is not None and field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return parameter.default


def _hint(factory: Any, parameter: inspect.Parameter) -> Any:
    """One at a time, since another annotation may name something imported only for typing."""
    if parameter.annotation is parameter.empty:
        return None
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    for owner in getattr(factory, "__mro__", [factory]):
        if (module := inspect.getmodule(owner)) is not None:
            with contextlib.suppress(NameError):
                return typing.get_type_hints(holder, vars(module))["it"]
    return None


def convert(factory: Callable[..., Any], scope: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as the types that the constructor declares."""
    options, converted = options_of(factory), {}
    for key, value in values.items():
        name = key.replace("-", "_")
        if name not in options:
            raise unknown("option", f"{scope}{key}", (f"{scope}{each}" for each in options))
        try:
            converted[name] = _as(options[name].type, value)
            if is_too_deep(converted[name]):
                raise RecursionError
        except RecursionError:
            raise UsageError(f"{scope}{key} is nested over {MAX_DEPTH} deep.") from None
        except (ValueError, TypeError, KeyError):
            wanted = _describe(options[name].type)
            given = "" if wanted == _NAMES[dict] else f", not {value!r}"  # it may hold a key
            raise UsageError(f"{scope}{key} must be {wanted}{given}.") from None
    for name, option in options.items():
        if option.default is REQUIRED and name not in converted:
            raise UsageError(f"{scope}{name} has no default. Add --set {scope}{name}=VALUE.")
    return converted


def all_values(
    factory: Callable[..., Any], scope: str, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Every option's value: as given, or else its default."""
    return raw_defaults(factory) | convert(factory, scope, values)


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
    if isinstance(kind, enum.EnumType):
        return value if isinstance(value, enum.Enum) else _members(kind)[str(value)]
    if origin in _COLLECTIONS:
        items = [each.strip() for each in value.split(",")] if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple | range | Set) else [items]
        converted = [_as(arguments[0] if arguments else Any, item) for item in items]
        return _COLLECTIONS[origin](converted)
    if origin is dict or (origin is Mapping and isinstance(value, str)):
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
    if kind is str:
        return None if value is None else str(value)
    if isinstance(value, str) and not _takes_text(origin):
        return _from_text(kind, value)
    return value


def _takes_text(kind: Any) -> bool:
    try:
        return kind in (Any, os.PathLike) or issubclass(str, kind)
    except TypeError:  # it is no class, so nothing can be said against text
        return True


def _from_text(kind: Any, text: str) -> Any:
    """A date or the like from its usual text, or a record from JSON."""
    is_record = attrs.has(kind) or dataclasses.is_dataclass(kind)
    try:
        return converter.structure(json.loads(text) if is_record else text, kind)
    except (cattrs.errors.CattrsError, ArithmeticError) as error:
        raise ValueError(text) from error


def _as_one_of(kinds: tuple[Any, ...], value: Any) -> Any:
    takes_text = (
        str in kinds or Path in kinds or any(typing.get_origin(k) is Literal for k in kinds)
    )
    nothing = ("",) if takes_text else ("", "none", "null")
    if type(None) in kinds and (value is None or str(value).lower() in nothing):
        return None
    for kind in kinds:
        if kind is not type(None):
            with contextlib.suppress(ValueError, TypeError, KeyError):
                return _as(kind, value)
    raise ValueError(value)


def _members(kind: Any) -> dict[str, enum.Enum]:
    return {str(each.value): each for each in kind}


def _describe(kind: Any) -> str:
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if isinstance(kind, enum.EnumType):
        return f"one of {', '.join(_members(kind))}"
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (typing.Union, types.UnionType):
        return " or ".join(_describe(each) for each in arguments if each is not type(None))
    if origin in _COLLECTIONS and arguments:
        return f"a comma-separated list, each item {_describe(arguments[0])}"
    return _NAMES.get(origin, f"a {getattr(kind, '__name__', kind)}")
