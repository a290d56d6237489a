"""The checks that run plugins, each in a process of its own.

One fresh interpreter imports the plugins and then forks for each job, so start-up is paid once
and nothing that one cell leaves in a module can reach another.
"""

import faulthandler
import functools
import multiprocessing
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import converter, dumps
from acebench.errors import Error, UsageError
from acebench.loading.registry import Registry
from acebench.runlog.reader import CellLog, Run
from acebench.verification.findings import Finding, skipped
from acebench.verification.guard import Guard
from acebench.verification.installed import Local
from acebench.verification.replay import replay
from acebench.verification.rerun import check_agent, check_dataset

JOB_SECONDS = 3600

# A job is named by the rule that it checks, and its cell if it has one.
Job = tuple[str, str | None]


def check_with_plugins(run: Run, plugins: Sequence[str | Path]) -> Iterator[Finding]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # -P keeps the working folder, which may be the submitted one, off the import path.
        command = [sys.executable, "-P", "-B", "-c", f"from {__name__} import main; main()"]
        done = subprocess.run(
            [*command, str(run.folder), scratch, *map(str, plugins)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONIOENCODING": "utf-8"},
        )
        if done.returncode:
            kind = UsageError if done.returncode == UsageError.exit_code else Error
            raise kind(done.stderr.decode(errors="replace").strip())
        for number, (rule, cell) in enumerate(_jobs(run)):
            path = Path(scratch, f"{number}.json")
            found = [skipped(rule, "A check's process crashed, or ran for over an hour.")]
            if path.exists():
                found = converter.loads(path.read_bytes(), list[Finding])
            yield from (attrs.evolve(each, cell=each.cell or cell) for each in found)


def _finished(run: Run) -> list[CellLog]:
    return [log for log in run.logs.values() if log.ended.status == "done"]


def _jobs(run: Run) -> list[Job]:
    cells = [("REPLAY-1", log.cell.id) for log in _finished(run)]
    return [("SCORE-1", None), ("AGENT-1", None), *cells]


@functools.cache
def _loaded(folder: str, *plugins: str) -> tuple[Run, Registry]:
    return Run(folder), Registry(plugins)


def main() -> None:
    folder, scratch, *plugins = sys.argv[1:]
    try:
        run, _ = _loaded(folder, *plugins)
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    # Elsewhere forking is unsafe or impossible, and each job loads everything for itself.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    running: list[Any] = []
    for number, job in enumerate(_jobs(run)):
        if len(running) >= min(os.cpu_count() or 1, 8):
            multiprocessing.connection.wait([process.sentinel for process in running])
            running = [process for process in running if process.is_alive()]
        running.append(context.Process(target=_work, args=(number, job, folder, scratch, plugins)))
        running[-1].start()
    for process in running:
        process.join()


def _work(number: int, job: Job, folder: str, scratch: str, plugins: Sequence[str]) -> None:
    faulthandler.dump_traceback_later(JOB_SECONDS, exit=True)
    run, registry = _loaded(folder, *plugins)
    local = Local(run, registry, Guard(run.folder, scratch, map(Path, plugins)))
    rule, cell = job
    found: Iterable[Finding]
    if cell is not None:
        found = replay(local, run.logs[cell])
    else:
        found = (check_agent if rule == "AGENT-1" else check_dataset)(local, _finished(run))
    Path(scratch, f"{number}.json").write_text(dumps(list(found)))
    os._exit(0)  # a thread that a plugin left running must not hold up the verdict
