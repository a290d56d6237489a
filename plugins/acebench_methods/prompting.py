"""Prompts, reply schemas and text sizes, for the methods that ask the model to write."""

import functools
import math
import sys
from collections.abc import Callable
from importlib import resources
from typing import Any

import acebench

CHARS_A_TOKEN = 4
BLOCKS = 4  # `latest` frees one of these at once, so no text should be longer than one
TEXT = {"type": "string"}  # of any length, since a reply that breaks its schema is lost
TEXT_OR_BLANK = {**TEXT, "default": ""}
# As a last key: a reply that is cut off lacks it, so half a list cannot pass for a whole one.
END = {"type": "string", "enum": ["complete"]}
# Twice a word's usual length: a model that overshoots what it is asked for still fits the schema.
_CHARS_A_WORD = 12
_GAP = " [...] "
_LEAST_TOKENS = 10
_MOST_HALVINGS = 4


def prompt(package: str, name: str, /, **fields: object) -> str:
    """The file `name`.txt of a package, with its {fields} filled in."""
    return _template(package, name).format(**fields).strip()


@functools.cache
def _template(package: str, name: str) -> str:
    return resources.files(package).joinpath(f"{name}.txt").read_text(encoding="utf-8")


def ask_fitted(
    model: acebench.Model,
    write: Callable[[int], str],
    schema: dict[str, Any],
    *,
    role: str,
    temperature: float | None = None,
) -> Any:
    """`model.ask_json` with the prompt `write(tokens)`, whose long parts keep to so many in all.

    That leaves a quarter of the window for the prompt's own words and the reply. If the model
    finds the prompt too long even so, it is written again for half of its size.
    """
    asked = write(model.context_window * 3 // 4 if model.context_window else sys.maxsize)
    for _ in range(_MOST_HALVINGS):
        try:
            return model.ask_json(asked, schema, role=role, temperature=temperature)
        except acebench.Failure as failure:
            shorter = write(tokens(asked) // 2) if failure.kind == "overflow" else asked
            if len(shorter) >= len(asked):
                raise
            asked = shorter
    return model.ask_json(asked, schema, role=role, temperature=temperature)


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


def array(items: dict[str, Any], most: int | None = None) -> dict[str, Any]:
    bound = {} if most is None else {"maxItems": most}
    return {"type": "array", "items": items, **bound}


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


def clip_within(text: str, chars: int) -> str:
    """As `clip`, with the mark of the gap counted."""
    return text if len(text) <= chars else clip(text, chars - len(_GAP))


def latest(texts: tuple[str, ...], room: int) -> tuple[str, ...]:
    """All, if they fit. Otherwise a block is freed, so that the start then stays the same."""
    sizes = [tokens(text) for text in texts]
    total = sum(sizes)
    if total <= room:
        return texts
    first = 0
    while first < len(sizes) and total > room - room // BLOCKS:
        total -= sizes[first]
        first += 1
    return texts[first:]


def share(texts: list[str], room: int) -> list[str]:
    """The texts within `room` tokens in all. The longest are clipped, to the same size."""
    sizes = sorted(map(tokens, texts))
    for index, size in enumerate(sizes):
        most = room // (len(sizes) - index)
        if size > most:
            return [clip_to_tokens(text, most) for text in texts]
        room -= size
    return texts


def clip_to_window(context: str, model: acebench.Model) -> str:
    """Within half of the model's window, if that is known."""
    return clip_to_tokens(context, room(sys.maxsize, model))
