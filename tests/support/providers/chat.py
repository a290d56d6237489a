"""The chat-completions format, which three of the providers speak."""

import json
import time

from loopback import tool_call

from .base import Prompt, Refusal, new_id, not_simulated


def parts_of(message):
    content = message.get("content") or ""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for part in parts:
        if part.get("type") != "text":
            raise not_simulated(f"a part of type {part.get('type')}")
    return parts


def role_of(message):
    return "system" if message["role"] == "developer" else message["role"]


def prompt_of(request):
    messages = []
    for sent in request["messages"]:
        text = "".join(part["text"] for part in parts_of(sent))
        message = {"role": role_of(sent), "content": text}
        if sent.get("tool_calls"):
            message["tool_calls"] = [
                {key: call[key] for key in ("id", "type", "function")}
                for call in sent["tool_calls"]
            ]
        if sent["role"] == "tool":
            message["tool_call_id"] = sent["tool_call_id"]
        messages.append(message)
    form = request.get("response_format") or {}
    return Prompt(
        messages=messages,
        tools=request.get("tools") or [],
        tool_choice=request.get("tool_choice"),
        schema=form.get("json_schema", {}).get("schema"),
        wants_json=form.get("type") in ("json_object", "json_schema"),
    )


def preamble(prompt):
    """Tools and a schema come before the messages, so changing them loses the whole cache."""
    return "".join(json.dumps(part) for part in (prompt.tools, prompt.schema) if part)


def opening(message):
    """What the model reads of a message before its text."""
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    called = "".join(call["name"] + call["arguments"] for call in calls)
    return f"<{role_of(message)}>{message.get('reasoning_content') or ''}{called}"


def render(prompt, messages):
    texts = [preamble(prompt)]
    for message in messages:
        texts += [opening(message), *(part["text"] for part in parts_of(message))]
    return "".join(texts)


def current_turn(messages):
    """The assistant's messages since the user last spoke, with their positions."""
    start = max((i for i, message in enumerate(messages) if message["role"] == "user"), default=0)
    return [(i, m) for i, m in enumerate(messages) if i >= start and m["role"] == "assistant"]


def check_tool_results(messages):
    """Each call has its result straight after it, at OpenAI and DeepSeek (recalled)."""
    waiting = set()
    for message in [*messages, {"role": "assistant"}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                raise Refusal(
                    "Messages with role 'tool' must be a response to a preceding message with "
                    "'tool_calls'"
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise Refusal(
                "An assistant message with 'tool_calls' must be followed by tool messages "
                "responding to each 'tool_call_id'."
            )
        else:
            waiting = {call["id"] for call in message.get("tool_calls") or ()}


def message_of(output):
    message = {"role": "assistant", "content": output.text}
    if output.calls:
        message["tool_calls"] = [tool_call(*call, id=new_id("call_")) for call in output.calls]
    return message


def completion(model, output, message, bill, **usage):
    finish = "tool_calls" if output.calls else "stop"
    if output.is_cut:
        finish = "length"
    return {
        "id": new_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": bill.input_tokens,
            "completion_tokens": bill.output_tokens,
            "total_tokens": bill.input_tokens + bill.output_tokens,
            **usage,
        },
    }
