"""A plugin's inputs: the only files of the user's that its process is given."""

import filecmp
import functools
import glob
import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import digest
from acebench.errors import UsageError
from acebench.loading.facts import Facts
from acebench.loading.fingerprint import package_files, with_neighbours
from acebench.loading.mentions import mentions_in

MAX_COPY_BYTES = 16 << 20  # a larger file is read where it lies
MAX_FILES, MAX_BYTES = 20_000, 512 << 20
SUPPLIED = ("acebench", "acebench_agents", "acebench_mem0", "acebench_methods")
RUN_FOLDER, DOTENV = "a run folder", "a file of keys"
OTHER_TASK = "another task's data file"
# Not a run folder as a whole, since a submission may keep its plugin there.
RUN_PARTS = ("run.json", "samples", "cells", "results.json", "report.html")

_DOTENV = re.compile(r"\.env(rc|\..*)?|.*\.env")
_SNIFFED_BYTES = 8192

Withheld = Mapping[str, str]  # from a real path to words for it. A folder stands for all in it.


@attrs.frozen(kw_only=True)
class Places:
    """Where inputs are looked for, and nowhere but `within`, if that is given.

    `path` has the folders to import from, other than those of the environment, which are
    `installed`.
    """

    work: Path
    path: Sequence[Path] = ()
    installed: Sequence[Path] = ()
    within: Path | None = None


@attrs.frozen(kw_only=True)
class Inputs:
    """All paths are absolute, as the user's machine has them.

    - `copies`: the files that the process gets copies of, with their content.
    - `in_place`: those that it reads where they lie, with their digests. They are large, installed,
      or named by an absolute path.
    - `roots`: the folders that its modules are imported from, its own first.
    - `withheld`: what it must not read, with the copies of that which were come across.
    - `of_other_tasks`: the files that it would have had, if its suite's other tasks did not.
    - `folders`: those that it declares or is given, which it has even if they are empty.
    - `unlisted`: folders of which it has only a part, so that a listing would mislead it.
    """

    work: str
    copies: dict[str, bytes]
    in_place: dict[str, str]
    roots: tuple[str, ...]
    withheld: dict[str, str]
    of_other_tasks: tuple[str, ...]
    folders: tuple[str, ...]
    unlisted: tuple[str, ...]

    @functools.cached_property
    def digests(self) -> dict[str, str]:
        """By path, of every input."""
        copied = {path: _digest(content) for path, content in self.copies.items()}
        return dict(sorted((copied | self.in_place).items()))

    def digest(self, *, without: Collection[str] = ()) -> str:
        """Wherever the project lies. It is empty if there are no files."""
        files = sorted((self.name(p), d) for p, d in self.digests.items() if p not in without)
        return digest(repr(files)) if files else ""

    def name(self, path: str) -> str:
        """From the nearest folder that it is imported from or works in."""
        homes = filter(Path(path).is_relative_to, [self.work, *self.roots])
        return Path(path).relative_to(max(homes, key=len, default=Path(path).parent)).as_posix()

    def content(self, path: str, most: int) -> bytes:
        if path in self.copies:
            return self.copies[path][:most]
        with open(path, "rb") as file:
            return file.read(most)


def gather(
    source: str | None,
    places: Places,
    facts: Facts | None = None,
    values: Mapping[str, Any] | None = None,
    withheld: Withheld | None = None,
) -> Inputs:
    """The inputs of the plugin that `source` registers, if it has these `facts` and options."""
    gathering = _Gathering(places, withheld or {})
    if source:
        gathering.add_source(source)
    if facts:
        given = {name.replace("-", "_"): value for name, value in (values or {}).items()}
        for name, value in (facts.defaults | given).items():
            gathering.add_option(value, is_path=name in facts.paths)
    gathering.add_what_is_named(facts.inputs if facts else ())
    return gathering.inputs()


def source_file(source: str) -> Path | None:
    """The file that holds its hooks. Nothing is imported to find it."""
    if os.path.isabs(source):
        return Path(source)
    top, *inner = source.partition(":")[0].strip().split(".")
    spec = importlib.util.find_spec(top)
    if spec is None:
        return None
    for folder in spec.submodule_search_locations or ():
        module = Path(folder, *inner)
        for path in (module / "__init__.py", module.with_suffix(".py")):
            if path.is_file():
                return path
    return Path(spec.origin) if spec.origin else None


def file_digest(path: str | Path) -> str:
    """As `Inputs.digests` has it."""
    status = os.stat(path)
    if status.st_size <= MAX_COPY_BYTES:
        return _digest(Path(path).read_bytes())
    return _large_digest(os.fspath(path), status.st_size, status.st_mtime_ns)


def entry_for(path: Path, entries: Mapping[str, str]) -> str | None:
    """That of the path, or of the nearest folder that holds it."""
    return next((entries[str(p)] for p in (path, *path.parents) if str(p) in entries), None)


