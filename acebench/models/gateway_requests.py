"""The body of a library's request, checked. What does not fit raises `BadRequest`."""

import json
import math
from typing import Any

import attrs

from acebench.models.conversation import (
    BadRequest,
    encodable,
    read_messages,
    read_tool_choice,
    read_tools,
)
from acebench.models.request import Request
from acebench.runlog.cost import LIBRARY_ROLE

MAX_CHOICES = 128
MAX_DIMENSIONS = 65_536
_MAX_TOKENS = 2**31 - 1

# To ignore one of these would give a reply that lacks what the library is about to read.
_REFUSED = {
    "functions": "Send `tools` instead.",
    "function_call": "Send `tool_choice` instead.",
    "logprobs": "Leave it out: only a reply's text and tool calls are logged.",
    "top_logprobs": "Leave it out: only a reply's text and tool calls are logged.",
    "audio": "Ask for text alone.",
    "web_search_options": "Offer the search as one of `tools` instead.",
}


@attrs.frozen(kw_only=True)
class ChatRequest:
    asked: str
    request: Request
    choices: int
    stream: bool
    stream_usage: bool


@attrs.frozen(kw_only=True)
class EmbeddingRequest:
    asked: str
    texts: tuple[str, ...]
    base64: bool
    dimensions: int | None


def read_chat(body: str) -> ChatRequest:
    fields = _read_object(body)
    for name, remedy in _REFUSED.items():
        if _is_set(fields.get(name)):
            raise BadRequest(f"`{name}` is not served. {remedy}")
    tools = read_tools(fields.get("tools"))
    schema, json_object = _read_format(fields.get("response_format"))
    limit = "max_tokens" if fields.get("max_completion_tokens") is None else "max_completion_tokens"
    request = Request(
        role=LIBRARY_ROLE,
        messages=read_messages(fields.get("messages")),
        temperature=_number(fields, "temperature", 0, 2),
        max_tokens=_count(fields, limit, _MAX_TOKENS),
        schema=schema,
        json_object=json_object,
        tools=tools,
        tool_choice=read_tool_choice(fields.get("tool_choice"), tools),
        parallel_tool_calls=_flag(fields, "parallel_tool_calls") if tools else None,
        stop=_read_stop(fields.get("stop")),
        top_p=_number(fields, "top_p", 0, 1),
        frequency_penalty=_number(fields, "frequency_penalty", -2, 2),
        presence_penalty=_number(fields, "presence_penalty", -2, 2),
    )
    stream_options = fields.get("stream_options") or {}
    if not isinstance(stream_options, dict):
        raise BadRequest("`stream_options` must be an object.")
    return ChatRequest(
        asked=_read_model(fields),
        request=request,
        choices=_count(fields, "n", MAX_CHOICES) or 1,
        stream=bool(_flag(fields, "stream")),
        stream_usage=bool(_flag(stream_options, "include_usage")),
    )


def read_embedding(body: str) -> EmbeddingRequest:
    fields = _read_object(body)
    if fields.get("encoding_format") not in (None, "float", "base64"):
        raise BadRequest('`encoding_format` must be "float" or "base64".')
    return EmbeddingRequest(
        asked=_read_model(fields),
        texts=_read_input(fields.get("input")),
        base64=fields.get("encoding_format") == "base64",
        dimensions=_count(fields, "dimensions", MAX_DIMENSIONS),
    )


def _read_object(body: str) -> dict[str, Any]:
    try:
        fields = json.loads(body, parse_float=_finite, parse_constant=_finite)
    except ValueError as problem:
        raise BadRequest(f"The body is not JSON: {problem}.") from None
    if not isinstance(fields, dict):
        raise BadRequest("The body must be a JSON object.")
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


def _is_set(value: Any) -> bool:
    """An empty object turns an option on, with its defaults."""
    return bool(value) or value == {}


def _read_model(fields: dict[str, Any]) -> str:
    name = fields.get("model") or ""
    if not isinstance(name, str):
        raise BadRequest("`model` must be a string.")
    return encodable(name)


def _read_format(given: Any) -> tuple[dict[str, Any] | None, bool]:
    """The schema that the reply must fit, or else whether it must be some JSON object."""
    match given:
        case None | {"type": "text"}:
            return None, False
        case {"type": "json_object"}:
            return None, True
        case {"type": "json_schema", "json_schema": dict(named)}:
            schema = named.get("schema")
            if isinstance(schema, dict | None):
                return (schema, False) if schema else (None, True)
    raise BadRequest(
        '`response_format` must be {"type": "text"}, {"type": "json_object"} or '
        '{"type": "json_schema", "json_schema": {"name": NAME, "schema": JSON_SCHEMA}}.'
    )


def _read_stop(given: Any) -> tuple[str, ...]:
    stops = [] if given is None else given if isinstance(given, list) else [given]
    if not all(isinstance(stop, str) for stop in stops):
        raise BadRequest("`stop` must be a string or a list of strings.")
    return tuple(encodable(stop) for stop in stops if stop)


def _read_input(given: Any) -> tuple[str, ...]:
    match given:
        case str():
            return (encodable(given),)
        case [int(), *_] | [[int(), *_], *_]:
            raise BadRequest(
                "`input` holds token ids, which mean nothing to another embedder. Send the text: "
                "in LangChain, pass check_embedding_ctx_length=False to OpenAIEmbeddings."
            )
        case [_, *_] if all(isinstance(text, str) for text in given):
            return tuple(map(encodable, given))
    raise BadRequest("`input` must be a string, or a list of at least one string.")


def _number(fields: dict[str, Any], name: str, low: int, high: int) -> float | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) not in (int, float) or not low <= value <= high:
        raise BadRequest(f"`{name}` must be a number from {low} to {high}.")
    return float(value)


def _count(fields: dict[str, Any], name: str, most: int) -> int | None:
    value = fields.get(name)
    if value is None:
        return None
    if type(value) not in (int, float) or value % 1 or not 1 <= value <= most:
        raise BadRequest(f"`{name}` must be a whole number from 1 to {most:,}.")
    return int(value)


def _flag(fields: dict[str, Any], name: str) -> bool | None:
    value = fields.get(name)
    if not isinstance(value, bool | None):
        raise BadRequest(f"`{name}` must be true or false.")
    return value
