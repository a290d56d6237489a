"""Running one cell's method again, with every reply and rollout taken from its journal."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import attrs

from acebench.errors import Crash, Halt, Hang, UsageError, as_crash
from acebench.execution.cell import CellSpec, run_cell
from acebench.execution.hosts import Host, InProcessHost, ProcessHost
from acebench.execution.sandbox import Sandbox
from acebench.loading.registry import Plugin
from acebench.protocol.order import Split, stored_split
from acebench.protocol.pool import Pool, ReversedPool
from acebench.protocol.rollout import Harness
from acebench.protocol.state import Snapshot
from acebench.results.given_answers import InputScanner
from acebench.results.marks import opened_splits
from acebench.rules import Violation
from acebench.runlog.config import BASELINE, Cell
from acebench.runlog.journal import Journal, key_of
from acebench.runlog.reader import CellLog, Run, SavedState, cell_folder, read_json
from acebench.runlog.records import Began, Record, Saved, Step, Text
from acebench.verification.derived_files import holds
from acebench.verification.findings import Finding, failed, skipped
from acebench.verification.installed import (
    TROUBLE,
    InstalledPlugins,
    Unavailable,
    reason_may_differ,
    refusal,
    self_contained,
    stopped_meter,
    without_a_sandbox,
)
from acebench.worker.server import Observed


def replay_rules(cell: Cell) -> list[str]:
    """A replayed method is given only what the protocol allows, so one replay checks all these."""
    rules = ["ORDER-3", "MODEL-1", "LABEL-1", "LABEL-2", "COST-1", "REPLAY-1"]
    return [*rules, "FREEZE-1"] if cell.stateful else rules


@attrs.frozen(kw_only=True)
class _Outcome:
    """`lacks` is what the method needs and this machine does not have."""

    fault: Finding | None = None
    lacks: str | None = None
    own_start: bool = True
    observed: Observed = attrs.Factory(Observed)


def replay(installed: InstalledPlugins, log: CellLog, scanner: InputScanner) -> Iterator[Finding]:
    """A difference is a failure only if the method here is the very one that ran."""
    cell = log.cell
    try:
        if not cell.repeatable:
            raise Unavailable("the method is marked not repeatable")
        if opened := opened_splits(log):
            made_by = f"acebench {log.release}"
            raise Unavailable(f"it opened the {opened[0]} split's file, which {made_by} allowed")
        plugin = installed.plugin("method", cell.method)
        sandbox = None if cell.method == BASELINE else installed.sandbox(plugin, cell.options)
        outcome = _Replay(installed, log, plugin, sandbox).outcome()
    except Unavailable as reason:
        yield skipped("REPLAY-1", f"Not replayed: {reason}.")
        return
    except Crash as crash:
        yield failed("REPLAY-1", f"before its replay, the method {crash.story}")
        return
    # The harness parses replies, so its libraries count too.
    modules = {
        *outcome.observed.modules,
        *(["json_repair"] if "json_repair" in sys.modules else []),
    }
    same_code = plugin.facts.code == cell.code
    if sandbox and not plugin.first_party and not log.is_of_an_older_format:
        same_code &= sandbox.digest(without=plugin.facts.code_files) == cell.inputs
    excuse = None if same_code else installed.unpassed(cell.method)
    excuse = excuse or reason_may_differ(plugin, [log], same_code=same_code, modules=modules)
    # A refusal may explain a difference, but not an opened file or connection.
    if outcome.fault is None or outcome.fault.rule not in ("LABEL-1", "MODEL-1"):
        excuse = excuse or refusal(plugin, outcome.observed.refused)
    if outcome.lacks or (outcome.fault and excuse):
        yield skipped("REPLAY-1", f"Not replayed: {excuse or outcome.lacks}.")
    elif outcome.fault:
        yield outcome.fault
    elif not outcome.own_start and not cell.warm_start:
        if excuse or not self_contained(plugin, cell.options):
            message = "Replayed from the logged first state, which start() does not give here."
            yield skipped("REPLAY-1", message)
        else:
            yield failed("REPLAY-1", "the logged first state is not the one that start() gives.")
    elif sandbox and not plugin.first_party:
        yield from without_a_sandbox(plugin)
        if not cell.answers_in_files and (answers := scanner.answers_in(plugin, sandbox.inputs)):
            message = f"the method's files hold {len(answers):,} scored inputs with their labels."
            yield (
                failed("LABEL-1", message) if same_code else skipped("LABEL-1", f"Here, {message}")
            )


@attrs.frozen
class _Replay:
    installed: InstalledPlugins
    log: CellLog
    plugin: Plugin
    sandbox: Sandbox | None

    def outcome(self) -> _Outcome:
        cell, outcome = self.log.cell, self._once(Pool())
        frozen = not cell.adapts or self._splits().keys() & {"retest", "transfer"}
        if not cell.stateful or not frozen or outcome.fault or outcome.lacks:
            return outcome
        # It has no state to compare, so its frozen recalls are made in another order.
        if self._once(ReversedPool()).fault is None:
            return outcome
        message = (
            "recall() or a tool changes the method's memory: with learning off, it gives other\n"
            "  contexts when the samples come in reverse order.\n"
            "  Change the memory only in update() or fit()."
        )
        return attrs.evolve(outcome, fault=failed("FREEZE-1", message))

    def _once(self, pool: Pool) -> _Outcome:
        host: Host = InProcessHost(self.plugin)
        if self.sandbox is not None:
            host = ProcessHost(self.installed.processes, self.sandbox, self.plugin.address)
        with contextlib.closing(host):
            return attrs.evolve(self._run(host, pool), observed=host.observed())

    def _run(self, host: Host, pool: Pool) -> _Outcome:
        run, cell = self.installed.run, self.log.cell
        first = Snapshot(next(run.texts(cell, {cell.start})).body, cell.start_types)
        spec, journal = (
            CellSpec(cell=cell, values=cell.options, first=first),
            _Replaying(run, self.log),
        )
        harness = Harness(
            agent=None, dataset=None, splits=self._splits(), meter=stopped_meter(run), pool=pool
        )
        built = False
        try:
            with host.learner(spec.setup) as learner:
                built = True
                own_start = run_cell(harness, spec, learner, journal)
        except TROUBLE as trouble:
            error = trouble.error if isinstance(trouble, Halt) else trouble
            return _explained(error, journal.next_step(), built=built)
        return _Outcome(fault=_fault_in_what_is_left(run, self.log, journal), own_start=own_start)

    def _splits(self) -> dict[str, Split]:
        """Those of its last segment: a later command may have added one that it never saw."""
        run, infos = self.installed.run, self.log.of(Began)[-1].splits
        return {use: stored_split(run, use) for use in infos}


def _explained(error: BaseException, step: Step | None, *, built: bool) -> _Outcome:
    if isinstance(error, Violation):
        return _Outcome(fault=failed(error.rule, error.message, step))
    if isinstance(error, Hang):
        return _Outcome(lacks=f"it {error.story}")
    crash = as_crash(error)
    kind, _, detail = crash.cause.partition(": ")
    if kind in ("ImportError", "ModuleNotFoundError"):
        return _Outcome(lacks=f"the method lacks a library here ({detail:.200})")
    if isinstance(error, UsageError) and built:
        return _Outcome(lacks="the method lacks a file or a library here")
    if crash.cause and not built:
        return _Outcome(lacks="the method here does not take the run's options")
    return _Outcome(fault=failed("REPLAY-1", f"on replay, the method {crash.story}", step))


class _Replaying(Journal):
    """Keeps track of the steps that have yet to come out as they were logged."""

    def __init__(self, run: Run, log: CellLog) -> None:
        super().__init__(self._take, log.records, functools.partial(run.texts, log.cell))
        self.saved: list[Saved] = []
        self.due = {key_of(step): step for step in log.steps}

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
            raise Halt(Violation("REPLAY-1", "the replay makes a step that is not in the journal."))


def _fault_in_what_is_left(run: Run, log: CellLog, journal: _Replaying) -> Finding | None:
    if journal.due:
        return failed("REPLAY-1", "the replay never makes this logged step.", journal.next_step())
    folder, saved = cell_folder(run.folder, log.cell), journal.saved[-1]
    files = {Path("files", name): text for name, text in saved.files.items()}
    if log.is_of_an_older_format:  # which kept no folders
        files = {Path("files", path.name): text for path, text in files.items()}
    for name, text in (files | {Path("context.txt"): saved.context or ""}).items():
        if not holds(folder / name, text):
            return failed("REPLAY-1", f"{name} is not what the method gives on replay.")
    claimed = read_json(folder / "state.json", SavedState, checksum=False).learned_from
    if {(s.split, s.inputs) for s in claimed} != {(s.split, s.inputs) for s in saved.learned_from}:
        return failed("LABEL-1", "state.json misstates the samples that it was learned from.")
    return None
