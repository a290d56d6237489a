"""From the names that a user gives to methods, a dataset and an agent."""

import inspect
import re
from pathlib import Path
from typing import Any

from acebench.canonical import plain
from acebench.errors import UsageError
from acebench.experiment.cells import Variant
from acebench.experiment.options import Options
from acebench.loading.fingerprint import files_digest
from acebench.loading.options import build, convert, options_of
from acebench.loading.registry import Plugin, Registry
from acebench.runlog.config import BASELINE, Component


def methods(registry: Registry, options: Options) -> dict[str, Variant]:
    """By name, the baseline first. From Python, a method may be a class or an instance."""
    found: dict[str, Variant] = {}
    for given in (BASELINE, *options.method):
        values = {}
        if isinstance(given, str):
            plugin = registry.get("method", given)
        else:
            plugin = _plugin_of(registry, given if inspect.isclass(given) else type(given))
            if not inspect.isclass(given):
                values = _values(given)
        variant = Variant(plugin=plugin, values=values | options.scope(plugin.name))
        if found.setdefault(plugin.name, variant) != variant:
            raise UsageError(f"Two methods are named {plugin.name!r}. To vary options, use sweep.")
    return found


def _plugin_of(registry: Registry, factory: type) -> Plugin:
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


def dataset(registry: Registry, options: Options) -> tuple[Any, Component]:
    name, values = options.dataset, options.scope("dataset")
    named = any(plugin.name == name for plugin in registry.all("dataset"))
    if not named and (not re.fullmatch(r"[\w-]+", name) or Path(name).exists()):
        name, values = "files", {"path": name} | values
    return _component(registry.get("dataset", name), values)


def agent(registry: Registry, options: Options, dataset: Any) -> tuple[Any, Component]:
    interactive = hasattr(dataset, "open")
    usual = getattr(dataset, "agent", "react" if interactive else "direct")
    built, part = _component(registry.get("agent", options.agent or usual), options.scope("agent"))
    if getattr(built, "interactive", False) != interactive:
        kind = "an interactive" if interactive else "a single-turn"
        raise UsageError(f"{options.dataset} needs {kind} agent, such as {usual}, not {part.name}.")
    return built, part


def _component(plugin: Plugin, values: dict[str, Any]) -> tuple[Any, Component]:
    scope = f"{plugin.kind}."
    built = build(plugin.factory, scope, values)
    defaults = {name: option.default for name, option in options_of(plugin.factory).items()}
    options, code = defaults | convert(plugin.factory, scope, values), plugin.class_digest()
    # An agent's prompt file is part of it (AGENT-1). A dataset's files show in its samples.
    files = [each for each in options.values() if isinstance(each, Path) and each.is_file()]
    if files and plugin.kind == "agent":
        code += files_digest(files)
    return built, Component(name=plugin.name, options=plain(options), code=code)
