"""From the names that a user gives to methods, a dataset and an agent."""

import inspect
import re
from pathlib import Path
from typing import Any

from acebench.canonical import plain
from acebench.errors import UsageError
from acebench.execution.hosts import Placement, usual_placement
from acebench.experiment.cells import MethodConfig
from acebench.experiment.options import Options
from acebench.loading.options import all_values, options_of
from acebench.loading.registry import Plugin, Registry
from acebench.loading.traits import DatasetTraits, is_interactive, is_stateful, validate_agent
from acebench.loading.versions import version_in
from acebench.runlog.config import BASELINE, CEILING, Component, Experiment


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
        given if isinstance(given, str) else _plugin_of(Registry(options.plugin), given).name
        for given in options.method
    ]


def _placement(plugin: Plugin, options: Options, *, by_name: bool) -> Placement:
    placement = usual_placement(plugin, by_name=by_name)
    if placement == "own process" and options.in_process:
        if is_stateful(plugin.factory):
            raise UsageError(
                f"{plugin.name!r} is stateful, so it needs a process with a folder of its own. "
                "Leave out --in-process: what it prints, and its traceback, still reach you."
            )
        return "pinned"
    return placement


def _plugin_of(registry: Registry, method: object) -> Plugin:
    factory = method if inspect.isclass(method) else type(method)
    for plugin in registry.all("method"):
        if plugin.factory is factory:
            return plugin
    name = factory.__name__.lower()
    registry.add(Plugin(kind="method", name=name, factory=factory, origin=factory.__module__))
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


def dataset(
    registry: Registry, options: Options, begun: Experiment | None
) -> tuple[Any, Component]:
    """`begun` is the experiment that is being resumed."""
    name, values = dataset_choice(registry, options)
    plugin = registry.with_scorer(registry.get("dataset", name), values)
    return _component(plugin, values, begun.dataset if begun else None)


def dataset_choice(registry: Registry, options: Options) -> tuple[str, dict[str, Any]]:
    """The plugin's name and its options."""
    name, values = options.dataset, options.scope("dataset")
    named = any(plugin.name == name for plugin in registry.all("dataset"))
    if not named and (not re.fullmatch(r"[\w-]+", name) or Path(name).exists()):
        return "files", {"path": name} | values
    return name, values


def agent(
    registry: Registry, options: Options, dataset: DatasetTraits, begun: Experiment | None
) -> tuple[Any, Component]:
    plugin = registry.get("agent", options.agent or dataset.agent)
    built, component = _component(plugin, options.scope("agent"), begun.agent if begun else None)
    validate_agent(plugin.name, built)
    if is_interactive(built) != dataset.interactive:
        kind = "an interactive" if dataset.interactive else "a single-turn"
        raise UsageError(
            f"{options.dataset} needs {kind} agent, such as {dataset.agent}, not {plugin.name}."
        )
    return built, component


def _component(
    plugin: Plugin, values: dict[str, Any], begun: Component | None
) -> tuple[Any, Component]:
    scope = f"{plugin.kind}."
    values = (version_in(begun, plugin) if begun else {}) | values
    built = plugin.build(values)
    options = plain(all_values(plugin.factory, scope, values))
    code = plugin.class_digest(values, begun.code if begun else "")
    return built, Component(name=plugin.name, options=options, code=code)
