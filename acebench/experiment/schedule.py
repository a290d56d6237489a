"""Running a plan's cells side by side, into a run folder."""

import contextlib
import itertools
import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence

import attrs

from acebench.errors import Error, Halt, PluginError, Stopped, UsageError, blame
from acebench.execution.cell import Executor, Runner
from acebench.execution.dask import cluster_executor
from acebench.execution.open_files import fit_cells
from acebench.experiment import restore, resume
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan
from acebench.models.budget import Budget
from acebench.protocol.pool import Pool
from acebench.rules import Violation
from acebench.runlog.config import Cell, Config
from acebench.runlog.damage import Damaged
from acebench.runlog.reader import CellLog, Run, is_run
from acebench.runlog.records import Began, Ended, Prediction, Record, Saved, Text
from acebench.runlog.writer import CellWriter, write_config, write_samples
from acebench.text import counted

GRACE_SECONDS = 5.0  # after Ctrl-C and the last call in flight, for the cells to end
SYNC_SECONDS = 1.0
MIN_OPEN_CELLS = 32
NEIGHBOURS = 16  # on each side of a cell, which its journal vouches were planned

Watch = Callable[[Cell, int, int], None]

logger = logging.getLogger("acebench")


def execute(plan: Plan, executor: Executor, watch: Watch) -> Error | None:
    """Run what is not finished, in a claimed folder. Return what went wrong, if anything.

    `watch(cell, done, total)` is told of each prediction.
    """
    config, earlier = _open(plan)
    logs = earlier.logs if earlier else {}
    past = (record for log in logs.values() for record in log.records)
    budget = Budget(max_calls=plan.options.max_calls, max_cost=plan.options.max_cost, past=past)
    runner = executor(budget)
    cells = list(_cells_to_run(plan, config, earlier, watch))
    # Each open cell holds two files and a compression window.
    pool = Pool(fit_cells(max(plan.options.concurrency, MIN_OPEN_CELLS)))
    finished = threading.Event()

    def run_all() -> None:
        try:
            pool.map(lambda cell: cell.run(runner, budget), cells)
            if earlier and budget.error is None:
                restore.restore_cells(plan, earlier, runner)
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
                "Stopping. Waiting for %s in flight, already paid for. A second Ctrl-C will not.",
                counted(budget.in_flight, "call"),
            )
            _wait(finished, cells, lambda: budget.in_flight > 0)
            finished.wait(GRACE_SECONDS)
    for cell in cells:
        cell.close()
        cell.sync()
    if all(cell.done for cell in cells):
        return None
    return budget.error or next(cell.error for cell in cells if cell.error)


def _wait(finished: threading.Event, cells: Sequence["_CellRun"], busy: Callable[[], bool]) -> None:
    """Sync the journals meanwhile. A plain wait would not let Ctrl-C through on Windows."""
    due = time.monotonic() + SYNC_SECONDS
    while busy() and not finished.wait(0.1):
        if time.monotonic() >= due:
            due = time.monotonic() + SYNC_SECONDS
            for cell in cells:
                cell.sync()


def _cells_to_run(
    plan: Plan, config: Config, earlier: Run | None, watch: Watch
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
            yield _CellRun(plan, jobs[cell.id], log, began, watch)


@contextlib.contextmanager
def executor_for(plan: Plan) -> Iterator[Executor]:
    if plan.options.scheduler is None:
        yield plan.shared.executor(plan.agent, plan.dataset, plan.traits, plan.processes)
        return
    if not all(isinstance(method, str) for method in plan.options.method):
        raise UsageError("Workers find methods by name: install them, or name a plugin file.")
    with cluster_executor(plan.options.scheduler, plan.shared, plan.options.plugin) as executor:
        yield executor


def _open(plan: Plan) -> tuple[Config, Run | None]:
    """Write the configuration and samples, and return it with what the folder held before."""
    folder = plan.folder
    earlier = resume.earlier_run(folder, plan.config)
    config = resume.joined(earlier, plan.config) if earlier else plan.config
    if earlier is None and is_run(folder):
        shutil.rmtree(folder / "cells", ignore_errors=True)
    for use, split in plan.shared.splits.items():
        if earlier is None or not _has_samples(earlier, use):
            write_samples(folder, use, split.samples)
    for stale in ("results.json", "report.html"):  # an unfinished run must never look finished
        (folder / stale).unlink(missing_ok=True)
    config = attrs.evolve(config, test_uses=resume.test_uses(folder, config))
    write_config(folder, config)
    return config, earlier


def _has_samples(run: Run, use: str) -> bool:
    try:
        run.samples(use)
    except Damaged:
        logger.warning("The %s samples in %s were damaged, and are written again.", use, run.folder)
        return False
    return use in run.config.splits


class _CellRun:
    def __init__(self, plan: Plan, job: Job, log: CellLog, began: Began, watch: Watch) -> None:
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
        """A plugin's bug or violation ends its own cell. Anything else ends them all."""
        if budget.error is not None:
            return
        try:
            with blame(f"Cell {self._job.cell.id}"):
                self._writer = CellWriter(self._folder, self._job.cell, self._past)
                self._write(self._began)
                plugin = self._job.method.plugin
                ended = runner(plugin, self._spec, self._past, self._texts, self._write)
                ended = attrs.evolve(ended, files=self._writer.files)
        except Error as error:
            self.error = error
            own = isinstance(error, PluginError | Violation) and error is not budget.error
            ended = Ended(status="failed" if own else "stopped", message=str(error))
            if not own:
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
        self._watch(self._job.cell, next(self._predictions), self._total)
