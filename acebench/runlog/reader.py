"""Reading a run folder, finished or not."""

import io
import json
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import attrs
import cattrs
import zstandard

from acebench.canonical import converter
from acebench.contracts import Sample
from acebench.errors import UsageError
from acebench.runlog.config import FORMAT, Cell, Config, Source
from acebench.runlog.records import (
    TEXT_PREFIX,
    Ended,
    Prediction,
    Record,
    Step,
    Text,
    Update,
    decode,
)

T = TypeVar("T")
_MALFORMED = (ValueError, KeyError, TypeError, RecursionError, cattrs.BaseValidationError)
MAX_RECORD_BYTES = 512 << 20


@attrs.frozen(kw_only=True)
class SavedState:
    """What `state.json` holds. `types` says which parts of the state were not JSON values."""

    format: int = FORMAT
    method: str
    options: dict[str, Any]
    learned_from: tuple[Source, ...]
    state: Any
    types: Any = None


@attrs.frozen
class CellLog:
    """A cell and its journal, without the texts."""

    cell: Cell
    records: tuple[Record, ...]

    def of(self, kind: type[T]) -> list[T]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def ended(self) -> Ended:
        last = self.records[-1] if self.records else None
        return last if isinstance(last, Ended) else Ended(status="stopped")

    @property
    def finished(self) -> bool:
        return self.ended.status == "done"

    @property
    def steps(self) -> list[Step]:
        return [each for each in self.records if isinstance(each, Prediction | Update)]


class Run:
    """A run folder. Its journals are read once, on first use."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not (self.folder / "run.json").is_file():
            raise UsageError(f"{folder} is not a run folder: it has no run.json.")
        self.config = read_json(self.folder / "run.json", Config)

    @cached_property
    def logs(self) -> dict[str, CellLog]:
        """By cell id."""
        return {
            cell.id: CellLog(
                cell, tuple(self._journal(cell, lambda x: not x.startswith(TEXT_PREFIX)))
            )
            for cell in self.config.cells
        }

    def samples(self, use: str = "test") -> list[Sample]:
        """The samples used as test, train, dev or transfer, sorted by task id."""
        if use not in self.config.splits:
            return []
        path = self.folder / "samples" / f"{use}.jsonl.zst"
        try:
            return [converter.structure(json.loads(line), Sample) for line in _lines(path)]
        except _MALFORMED as error:
            raise UsageError(f"{path} is damaged: {_cause(error)}") from None

    def texts(self, cell: Cell, wanted: Container[str] | None = None) -> Iterator[Text]:
        """The cell's requests, contexts and first state, or those with the `wanted` digests."""

        def chosen(line: bytes) -> bool:
            name = line[len(TEXT_PREFIX) : len(TEXT_PREFIX) + 16].decode(errors="replace")
            return line.startswith(TEXT_PREFIX) and (wanted is None or name in wanted)

        return (each for each in self._journal(cell, chosen) if isinstance(each, Text))

    def _journal(self, cell: Cell, chosen: Callable[[bytes], bool]) -> Iterator[Record]:
        for path in segments(cell_folder(self.folder, cell)):
            for number, line in enumerate(_lines(path), 1):
                if chosen(line):
                    try:
                        yield decode(line)
                    except _MALFORMED as error:
                        message = f"{path} is damaged at record {number}: {_cause(error)}"
                        raise UsageError(message) from None


def cell_folder(run: Path, cell: Cell) -> Path:
    return run / "cells" / Path(cell.id).name


def segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("calls-*.jsonl.zst"))


def read_json(path: Path, kind: type[T]) -> T:
    """Read `run.json` or `state.json`."""
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise UsageError(
                f"{path} has format {fields['format']}, and this release reads up to {FORMAT}. "
                "Upgrade acebench."
            )
        return converter.structure(fields, kind)
    except (OSError, *_MALFORMED) as error:
        raise UsageError(f"Cannot read {path}: {_cause(error)}") from None


def _lines(path: Path) -> Iterator[bytes]:
    """The whole lines of a zstd stream. A torn tail is left out."""
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(path.open("rb"))
        with io.BufferedReader(stream, 1 << 18) as lines:
            while (line := lines.readline(MAX_RECORD_BYTES)).endswith(b"\n"):
                yield line
        if len(line) == MAX_RECORD_BYTES:
            raise UsageError(f"{path} has a record of over {MAX_RECORD_BYTES >> 20} MiB.")
    except (OSError, zstandard.ZstdError) as error:
        raise UsageError(f"Cannot read {path}: {error}") from None


def _cause(error: BaseException) -> str:
    if isinstance(error, cattrs.BaseValidationError):
        return cattrs.transform_error(error)[0]
    return f"no {error}" if isinstance(error, KeyError) else str(error)
