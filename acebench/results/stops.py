"""Where and why a cell ended early, and how to go on."""

import re
from collections.abc import Iterator

import attrs

from acebench.results.fit import FIT, calls_in_fit
from acebench.results.logged import batches_of, predictions_in_order, step_id
from acebench.results.run_scores import RunScores
from acebench.runlog.commands import read_commands
from acebench.runlog.cost import Cost
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Update

_CUT_SHORT = "The run was killed, or is still running."
_SPENT = re.compile(r"The budget of \$?([\d.e+-]+) .*is spent.*\((--max-calls|--max-cost)\)")
RAISED = "That command raises the limit, to allow as much again."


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


def with_more_budget(command: str, reason: str, spent: Cost) -> str:
    """If the `reason` for a stop is a spent limit, the same command would only stop again."""
    match = _SPENT.search(reason)
    if not command or not match or not float(match[1]):
        return command
    limit, flag = float(match[1]), match[2]
    rest = re.sub(rf" {flag} \S+", "", command)
    used = spent.calls if flag == "--max-calls" else spent.dollars or 0
    raised = limit * (1 + max(1, used // limit))
    return f"{rest} {flag} {raised:.12g}"


def _where(run: Run, log: CellLog) -> tuple[str, int | None]:
    made = predictions_in_order(run, log)
    updated = set(map(step_id, log.of(Update)))
    if not made and calls_in_fit(log) and len(updated) < log.cell.epochs:
        return "in its fit", FIT
    if not made:
        return "before its first step was scored", None
    numbers = {step_id(prediction): number for number, prediction in enumerate(made, 1)}
    for batch in batches_of(run, log.cell, train=made[0].phase == "train"):
        steps = [step_id(position) for position, _ in batch.steps]
        if not all(step in numbers for step in steps):
            break
        waiting = [numbers[step] for step in steps if step not in updated]
        if batch.action == "update" and waiting:
            return f"in the update of step {waiting[0]:,}", waiting[0]
    return f"after step {len(made):,}", len(made)
