"""Importing a plugin file or an entry point's module, and calling its hooks."""

import importlib
import importlib.machinery
import importlib.metadata
import inspect
import os
import re
import sys
import traceback
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pluggy

from acebench import hookspecs
from acebench.canonical import digest
from acebench.errors import UsageError
from acebench.hookspecs import Factory
from acebench.keys import keeping_the_endpoint
from acebench.loading import fingerprint
from acebench.loading.facts import KINDS, Kind
from acebench.loading.options import REQUIRED, raw_defaults

SCOPES = ("dataset", "scorer", "agent", "model", "judge", "probe")  # of --set, besides methods
_ROWS = ("constant", "vote")  # what the results show beside the methods
RESERVED = (*SCOPES, *_ROWS)
PLUGIN_FOLDERS: set[str] = set()  # those that are on `sys.path` only for a plugin file's sake

_NEIGHBOURS: dict[str, tuple[Path, str]] = {}  # by name: the folder and digest when last loaded
_HOOKS = (
    "The hooks are acebench_methods, acebench_agents, acebench_datasets and acebench_scorers, "
    "each marked with @acebench.hookimpl."
)

Offers = dict[tuple[Kind, str], Factory]


class BadPlugin(UsageError):
    """It imports, but registers nothing that can be used."""


def offers_of(source: str) -> Offers:
    """`source` is a file's absolute path, or an entry point's value."""
    manager = pluggy.PluginManager("acebench")
    manager.add_hookspecs(hookspecs)
    offers: Offers = {}
    try:
        with keeping_the_endpoint():
            manager.register(_with_a_key_if_needed(source), source)
            manager.check_pending()
            for kind in KINDS:
                mappings: list[Mapping[str, Factory]] = getattr(manager.hook, f"acebench_{kind}s")()
                offers |= {(kind, name): by_name[name] for by_name in mappings for name in by_name}
    except pluggy.PluginValidationError as error:
        raise BadPlugin(f"Plugin {source} has a bad hook ({error}). {_HOOKS}") from None
    if not offers:
        raise BadPlugin(f"Plugin {source} registers nothing. {_HOOKS}")
    for (kind, name), factory in offers.items():
        _validate(source, kind, name, factory)
    return offers


def why_broken(error: Exception) -> str:
    """One line on what an import raised."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    ours = isinstance(error, SyntaxError) or frame.filename.startswith("<")
    place = "" if ours else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"


def _validate(source: str, kind: Kind, name: str, factory: Factory) -> None:
    reserved = RESERVED if kind == "method" else ()  # no other plugin's name is a scope
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name) or name in reserved:
        taken = f", and none of these names: {', '.join(reserved)}" if reserved else ""
        raise BadPlugin(
            f"Plugin {source} cannot name a {kind} {name!r}. Use letters, digits, - and _{taken}."
        )
    if not inspect.isclass(factory) and not inspect.isfunction(factory):
        raise BadPlugin(
            f"Plugin {source} must register {name!r} as a class, not as an instance or a partial. "
            "For other defaults, write a subclass."
        )
    is_function = kind == "scorer" and inspect.isfunction(factory)
    if is_function and any(value is REQUIRED for value in raw_defaults(factory).values()):
        raise BadPlugin(
            f"Plugin {source} must register the scorer {name!r} as a class that has "
            "score(self, sample, answer)."
        )


def _with_a_key_if_needed(source: str) -> Any:
    """A module may make an OpenAI client on import. In its own process, that gets a token."""
    try:
        return _import(source)
    except Exception as error:
        if "OPENAI_API_KEY" in os.environ or "OPENAI_API_KEY" not in str(error):
            raise
    os.environ["OPENAI_API_KEY"] = "unused"
    return _import(source)


def _import(source: str) -> Any:
    """A file is always read anew: cached bytecode can miss an edit made within the same second."""
    if not os.path.isabs(source):
        return importlib.metadata.EntryPoint("", source, "acebench").load()
    path = Path(source)
    module = types.ModuleType(f"{path.stem}_{digest(source)}")
    module.__file__ = source
    loader = importlib.machinery.SourceFileLoader(module.__name__, source)
    module.__spec__ = importlib.machinery.ModuleSpec(module.__name__, loader, origin=source)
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
