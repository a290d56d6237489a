"""Whether the files in a cell's folder say what its journal says."""

from collections.abc import Iterator
from pathlib import Path

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.runlog.damage import MALFORMED
from acebench.runlog.files import as_bytes
from acebench.runlog.reader import CellLog, Run, SavedState, cell_folder, read_json
from acebench.runlog.records import Prediction, Update, decode
from acebench.verification.findings import Finding, failed
from acebench.verification.order import Splits, check_order

UNREADABLE = (OSError, *MALFORMED)


def check_steps(run: Run, log: CellLog, splits: Splits) -> Iterator[Finding]:
    """`steps.jsonl` of a finished cell is a copy of its journal's steps."""
    try:
        lines = (cell_folder(run.folder, log.cell) / "steps.jsonl").read_bytes().splitlines()
        claimed = CellLog(log.cell, tuple(decode(line) for line in lines if line.strip())).steps
    except UNREADABLE:
        yield failed("SCORE-1", "steps.jsonl is gone, or has a line that is not a step.")
        return
    for each in check_order(log.cell, claimed, splits, finished=True):
        yield attrs.evolve(each, message=f"in steps.jsonl, {each.message}")
    logged = {(type(each), each.phase, each.epoch, each.task): each for each in log.steps}
    for step in claimed:
        real = logged.get((type(step), step.phase, step.epoch, step.task))
        for name, value in attrs.asdict(step).items():
            if (true := getattr(real, name, None)) != value:
                message = f"steps.jsonl gives {name} {value!r}, but the journal has {true!r}."
                yield failed("COST-1" if name == "seconds" else "SCORE-1", message, step)


def check_state(run: Run, log: CellLog) -> Iterator[Finding]:
    """`state.json` is the state after the last update, and `context.txt` the last context."""
    cell, folder = log.cell, cell_folder(run.folder, log.cell)
    try:
        saved = read_json(folder / "state.json", SavedState, checksum=False)
    except UsageError as error:
        yield failed("REPLAY-1", str(error))
        return
    last = [cell.start, *(each.state for each in log.of(Update))][-1]
    same_method = (saved.method, saved.options) == (cell.method, cell.options)
    if not same_method or digest(dumps(saved.state)) != last:
        yield failed("REPLAY-1", "state.json is not the state that the last update left.")
    own = {cell.feedback} if log.of(Update) else set()
    earlier = {each.feedback for each in cell.warm_start.learned_from} if cell.warm_start else set()
    if {each.feedback for each in saved.learned_from} != own | earlier:
        yield failed("LABEL-2", "state.json misstates the feedback that it was learned with.")
    if cell.probe is None or cell.probe.coverage == 1:  # else the agent saw only a part of it
        final = max((p for p in log.of(Prediction) if p.phase == "test"), key=lambda p: p.index)
        context = next((shown.context for _, shown in run.shown(cell, [final.context])), "")
        if not holds(folder / "context.txt", str(context)):
            yield failed("REPLAY-1", "context.txt is not the context of the last prediction.")


def holds(path: Path, text: str) -> bool:
    """Git may have changed the file's line endings on its way here."""
    return path.is_file() and path.read_bytes().splitlines() == as_bytes(text).splitlines()
