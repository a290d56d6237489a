"""Reading a run folder, finished or not."""

import copy
import itertools
import json
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import attrs

from acebench.canonical import converter
from acebench.contracts import Sample
from acebench.errors import UsageError
from acebench.runlog import damage, migrate
from acebench.runlog.config import FORMAT, Cell, Config, Source, samples_digest
from acebench.runlog.damage import MALFORMED, cause_of, damaged
from acebench.runlog.records import (
    TEXT_PREFIX,
    Began,
    Ended,
    Prediction,
    Record,
    Step,
    Text,
    Update,
    decode,
)
from acebench.runlog.segment import Lines, Segment, read_segment
from acebench.runlog.shown import Shown

T = TypeVar("T")

# Where a text's line has these. A file's body is a JSON string.
_DIGEST = slice(len(TEXT_PREFIX), len(TEXT_PREFIX) + 16)
_BODY = _DIGEST.stop + len('","body":')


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
    def is_cut_short(self) -> bool:
        """Whether it lacks its end: it is running, was killed, or has lost its tail."""
        return bool(self.records) and not isinstance(self.records[-1], Ended)

    @property
    def finished(self) -> bool:
        return self.ended.status == "done"

    @property
    def began_with_context(self) -> bool:
        """Whether the agent was given any before an update first changed the method's state."""

        def changes_nothing(step: Step) -> bool:
            return isinstance(step, Prediction) or not (step.changed or self.cell.stateful)

        first = itertools.takewhile(changes_nothing, self.steps)
        return any(isinstance(step, Prediction) and step.context_chars for step in first)

    @property
    def is_of_an_older_format(self) -> bool:
        return any(began.format < FORMAT for began in self.of(Began))

    @property
    def release(self) -> str | None:
        """The version of acebench that began it."""
        openings = self.of(Began)
        return openings[0].packages.get("acebench") if openings else None

    @property
    def steps(self) -> list[Step]:
        return [each for each in self.records if isinstance(each, Prediction | Update)]


class Run:
    """A run folder. Its journals and samples are read once, on first use.

    `verify` names the rule that an edit breaks, so it reads a folder without `checksums`.
    """

    def __init__(self, folder: str | Path, *, checksums: bool = True) -> None:
        self.folder, self._checksums = Path(folder), checksums
        if not is_run(self.folder):
            tasks = sorted(path.parent.name for path in self.folder.glob("*/run.json"))
            hint = f" Name one of those in it, such as {self.folder / tasks[0]}." if tasks else ""
            raise UsageError(f"{folder} is not a run folder: it has no run.json.{hint}")
        self.config = read_json(self.folder / "run.json", Config, checksum=checksums)
        self._journals: dict[str, list[Segment]] = {}
        self._samples: dict[str, list[Sample]] = {}

    def with_data_at(self, locations: Mapping[str, Any]) -> "Run":
        """As if these were its dataset's options, for a machine that has the data elsewhere."""
        moved, experiment = copy.copy(self), self.config.experiment
        dataset = attrs.evolve(
            experiment.dataset, options=experiment.dataset.options | {**locations}
        )
        moved.config = attrs.evolve(
            self.config, experiment=attrs.evolve(experiment, dataset=dataset)
        )
        return moved

    @cached_property
    def logs(self) -> dict[str, CellLog]:
        """By cell id."""
        return {cell.id: _log(cell, self.journal(cell)) for cell in self.config.cells}

    @property
    def made_by(self) -> str:
        """Such as `acebench 1.2.0`: the releases that began its cells."""
        releases = sorted({log.release for log in self.logs.values() if log.release})
        return f"acebench {' and '.join(releases)}".strip()

    def samples(self, use: str = "test") -> list[Sample]:
        """Those of one use, such as test or train, sorted by task id."""
        if use not in self.config.splits:
            return []
        if use not in self._samples:
            self._samples[use] = self._read_samples(use)
        return list(self._samples[use])

    def _read_samples(self, use: str) -> list[Sample]:
        path = self.folder / "samples" / f"{use}.jsonl.zst"
        if not path.exists():
            raise damaged(path, "it is missing", damage.REPEAT)
        try:
            samples = [converter.structure(json.loads(line), Sample) for line in Lines(path)]
        except MALFORMED as error:
            raise damaged(path, cause_of(error), damage.REPEAT) from None
        if self._checksums and samples_digest(samples) != self.config.splits[use].digest:
            raise damaged(path, "it fails the digest in run.json", damage.REPEAT)
        return samples

    def texts(
        self, cell: Cell, wanted: Container[str] | None = None, *, files: bool = False
    ) -> Iterator[Text]:
        """All the cell's texts, or those with the `wanted` digests and, if asked, the `files`."""
        for segment in self.journal(cell):
            for line in segment.lines():
                if not line.startswith(TEXT_PREFIX):
                    continue
                name = line[_DIGEST].decode(errors="replace")
                if wanted is None or name in wanted or (files and line.startswith(b'"', _BODY)):
                    try:
                        text = decode(line)
                    except MALFORMED as error:
                        raise damaged(segment.path, cause_of(error), damage.DROP) from None
                    assert isinstance(text, Text)
                    yield text

    def texts_once(self, cell: Cell, digests: Iterable[str]) -> Iterator[Text]:
        """Each of these once, though a resumed cell logs them again. It reads no further."""
        wanted = set(digests)
        for text in self.texts(cell, wanted) if wanted else ():
            wanted.remove(text.digest)
            yield text
            if not wanted:
                return

    def shown(self, cell: Cell, digests: Iterable[str]) -> Iterator[tuple[str, Shown]]:
        """Each of these contexts once, with its digest. Its files are logged before it."""
        wanted, files = set(digests), dict[str, str]()
        for text in self.texts(cell, wanted, files=True) if wanted else ():
            if text.digest not in wanted:
                files[text.digest] = text.body
                continue
            wanted.remove(text.digest)
            try:
                shown = Shown.read(text.body, files)
            except MALFORMED as error:
                cause = f"a context cannot be read ({cause_of(error)})"
                raise damaged(cell_folder(self.folder, cell), cause, damage.DROP) from None
            yield text.digest, shown
            if not wanted:
                return

    def journal(self, cell: Cell) -> list[Segment]:
        if cell.id not in self._journals:
            folder = cell_folder(self.folder, cell)
            journal = read_journal(folder)
            if journal and journal[-1].damage:
                raise damaged(journal[-1].path, journal[-1].damage, damage.DROP)
            if self._checksums and cell.outdated:
                _check_against_steps(folder, _log(cell, journal))
            self._journals[cell.id] = journal
        return self._journals[cell.id]


