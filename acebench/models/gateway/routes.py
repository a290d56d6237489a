"""OpenAI's and Anthropic's HTTP APIs in front of a `Handle`, for a library with its own client.

A response is a function of the request and the logged replies, so replay gives the same bytes.
"""

from urllib.parse import unquote

import attrs

from acebench.errors import Failure, Halt
from acebench.models.conversation import BadRequest
from acebench.models.gateway import anthropic, chat, embeddings, responses
from acebench.models.gateway.fields import Fields, read_object
from acebench.models.gateway.replies import CREATED, ok
from acebench.models.gateway.wire import Response, error, route_of
from acebench.models.handle import Handle


def respond(model: Handle, verb: str, path: str, body: str) -> Response:
    """Answer one HTTP request, from any thread. Errors have statuses that clients do not retry.

    A `Halt` becomes an error too. The handle keeps it, and raises it when the step ends.
    """
    try:
        return _route(model, verb, path.partition("?")[0], body)
    except BadRequest as problem:
        return error(path, 400, str(problem), "invalid_request")
    except RecursionError:
        return error(path, 400, "The body is nested too deeply.", "invalid_request")
    except Failure as failure:
        return attrs.evolve(_failed(path, failure), failure=failure.kind)
    except Halt as halt:
        return error(path, 400, f"acebench has stopped this step. {halt.error}", "run_stopped")


def list_models(path: str, *, can_embed: bool = False) -> Response:
    """It makes no call, so it is answered between steps too."""
    if name := path.partition("?")[0].partition("/models")[2].strip("/"):
        return ok(_listing(unquote(name)))
    names = ["acebench", "acebench-embedder"] if can_embed else ["acebench"]
    return ok({"object": "list", "data": [_listing(name) for name in names]})


def _route(model: Handle, verb: str, path: str, body: str) -> Response:
    match verb, route_of(path):
        case "POST", ["chat", "completions"]:
            return chat.answer(model, read_object(body))
        case "POST", ["responses"]:
            return responses.answer(model, read_object(body))
        case "POST", ["responses", "input_tokens"]:
            return responses.count_tokens(read_object(body))
        case "POST", ["messages"]:
            return anthropic.answer(model, read_object(body))
        case "POST", ["messages", "count_tokens"]:
            return anthropic.count_tokens(read_object(body))
        case "POST", ["embeddings"]:
            return embeddings.answer(model, read_object(body))
        case "GET", ["models", *_]:
            return list_models(path, can_embed=model.can_embed)
    message = (
        f"acebench's gateway does not serve {verb} {path}. Use POST /v1/chat/completions, "
        "/v1/responses or /v1/messages with the whole conversation, or POST /v1/embeddings."
    )
    return error(path, 404, message, "unknown_url")


def _listing(name: str) -> Fields:
    return {"id": name, "object": "model", "created": CREATED, "owned_by": "acebench"}


def _failed(path: str, failure: Failure) -> Response:
    """Some libraries know an overflow by OpenAI's code, and some by these words."""
    if failure.kind == "overflow":
        words = "This model's maximum context length is exceeded."
        if route_of(path) in (["responses"], ["messages"]):
            words = "The prompt is too long."
        return error(path, 400, f"{words} {failure.message}".strip(), "context_length_exceeded")
    if failure.kind == "server":
        return error(path, 400, f"The model's server failed. {failure.message}", "server_error")
    message = f"The model refused this request. {failure.message}"
    return error(path, 400, message.strip(), "content_policy_violation")
