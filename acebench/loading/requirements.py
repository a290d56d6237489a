"""What a plugin requires: as its inline script metadata declares, or as its imports show."""

import importlib.metadata
import itertools
import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from acebench.errors import UsageError
from acebench.loading.mentions import mentions_in

PIN = re.compile(r"[A-Za-z0-9][\w.-]*==\w[\w.!+]*", re.ASCII)


@attrs.frozen(kw_only=True)
class ScriptMetadata:
    """acebench is left out of the `dependencies`, since the harness supplies it."""

    dependencies: tuple[str, ...]
    requires_python: str


def script_metadata(path: Path) -> ScriptMetadata | None:
    """The file's `# /// script` block (PEP 723), if it has one."""
    lines = [line.rstrip() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    if "# /// script" not in lines:
        return None
    after = lines[lines.index("# /// script") + 1 :]
    comments = list(itertools.takewhile(lambda line: line.startswith("#"), after))
    try:
        if "# ///" not in comments:
            raise ValueError("no line `# ///` closes it")
        table = tomllib.loads("\n".join(line[2:] for line in comments[: comments.index("# ///")]))
        if not isinstance(listed := table.get("dependencies", []), list):
            raise ValueError("dependencies must be a list")
        wanted = [Requirement(text) for text in listed]
        python = SpecifierSet(table.get("requires-python", ""))
        return ScriptMetadata(
            dependencies=tuple(str(r) for r in wanted if canonicalize_name(r.name) != "acebench"),
            requires_python=str(python),
        )
    except (ValueError, TypeError) as error:
        raise UsageError(f"The `# /// script` block of {path} cannot be read: {error}") from None


def pinned(
    files: Mapping[str, bytes], package: str | None = None, path: Sequence[str] | None = None
) -> tuple[str, ...]:
    """What the files import or their `package` declares, and all that those need, as installed.

    `path` has the folders of another environment than this one.
    """
    installed: dict[str, importlib.metadata.Distribution] = {}
    for distribution in importlib.metadata.distributions(path=list(path or sys.path)):
        installed.setdefault(canonicalize_name(distribution.name or ""), distribution)
    providers = _providers(installed)
    own = {"acebench", canonicalize_name(package or "")}
    own |= {name for name, distribution in installed.items() if _is_editable(distribution)}
    queue = [Requirement(name) for module in _imports(files) for name in providers[module]]
    queue += [Requirement(package)] if package else []
    pins, seen = {}, set()
    for wanted in queue:  # it grows as it is read
        name = canonicalize_name(wanted.name)
        key = name, frozenset(wanted.extras)
        if name != "acebench" and name in installed and key not in seen:
            seen.add(key)
            queue += _needs(installed[name], wanted.extras)
            if name not in own:
                pins[name] = installed[name].version
    return tuple(f"{name}=={version}" for name, version in sorted(pins.items()))


def are_installed(pins: Iterable[str]) -> bool:
    try:
        pairs = (pin.split("==") for pin in pins)
        return all(importlib.metadata.version(name) == version for name, version in pairs)
    except importlib.metadata.PackageNotFoundError:
        return False


def _providers(installed: Mapping[str, importlib.metadata.Distribution]) -> dict[str, set[str]]:
    """By top-level module, the distributions that have it."""
    providers = defaultdict(set)
    for name, distribution in installed.items():
        for line in (distribution.read_text("RECORD") or "").splitlines():
            providers[re.split(r"[/.,]", line, maxsplit=1)[0]].add(name)
        for module in (distribution.read_text("top_level.txt") or "").split():
            providers[module].add(name)
    return providers


def _is_editable(distribution: importlib.metadata.Distribution) -> bool:
    """Its modules are copied, and no index has it."""
    return bool(re.search(r'"editable":\s*true', distribution.read_text("direct_url.json") or ""))


def _imports(files: Mapping[str, bytes]) -> set[str]:
    sources = (content for name, content in files.items() if name.endswith(".py"))
    return {name.partition(".")[0] for source in sources for name in mentions_in(source).modules}


def _needs(
    distribution: importlib.metadata.Distribution, extras: Iterable[str]
) -> Iterator[Requirement]:
    for needed in map(Requirement, distribution.requires or ()):
        marker = needed.marker
        if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield needed
