"""Harmless requests, which tell a fault in a request's words from one in its parameters."""

import attrs

from acebench.contracts import Message
from acebench.models.request import Request

HEALTH_ROLE = "health_check"

_TEXT = "Say OK."


def twin_of(request: Request) -> Request:
    """The same parameters and turns, with harmless words."""
    return attrs.evolve(
        request,
        role=HEALTH_ROLE,
        messages=tuple(map(_harmless, request.messages)),
        texts=(_TEXT,) * len(request.texts),
        opaque={},
    )


def shortest_with_limit_of(request: Request) -> Request:
    """If this overflows, then the token limit leaves room for no prompt at all."""
    return Request(
        role=HEALTH_ROLE,
        messages=(Message(role="user", content=_TEXT),),
        temperature=request.temperature,
        max_tokens=request.max_tokens,
    )


def _harmless(message: Message) -> Message:
    """Tool calls keep their ids and names, since a server checks that each result has its call."""
    harmless: Message = {**message, "content": _TEXT}
    if "tool_calls" in message:
        harmless["tool_calls"] = [
            call | {"function": call["function"] | {"arguments": "{}"}}
            for call in message["tool_calls"]
        ]
    return harmless
