"""OpenAI's Chat Completions API."""

from collections.abc import Iterator
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Completion
from acebench.models.conversation import BadRequest, read_messages, read_tool_choice, read_tools
from acebench.models.gateway.fields import (
    MAX_TOKENS,
    NO_LOGPROBS,
    Fields,
    read_count,
    read_flag,
    read_model,
    read_number,
    read_section,
    read_stop,
    refuse,
)
from acebench.models.gateway.replies import CREATED, EVENT_STREAM, draw, ok, total_usage
from acebench.models.gateway.wire import Response
from acebench.models.handle import Handle
from acebench.models.request import Request
from acebench.runlog.cost import LIBRARY_ROLE
from acebench.runlog.records import Reply, Usage

_MAX_CHOICES = 128
_REFUSED = {
    "functions": "Send `tools` instead.",
    "function_call": "Send `tool_choice` instead.",
    "logprobs": NO_LOGPROBS,
    "top_logprobs": NO_LOGPROBS,
    "audio": "Ask for text alone.",
    "web_search_options": "Offer the search as one of `tools` instead.",
}


def answer(model: Handle, fields: Fields) -> Response:
    request = _read_request(fields)
    stream_options = read_section(fields, "stream_options")
    asked = read_model(fields)
    samples = range(read_count(fields, "n", _MAX_CHOICES) or 1)
    is_streamed = read_flag(fields, "stream")
    streams_usage = read_flag(stream_options, "include_usage")

    replies = [draw(model, attrs.evolve(request, sample=sample), asked) for sample in samples]
    choices = [_choice(index, reply) for index, reply in enumerate(replies)]
    head = {
        "id": f"chatcmpl-{digest(dumps([request.messages, choices]))}",
        "created": CREATED,
        "model": replies[0].served or asked,
    }
    usage = _usage(total_usage(replies))
    if not is_streamed:
        return ok({**head, "object": "chat.completion", "choices": choices, "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [piece]} for choice in choices for piece in _pieces(choice)]
    if streams_usage:
        chunks = [{**chunk, "usage": None} for chunk in chunks]
        chunks.append({**head, "choices": [], "usage": usage})
    events = "".join(f"data: {data}\n\n" for data in [*map(dumps, chunks), "[DONE]"])
    return Response(status=200, content_type=EVENT_STREAM, body=events)


def _read_request(fields: Fields) -> Request:
    refuse(fields, _REFUSED)
    tools = read_tools(fields.get("tools"))
    schema, json_object = _read_format(fields.get("response_format"))
    limit = "max_tokens" if fields.get("max_completion_tokens") is None else "max_completion_tokens"
    return Request(
        role=LIBRARY_ROLE,
        messages=read_messages(fields.get("messages")),
        temperature=read_number(fields, "temperature", 0, 2),
        max_tokens=read_count(fields, limit, MAX_TOKENS),
        schema=schema,
        json_object=json_object,
        tools=tools,
        tool_choice=read_tool_choice(fields.get("tool_choice"), tools),
        parallel_tool_calls=read_flag(fields, "parallel_tool_calls") if tools else None,
        stop=read_stop(fields, "stop"),
        top_p=read_number(fields, "top_p", 0, 1),
        frequency_penalty=read_number(fields, "frequency_penalty", -2, 2),
        presence_penalty=read_number(fields, "presence_penalty", -2, 2),
    )


def _read_format(given: Any) -> tuple[Fields | None, bool]:
    """The schema that the reply must fit, or else whether it must be some JSON object."""
    match given:
        case None | {"type": "text"}:
            return None, False
        case {"type": "json_object"}:
            return None, True
        case {"type": "json_schema", "json_schema": dict(named)}:
            schema = named.get("schema")
            if isinstance(schema, dict | None):
                return schema or None, not schema
    raise BadRequest(
        '`response_format` must be {"type": "text"}, {"type": "json_object"} or '
        '{"type": "json_schema", "json_schema": {"name": NAME, "schema": JSON_SCHEMA}}.'
    )


def _choice(index: int, reply: Reply) -> Fields:
    message: Fields = dict(Completion(text=reply.text, tool_calls=reply.tool_calls).message)
    finish = "stop"
    if reply.tool_calls:
        message["content"] = reply.text or None
        finish = "tool_calls"
    return {
        "index": index,
        "message": message,
        "logprobs": None,
        "finish_reason": "length" if reply.cut_off else finish,
    }


def _pieces(choice: Fields) -> Iterator[Fields]:
    """A choice as it is streamed: its text, then each tool call, then why it ended."""
    message = choice["message"]
    piece = {"index": choice["index"], "logprobs": None, "finish_reason": None}
    yield {**piece, "delta": {"role": "assistant", "content": message["content"]}}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {**piece, "delta": {"tool_calls": [{"index": index, **call}]}}
    yield {**piece, "delta": {}, "finish_reason": choice["finish_reason"]}


def _usage(usage: Usage) -> Fields:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
