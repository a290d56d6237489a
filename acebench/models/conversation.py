"""Messages and tools in OpenAI's shapes, checked and put into the one form that is logged.

What does not fit raises `BadRequest` here, before any call is made.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from acebench.canonical import plain
from acebench.contracts import Completion, Message, ToolCall

_TOOL_NAME = re.compile(r"[\w.:-]+")  # wider than OpenAI's rule, as other servers' are


class BadRequest(ValueError):
    """The message names the field and what it should be."""


def read_messages(given: Any) -> tuple[Message, ...]:
    if not _is_list(given) or not given:
        raise BadRequest("`messages` must be a list of at least one message.")
    messages = tuple(map(_read_message, given))
    called: set[str] = set()
    for message in messages:
        called.update(call["id"] for call in message.get("tool_calls", ()))
        if message["role"] == "tool" and message["tool_call_id"] not in called:
            raise BadRequest(
                "A tool message's `tool_call_id` names no earlier tool call. "
                "Put the assistant's message before the tool's result."
            )
    return messages


def read_tools(given: Any) -> tuple[dict[str, Any], ...]:
    if given is None:
        return ()
    if not _is_list(given) or not all(map(_is_function_tool, given)):
        raise BadRequest(
            '`tools` must be a list of {"type": "function", "function": {"name": NAME, '
            '"parameters": JSON_SCHEMA}}, with no space in a name. No other type is served.'
        )
    return tuple(plain(given))


def read_tool_choice(given: Any, tools: Sequence[Mapping[str, Any]]) -> str | dict[str, Any] | None:
    match given:
        case None:
            return None
        case "auto" | "none":
            return str(given) if tools else None  # OpenAI refuses a choice without tools
        case "required":
            if not tools:
                raise BadRequest('`tool_choice` is "required", but there are no `tools`.')
            return "required"
        case {"type": "function", "function": {"name": str(name)}}:
            if name not in [tool["function"]["name"] for tool in tools]:
                raise BadRequest(f"`tool_choice` names {name!r}, which is not among `tools`.")
            return {"type": "function", "function": {"name": name}}
    raise BadRequest(
        '`tool_choice` must be "auto", "none", "required" or '
        '{"type": "function", "function": {"name": NAME}}.'
    )


def encodable(text: str) -> str:
    """The text without lone surrogates, which JSON can hold but UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _read_message(given: Any) -> Message:
    if not isinstance(given, Mapping):
        raise BadRequest("Each of `messages` must be an object with a `role` and `content`.")
    role, text = given.get("role"), _read_content(given.get("content"))
    message: Message
    match role:
        case "system" | "developer":  # few servers but OpenAI know the newer name
            message = {"role": "system", "content": text}
        case "user":
            message = {"role": "user", "content": text}
        case "assistant":
            calls = _read_tool_calls(given.get("tool_calls") or ())
            message = Completion(text=text, tool_calls=calls).message
        case "tool":
            if not isinstance(given.get("tool_call_id"), str):
                raise BadRequest("A tool message needs the `tool_call_id` that it answers.")
            message = {"role": "tool", "content": text, "tool_call_id": given["tool_call_id"]}
        case _:
            raise BadRequest(
                "A message's `role` must be system, developer, user, assistant or tool, "
                f"not {role!r}."
            )
    if name := given.get("name"):
        if not isinstance(name, str):
            raise BadRequest("A message's `name` must be a string.")
        message["name"] = name
    return message


def _read_content(given: Any) -> str:
    if given is None or isinstance(given, str):
        return encodable(given or "")
    if not _is_list(given):
        raise BadRequest("A message's `content` must be a string, a list of text parts, or null.")
    return encodable("\n".join(map(_read_part, given)))


def _read_part(given: Any) -> str:
    match given:
        case {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
    raise BadRequest(
        'Each part of `content` must be {"type": "text", "text": TEXT}. '
        "Images, audio and files are not served: describe them in text."
    )


def _read_tool_calls(given: Any) -> tuple[ToolCall, ...]:
    if not _is_list(given):
        raise BadRequest("A message's `tool_calls` must be a list.")
    return tuple(map(_read_tool_call, given))


def _read_tool_call(given: Any) -> ToolCall:
    match given:
        case {"id": str(call_id), "function": {"name": str(name), "arguments": str(arguments)}}:
            return ToolCall(id=call_id, name=name, arguments=arguments)
    raise BadRequest(
        'Each of `tool_calls` must be {"id": ID, "type": "function", '
        '"function": {"name": NAME, "arguments": JSON_TEXT}}.'
    )


def _is_function_tool(given: Any) -> bool:
    match given:
        case {"type": "function", "function": {"name": str(name)} as function}:
            parameters = function.get("parameters")
            return bool(_TOOL_NAME.fullmatch(name)) and isinstance(parameters, Mapping | None)
    return False


def _is_list(given: Any) -> bool:
    return isinstance(given, Sequence) and not isinstance(given, str)
