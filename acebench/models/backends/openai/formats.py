"""How to ask a server for JSON."""

import json
import re
from typing import Any, Literal

from acebench.models.request import Request

Mode = Literal["schema", "object", "prompt"]

_NEXT: dict[Mode, Mode] = {"schema": "object", "object": "prompt"}
_ABOUT_ONE_SCHEMA = re.compile(r"invalid (json )?schema|schema contains|grammar", re.IGNORECASE)
# The keywords of JSON Schema whose values are data, and those whose keys are names.
_DATA = {"const", "default", "enum", "examples"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}


class JsonModes:
    """Remembers what the server turned away: a whole mode, or one schema in it."""

    def __init__(self, chosen: Mode) -> None:
        self._chosen = chosen
        self._taken: set[Mode] = set()
        self._unsupported: set[Mode] = set()
        self._by_schema: dict[str, Mode] = {}

    def wanted(self, request: Request) -> Mode:
        """The mode that `model.json_mode` asks for."""
        if request.schema:
            return self._chosen
        return "object" if request.json_object and self._chosen != "prompt" else "prompt"

    def first(self, request: Request) -> Mode:
        """The mode to try first."""
        mode = self.wanted(request)
        if mode != "prompt" and self._by_schema:
            mode = self._by_schema.get(json.dumps(request.schema), mode)
        return self.after(mode) if mode in self._unsupported else mode

    def after(self, mode: Mode) -> Mode:
        mode = _NEXT[mode]
        return self.after(mode) if mode in self._unsupported else mode

    def remember(self, request: Request, mode: Mode, complaints: dict[Mode, str]) -> None:
        """The request was answered in `mode`, after these complaints about the others."""
        self._taken.add(mode)
        for other, said in complaints.items():
            if other in self._taken or _ABOUT_ONE_SCHEMA.search(said):
                self._by_schema[json.dumps(request.schema)] = mode
            else:
                self._unsupported.add(other)


def response_format(request: Request, mode: Mode) -> dict[str, Any] | None:
    if mode == "schema":
        schema = {"name": "reply", "strict": True, "schema": without_lengths(request.schema)}
        return {"type": "json_schema", "json_schema": schema}
    return {"type": "json_object"} if mode == "object" else None


def without_lengths(schema: Any) -> Any:
    """The schema with no bound on a string's length.

    Under either bound, xgrammar, which vLLM and SGLang use, lets a string hold no line break,
    quote or backslash. `parse_json` applies the bounds instead.
    """
    if isinstance(schema, list):
        return [without_lengths(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in _NAMED and isinstance(value, dict):
            kept[keyword] = {name: without_lengths(each) for name, each in value.items()}
        elif keyword not in ("minLength", "maxLength"):
            kept[keyword] = value if keyword in _DATA else without_lengths(value)
    return kept
