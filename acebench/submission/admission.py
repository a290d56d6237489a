"""Which of a folder's entries a suite's leaderboard takes, and why not the others."""

import contextlib
import json
import logging
import re
import subprocess
import sys
from collections import defaultdict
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
from acebench.results.standings import Admitted, Refused, Standings, pack_name
from acebench.results.summary import Results, results_of
from acebench.runlog.config import Experiment, samples_digest
from acebench.runlog.folder import Folder, is_suite
from acebench.runlog.reader import Run
from acebench.submission.archive import opened

# An entry gets this long to build its environment and start, and then a time for each record.
BASE_SECONDS, RECORD_SECONDS = 900, 0.05
_LICENCE = re.compile("licen[cs]e", re.IGNORECASE)
_NO_SUCH_TASK = "it ran a task that the suite does not have"

logger = logging.getLogger("acebench")


@contextlib.contextmanager
def admit(
    inbox: Path, suite: Suite, plugins: Sequence[str], *, trust_code: bool
) -> Iterator[Standings]:
    """An entry is a pack or a folder in the `inbox`. Hidden files are passed over.

    The admitted packs stay open, so that their texts can be read.
    """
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
    with planned_tasks(tasks) as plans, contextlib.ExitStack() as kept_open:
        for path in paths:
            logger.warning("Checking %s.", path.name)
            try:
                with contextlib.ExitStack() as pack:
                    admitted.append(_admitted(path, pack, suite, plans, flags, seen))
                    kept_open.push(pack.pop_all())
            except _Refusal as refusal:
                refused.append(Refused(file=path.name, reasons=refusal.args))
            except UsageError as error:
                refused.append(Refused(file=path.name, reasons=(str(error),)))
            except Exception as error:  # a stranger's files must not stop the rest
                reason = f"It cannot be read ({type(error).__name__}: {error!s:.200})."
                refused.append(Refused(file=path.name, reasons=(reason,)))
        caveats = (text for p in plans.values() for cell in p.config.cells for text in cell.caveats)
        yield Standings(
            suite=suite.name,
            version=suite.version,
            admitted=admitted,
            refused=refused,
            licences=list(dict.fromkeys(filter(_LICENCE.search, caveats))),
        )


class _Refusal(Exception):
    """Its arguments are the reasons."""


def _admitted(
    path: Path,
    pack: contextlib.ExitStack,
    suite: Suite,
    plans: Mapping[str, Plan],
    flags: list[str],
    seen: dict[str, str],
) -> Admitted:
    """Its files are read before any of its code runs. `seen` has the admitted runs' entries."""
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() == ".zip"):
        raise _Refusal("It is not a pack. Make one with `acebench pack`.")
    submission = pack.enter_context(opened(path))
    folder = Folder(submission.runs, checksums=False) if is_suite(submission.runs) else None
    if folder is None or folder.suite is None:
        raise _Refusal(f"It is not a run of a suite. Run it with --suite {suite.name}.")
    if (folder.suite.name, folder.suite.version) != (suite.name, suite.version):
        raise _Refusal(f"It ran the suite {folder.suite.title}, not {suite.name} {suite.version}.")
    if reasons := _departures(folder, plans):
        raise _Refusal(*reasons)
    results = _results_as_an_entry(folder, suite, Path(pack_name(path.name)))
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
        path=path,
        name=submission.name,
        notes=submission.notes,
        results=results,
        rivals=rivals,
        unranked=list(unranked),
        has_code=bool(submission.plugins),
    )


def _run_digest(method: MethodResult) -> str:
    """The same for a copy, whatever it is called and whatever else its pack holds.

    Two runs that agree in every answer still differ in how long each step took.
    """
    logs = (task.run.scores.run.logs[r.cell] for task in method.by_task.values() for r in task.rows)
    return digest(dumps([[log.cell.identity, log.steps] for log in logs]))


def _results_as_an_entry(folder: Folder, suite: Suite, path: Path) -> Results:
    """The entry's own account of the suite counts for nothing, and neither do its other seeds."""
    folder.suite = config = suite.config({}, None)
    results = results_of(folder, path)
    runs = [
        attrs.evolve(run, seeds=config.tasks[run.name].seeds, as_entry=True) for run in results.runs
    ]
    return attrs.evolve(results, runs=runs)


def _departures(folder: Folder, plans: Mapping[str, Plan]) -> list[str]:
    if any(run.config.experiment.is_mock for run in folder.runs.values()):
        return ["It ran on the mock model, which is never ranked."]
    tasks: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for task, run in folder.runs.items():
        for reason in _differences(run, plans[task]) if task in plans else [_NO_SUCH_TASK]:
            tasks[reason][task] = None
    return [f"On {', '.join(names)}, {reason}." for reason, names in tasks.items()]


def _differences(run: Run, plan: Plan) -> Iterator[str]:
    ours, theirs = _fixed_terms(plan.config.experiment), _fixed_terms(run.config.experiment)
    if names := differing(ours, theirs):
        yield from (_in_words(name, theirs[name], ours[name]) for name in names)
        return
    if run.config.splits["test"] != plan.config.splits["test"]:
        yield "its samples are not the suite's"
    for use, info in run.config.splits.items():
        if use != "test" and samples_digest(plan.dataset.load(info.name)) != info.whole:
            yield f"its {info.name} samples are not the suite's"


def _in_words(name: str, entered: object, wanted: object) -> str:
    if name in ("limit", "train_limit") or re.fullmatch(r"dataset\.parts\..*limit", name):
        samples = "train samples" if name.endswith("train_limit") else "samples"
        used = f"all the {samples}" if entered is None else f"at most {entered} {samples}"
        return f"it used {used}, but the suite uses {wanted or 'all of them'}"
    if name == "spec":
        return f"it ran under protocol {entered!s:.20}, but this leaderboard is on {wanted}"
    if " " in name:  # the code or the version of a dataset or a scorer
        return f"it ran with another release of the {name.split()[0]} than this leaderboard has"
    return f"it ran with {_typed(name, entered)}, but the suite runs with {_typed(name, wanted)}"


def _typed(name: str, value: object) -> str:
    """As on the command line."""
    text = value if isinstance(value, str) else dumps(value)
    if "." in name:
        return f"no {name}" if value is None else f"{name}={text:.100}"
    if value is None or isinstance(value, bool):
        return f"--{name}" if value else f"no --{name}"
    return f"--{name} {text:.100}"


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
