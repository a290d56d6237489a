"""From the names that a user gives to methods, a dataset and an agent."""

import contextlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import plain
from acebench.errors import UsageError
from acebench.execution.agents import AgentSpec, RemoteAgent, with_inputs
from acebench.execution.discovery import discovered
from acebench.execution.hosts import Placement, usual_placement
from acebench.execution.process import Processes
from acebench.execution.sandbox import Sandbox, sandbox_for
from acebench.experiment.cells import MethodConfig
from acebench.experiment.options import Options
from acebench.loading.facts import Chosen
from acebench.loading.inputs import Withheld
from acebench.loading.options import options_of, split_scorer
from acebench.loading.parts import MIX, for_part, of_part, parts_in
from acebench.loading.registry import Plugin, Registry
from acebench.loading.traits import DatasetTraits, agent_traits, dataset_traits, is_interactive
from acebench.runlog.config import BASELINE, CEILING, Component
from acebench.runlog.records import Interface


@attrs.frozen(kw_only=True)
class PlannedAgent:
    """`values` are its options. Only one that runs in its own processes has a `spec`."""

    plugin: Plugin
    values: dict[str, Any]
    placement: Placement
    sandbox: Sandbox | None
    spec: AgentSpec | None
    built: Any
    component: Component


def registry_for(options: Options) -> Registry:
    """Under `--in-process`, every plugin is imported here, where a debugger can reach it."""
    find = Registry if options.in_process else discovered
    return find(options.plugin, options.sandbox_options)


def methods(registry: Registry, options: Options) -> dict[str, MethodConfig]:
    """By name, the baseline first. From Python, a method may be a class or an instance."""
    found: dict[str, MethodConfig] = {}
    for given in (BASELINE, *options.method, *([CEILING] if options.ceiling else [])):
        values = {}
        if isinstance(given, str):
            plugin = registry.get("method", given)
        else:
            plugin = _plugin_of(registry, given)
            if not inspect.isclass(given):
                values = _values(given)
        method = MethodConfig(
            plugin=plugin,
            values=values | options.scope(plugin.name),
            placement=_placement(plugin, options, by_name=isinstance(given, str)),
        )
        first = found.setdefault(plugin.name, method)
        if (first.plugin, first.values) != (method.plugin, method.values):
            raise UsageError(f"Two methods are named {plugin.name!r}. To vary options, use sweep.")
    return found


def method_names(options: Options) -> list[str]:
    """The names of the methods asked for, also of those given as a class or an instance."""
    return [
        given if isinstance(given, str) else _plugin_of(registry_for(options), given).name
        for given in options.method
    ]


def _placement(plugin: Plugin, options: Options, *, by_name: bool) -> Placement:
    placement = usual_placement(plugin, by_name=by_name)
    if placement == "own process" and options.in_process:
        if plugin.facts.stateful:
            raise UsageError(
                f"{plugin.name!r} is stateful, so it needs a process with a folder of its own. "
                "Leave out --in-process: what it prints, and its traceback, still reach you."
            )
        return "pinned"
    return placement


def _plugin_of(registry: Registry, method: object) -> Plugin:
    factory = method if inspect.isclass(method) else type(method)
    if registered := registry.of_class(factory):
        return registered
    name = factory.__name__.lower()
    registry.add(Plugin.of("method", name, factory, origin=factory.__module__))
    return registry.get("method", name)


def _values(method: object) -> dict[str, Any]:
    """An instance's options. Defaults are left out, so that `seed` still follows the cell's."""
    values = {}
    for name, option in options_of(type(method)).items():
        if not hasattr(method, name):
            raise UsageError(f"Cannot read the option {name!r} from {method!r}. Pass its class.")
        if getattr(method, name) != option.default:
            values[name] = getattr(method, name)
    return values


