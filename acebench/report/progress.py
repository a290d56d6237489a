"""Progress on stderr: bars in a terminal, and a line now and then in a log file."""

import contextlib
import time
from collections.abc import Iterable

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from acebench.report.names import cell_name
from acebench.runlog.config import Cell

MAX_BARS = 20
LINE_SECONDS = 30


class Bars:
    def __init__(self, *, shown: bool) -> None:
        self._shown, self._console = shown, Console(stderr=True, markup=False, highlight=False)
        self._bars = Progress(
            TextColumn("{task.description:.36}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
            disable=not (shown and self._console.is_terminal),
        )
        self._tasks: dict[str, TaskID] = {}
        self._counts: dict[str, dict[str, tuple[int, int]]] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> "Bars":
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def watch(self, task: str, cell: Cell, done: int, total: int) -> None:
        """A cell has a bar, unless it is of a suite's `task`, whose cells share one."""
        bar = task or cell.id
        self._counts.setdefault(bar, {})[cell.id] = done, total
        if not self._bars.disable:
            done, total = _sums(self._counts[bar].values())
            if bar not in self._tasks:
                name = task or cell_name(cell.title, cell.feedback, cell.seed or None)
                self._tasks[bar] = self._bars.add_task(name, total=total, completed=done)
            visible = len(self._tasks) <= MAX_BARS or 0 < done < total
            self._bars.update(self._tasks[bar], completed=done, total=total, visible=visible)
        elif self._shown and time.monotonic() - self._last_line > LINE_SECONDS:
            self._last_line = time.monotonic()
            done, total = _sums(_sums(cells.values()) for cells in self._counts.values())
            with contextlib.suppress(OSError, ValueError):  # a closed pipe must not fail the cell
                print(f"{done} of {total} predictions made", file=self._console.file, flush=True)


def _sums(counts: Iterable[tuple[int, int]]) -> tuple[int, int]:
    done, total = zip(*counts, strict=True)
    return sum(done), sum(total)
