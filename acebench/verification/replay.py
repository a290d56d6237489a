"""Running one cell's method again, with every reply and rollout taken from its journal."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acebench.errors import Halt, UsageError
from acebench.loading.options import options_of
from acebench.protocol.loop import run_cell
from acebench.protocol.rollout import Harness, Split
from acebench.protocol.state import starts_as
from acebench.rules import Violation
from acebench.runlog.journal import Journal, key_of
from acebench.runlog.reader import CellLog, SavedState, cell_folder, read_json
from acebench.runlog.records import Began, Record, Saved, Step, Text
from acebench.verification.derived_files import holds, steps_of
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.installed import TROUBLE, Local, Unavailable, self_contained


def replay(local: Local, log: CellLog) -> Iterator[Finding]:
    """A difference is a failure only if the method here is the very one that ran."""
    cell = log.cell
    try:
        plugin = local.plugin("method", cell.method)
        seeded = cell.seed is not None and "seed" in options_of(plugin.factory)
        method = local.build(plugin, ({"seed": cell.seed} if seeded else {}) | cell.options)
        first = None
        if cell.warm_start or not starts_as(method, cell.start):
            first = next(local.run.texts(cell, {cell.start})).body
        fault = _fault(local, log, method, first)
    except Unavailable as reason:
        yield skipped("REPLAY-1", f"Not replayed: {reason}.")
        return
    doubt = local.doubt(plugin, [log], same_code=plugin.code_digest() == cell.code)
    if fault:
        yield skipped("REPLAY-1", f"Not replayed: {doubt}.") if doubt else fault
    elif first is not None and not cell.warm_start:
        if doubt or not self_contained(plugin, cell.options):
            message = "Replayed from the logged first state, which start() does not give here."
            yield skipped("REPLAY-1", message)
        else:
            yield failed("REPLAY-1", "the first state is not the one that start() gives.")


class _Replaying(Journal):
    """Keeps track of the steps that have yet to come out as they were logged."""

    def __init__(self, log: CellLog) -> None:
        super().__init__(self._take, log.records)
        self.saved: list[Saved] = []
        self.due = {key_of(step): step for step in steps_of(log)}

    def step(self, step: Step) -> None:
        super().step(step)
        del self.due[key_of(step)]

    def next_step(self) -> Step | None:
        steps = list(self.due.values())
        alongside = [s for s in steps if (s.phase, s.epoch) == (steps[0].phase, steps[0].epoch)]
        return min(alongside, key=lambda step: step.index, default=None)

    def _take(self, record: Record | Saved) -> None:
        if isinstance(record, Saved):
            self.saved.append(record)
        elif not isinstance(record, Text):
            raise Halt(Violation("REPLAY-1", "on replay, a step is made that the log lacks."))


def _fault(local: Local, log: CellLog, method: Any, first: str | None) -> Finding | None:
    run, journal = local.run, _Replaying(log)
    # A later command may have added a split that this cell never saw.
    infos = log.of(Began)[-1].splits.items()
    splits = {use: Split(name=info.name, samples=tuple(run.samples(use))) for use, info in infos}
    bench = Harness(agent=None, dataset=None, splits=splits, meter=local.meter())
    try:
        run_cell(bench, log.cell, method, journal, first)
    except TROUBLE as trouble:
        error = trouble.error if isinstance(trouble, Halt) else trouble
        if isinstance(error, ImportError | UsageError):
            lacks = error.name if isinstance(error, ImportError) else None
            raise Unavailable(f"the method lacks {lacks or 'a file or a library'} here") from None
        if isinstance(error, Violation):
            return failed(error.rule, error.message.partition("\n")[0], journal.next_step())
        message = f"on replay, the method raises {type(error).__name__}."
        return failed("REPLAY-1", message, journal.next_step())
    if journal.due:
        return failed("REPLAY-1", "on replay, this step is not made.", journal.next_step())
    folder, saved = cell_folder(run.folder, log.cell), journal.saved[-1]
    files = {Path("files", Path(name).name): text for name, text in saved.files.items()}
    for name, text in (files | {Path("context.txt"): saved.context or ""}).items():
        if not holds(folder / name, text):
            return failed("REPLAY-1", f"{name} is not what the method gives on replay.")
    claimed = read_json(folder / "state.json", SavedState).learned_from
    if {(s.split, s.inputs) for s in claimed} != {(s.split, s.inputs) for s in saved.learned_from}:
        return failed("LABEL-1", "state.json misstates the samples that it was learned from.")
    return None
