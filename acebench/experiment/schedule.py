"""Running the cells of one plan, or of a suite's plans, side by side."""

import contextlib
import functools
import itertools
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from acebench.errors import Error, Halt, LeftOpen, PluginError, Stopped, UsageError, blame
from acebench.execution.cell import Executor, Runner
from acebench.execution.dask import cluster_executor
from acebench.execution.meters import Meters
from acebench.execution.open_files import fit_cells
from acebench.experiment import restore, resume
from acebench.experiment.cells import Job
from acebench.experiment.options import DEFAULT_MODEL
from acebench.experiment.plan import Plan
from acebench.models.budget import Budget
from acebench.protocol.pool import Pool
from acebench.rules import Violation
from acebench.runlog.commands import note_command
from acebench.runlog.config import Cell, Config
from acebench.runlog.damage import Damaged
from acebench.runlog.reader import CellLog, Run, cell_folder, is_run
from acebench.runlog.records import Began, Ended, Prediction, Record, Saved, Text
from acebench.runlog.writer import (
    CellWriter,
    keep_left,
    remove_results,
    write_config,
    write_samples,
)
from acebench.text import counted

GRACE_SECONDS = 5.0  # after Ctrl-C and the last call in flight, for the cells to end
SYNC_SECONDS = 1.0
MIN_OPEN_CELLS = 32
NEIGHBOURS = 16  # cells on each side that a journal names, so `verify` notices a deleted one

Watch = Callable[[str, Cell, int, int], None]

logger = logging.getLogger("acebench")


def execute(
    plans: Mapping[str, Plan],
    earlier_runs: Mapping[str, Run | None],
    executors: Mapping[str, Executor],
    watch: Watch,
    command: str,
    spent: Iterable[Run] = (),
) -> Error | None:
    """Run what is not finished, in claimed folders. Return what went wrong, if anything.

    `plans` are by task, as are the runs that they go on with. They share one budget, which also
    counts what other runs have `spent`.
    `watch(task, cell, done, total)` is told of each prediction. The `command` is what resumes them.
    """
    begun = {task: earlier for task, earlier in earlier_runs.items() if earlier}
    configs = {task: _open(plan, begun.get(task), command) for task, plan in plans.items()}
    logs = (log for run in (*begun.values(), *spent) for log in run.logs.values())
    options = next(iter(plans.values())).options
    past = (record for log in logs for record in log.records)
    budget = Budget(
        max_calls=options.max_calls,
        max_cost=options.max_cost,
        past=past,
        other_judge=None if options.judge == (options.model or DEFAULT_MODEL) else options.judge,
    )
    runners = {task: executors[task](budget) for task in plans}
    cells = [
        cell
        for task, plan in plans.items()
        for cell in _cells_to_run(task, plan, configs[task], begun.get(task), watch)
    ]
    if len(plans) > 1:  # a long chain of steps must not be the last to start
        cells.sort(key=lambda cell: -cell.sequential_steps)
    # Each open cell holds two files and a compression window.
    pool = Pool(fit_cells(max(options.concurrency, MIN_OPEN_CELLS)))
    finished = threading.Event()

    def run_all() -> None:
        try:
            pool.map(lambda cell: cell.run(runners[cell.task], budget), cells)
            if budget.error is None:
                for task, earlier in begun.items():
                    restore.restore_cells(plans[task], earlier, runners[task])
        except Error as error:
            budget.stop(error)
        finally:
            finished.set()

    try:
        threading.Thread(target=run_all, daemon=True).start()
        _wait(finished, cells, lambda: True)
    except KeyboardInterrupt:
        budget.stop(Stopped("Interrupted."))
        with contextlib.suppress(KeyboardInterrupt):
            logger.warning(
                "Stopping. Waiting for %s in flight, already paid for. "
                "Press Ctrl-C again to stop at once.",
                counted(budget.in_flight, "call"),
            )
            _wait(finished, cells, lambda: budget.in_flight > 0)
            finished.wait(GRACE_SECONDS)
    for cell in cells:
        cell.close()
        cell.sync()
    if all(cell.done for cell in cells):
        return None
    errors = [cell.error for cell in cells if cell.error]
    left_open = [error for error in errors if isinstance(error, LeftOpen)]
    failures = [error for error in errors if error not in left_open]
    return budget.error or (failures[0] if failures else LeftOpen.of_all(left_open))


def _wait(finished: threading.Event, cells: Sequence["_CellRun"], busy: Callable[[], bool]) -> None:
    """Sync the journals meanwhile. A plain wait would not let Ctrl-C through on Windows."""
    due = time.monotonic() + SYNC_SECONDS
    while busy() and not finished.wait(0.1):
        if time.monotonic() >= due:
            due = time.monotonic() + SYNC_SECONDS
            for cell in cells:
                cell.sync()


