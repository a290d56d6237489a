"""A mock whose replies are as long as a real model's, for forecasting what a run will cost."""

import functools
import json
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import attrs

from acebench.contracts import Message
from acebench.models.backends import caching
from acebench.models.backends.json_modes import each_schema
from acebench.models.backends.mock import Mock
from acebench.models.request import Request, tokens_in
from acebench.runlog.cost import AGENT_ROLE
from acebench.runlog.records import Reply, Usage

# Claude 3.5 Sonnet's replies in the Dynamic Cheatsheet paper's runs average 200 to 570 tokens.
REPLY_TOKENS = 300
LESSON_TOKENS = 70  # the average bullet in the ACE authors' playbooks

_LESSON_CHARS = 4 * LESSON_TOKENS
_LONGEST_LESSON = 2000  # characters. A field with room for more is a text that is rewritten whole
_LONGEST_REWRITE = 15_000  # characters: the 2,500 words that Dynamic Cheatsheet asks for
_ACTION = "```python\nprint(1)\n```"

OwnReply = Callable[[Sequence[Message], str], str | None]


class Typical(Mock):
    """The agent takes so many `actions` before it answers. `own_reply` is a `mock_reply`.

    Its `cached_tokens` are all that a prompt shares with the start of an earlier one.
    """

    def __init__(self, actions: int, own_reply: OwnReply | None) -> None:
        self._actions, self._own_reply = actions, own_reply
        self._calls: Counter[str] = Counter()
        self._starts: set[bytes] = set()
        self._lock = threading.Lock()

    def send(self, request: Request) -> Reply:
        if request.texts:
            return super().send(request)
        with self._lock:
            self._calls[request.role] += 1
            starts = caching.starts_of(request)
            shared = max((size for key, size in starts if key in self._starts), default=0)
            self._starts.update(key for key, _ in starts)
        reply = self._reply(request)
        written = tokens_in(reply.text + "".join(call.arguments for call in reply.tool_calls))
        formats = json.dumps([request.tools, request.schema])
        sent = tokens_in(formats + "".join(message["content"] for message in request.messages))
        is_brief = request.schema or (reply.tool_calls and request.role == AGENT_ROLE)
        usage = Usage(
            input_tokens=sent,
            cached_tokens=min(sent, shared // 4),
            output_tokens=written if is_brief else max(written, REPLY_TOKENS),
        )
        return attrs.evolve(reply, usage=usage)

    def _reply(self, request: Request) -> Reply:
        if request.schema:
            sized = functools.partial(_sized, self._calls[request.role])
            return super().send(attrs.evolve(request, schema=each_schema(request.schema, sized)))
        is_agent = request.role == AGENT_ROLE
        own = (
            None
            if is_agent or not self._own_reply
            else self._own_reply(request.messages, request.role)
        )
        if own is not None:
            return Reply(text=own)
        last = Request(role=request.role, messages=request.messages[-1:])
        reply = super().send(last if is_agent and not request.tools else request)
        if reply.tool_calls or request.json_object or reply.text.startswith(("<", "{")):
            return reply
        text = " ".join([reply.text] * (4 * REPLY_TOKENS // (len(reply.text) + 1)))
        if not is_agent:
            return Reply(text=text)
        # An example's actions have no words before them.
        replies = [turn["content"] for turn in request.messages if turn["role"] == "assistant"]
        taken = sum(earlier.endswith(f"\n{_ACTION}") for earlier in replies)
        answer = f"<answer>{reply.text.split()[0]}</answer>"
        return Reply(text=f"{text}\n{_ACTION if taken < self._actions else answer}")


def _sized(calls: int, schema: dict[str, Any]) -> dict[str, Any]:
    """One lesson a call: a list gains an item, and a long text grows up to half of its room."""
    if schema.get("type") == "array":
        are_tags = isinstance(schema.get("items"), dict) and "enum" in schema["items"]
        count = 0 if are_tags else max(1, schema.get("maxItems", 0) - 3)
        count = max(count, schema.get("minItems", 0))
        return schema | {"minItems": count, "maxItems": count}
    if schema.get("type") != "string":
        return schema
    room = schema.get("maxLength", _LONGEST_LESSON)
    lessons = calls if room > _LONGEST_LESSON else 1
    chars = min(room // 2, _LONGEST_REWRITE, _LESSON_CHARS * lessons)
    chars = max(chars, schema.get("minLength", 1))
    return schema | {"minLength": chars, "maxLength": chars}
