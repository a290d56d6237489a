"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from typing import Any

from acebench.canonical import dumps
from acebench.models.conversation import (
    BadRequest,
    encodable,
    read_messages,
    read_tool_choice,
    read_tools,
)
from acebench.models.gateway.fields import (
    MAX_TOKENS,
    NO_HOSTED_TOOLS,
    NO_MEDIA,
    Fields,
    chat_tool,
    chat_tool_call,
    read_count,
    read_flag,
    read_list,
    read_model,
    read_number,
    read_object,
    read_section,
    read_stop,
    refuse,
)
from acebench.models.gateway.replies import (
    draw,
    estimated_tokens,
    named_events,
    ok,
    reply_id,
    total_usage,
)
from acebench.models.gateway.wire import Response, error
from acebench.models.handle import Handle
from acebench.models.request import Request
from acebench.runlog.cost import LIBRARY_ROLE
from acebench.runlog.records import Reply, Usage

_REFUSED = {"mcp_servers": NO_HOSTED_TOOLS, "container": NO_HOSTED_TOOLS}
_NO_THREADS = (
    "`thread` is not served. Send the whole conversation in `messages`, as Anthropic's tool "
    "runner then does by itself."
)


def answer(model: Handle, fields: Fields) -> Response:
    if fields.get("thread"):  # the tool runner knows this code
        return error("/messages", 400, _NO_THREADS, "thread_unsupported_request")
    request = _read_request(fields)
    if request.messages[-1]["role"] == "assistant":
        raise BadRequest(
            "`messages` ends with the start of a reply, which few models can go on from. "
            "End with the user's turn, and ask for a format there or in `output_config`."
        )
    asked = read_model(fields)
    is_streamed = read_flag(fields, "stream")
    message = _message(request, draw(model, request, asked), asked)
    return named_events(_events(message)) if is_streamed else ok(message)


def count_tokens(fields: Fields) -> Response:
    return ok({"input_tokens": estimated_tokens(_read_request(fields))})


def _read_request(fields: Fields) -> Request:
    refuse(fields, _REFUSED)
    tools = read_tools([_read_tool(tool) for tool in read_list(fields, "tools")])
    choice = read_section(fields, "tool_choice")
    is_serial = read_flag(choice, "disable_parallel_tool_use")
    schema = _read_schema(fields)
    return Request(
        role=LIBRARY_ROLE,
        messages=read_messages(list(_read_conversation(fields))),
        temperature=read_number(fields, "temperature", 0, 1),
        max_tokens=read_count(fields, "max_tokens", MAX_TOKENS),
        schema=schema or None,
        json_object=schema == {},
        tools=tools,
        tool_choice=read_tool_choice(_read_choice(choice), tools),
        parallel_tool_calls=not is_serial if tools and is_serial is not None else None,
        stop=read_stop(fields, "stop_sequences"),
        top_p=read_number(fields, "top_p", 0, 1),
    )


def _read_conversation(fields: Fields) -> Iterator[Fields]:
    """As Chat Completions has it."""
    if fields.get("system"):
        yield {"role": "system", "content": _read_text(fields["system"])}
    for message in read_list(fields, "messages"):
        match message:
            case {"role": "user" | "assistant" | "system" as role, "content": str(text)}:
                yield {"role": role, "content": text}
            case {"role": "user" | "assistant" | "system" as role, "content": list(blocks)}:
                yield from _read_blocks(role, blocks)
            case _:
                raise BadRequest(
                    "Each of `messages` must have the `role` user, assistant or system, and "
                    "`content` that is a string or a list of blocks."
                )


def _read_blocks(role: str, blocks: list[Any]) -> list[Fields]:
    """Each tool's result is a message of its own, ahead of whatever else the user says."""
    texts = []
    calls = []
    results = []
    for block in blocks:
        match role, block:
            case _, {"type": "thinking" | "redacted_thinking"}:
                pass
            case "assistant", {"type": "tool_use", "id": str(), "name": str(), "input": dict()}:
                arguments = encodable(json.dumps(block["input"], ensure_ascii=False))
                calls.append(chat_tool_call(block["id"], block["name"], arguments))
            case "user", {"type": "tool_result", "tool_use_id": str(call_id)}:
                text = _read_text(block.get("content") or "")
                results.append({"role": "tool", "content": text, "tool_call_id": call_id})
            case _:
                texts.append(_read_text_block(block))
    if results and not texts:
        return results
    return [*results, {"role": role, "content": "\n".join(texts), "tool_calls": calls}]


def _read_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise BadRequest("`system` and a tool's result must be a string or a list of text blocks.")
    return "\n".join(map(_read_text_block, content))


def _read_text_block(block: Any) -> str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
    raise BadRequest(
        "Each block must be text (`text`), the assistant's tool_use (`id`, `name`, `input`) or "
        f"the user's tool_result (`tool_use_id`). {NO_MEDIA}"
    )


def _read_tool(tool: Any) -> Fields:
    match tool:
        case {"name": str(), "input_schema": dict(schema)} if tool.get("type") in (None, "custom"):
            return chat_tool(tool, schema)
    raise BadRequest(
        f'Each of `tools` must be {{"name": NAME, "input_schema": JSON_SCHEMA}}. {NO_HOSTED_TOOLS}'
    )


def _read_choice(given: Fields) -> Any:
    match given:
        case {"type": "auto" | "none" as kind}:
            return kind
        case {"type": "any"}:
            return "required"
        case {"type": "tool", "name": str(name)}:
            return {"type": "function", "function": {"name": name}}
    if given:
        raise BadRequest(
            "`tool_choice` must have the `type` auto, none, any, or tool and a `name`."
        )
    return None


def _read_schema(fields: Fields) -> Fields | None:
    """Older clients send the format as `output_format`."""
    match read_section(fields, "output_config").get("format") or fields.get("output_format"):
        case None:
            return None
        case {"type": "json_schema", "schema": dict(schema)}:
            return schema
    raise BadRequest(
        '`output_config.format` must be {"type": "json_schema", "schema": JSON_SCHEMA}.'
    )


def _message(request: Request, reply: Reply, asked: str) -> Fields:
    content: list[Fields] = []
    if reply.text or not reply.tool_calls:
        content.append({"type": "text", "text": reply.text})
    for call in reply.tool_calls:
        arguments = _input(call.arguments)
        content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": arguments})
    stop_reason = "tool_use" if reply.tool_calls else "end_turn"
    return {
        "id": f"msg_{reply_id(request, reply)}",
        "type": "message",
        "role": "assistant",
        "model": reply.served or asked,
        "content": content,
        "stop_reason": "max_tokens" if reply.cut_off else stop_reason,
        "stop_sequence": None,
        "usage": _usage(total_usage([reply])),
    }


def _input(arguments: str) -> Fields:
    """This format has only objects. Anything else is wrapped, for the library to turn down."""
    try:
        return read_object(arguments.strip() or "{}")
    except (BadRequest, RecursionError):
        return {"invalid_json": arguments}


def _usage(usage: Usage) -> Fields:
    """Here the input leaves out what was read from a cache or written to it."""
    uncached = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
    return {
        "input_tokens": max(uncached, 0),
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }


def _events(message: Fields) -> Iterator[Fields]:
    so_far = {**message["usage"], "output_tokens": 0, "output_tokens_details": None}
    begun: Fields = {**message, "content": [], "stop_reason": None, "usage": so_far}
    yield {"type": "message_start", "message": begun}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            blank = {**block, "text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        else:
            blank = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": blank}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
