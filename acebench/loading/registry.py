"""Finding plugins: installed ones by entry point, and files named with `--plugin`."""

import functools
import importlib.metadata
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import attrs

from acebench.errors import UsageError, unknown
from acebench.hookspecs import Factory
from acebench.loading import fingerprint
from acebench.loading.baseline import Baseline
from acebench.loading.ceiling import Ceiling
from acebench.loading.facts import Chosen, Facts, Kind, definition_of, facts_of, recorded
from acebench.loading.importing import BadPlugin, Offers, offers_of, why_broken
from acebench.loading.options import REQUIRED, SCORER, all_values, build, convert, split_scorer
from acebench.loading.parts import MIX, bare, for_part, of_part, parts_in
from acebench.loading.sandbox_options import Packed, SandboxOptions
from acebench.loading.traits import validate_scorer
from acebench.loading.vote import Vote

PluginFile = str | os.PathLike[str]
Described = dict[tuple[Kind, str], Facts]
# What a source offers, found without importing it here. None asks for it to be imported.
Discover = Callable[[str, SandboxOptions], Described | None]

_CORE = {"baseline": Baseline, "ceiling": Ceiling, "vote": Vote}

_MIX_SOURCE = "acebench.protocol.mix"

logger = logging.getLogger("acebench")


class Broken(Exception):
    """A plugin failed to load. The message says why."""


