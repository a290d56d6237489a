"""OpenAI's Responses API, without the state that OpenAI keeps between requests."""

from collections.abc import Iterator
from typing import Any

from acebench.models.conversation import BadRequest, read_messages, read_tool_choice, read_tools
from acebench.models.gateway.fields import (
    MAX_TOKENS,
    NO_HOSTED_TOOLS,
    NO_LOGPROBS,
    NO_MEDIA,
    Fields,
    chat_tool,
    chat_tool_call,
    read_count,
    read_flag,
    read_list,
    read_model,
    read_number,
    read_section,
    refuse,
)
from acebench.models.gateway.replies import (
    CREATED,
    draw,
    estimated_tokens,
    named_events,
    ok,
    reply_id,
    total_usage,
)
from acebench.models.gateway.wire import Response
from acebench.models.handle import Handle
from acebench.models.request import Request
from acebench.runlog.cost import LIBRARY_ROLE
from acebench.runlog.records import Reply, Usage

_NO_STATE = "Send the whole conversation in `input`: most clients do with store=False."
_REFUSED = {
    "previous_response_id": (  # agno looks for "previous response" and "not found"
        f"The previous response is not found. {_NO_STATE} agno then does so by itself."
    ),
    "conversation": _NO_STATE,
    "prompt": "Send the prompt's text in `instructions`.",
    "background": "Leave it out, and wait for the reply.",
    "top_logprobs": NO_LOGPROBS,
}
_LOGPROBS = "message.output_text.logprobs"


def answer(model: Handle, fields: Fields) -> Response:
    request = _read_request(fields)
    asked = read_model(fields)
    is_streamed = read_flag(fields, "stream")
    response = _response(request, draw(model, request, asked), asked)
    if not is_streamed:
        return ok(response)
    events = enumerate(_events(response))
    return named_events({**event, "sequence_number": number} for number, event in events)


def count_tokens(fields: Fields) -> Response:
    tokens = estimated_tokens(_read_request(fields))
    return ok({"object": "response.input_tokens", "input_tokens": tokens})


def _read_request(fields: Fields) -> Request:
    refuse(fields, _REFUSED)
    if _LOGPROBS in read_list(fields, "include"):
        raise BadRequest(f"`include` has {_LOGPROBS}, which is not served. {NO_LOGPROBS}")
    tools = read_tools([_read_tool(tool) for tool in read_list(fields, "tools")])
    schema, json_object = _read_format(read_section(fields, "text").get("format"))
    return Request(
        role=LIBRARY_ROLE,
        messages=read_messages(_read_conversation(fields)),
        temperature=read_number(fields, "temperature", 0, 2),
        max_tokens=read_count(fields, "max_output_tokens", MAX_TOKENS),
        schema=schema,
        json_object=json_object,
        tools=tools,
        tool_choice=read_tool_choice(_read_choice(fields.get("tool_choice")), tools),
        parallel_tool_calls=read_flag(fields, "parallel_tool_calls") if tools else None,
        top_p=read_number(fields, "top_p", 0, 1),
    )


def _read_conversation(fields: Fields) -> list[Fields]:
    """As Chat Completions has it."""
    messages: list[Fields] = []
    if instructions := fields.get("instructions"):
        if not isinstance(instructions, str):
            raise BadRequest("`instructions` must be a string.")
        messages.append({"role": "system", "content": instructions})
    if isinstance(fields.get("input"), str):
        return [*messages, {"role": "user", "content": fields["input"]}]
    for message in filter(None, map(_read_item, read_list(fields, "input"))):
        if messages and _is_one_turn(messages[-1], message):
            turn = messages[-1]
            turn["content"] = "\n".join(filter(None, [turn["content"], message["content"]]))
            turn.setdefault("tool_calls", []).extend(message.get("tool_calls", ()))
        else:
            messages.append(message)
    if not messages:
        raise BadRequest("`input` must be a string, or a list of at least one message.")
    return messages


def _is_one_turn(first: Fields, second: Fields) -> bool:
    """A turn's text and each of its calls are items of their own here."""
    has_calls = "tool_calls" in first or "tool_calls" in second
    return has_calls and first["role"] == second["role"] == "assistant"


def _read_item(item: Any) -> Fields | None:
    match item:
        case {"type": "reasoning"}:
            return None
        case {"type": "function_call", "call_id": str(), "name": str(), "arguments": str()}:
            call = chat_tool_call(item["call_id"], item["name"], item["arguments"])
            return {"role": "assistant", "content": "", "tool_calls": [call]}
        case {"type": "function_call_output", "call_id": str(call_id), "output": output}:
            return {"role": "tool", "content": _read_text(output), "tool_call_id": call_id}
        case {"role": "system" | "developer" | "user" | "assistant" as role, "content": content}:
            return {"role": role, "content": _read_text(content)}
        case {"id": str()} if item.get("type") in (None, "item_reference"):
            raise BadRequest(f"`input` refers to an item by its id, but none is kept. {_NO_STATE}")
    raise BadRequest(
        "Each of `input` must be a message (`role`, `content`), a function_call (`call_id`, "
        f"`name`, `arguments`) or a function_call_output (`call_id`, `output`). {NO_HOSTED_TOOLS}"
    )


