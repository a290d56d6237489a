"""Reading a suite's file, and joining its tasks with what a command asks."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.downloads import PinnedFiles
from acebench.errors import UsageError, unknown
from acebench.experiment.arguments import merged, options_from, read_config
from acebench.experiment.components import method_names
from acebench.experiment.mixes import check_mix, mixed
from acebench.experiment.options import Options, options_that_are
from acebench.experiment.suite_files import provide, read_files
from acebench.experiment.suite_paper import read_paper
from acebench.keys import hide_keys
from acebench.loading.importing import SCOPES
from acebench.loading.parts import MIX, parts_in
from acebench.runlog.config import BASELINE
from acebench.runlog.folder import TASK_NAME, Paper, SuiteConfig, SuiteTask

MAX_TASKS = 100

_PACKAGED = Path(__file__).with_name("suites")
# With another value for one of these, a task is no longer the suite's.
_FIXED_SCOPES = ("dataset.", "scorer.", "probe.")
_CHOOSE_SAMPLES = ("split", "limit", "train_limit")
_PROGRAMS = ("dataset.python", "dataset.root")  # where AppWorld is installed


@attrs.frozen(kw_only=True)
class Suite:
    """`shared` and each of `tasks` hold the keys of `--config`. A task may also have `mix`."""

    path: Path
    name: str
    version: int
    shared: Mapping[str, Any]
    tasks: Mapping[str, Mapping[str, Any]]
    files: tuple[PinnedFiles, ...] = ()
    paper: Paper | None = None

    def chosen(self, names: Sequence[str]) -> list[str]:
        """In the suite's order. No names means all."""
        for name in names:
            if name not in self.tasks:
                raise unknown("task", name, self.tasks)
        return [name for name in self.tasks if name in names or not names]

    def options(self, task: str, given: Mapping[str, Any]) -> Options:
        """The command's `given` values win, but its limit only ever makes a task smaller."""
        options = self._options(self.tasks[task], given)
        parts = self.parts(task, given)
        return mixed(options, parts) if parts else options

    def parts(self, task: str, given: Mapping[str, Any]) -> dict[str, Options]:
        """Of a mix, each as a task alone. The mix's own split and limits act on them as flags."""
        table = self.tasks[task]
        flags = {key: table[key] for key in _CHOOSE_SAMPLES if key in table} | dict(given)
        if "limit" in table:
            flags["limit"] = self._options(table, given).limit
        parts = {}
        for name in table.get(MIX, ()):
            alone = self.tasks.get(name) or {"dataset": _beside(self.path, name)}
            parts[name] = self._options(alone, flags)
        return parts

    def _options(self, table: Mapping[str, Any], given: Mapping[str, Any]) -> Options:
        own = merged(self.shared, table)
        own.pop(MIX, None)
        options = options_from(merged(own, given))
        plugins = dict.fromkeys([*map(Path, own.get("plugin", ())), *options.plugin])
        options = attrs.evolve(options, plugin=tuple(plugins))
        if isinstance(own.get("limit"), int) and options.limit:
            options = attrs.evolve(options, limit=min(options.limit, own["limit"]))
        # A suite may set options for a method, or an agent, that this command does not run.
        named = {*method_names(options), *SCOPES}
        if options.agent != own.get("agent", options.agent):
            named.remove("agent")
        unused = {key for key in own["set"] if key.partition(".")[0] not in named}
        unused -= given.get("set", {}).keys()
        return attrs.evolve(options, set={k: v for k, v in options.set.items() if k not in unused})

    def defined(self, task: str) -> Options:
        """The task as the suite has it, with the baseline alone."""
        return self.options(task, {"method": BASELINE})

    def provide_files(self, tasks: Iterable[Options]) -> None:
        """Fetch those of its pinned files that these tasks use."""
        provide(self.files, (value for options in tasks for value in options.set.values()))

    def config(self, asked: Mapping[str, Options], earlier: SuiteConfig | None) -> SuiteConfig:
        """`asked` has this command's tasks. A folder's other tasks keep their record."""
        tasks = {}
        for name, table in self.tasks.items():
            defined, before = self.defined(name), earlier.tasks.get(name) if earlier else None
            own = {key: table[key] for key in ("epochs", "warmup", "window") if key in table}
            own |= {k: v for k, v in table["set"].items() if k.partition(".")[0] not in SCOPES}
            task = SuiteTask(
                seeds=defined.seeds,
                own={key: str(value) for key, value in hide_keys(own).items()},
            )
            if name in asked:
                changed = tuple(dict.fromkeys(_changes(defined, asked[name])))
                other_agent = _agent_of(asked[name]) != _agent_of(defined)
                task = attrs.evolve(task, changed=changed, other_agent=other_agent, begun=True)
            tasks[name] = before if before and name not in asked else task
        return SuiteConfig(name=self.name, version=self.version, tasks=tasks, paper=self.paper)


