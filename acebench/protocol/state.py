"""A method's state as JSON, and back."""

import contextlib
import json
import typing
from typing import Any

import attrs
import cattrs

from acebench.canonical import converter, digest, dumps, plain
from acebench.contracts import Method
from acebench.errors import Halt, PluginError
from acebench.rules import Violation

MAX_BYTES = 256 * 2**20


def freeze(state: Any) -> str:
    try:
        text = dumps(state)
    except (TypeError, ValueError) as error:
        message = f"the state cannot be saved: {error}.\n  Keep JSON values or attrs records in it."
        raise Halt(Violation("REPLAY-1", message)) from None
    if len(text) > MAX_BYTES:
        limit = f"{MAX_BYTES // 2**20} MiB"
        raise Halt(PluginError(f"The method's state has outgrown {limit} of JSON. Bound its size."))
    return text


def starts_as(method: Method[Any], first: str) -> bool:
    """Whether `start` gives the state with this digest. Its file may be on another machine."""
    with contextlib.suppress(Exception, SystemExit, Halt):
        return digest(freeze(method.start())) == first
    return False


def thaw(method: Method[Any], text: str) -> Any:
    """Rebuild a state as the type that `start` is annotated to return, or does return."""
    try:
        kind = typing.get_type_hints(method.start).get("return")
    except NameError:  # the annotation names a class that is local to a function
        kind = None
    if kind is None:
        first = type(method.start())
        kind = first if attrs.has(first) else Any
    saved = json.loads(text)
    try:
        state = converter.structure(saved, kind)
        if dumps(state) == text or plain(state) == saved:  # NaN is NaN, and 1 is 1.0
            return state
    except (cattrs.errors.CattrsError, TypeError, ValueError):
        pass
    message = (
        f"the state does not survive saving: it does not read back as {kind}.\n"
        "  Make the return annotation of start() describe the state exactly."
    )
    raise Halt(Violation("REPLAY-1", message))
