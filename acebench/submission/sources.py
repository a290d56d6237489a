"""The exact files of a run's methods, and what they require. None of them is run."""

import importlib.metadata
import importlib.util
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from acebench.errors import UsageError
from acebench.loading.fingerprint import files_digest, names_in, package_files, with_neighbours
from acebench.runlog.config import Cell, MethodSource

_LOADER = "acebench_entry.py"


@attrs.frozen(kw_only=True)
class Source:
    """`files` are by their path from one folder. `--plugin` takes the one named `entry`."""

    entry: str
    files: dict[str, bytes]
    package: str | None


def source_of(cell: Cell, where: MethodSource, run: Path) -> Source:
    """Refused unless it is the code that ran."""
    if where.package is None:
        entry = (run.resolve() / where.entry).resolve()
        root, paths = entry.parent, with_neighbours(_existing(cell, entry))
        files, name = {}, entry.name
    else:
        root, paths = _installed(cell, where.entry.partition(".")[0].partition(":")[0])
        # Like a plugin file, this finds the package that lies beside it.
        files, name = {_LOADER: f"from {where.entry} import *\n".encode()}, _LOADER
    if cell.code not in _digests(root, paths):
        raise UsageError(
            f"The source of {cell.method} in {root} is not the code that ran. Undo the edits, or "
            "run it again in a new --out. A method that a plugin file imports from an installed "
            "package must be registered by that package."
        )
    files |= {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    return Source(entry=name, files=files, package=where.package)


def pinned_requirements(sources: Iterable[Source]) -> list[str]:
    """What the sources import or declare, and all that those need, as installed here."""
    providers = importlib.metadata.packages_distributions()
    queue, own = list[Requirement](), {"acebench"}
    for source in sources:
        imported = set(_imports(source))
        queue += (Requirement(name) for module in imported for name in providers.get(module, ()))
        if source.package:
            own.add(canonicalize_name(source.package))
            queue += _needs(Requirement(source.package))
    pins, seen = {}, set()
    for each in queue:  # it grows as it is read
        name = canonicalize_name(each.name)
        if name not in own and (key := (name, frozenset(each.extras))) not in seen:
            seen.add(key)
            try:
                pins[name] = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                continue
            queue += _needs(each)
    return [f"{name}=={version}" for name, version in sorted(pins.items())]


def _existing(cell: Cell, path: Path) -> Path:
    if not path.is_file():
        raise UsageError(
            f"The method {cell.method} came from {path}, which is gone. Repeat the run's command "
            "with --plugin in its new place: that makes no call."
        )
    return path


def _installed(cell: Cell, top: str) -> tuple[Path, list[Path]]:
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    if spec is None or spec.origin is None:
        raise UsageError(f"The package of {cell.method} is not installed. Install it to pack it.")
    path = Path(spec.origin)
    if spec.submodule_search_locations:
        return path.parent.parent, package_files(path.parent)
    return path.parent, with_neighbours(path)


def _digests(root: Path, paths: list[Path]) -> Iterator[str]:
    """A method's digest covers the module or package that defines it, which may be any of these."""
    for top in dict.fromkeys(root / path.relative_to(root).parts[0] for path in paths):
        yield files_digest(package_files(top) if top.is_dir() else with_neighbours(top))


def _imports(source: Source) -> Iterator[str]:
    own = {name.partition("/")[0].removesuffix(".py") for name in source.files}
    for name, text in source.files.items():
        if name.endswith(".py"):
            yield from (each for each in names_in(text) if each not in own)


def _needs(requirement: Requirement) -> Iterator[Requirement]:
    for each in map(Requirement, importlib.metadata.requires(requirement.name) or ()):
        extras = ("", *requirement.extras)
        if each.marker is None or any(each.marker.evaluate({"extra": one}) for one in extras):
            yield each
