"""Anthropic's Messages API."""

import itertools
import json
import re
from collections.abc import Mapping
from typing import Any

from acebench.contracts import ToolCall
from acebench.models.backends.wire import Fields, Prompt, Turn, figure, in_logged_order
from acebench.models.request import Request
from acebench.runlog.records import Reply, Usage

PATH = "/messages"
LIMIT = "max_tokens"
DEFAULT_LIMITS: tuple[int | None, ...] = (64_000, 32_000, 4096)  # it must be given one
PLACES: Mapping[str, str | None] = {
    "stop": "stop_sequences",
    "reasoning_effort": "output_config.effort",
    **dict.fromkeys(("seed", "frequency_penalty", "presence_penalty")),
}

_BLANK = {"type": "text", "text": "(empty)"}  # a turn with no text is refused
_THINKING = ("thinking", "redacted_thinking")
_CUT_OFF = ("max_tokens", "model_context_window_exceeded")


def body(prompt: Prompt) -> Fields:
    """Leading system messages are its `system`. Few models take a later one: the user says it."""
    request = prompt.request
    system = list(itertools.takewhile(lambda t: t.message["role"] == "system", prompt.turns[:-1]))
    messages = []
    for role, turns in itertools.groupby(prompt.turns[len(system) :], _role):
        blocks = [block for turn in turns for block in _blocks(prompt, turn)]
        blocks.sort(key=lambda block: block["type"] != "tool_result")
        messages.append({"role": role, "content": blocks or [_BLANK]})
    schema = {"format": {"type": "json_schema", "schema": request.schema}}
    return {
        "system": [block for turn in system for block in _texts(prompt, turn)] or None,
        "messages": messages,
        "tools": [_tool(tool["function"]) for tool in request.tools] or None,
        "tool_choice": _tool_choice(request),
        "output_config": None if request.schema is None else schema,
    }


def read(data: Any) -> Reply:
    usage, content, reason = _usage(data.get("usage")), data["content"], data.get("stop_reason")
    if reason == "refusal":
        return Reply(failure="refused", usage=usage)
    if reason == "schema_enforcement_failed":  # the server asks that it be discarded
        return Reply(usage=usage)
    calls = tuple(
        ToolCall(id=block["id"], name=block["name"], arguments=json.dumps(block["input"]))
        for block in content
        if block["type"] == "tool_use"
    )
    if reason in _CUT_OFF and content and content[-1]["type"] == "tool_use":
        calls = calls[:-1]  # its input is valid JSON, but not whole
    state = [block if block["type"] in _THINKING else _stub(block) for block in content]
    has_state = any(block["type"] in _THINKING for block in content)
    return Reply(
        text="".join(block["text"] for block in content if block["type"] == "text"),
        tool_calls=calls,
        cut_off=reason in _CUT_OFF,
        usage=usage,
        opaque={"anthropic": state} if has_state else None,
    )


def _role(turn: Turn) -> str:
    return "assistant" if turn.message["role"] == "assistant" else "user"


def _blocks(prompt: Prompt, turn: Turn) -> list[Fields]:
    message, texts = turn.message, _texts(prompt, turn)
    if message["role"] == "tool":
        result: Fields = {"type": "tool_result", "tool_use_id": _id(message["tool_call_id"])}
        for text in texts:  # a mark may stand on the result, but not inside it
            if mark := text.pop("cache_control", None):
                result["cache_control"] = mark
        return [result | {"content": texts or [_BLANK]}]
    if message["role"] != "assistant":
        return texts
    calls = [
        {
            "type": "tool_use",
            "id": _id(call["id"]),
            "name": call["function"]["name"],
            "input": _input(call["function"]["arguments"]),
        }
        for call in message.get("tool_calls", ())
    ]
    return list(in_logged_order(turn.state or (), texts + calls, "id"))


def _texts(prompt: Prompt, turn: Turn) -> list[Fields]:
    return [block for block in prompt.blocks(turn, "text") if block["text"].strip()]


def _id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id) or "_"


def _input(arguments: str) -> Fields:
    try:
        value = json.loads(arguments, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _tool(function: Fields) -> Fields:
    schema = {"type": "object", **(function.get("parameters") or {})}
    described = {"description": function["description"]} if function.get("description") else {}
    return {"name": function["name"], **described, "input_schema": schema}


def _tool_choice(request: Request) -> Fields | None:
    one_at_a_time = request.parallel_tool_calls is False
    options = {"disable_parallel_tool_use": True} if one_at_a_time else {}
    match request.tool_choice:
        case "none":
            return {"type": "none"}
        case "required":
            return {"type": "any", **options}
        case {"function": {"name": name}}:
            return {"type": "tool", "name": name, **options}
    return {"type": "auto", **options} if options else None


def _stub(block: Fields) -> Fields:
    return {name: block[name] for name in ("type", "id") if name in block}


def _usage(usage: Any) -> Usage | None:
    """Its `input_tokens` leaves out what was read from the cache or written to it."""
    cached = int(figure(usage, "cache_read_input_tokens"))
    written = int(figure(usage, "cache_creation_input_tokens"))
    sent = int(figure(usage, "input_tokens")) + cached + written
    if not sent or usage.get("output_tokens") is None:
        return None
    return Usage(
        input_tokens=sent,
        output_tokens=int(figure(usage, "output_tokens")),
        cached_tokens=cached,
        cache_write_tokens=written,
        reasoning_tokens=int(figure(usage, "output_tokens_details", "thinking_tokens")),
    )
