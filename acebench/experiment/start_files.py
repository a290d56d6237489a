"""Searching the files that a method's options name for the answers to scored samples."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from acebench.contracts import Sample
from acebench.experiment.cells import Job
from acebench.results.answer_keys import AnswerFinder
from acebench.runlog.config import Cell

MAX_BYTES = 32 << 20  # of each file, since an option may also name a model's weights


def scanned(jobs: Sequence[Job], samples: Sequence[Sample]) -> tuple[Job, ...]:
    """The files are not kept in the run folder, so each cell records what was found in them."""
    finder = functools.cache(lambda: AnswerFinder(samples))

    @functools.cache
    def tasks_in(path: str) -> set[str]:
        with Path(path).open("rb") as file:
            return finder().tasks_in(file.read(MAX_BYTES).decode(errors="replace"))

    def with_count(job: Job) -> Job:
        found = {task for path in _files(job.cell) for task in tasks_in(path)}
        return attrs.evolve(job, cell=attrs.evolve(job.cell, answers_in_files=len(found)))

    return tuple(map(with_count, jobs))


def _files(cell: Cell) -> Iterator[str]:
    for value in (cell.defaults | cell.options).values():
        for each in value if isinstance(value, list | tuple) else [value]:
            if isinstance(each, str) and os.path.isfile(each) and os.access(each, os.R_OK):
                yield each
