"""A method's state as JSON, and back."""

import contextlib
import json
import typing
from typing import Any

import attrs

from acebench.canonical import converter, dumps, plain
from acebench.contracts import Method
from acebench.errors import Halt, PluginError
from acebench.protocol.state_types import MissingClass, StateTypes
from acebench.rules import Violation

MAX_BYTES = 256 * 2**20
STATEFUL = "If it must keep its own memory, on self or in files, set stateful = True on its class."

_ALL_JSON = "json"


@attrs.frozen
class Snapshot:
    """A state as JSON text, which is all that is digested, and the note of its types if any."""

    text: str
    types: Any = None


def encode(state: Any) -> str:
    try:
        text = dumps(state)
    except (TypeError, ValueError) as error:
        message = (
            f"the state cannot be saved: {error}.\n"
            "  It may hold JSON values, sets, dates, numpy arrays, dataclasses, and attrs or\n"
            f"  pydantic records.\n  {STATEFUL}"
        )
        raise Halt(Violation("REPLAY-1", message)) from None
    if len(text) > MAX_BYTES:
        limit = f"{MAX_BYTES // 2**20} MiB"
        raise Halt(PluginError(f"The method's state has outgrown {limit} of JSON. Bound its size."))
    return text


class StateCodec:
    """Saves a method's state with a note of its types, and reads it back."""

    def __init__(self, method: Method[Any]) -> None:
        self._method = method
        self._types = StateTypes()

    def snapshot(self, state: Any) -> Snapshot:
        return Snapshot(encode(state), self._types.note(state) or _ALL_JSON)

    def restore(self, snapshot: Snapshot) -> Any:
        """By the note of its types, or else as the type that `start` returns."""
        if snapshot.types == _ALL_JSON:
            return json.loads(snapshot.text)
        missing = None
        if snapshot.types is not None:
            try:
                state = self._types.restore(json.loads(snapshot.text), snapshot.types)
                if _saves_as(state, snapshot.text):
                    return state
            except MissingClass as error:
                missing = error
            except Exception:
                pass  # a type that only the annotation can describe
        kind = self._declared_type()
        if missing and kind is Any:
            raise _lost(f"its class {missing} is not imported", "Import it at the top of the file.")
        with contextlib.suppress(Exception):
            state = converter.structure(json.loads(snapshot.text), kind)
            if _saves_as(state, snapshot.text):
                return state
        remedy = "Make the return annotation of start() describe the state exactly."
        raise _lost(f"it does not read back as {kind}", remedy)

    def _declared_type(self) -> Any:
        try:
            kind = typing.get_type_hints(self._method.start).get("return")
        except NameError:  # the annotation names a class that is local to a function
            kind = None
        if kind is None:
            first = type(self._method.start())
            return first if attrs.has(first) else Any
        return kind


def _saves_as(state: Any, text: str) -> bool:
    return dumps(state) == text or _holds(plain(state), json.loads(text))  # NaN is NaN, 1 is 1.0


def _holds(now: Any, saved: Any) -> bool:
    """Whether nothing is lost. A record may have gained a field, with a default, since then."""
    if isinstance(now, dict) and isinstance(saved, dict):
        return all(key in now and _holds(now[key], value) for key, value in saved.items())
    if isinstance(now, list) and isinstance(saved, list):
        return len(now) == len(saved) and all(map(_holds, now, saved))
    return bool(now == saved)


def _lost(cause: str, remedy: str) -> Halt:
    return Halt(Violation("REPLAY-1", f"the state does not survive saving: {cause}.\n  {remedy}"))
