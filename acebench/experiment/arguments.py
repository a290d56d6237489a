"""From a command's arguments, and the config file that they name, to `Options`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acebench.canonical import MAX_DEPTH, is_too_deep
from acebench.errors import UsageError
from acebench.experiment.options import DECLARED, Options
from acebench.loading.options import build


def with_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """Join the arguments with those in their `config` file, if any. The arguments win."""
    given = {key: value for key, value in given.items() if value is not None}
    from_file = read_config(Path(given.pop("config"))) if "config" in given else {}
    if "config" in from_file:
        raise UsageError("A config file cannot name another. Put all the options in one.")
    return merged(from_file, given)


def merged(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    values = {**weaker, **stronger}
    for table in ("set", "sweep"):
        first, second = (_dotted(table, each.get(table, {})) for each in (weaker, stronger))
        values[table] = first | second
    return values


def options_from(given: Mapping[str, Any]) -> Options:
    values = dict(given)
    for name, option in DECLARED.items():
        if option.repeated and name in values and not isinstance(values[name], list | tuple):
            values[name] = [values[name]]
    return build(Options, "", values)


def read_config(path: Path) -> dict[str, Any]:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if is_too_deep(fields):
            raise RecursionError
    except RecursionError:
        raise UsageError(f"{path} is nested over {MAX_DEPTH} deep.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise UsageError(f"Cannot read {path} as UTF-8 TOML: {error}") from None
    return {key.replace("-", "_"): value for key, value in fields.items()}


def _dotted(name: str, table: Any) -> dict[str, Any]:
    """TOML reads `ace.rounds = 1` as a table in a table."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{name} must be a table of SCOPE.KEY = VALUE, not {table!r}.")
    flat: dict[str, Any] = {}
    for key, value in table.items():
        nested = "." not in key and isinstance(value, Mapping)
        flat |= {f"{key}.{k}": v for k, v in value.items()} if nested else {key: value}
    return flat
