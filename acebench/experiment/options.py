"""What a user may ask of a run: the same names as flags, as arguments and in a config file."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import MAX_DEPTH, is_too_deep
from acebench.contracts import Feedback, Setting
from acebench.errors import UsageError, unknown
from acebench.loading.options import build

_LEAST = {"epochs": 0, "max_calls": 0, "max_cost": 0}
_LEAST |= {"window": 1, "limit": 1, "train_limit": 1, "concurrency": 1}
REPEATED = ("method", "plugin", "warm_start")
MAX_CONCURRENCY = 4096


@attrs.frozen(kw_only=True)
class Training:
    """One method's own `epochs` and `warmup`, in place of the run's."""

    epochs: int = attrs.field(default=1, validator=attrs.validators.ge(0))
    warmup: bool = False


@attrs.frozen(kw_only=True)
class Options:
    method: tuple[Any, ...] = ()
    dataset: str = "helpdesk"
    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    embedder: str | None = None
    setting: Setting = "online"
    feedback: tuple[Feedback, ...] = ("label", "none")
    seeds: tuple[int, ...] = (0,)
    epochs: int = 1
    warmup: bool = False
    window: int = 1
    split: str = "test"
    transfer: str | None = None
    limit: int | None = None
    train_limit: int | None = None
    warm_start: tuple[Path, ...] = ()
    set: dict[str, Any] = attrs.Factory(dict)
    sweep: dict[str, Any] = attrs.Factory(dict)
    ablate: bool = False
    control: bool = False
    ceiling: bool = False
    per_method: dict[str, Any] = attrs.Factory(dict)
    concurrency: int = 8
    max_cost: float | None = None
    max_calls: int | None = None
    scheduler: str | None = None
    plugin: tuple[Path, ...] = ()
    check: bool = True
    in_process: bool = False
    out: Path | None = None
    drop_damaged: bool = False

    def __attrs_post_init__(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise UsageError(f"--{name.replace('_', '-')} must be {least} or more.")
        if self.concurrency > MAX_CONCURRENCY:
            raise UsageError(f"--concurrency may be {MAX_CONCURRENCY} at most.")
        if not self.method:
            raise UsageError("Name a method with --method. `acebench list` shows them.")
        if any(isinstance(each, str) and "," in each for each in self.method):
            raise UsageError("Give --method once for each method, as in --method ace --method icl.")
        if not self.feedback or not self.seeds:
            raise UsageError("--feedback and --seeds each need at least one value.")
        if self.warmup and self.setting == "offline":
            raise UsageError("--warmup is for online runs; an offline run always trains first.")
        if self.epochs != 1 and self.setting == "online" and not self.warmup:
            raise UsageError(
                "--epochs repeats the train split, which an online run does not use. "
                "Add --warmup or --setting offline."
            )

    def training(self, method: str) -> Training:
        own = self.per_method.get(method, {})
        if not isinstance(own, Mapping):
            raise UsageError(f"per_method.{method} must be a table of epochs and warmup.")
        usual = {"epochs": self.epochs, "warmup": self.warmup}
        found = build(Training, f"per_method.{method}.", usual | dict(own))
        attrs.evolve(self, epochs=found.epochs, warmup=found.warmup)  # it must fit the setting
        return found

    def scope(self, name: str) -> dict[str, Any]:
        """The `--set` values of one scope."""
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in self.set.items() if k.startswith(prefix)}

    def check_scopes(self, methods: Iterable[str]) -> None:
        known = [*methods, "dataset", "agent", "model", "probe"]
        for key in (*self.set, *self.sweep):
            scope, _, name = key.partition(".")
            if not name:
                raise UsageError(
                    f"{key!r} needs a scope that says whose option it is. Write SCOPE.{key}, where "
                    f"SCOPE is one of {', '.join(known)}."
                )
            if scope not in known:
                error = unknown("scope", scope, known)
                raise UsageError(f"{error} To set a method's option, also name it with --method.")


def with_config(given: Mapping[str, Any]) -> dict[str, Any]:
    """Join the arguments with those in their `config` file, if any. The arguments win."""
    given = {key: value for key, value in given.items() if value is not None}
    return merged(read_config(Path(given.pop("config"))) if "config" in given else {}, given)


def merged(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    values = {**weaker, **stronger}
    for table in ("set", "sweep"):
        first, second = (_dotted(table, each.get(table, {})) for each in (weaker, stronger))
        values[table] = first | second
    return values


def options_from(given: Mapping[str, Any]) -> Options:
    values = dict(given)
    if "task" in values:
        raise UsageError("--task chooses among a suite's tasks, so it needs --suite.")
    for name in REPEATED:
        if name in values and not isinstance(values[name], list | tuple):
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
