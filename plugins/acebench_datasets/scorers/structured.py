"""Answers that are JSON, compared by value."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from acebench_datasets.scorers import prose
from acebench_datasets.scorers.replies import Kind, final_statement, has_answered

_MOST_VALUES = 100
_OPENING = re.compile(r"[{\[]")
_STAND_IN = re.compile(r"JSON(\d+)\0")
_A_VALUE = Kind(opens=_STAND_IN.match, offers=lambda text: set(_STAND_IN.findall(text)))

NOT_JSON: Any = object()


def parsed(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, ArithmeticError, RecursionError):
        return NOT_JSON


def stated_value(reply: str, like: Any, *, cut_off: bool = False) -> Any:
    """The value that the reply gives, among those of the same type as `like`."""
    reply = prose.as_text(reply)
    if not isinstance(like, dict | list):
        return NOT_JSON if cut_off else parsed(reply)
    text, values = _with_stand_ins(reply, type(like))
    before, *rest = _STAND_IN.split(final_statement(text, _A_VALUE).sentence)
    places = rest[::2]
    if len(set(places)) != 1 or prose.is_denied(before, rest[-1]):
        return NOT_JSON
    if cut_off and not has_answered(text, _A_VALUE):
        return NOT_JSON
    return values[int(places[0])]


def share_right(stated: Any, wanted: Any) -> float:
    """Of the fields that either has. A nested field counts as one, and so does a whole list."""
    ours, theirs = dict(_fields(stated, ())), dict(_fields(wanted, ()))
    right = sum(same_value(ours[path], theirs[path]) for path in ours.keys() & theirs.keys())
    return right / len(ours | theirs)


def same_value(one: Any, other: Any) -> bool:
    """Unlike `==`, it does not take `true` for 1."""
    if type(one) is not type(other) or one != other:
        return False
    if isinstance(one, dict):
        return all(same_value(one[key], other[key]) for key in one)
    return not isinstance(one, list) or all(map(same_value, one, other))


def _with_stand_ins(reply: str, kind: type) -> tuple[str, list[Any]]:
    """The reply with a word for each value, so that nothing inside one is read as prose."""
    reply = re.sub(r"(?m)^```\w*|\0", "", reply)
    text, values, at = "", list[Any](), 0
    for _ in range(_MOST_VALUES):
        if not (opening := _OPENING.search(reply, at)):
            break
        try:
            value, end = _DECODER.raw_decode(reply, opening.start())
        except json.JSONDecodeError as error:  # a part of a broken value is no answer
            value, end = NOT_JSON, max(error.pos, opening.end())
        except (ValueError, ArithmeticError, RecursionError):
            return "", []
        word = reply[opening.start() : end]
        if isinstance(value, kind):
            values.append(value)
            word = f"JSON{[same_value(value, known) for known in values].index(True)}\0"
        text += reply[at : opening.start()] + word
        at = end
    return text + reply[at:], values


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _fields(inner, (*path, name))
    else:
        yield path, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a field that is given twice is a hedge")
    return dict(pairs)


_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_int=Decimal, parse_constant=str, object_pairs_hook=_without_repeats
)