def dataset(registry: Registry, options: Options) -> tuple[Plugin, dict[str, Any]]:
    """With its options. It is imported by the time that this returns."""
    name, values = dataset_choice(registry, options)
    plugin = registry.with_scorer(registry.get("dataset", name), values)
    for part in (plugin, *plugin.inner):
        part.load()
    return plugin, values


def with_scorer_to_set(registry: Registry, plugin: Plugin, values: dict[str, Any]) -> Plugin:
    """With the scorer that the dataset would choose, if options are given for one with no name."""
    if plugin.parts:
        parts = {
            name: with_scorer_to_set(registry, part, of_part(name, values))
            for name, part in plugin.parts.items()
        }
        return attrs.evolve(plugin, parts=parts)
    own, for_scorer = split_scorer(values)
    if plugin.scorer or not for_scorer or not plugin.facts.takes_scorer:
        return plugin
    with contextlib.closing(dataset_traits(plugin.name, plugin.build(own))) as traits:
        return registry.with_scorer(plugin, traits.chosen_options())


def with_chosen(registry: Registry, dataset: Component, traits: DatasetTraits) -> Component:
    """With the options that the dataset chose for itself on loading, such as its scorer."""
    options = dataset.options | plain(traits.chosen_options())
    plugin = registry.with_scorer(registry.get("dataset", dataset.name), options)
    options = plugin.defaults | options
    for name, part in plugin.parts.items():
        versions = {"version": part.version, "scorer_version": part.scorer_version}
        options["parts"] = options["parts"] | {name: options["parts"][name] | versions}
    return attrs.evolve(dataset, options=options, scorer_version=plugin.scorer_version)


def dataset_choice(registry: Registry, options: Options) -> tuple[str, dict[str, Any]]:
    """The plugin's name and its options."""
    values = options.scope("dataset")
    if options.dataset != MIX or "parts" not in values:
        return _plugin_or_file(registry, options.dataset, values)
    parts = {}
    for name, part in parts_in(values).items():
        plugin, its_values = _plugin_or_file(registry, part.dataset, of_part(name, values))
        parts[name] = attrs.asdict(attrs.evolve(part, dataset=plugin))
        values |= for_part(name, its_values)
    return MIX, values | {"parts": parts}


def _plugin_or_file(
    registry: Registry, name: str, values: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    named = any(plugin.name == name for plugin in registry.all("dataset"))
    if not named and (not re.fullmatch(r"[\w-]+", name) or Path(name).exists()):
        return "files", {"path": name} | values
    return name, values


def agent(
    registry: Registry,
    options: Options,
    dataset: DatasetTraits,
    processes: Processes,
    withheld: Withheld,
    clock: int,
    interface: Callable[[], Interface],
) -> PlannedAgent:
    def usual() -> str:
        return dataset.agent or ("tools" if interface().tools else "react")

    plugin, values = registry.get("agent", options.agent or usual()), options.scope("agent")
    placement = _placement(plugin, options, by_name=True)
    sandbox = None if plugin.first_party else sandbox_for(plugin, values, withheld)
    spec = None
    if sandbox and placement == "own process":
        spec = AgentSpec(address=plugin.address, sandbox=sandbox, values=values, clock=clock)
        built = RemoteAgent(processes, spec, options.concurrency)
        chosen = built.chosen
    else:
        built, chosen = plugin.build(values), plugin.choose(values)
        agent_traits(plugin.name, built)
    if is_interactive(built) != dataset.interactive:
        kind = "an interactive" if dataset.interactive else "a single-turn"
        raise UsageError(
            f"{options.dataset} needs {kind} agent, such as {usual()}, not {plugin.name}."
        )
    if sandbox:
        chosen = with_inputs(chosen, plugin, sandbox)
    return PlannedAgent(
        plugin=plugin,
        values=values,
        placement=placement,
        sandbox=sandbox,
        spec=spec,
        built=built,
        component=component(plugin, chosen),
    )


def component(plugin: Plugin, chosen: Chosen) -> Component:
    return Component(
        name=plugin.name, options=chosen.every, code=chosen.code, version=plugin.version
    )
