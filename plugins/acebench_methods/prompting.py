"""Prompts, reply schemas and text sizes, for the methods that ask the model to write."""

import functools
import math
from importlib import resources
from typing import Any

import acebench

CHARS_A_TOKEN = 4
# Twice a word's usual length: a model that overshoots what it is asked for still fits the schema.
_CHARS_A_WORD = 12
_GAP = " [...] "
_LEAST_TOKENS = 10


def prompt(package: str, name: str, /, **fields: object) -> str:
    """The file `name`.txt of a package, with its {fields} filled in."""
    return _template(package, name).format(**fields).strip()


@functools.cache
def _template(package: str, name: str) -> str:
    return resources.files(package).joinpath(f"{name}.txt").read_text(encoding="utf-8")


def record(**properties: Any) -> dict[str, Any]:
    """An object's schema, closed and with every key required, as strict servers demand."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def string(chars: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": chars}


def choice(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def array(items: dict[str, Any], most: int) -> dict[str, Any]:
    return {"type": "array", "items": items, "maxItems": most}


def words(chars: int) -> int:
    """How many words to ask for, where the schema allows `chars` characters."""
    return chars // _CHARS_A_WORD


def tokens(text: str) -> int:
    """An estimate that needs no tokenizer. Bytes follow token counts across scripts."""
    return math.ceil(len(text.encode(errors="replace")) / CHARS_A_TOKEN)


def room(max_tokens: int, model: acebench.Model, *, parts: int = 2) -> int:
    """`max_tokens`, or less if this many such texts would not fit the model's window together."""
    return (
        min(max_tokens, max(1, model.context_window // parts))
        if model.context_window
        else max_tokens
    )


def clip_to_tokens(text: str, most: int) -> str:
    """As `clip`, by the estimate of `tokens`."""
    while (size := tokens(text)) > max(most, _LEAST_TOKENS):
        text = clip(text, max(2, len(text) * most // size - len(_GAP)))
    return text


def clip(text: str, chars: int) -> str:
    """The text, less its middle if it is too long: questions and answers tend to come last."""
    return text if len(text) <= chars else text[: chars // 2] + _GAP + text[-chars // 2 :]