def is_run(folder: Path) -> bool:
    """Also if it has lost its `run.json`."""
    return (folder / "run.json").is_file() or any(folder.glob("cells/*/calls-*.jsonl.zst"))


def cell_folder(run: Path, cell: Cell) -> Path:
    return run / "cells" / Path(cell.id).name


def segment_path(folder: Path, number: int) -> Path:
    return folder / f"calls-{number:04}.jsonl.zst"


def segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("calls-*.jsonl.zst"))


def read_journal(folder: Path) -> list[Segment]:
    """A cell's segments, up to and with the first that is damaged or missing."""
    journal: list[Segment] = []
    for number, path in enumerate(segments(folder)):
        if path != (due := segment_path(folder, number)):
            return [*journal, Segment(path=due, damage=f"it is missing, but {path.name} is here")]
        segment, count = read_segment(path), sum(len(each.records) for each in journal)
        began = segment.records[0] if segment.records else None
        if journal and isinstance(began, Began) and (lost := began.follows - count) > 0:
            # A segment that still has its end has lost nothing.
            ends = [each.records and isinstance(each.records[-1], Ended) for each in journal]
            at = max((n for n, has_end in enumerate(ends) if not has_end), default=number - 1)
            cause = f"its last {lost} records are gone"
            return [*journal[:at], attrs.evolve(journal[at], damage=cause)]
        journal.append(segment)
        if segment.damage:
            break
    return journal


def read_json(path: Path, kind: type[T], *, checksum: bool = True) -> T:
    """Read `run.json` or `state.json`."""
    remedy = damage.REBUILD if kind is Config else damage.REPEAT
    try:
        text = path.read_bytes()
        fields, has_changed = json.loads(text), damage.fails_checksum(text)
        if not isinstance(fields, dict):
            raise ValueError("it is not a JSON object")
        if fields["format"] > FORMAT:
            problem = f"format {fields['format']}, and this release reads up to {FORMAT}"
            if has_changed:
                raise ValueError(f"it fails its checksum, and has {problem}. Upgrade acebench?")
            raise UsageError(f"{path} has {problem}. Upgrade acebench.")
        if checksum and has_changed:
            raise ValueError("it fails its checksum")
        return converter.structure(migrate.config(fields) if kind is Config else fields, kind)
    except OSError as error:
        if kind is Config and isinstance(error, FileNotFoundError):
            raise damaged(path, "it is missing", remedy) from None
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except MALFORMED as error:
        raise damaged(path, cause_of(error), remedy) from None


def _log(cell: Cell, journal: list[Segment]) -> CellLog:
    return CellLog(cell, tuple(record for each in journal for record in each.records))


def _check_against_steps(folder: Path, log: CellLog) -> None:
    """Its journal has no checksums, but `steps.jsonl` is a second copy of the scores."""
    try:
        copies = [decode(line) for line in (folder / "steps.jsonl").read_bytes().splitlines()]
    except (OSError, *MALFORMED):
        return
    if any(step != copy for step, copy in zip(log.steps, copies, strict=False)):
        cause = "its journal and steps.jsonl differ; if the fault is in steps.jsonl, delete that"
        raise damaged(folder, cause, damage.DROP)
