"""What the gateway sends back. A plugin's process imports this, so it imports little."""

import json
from typing import Any

import attrs

JSON = "application/json"

_ANTHROPIC_ERROR_TYPES = {
    401: "authentication_error",
    404: "not_found_error",
    413: "request_too_large",
}


@attrs.frozen(kw_only=True)
class Response:
    """An error has a `code`, and the kind of `failure` that it stands for, if any."""

    status: int
    content_type: str
    body: str
    code: str | None = None
    failure: str | None = None


def route_of(path: str) -> list[str]:
    """The parts of a path, without its query or `v1`: clients join URLs in many ways."""
    parts = [part for part in path.partition("?")[0].split("/") if part]
    return parts[1:] if parts[:1] == ["v1"] else parts


def is_anthropic(path: str) -> bool:
    return route_of(path)[:1] == ["messages"]


def error(path: str, status: int, message: str, code: str) -> Response:
    """An error in the shape of the path's API. Clients retry 408, 409, 429 and 5xx: avoid those."""
    fields: dict[str, Any]
    if is_anthropic(path):
        kind = _ANTHROPIC_ERROR_TYPES.get(status, "invalid_request_error")
        fields = {"type": kind, "message": message, "details": {"error_code": code}}
        body = json.dumps({"type": "error", "error": fields})
    else:
        fields = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
        body = json.dumps({"error": fields})
    return Response(status=status, content_type=JSON, body=body, code=code)