@attrs.frozen(kw_only=True)
class Plugin:
    """`origin` is the distribution's name, or the file's path.

    `source` is how another process finds it: that path, or an entry point's value. It is None for
    a class that was passed in. `siblings` are all that its source registers. A dataset has the
    `scorer` that its options name, if it takes one, and a mix has its `parts`.

    A plugin that was `described` in a sandbox is not imported here until `factory` is asked for.
    """

    kind: Kind
    name: str
    origin: str
    load: Callable[[], Factory] = attrs.field(eq=False)
    source: str | None = None
    scorer: "Plugin | None" = None
    parts: "Mapping[str, Plugin]" = attrs.field(factory=dict, hash=False)
    siblings: tuple[tuple[Kind, str], ...] = ()
    described: Facts | None = attrs.field(default=None, eq=False)
    sandbox_options: SandboxOptions = attrs.Factory(SandboxOptions)

    @classmethod
    def of(cls, kind: Kind, name: str, factory: Factory, **fields: Any) -> Self:
        return cls(kind=kind, name=name, load=lambda: factory, **fields)

    @property
    def factory(self) -> Factory:
        return self.load()

    @functools.cached_property
    def facts(self) -> Facts:
        if self.described:
            return self.described
        if self.source == "":  # the core's own have no code to digest
            return facts_of(self.factory)
        return facts_of(self.factory, self.kind, first_party=self.first_party)

    @property
    def definition(self) -> str:
        return self.described.definition if self.described else definition_of(self.factory)

    @property
    def first_party(self) -> bool:
        return self.origin == "acebench"

    @property
    def is_all_first_party(self) -> bool:
        return self.first_party and all(part.first_party for part in self.parts.values())

    @property
    def scope(self) -> str:
        """What `--set` writes before the names of its options."""
        return self.name if self.kind == "method" else self.kind

    @property
    def version(self) -> int:
        """A built-in plugin declares this on its class. A third party's has a digest instead."""
        return getattr(self.factory, "version", 1) if self.first_party else 1

    @property
    def scorer_version(self) -> int:
        return self.scorer.version if self.scorer else 1

    @property
    def defaults(self) -> dict[str, Any]:
        """Its own, and those of its scorer or its parts."""
        defaults = self.facts.defaults | (
            _scoped(self.scorer.facts.defaults) if self.scorer else {}
        )
        for name, part in self.parts.items():
            defaults |= for_part(name, part.defaults)
        return defaults

    @property
    def inner(self) -> list["Plugin"]:
        """Its scorer, or its parts with theirs."""
        children = filter(None, [self.scorer, *self.parts.values()])
        return [plugin for child in children for plugin in (child, *child.inner)]

    @property
    def files(self) -> list[str]:
        """What `--plugin` must name for a command to find it."""
        plugins = [self, *self.inner]
        return list(dict.fromkeys(p.origin for p in plugins if p.source == p.origin))

    @property
    def address(self) -> list[Any]:
        """The arguments with which `load_plugin` finds it in another process."""
        scorer = self.scorer and self.scorer.address
        parts = {name: part.address for name, part in self.parts.items()}
        return [self.kind, self.name, self.source, self.origin, scorer, parts]

    def build(self, values: Mapping[str, Any]) -> Any:
        """An agent, a dataset or a scorer."""
        own, for_scorer = self._apart(values)
        built = build(self.factory, f"{self.scope}.", own)
        if self.kind == "scorer":
            validate_scorer(self.name, built)
        if self.scorer:
            built.use_scorer(self.scorer.build(for_scorer))
        if self.parts:
            parts = self.parts.items()
            built.use_parts({name: part.build(of_part(name, values)) for name, part in parts})
        return built

    def choose(self, values: Mapping[str, Any]) -> Chosen:
        """The options as they are recorded, or a refusal."""
        own, for_scorer = self._apart(values)
        every = all_values(self.factory, f"{self.scope}.", own)
        scorer = self.scorer.choose(for_scorer) if self.scorer else Chosen(given={}, every={})
        chosen = Chosen(
            given=recorded(convert(self.factory, f"{self.scope}.", own)) | _scoped(scorer.given),
            every=recorded(every, are_defaults=True) | _scoped(scorer.every),
            code="" if self.kind == "method" else self._class_digest(every) + scorer.code,
        )
        for name, part in self.parts.items():
            inner = part.choose(of_part(name, values))
            chosen = Chosen(
                given=chosen.given | for_part(name, inner.given),
                every=chosen.every | for_part(name, inner.every),
                code=chosen.code + inner.code,
            )
        return chosen

    def given_in(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Of recorded options. Defaults are left to the plugin: they need not survive as JSON."""
        defaults = self.defaults
        return {name: v for name, v in options.items() if v != defaults.get(name, REQUIRED)}

    def _apart(self, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Its own options, and its scorer's."""
        if self.parts:
            return {key: value for key, value in values.items() if bare(key) == key}, {}
        own, for_scorer = split_scorer(values)
        if for_scorer and not self.scorer:
            option = f"{SCORER}{next(iter(for_scorer))}"
            if self.facts.takes_scorer:
                raise UsageError(f"{option} needs its scorer's name: --set dataset.scorer=NAME.")
            raise UsageError(f"The {self.kind} {self.name!r} takes no scorer. Leave out {option}.")
        return own, for_scorer

    def _class_digest(self, options: Mapping[str, Any]) -> str:
        """Not of its whole file, which may hold a method that is being edited.

        The files that an agent's or a scorer's options name are part of it (AGENT-1, SCORE-1).
        A dataset's files show in its samples.
        """
        code = "" if self.first_party else fingerprint.definition_digest(self.factory)
        files = [path for path in options.values() if isinstance(path, Path) and path.is_file()]
        return code + fingerprint.files_digest(files) if files and self.kind != "dataset" else code


def _scoped(options: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{SCORER}{name}": value for name, value in options.items()}


class Registry:
    """`broken` maps each plugin that failed to load to the reason.

    Without `discover`, all are imported. The methods and agents of a `Packed` file replace a third
    party's of the same name. Its datasets and scorers replace nothing, since they are what an
    entry is measured by.
    """

    def __init__(
        self,
        files: Sequence[PluginFile] = (),
        options: SandboxOptions | None = None,
        discover: Discover | None = None,
    ) -> None:
        self._plugins: dict[tuple[Kind, str], Plugin] = {}
        self._discover = discover
        self.broken: dict[str, str] = {}
        options = options or SandboxOptions()
        for name, core in _CORE.items():
            self.add(Plugin.of("method", name, core, origin="acebench", source=""))
        self._load(_MIX_SOURCE, "acebench", options)
        name_of = functools.cache(lambda dist: dist.name)  # each use parses all its metadata
        for point in importlib.metadata.entry_points(group="acebench"):
            origin = name_of(point.dist) if point.dist else point.value
            self._load(point.value, origin, attrs.evolve(options, python=None))
        for path, file in {str(Path(file).resolve()): file for file in files}.items():
            if not os.path.isfile(path):
                raise UsageError(f"There is no plugin file {path}.")
            packed = file if isinstance(file, Packed) else None
            self._load(path, path, attrs.evolve(options, packed=packed))

    def add(self, plugin: Plugin) -> None:
        first = self._plugins.setdefault((plugin.kind, plugin.name), plugin)
        is_packed = plugin.sandbox_options.packed is not None
        if first is plugin or (is_packed and plugin.kind in ("dataset", "scorer")):
            return
        if is_packed and not first.first_party:
            self._plugins[plugin.kind, plugin.name] = plugin
        elif first.definition != plugin.definition:
            raise UsageError(
                f"Two plugins provide the {plugin.kind} {plugin.name!r}: {first.origin} and "
                f"{plugin.origin}. Rename or remove one."
            )

    def all(self, kind: Kind) -> list[Plugin]:
        """Without the dataset `mix`, which only a suite can ask for."""
        keys = sorted(self._plugins.keys() - {("dataset", MIX)})
        return [self._plugins[key] for key in keys if key[0] == kind]

    def get(self, kind: Kind, name: str) -> Plugin:
        if (kind, name) not in self._plugins:
            raise self.missing(kind, name, self.all(kind))
        return self._plugins[kind, name]

    def of_class(self, factory: type) -> Plugin | None:
        """The plugin that registers this class, with the caller's own copy of it."""
        definition = definition_of(factory)
        for plugin in self._plugins.values():
            if plugin.definition == definition:
                return attrs.evolve(plugin, load=lambda: factory)
        return None

    def with_scorer(self, plugin: Plugin, values: Mapping[str, Any]) -> Plugin:
        """The dataset, with the scorer that these options name, or a mix with its parts.

        Any other plugin is unchanged.
        """
        if (plugin.kind, plugin.name) == ("dataset", MIX):
            parts = {
                name: self.with_scorer(self.get("dataset", part.dataset), of_part(name, values))
                for name, part in parts_in(values).items()
            }
            return attrs.evolve(plugin, parts=parts)
        if plugin.kind != "dataset" or not plugin.facts.takes_scorer:
            return plugin
        name = values.get("scorer", plugin.facts.defaults.get("scorer"))
        return attrs.evolve(plugin, scorer=self.get("scorer", str(name))) if name else plugin

    def missing(self, what: str, name: str, known: Iterable[Plugin]) -> UsageError:
        error = unknown(what, name, {plugin.name for plugin in known})
        if self.broken:
            return UsageError(f"{error} Failed to load: {', '.join(self.broken)}.")
        return UsageError(f"{error} A plugin in a file needs --plugin FILE.py.")

    def _load(self, source: str, origin: str, options: SandboxOptions) -> None:
        imported = functools.cache(functools.partial(_imported, source))
        try:
            discover = None if origin == "acebench" else self._discover
            described = discover(source, options) if discover else None
            offered = tuple(described or imported())
        except Broken as reason:
            self.broken[source] = str(reason)
            logger.warning("Plugin %s failed to load: %s", source, reason)
            return

        def load(kind: Kind, name: str) -> Factory:
            try:
                return imported()[kind, name]
            except Broken as reason:
                raise UsageError(f"Plugin {source} failed to load: {reason}") from None

        for kind, name in offered:
            plugin = Plugin(
                kind=kind,
                name=name,
                origin=origin,
                load=functools.partial(load, kind, name),
                source=source,
                siblings=offered,
                described=described[kind, name] if described else None,
                sandbox_options=options,
            )
            self.add(plugin)


def load_plugin(
    kind: Kind,
    name: str,
    source: str,
    origin: str,
    scorer: list[Any] | None = None,
    parts: Mapping[str, list[Any]] | None = None,
) -> Plugin:
    """One plugin by its `address`, without importing the others."""
    factory = offers_of(source)[kind, name] if source else _CORE[name]
    with_scorer = load_plugin(*scorer) if scorer else None
    with_parts = {part: load_plugin(*address) for part, address in (parts or {}).items()}
    return Plugin.of(
        kind, name, factory, origin=origin, source=source, scorer=with_scorer, parts=with_parts
    )


def _imported(source: str) -> Offers:
    try:
        return offers_of(source)
    except BadPlugin:
        raise
    except Exception as error:
        raise Broken(why_broken(error)) from None
