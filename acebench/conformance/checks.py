"""The ways in: the full check of any plugin, and the quick one before a run."""

import contextlib
import io
import logging
import os
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from acebench.conformance import datasets
from acebench.conformance.elsewhere import Elsewhere
from acebench.conformance.findings import Checked, Findings, Tally
from acebench.conformance.properties import PROPERTIES, Trial
from acebench.conformance.subject import Subject
from acebench.errors import PluginError, UsageError, unknown
from acebench.registry import KINDS, Kind, Plugin, Registry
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
    name: str | None = None,
    *,
    plugin: Files = (),
    set: Mapping[str, Any] | None = None,
    rule: str | None = None,
    seed: int = 0,
) -> Findings:
    """Check a method, an agent or a dataset against the protocol, with a mock model.

    With no name, check all that the `plugin` files provide, or else all that are installed.
    `set` holds options, such as `{"ace.rounds": 1}`. A failure is returned, not raised.
    """
    chosen, broken = select(name, plugin)
    found = check_each(chosen, plugin, set or {}, rule, seed, strict=name is not None)
    return Findings(plugins=tuple(found), broken=broken)


def select(name: str | None, files: Files) -> tuple[list[Plugin], dict[str, str]]:
    """The plugins that a name stands for, and those of them that failed to load."""
    paths = [str(Path(each).resolve()) for each in _listed(files)]
    with _hushed():
        registry = Registry(paths)
    known = [each for kind in KINDS for each in registry.all(kind)]
    if name is None:
        broken = {key: why for key, why in registry.broken.items() if key in paths or not paths}
        return [each for each in known if each.origin in paths or not paths], broken
    if named := [each for each in known if each.name == name]:
        return named, {}
    failed = f" Failed to load: {', '.join(registry.broken)}." if registry.broken else ""
    raise UsageError(f"{unknown('plugin', name, {each.name for each in known})}{failed}")


def check_each(
    plugins: Collection[Plugin],
    files: Files,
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
                yield _check(each, values, rules, seed, _command(each, files, values, seed))
        except UsageError as error:
            if strict:
                raise
            yield Checked(kind=each.kind, name=each.name, status="not checked", notes=(str(error),))


def quick(plugin: Plugin, values: Mapping[str, Any]) -> Literal["passed", "inconclusive"]:
    """Try a method on a few fixed cases, and raise the first `Violation`."""
    command = _command(plugin, [plugin.origin] if Path(plugin.origin).is_file() else [], values, 0)
    checked = _check(plugin, values, rules_for(plugin.kind), None, command)
    if failures := [each for each in checked.rules if each.status == "failed"]:
        first, *others = failures
        also = f"\n  It also breaks {', '.join(each.rule for each in others)}." if others else ""
        raise Violation(first.rule, f"{first.message}{also}\n  Reproduce: {first.reproduce}")
    if checked.status == "passed":
        return "passed"
    reason = "\n".join(checked.notes[-1:])
    logger.warning("The check of method %r was inconclusive. %s", plugin.name, reason)
    return "inconclusive"


def _check(
    plugin: Plugin,
    values: Mapping[str, Any],
    rules: Collection[str],
    seed: int | None,
    command: Callable[[str], str],
) -> Checked:
    tally = Tally(plugin, command)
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
    return tally.checked(rules)


def _command(
    plugin: Plugin, files: Files, values: Mapping[str, Any], seed: int
) -> Callable[[str], str]:
    words = ["acebench", "check", plugin.name]
    for file in _listed(files):
        words += ["--plugin", os.fspath(file)]
    for key, value in values.items():
        words += ["--set", f"{_scope(plugin)}.{key}={'' if value is None else value}"]
    return lambda rule: shlex.join([*words, "--rule", rule, "--seed", str(seed)])


def _scope(plugin: Plugin) -> str:
    return plugin.name if plugin.kind == "method" else plugin.kind


def _listed(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | Path) else list(files)


def _hushed() -> contextlib.AbstractContextManager[object]:
    """What a plugin prints would be repeated hundreds of times, and would spoil `--json`."""
    return contextlib.redirect_stdout(io.StringIO())
