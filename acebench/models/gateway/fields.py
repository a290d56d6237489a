"""Reading the fields that the wire formats share. What does not fit raises `BadRequest`."""

import json
import math
from collections.abc import Mapping
from typing import Any

from acebench.models.conversation import BadRequest, encodable

MAX_TOKENS = 2**31 - 1
NO_LOGPROBS = "Leave it out: only a reply's text and tool calls are logged."
NO_MEDIA = "Images, audio and files are not served: describe them in text."
NO_HOSTED_TOOLS = "Tools that a provider runs are not served: offer a function in their place."

Fields = dict[str, Any]


def read_object(body: str) -> Fields:
    try:
        fields = json.loads(body, parse_float=_finite, parse_constant=_finite)
    except ValueError as problem:
        raise BadRequest(f"The body is not JSON: {problem}.") from None
    if not isinstance(fields, dict):
        raise BadRequest("The body must be a JSON object.")
    return fields


def refuse(fields: Fields, remedies: Mapping[str, str]) -> None:
    """For fields that cannot be ignored, since the reply would lack what the library asked for."""
    for name, remedy in remedies.items():
        value = fields.get(name)
        if value or value == {}:  # an empty object turns an option on, with its defaults
            raise BadRequest(f"`{name}` is not served. {remedy}")


def read_model(fields: Fields) -> str:
    name = fields.get("model") or ""
    if not isinstance(name, str):
        raise BadRequest("`model` must be a string.")
    return encodable(name)


def read_number(fields: Fields, name: str, low: int, high: int) -> float | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) not in (int, float) or not low <= value <= high:
        raise BadRequest(f"`{name}` must be a number from {low} to {high}.")
    return float(value)


def read_count(fields: Fields, name: str, most: int) -> int | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) not in (int, float) or value % 1 or not 1 <= value <= most:
        raise BadRequest(f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(value)


def read_flag(fields: Fields, name: str) -> bool | None:
    value = fields.get(name)
    if not isinstance(value, bool | None):
        raise BadRequest(f"`{name}` must be true or false.")
    return value


def read_section(fields: Fields, name: str) -> Fields:
    section = fields.get(name) or {}
    if not isinstance(section, dict):
        raise BadRequest(f"`{name}` must be an object.")
    return section


def read_list(fields: Fields, name: str) -> list[Any]:
    items = fields.get(name) or []
    if not isinstance(items, list):
        raise BadRequest(f"`{name}` must be a list.")
    return items


def read_stop(fields: Fields, name: str) -> tuple[str, ...]:
    given = fields.get(name)
    if given is None:
        return ()
    stops = given if isinstance(given, list) else [given]
    if not all(isinstance(stop, str) for stop in stops):
        raise BadRequest(f"`{name}` must be a string or a list of strings.")
    return tuple(encodable(stop) for stop in stops if stop)


def chat_tool(tool: Fields, parameters: Any) -> Fields:
    """Another format's tool as Chat Completions has it, which is the form that is logged."""
    function = {"name": tool["name"]}
    if tool.get("description"):
        function["description"] = tool["description"]
    if parameters is not None:
        function["parameters"] = parameters
    if read_flag(tool, "strict"):
        function["strict"] = True
    return {"type": "function", "function": function}


def chat_tool_call(call_id: str, name: str, arguments: str) -> Fields:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