def is_dotenv(path: Path) -> bool:
    return bool(_DOTENV.fullmatch(path.name))


def _digest(content: bytes) -> str:
    """Git may change a file's line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


@functools.cache
def _large_digest(path: str, size: int, modified: int) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class _Gathering:
    def __init__(self, places: Places, withheld: Withheld) -> None:
        self._places, self._withheld = places, dict(withheld)
        self._copies: dict[Path, bytes] = {}
        self._in_place: dict[Path, str] = {}
        self._roots: list[Path] = []
        self._modules: list[Path] = []
        self._own_modules: list[Path] = []  # they may name files in the working folder too
        self._globbed: set[Path] = set()
        self._trees: list[Path] = []
        self._of_other_tasks: set[str] = set()
        self._copied_bytes = 0
        self._is_run = functools.cache(_is_run_folder)

    def inputs(self) -> Inputs:
        files = {*self._copies, *self._in_place}
        folders = {self._places.work, *(folder for path in self._copies for folder in path.parents)}
        given = files | folders
        unlisted = [folder for folder in folders - self._globbed if _has_more(folder, given)]
        return Inputs(
            work=str(self._places.work),
            copies={str(path): content for path, content in self._copies.items()},
            in_place={str(path): content for path, content in self._in_place.items()},
            roots=tuple(dict.fromkeys(map(str, self._roots))),
            withheld=self._withheld,
            of_other_tasks=tuple(sorted(self._of_other_tasks)),
            folders=tuple(map(str, self._trees)),
            unlisted=tuple(sorted(map(str, unlisted))),
        )

    def add_source(self, source: str) -> None:
        """Its own files, and the modules that they import from outside the environment."""
        if (file := source_file(source)) is None:
            return
        depth = 0 if os.path.isabs(source) else source.partition(":")[0].count(".")
        depth += not os.path.isabs(source) and file.name == "__init__.py"
        root = file.parents[depth]
        self._roots.append(root)
        self._add_code(package_files(file.parents[depth - 1]) if depth else with_neighbours(file))
        self._own_modules = list(self._modules)
        for module in self._modules:  # it grows as it is read
            own_root = [] if self._is_installed(root) else [root]
            roots = [*own_root, *self._places.path, *self._added_to_the_path(module)]
            for name in mentions_in(self._read(module)).modules:
                self._add_module(name, roots)

    def add_option(self, value: Any, *, is_path: bool) -> None:
        if isinstance(value, list | tuple | set | frozenset):
            for item in value:
                self.add_option(item, is_path=is_path)
        elif isinstance(value, str | Path) and value:
            text = os.fspath(value)
            for name in dict.fromkeys([text, *(part.strip() for part in text.split(","))]):
                name = os.path.expanduser(name)
                path = _joined(self._places.work, name)
                # A bare word may be a folder's name by chance, and "." is where a method writes.
                may_be_a_folder = is_path or isinstance(value, Path) or "/" in name
                if may_be_a_folder and not self._places.work.is_relative_to(path):
                    self._add_tree(path, in_place=os.path.isabs(name))
                else:
                    self._add(path, in_place=os.path.isabs(name))

    def add_what_is_named(self, globs: Iterable[str]) -> None:
        """The text files that its modules name, and all that its classes declare."""
        near = [self._places.work, *self._roots[:1]]
        own = [mentions_in(self._read(module)) for module in self._own_modules]
        folders = ["prompts", *(folder for mentions in own for folder in mentions.folders)]
        inside = functools.cache(lambda base: folders_in(base, folders))
        for module in self._modules:
            mentions = mentions_in(self._read(module))
            if module in self._own_modules:
                bases = [f for base in (*near, module.parent) for f in inside(base)]
            else:
                bases = folders_in(module.parent, mentions.folders)
            for name in mentions.files:
                for path in {_joined(base, name) for base in bases}:
                    is_near = any(map(path.is_relative_to, [*near, *self._roots]))
                    if is_near and _is_text(path):
                        self._add(path, in_place=os.path.isabs(name))
        homes = dict.fromkeys([*near, *(module.parent for module in self._own_modules)])
        for pattern in dict.fromkeys([*globs, *(g for mentions in own for g in mentions.globs)]):
            pattern = os.path.expanduser(pattern)
            for home in homes:
                self._add_glob(home, pattern)

    def _add_glob(self, home: Path, pattern: str) -> None:
        for name in sorted(glob.iglob(pattern, root_dir=home, recursive=True)):
            path = _joined(home, name)
            self._globbed.add(path.parent)
            self._add_tree(path, in_place=os.path.isabs(pattern))

    def _added_to_the_path(self, module: Path) -> list[Path]:
        """Research code often extends `sys.path` by a folder that it names, or by its parent."""
        source = self._read(module)
        if b"sys.path" not in source:
            return []
        named = mentions_in(source).folders
        bases = (module.parent, module.parent.parent, self._places.work)
        return [folder for base in bases for folder in folders_in(base, named)]

    def _add_module(self, name: str, roots: Sequence[Path]) -> None:
        parts = name.split(".")
        if parts[0] in sys.stdlib_module_names or parts[0] in (*SUPPLIED, "acebench_datasets"):
            return
        for root in roots:
            for depth in range(1, len(parts) + 1):  # a folder need not have an __init__.py
                stem = root.joinpath(*parts[:depth])
                if files := _module_files(stem):
                    is_own = root == self._roots[0]
                    self._roots.append(root)
                    added = self._add_code(files)
                    self._own_modules += added if is_own else ()
                    return

    def _add_code(self, files: Iterable[Path]) -> list[Path]:
        """Returns the modules that are new."""
        added = [file for file in files if self._add(file, in_place=self._is_installed(file))]
        modules = [file for file in added if file.suffix == ".py"]
        self._modules += modules
        return modules

    def _add_tree(self, top: Path, *, in_place: bool) -> None:
        self._add(top, in_place=in_place)
        if os.path.isdir(top):
            self._trees.append(top)
        for folder, inner, names in os.walk(top) if os.path.isdir(top) else ():
            self._globbed.add(Path(folder))
            if "pyvenv.cfg" in names or self._is_run(Path(folder)):
                inner.clear()
                continue
            inner[:] = filter(_is_shown, inner)
            for name in filter(_is_shown, names):
                self._add(Path(folder, name), in_place=in_place)

    def _add(self, path: Path, *, in_place: bool) -> bool:
        """Whether it is a new input."""
        if path in self._copies or path in self._in_place:
            return False
        if not os.path.isfile(path) or not os.access(path, os.R_OK):
            return False
        real = path.resolve()
        if self._places.within and not real.is_relative_to(self._places.within):
            return False
        if reason := self._why_withheld(path, real):
            self._withheld[str(real)] = reason
            if reason.endswith(OTHER_TASK):  # or a copy of one
                self._of_other_tasks.add(str(real))
            return False
        if in_place or real.stat().st_size > MAX_COPY_BYTES or self._is_installed(path):
            self._in_place[path] = file_digest(path)
        else:
            self._copies[path] = path.read_bytes()
            self._copied_bytes += len(self._copies[path])
        if len(self._copies) + len(self._in_place) > MAX_FILES or self._copied_bytes > MAX_BYTES:
            raise UsageError(
                f"A plugin may have {MAX_FILES:,} input files, and {MAX_BYTES >> 20} MiB of "
                f"copies. It passes that in {path.parent}. Narrow its `inputs` or its options."
            )
        return True

    def _why_withheld(self, path: Path, real: Path) -> str | None:
        if reason := entry_for(real, self._withheld):
            return reason
        if is_dotenv(path) or is_dotenv(real):
            return DOTENV
        for folder in filter(self._is_run, real.parents):
            if real.relative_to(folder).parts[0] in RUN_PARTS:
                return RUN_FOLDER
        size = real.stat().st_size
        for original, reason in self._originals.get(size, ()) if size else ():
            if filecmp.cmp(original, real, shallow=False):
                return f"a copy of {reason}"
        return None

    @functools.cached_property
    def _originals(self) -> dict[int, list[tuple[Path, str]]]:
        """By size, the withheld files."""
        by_size: dict[int, list[tuple[Path, str]]] = {}
        for name, reason in self._withheld.items():
            if reason != RUN_FOLDER:
                for file in filter(os.path.isfile, [Path(name), *Path(name).rglob("*")]):
                    by_size.setdefault(file.stat().st_size, []).append((file, reason))
        return by_size

    def _is_installed(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._places.installed))

    def _read(self, module: Path) -> bytes:
        return self._copies[module] if module in self._copies else module.read_bytes()


def _joined(base: Path, name: str) -> Path:
    return Path(os.path.normpath(base / name))


def folders_in(base: Path, names: Sequence[str]) -> list[Path]:
    """It, and the folders that one or two of the names lead to from there."""
    folders = [base]
    for _ in range(2):
        inner = (_joined(folder, name) for folder in folders for name in names)
        folders = list(dict.fromkeys([*folders, *filter(os.path.isdir, inner)]))
    return folders


def _module_files(stem: Path) -> list[Path]:
    if os.path.isfile(stem / "__init__.py"):
        return [*package_files(stem), *stem.rglob("*.so")]
    lone = stem.with_name(f"{stem.name}.py")
    return [lone] if os.path.isfile(lone) else []


def _is_text(path: Path) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return b"\0" not in file.read(_SNIFFED_BYTES)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"


def _is_run_folder(folder: Path) -> bool:
    return os.path.isfile(folder / "run.json") and os.path.isdir(folder / "samples")


def _has_more(folder: Path, given: Collection[Path]) -> bool:
    try:
        names: Iterator[str] = filter(_is_shown, os.listdir(folder))
    except OSError:
        return False
    return any(folder / name not in given for name in names)
