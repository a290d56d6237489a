"""Chat Completions, which nearly every server speaks."""

import json
from collections.abc import Mapping
from typing import Any

from acebench.canonical import digest
from acebench.contracts import ToolCall
from acebench.models.backends.wire import Fields, Prompt, Turn, figure
from acebench.models.request import Request
from acebench.runlog.records import Reply, Usage

PATH = "/chat/completions"
LIMIT = "max_tokens"  # Ollama and DeepSeek ignore the newer name
DEFAULT_LIMITS: tuple[int | None, ...] = (None,)
PLACES: Mapping[str, str | None] = {}

# Where servers and proxies put a model's thinking, and a tool call's signature.
_THINKING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "provider_specific_fields")


def body(prompt: Prompt) -> Fields:
    request = prompt.request
    return {
        "messages": [_message(prompt, turn) for turn in prompt.turns],
        "tools": request.tools or None,
        "tool_choice": request.tool_choice,
        "parallel_tool_calls": request.parallel_tool_calls,
        "response_format": _format(request),
        "prompt_cache_options": prompt.cache_options,
    }


def read(data: Any) -> Reply:
    usage = _usage(data.get("usage"))
    choice = data["choices"][0]
    # Gemini adds its reason, as in "content_filter: PROHIBITED_CONTENT".
    finish = str(choice.get("finish_reason")).partition(":")[0]
    if finish in ("content_filter", "refusal"):
        return Reply(failure="refused", usage=usage)
    message = (choice.get("message") or {}) if finish == "length" else choice["message"]
    if finish in ("error", "abort", "insufficient_system_resource"):
        raise ValueError(finish)
    if message.get("refusal"):
        return Reply(failure="refused", usage=usage)
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(
            part["text"] for part in content if part["type"] in ("text", "output_text")
        )
    if not isinstance(content, str):
        raise TypeError("its content is no text")
    given = message.get("tool_calls") or ()
    calls = tuple(_tool_call(call, index, data) for index, call in enumerate(given))
    thinking = _picked(message, _THINKING)
    signatures = {
        call.id: _picked(raw, _SIGNATURES) for call, raw in zip(calls, given, strict=True)
    }
    has_state = thinking or any(signatures.values())
    return Reply(
        text=content,
        tool_calls=calls,
        cut_off=finish == "length",
        usage=usage,
        opaque={"chat": {"message": thinking, "calls": signatures}} if has_state else None,
    )


def _message(prompt: Prompt, turn: Turn) -> Fields:
    message: Fields = {**turn.message, "content": prompt.content(turn, "text")}
    state = turn.state or {"message": {}, "calls": {}}
    if calls := turn.message.get("tool_calls"):
        message["tool_calls"] = [call | state["calls"].get(call["id"], {}) for call in calls]
        message["content"] = message["content"] or None  # as it came
    return {**message, **state["message"]}


def _format(request: Request) -> Fields | None:
    if request.schema is not None:
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        return {"type": "json_schema", "json_schema": schema}
    return {"type": "json_object"} if request.json_object else None


def _picked(fields: Fields, names: tuple[str, ...]) -> Fields:
    return {name: fields[name] for name in names if fields.get(name)}


def _tool_call(call: Any, index: int, data: Any) -> ToolCall:
    """Some servers give no id, and some give the arguments as an object, or not at all."""
    arguments = call["function"].get("arguments") or {}
    return ToolCall(
        id=str(call.get("id") or f"call_{digest(json.dumps(data))}_{index}"),
        name=str(call["function"]["name"]),
        arguments=arguments if isinstance(arguments, str) else json.dumps(arguments),
    )


def _usage(usage: Any) -> Usage | None:
    sent = figure(usage, "prompt_tokens")
    if not sent or usage.get("completion_tokens", usage.get("total_tokens")) is None:
        return None
    shown = figure(usage, "completion_tokens")
    # Gemini bills thinking, but counts it in the total alone.
    made = max(shown, figure(usage, "total_tokens") - sent)
    thinking = figure(usage, "completion_tokens_details", "reasoning_tokens")
    cached = figure(usage, "prompt_tokens_details", "cached_tokens")
    written = figure(usage, "prompt_tokens_details", "cache_write_tokens")
    return Usage(
        input_tokens=int(sent),
        output_tokens=int(made),
        cached_tokens=int(cached or figure(usage, "prompt_cache_hit_tokens")),
        cache_write_tokens=int(written or figure(usage, "cache_creation_input_tokens")),
        reasoning_tokens=int(thinking or (made - shown if "completion_tokens" in usage else 0)),
    )
