"""Which of a folder's entries a suite's leaderboard takes, and why not the others."""

import json
import logging
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.experiment.asked import planned_tasks
from acebench.experiment.options import options_that_are
from acebench.experiment.plan import Plan
from acebench.experiment.suite import Suite
from acebench.keys import environment_without_key
from acebench.results.comparable import Terms, dataset_terms, differing
from acebench.results.eligibility import leaderboard_obstacle
from acebench.results.methods import MethodResult
from acebench.results.standings import Admitted, Refused
from acebench.results.summary import Results, results_of
from acebench.runlog.config import Experiment, samples_digest
from acebench.runlog.folder import Folder, is_suite
from acebench.runlog.reader import Run
from acebench.submission.archive import opened

# An entry gets this long to build its environment and start, and then a time for each record.
BASE_SECONDS, RECORD_SECONDS = 900, 0.05

logger = logging.getLogger("acebench")


def admit(
    inbox: Path, suite: Suite, plugins: Sequence[str], *, trust_code: bool
) -> tuple[list[Admitted], list[Refused]]:
    """An entry is a pack or a folder in the `inbox`. Hidden files are passed over."""
    if not inbox.is_dir():
        raise UsageError(f"{inbox} is not a folder. Name the one that holds the entries' zips.")
    paths = [path for path in sorted(inbox.iterdir()) if not path.name.startswith(".")]
    usual = {"method": "baseline", "model": "mock", "ceiling": False, "plugin": list(plugins)}
    flags = [f"--suite={suite.path}", *(f"--plugin={each}" for each in plugins)]
    flags += ["--trust-code"] * trust_code
    admitted, refused = [], []
    seen: dict[str, str] = {}
    tasks = {task: suite.options(task, usual) for task in suite.tasks}
    suite.provide_files(tasks.values())
    with planned_tasks(tasks) as plans:
        for path in paths:
            logger.warning("Checking %s.", path.name)
            try:
                admitted.append(_admitted(path, suite, plans, flags, seen))
            except _Refusal as refusal:
                refused.append(Refused(file=path.name, reasons=refusal.args))
            except UsageError as error:
                refused.append(Refused(file=path.name, reasons=(str(error),)))
            except Exception as error:  # a stranger's files must not stop the rest
                reason = f"It cannot be read ({type(error).__name__}: {error!s:.200})."
                refused.append(Refused(file=path.name, reasons=(reason,)))
    return admitted, refused


class _Refusal(Exception):
    """Its arguments are the reasons."""


def _admitted(
    path: Path, suite: Suite, plans: Mapping[str, Plan], flags: list[str], seen: dict[str, str]
) -> Admitted:
    """Its files are read before any of its code runs. `seen` has the admitted runs' entries."""
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() == ".zip"):
        raise _Refusal("It is not a pack. Make one with `acebench pack`.")
    with opened(path) as submission:
        folder = Folder(submission.runs, checksums=False) if is_suite(submission.runs) else None
        if folder is None or folder.suite is None:
            raise _Refusal(f"It is not a run of a suite. Run it with --suite {suite.name}.")
        if (folder.suite.name, folder.suite.version) != (suite.name, suite.version):
            raise _Refusal(
                f"It ran the suite {folder.suite.title}, not {suite.name} {suite.version}."
            )
        if reasons := dict.fromkeys(_departures(folder, plans)):
            raise _Refusal(*reasons)
        results = _results_as_an_entry(folder, suite)
        logs = [log for run in folder.runs.values() for log in run.logs.values()]
    obstacles = {method: _obstacle(method, plans) for method in results.overall if method.feedback}
    unranked = dict.fromkeys(
        f"{m.label} is not ranked: {why}." for m, why in obstacles.items() if why
    )
    rivals = [method for method, why in obstacles.items() if not why]
    if not rivals:
        raise _Refusal(*(unranked or ["It has no method that ran with the suite's seeds."]))
    names = {method: _run_digest(method) for method in rivals}
    for method, name in names.items():
        if name in seen:
            unranked[f"{method.label} is the same run as in {seen[name]}, which is ranked."] = None
            rivals.remove(method)
    if not rivals:
        raise _Refusal(*unranked)
    seconds = BASE_SECONDS + RECORD_SECONDS * sum(len(log.records) for log in logs)
    if found := _verify(path, flags, seconds):
        raise _Refusal(*found)
    seen.update(dict.fromkeys((names[method] for method in rivals), path.name))
    return Admitted(
        file=path.name,
        name=submission.name,
        notes=submission.notes,
        results=results,
        rivals=rivals,
        unranked=list(unranked),
    )


