"""Writing a run folder as the run goes, so that a kill at any moment loses only calls in flight."""

import json
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import zstandard

from acebench.canonical import dumps, plain
from acebench.contracts import Sample
from acebench.errors import Halt, Stopped, UsageError
from acebench.runlog.config import Cell
from acebench.runlog.reader import SavedState, cell_folder, segments
from acebench.runlog.records import Prediction, Record, Rollout, Saved, Text, Update, encode

# Prompts repeat a growing context. An 8 MiB window stores each repeat as a few bytes.
_WINDOW = zstandard.ZstdCompressionParameters.from_level(3, window_log=23, enable_ldm=True)


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the one process that writes this folder."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            names = {path.name for path in folder.iterdir()}
            if names and not names & {"run.json", ".lock"}:
                raise UsageError(f"{folder} is neither empty nor a run folder. Use another --out.")
            stack.enter_context(filelock.FileLock(folder / ".lock", blocking=False))
        except filelock.Timeout:
            raise UsageError(f"Another process is writing {folder}. Wait, or stop it.") from None
        except OSError as error:
            raise UsageError(f"Cannot write {folder}: {error.strerror}.") from None
        yield


@contextmanager
def _disk(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Stopped(f"Cannot write {path}: {error.strerror}.") from None


def write_file(path: Path, content: str | bytes) -> None:
    """Replace a file whole, or not at all."""
    draft = path.with_name(f".{path.name}.draft")
    with _disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        draft.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_file(path, json.dumps(plain(value), indent=1) + "\n")


def write_samples(folder: Path, use: str, samples: Iterable[Sample]) -> None:
    lines = "".join(f"{dumps(sample)}\n" for sample in samples)
    write_file(folder / "samples" / f"{use}.jsonl.zst", zstandard.compress(lines.encode()))


class CellWriter:
    """Appends a new segment to a cell's journal, and mirrors its steps in `steps.jsonl`."""

    def __init__(self, run: Path, cell: Cell, past: Iterable[Record]) -> None:
        self._cell, self._folder = cell, cell_folder(run, cell)
        self._lock = threading.Lock()
        self._waiting: deque[Record | Saved] = deque()
        self._zstd = zstandard.ZstdCompressor(compression_params=_WINDOW).compressobj()
        # A crash can leave the mirror torn or a step behind, so it is made again from the journal.
        steps = (encode(each) for each in past if isinstance(each, Prediction | Update))
        write_file(self._folder / "steps.jsonl", b"".join(steps))
        segment = self._folder / f"calls-{len(segments(self._folder)):04}.jsonl.zst"
        with _disk(self._folder):
            self._steps = (self._folder / "steps.jsonl").open("ab")
            self._journal = segment.open("xb")
        self._refusal: Stopped | None = None

    def write(self, record: Record | Saved) -> None:
        """Safe from any thread. After one failed write the stream is torn, so all others fail.

        Threads that wait together share one flush. A text or a rollout costs no call to make
        again, so it goes out with the record after it.
        """
        self._waiting.append(record)
        if isinstance(record, Text | Rollout):
            return None
        with self._lock:
            if self._refusal is None:
                try:
                    with _disk(self._folder):
                        return self._write(
                            [self._waiting.popleft() for _ in range(len(self._waiting))]
                        )
                except Stopped as error:
                    self._refusal = error
            raise Halt(self._refusal)

    def close(self) -> None:
        with self._lock, suppress(OSError), closing(self._steps), closing(self._journal):
            whole, self._refusal = self._refusal is None, Stopped("The run has ended.")
            if whole:
                self._journal.write(self._zstd.flush())
                del self._zstd  # frees its window

    def _write(self, records: list[Record | Saved]) -> None:
        lines = [(each, encode(each)) for each in records if not isinstance(each, Saved)]
        if lines:
            self._journal.write(self._zstd.compress(b"".join(line for _, line in lines)))
            self._journal.write(self._zstd.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
            self._journal.flush()
        if steps := [line for each, line in lines if isinstance(each, Prediction | Update)]:
            self._steps.writelines(steps)
            self._steps.flush()
        for each in records:
            if isinstance(each, Saved):
                self._save(each)

    def _save(self, saved: Saved) -> None:
        state = SavedState(
            method=self._cell.method,
            options=self._cell.options,
            learned_from=saved.learned_from,
            state=json.loads(saved.state),
            types=saved.types,
        )
        write_json(self._folder / "state.json", state)
        if saved.context is not None:
            write_file(self._folder / "context.txt", saved.context)
        for name, text in saved.files.items():
            write_file(self._folder / "files" / Path(name).name, text)
