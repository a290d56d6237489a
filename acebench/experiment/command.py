"""The arguments of a run, as the command that repeats it."""

import contextlib
import json
import shlex
from collections.abc import Iterator, Mapping, Set
from typing import Any

from acebench.errors import Error
from acebench.experiment.arguments import merged
from acebench.experiment.options import DECLARED
from acebench.keys import HIDDEN, hide_keys
from acebench.models.backends.http.endpoint import Endpoint, without_secrets
from acebench.models.backends.providers import Address, address_of


def command_line(arguments: Mapping[str, Any]) -> str:
    """With any key hidden. It is empty if only Python can ask for this, as with a class."""
    given = {name: value for name, value in arguments.items() if value is not None}
    methods = _listed(given.get("method", ()))
    lacks_a_flag = any(given.get(name) for name, option in DECLARED.items() if not option.flag)
    if lacks_a_flag or not all(isinstance(m, str) for m in methods):
        return ""
    given = merged({}, given)
    extra = given["set"].get("model.extra", {})
    extra = json.loads(extra) if isinstance(extra, str) else extra
    if extra:
        given["set"]["model.extra"] = without_secrets(extra)
    given["set"] = {key: _hidden(key, value) for key, value in given["set"].items()}
    if url := given["set"].get("judge.base_url"):
        given["set"]["judge.base_url"] = _retyped(str(url))
    try:
        endpoint = Endpoint(address_of(str(given.get("model", "")), given.get("base_url")), extra)
    except Error:  # a model that needs no server may have a bad URL beside it
        given.pop("base_url", None)
        return shlex.join(_words(given))
    if "base_url" in given:
        given["base_url"] = endpoint.retyped
    return shlex.join(map(endpoint.hide, _words(given)))


def _retyped(url: str) -> str:
    try:
        return Endpoint(Address(url=url), {}).retyped
    except Error:
        return HIDDEN


def _hidden(key: str, value: Any) -> Any:
    """A table of options may have been typed as JSON."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value, str) and isinstance(table := json.loads(value), dict):
            value = value if hide_keys(table) == table else table
    return hide_keys({key: value})[key]


def _words(given: Mapping[str, Any]) -> list[str]:
    flags = (word for key, value in given.items() for word in _flags(key.replace("-", "_"), value))
    return ["acebench", "run", *flags]


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        if value or not DECLARED[name].one_way:
            yield f"--{flag}" if value else f"--no-{flag}"
        return
    if isinstance(value, Mapping):
        texts = [f"{key}={_text(each)}" for key, each in value.items()]
    else:
        texts = [_text(each) for each in (_listed(value) if DECLARED[name].repeated else [value])]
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