def _cells_to_run(
    task: str, plan: Plan, config: Config, earlier: Run | None, watch: Watch
) -> Iterator["_CellRun"]:
    logs, jobs = earlier.logs if earlier else {}, {job.cell.id: job for job in plan.jobs}
    losses = resume.losses(earlier, jobs) if earlier else set()
    applicable = [cell for cell in config.cells if not cell.not_applicable]
    for at, cell in enumerate(applicable):
        log = CellLog(cell, logs[cell.id].records if cell.id in logs else ())
        if cell.id in jobs and not log.finished:
            around = applicable[max(0, at - NEIGHBOURS) : at + NEIGHBOURS + 1]
            began = Began(
                experiment=config.experiment,
                cell=cell,
                splits=config.splits,
                packages=config.packages,
                planned=tuple(each.id for each in around),
                follows=len(log.records),
                after_loss=cell.id in losses,
            )
            yield _CellRun(task, plan, jobs[cell.id], log, began, watch)


@contextlib.contextmanager
def executors_for(plans: Mapping[str, Plan]) -> Iterator[dict[str, Executor]]:
    meters = Meters(next(iter(plans.values())).shared.concurrency)
    with contextlib.ExitStack() as stack:
        yield {task: stack.enter_context(_executor(plan, meters)) for task, plan in plans.items()}


@contextlib.contextmanager
def _executor(plan: Plan, meters: Meters) -> Iterator[Executor]:
    if plan.options.scheduler is None:
        agent = plan.agent.built
        yield plan.shared.executor(agent, plan.dataset, plan.traits, plan.processes, meters)
        return
    if not all(isinstance(method, str) for method in plan.options.method):
        raise UsageError("Workers find methods by name: install them, or name a plugin file.")
    given = {kind: plan.options.scope(kind) for kind in ("agent", "dataset")}
    files = list(map(Path, plan.imported_files))
    with cluster_executor(plan.options.scheduler, plan.shared, files, given) as executor:
        yield executor


def _open(plan: Plan, earlier: Run | None, command: str) -> Config:
    """Write the configuration, joined with what the folder held before, and the samples."""
    folder = plan.folder
    config = resume.joined(earlier, plan.config) if earlier else plan.config
    if earlier is None and is_run(folder):
        shutil.rmtree(folder / "cells", ignore_errors=True)
    for use, split in plan.shared.splits.items():
        if earlier is None or not _has_samples(earlier, use):
            write_samples(folder, use, split.samples)
    remove_results(folder)
    config = attrs.evolve(config, test_uses=resume.test_uses(folder, config))
    write_config(folder, config)
    note_command(folder, config.current, command)
    return config


def _has_samples(run: Run, use: str) -> bool:
    try:
        run.samples(use)
    except Damaged:
        logger.warning("The %s samples in %s were damaged, and are written again.", use, run.folder)
        return False
    return use in run.config.splits


class _CellRun:
    """One cell's run in this command. `task` is empty outside a suite."""

    def __init__(
        self, task: str, plan: Plan, job: Job, log: CellLog, began: Began, watch: Watch
    ) -> None:
        self.task = task
        self.sequential_steps = plan.least_rollouts(job) if job.cell.learns else 0
        self._job, self._past, self._began = job, log.records, began
        self._folder = plan.folder.absolute()  # a plugin may change the working folder
        self._spec = job.spec(log.cell, elsewhere=plan.options.scheduler is not None)
        self._watch, self._total = watch, plan.least_rollouts(job)
        self._predictions = itertools.count(len(log.of(Prediction)))
        self._writer: CellWriter | None = None
        self.error: Error | None = None
        self.done = False
        self._report()

    def run(self, runner: Runner, budget: Budget) -> None:
        """A plugin's bug or violation ends its own cell, and in a suite so does its refusal.

        So does a sample that is left open. Anything else ends them all.
        """
        if budget.error is not None:
            return
        try:
            with blame(f"Cell {self._job.cell.id}"):
                self._writer = CellWriter(self._folder, self._job.cell, self._past)
                self._write(self._began)
                plugin = self._job.method.plugin
                keep = functools.partial(keep_left, cell_folder(self._folder, self._job.cell))
                runner(plugin, self._spec, self._past, self._texts, self._write, keep)
                ended = Ended(status="done", files=self._writer.files)
        except Error as error:
            self.error = error
            is_refusal = bool(self.task) and isinstance(error, UsageError)
            own = isinstance(error, PluginError | Violation) or is_refusal
            own = own and error is not budget.error
            ended = Ended(status="failed" if own else "stopped", message=str(error))
            if not own and not isinstance(error, LeftOpen):
                budget.stop(error)
        try:
            self._write(ended)
            self.done = self.error is None
        except Halt as halt:
            budget.stop(halt.error)
        self.close()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def sync(self) -> None:
        if self._writer is not None:
            self._writer.sync()

    def _texts(self, digests: set[str]) -> Iterator[Text]:
        return Run(self._folder).texts(self._job.cell, digests)

    def _write(self, record: Record | Saved) -> None:
        if self._writer is not None:
            self._writer.write(record)
        if isinstance(record, Prediction):
            self._report()

    def _report(self) -> None:
        self._watch(self.task, self._job.cell, next(self._predictions), self._total)
