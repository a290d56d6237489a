"""What the gateway sends back. A method's process imports this, so it imports little."""

import json

import attrs

JSON = "application/json"


@attrs.frozen(kw_only=True)
class Response:
    """`failure` is the kind of `Failure` that it stands for, if any."""

    status: int
    content_type: str
    body: str
    failure: str | None = None


def error(status: int, message: str, code: str) -> Response:
    """An error in OpenAI's shape. Clients retry 408, 409, 429 and 5xx, so avoid those."""
    fields = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return Response(status=status, content_type=JSON, body=json.dumps({"error": fields}))
