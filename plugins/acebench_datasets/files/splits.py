"""Find a split in a file, a folder or a Hub dataset, and hand it to the right reader."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs

import acebench
from acebench_datasets.files import arrow, csv
from acebench_datasets.shared import json
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.table import Table, read_text, unpacked

T = TypeVar("T")

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_JSON = (".json", ".jsonl", ".ndjson")
_SUFFIXES = (*_DELIMITED, *_JSON, ".parquet")
_ALIASES = {
    "dev": ("dev", "validation", "valid", "val"),
    "train": ("train", "training"),
    "retest": ("retest",),
}
_SHARD = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?")
_MAX_LISTED = 12


@attrs.frozen(kw_only=True)
class Reader:
    """Opens tables with the user's options."""

    columns: Columns
    encoding: str = "utf-8"
    quotes: bool | None = None
    config: str | None = None
    revision: str | None = None
    header: Sequence[str] = ()

    def split(self, source: str, split: str, *, single: str) -> list[Table]:
        """The tables of a split. A source that is one table is the split named `single`."""
        if source.startswith("hf:"):
            splits = arrow.hub_splits(source, self.config, self.revision, _is_text)
            stored = _pick(source, splits, split)
            if isinstance(stored, list):
                return [self.table(path) for path in stored]
            return [arrow.read_split(f"{source} ({split})", stored)]
        try:
            path = Path(source).expanduser()
            if not path.exists():
                raise acebench.UsageError(f"There is no file or folder {path}.")
            if path.is_dir() and not _is_saved(path):
                return [self.table(part) for part in _find(path, split, self.config)]
            if _suffix(path) == ".json" and path.is_file():
                splits = json.splits_in(path, read_text(path, self.encoding), self.header)
                if splits:
                    return [_pick(source, splits, split)()]
            if split != single:
                raise _missing(source, split, f"A single table is the {single} split.")
            return [self.table(path)]
        except (OSError, RuntimeError) as error:  # the latter for an unknown ~user
            raise acebench.UsageError(f"Cannot read {source}: {error}.") from None

    def table(self, path: Path) -> Table:
        """One file, or one `save_to_disk` split."""
        suffix = _suffix(path)
        if path.is_dir():
            return arrow.read_saved(path)
        if suffix == ".parquet":
            return arrow.read_parquet(path)
        if suffix in _JSON:
            return json.read(path, read_text(path, self.encoding), self.columns, self.header)
        if suffix in _DELIMITED:
            text = read_text(path, self.encoding)
            return csv.read(path, text, self.columns, self.quotes, self.header)
        raise acebench.UsageError(
            f"{path}: this file type is not supported. Unpack it, or save it as CSV in UTF-8. "
            f"The supported types are {', '.join(_SUFFIXES)}, and .gz of those that are text."
        )


def local_files(source: str, split: str, *, single: str) -> list[Path]:
    """What `Reader.split` would read from this machine, or would ask the user to choose from."""
    if source.startswith("hf:"):
        return []
    try:
        path = Path(source).expanduser()
        if path.is_dir() and not _is_saved(path):
            homes = _homes(path, split)
            return [
                x
                for home in homes
                for x in _tables_of(_entries(home), split) or _inside(home, split)
            ]
        return [path] if split == single and path.exists() else []
    except (OSError, RuntimeError):  # the latter for an unknown ~user
        return []


def _pick(source: str, splits: Mapping[str, T], split: str) -> T:
    for name in _ALIASES.get(split, (split,)):
        if name in splits:
            return splits[name]
    raise _missing(source, split, f"It has {_listing(splits)}.")


def _is_text(path: Path) -> bool:
    return _suffix(path) in (*_DELIMITED, *_JSON)


def _is_saved(folder: Path) -> bool:
    return (folder / "state.json").is_file() and (folder / "dataset_info.json").is_file()


def _entries(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "~$")) and (path.is_file() or _is_saved(path))
    )


def _names_of(split: str) -> set[str]:
    return set(_ALIASES.get(split, (split.lower(),)))


def _mentioning(entries: list[Path], split: str) -> list[Path]:
    return [path for path in entries if _names_of(split) & {_stem(path), *_words(path)}]


def _tables_of(entries: list[Path], split: str) -> list[Path]:
    """The readable files named after the split, else those with that word in their name."""
    named = _mentioning(entries, split)
    readable = [path for path in named if path.is_dir() or _suffix(path) in _SUFFIXES]
    # A packed file may lie beside its own unpacked copy.
    readable = [path for path in readable if unpacked(path) == path or unpacked(path) not in named]
    return [path for path in readable if _stem(path) in _names_of(split)] or readable


def _inside(folder: Path, split: str) -> list[Path]:
    """The tables in a folder such as test/, which are all the split's."""
    inner = [folder / name for name in sorted(_names_of(split)) if (folder / name).is_dir()]
    return [path for each in inner[:1] for path in _entries(each) if _suffix(path) in _SUFFIXES]


def _homes(folder: Path, split: str, depth: int = 2) -> list[Path]:
    """Where the splits are. A cloned repository has them in data/, or a folder a configuration."""
    entries = _entries(folder)
    if any(_tables_of(entries, x) or _inside(folder, x) for x in (split, "train", "dev", "test")):
        return [folder]
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    return [home for path in inner if depth for home in _homes(path, split, depth - 1)]


def _home(folder: Path, split: str, config: str | None) -> Path:
    homes = _homes(folder, split)
    chosen = [home for home in homes if config in (None, home.name, home.parent.name)]
    if not homes or homes == [folder]:
        return folder
    if len(chosen) != 1:
        listed = _listing(home.relative_to(folder).as_posix() for home in homes)
        raise acebench.UsageError(
            f"{folder} has splits in these folders: {listed}. Choose one, such as with "
            f"--set dataset.config={homes[0].name}."
        )
    return chosen[0]


def _find(top: Path, split: str, config: str | None) -> list[Path]:
    """The split's one file, or its shards."""
    folder = _home(top, split, config)
    entries = _entries(folder)
    if not _tables_of(entries, split) and (parts := _inside(folder, split)):
        return parts
    # With only test.xlsx, reading it gives the right message.
    found = _tables_of(entries, split) or _mentioning(entries, split)[:1]
    if not found:
        raise _missing(folder, split, f"It holds {_listing(path.name for path in entries)}.")
    if len({_SHARD.sub("", path.name) for path in found}) > 1:
        option = f"--set dataset.{split}=FILE" if split in _ALIASES else "--dataset FILE"
        raise acebench.UsageError(
            f"{folder} has several files for the {split} split: "
            f"{_listing(path.name for path in found)}. Name one with {option}."
        )
    return found


def _words(path: Path) -> list[str]:
    return re.split(r"[\W_]+", _stem(path))


def _stem(path: Path) -> str:
    return unpacked(path).stem.lower()


def _suffix(path: Path) -> str:
    return unpacked(path).suffix.lower()


def _listing(names: Iterable[str]) -> str:
    listed = list(names)
    if len(listed) > _MAX_LISTED:
        listed[_MAX_LISTED:] = ["..."]
    return ", ".join(listed) or "no files"


def _missing(source: object, split: str, has: str) -> acebench.MissingSplit:
    fix = f"Name one with --set dataset.{split}=FILE."
    if split not in _ALIASES:
        fix = "Name a file with --dataset FILE, or score another split with --split NAME."
    return acebench.MissingSplit(f"{source} has no {split} split. {has} {fix}")
