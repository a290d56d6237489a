"""A question that is stored as chat messages."""

from collections.abc import Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.shared.rows import cell_text

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


@attrs.frozen(kw_only=True)
class Chat:
    """`reply` is the assistant's last turn, if the messages end with one."""

    system: str
    question: str
    reply: str


def is_chat(cells: Sequence[Any]) -> bool:
    """Whether each cell is a list of messages, in OpenAI's shape or ShareGPT's."""
    return bool(cells) and all(
        isinstance(cell, list) and cell and all(map(_is_message, cell)) for cell in cells
    )


def is_answered(cells: Sequence[Any]) -> bool:
    return is_chat(cells) and any(_role(cell[-1]) == "assistant" for cell in cells)


def read_chat(messages: list[dict[str, Any]], where: str, *, whole: bool = False) -> Chat:
    """Several turns become a transcript. If it is `whole`, that includes the last reply."""
    turns = [(_role(each), _content(each, where)) for each in messages]
    reply = turns.pop()[1] if turns[-1][0] == "assistant" and not whole else ""
    has_more = any(role != "system" for role, _ in turns)
    system = turns.pop(0)[1] if has_more and turns[0][0] == "system" else ""
    transcript = "\n\n".join(f"{role}:\n{text}" for role, text in turns)
    return Chat(system=system, question=turns[0][1] if len(turns) == 1 else transcript, reply=reply)


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and ("role" in value or {"from", "value"} <= value.keys())


def _role(message: dict[str, Any]) -> str:
    role = str(message.get("role") or message.get("from")).lower()
    return _ROLES.get(role, role)


def _content(message: dict[str, Any], where: str) -> str:
    content = message.get("content", message.get("value"))
    parts = content if isinstance(content, list) else [content]
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if None in texts or message.get("tool_calls"):
        raise acebench.UsageError(
            f"{where}: a message holds an image, a tool call or no content, and only text can be "
            "sent. Delete the row."
        )
    return "\n".join(cell_text(text, where) for text in texts)
