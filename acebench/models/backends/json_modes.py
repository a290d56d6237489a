"""How to ask a server for JSON."""

import json
import re
from collections.abc import Callable
from typing import Any, Literal

import attrs

from acebench.models.request import Request

Mode = Literal["schema", "object", "prompt"]

_NEXT: dict[Mode, Mode] = {"schema": "object", "object": "prompt"}
_ABOUT_ONE_SCHEMA = re.compile(r"invalid (json )?schema|schema contains|grammar", re.IGNORECASE)
# The keywords of JSON Schema whose values are data, and those whose keys are names.
_DATA = {"const", "default", "enum", "examples"}
_NAMED = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_LENGTHS = {"minLength", "maxLength"}
_BOUNDS = {*_LENGTHS, "minItems", "maxItems", "uniqueItems", "minimum", "maximum", "multipleOf"}
_BOUNDS |= {"exclusiveMinimum", "exclusiveMaximum"}


class JsonModes:
    """Remembers what the server turned away: a whole mode, or one schema in it."""

    def __init__(self, chosen: Mode, *, has_object_mode: bool = True) -> None:
        self._chosen = chosen
        self._plainer: Mode = "object" if has_object_mode else "prompt"
        self._taken: set[Mode] = set()
        self._unsupported: set[Mode] = set() if has_object_mode else {"object"}
        self._by_schema: dict[str, Mode] = {}

    def wanted(self, request: Request) -> Mode:
        """The mode that `model.json_mode` asks for, of those that the wire format has."""
        if not (request.schema or request.json_object) or self._chosen == "prompt":
            return "prompt"
        return "schema" if request.schema and self._chosen == "schema" else self._plainer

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


def as_asked_in(mode: Mode, request: Request, *, is_claude: bool) -> Request:
    """The request as it is sent. Its format is put into words wherever no field says it all."""
    tools = tuple(map(_without_lengths, request.tools))
    if mode == "schema":
        schema = each_schema(request.schema, _for_claude if is_claude else _drop_lengths)
        return attrs.evolve(request, schema=schema, json_object=False, tools=tools)
    messages = request.with_format_prompt()
    if mode == "object" and request.schema is None:
        # OpenAI refuses its JSON-object mode unless a message has the word.
        is_named = any("json" in message["content"].lower() for message in request.messages)
        messages = request.messages if is_named else messages
    return attrs.evolve(
        request, messages=messages, schema=None, json_object=mode == "object", tools=tools
    )


def _without_lengths(tool: dict[str, Any]) -> dict[str, Any]:
    return dict(each_schema(tool, _drop_lengths))


def _drop_lengths(schema: dict[str, Any]) -> dict[str, Any]:
    """Under either bound, xgrammar, which vLLM and SGLang use, lets a string hold no line break,
    quote or backslash. `parse_json` applies the bounds instead.
    """
    return {keyword: value for keyword, value in schema.items() if keyword not in _LENGTHS}


def _for_claude(schema: dict[str, Any]) -> dict[str, Any]:
    """Anthropic refuses bounds, so they are described. It also wants each object closed."""
    bounds = {keyword: value for keyword, value in schema.items() if keyword in _BOUNDS}
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _BOUNDS}
    if bounds:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(bounds)}".strip()
    if "oneOf" in kept:
        kept["anyOf"] = kept.pop("oneOf")
    if "properties" in kept:
        kept.setdefault("additionalProperties", False)
    return kept


def each_schema(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """A copy in which the schema, and every one inside it, has had the change."""
    if isinstance(schema, list):
        return [each_schema(item, change) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for keyword, value in schema.items():
        if keyword in _NAMED and isinstance(value, dict):
            kept[keyword] = {name: each_schema(part, change) for name, part in value.items()}
        else:
            kept[keyword] = value if keyword in _DATA else each_schema(value, change)
    return change(kept)