def _read_text(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise BadRequest("An item's `content` or `output` must be a string or a list of parts.")
    return "\n".join(map(_read_part, content))


def _read_part(part: Any) -> str:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)}:
            return text
        case {"type": "refusal", "refusal": str(text)}:
            return text
    raise BadRequest(f'Each part must be {{"type": "input_text", "text": TEXT}}. {NO_MEDIA}')


def _read_tool(tool: Any) -> Fields:
    match tool:
        case {"type": "function", "name": str()}:
            return chat_tool(tool, tool.get("parameters"))
    raise BadRequest(
        'Each of `tools` must be {"type": "function", "name": NAME, "parameters": JSON_SCHEMA}. '
        + NO_HOSTED_TOOLS
    )


def _read_choice(given: Any) -> Any:
    match given:
        case None | "auto" | "none" | "required":
            return given
        case {"type": "function", "name": str(name)}:
            return {"type": "function", "function": {"name": name}}
    raise BadRequest(
        '`tool_choice` must be "auto", "none", "required" or {"type": "function", "name": NAME}.'
    )


def _read_format(given: Any) -> tuple[Fields | None, bool]:
    """The schema that the reply must fit, or else whether it must be some JSON object."""
    match given:
        case None | {"type": "text"}:
            return None, False
        case {"type": "json_object"}:
            return None, True
        case {"type": "json_schema", "schema": dict(schema)}:
            return schema or None, not schema
    raise BadRequest(
        '`text.format` must be {"type": "text"}, {"type": "json_object"} or '
        '{"type": "json_schema", "name": NAME, "schema": JSON_SCHEMA}.'
    )


def _response(request: Request, reply: Reply, asked: str) -> Fields:
    name = reply_id(request, reply)
    status = "incomplete" if reply.cut_off else "completed"
    choice = request.tool_choice or "auto"
    if isinstance(choice, dict):
        choice = {"type": "function", **choice["function"]}
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": CREATED,
        "model": reply.served or asked,
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": [{**item, "status": status} for item in _output(reply, name)],
        "parallel_tool_calls": request.parallel_tool_calls is not False,
        "tool_choice": choice,
        "tools": [{"type": "function", **tool["function"]} for tool in request.tools],
        "usage": _usage(total_usage([reply])),
    }


def _output(reply: Reply, name: str) -> Iterator[Fields]:
    if reply.text or not reply.tool_calls:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        yield {"type": "message", "id": f"msg_{name}", "role": "assistant", "content": [part]}
    for index, call in enumerate(reply.tool_calls):
        yield {
            "type": "function_call",
            "id": f"fc_{name}{index}",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }


def _usage(usage: Usage) -> Fields:
    return {
        "input_tokens": usage.input_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cached_tokens,
            "cache_write_tokens": usage.cache_write_tokens,
        },
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        "total_tokens": usage.input_tokens + usage.output_tokens,
    }


def _events(response: Fields) -> Iterator[Fields]:
    begun: Fields = {**response, "status": "in_progress", "output": []}
    begun.update(incomplete_details=None, usage=None)
    yield {"type": "response.created", "response": begun}
    yield {"type": "response.in_progress", "response": begun}
    for index, item in enumerate(response["output"]):
        is_text = item["type"] == "message"
        empty: Fields = {"content": []} if is_text else {"arguments": ""}
        blank = {**item, **empty, "status": "in_progress"}
        yield {"type": "response.output_item.added", "output_index": index, "item": blank}
        for event in _text_events(item) if is_text else _call_events(item):
            yield {**event, "item_id": item["id"], "output_index": index}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _text_events(message: Fields) -> list[Fields]:
    (part,) = message["content"]
    events = [
        {"type": "response.content_part.added", "part": {**part, "text": ""}},
        {"type": "response.output_text.delta", "delta": part["text"], "logprobs": []},
        {"type": "response.output_text.done", "text": part["text"], "logprobs": []},
        {"type": "response.content_part.done", "part": part},
    ]
    return [{**event, "content_index": 0} for event in events]


def _call_events(call: Fields) -> list[Fields]:
    whole = {"name": call["name"], "arguments": call["arguments"]}
    return [
        {"type": "response.function_call_arguments.delta", "delta": call["arguments"]},
        {"type": "response.function_call_arguments.done", **whole},
    ]
