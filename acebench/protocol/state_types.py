"""What JSON forgets about a state, noted beside it so that the state reads back as it was.

A note is None for JSON values. Otherwise it has a `type`, and a container's note also has one for
`each` of its items, or a list of `parts`. No note can make anything be imported or unpickled.
"""

import base64
import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from acebench.canonical import converter

Note = dict[str, Any] | None

_SEQUENCES = {each.__name__: each for each in (list, tuple, set, frozenset, collections.deque)}
_MAPPINGS: dict[str, Any] = {
    each.__name__: each
    for each in (dict, collections.Counter, collections.OrderedDict, collections.defaultdict)
}
_FACTORIES: dict[str, Any] = {each.__name__: each for each in (list, set, dict, int, float, str)}
_KEYS = {each.__name__: each for each in (str, int, float)}
_LEAVES: dict[type, Callable[[Any], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    datetime.timedelta: lambda seconds: datetime.timedelta(seconds=seconds),
    uuid.UUID: uuid.UUID,
    decimal.Decimal: decimal.Decimal,
    bytes: base64.b85decode,
    type(pathlib.Path()): pathlib.Path,
}
_LEAF_READERS = {kind.__name__: read for kind, read in _LEAVES.items()}
_UNKNOWN = {"type": "unknown"}
_FILE_SUFFIX = re.compile(r"_[0-9a-f]{16}$")  # of a plugin file's module: it depends on the path


class MissingClass(LookupError):
    """The state holds a record whose class has not been imported here."""


def _is_numpy(kind: Any) -> bool:
    """By name, so that neither numpy nor pydantic is imported for a state that has neither."""
    bases = ((each.__module__, each.__name__) for each in getattr(kind, "__mro__", ()))
    return any(each in (("numpy", "ndarray"), ("numpy", "generic")) for each in bases)


def _is_pydantic(kind: Any) -> bool:
    return isinstance(kind, type) and hasattr(kind, "model_construct")


def _write_array(array: Any) -> Any:
    if isinstance(array, float | str) or not _is_numpy(type(array)):
        return array
    if array.dtype.hasobject or array.dtype.fields:
        raise TypeError(f"a numpy array of {array.dtype} has no plain form")
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "base64": data}


def _read_array(saved: Mapping[str, Any]) -> Any:
    import numpy

    data = base64.b64decode(saved["base64"])
    return numpy.frombuffer(data, saved["dtype"]).reshape(saved["shape"]).copy()


converter.register_unstructure_hook_func(_is_numpy, _write_array)
converter.register_unstructure_hook_func(_is_pydantic, dict)
converter.register_unstructure_hook(datetime.time, datetime.time.isoformat)
converter.register_unstructure_hook(datetime.timedelta, datetime.timedelta.total_seconds)
converter.register_unstructure_hook(uuid.UUID, str)
converter.register_unstructure_hook(decimal.Decimal, str)


