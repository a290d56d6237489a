"""What a server's complaint shows about it, and the body of a request that allows for that.

A quirk is a string. A field that is refused is one with its value, as in `temperature=0.0`, so
that one value out of range does not take the field from other requests.
"""

import json
import re
from collections.abc import Set
from typing import Any

import attrs

from acebench.contracts import Message
from acebench.models.backends.http.faults import Fault
from acebench.models.backends.providers import OPENROUTER, Address
from acebench.models.backends.wire import Fields, Wire
from acebench.models.request import LIMIT_FIELDS, ModelOptions, Request

NEEDS_RESPONSES = "responses"
NEWER_LIMIT_NAME = "max_completion_tokens"
NO_CACHE_MARKS = "cache"
NO_FORCED_TOOL = "tool_choice"
NO_BARRED_TOOLS = 'tool_choice="none"'
NEEDS_REASONING = "reasoning_content"
NEEDS_SIGNATURE = "thought_signature"
THINKS = "thinks"

# The temperature is last, since Claude takes it or `top_p`, and complains of both.
_SAMPLING = ["seed", "top_k", "min_p", "frequency_penalty", "presence_penalty", "stop"]
_SAMPLING += ["top_p", "temperature"]
_SIGNS = {
    NEEDS_RESPONSES: re.compile(r"v1/responses|responses api"),
    NEWER_LIMIT_NAME: re.compile(r"use 'max_completion_tokens'"),
    NO_CACHE_MARKS: re.compile(r"prompt_cache_|cache_control"),
    NO_FORCED_TOOL: re.compile(r"tool_choice"),
    NO_BARRED_TOOLS: re.compile(r"tool_choice"),  # if the complaint outlasts the one above
    NEEDS_REASONING: re.compile(r"reasoning_content.*(passed back|is missing)"),
    NEEDS_SIGNATURE: re.compile(r"missing a thought_signature"),
}
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_GIVE_ARGUMENTS = ("properties", "additionalProperties", "$ref", "allOf", "anyOf", "oneOf")
_MERGED = ("text", "reasoning", "output_config")  # these hold fields of ours and of the user's


def quirk_shown(fault: Fault, sampling: Fields, known: Set[str]) -> str | None:
    """One that is not yet `known`, and that would explain the complaint."""
    said = fault.said.lower()
    shown = [quirk for quirk, sign in _SIGNS.items() if sign.search(said)]
    for name, value in sampling.items():
        pattern = "penalty" if name.endswith("_penalty") else rf"\b{name}(_sequences)?\b"
        if re.search(pattern, said):
            shown.append(refusal_of(name, value))
    return next((quirk for quirk in shown if quirk not in known), None)


def refusal_of(name: str, value: Any) -> str:
    return f"{name}={json.dumps(value)}"


def sampling_of(request: Request, options: ModelOptions) -> Fields:
    """The sampling fields that are asked for, under their names in chat."""
    fields: Fields = {
        "temperature": options.temperature_for(request),
        "stop": request.stop or None,
        **request.sampling(),
        **options.extra,
    }
    if isinstance(fields.get("seed"), int):  # one seed would make all samples the same
        fields["seed"] += request.sample
    return {name: fields[name] for name in _SAMPLING if fields.get(name) is not None}


def with_fields(body: Fields, wire: Wire, sampling: Fields, extra: Fields) -> Fields:
    """The body with these fields, each in the format's own place for it. None leaves one out."""
    body = dict(body)
    others = {k: v for k, v in extra.items() if k not in _SAMPLING and k not in LIMIT_FIELDS}
    for name, value in (sampling | others).items():
        outer, _, inner = (wire.PLACES.get(name) or name).partition(".")
        if inner and value is None:
            continue
        placed = {inner: value} if inner else value
        if outer in _MERGED and isinstance(placed, dict):
            placed = (body.get(outer) or {}) | placed
        body[outer] = placed
    return {name: value for name, value in body.items() if value is not None}


def extra_for(address: Address, extra: Fields) -> Fields:
    """The user's fields, over those that keep OpenRouter from dropping the middle of a prompt."""
    is_openrouter = f".{address.host}".endswith(f".{OPENROUTER.host}")
    if not is_openrouter or "transforms" in extra:  # the older field for its compression
        return extra
    return {"plugins": [{"id": "context-compression", "enabled": False}], **extra}


def with_tool_in_words(request: Request) -> Request:
    """The system message asks for the call. It is the same in each turn, as Claude demands."""
    match request.tool_choice:
        case "required":
            ask = "Reply by calling one of the tools."
        case {"function": {"name": name}}:
            ask = f"Reply by calling the tool {name}."
        case _:
            return request
    first, *rest = request.messages
    opaque = request.opaque
    if first["role"] != "system":
        first, rest = Message(role="system", content=""), [first, *rest]
        opaque = {index + 1: state for index, state in opaque.items()}
    system: Message = {**first, "content": f"{first['content']}\n\n{ask}".lstrip()}
    return attrs.evolve(request, messages=(system, *rest), tool_choice=None, opaque=opaque)


def without_empty_parameters(request: Request) -> Request:
    """Gemini has refused an object with no properties, and takes a tool with no `parameters`."""
    tools = []
    for tool in request.tools:
        function = dict(tool["function"])
        schema = function.get("parameters") or {}
        if not any(schema.get(key) for key in _GIVE_ARGUMENTS):
            function.pop("parameters", None)
        tools.append(tool | {"function": function})
    return attrs.evolve(request, tools=tuple(tools))


def stand_in_state(message: Message, quirks: Set[str]) -> Fields | None:
    """What DeepSeek and Gemini take for a turn whose own state is not known."""
    if message["role"] != "assistant" or not quirks & {NEEDS_REASONING, NEEDS_SIGNATURE}:
        return None
    signed = message.get("tool_calls", [])[:1] if NEEDS_SIGNATURE in quirks else []
    return {
        "message": {"reasoning_content": ""} if NEEDS_REASONING in quirks else {},
        "calls": {call["id"]: {"extra_content": _NO_SIGNATURE} for call in signed},
    }
