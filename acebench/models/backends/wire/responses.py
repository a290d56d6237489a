"""OpenAI's Responses API. Nothing is stored there: each request holds its whole conversation."""

from collections.abc import Iterator, Mapping
from typing import Any

from acebench.contracts import ToolCall
from acebench.models.backends.wire import Fields, Prompt, Turn, figure, in_logged_order
from acebench.models.request import Request
from acebench.runlog.records import Reply, Usage

PATH = "/responses"
LIMIT = "max_output_tokens"
DEFAULT_LIMITS: tuple[int | None, ...] = (None,)
PLACES: Mapping[str, str | None] = {
    "reasoning_effort": "reasoning.effort",
    "verbosity": "text.verbosity",
    **dict.fromkeys(("stop", "seed", "frequency_penalty", "presence_penalty")),
}

_STUB = ("type", "id", "call_id", "phase", "status")


def body(prompt: Prompt) -> Fields:
    """A system message is sent as one, since some models leave `instructions` out of the cache."""
    request = prompt.request
    choice = request.tool_choice
    if isinstance(choice, dict):
        choice = {"type": "function", "name": choice["function"]["name"]}
    return {
        "input": [item for turn in prompt.turns for item in _items(prompt, turn)],
        "tools": [_tool(tool["function"]) for tool in request.tools] or None,
        "tool_choice": choice,
        "parallel_tool_calls": request.parallel_tool_calls,
        "text": _format(request),
        "store": False,
        "prompt_cache_options": prompt.cache_options,
    }


def read(data: Any) -> Reply:
    usage, output = _usage(data.get("usage")), data["output"]
    reason = (data.get("incomplete_details") or {}).get("reason")
    messages = [item for item in output if item["type"] == "message"]
    parts = [part for message in messages for part in message["content"]]
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return Reply(failure="refused", usage=usage)
    cut_off = reason == "max_output_tokens"
    if data.get("status", "completed") != "completed" and not cut_off:
        raise ValueError(data["status"])
    final = [message for message in messages if message.get("phase") == "final_answer"]
    texts = ["".join(part["text"] for part in message["content"]) for message in final or messages]
    calls = tuple(
        ToolCall(id=item["call_id"], name=item["name"], arguments=item["arguments"] or "{}")
        for item in output
        if item["type"] == "function_call"
    )
    state = [item if item["type"] == "reasoning" else _stub(item) for item in output]
    has_state = any(item["type"] == "reasoning" or item.get("phase") for item in output)
    return Reply(
        text="\n\n".join(texts),
        tool_calls=calls,
        cut_off=cut_off,
        usage=usage,
        opaque={"responses": state} if has_state else None,
    )


def _items(prompt: Prompt, turn: Turn) -> Iterator[Fields]:
    message, content = turn.message, prompt.content(turn, "input_text")
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
    elif message["role"] != "assistant":
        yield {"type": "message", "role": message["role"], "content": content}
    else:
        calls = [
            {"type": "function_call", "call_id": call["id"], **call["function"]}
            for call in message.get("tool_calls", ())
        ]
        text = [{"type": "output_text", "text": message["content"], "annotations": []}]
        said = [{"type": "message", "role": "assistant", "content": text}]
        items = said + calls if message["content"] or not calls else calls
        yield from in_logged_order(turn.state or (), items, "call_id")


def _tool(function: Fields) -> Fields:
    """Unlike in chat, a tool is strict here unless it says otherwise."""
    bare = {"type": "object", "properties": {}}
    return {
        "type": "function",
        **function,
        "parameters": function.get("parameters") or bare,
        "strict": bool(function.get("strict")),
    }


def _format(request: Request) -> Fields | None:
    if request.schema is not None:
        schema = {"name": "reply", "strict": True, "schema": request.schema}
        return {"format": {"type": "json_schema", **schema}}
    return {"format": {"type": "json_object"}} if request.json_object else None


def _stub(item: Fields) -> Fields:
    return {name: item[name] for name in _STUB if item.get(name)}


def _usage(usage: Any) -> Usage | None:
    if not figure(usage, "input_tokens") or usage.get("output_tokens") is None:
        return None
    return Usage(
        input_tokens=int(usage["input_tokens"]),
        output_tokens=int(figure(usage, "output_tokens")),
        cached_tokens=int(figure(usage, "input_tokens_details", "cached_tokens")),
        cache_write_tokens=int(figure(usage, "input_tokens_details", "cache_write_tokens")),
        reasoning_tokens=int(figure(usage, "output_tokens_details", "reasoning_tokens")),
    )