def _run_digest(method: MethodResult) -> str:
    """The same for a copy, whatever it is called and whatever else its pack holds.

    Two runs that agree in every answer still differ in how long each step took.
    """
    logs = (task.run.scores.run.logs[r.cell] for task in method.by_task.values() for r in task.rows)
    return digest(dumps([[log.cell.identity, log.steps] for log in logs]))


def _results_as_an_entry(folder: Folder, suite: Suite) -> Results:
    """The entry's own account of the suite counts for nothing, and neither do its other seeds."""
    folder.suite = config = suite.config({}, None)
    results = results_of(folder)
    runs = [
        attrs.evolve(run, seeds=config.tasks[run.name].seeds, as_entry=True) for run in results.runs
    ]
    return attrs.evolve(results, runs=runs)


def _departures(folder: Folder, plans: Mapping[str, Plan]) -> Iterator[str]:
    for task, run in folder.runs.items():
        experiment = run.config.experiment
        if experiment.is_mock:
            yield "It ran on the mock model, which is never ranked."
        elif task not in plans:
            yield f"The suite has no task {task}."
        else:
            yield from (f"Task {task}: {each}." for each in _differences(run, plans[task]))


def _differences(run: Run, plan: Plan) -> Iterator[str]:
    ours, theirs = _fixed_terms(plan.config.experiment), _fixed_terms(run.config.experiment)
    if names := differing(ours, theirs):
        for name in names:
            entered, wanted = dumps(theirs[name]), dumps(ours[name])
            yield f"{name} is {entered:.100}, where the suite has {wanted:.100}"
        return
    if run.config.splits["test"] != plan.config.splits["test"]:
        yield "its samples are not the suite's"
    for use, info in run.config.splits.items():
        if use != "test" and samples_digest(plan.dataset.load(info.name)) != info.whole:
            yield f"its {info.name} samples are not the suite's"


def _fixed_terms(experiment: Experiment) -> Terms:
    """What a suite fixes for all the cells of a task."""
    names = [name for name in options_that_are("fixed") if hasattr(experiment, name)]
    return {name: getattr(experiment, name) for name in names} | dataset_terms(experiment)


def _obstacle(method: MethodResult, plans: Mapping[str, Plan]) -> str | None:
    training = {}
    for task, plan in plans.items():
        if plan.options.setting == method.setting:
            wanted = plan.options.training(method.method)
            training[task] = wanted.epochs, wanted.warmup
    return leaderboard_obstacle(method, training)


def _verify(path: Path, flags: list[str], seconds: float) -> list[str]:
    """In a process of its own, which can be ended at its time limit, and has no key."""
    command = [sys.executable, "-P", "-m", "acebench", "verify", "--strict", "--json", *flags]
    try:
        done = subprocess.run(
            [*command, "--", str(path)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment_without_key(),
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return [f"It was not verified within {seconds:,.0f} s, the limit for an entry of its size."]
    try:
        found = json.loads(done.stdout)
    except ValueError:
        last = "".join(done.stderr.splitlines()[-1:])
        return [f"Verifying it ended early, with code {done.returncode}. {last:.500}".strip()]
    if done.returncode == 0 and found["admitted"]:
        return []
    return [*(f"{each:.1000}." for each in found["obstacles"]), *found["notes"]] or [
        "Not admitted."
    ]
