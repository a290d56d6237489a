"""Making lost or changed files of a finished cell again, from its journal and with no call."""

import logging
from pathlib import Path

from acebench.errors import Error, Halt, Stopped, blame
from acebench.execution.cell import CellSpec, Runner
from acebench.experiment.plan import Plan
from acebench.loading.registry import Plugin
from acebench.runlog.files import set_aside, write_file
from acebench.runlog.reader import CellLog, Run, cell_folder
from acebench.runlog.records import Record, Saved, Text
from acebench.runlog.writer import file_digest, save, steps_text

logger = logging.getLogger("acebench")


def restore_cells(plan: Plan, earlier: Run, runner: Runner) -> None:
    """Those that the command asks for, and that had finished before it."""
    for job in plan.jobs:
        log = earlier.logs.get(job.cell.id)
        if log is None or not log.finished:
            continue
        folder = cell_folder(plan.folder, log.cell)
        _restore_steps(folder, log)
        if lost := _lost_files(folder, log):
            names = ", ".join(lost)
            spec = job.spec(log.cell, elsewhere=plan.options.scheduler is not None)
            try:
                saved = _replay(job.method.plugin, spec, log, runner)
            except Error as error:
                logger.warning("%s has lost %s, and a replay failed: %s", folder, names, error)
                continue
            for path in filter(None, lost.values()):
                set_aside(path, folder)
            save(folder, log.cell, saved)
            logger.warning(
                "In %s, lost or damaged files were restored by a replay: %s.", folder, names
            )


def _restore_steps(folder: Path, log: CellLog) -> None:
    path, text = folder / "steps.jsonl", steps_text(log.records)
    if not path.is_file() or path.read_bytes().splitlines() != text.splitlines():
        write_file(path, text)
        logger.warning("%s was lost or damaged, and is written again from the journal.", path)


def _lost_files(folder: Path, log: CellLog) -> dict[str, Path | None]:
    """By name, with what is there in its place. A file with no logged digest need only exist."""
    digests = log.ended.files or dict.fromkeys(["state.json", "context.txt"], "")
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {
        name: found.get(name)
        for name, digest in digests.items()
        if name not in found or (digest and file_digest(found[name].read_bytes()) != digest)
    }


def _replay(plugin: Plugin, spec: CellSpec, log: CellLog, runner: Runner) -> Saved:
    """The journal is not written to, so a replay that fails leaves the cell finished."""
    saves: list[Saved] = []

    def keep(record: Record | Saved) -> None:
        if isinstance(record, Saved):
            saves.append(record)
        elif not isinstance(record, Text):
            raise Halt(Stopped("The method asked for more than the journal holds."))

    with blame("The method"):
        runner(plugin, spec, log.records, lambda digests: (), keep, lambda files: None)
    return saves[-1]
