"""What the wire formats share in getting a reply and sending it back."""

from collections.abc import Iterable, Sequence
from typing import Any

from acebench.canonical import digest, dumps
from acebench.errors import Failure
from acebench.models.gateway.wire import JSON, Response
from acebench.models.handle import Handle
from acebench.models.request import Request, tokens_in
from acebench.runlog.records import Reply, Usage

CREATED = 1  # some clients take 0 for missing, and put their own clock in its place
EVENT_STREAM = "text/event-stream"


def draw(model: Handle, request: Request, asked: str) -> Reply:
    """An empty reply is no error to a provider, so the library decides what to make of it."""
    reply = model.send(request, asked=asked)
    if reply.failure not in (None, "empty"):
        raise Failure(reply.failure, reply.text)
    return reply


def reply_id(request: Request, reply: Reply) -> str:
    """It follows from the conversation, so that a replay gives the same one."""
    return digest(dumps([request.messages, reply.text, reply.tool_calls]))


def total_usage(replies: Sequence[Reply]) -> Usage:
    """Libraries add these up unchecked, so what the server did not report is 0 here."""
    known = [reply.usage for reply in replies if reply.usage]
    return Usage(
        input_tokens=sum(usage.input_tokens for usage in known),
        output_tokens=sum(usage.output_tokens for usage in known),
        cached_tokens=sum(usage.cached_tokens for usage in known),
        cache_write_tokens=sum(usage.cache_write_tokens for usage in known),
        reasoning_tokens=sum(usage.reasoning_tokens for usage in known),
    )


def estimated_tokens(request: Request) -> int:
    """For a library that counts before it asks. The run's model may have any tokenizer."""
    texts = [message["content"] for message in request.messages]
    calls = [call for message in request.messages for call in message.get("tool_calls", ())]
    texts += [dumps(part) for part in (*calls, *request.tools, request.schema) if part]
    return sum(map(tokens_in, texts))


def ok(fields: dict[str, Any]) -> Response:
    return Response(status=200, content_type=JSON, body=dumps(fields))


def named_events(events: Iterable[dict[str, Any]]) -> Response:
    """A whole stream of server-sent events, each named by its `type`."""
    body = "".join(f"event: {event['type']}\ndata: {dumps(event)}\n\n" for event in events)
    return Response(status=200, content_type=EVENT_STREAM, body=body)
