"""Following the reply format that a library's prompt shows, so that it can parse the mock."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

_PLACEHOLDER = re.compile(r"<(\w+)>\s*(?:\{[^{}]*\}|\.\.\.)\s*</\1>")
_OPENING = re.compile(r'\{\s*"|\[\s*\{')
_MOST_OPENINGS = 1000


def shown_tag(prompt: str) -> str | None:
    """The last tag that the prompt shows around a placeholder, as in `<a>{answer}</a>`."""
    tags: list[str] = _PLACEHOLDER.findall(prompt)
    return tags[-1] if tags else None


def like_shown_json(prompt: str, words: Callable[[], str]) -> dict[str, Any] | None:
    """The prompt's commonest kind of JSON object, with new `words` for each of its phrases."""
    shown = [each for each in _objects(prompt) if all(each.values())]
    if not shown:
        return None
    ((keys, _),) = Counter(tuple(each) for each in shown).most_common(1)
    return dict(_reworded(next(each for each in reversed(shown) if tuple(each) == keys), words))


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Outermost ones only. Those in a list are mostly the prompt's inputs."""
    decoder, end = json.JSONDecoder(), 0
    for opening in itertools.islice(_OPENING.finditer(text), _MOST_OPENINGS):
        if opening.start() < end:
            continue
        try:
            value, end = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(value, dict):
            yield value


def _reworded(value: Any, words: Callable[[], str]) -> Any:
    """A string of one word may be an id or a choice, so it stays."""
    if isinstance(value, dict):
        return {key: _reworded(each, words) for key, each in value.items()}
    if isinstance(value, list):
        return [_reworded(each, words) for each in value]
    return words() if isinstance(value, str) and " " in value else value
