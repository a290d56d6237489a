"""The full check of any plugin, and the quick one before a run."""

import contextlib
import functools
import io
import logging
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from acebench.conformance.catalogue import PROPERTIES
from acebench.conformance.conditions import Conditions
from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.outcomes import Checked, Findings, Outcome, Recorder, lacks_a_package
from acebench.conformance.properties import datasets, scorers
from acebench.conformance.properties.replay import DOES_NOT_REPEAT
from acebench.conformance.runner import Runner
from acebench.errors import PluginError, UsageError, no_embedder, unknown
from acebench.execution.discovery import discovered
from acebench.execution.hosts import usual_placement
from acebench.execution.process import Processes
from acebench.keys import hide_keys
from acebench.loading.facts import KINDS, Kind
from acebench.loading.options import in_scope, split_scorer
from acebench.loading.registry import Plugin
from acebench.loading.sandbox_options import SandboxOptions
from acebench.rules import RULES, Violation

Files = str | Path | Iterable[str | Path]

_NOT_REPEATABLE = (
    "{!r} will run all the same. Its results are marked not repeatable, and cannot be verified or "
    "ranked. If it is interrupted, it starts again and its calls are paid for again."
)
_NO_GATEWAY = (
    "{!r} has its own model client, whose calls can be counted only when it runs in a "
    "separate process. Leave out --in-process."
)

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Prechecked:
    """A stateful method that is not `repeatable` still runs, and its results are marked."""

    status: Literal["passed", "inconclusive"]
    repeatable: bool = True


def rules_for(kind: Kind) -> list[str]:
    """The rules that a plugin of this kind is checked against."""
    if kind == "dataset":
        return list(datasets.RULES)
    if kind == "scorer":
        return ["SCORE-1"]
    held = {"REPLAY-1", *(each.rule for each in PROPERTIES[kind])}
    return [rule for rule in RULES if rule in held]


def check(
    name: str | type | None = None,
    *,
    plugin: Files = (),
    set: Mapping[str, Any] | None = None,
    rule: str | None = None,
    seed: int = 0,
    pass_env: str | Iterable[str] = (),
    python: str | Path | None = None,
    plugin_timeout: float | None = None,
) -> Findings:
    """Check a method, agent, dataset or scorer against the protocol. No real model is called.

    - `name` is the plugin's name, or a method's class. Without it, all plugins in the `plugin`
      files are checked, or else all that are installed.
    - `plugin` is a plugin file, or a list of them.
    - `set` holds options, such as `{"ace.rounds": 1}`.
    - `rule` is the one rule to check, such as `"LABEL-2"`.
    - `seed` chooses the random test cases.
    - `pass_env`, `python` and `plugin_timeout` are as for `run`.

    A failure is returned, not raised. The result has `ok`, `to_json()` and `plugins`, each of which
    has a `name`, a `status`, `notes` and the outcome of each of its `rules`.

    ```python
    findings = acebench.check("lessons", plugin="lessons.py")
    for outcome in findings.plugins[0].rules:
        print(outcome.rule, outcome.status, outcome.message)
    ```
    """
    chosen, broken = select(name, plugin, set, SandboxOptions.of(python, pass_env, plugin_timeout))
    found = check_each(chosen, set or {}, rule, seed, strict=name is not None)
    return Findings(plugins=tuple(found), broken=broken)


def select(
    name: str | type | None,
    files: Files,
    options: Mapping[str, Any] | None = None,
    sandbox_options: SandboxOptions | None = None,
) -> tuple[list[Plugin], dict[str, str]]:
    """The plugins that a name stands for, and those of them that failed to load."""
    paths = [str(Path(f).resolve()) for f in ([files] if isinstance(files, str | Path) else files)]
    with _without_stdout():
        registry = discovered(paths, sandbox_options)
    values = {key.removeprefix("dataset."): value for key, value in (options or {}).items()}
    known = [registry.with_scorer(each, values) for kind in KINDS for each in registry.all(kind)]
    if name is None:
        broken = {key: why for key, why in registry.broken.items() if key in paths or not paths}
        return [each for each in known if each.origin in paths or not paths], broken
    if isinstance(name, type):
        bare = Plugin.of("method", name.__name__.lower(), name, origin="a class")
        return [registry.of_class(name) or bare], {}
    if named := [each for each in known if each.name == name]:
        # A dataset that is called `math` means itself, and not the scorer of that name.
        return [
            each for each in named if each.kind != "scorer" or not each.first_party
        ] or named, {}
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
        raise UsageError(
            f"{rule} is not checked for this kind of plugin. `acebench verify` checks it in a run."
        )
    scopes = {each.scope for each in plugins}
    if any(each.facts.takes_scorer for each in plugins):
        scopes.add("scorer")
    for key in options:
        if (scope := key.partition(".")[0]) not in scopes:
            raise unknown("--set scope", scope, scopes)
    for each in plugins:
        values = in_scope(options, each.scope)
        if len(plugins) > 1 and not each.scorer:  # then a scorer's options are for another
            values, _ = split_scorer(values)
        rules = [known for known in rules_for(each.kind) if rule in (None, known)]
        try:
            if rules:
                yield check_rules(each, values, rules, seed, _usual_conditions(each))
        except UsageError as error:
            if strict:
                raise
            yield Checked(kind=each.kind, name=each.name, status="not checked", notes=(str(error),))


