"""Which files a dataset keeps its labels in, so that they are withheld from plugins (LABEL-1)."""

import contextlib
import glob
import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.errors import MissingSplit
from acebench.execution.environments import Needs, environment_for
from acebench.execution.grants import SYSTEM
from acebench.loading.audit import Watch, other_threads
from acebench.loading.fingerprint import CODE_SUFFIXES
from acebench.loading.inputs import RUN_FOLDER, RUN_PARTS, folders_in, is_dotenv, source_file
from acebench.loading.mentions import data_files_in, mentions_in
from acebench.loading.parts import of_part, parts_in
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits

_MODULES = (".py", ".pyc", ".so")
_NO_DATA = (*SYSTEM, "/etc", "/proc", "/sys", "/dev")
_SPLITS = ("retest", "train", "dev", "test")
_OPENED = "a file that the dataset reads"
_WRITTEN = "a file that the dataset writes"


class LabelFiles(Watch):
    """Find the plugins in this `with` block, and call `now_loading` before the dataset is built.

    Once it has loaded its splits, ask what is `withheld`.
    """

    def __init__(self) -> None:
        super().__init__(other_threads())
        self._is_loading = False
        self._read: set[Path] = set()
        self._written: set[Path] = set()
        self._read_by_module: defaultdict[str, set[Path]] = defaultdict(set)

    def now_loading(self) -> None:
        self._is_loading = True

    def reads(self, path: Path) -> None:
        if path.suffix in _MODULES:
            return
        if self._is_loading:
            self._read.add(path)
            return
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if frame.f_code.co_name == "<module>":
                self._read_by_module[frame.f_code.co_filename].add(path)

    def changes(self, path: Path) -> None:
        if path.suffix not in _MODULES and not path.is_dir():
            self._written.add(path)

    def withheld(
        self,
        plugin: Plugin,
        traits: DatasetTraits,
        options: Mapping[str, Any],
        scored: Sequence[str],
    ) -> dict[str, str]:
        """By real path, words for each file or folder."""
        if not plugin.parts:
            return self._withheld(plugin, traits, options, scored, is_alone=True)
        files: dict[str, str] = {}
        for name, part in parts_in(options).items():
            values = of_part(name, options)
            splits = [*scored, part.split]
            files |= self._withheld(
                plugin.parts[name], traits.parts[name], values, splits, is_alone=False
            )
        return files

    def _withheld(
        self,
        plugin: Plugin,
        traits: DatasetTraits,
        options: Mapping[str, Any],
        scored: Sequence[str],
        *,
        is_alone: bool,
    ) -> dict[str, str]:
        module = source_file(plugin.source) if plugin.source else None
        opened = set(self._read)
        if traits.split_files is None:
            opened |= {Path(v).resolve() for v in options.values() if _names_a_file(v)}
            # A file may hold a method too, which reads its prompts as it is imported.
            on_import = self._read_by_module[str(module)]
            opened |= {path for path in on_import if path.suffix not in CODE_SUFFIXES}
        installed = environment_for(Needs()).installed
        files = {str(path): _OPENED for path in opened if _is_data(path, module, installed)}
        was_seen_to_read = bool(files) and is_alone  # in a mix, another part may have read them
        if module and not was_seen_to_read and not traits.split_files and not plugin.first_party:
            files |= dict.fromkeys(_named_tables(module, options), _OPENED)
        written = (path for path in self._written if _is_data(path, module, installed))
        files = dict.fromkeys(map(str, written), _WRITTEN) | files
        if traits.split_files is not None:
            # The scored splits come last, so that a file which holds several counts as theirs.
            for name in (*_SPLITS, *scored):
                with contextlib.suppress(KeyError, MissingSplit):  # it has no such split
                    paths = map(os.path.realpath, traits.split_files(name))
                    files |= dict.fromkeys(paths, f"the {name} split's file")
        return files


def run_files(folder: Path) -> dict[str, str]:
    return {os.path.realpath(folder / name): RUN_FOLDER for name in RUN_PARTS}


def _named_tables(module: Path, options: Mapping[str, Any]) -> Iterator[str]:
    """A dataset that was seen to open no file may have read those that it names by native code."""
    source = module.read_bytes()
    named = [*mentions_in(source).folders, *(v for v in options.values() if isinstance(v, str))]
    folders = {f for base in (Path.cwd(), module.parent) for f in folders_in(base, named)}
    for pattern in data_files_in(source):
        if not pattern.endswith((*CODE_SUFFIXES, ".json")):  # these may well be a method's
            for folder in folders:
                paths = (folder / name for name in glob.iglob(pattern, root_dir=folder))
                yield from map(os.path.realpath, filter(Path.is_file, paths))


def _names_a_file(value: Any) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def _is_data(path: Path, module: Path | None, installed: Sequence[str]) -> bool:
    """A library that the dataset uses reads files of its own, and of the system's."""
    if not os.path.isfile(path) or is_dotenv(path):
        return False
    if folders := list(filter(path.is_relative_to, installed)):
        folder = max(folders, key=len)
        package = Path(folder, path.relative_to(folder).parts[0])
        return module is not None and module.is_relative_to(package)
    is_users = Path.cwd().parent != Path.cwd() and path.is_relative_to(Path.cwd())
    return is_users or not any(map(path.is_relative_to, _NO_DATA))
