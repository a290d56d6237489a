"""Where and why a cell ended early, and how to go on."""

from collections.abc import Iterator, Sequence

import attrs

from acebench.results.cells import RunScores, predictions_in_order
from acebench.results.fit import FIT, calls_in_fit
from acebench.runlog.commands import read_commands
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Prediction, Update

_CUT_SHORT = "The run was killed, or is still running."


@attrs.frozen(kw_only=True)
class Stop:
    """`where` completes a sentence such as "It stopped". `step` is the last that can be shown.

    The `command` is empty if the run did not record one.
    """

    cell: str
    status: str
    where: str
    step: int | None
    reason: str
    command: str


def stops(run_scores: RunScores) -> Iterator[Stop]:
    run = run_scores.run
    commands = read_commands(run.folder)
    for row in run_scores.results.values():
        if row.status in ("stopped", "failed") and "superseded" not in row.marks:
            log = run.logs[row.cell]
            where, step = _where(run, log)
            yield Stop(
                cell=row.cell,
                status=row.status,
                where=where,
                step=step,
                reason=row.reason or (_CUT_SHORT if log.is_cut_short else ""),
                command=commands.get(row.cell, ""),
            )


def _where(run: Run, log: CellLog) -> tuple[str, int | None]:
    cell, made = log.cell, predictions_in_order(log)
    updated = {(each.phase, each.epoch, each.task) for each in log.of(Update)}
    if not made and calls_in_fit(log) and len(updated) < cell.epochs:
        return "in its fit", FIT
    if not made:
        return "before its first step was scored", None
    adapting = ("train", "test") if cell.setting == "online" else ("train",)
    waiting = [
        each
        for each in made
        if cell.learns and each.phase in adapting
        if (each.phase, each.epoch, each.task) not in updated
    ]
    # The updates of a window begin when all of it has been predicted.
    if waiting and _fill_their_window(run, log, waiting):
        number = made.index(waiting[0]) + 1
        return f"in the update of step {number:,}", number
    return f"after step {len(made):,}", len(made)


def _fill_their_window(run: Run, log: CellLog, waiting: Sequence[Prediction]) -> bool:
    first, window = waiting[0], log.cell.window
    end = min((first.index // window + 1) * window, run.config.splits[first.phase].n)
    return len(waiting) == end - first.index