def packaged_suites() -> list[str]:
    return sorted(path.stem for path in _PACKAGED.glob("*.toml"))


def read_suite(name: str | Path) -> Suite:
    """One that ships with acebench, or a file."""
    path = _PACKAGED / f"{name}.toml" if str(name) in packaged_suites() else Path(name)
    if not path.suffix and not path.is_file():
        raise unknown("suite", str(name), packaged_suites())
    fields = read_config(path)
    title, version = fields.pop("name", path.stem), fields.pop("version", 1)
    tables = fields.pop("tasks", None)
    files = fields.pop("files", {})
    paper = fields.pop("paper", None)
    if not isinstance(title, str) or not re.fullmatch(r"\w[\w. -]{0,59}", title):
        raise UsageError(f"{path}: name must be 1 to 60 letters, digits, spaces or hyphens.")
    if type(version) is not int:
        raise UsageError(f"{path}: version must be a whole number.")
    if not isinstance(tables, dict) or not 0 < len(tables) <= MAX_TASKS:
        raise UsageError(f"{path} needs 1 to {MAX_TASKS} tables such as [tasks.NAME].")
    if len({task.lower() for task in tables}) < len(tables):
        raise UsageError(f"{path}: two tasks' names differ only in case, so their folders clash.")
    tasks = {task: _task(path, task, table) for task, table in tables.items()}
    if misplaced := sorted(fields.keys() & set(options_that_are("command"))):
        raise UsageError(f"{path}: {misplaced[0]} belongs to the command, not to a suite.")
    if MIX in fields:
        raise UsageError(f"{path}: mix belongs to a task. Move it under [tasks.NAME].")
    plugins = fields.get("plugin", [])
    plugins = plugins if isinstance(plugins, list) else [plugins]
    fields["plugin"] = [_beside(path, str(each)) for each in plugins]
    suite = Suite(path=path, name=title, version=version, shared=fields, tasks=tasks)
    mixes = {task: table for task, table in tasks.items() if MIX in table}
    for task in sorted(tasks, key=mixes.__contains__):  # a part's fault is reported as its own
        try:
            if task in mixes:
                check_mix(tasks[task], mixes)
            suite.defined(task)
        except UsageError as error:
            raise UsageError(f"{path}, task {task}: {error}") from None
    try:
        if paper is not None:
            settings = {task: suite.defined(task).setting for task in tasks}
            sets = {task: merged(fields, table)["set"] for task, table in tasks.items()}
            suite = attrs.evolve(suite, paper=read_paper(paper, settings, sets))
        return attrs.evolve(suite, files=read_files(files))
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None


def _task(path: Path, name: str, table: Any) -> dict[str, Any]:
    if not TASK_NAME.fullmatch(name):
        raise UsageError(
            f"{path}: a task cannot be named {name!r}. It names a folder, so use up to 60 "
            "letters, digits and hyphens, and not 'report'."
        )
    if not isinstance(table, dict):
        raise UsageError(f"{path}: tasks.{name} must be a table, as [tasks.{name}].")
    usual = {"dataset": MIX if MIX in table else name}
    values = merged(usual, {k.replace("-", "_"): v for k, v in table.items()})
    if misplaced := sorted(values.keys() & set(options_that_are("shared", "command"))):
        raise UsageError(f"{path}: all tasks share {misplaced[0]}, so task {name} cannot set it.")
    return values | {"dataset": _beside(path, str(values["dataset"]))}


def _beside(suite: Path, name: str) -> str:
    """A path is looked for beside the suite's file first. A bare word is a plugin's name."""
    is_path = not re.fullmatch(r"[\w-]+", name)
    return str(suite.parent / name) if is_path and os.path.exists(suite.parent / name) else name


def _agent_of(options: Options) -> tuple[str | None, dict[str, str]]:
    return options.agent, {key: str(value).lower() for key, value in options.scope("agent").items()}


def _changes(defined: Options, asked: Options) -> Iterator[str]:
    for name in options_that_are("fixed"):
        if getattr(asked, name) != getattr(defined, name):
            yield name
    for key, value in asked.set.items():
        if key == "dataset.parts" and asked.dataset == MIX:
            yield from _changes_to_parts(defined, asked)
            continue
        is_fixed = key.startswith(_FIXED_SCOPES) and key not in _PROGRAMS
        if is_fixed and str(value).lower() != str(defined.set.get(key)).lower():
            yield key


def _changes_to_parts(defined: Options, asked: Options) -> Iterator[str]:
    before = parts_in(defined.scope("dataset"))
    now = parts_in(asked.scope("dataset"))
    for option in _CHOOSE_SAMPLES:
        if any(getattr(now[name], option) != getattr(before[name], option) for name in now):
            yield option
