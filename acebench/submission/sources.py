"""The exact inputs of a run's plugins, laid out for a pack. None of them is run."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import attrs

from acebench.errors import UsageError
from acebench.loading.inputs import file_digest
from acebench.loading.requirements import pinned
from acebench.runlog.config import PluginSource
from acebench.submission.archive import MAX_BYTES, Surroundings

_LOADER = "acebench_entry.py"


@attrs.frozen(kw_only=True)
class Source:
    """All paths lead from one folder. `--plugin` takes the file named `entry`."""

    entry: str
    files: dict[str, bytes]
    surroundings: Surroundings

    def surroundings_in(self, folder: str) -> Surroundings:
        work = str(PurePosixPath(folder, self.surroundings.work))
        path = tuple(str(PurePosixPath(folder, root)) for root in self.surroundings.path)
        return attrs.evolve(self.surroundings, work=work, path=path)


def source_of(uses: Sequence[tuple[str, PluginSource, Path]]) -> Source:
    """Each use has a plugin's name, its record, and the run folder that the paths lead from."""
    paths = list(dict.fromkeys(path for use in uses for path in _unchanged_files(*use)))
    _, first, run = uses[0]
    work = _at(run, first.work)
    roots = list(dict.fromkeys(_at(run, root) for _, use, run in uses for root in use.roots))
    places = _places(roots, work, is_a_package=first.package is not None)

    def packed(path: Path) -> str:
        for top in filter(path.is_relative_to, places):
            return str(PurePosixPath(places[top], path.relative_to(top).as_posix()))
        raise UsageError(
            f"{uses[0][0]} was given {path}, which a pack cannot hold: it lies outside the working "
            "folder and the plugin's. Move it into one, and run the method again in a new --out."
        )

    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise UsageError(f"The inputs of {uses[0][0]} pass {MAX_BYTES >> 30} GiB, a pack's limit.")
    files = {packed(path): path.read_bytes() for path in paths}
    requirements = first.requirements
    if requirements is None:
        requirements = pinned(files, first.package)
    if first.package is None:
        entry = packed(_at(uses[0][2], first.entry))
    else:  # like a plugin file, this finds the package that lies beside it
        entry = packed(roots[0] / _LOADER)
        files[entry] = f"from {first.entry.partition(':')[0]} import *\n".encode()
    surroundings = Surroundings(
        work=packed(work),
        path=tuple(map(packed, roots[1:])),
        requirements=requirements,
        locked=first.requirements is not None,
    )
    return Source(entry=entry, files=files, surroundings=surroundings)


def _unchanged_files(name: str, source: PluginSource, run: Path) -> list[Path]:
    paths = {_at(run, file): digest for file, digest in source.files.items()}
    for path, digest in paths.items():
        if not path.is_file():
            raise UsageError(
                f"{path}, which {name} was given, is gone. If it has moved, repeat the run's "
                "command from its new place: that makes no call."
            )
        if file_digest(path) != digest:
            raise UsageError(
                f"{path} has changed, so {name} is not the code that ran. Undo the edits, or run "
                "it again in a new --out."
            )
    return list(paths)


def _places(roots: Sequence[Path], work: Path, *, is_a_package: bool) -> dict[Path, str]:
    """Where each of the user's folders goes. A file goes with the first that holds it.

    The plugin and its working folder stay as they lie to each other, if one is inside the other.
    """
    own = roots[0]
    if own.is_relative_to(work) and not is_a_package:
        places = {work: "."}
    elif work.is_relative_to(own):
        places = {own: "."}
    else:
        places = {own: ".", work: "work"}
    for number, root in enumerate(roots[1:]):
        if not any(map(root.is_relative_to, places)):
            places[root] = f"libraries/{number}"
    return places


def _at(run: Path, path: str) -> Path:
    return Path(os.path.normpath(run / path))
