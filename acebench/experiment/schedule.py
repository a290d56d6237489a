"""Running a plan's cells side by side, into a run folder."""

import contextlib
import itertools
import logging
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import attrs

from acebench.errors import Error, Halt, PluginError, Stopped, blame
from acebench.experiment import resume
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.protocol.loop import run_cell
from acebench.protocol.pool import Pool
from acebench.protocol.rollout import Harness
from acebench.rules import Violation
from acebench.runlog.config import Cell, Config
from acebench.runlog.journal import Journal, Sink
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Began, Ended, Prediction, Record, Saved
from acebench.runlog.writer import CellWriter, write_json, write_samples

GRACE_SECONDS = 5.0  # after Ctrl-C, how long calls in flight may take to land
MIN_OPEN_CELLS = 32

Runner = Callable[[Job, Sequence[Record], Sink], None]
Executor = Callable[[Budget], Runner]  # made before the folder is touched, so it may refuse
Watch = Callable[[Cell, int, int], None]

logger = logging.getLogger("acebench")


def execute(plan: Plan, executor: Executor, folder: Path, watch: Watch) -> Error | None:
    """Run what is not finished, in a claimed folder. Return what went wrong, if anything.

    `watch(cell, done, total)` is told of each prediction.
    """
    config, earlier = _open(plan, folder)
    logs = earlier.logs if earlier else {}
    past = (record for log in logs.values() for record in log.records)
    budget = Budget(max_calls=plan.options.max_calls, max_cost=plan.options.max_cost, past=past)
    runner = executor(budget)
    cells = [
        _CellRun(job, log, config, plan.least_rollouts(job), folder, watch)
        for job in plan.jobs
        if not job.cell.not_applicable
        and (log := logs.get(job.cell.id, CellLog(job.cell, ()))).ended.status != "done"
    ]
    # Each open cell holds two files and a compression window.
    pool = Pool(max(plan.options.concurrency, MIN_OPEN_CELLS))
    finished = threading.Event()

    def run_all() -> None:
        try:
            pool.map(lambda cell: cell.run(runner, budget), cells)
        finally:
            finished.set()

    try:
        threading.Thread(target=run_all, daemon=True).start()
        while not finished.wait(0.1):  # a plain wait would not let Ctrl-C through on Windows
            pass
    except KeyboardInterrupt:
        budget.stop(Stopped("Interrupted."))
        logger.warning("Stopping. Calls in flight have %g s to land.", GRACE_SECONDS)
        with contextlib.suppress(KeyboardInterrupt):
            finished.wait(GRACE_SECONDS)
        for cell in cells:
            cell.close()
    if all(cell.done for cell in cells):
        return None
    return budget.error or next(cell.error for cell in cells if cell.error)


def local_executor(plan: Plan) -> Executor:
    """Runs cells in this process, where they share one meter and one limit."""
    backends, width = plan.models.backends(), plan.options.concurrency

    def within(budget: Budget) -> Runner:
        meter = Meter(backends, budget, concurrency=width, patience=plan.models.options.patience)
        bench = Harness(
            agent=plan.agent,
            dataset=plan.dataset,
            splits=plan.splits,
            meter=meter,
            pool=Pool(width),
            provenance=plan.config.experiment.provenance,
        )
        return lambda job, past, write: run_cell(
            bench, job.cell, job.method, Journal(write, past), job.warm_state
        )

    return within


def _open(plan: Plan, folder: Path) -> tuple[Config, Run | None]:
    """Write the configuration and samples, and return it with what the folder held before."""
    earlier = resume.earlier_run(folder, plan.config)
    config = resume.joined(earlier.config, plan.config) if earlier else plan.config
    if earlier is None and (folder / "run.json").exists():
        shutil.rmtree(folder / "cells", ignore_errors=True)
    for use, split in plan.splits.items():
        if earlier is None or use not in earlier.config.splits:
            write_samples(folder, use, split.samples)
    for stale in ("results.json", "report.html"):  # an unfinished run must never look finished
        (folder / stale).unlink(missing_ok=True)
    config = attrs.evolve(config, test_uses=resume.test_uses(folder, config))
    write_json(folder / "run.json", config)
    return config, earlier


class _CellRun:
    def __init__(
        self, job: Job, log: CellLog, config: Config, total: int, folder: Path, watch: Watch
    ) -> None:
        self._job, self._past, self._folder = job, log.records, folder
        self._began = Began(
            experiment=config.experiment,
            cell=log.cell,
            splits=config.splits,
            packages=config.packages,
            planned=tuple(cell.id for cell in config.cells if not cell.not_applicable),
        )
        self._watch, self._total = watch, total
        self._predictions = itertools.count(len(log.of(Prediction)))
        self._writer: CellWriter | None = None
        self.error: Error | None = None
        self.done = False
        self._report()

    def run(self, runner: Runner, budget: Budget) -> None:
        """A plugin's bug or violation ends its own cell. Anything else ends them all."""
        if budget.error is not None:
            return
        ended = Ended(status="done")
        try:
            with blame(f"Cell {self._job.cell.id}"):
                self._writer = CellWriter(self._folder, self._job.cell, self._past)
                self._write(self._began)
                runner(self._job, self._past, self._write)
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

    def _write(self, record: Record | Saved) -> None:
        if self._writer is not None:
            self._writer.write(record)
        if isinstance(record, Prediction):
            self._report()

    def _report(self) -> None:
        self._watch(self._job.cell, next(self._predictions), self._total)
