"""Writing a run folder as the run goes, so that a kill at any moment loses only calls in flight."""

import base64
import hashlib
import json
import shutil
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path

import zstandard

from acebench.canonical import dumps
from acebench.contracts import Sample
from acebench.errors import Halt, Stopped
from acebench.runlog.config import Cell, Config
from acebench.runlog.damage import with_checksum
from acebench.runlog.files import as_bytes, gone, indented, sync_file, write_file, writing
from acebench.runlog.folder import SUITE_FILE, SuiteConfig
from acebench.runlog.reader import SavedState, cell_folder, segment_path, segments
from acebench.runlog.records import Prediction, Record, Rollout, Saved, Sent, Text, Update, encode
from acebench.runlog.segment import Encoder

LEFT = "work"


def write_config(folder: Path, config: Config) -> None:
    write_file(folder / "run.json", with_checksum(indented(config)), durable=True)


def write_suite(folder: Path, config: SuiteConfig) -> None:
    write_file(folder / SUITE_FILE, with_checksum(indented(config)), durable=True)
    remove_results(folder)


def remove_results(folder: Path) -> None:
    """An unfinished run or suite must never look finished."""
    for stale in ("results.json", "report.html"):
        (folder / stale).unlink(missing_ok=True)


def write_samples(folder: Path, use: str, samples: Iterable[Sample]) -> None:
    lines = "".join(f"{dumps(sample)}\n" for sample in samples)
    write_file(folder / "samples" / f"{use}.jsonl.zst", zstandard.compress(lines.encode()))


def save(folder: Path, cell: Cell, saved: Saved) -> dict[str, str]:
    """Write a state and its files into the cell's folder. Returns their digests, by name."""
    state = SavedState(
        method=cell.method,
        options=cell.options,
        learned_from=saved.learned_from,
        state=json.loads(saved.state),
        types=saved.types,
    )
    files = {"state.json": with_checksum(indented(state))}
    if saved.context is not None:
        files["context.txt"] = as_bytes(saved.context)
    files |= {f"files/{name}": as_bytes(text) for name, text in saved.files.items()}
    for name, content in files.items():
        write_file(folder / name, content)
    return {name: file_digest(content) for name, content in files.items()}


def keep_left(folder: Path, files: Mapping[str, str]) -> None:
    """Write what a method left in its private folder, in place of what an earlier segment left."""
    shutil.rmtree(folder / LEFT, ignore_errors=True)
    for name, content in files.items():
        parts = ["_parent" if part == ".." else part for part in name.split("/") if part]
        with suppress(Stopped, ValueError):  # no result depends on these
            write_file(folder.joinpath(LEFT, *parts), base64.b64decode(content))


def file_digest(content: bytes) -> str:
    """Git may change a file's line endings."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def steps_text(records: Iterable[Record]) -> bytes:
    return b"".join(encode(each) for each in records if isinstance(each, Prediction | Update))


class CellWriter:
    """Appends a new segment to a cell's journal, and mirrors its steps in `steps.jsonl`.

    `files` has the digests of what it saved last.
    """

    def __init__(self, run: Path, cell: Cell, past: Iterable[Record]) -> None:
        if not (run / "run.json").exists():
            raise gone(run)
        self._cell, self._folder = cell, cell_folder(run, cell)
        self._lock = threading.Lock()
        self._waiting: deque[Record | Saved] = deque()
        self._encoder = Encoder()
        # A crash can leave the mirror torn or a step behind, so it is made again from the journal.
        write_file(self._folder / "steps.jsonl", steps_text(past))
        self._path = segment_path(self._folder, len(segments(self._folder)))
        with writing(self._folder):
            self._steps = (self._folder / "steps.jsonl").open("ab")
            self._journal = self._path.open("xb")
        self._unsynced = {self._folder, self._folder.parent, run}
        self._refusal: Stopped | None = None
        self.files: dict[str, str] = {}

    def write(self, record: Record | Saved) -> None:
        """Safe from any thread. After one failed write the stream is torn, so all others fail.

        Threads that wait together share one flush. A text or a rollout costs no call to make
        again, so it goes out with the record after it.
        """
        # Replies that are paid for still reach the open file, wherever it now is.
        if isinstance(record, Sent | Saved) and not self._path.exists():
            raise Halt(gone(self._folder))
        self._waiting.append(record)
        if isinstance(record, Text | Rollout):
            return None
        with self._lock:
            if self._refusal is None:
                try:
                    with writing(self._folder):
                        return self._write(
                            [self._waiting.popleft() for _ in range(len(self._waiting))]
                        )
                except Stopped as error:
                    self._refusal = error
            raise Halt(self._refusal)

    def sync(self) -> None:
        """Make what is written outlast a power cut. It holds up no writer."""
        with self._lock:
            paths, self._unsynced = self._unsynced, set()
        for path in paths:
            sync_file(path)

    def close(self) -> None:
        with self._lock, suppress(OSError), closing(self._steps), closing(self._journal):
            whole, self._refusal = self._refusal is None, Stopped("The run has ended.")
            if whole:
                self._journal.write(self._encoder.close())
                del self._encoder  # frees its window

    def _write(self, records: list[Record | Saved]) -> None:
        lines = [(each, encode(each)) for each in records if not isinstance(each, Saved)]
        if lines:
            self._journal.write(self._encoder.flush([line for _, line in lines]))
            self._journal.flush()
            self._unsynced.add(self._path)
        if steps := [line for each, line in lines if isinstance(each, Prediction | Update)]:
            self._steps.writelines(steps)
            self._steps.flush()
        for each in records:
            if isinstance(each, Saved):
                self.files = save(self._folder, self._cell, each)