def quick(plugin: Plugin, values: Mapping[str, Any], conditions: Conditions) -> Prechecked:
    """Try a method or an agent on a few fixed cases, and raise if it breaks a rule."""
    checked = check_rules(plugin, values, rules_for(plugin.kind), None, conditions)
    variant = " ".join(
        [plugin.name, *(f"{key}={value}" for key, value in hide_keys(values).items())]
    )
    failures = [each for each in checked.rules if each.status == "failed"]
    if plugin.facts.stateful and failures and all(map(_is_unrepeatable, failures)):
        logger.warning("%s\n%s", failures[0], _NOT_REPEATABLE.format(variant))
        return Prechecked(status="inconclusive", repeatable=False)
    if failures:
        rule, _, message = "\n".join(map(str, failures)).partition(": ")
        raise Violation(rule, message)
    if checked.status == "passed":
        return Prechecked(status="passed")
    notes = "\n".join(checked.notes)
    if lacks_a_package(checked.notes):
        raise UsageError(notes)
    logger.warning("The check of %s %r was inconclusive. %s", plugin.kind, variant, notes)
    return Prechecked(status="inconclusive")


def _is_unrepeatable(failure: Outcome) -> bool:
    return DOES_NOT_REPEAT in failure.message.partition("\n")[0]


def _usual_conditions(plugin: Plugin) -> Conditions:
    """A method or an agent is checked where a run by its name would put it."""
    if plugin.kind in ("dataset", "scorer"):
        return Conditions(placement="unpinned")
    return Conditions(placement=usual_placement(plugin, by_name=plugin.source is not None))


def check_rules(
    plugin: Plugin,
    values: Mapping[str, Any],
    rules: Collection[str],
    seed: int | None,
    conditions: Conditions,
) -> Checked:
    """Without a seed, nothing is drawn or shrunk."""
    recorder = Recorder(plugin, functools.partial(_command, plugin, values, seed or 0))
    with Processes() as processes, _without_stdout():
        try:
            if plugin.kind == "dataset":
                datasets.DatasetRunner(plugin, values, processes, recorder).run(rules, seed or 0)
            elif plugin.kind == "scorer":
                scorers.check_scorer(plugin, values, recorder)
            else:
                subject = PluginUnderCheck(plugin, values, conditions, processes)
                Runner(subject, recorder, rules, seed).run()
                if subject.used_gateway and conditions.placement == "pinned":
                    raise UsageError(_NO_GATEWAY.format(plugin.name))
                if subject.needs_embedder and not conditions.embedder:
                    raise no_embedder(f"Method {plugin.name!r}")
        except (Violation, PluginError) as error:  # it could not even be set up
            recorder.record("REPLAY-1", error, always=True)
            for rule in rules:
                recorder.mark(rule, "skipped" if recorder.failed else "inconclusive")
    # No plugin can break BASE-1, but a method's author should see every rule accounted for.
    return recorder.checked(RULES if plugin.kind == "method" and len(rules) > 1 else rules)


def _command(plugin: Plugin, values: Mapping[str, Any], seed: int, rule: str) -> str | None:
    if plugin.source is None:
        return None
    words = ["acebench", "check", plugin.name]
    for file in map(Path, plugin.files):
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
        words += ["--plugin", str(shown)]
    options = plugin.sandbox_options
    words += ["--python", options.python] if options.python else []
    words += (word for name in options.pass_env for word in ("--pass-env", name))
    for key, value in hide_keys(values).items():
        text = (
            ",".join(map(str, value))
            if isinstance(value, list | tuple | set | frozenset)
            else value
        )
        words += ["--set", f"{plugin.scope}.{key}={'' if text is None else text}"]
    return shlex.join([*words, "--rule", rule, "--seed", str(seed)])


def _without_stdout() -> contextlib.AbstractContextManager[object]:
    """What a plugin prints would be repeated hundreds of times, and would spoil `--json`."""
    return contextlib.redirect_stdout(io.StringIO())
