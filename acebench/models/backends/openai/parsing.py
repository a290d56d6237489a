"""The body of a server's successful response. One of another shape raises one of `MALFORMED`."""

import json
import struct
from typing import Any

from acebench.canonical import digest
from acebench.contracts import ToolCall
from acebench.models.conversation import encodable
from acebench.models.json_replies import answer_of
from acebench.models.request import pack
from acebench.runlog.records import Reply, Usage

MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, struct.error)


def read_completion(data: Any, *, tools: bool) -> Reply:
    """Where no `tools` were offered, a tool call is no answer."""
    choice = data["choices"][0]
    # Gemini adds its reason, as in "content_filter: PROHIBITED_CONTENT".
    finish = str(choice.get("finish_reason")).partition(":")[0]
    if finish in ("content_filter", "refusal"):
        return Reply(failure="refused")
    message = (choice.get("message") or {}) if finish == "length" else choice["message"]
    if finish in ("error", "abort", "insufficient_system_resource"):
        raise ValueError(finish)
    # Thinking comes in `reasoning`, `reasoning_content` or a typed part: none of them is read.
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(
            part["text"] for part in content if part["type"] in ("text", "output_text")
        )
    if message.get("refusal"):
        return Reply(failure="refused")
    calls = (message.get("tool_calls") or ()) if tools else ()
    tool_calls = tuple(_read_tool_call(call, at, data) for at, call in enumerate(calls))
    return answer_of(Reply(text=content, tool_calls=tool_calls, cut_off=finish == "length"))


def _read_tool_call(call: Any, index: int, data: Any) -> ToolCall:
    """Some servers give no id, and some give the arguments as an object, or not at all."""
    name, arguments = call["function"]["name"], call["function"].get("arguments") or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    return ToolCall(
        id=str(call.get("id") or f"call_{digest(json.dumps(data))}_{index}"),
        name=encodable(name),
        arguments=encodable(arguments),
    )


def read_vectors(data: Any, count: int) -> Reply:
    rows = [row["embedding"] for row in sorted(data["data"], key=lambda row: row.get("index", 0))]
    if len(rows) != count or len(set(map(len, rows))) != 1 or not rows[0]:
        raise ValueError("not one vector a text")
    return Reply(text=pack(rows))


def figure(value: Any, *path: str) -> float:
    """The figure at this path, or 0 if there is no sensible one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, int | float) and 0 < value < 1e12 else 0


def read_charge(usage: Any) -> float | None:
    """The dollars that the server says it charged, if it says. Zero is a price too."""
    if not isinstance(usage, dict):
        return None
    charged = figure(usage, "cost")
    if usage.get("is_byok"):  # the provider bills the user's own key, beside this server's fee
        return charged + figure(usage, "cost_details", "upstream_inference_cost") or None
    is_free = usage.get("cost") == 0 and usage["cost"] is not False
    return float(charged) if charged or is_free else None


def read_usage(usage: Any, *, chat: bool) -> Usage | None:
    sent = figure(usage, "prompt_tokens") or (0 if chat else figure(usage, "total_tokens"))
    if not sent or (chat and usage.get("completion_tokens", usage.get("total_tokens")) is None):
        return None
    # Some providers bill reasoning, but count it in the total alone.
    made = max(figure(usage, "completion_tokens"), figure(usage, "total_tokens") - sent)
    cached = figure(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(
        input_tokens=int(sent),
        output_tokens=int(made),
        cached_tokens=int(min(sent, cached or figure(usage, "prompt_cache_hit_tokens"))),
        reasoning_tokens=int(figure(usage, "completion_tokens_details", "reasoning_tokens")),
    )
