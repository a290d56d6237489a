"""Planning each task of a suite, into a folder of its own."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import OnlyBaseline, UsageError
from acebench.experiment.components import method_names
from acebench.experiment.options import Options
from acebench.experiment.plan import Plan, planned
from acebench.experiment.resume import new_folder
from acebench.experiment.suite import Suite, read_suite
from acebench.loading.options import convert
from acebench.runlog.config import BASELINE
from acebench.runlog.damage import Damaged
from acebench.runlog.reader import is_run, read_json
from acebench.runlog.suite import SUITE_FILE, SuiteConfig, is_suite

logger = logging.getLogger("acebench")


@attrs.frozen(kw_only=True)
class SuiteAsked:
    """`tasks` are those that the command chose, each with its own `out`."""

    suite: Suite
    folder: Path
    tasks: dict[str, Options]

    def config(self, begun: Mapping[str, Plan]) -> SuiteConfig:
        return self.suite.config({name: self.tasks[name] for name in begun}, self.earlier())

    def earlier(self) -> SuiteConfig | None:
        """What the folder holds, if it may go on."""
        if is_run(self.folder):
            raise UsageError(f"{self.folder} holds a single run, not a suite. Use another --out.")
        if not is_suite(self.folder):
            return None
        try:
            found, suite = read_json(self.folder / SUITE_FILE, SuiteConfig), self.suite
        except Damaged:
            return None  # it is written again, and each task still holds to its own experiment
        if (found.name, found.version) != (suite.name, suite.version):
            raise UsageError(f"{self.folder} holds the suite {found.title}. Use another --out.")
        if dropped := [n for n, task in found.tasks.items() if task.begun and n not in suite.tasks]:
            raise UsageError(
                f"{self.folder} holds the task {dropped[0]}, which the suite no longer has. "
                "Use another --out."
            )
        return found


@attrs.frozen(kw_only=True)
class _Choice:
    suite: str
    task: tuple[str, ...] = ()
    out: Path | None = None


def read_asked(given: Mapping[str, Any]) -> SuiteAsked:
    """From the options of a command that names a suite."""
    if "dataset" in given:
        raise UsageError("A suite names its own datasets. To run only some, use --task NAME.")
    own = {key: given[key] for key in attrs.fields_dict(_Choice) if key in given}
    choice = _Choice(**convert(_Choice, "", own))
    suite, folder = read_suite(choice.suite), choice.out or new_folder()
    rest = {key: value for key, value in given.items() if key not in own}
    names = suite.chosen([name for each in choice.task for name in each.split(",")])
    tasks = {name: suite.options(name, rest | {"out": folder / name}) for name in names}
    asked = SuiteAsked(suite=suite, folder=folder, tasks=tasks)
    asked.earlier()
    return asked


@contextlib.contextmanager
def planned_tasks(tasks: Mapping[str, Options]) -> Iterator[dict[str, Plan]]:
    """A task in whose setting no method runs is left out, unless all are."""
    plans, unfit = {}, {}
    with contextlib.ExitStack() as stack:
        with _each_warning_once():
            for name, options in tasks.items():
                try:
                    plans[name] = stack.enter_context(planned(options))
                except OnlyBaseline as error:
                    unfit[name] = error
                except UsageError as error:
                    raise UsageError(f"Task {name}: {error}") from None
        if not plans:
            raise next(iter(unfit.values()))
        for name in unfit:
            methods = ", ".join(each for each in method_names(tasks[name]) if each != BASELINE)
            logger.warning("Task %s is left out, since %s cannot run in it.", name, methods)
        yield plans


@contextlib.contextmanager
def _each_warning_once() -> Iterator[None]:
    said = set()

    def is_new(record: logging.LogRecord) -> bool:
        is_repeat = record.getMessage() in said
        said.add(record.getMessage())
        return not is_repeat

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
