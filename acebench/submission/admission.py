"""Which of a folder's entries a suite's leaderboard takes, and why not the others."""

import json
import logging
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from acebench.canonical import dumps
from acebench.errors import UsageError
from acebench.execution.process import environment_without_key
from acebench.experiment.plan import Plan
from acebench.experiment.suite import FIXED, Suite
from acebench.experiment.suite_plan import planned_tasks
from acebench.results.marks import DISQUALIFYING, TUNED
from acebench.results.overall import MIXED_CODE, Line
from acebench.results.standings import Admitted, Refused
from acebench.results.suite import Together, suite_results
from acebench.runlog.config import LOCATIONS, Experiment, samples_digest
from acebench.runlog.reader import Run
from acebench.runlog.suite import SuiteRun, is_suite
from acebench.submission.archive import opened

ENTRY_SECONDS = 4 * 3600
_UNRANKED_MARKS = DISQUALIFYING | {
    TUNED: "it was tuned on the test split",
    "warm-started": "it began from a saved state",
    MIXED_CODE: "it ran with different code on different tasks",
}

logger = logging.getLogger("acebench")


def admit(
    inbox: Path, suite: Suite, plugins: Sequence[str], *, trust_code: bool
) -> tuple[list[Admitted], list[Refused]]:
    """An entry is a zip file or a folder in the `inbox`."""
    if not inbox.is_dir():
        raise UsageError(f"{inbox} is not a folder. Name the one that holds the entries' zips.")
    paths = [p for p in sorted(inbox.iterdir()) if p.suffix.lower() == ".zip" or p.is_dir()]
    usual = {"method": "baseline", "model": "mock", "ceiling": False, "plugin": list(plugins)}
    flags = [f"--suite={suite.path}", *(f"--plugin={each}" for each in plugins)]
    flags += ["--trust-code"] * trust_code
    admitted, refused = [], []
    with planned_tasks({task: suite.options(task, usual) for task in suite.tasks}) as plans:
        for path in (each for each in paths if not each.name.startswith(".")):
            logger.warning("Checking %s.", path.name)
            try:
                admitted.append(_admitted(path, suite, plans, flags))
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


def _admitted(path: Path, suite: Suite, plans: Mapping[str, Plan], flags: list[str]) -> Admitted:
    """Its files are read before any of its code runs."""
    with opened(path) as submission:
        if not is_suite(submission.runs):
            raise _Refusal(f"It is not a run of a suite. Run it with --suite {suite.name}.")
        runs = SuiteRun(submission.runs, checksums=False)
        if (runs.config.name, runs.config.version) != (suite.name, suite.version):
            raise _Refusal(
                f"It ran the suite {runs.config.title}, not {suite.name} {suite.version}."
            )
        if reasons := dict.fromkeys(_departures(runs, plans)):
            raise _Refusal(*reasons)
        runs.config = suite.config({}, None)  # its own account of the suite counts for nothing
        results = suite_results(runs, only_suite_seeds=True)
    obstacles = {line: _obstacle(line, plans) for line in results.lines if line.first.feedback}
    unranked = dict.fromkeys(f"{line.label} {why}." for line, why in obstacles.items() if why)
    rivals = [line for line, why in obstacles.items() if not why]
    if not rivals:
        raise _Refusal(*(unranked or ["It has no method that ran with the suite's seeds."]))
    if found := _verify(path, flags):
        raise _Refusal(*found)
    return Admitted(
        file=path.name,
        name=submission.name,
        notes=submission.notes,
        results=_without_ceilings(results),
        rivals=rivals,
        unranked=list(unranked),
    )


def _departures(runs: SuiteRun, plans: Mapping[str, Plan]) -> Iterator[str]:
    for task, run in runs.runs.items():
        experiment = run.config.experiment
        if experiment.model.name == "mock":
            yield "It ran on the mock model, which is never ranked."
        elif task not in plans:
            yield f"The suite has no task {task}."
        else:
            yield from (f"Task {task}: {each}." for each in _differences(run, plans[task]))


def _differences(run: Run, plan: Plan) -> Iterator[str]:
    ours, theirs = _terms(plan.config.experiment), _terms(run.config.experiment)
    # An option that one release has and another lacks is no difference.
    differing = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]
    for name in differing:
        yield f"{name} is {theirs[name]:.100}, where the suite has {ours[name]:.100}"
    if not differing and run.config.splits["test"] != plan.config.splits["test"]:
        yield "its samples are not the suite's"
    for use, info in () if differing else run.config.splits.items():
        if use != "test" and samples_digest(plan.dataset.load(info.name)) != info.whole:
            yield f"its {info.name} samples are not the suite's"


def _terms(experiment: Experiment) -> dict[str, str]:
    dataset = experiment.dataset
    terms = {name: getattr(experiment, name) for name in FIXED}
    terms |= {"the dataset": dataset.name, "the dataset's code": dataset.code}
    terms |= {f"dataset.{k}": v for k, v in dataset.options.items() if k not in LOCATIONS}
    return {name: dumps(value) for name, value in terms.items()}


def _obstacle(line: Line, plans: Mapping[str, Plan]) -> str | None:
    """It completes a sentence that begins with the line's label."""
    wanted = [task for task, plan in plans.items() if plan.options.setting == line.first.setting]
    if missing := [task for task in wanted if task in line.missing or task not in line.parts]:
        return f"has not finished {', '.join(missing)}"
    for task, part in line.parts.items():
        options, cell = plans[task].options, part.cells[0]
        if [row.seed for row in part.rows] != sorted(set(options.seeds)):
            return f"lacks some of the seeds {', '.join(map(str, options.seeds))}"
        training = options.training(cell.method)
        if cell.learns and (cell.epochs, cell.warmup) != (training.epochs, training.warmup):
            return f"had other epochs or warm-up than the suite gives it on {task}"
    marks = [mark for mark in line.overall().marks if mark in _UNRANKED_MARKS]
    return f"is not ranked: {_UNRANKED_MARKS[marks[0]]}" if marks else None


def _without_ceilings(results: Together) -> Together:
    """Nothing has checked that an entry's ceiling was given the task's true rules."""
    return attrs.evolve(results, summary=attrs.evolve(results.summary, ceilings={}))


def _verify(path: Path, flags: list[str]) -> list[str]:
    """In a process of its own, so that one entry's code can neither end nor meet another's."""
    command = [sys.executable, "-P", "-m", "acebench", "verify", "--strict", "--json", *flags]
    try:
        done = subprocess.run(
            [*command, "--", str(path)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment_without_key(),
            timeout=ENTRY_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return [f"It was not verified within {ENTRY_SECONDS // 3600} hours."]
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
