"""Read Parquet files, `save_to_disk` folders and Hub datasets."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import acebench
from acebench_datasets.shared.columns import key
from acebench_datasets.shared.table import Classes, Table, Withheld, check_rows

_BATCH = 1_000  # rows


def read_parquet(path: Path) -> Table:
    """A Parquet file."""
    import pyarrow.parquet

    with _reading(path), pyarrow.parquet.ParquetFile(path) as file:
        check_rows(file.metadata.num_rows, path)
        return _table(str(path), file.read())


def read_saved(folder: Path) -> Table:
    """One split that `Dataset.save_to_disk` wrote."""
    with _reading(folder):
        return read_split(str(folder), _datasets().load_from_disk(str(folder)))


def hub_splits(
    name: str, config: str | None, revision: str | None, is_text: Callable[[Path], bool]
) -> dict[str, Any]:
    """Each split of a Hub dataset, downloaded unless it is in the cache.

    One that is stored as text is a list of its files, since `datasets` would guess their types.
    """
    repository, _, pinned = name.removeprefix("hf:").partition("@")
    if pinned and revision and pinned != revision:
        raise acebench.UsageError(f"{name} and dataset.revision={revision} disagree. Give one.")
    with _reading(name):
        commit = _commit_of(repository, pinned or revision)
        stored = _data_files(repository, config, commit, is_text)
        if stored and all(is_text(Path(url)) for urls in stored.values() for url in urls):
            return {str(split): list(map(_downloaded, urls)) for split, urls in stored.items()}
        splits = dict(_datasets().load_dataset(repository, config, revision=commit))
    # Out of reach of the Hub, the library takes whichever revision it cached last.
    files = [Path(file["filename"]) for split in splits.values() for file in split.cache_files]
    if commit and not (files and all(commit in file.parts for file in files)):
        raise acebench.UsageError(
            f"Cannot read {name} at revision {commit}: the Hub did not serve it, and the copy on "
            "this machine is of another. Try again when the Hub can be reached."
        )
    return splits


def _data_files(
    repository: str, config: str | None, commit: str | None, is_text: Callable[[Path], bool]
) -> Any:
    """By split. Out of reach of the Hub, those text files that an earlier run downloaded."""
    load = _datasets().load_dataset_builder
    with contextlib.suppress(ConnectionError):
        if stored := load(repository, config, revision=commit).config.data_files:
            return stored
    folder = _snapshot(repository, commit, is_text)
    return load(folder, config).config.data_files if folder else {}


def _snapshot(repository: str, commit: str | None, is_text: Callable[[Path], bool]) -> str | None:
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE, f"datasets--{repository.replace('/', '--')}")
    with contextlib.suppress(OSError):
        folder = cache / "snapshots" / (commit or (cache / "refs" / "main").read_text().strip())
        files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".md"]
        return str(folder) if files and all(map(is_text, files)) else None
    return None


def _downloaded(url: str) -> Path:
    if not url.startswith("hf://"):
        return Path(url)
    from huggingface_hub import hf_hub_download

    repository, _, rest = url.removeprefix("hf://datasets/").partition("@")
    commit, _, file = rest.partition("/")
    return Path(hf_hub_download(repository, file, repo_type="dataset", revision=commit))


def _commit_of(repository: str, revision: str | None) -> str | None:
    if not revision or re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision or None
    _datasets()  # which switches off telemetry
    from huggingface_hub import dataset_info

    return dataset_info(repository, revision=revision).sha


def read_split(where: str, dataset: Any) -> Table:
    """A `datasets.Dataset`."""
    check_rows(len(dataset), where)
    return _table(where, dataset.with_format("arrow")[:])


def _datasets() -> Any:
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")  # read on import
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets

    return datasets


@contextlib.contextmanager
def _reading(source: object) -> Iterator[None]:
    try:
        yield
    except acebench.Error:
        raise
    except Exception as error:  # these libraries report bad input with errors of every type
        cause = " ".join(str(error).split()).removesuffix(".") or type(error).__name__
        hint = " Choose one with --set dataset.config=NAME." if "Config" in cause else ""
        raise acebench.UsageError(f"Cannot read {source}: {cause}.{hint}") from None


def _table(where: str, table: Any) -> Table:
    features = {}
    if b"huggingface" in (table.schema.metadata or {}):
        flat = _datasets().Features.from_arrow_schema(table.schema).flatten()
        features = {key(name): kind for name, kind in flat.items()}
    names, columns = zip(*_columns(table.column_names, table.columns, ""), strict=True)
    keys = [key(name) for name in names]

    def rows(wanted: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        for first in range(0, table.num_rows, _BATCH):
            with _reading(where):
                parts = {name: columns[keys.index(name)].slice(first, _BATCH) for name in wanted}
                found = [_cells(parts[name], features.get(name)) for name in wanted]
            for n, row in enumerate(zip(*found, strict=True), first + 1):
                yield f"{where}, row {n}", row

    return Table(where=where, names=names, rows=rows)


def _cells(column: Any, feature: Any) -> list[Any]:
    import pyarrow

    if names := getattr(feature, "names", None):
        return list(map({-1: Withheld(), **dict(enumerate(names))}.get, column.to_pylist()))
    if names := getattr(getattr(feature, "feature", None), "names", None):
        lists = (each or [] for each in column.to_pylist())
        return [Classes([names[n] for n in each if n >= 0], each) for each in lists]
    if pyarrow.types.is_floating(column.type):
        # Arrow prints a 32-bit 0.1 as 0.1, where Python would give 0.10000000149.
        return [None if text == "nan" else text for text in column.cast("string").to_pylist()]
    return list(column.to_pylist())


def _columns(names: Sequence[str], columns: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Each column, and each nested one under a dotted name."""
    import pyarrow

    for name, column in zip(names, columns, strict=True):
        yield prefix + name, column
        if pyarrow.types.is_struct(column.type):
            inner = [field.name for field in column.type]
            yield from _columns(inner, column.flatten(), f"{prefix}{name}.")
