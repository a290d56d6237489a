"""OpenAI's HTTP API in front of a `Handle`, for a library that has its own client.

A response is a function of the request and the logged replies, so replay gives the same bytes.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import attrs

from acebench.canonical import digest, dumps
from acebench.contracts import Completion
from acebench.errors import Failure, Halt
from acebench.models.conversation import BadRequest
from acebench.models.gateway_requests import read_chat, read_embedding
from acebench.models.handle import Handle
from acebench.models.request import Request, pack, unpack
from acebench.models.response import JSON, Response, error
from acebench.runlog.records import Reply

_CREATED = 1  # some clients take 0 for missing, and put their own clock in its place
# A library that names one of these has often sized its store to match, and sends no `dimensions`.
_USUAL_DIMENSIONS = {
    "text-embedding-3-small": 1536,
    "text-embedding-3-large": 3072,
    "text-embedding-ada-002": 1536,
}


def respond(model: Handle, verb: str, path: str, body: str) -> Response:
    """Answer one HTTP request, from any thread. Errors have statuses that clients do not retry.

    A `Halt` becomes an error too. The handle keeps it, and raises it when the step ends.
    """
    try:
        return _route(model, verb, path.partition("?")[0], body)
    except BadRequest as problem:
        return error(400, str(problem), "invalid_request")
    except RecursionError:
        return error(400, "The body is nested too deeply.", "invalid_request")
    except Failure as failure:
        return attrs.evolve(_failed(failure), failure=failure.kind)
    except Halt as halt:
        return error(400, f"acebench has stopped this step. {halt.error}", "run_stopped")


def list_models(path: str, *, can_embed: bool = False) -> Response:
    """It makes no call, so it is answered between steps too."""
    if name := path.partition("?")[0].partition("/models")[2].strip("/"):
        return _ok(_listing(unquote(name)))
    names = ["acebench", "acebench-embedder"] if can_embed else ["acebench"]
    return _ok({"object": "list", "data": [_listing(name) for name in names]})


def _route(model: Handle, verb: str, path: str, body: str) -> Response:
    parts = [part for part in path.split("/") if part]
    match verb, parts[1:] if parts[:1] == ["v1"] else parts:
        case "POST", ["chat", "completions"]:
            return _chat(model, body)
        case "POST", ["embeddings"]:
            return _embeddings(model, body)
        case "GET", ["models", *_]:
            return list_models(path, can_embed=model.can_embed)
        case _, ["responses" | "completions", *_]:
            remedy = (
                "Set the library to use Chat Completions: `client.chat.completions.create`, "
                "or in pydantic-ai the model `openai-chat:NAME`."
            )
        case _:
            remedy = "Use POST /v1/chat/completions, POST /v1/embeddings or GET /v1/models."
    return error(404, f"acebench's gateway does not serve {verb} {path}. {remedy}", "unknown_url")


def _chat(model: Handle, body: str) -> Response:
    chat = read_chat(body)
    replies = [
        _draw(model, attrs.evolve(chat.request, sample=sample), chat.asked)
        for sample in range(chat.choices)
    ]
    choices = [_choice(index, reply) for index, reply in enumerate(replies)]
    head = {
        "id": f"chatcmpl-{digest(dumps([chat.request.messages, choices]))}",
        "created": _CREATED,
        "model": replies[0].served or chat.asked,
    }
    usage = _usage(replies)
    if not chat.stream:
        return _ok({**head, "object": "chat.completion", "choices": choices, "usage": usage})
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [piece]} for choice in choices for piece in _pieces(choice)]
    if chat.stream_usage:
        chunks = [{**chunk, "usage": None} for chunk in chunks]
        chunks.append({**head, "choices": [], "usage": usage})
    events = "".join(f"data: {data}\n\n" for data in [*map(dumps, chunks), "[DONE]"])
    return Response(status=200, content_type="text/event-stream", body=events)


def _draw(model: Handle, request: Request, asked: str) -> Reply:
    """An empty reply is no error to OpenAI, so the library decides what to make of it."""
    reply = model.send(request, asked=asked)
    if reply.failure not in (None, "empty"):
        raise Failure(reply.failure, reply.text)
    return reply


def _choice(index: int, reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = dict(Completion(text=reply.text, tool_calls=reply.tool_calls).message)
    finish = "stop"
    if reply.tool_calls:
        message["content"], finish = reply.text or None, "tool_calls"
    return {
        "index": index,
        "message": message,
        "logprobs": None,
        "finish_reason": "length" if reply.cut_off else finish,
    }


def _pieces(choice: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A choice as it is streamed: its text, then each tool call, then why it ended."""
    message = choice["message"]
    piece = {"index": choice["index"], "logprobs": None, "finish_reason": None}
    yield {**piece, "delta": {"role": "assistant", "content": message["content"]}}
    for index, call in enumerate(message.get("tool_calls", ())):
        yield {**piece, "delta": {"tool_calls": [{"index": index, **call}]}}
    yield {**piece, "delta": {}, "finish_reason": choice["finish_reason"]}


def _usage(replies: Sequence[Reply]) -> dict[str, Any]:
    """Libraries add these up unchecked, so what the server did not report is 0 here."""
    known = [reply.usage for reply in replies if reply.usage]
    sent = sum(each.input_tokens for each in known)
    made = sum(each.output_tokens for each in known)
    cached = sum(each.cached_tokens for each in known)
    reasoning = sum(each.reasoning_tokens for each in known)
    return {
        "prompt_tokens": sent,
        "completion_tokens": made,
        "total_tokens": sent + made,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }


def _embeddings(model: Handle, body: str) -> Response:
    wanted = read_embedding(body)
    replies = model.send_texts(wanted.texts, asked=wanted.asked)
    vectors = [vector for reply in replies for vector in unpack(reply.text)]
    size = wanted.dimensions or max(len(vectors[0]), _USUAL_DIMENSIONS.get(wanted.asked, 0))
    resized = [_resized(vector, size) for vector in vectors]
    data = [
        {"object": "embedding", "index": at, "embedding": pack([each]) if wanted.base64 else each}
        for at, each in enumerate(resized)
    ]
    tokens = _usage(replies)["prompt_tokens"]
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    served = replies[0].served or wanted.asked
    return _ok({"object": "list", "data": data, "model": served, "usage": usage})


def _resized(vector: list[float], size: int) -> list[float]:
    """Padded with zeros, which changes no distance, or else cut and scaled to length 1."""
    if size >= len(vector):
        return vector + [0.0] * (size - len(vector))
    length = math.hypot(*vector[:size]) or 1.0
    return [each / length for each in vector[:size]]


def _listing(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": _CREATED, "owned_by": "acebench"}


def _failed(failure: Failure) -> Response:
    """Some libraries know an overflow by OpenAI's code, and some by its words."""
    if failure.kind == "overflow":
        message = f"This model's maximum context length is exceeded. {failure.message}"
        return error(400, message.strip(), "context_length_exceeded")
    if failure.kind == "server":
        return error(400, f"The model's server failed. {failure.message}", "server_error")
    message = f"The model refused this request. {failure.message}"
    return error(400, message.strip(), "content_policy_violation")


def _ok(fields: dict[str, Any]) -> Response:
    return Response(status=200, content_type=JSON, body=dumps(fields))
