"""The ways in: the full check of any plugin, and the quick one before a run."""

import contextlib
import functools
import io
import logging
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from acebench.conformance.fixtures.play import Subject
from acebench.conformance.outcomes import Checked, Findings, Tally
from acebench.conformance.properties import datasets
from acebench.conformance.runner import PROPERTIES, Trial
from acebench.conformance.second_process import Elsewhere, files_of
from acebench.errors import PluginError, UsageError, unknown
from acebench.loading.registry import KINDS, Kind, Plugin, Registry
from acebench.rules import RULES, Violation

Files = str | Path | Iterable[str | Path]

logger = logging.getLogger("acebench")


def rules_for(kind: Kind) -> list[str]:
    """The rules that a plugin of this kind is checked against."""
    if kind == "dataset":
        return list(datasets.RULES)
    held = {"REPLAY-1", *(each.rule for each in PROPERTIES[kind])}
    return [rule for rule in RULES if rule in held]


def check(
    name: str | type | None = None,
    *,
    plugin: Files = (),
    set: Mapping[str, Any] | None = None,
    rule: str | None = None,
    seed: int = 0,
) -> Findings:
    """Check a method, an agent or a dataset against the protocol, with a mock model.

    A method may also be a class. With no name, check all that the `plugin` files provide, or
    else all that are installed. `set` holds options, such as `{"ace.rounds": 1}`. A failure is
    returned, not raised.
    """
    chosen, broken = select(name, plugin)
    found = check_each(chosen, set or {}, rule, seed, strict=name is not None)
    return Findings(plugins=tuple(found), broken=broken)


def select(name: str | type | None, files: Files) -> tuple[list[Plugin], dict[str, str]]:
    """The plugins that a name stands for, and those of them that failed to load."""
    paths = [str(Path(f).resolve()) for f in ([files] if isinstance(files, str | Path) else files)]
    with _hushed():
        registry = Registry(paths)
    known = [each for kind in KINDS for each in registry.all(kind)]
    if name is None:
        broken = {key: why for key, why in registry.broken.items() if key in paths or not paths}
        return [each for each in known if each.origin in paths or not paths], broken
    if isinstance(name, type):
        bare = Plugin(kind="method", name=name.__name__.lower(), factory=name, origin="a class")
        return [next((each for each in known if each.factory is name), bare)], {}
    if named := [each for each in known if each.name == name]:
        return named, {}
    raise registry.missing("plugin", name, known)


def check_each(
    plugins: Collection[Plugin],
    options: Mapping[str, Any],
    rule: str | None,
    seed: int,
    *,
    strict: bool,
) -> Iterator[Checked]:
    """Unless `strict`, a plugin that lacks an option, a file or an extra is not checked."""
    if rule is not None and (rule := rule.upper()) not in RULES:
        raise unknown("rule", rule, RULES)
    if rule is not None and plugins and not any(rule in rules_for(p.kind) for p in plugins):
        raise UsageError(f"No check of this plugin covers {rule}. See `acebench verify`.")
    for key in options:
        if (scope := key.partition(".")[0]) not in map(_scope, plugins):
            raise unknown("--set scope", scope, {_scope(each) for each in plugins})
    for each in plugins:
        prefix = f"{_scope(each)}."
        values = {k.removeprefix(prefix): v for k, v in options.items() if k.startswith(prefix)}
        rules = [known for known in rules_for(each.kind) if rule in (None, known)]
        try:
            if rules:
                yield _check(each, values, rules, seed)
        except UsageError as error:
            if strict:
                raise
            yield Checked(kind=each.kind, name=each.name, status="not checked", notes=(str(error),))


def quick(plugin: Plugin, values: Mapping[str, Any]) -> Literal["passed", "inconclusive"]:
    """Try a method on a few fixed cases, and raise the first `Violation`."""
    checked = _check(plugin, values, rules_for(plugin.kind), None)
    if failures := [str(each) for each in checked.rules if each.status == "failed"]:
        rule, _, message = "\n".join(failures).partition(": ")
        raise Violation(rule, message)
    if checked.status == "passed":
        return "passed"
    reasons = "\n".join(checked.notes)
    variant = " ".join([plugin.name, *(f"{key}={value}" for key, value in values.items())])
    logger.warning("The check of method %r was inconclusive. %s", variant, reasons)
    return "inconclusive"


def _check(
    plugin: Plugin, values: Mapping[str, Any], rules: Collection[str], seed: int | None
) -> Checked:
    """Without a seed, nothing is drawn or shrunk."""
    tally = Tally(plugin, functools.partial(_command, plugin, values, seed or 0))
    with contextlib.closing(Elsewhere(plugin, values)) as elsewhere, _hushed():
        try:
            if plugin.kind == "dataset":
                datasets.DatasetTrial(plugin, values, elsewhere, tally).run(rules, seed or 0)
            else:
                Trial(Subject(plugin, values), elsewhere, tally, seed).run(rules)
        except (Violation, PluginError) as error:  # it could not even be set up
            tally.record("REPLAY-1", error)
            for rule in rules:
                tally.mark(rule, "skipped" if tally.failed else "inconclusive")
    # No plugin can break BASE-1, but a method's author should see every rule accounted for.
    return tally.checked(RULES if plugin.kind == "method" and len(rules) > 1 else rules)


def _command(plugin: Plugin, values: Mapping[str, Any], seed: int, rule: str) -> str | None:
    if (files := files_of(plugin)) is None:
        return None
    words = ["acebench", "check", plugin.name]
    for file in map(Path, files):
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        words += ["--plugin", str(shown)]
    for key, value in values.items():
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        words += ["--set", f"{_scope(plugin)}.{key}={'' if text is None else text}"]
    return shlex.join([*words, "--rule", rule, "--seed", str(seed)])


def _scope(plugin: Plugin) -> str:
    return plugin.name if plugin.kind == "method" else plugin.kind


def _hushed() -> contextlib.AbstractContextManager[object]:
    """What a plugin prints would be repeated hundreds of times, and would spoil `--json`."""
    return contextlib.redirect_stdout(io.StringIO())
