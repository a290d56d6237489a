"""Read Parquet files, `save_to_disk` folders and Hub datasets."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import acebench
from acebench_datasets.shared.columns import key
from acebench_datasets.shared.table import Table, check_rows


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


def hub_splits(name: str, config: str | None) -> dict[str, Any]:
    """Each split of a Hub dataset, downloaded unless it is in the cache."""
    hint = " If it has several configurations, choose one with --set dataset.config=NAME."
    with _reading(name, "" if config else hint):
        return dict(_datasets().load_dataset(name.removeprefix("hf:"), config))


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
def _reading(source: object, hint: str = "") -> Iterator[None]:
    try:
        yield
    except acebench.Error:
        raise
    except Exception as error:  # these libraries report bad input with errors of every type
        cause = " ".join(str(error).split()).removesuffix(".") or type(error).__name__
        raise acebench.UsageError(f"Cannot read {source}: {cause}.{hint}") from None


def _table(where: str, table: Any) -> Table:
    import pyarrow

    classes = {}
    if b"huggingface" in (table.schema.metadata or {}):
        features = _datasets().Features.from_arrow_schema(table.schema).flatten()
        classes = {key(name): getattr(kind, "names", None) for name, kind in features.items()}
    names, columns = zip(*_columns(table.column_names, table.columns, ""), strict=True)
    keys = [key(name) for name in names]

    def cells(name: str) -> list[Any]:
        column = columns[keys.index(name)]
        if labels := classes.get(name):
            return list(map(dict(enumerate(labels)).get, column.to_pylist()))
        if pyarrow.types.is_floating(column.type):
            # Arrow prints a 32-bit 0.1 as 0.1, where Python would give 0.10000000149.
            return [None if text == "nan" else text for text in column.cast("string").to_pylist()]
        return list(column.to_pylist())

    def rows(wanted: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        with _reading(where):
            found = [cells(name) for name in wanted]
        return ((f"{where}, row {n}", row) for n, row in enumerate(zip(*found, strict=True), 1))

    return Table(where=where, names=names, rows=rows)


def _columns(names: Sequence[str], columns: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Each column, and each nested one under a dotted name."""
    import pyarrow

    for name, column in zip(names, columns, strict=True):
        yield prefix + name, column
        if pyarrow.types.is_struct(column.type):
            inner = [field.name for field in column.type]
            yield from _columns(inner, column.flatten(), f"{prefix}{name}.")
