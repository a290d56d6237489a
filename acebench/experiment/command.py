"""The arguments of a run, as the command that repeats it."""

import json
import shlex
from collections.abc import Iterator, Mapping, Set
from typing import Any

from acebench.errors import Error
from acebench.experiment.options import REPEATED, merged
from acebench.models.backends.openai.endpoint import Endpoint, without_secrets

_REPEATED = (*REPEATED, "task")
_ONLY_ON = ("in_process", "drop_damaged", "json")


def command_line(arguments: Mapping[str, Any]) -> str:
    """With any key hidden. It is empty if only Python can ask for this, as with a class."""
    given = {name: value for name, value in arguments.items() if value is not None}
    methods = _listed(given.get("method", ()))
    if given.get("per_method") or not all(isinstance(m, str) for m in methods):
        return ""
    given = merged({}, given)
    extra = given["set"].get("model.extra", {})
    extra = json.loads(extra) if isinstance(extra, str) else extra
    if extra:
        given["set"]["model.extra"] = without_secrets(extra)
    try:
        endpoint = Endpoint(given.get("base_url"), extra)
    except Error:  # a model that needs no server may have a bad URL beside it
        given.pop("base_url", None)
        return shlex.join(_words(given))
    if "base_url" in given:
        given["base_url"] = endpoint.retyped
    return shlex.join(map(endpoint.hide, _words(given)))


def _words(given: Mapping[str, Any]) -> list[str]:
    flags = (word for name, value in given.items() for word in _flags(name, value))
    return ["acebench", "run", *flags]


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        if value or name not in _ONLY_ON:
            yield f"--{flag}" if value else f"--no-{flag}"
        return
    if isinstance(value, Mapping):
        texts = [f"{key}={_text(each)}" for key, each in value.items()]
    else:
        texts = [_text(each) for each in (_listed(value) if name in _REPEATED else [value])]
    for text in texts:
        yield from (f"--{flag}", text)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: Any) -> str:
    """As `--set` reads it."""
    if isinstance(value, Mapping):
        return json.dumps(value, default=str)
    if isinstance(value, list | tuple | range | Set):
        return ",".join(map(_text, value))
    return "" if value is None else str(value)
