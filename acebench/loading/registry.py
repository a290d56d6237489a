"""Finding plugins: installed ones by entry point, and files named with `--plugin`."""

import functools
import importlib.machinery
import importlib.metadata
import inspect
import logging
import os
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import attrs
import pluggy

from acebench import hookspecs
from acebench.canonical import digest
from acebench.errors import UsageError, unknown
from acebench.hookspecs import Factory
from acebench.loading import fingerprint
from acebench.loading.baseline import Baseline
from acebench.loading.ceiling import Ceiling
from acebench.loading.options import REQUIRED, all_values, build, defaults_of, raw_defaults
from acebench.loading.traits import validate_scorer

Kind = Literal["method", "agent", "dataset", "scorer"]
KINDS: tuple[Kind, ...] = ("method", "agent", "dataset", "scorer")

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Plugin:
    """`origin` is the distribution's name, or the file's path.

    `source` is how another process finds it: that path, or an entry point's value. It is None for
    a class that was passed in. A dataset has the `scorer` that its options name, if it takes one.
    """

    kind: Kind
    name: str
    factory: Factory
    origin: str
    source: str | None = None
    scorer: "Plugin | None" = None

    @property
    def first_party(self) -> bool:
        return self.origin == "acebench"

    @property
    def files(self) -> list[str]:
        """What `--plugin` must name for a command to find it."""
        own = [self.origin] if self.source == self.origin else []
        return list(dict.fromkeys([*own, *(self.scorer.files if self.scorer else ())]))

    @property
    def address(self) -> list[Any]:
        """The arguments with which `load_plugin` finds it in another process."""
        return [self.kind, self.name, self.source, self.scorer and self.scorer.address]

    @property
    def summary(self) -> str:
        return inspect.cleandoc(self.factory.__doc__ or "").partition("\n")[0]

    def build(self, values: Mapping[str, Any]) -> Any:
        """An agent, a dataset or a scorer."""
        built = build(self.factory, f"{self.kind}.", values)
        if self.kind == "scorer":
            validate_scorer(self.name, built)
        if self.scorer:
            built.use_scorer(self.scorer.build({}))
        return built

    def class_digest(self, values: Mapping[str, Any], recorded: str = "") -> str:
        """Of an agent or dataset: not of its whole file, which may hold a method being edited.

        An agent's prompt files are part of it (AGENT-1). A dataset's files show in its samples.
        If a run has `recorded` the digest that release 0.1.0 gave this code, that one is kept.
        """
        code = ""
        if not self.first_party:
            old = fingerprint.definition_digest(self.factory, portable=False)
            code = old if recorded.startswith(old) else fingerprint.definition_digest(self.factory)
        code += self.scorer.class_digest({}) if self.scorer else ""
        options = all_values(self.factory, f"{self.kind}.", values).values()
        files = [each for each in options if isinstance(each, Path) and each.is_file()]
        return code + fingerprint.files_digest(files) if files and self.kind == "agent" else code

    def code_digest(self) -> str:
        """Of a method: it changes when its code or prompts do. The core's own have none."""
        if self.source == "":
            return ""
        if self.first_party:
            return fingerprint.first_party_digest(self.factory)
        return fingerprint.code_digest(self.factory)


class Packed(str):
    """The path of a plugin file from a pack.

    Its methods and agents replace a third party's of the same name. Its datasets and scorers
    replace nothing, since they are what an entry is measured by.
    """


