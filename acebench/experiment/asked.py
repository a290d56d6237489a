"""What a command asks for, as tasks. A plain run is one task with no name, in the folder itself."""

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import Error, OnlyBaseline, OutsideRules, UsageError
from acebench.experiment.arguments import options_from, with_config
from acebench.experiment.components import method_names
from acebench.experiment.opening import opened
from acebench.experiment.options import Options
from acebench.experiment.plan import Plan, plan_of
from acebench.experiment.resume import new_folder
from acebench.experiment.suite import Suite, read_suite
from acebench.loading.options import convert
from acebench.runlog.config import BASELINE
from acebench.runlog.damage import Damaged
from acebench.runlog.folder import SUITE_FILE, SuiteConfig, is_suite
from acebench.runlog.reader import is_run, read_json
from acebench.runlog.writer import write_suite

_CHOOSING = ("suite", "task", "out")  # the options that say which tasks run, and where

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class Asked:
    """`tasks` are those that the command chose, each with its own `out`.

    The suite's `unchosen` tasks do not run, but their labels are withheld too.
    """

    folder: Path
    tasks: dict[str, Options]
    suite: Suite | None = None
    unchosen: tuple[Options, ...] = ()

    def record_suite(self, begun: Iterable[str]) -> list[Path]:
        """Write `suite.json`, if there is a suite. Return the folders of its other begun tasks."""
        if self.suite is None:
            return []
        tasks = {name: self.tasks[name] for name in begun}
        config = self.suite.config(tasks, _earlier_suite(self.folder, self.suite))
        write_suite(self.folder, config)
        others = (self.folder / name for name in config.tasks if name not in tasks)
        return list(filter(is_run, others))


def read_asked(arguments: Mapping[str, Any]) -> Asked:
    given = with_config(arguments)
    chosen = convert(Options, "", {key: given.pop(key) for key in _CHOOSING if key in given})
    folder = chosen.get("out") or new_folder()
    if "suite" not in chosen:
        if "task" in chosen:
            raise UsageError("--task chooses among a suite's tasks, so it needs --suite.")
        return Asked(folder=folder, tasks={"": options_from(given | {"out": folder})})
    if "dataset" in given:
        raise UsageError("A suite names its own datasets. To run only some, use --task NAME.")
    suite = read_suite(chosen["suite"] or "")
    names = suite.chosen([name for listed in chosen.get("task", ()) for name in listed.split(",")])
    tasks = {name: suite.options(name, given | {"out": folder / name}) for name in names}
    _earlier_suite(folder, suite)
    suite.provide_files(tasks.values())
    bare = {"method": BASELINE, "plugin": given.get("plugin", ())}  # other flags may not fit them
    unchosen: list[Options] = []
    for name in suite.tasks:
        if name not in names:
            unchosen += suite.parts(name, bare).values() or [suite.options(name, bare)]
    return Asked(folder=folder, tasks=tasks, suite=suite, unchosen=tuple(unchosen))


def _earlier_suite(folder: Path, suite: Suite) -> SuiteConfig | None:
    """What the folder holds, or a refusal if the suite cannot go on in it."""
    if is_run(folder):
        raise UsageError(f"{folder} holds a single run, not a suite. Use another --out.")
    if not is_suite(folder):
        return None
    try:
        earlier = read_json(folder / SUITE_FILE, SuiteConfig)
    except Damaged:
        return None  # it is written again, and each task still holds to its own experiment
    if (earlier.name, earlier.version) != (suite.name, suite.version):
        raise UsageError(f"{folder} holds the suite {earlier.title}. Use another --out.")
    for name, task in earlier.tasks.items():
        if task.begun and name not in suite.tasks:
            raise UsageError(
                f"{folder} holds the task {name}, which the suite no longer has. Use another --out."
            )
    return earlier


@contextlib.contextmanager
def planned_tasks(
    tasks: Mapping[str, Options], unchosen: Sequence[Options] = ()
) -> Iterator[dict[str, Plan]]:
    """A task in whose setting no method runs is left out, unless all are.

    Every dataset is opened first, so that no task's labels become an input in another.
    """
    open_tasks, plans, unfit = {}, {}, {}
    with contextlib.ExitStack() as stack:
        with _each_warning_once():
            for name, options in tasks.items():
                with _naming_the_task(name):
                    open_tasks[name] = stack.enter_context(opened(options))
            suite_files = [file for task in open_tasks.values() for file in task.label_files]
            suite_files += _label_files_of(unchosen)
            for name, task in open_tasks.items():
                with _naming_the_task(name):
                    try:
                        plans[name] = plan_of(task, suite_files)
                    except OnlyBaseline as error:
                        unfit[name] = error
        if not plans:
            raise next(iter(unfit.values()))
        if "" in plans:  # a suite may have tasks with a judge, and others without
            _refuse_an_idle_judge(plans[""])
        for name, reason in unfit.items():
            methods = ", ".join(each for each in method_names(tasks[name]) if each != BASELINE)
            logger.warning("Task %s is left out, since %s cannot run in it.", name, methods)
            if isinstance(reason, OutsideRules):
                logger.warning("%s", reason)
        yield plans


def _refuse_an_idle_judge(plan: Plan) -> None:
    if (plan.options.judge or plan.options.scope("judge")) and not plan.traits.judge:
        raise UsageError(
            "--judge and judge.* would not be used, since this scorer asks no model. For a data "
            "file, add --set dataset.scorer=judge."
        )


def _label_files_of(unchosen: Sequence[Options]) -> list[str]:
    """Only data that a path names is read: any other dataset may download, or start a server."""
    files: list[str] = []
    for options in unchosen:
        if os.path.exists(options.dataset):
            try:
                with opened(options) as task:
                    files += task.label_files
            except Error:  # it is reported when that task is run
                files.append(os.path.realpath(options.dataset))
    return files


@contextlib.contextmanager
def _naming_the_task(name: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise (UsageError(f"Task {name}: {error}") if name else error) from None


@contextlib.contextmanager
def _each_warning_once() -> Iterator[None]:
    given = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeat = record.getMessage() in given
        given.add(record.getMessage())
        return not is_repeat

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