class StateTypes:
    """Notes the types in one method's states, and restores them."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}

    def note(self, value: Any) -> Note:
        kind = type(value)
        if isinstance(value, enum.Enum):
            return {"type": "enum", "class": self._name(kind)}
        if value is None or isinstance(value, str | int | float):
            return None
        if _is_numpy(kind):
            return {"type": "array" if kind.__name__ == "ndarray" else "scalar"}
        if kind in _LEAVES:
            return {"type": kind.__name__}
        if (fields := _fields_of(value)) is not None:
            parts = {name: self.note(each) for name, each in fields.items()}
            return {"type": "record", "class": self._name(kind), "fields": parts}
        if kind in _SEQUENCES.values():
            return self._note_sequence(value)
        if kind in _MAPPINGS.values():
            return self._note_mapping(value)
        return _UNKNOWN

    def restore(self, saved: Any, note: Note) -> Any:
        """Raises if the note does not fit the JSON, or has a part of an unknown type."""
        if note is None:
            return saved
        match kind := note["type"]:
            case "array":
                return _read_array(saved)
            case "scalar":
                return _read_array(saved)[()]
            case "enum":
                return self._class(note["class"])(saved)
            case "record":
                return self._restore_record(saved, note)
        if kind in _SEQUENCES:
            items = self._restore_all(saved, note)
            if kind == "deque":
                return collections.deque(items, note["limit"])
            return _SEQUENCES[kind](items)
        if kind in _MAPPINGS:
            keys = map(_KEYS[note["keys"]], saved)
            pairs = dict(zip(keys, self._restore_all(saved.values(), note), strict=True))
            if kind == "defaultdict":
                return collections.defaultdict(_FACTORIES[note["factory"]], pairs)
            return _MAPPINGS[kind](pairs)
        return _LEAF_READERS[kind](saved)

    def _note_sequence(self, items: Any) -> Note:
        note = {"type": type(items).__name__, **self._note_all(items)}
        if isinstance(items, set | frozenset) and "parts" in note:
            return _UNKNOWN  # a set is saved sorted, so its parts would be in another order
        if isinstance(items, collections.deque):
            note["limit"] = items.maxlen
        return None if note == {"type": "list", "each": None} else note

    def _note_mapping(self, mapping: Any) -> Note:
        keys = {type(key).__name__ for key in mapping} or {"str"}
        if len(keys) > 1:
            return _UNKNOWN
        note = {"type": type(mapping).__name__, "keys": keys.pop()}
        note |= self._note_all(mapping.values())
        if isinstance(mapping, collections.defaultdict):
            note["factory"] = getattr(mapping.default_factory, "__name__", "")
        return None if note == {"type": "dict", "keys": "str", "each": None} else note

    def _note_all(self, items: Iterable[Any]) -> dict[str, Any]:
        notes = [self.note(each) for each in items] or [None]
        alike = all(each == notes[0] for each in notes)
        return {"each": notes[0]} if alike else {"parts": notes}

    def _restore_all(self, items: Iterable[Any], note: Mapping[str, Any]) -> list[Any]:
        if "parts" in note:
            return [self.restore(*pair) for pair in zip(items, note["parts"], strict=True)]
        return [self.restore(each, note["each"]) for each in items]

    def _restore_record(self, saved: Any, note: Mapping[str, Any]) -> Any:
        record, notes = self._class(note["class"]), note["fields"]
        if isinstance(saved, list):  # a named tuple
            saved = dict(zip(notes, saved, strict=True))
        # Our own records leave out their later fields, where those are at their defaults.
        fields = {name: self.restore(saved[name], notes[name]) for name in notes if name in saved}
        if _is_pydantic(record):
            return record.model_construct(**fields)  # validators have been applied once already
        if attrs.has(record):
            aliases = {each.name: each.alias for each in attrs.fields(record)}
            fields = {aliases[name]: value for name, value in fields.items()}
        return record(**fields)

    def _name(self, kind: type) -> str:
        name = f"{_FILE_SUFFIX.sub('', kind.__module__)}:{kind.__qualname__}"
        self._classes[name] = kind
        return name

    def _class(self, name: str) -> Any:
        if name in self._classes:
            return self._classes[name]
        home, _, path = name.partition(":")
        found: Any
        for module_name, found in reversed(list(sys.modules.items())):
            if _FILE_SUFFIX.sub("", module_name) == home:
                for part in path.split("."):
                    found = getattr(found, "__dict__", {}).get(part)
                if isinstance(found, type) and (_is_record(found) or issubclass(found, enum.Enum)):
                    return found
        raise MissingClass(name)


def _is_record(kind: type) -> bool:
    named_tuple = issubclass(kind, tuple) and hasattr(kind, "_fields")
    return named_tuple or attrs.has(kind) or dataclasses.is_dataclass(kind) or _is_pydantic(kind)


def _fields_of(value: Any) -> dict[str, Any] | None:
    """What a record's constructor takes, or None if it is no record."""
    kind = type(value)
    if not _is_record(kind):
        return None
    if _is_pydantic(kind):
        return dict(value)
    if isinstance(value, tuple):
        return dict(zip(kind._fields, value, strict=True))
    fields: Any = attrs.fields(kind) if attrs.has(kind) else dataclasses.fields(kind)
    return {each.name: getattr(value, each.name) for each in fields if each.init}