class Registry:
    """`broken` maps each plugin that failed to load to the reason."""

    def __init__(self, files: Sequence[str | Path] = (), *, only: str | None = None) -> None:
        """Of the installed plugins, it loads all or `only` the entry point with this value."""
        self._plugins: dict[tuple[Kind, str], Plugin] = {}
        self.broken: dict[str, str] = {}
        self._packed = {str(Path(each).resolve()) for each in files if isinstance(each, Packed)}
        for name, core in (("baseline", Baseline), ("ceiling", Ceiling)):
            self.add(Plugin(kind="method", name=name, factory=core, origin="acebench", source=""))
        for point in importlib.metadata.entry_points(group="acebench") if only != "" else ():
            if only in (None, point.value):
                self._load(point.value, point.dist.name if point.dist else point.value, point.load)
        for file in dict.fromkeys(Path(each).resolve() for each in files):
            if not file.is_file():
                raise UsageError(f"There is no plugin file {file}.")
            self._load(str(file), str(file), functools.partial(_import, file))

    def add(self, plugin: Plugin) -> None:
        first = self._plugins.setdefault((plugin.kind, plugin.name), plugin)
        if plugin.origin in self._packed and plugin.kind in ("dataset", "scorer"):
            return
        if plugin.origin in self._packed and not first.first_party:
            self._plugins[plugin.kind, plugin.name] = plugin
        elif first.factory is not plugin.factory:
            raise UsageError(
                f"Two plugins provide the {plugin.kind} {plugin.name!r}: {first.origin} and "
                f"{plugin.origin}. Rename or remove one."
            )

    def all(self, kind: Kind) -> list[Plugin]:
        return [plugin for key, plugin in sorted(self._plugins.items()) if key[0] == kind]

    def get(self, kind: Kind, name: str) -> Plugin:
        if (kind, name) not in self._plugins:
            raise self.missing(kind, name, self.all(kind))
        return self._plugins[kind, name]

    def with_scorer(self, plugin: Plugin, values: Mapping[str, Any]) -> Plugin:
        """The dataset, with the scorer that these options name. Any other plugin is unchanged."""
        if plugin.kind != "dataset" or not hasattr(plugin.factory, "use_scorer"):
            return plugin
        name = values.get("scorer", defaults_of(plugin.factory).get("scorer"))
        return attrs.evolve(plugin, scorer=self.get("scorer", str(name))) if name else plugin

    def missing(self, what: str, name: str, known: Iterable[Plugin]) -> UsageError:
        error = unknown(what, name, {plugin.name for plugin in known})
        if self.broken:
            return UsageError(f"{error} Failed to load: {', '.join(self.broken)}.")
        return UsageError(f"{error} A plugin in a file needs --plugin FILE.py.")

    def _load(self, name: str, origin: str, load: Callable[[], Any]) -> None:
        manager = pluggy.PluginManager("acebench")
        manager.add_hookspecs(hookspecs)
        try:
            manager.register(_with_a_key_if_needed(load), name)
            manager.check_pending()
            offers: dict[Kind, list[Mapping[str, Factory]]] = {
                kind: getattr(manager.hook, f"acebench_{kind}s")() for kind in KINDS
            }
            plugins = [
                Plugin(kind=kind, name=key, factory=factory, origin=origin, source=name)
                for kind, mappings in offers.items()
                for mapping in mappings
                for key, factory in mapping.items()
            ]
        except pluggy.PluginValidationError as error:
            raise UsageError(f"Plugin {name} has a bad hook ({error}). {_HOOKS}") from None
        except Exception as error:
            self.broken[name] = _reason(error)
            logger.warning("Plugin %s failed to load: %s", name, self.broken[name])
            return
        if not plugins:
            raise UsageError(f"Plugin {name} registers nothing. {_HOOKS}")
        for plugin in plugins:
            if not re.fullmatch(r"\w[\w-]*", str(plugin.name)) or plugin.name in RESERVED:
                raise UsageError(
                    f"Plugin {name} cannot name a {plugin.kind} {plugin.name!r}. Use letters, "
                    f"digits, - and _, and none of these names: {', '.join(RESERVED)}."
                )
            if not inspect.isclass(plugin.factory) and not inspect.isfunction(plugin.factory):
                raise UsageError(
                    f"Plugin {name} must register {plugin.name!r} as a class, not as an instance "
                    "or a partial. For other defaults, write a subclass."
                )
            if plugin.kind == "scorer" and _needs_arguments(plugin.factory):
                raise UsageError(
                    f"Plugin {name} must register the scorer {plugin.name!r} as a class that is "
                    "made with no arguments, and has score(self, sample, answer)."
                )
            self.add(plugin)


def load_plugin(kind: Kind, name: str, source: str, scorer: list[Any] | None = None) -> Plugin:
    """One plugin by its `source`, without importing the others."""
    registry = Registry([source], only="") if os.path.isabs(source) else Registry(only=source)
    if registry.broken:
        raise UsageError(f"Plugin {source} failed to load: {registry.broken[source]}")
    return attrs.evolve(registry.get(kind, name), scorer=load_plugin(*scorer) if scorer else None)


_NEIGHBOURS: dict[str, tuple[Path, str]] = {}  # by name: the folder and digest when last loaded
PLUGIN_FOLDERS: set[str] = set()  # those that are on `sys.path` only for a plugin file's sake
RESERVED = ("dataset", "agent", "model", "probe")  # the other scopes of --set
_HOOKS = (
    "The hooks are acebench_methods, acebench_agents, acebench_datasets and acebench_scorers, "
    "each marked with @acebench.hookimpl."
)


def _needs_arguments(factory: Factory) -> bool:
    return any(default is REQUIRED for default in raw_defaults(factory).values())


def _import(path: Path) -> types.ModuleType:
    """Always from source: cached bytecode can miss an edit made within the same second."""
    module = types.ModuleType(f"{path.stem}_{digest(str(path))}")
    module.__file__ = str(path)
    loader = importlib.machinery.SourceFileLoader(module.__name__, str(path))
    module.__spec__ = importlib.machinery.ModuleSpec(module.__name__, loader, origin=str(path))
    sys.modules[module.__name__] = module
    _expose_neighbours(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _expose_neighbours(path: Path) -> None:
    """Like a script, a plugin file may import what is beside it, and gets it as it is now."""
    parts: dict[str, list[Path]] = {}
    for file in fingerprint.with_neighbours(path)[1:]:
        name = file.relative_to(path.parent).parts[0].removesuffix(".py")
        parts.setdefault(name, []).append(file)
    # Texts count for every module, since any of them may have read one on import.
    everything = [file for files in parts.values() for file in files]
    now = path.parent, fingerprint.files_digest(everything)
    for name in parts:
        if (before := _NEIGHBOURS.setdefault(name, now)) != now:
            _NEIGHBOURS[name] = now
            for module in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[module]
            if before[0] != path.parent and str(before[0]) in sys.path[1:]:
                sys.path.remove(str(before[0]))
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
        PLUGIN_FOLDERS.add(str(path.parent))
    importlib.invalidate_caches()


def _with_a_key_if_needed(load: Callable[[], Any]) -> Any:
    """A module may make an OpenAI client on import. In its own process, that gets a token."""
    try:
        return load()
    except Exception as error:
        if "OPENAI_API_KEY" in os.environ or "OPENAI_API_KEY" not in str(error):
            raise
    os.environ["OPENAI_API_KEY"] = "unused"
    try:
        return load()
    finally:
        os.environ.pop("OPENAI_API_KEY", None)


def _reason(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = isinstance(error, SyntaxError) or frame.filename.startswith("<")
    place = "" if ours else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
