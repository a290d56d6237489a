"""The state that a provider gives with its tool calls, such as its reasoning, and wants back."""

import json
from collections.abc import Sequence
from typing import Any

from acebench.contracts import Message
from acebench.runlog.records import Reply, Via


class OpaqueStates:
    """Found by a tool call's id, since libraries drop the state and keep the call.

    Some servers give many calls one id, so a match of the arguments too comes first.
    """

    def __init__(self) -> None:
        self._states: dict[tuple[str, ...], dict[str, Any]] = {}

    def keep(self, via: Via, reply: Reply) -> None:
        if reply.opaque is not None:
            for call in reply.tool_calls:
                self._states[via, call.id] = reply.opaque
                self._states[via, call.id, _normalised(call.arguments)] = reply.opaque

    def of(self, via: Via, messages: Sequence[Message]) -> dict[int, dict[str, Any]]:
        """By the index of each message that has one."""
        states = {}
        for index, message in enumerate(messages if self._states else ()):
            for call in message.get("tool_calls", ()):
                exact = via, call["id"], _normalised(call["function"]["arguments"])
                if state := self._states.get(exact) or self._states.get(exact[:2]):
                    states[index] = state
                    break
        return states


def _normalised(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
