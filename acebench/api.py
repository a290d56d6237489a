"""What Python users and the command line call."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from acebench.conformance.checks import Files, quick
from acebench.conformance.checks import check as check
from acebench.errors import Error, Stopped, UsageError
from acebench.execution.cell import Executor
from acebench.experiment.command import command_line
from acebench.experiment.options import Options, options_from, with_config
from acebench.experiment.plan import Plan, planned
from acebench.experiment.precheck import checked
from acebench.experiment.resume import earlier_run
from acebench.experiment.schedule import execute, executors_for
from acebench.experiment.suite import read_suite
from acebench.experiment.suite_plan import planned_tasks, read_asked
from acebench.report.loaded import load as load
from acebench.report.progress import Bars
from acebench.report.publish import publish, publish_suite
from acebench.report.site import require_free, write_site
from acebench.results.cells import RunScores
from acebench.results.comparable import comparable_runs, require_same_grades
from acebench.results.gate import Gate
from acebench.results.leaderboard import Leaderboard, compare_runs
from acebench.results.standings import Standings, rankings
from acebench.results.suite import SuiteSummary, last_command, suite_results
from acebench.results.summary import Summary, summary_of
from acebench.rules import Violation
from acebench.runlog.files import claim, gone
from acebench.runlog.reader import Run, is_run
from acebench.runlog.repair import drop_damaged
from acebench.runlog.suite import SuiteRun, is_suite
from acebench.runlog.writer import write_suite
from acebench.submission.admission import admit
from acebench.submission.verify import verify_submission
from acebench.verification import verify_run
from acebench.verification.findings import Verification
from acebench.verification.resend import Resend

logger = logging.getLogger("acebench")


@overload
def run(method: Any = None, *, suite: None = None, **options: Any) -> Summary: ...
@overload
def run(method: Any = None, *, suite: str | Path, **options: Any) -> SuiteSummary: ...
def run(method: Any = None, *, progress: bool = True, **options: Any) -> Summary | SuiteSummary:
    """Measure methods against the baseline, or resume a run that stopped.

    ```python
    import acebench

    summary = acebench.run("ace", model="mock", limit=8, set={"ace.rounds": 1}, out="runs/first")
    for row in summary.results:
        print(row.method, row.feedback, row.score, row.gain)
    ```

    **Arguments**

    - `method`: a method's name, class or instance, or a list of them. Only a method that is given
      by name can run in a process of its own.
    - `progress`: whether to show progress bars.
    - `options`: any option of `acebench run` but `--json` and `--dry-run`, with underscores for
      hyphens, as in `max_cost=2`. `seeds` and `feedback` take lists. `set` and `sweep` take
      dictionaries, as in `sweep={"ace.rounds": [1, 3]}`.

    **Returns** a `Summary`, or a `SuiteSummary` if `suite` is given.

    **Raises** an `acebench.Error` unless every cell finishes: `UsageError` for bad input,
    `Violation` for a broken rule, or `Stopped` if the same call with the same `out` can resume.
    The error's `summary` has the results so far, or is None if nothing ran.
    """
    arguments = {"method": method, **options}
    given = with_config(arguments)
    summary, error = (_run_suite if "suite" in given else _run_one)(given, arguments, progress)
    if error is not None:
        error.summary = summary
        raise error
    return summary


def _run_one(
    given: Mapping[str, Any], arguments: Mapping[str, Any], progress: bool
) -> tuple[Summary, Error | None]:
    options = options_from(given)
    _repair(options)
    with planned(options) as plan, _ready({"": plan}) as (plans, executors), claim(plan.folder):
        command = command_line({**arguments, "out": plan.folder})
        with Bars(shown=progress) as bars:
            error = execute(plans, executors, bars.watch, command)
        if not (plan.folder / "run.json").exists():
            raise gone(plan.folder)
        scores = RunScores(Run(plan.folder))
        try:
            publish(scores, summary_of(scores))
        except Stopped as full_disk:
            error = error or full_disk
    return summary_of(scores, current_only=True), error


def _run_suite(
    given: Mapping[str, Any], arguments: Mapping[str, Any], progress: bool
) -> tuple[SuiteSummary, Error | None]:
    asked = read_asked(given)
    folder = asked.folder
    for options in asked.tasks.values():
        _repair(options)
    with contextlib.ExitStack() as stack:
        unchecked = stack.enter_context(planned_tasks(asked.tasks))
        plans, executors = stack.enter_context(_ready(unchecked))
        for each in (folder, *(plan.folder for plan in plans.values())):
            stack.enter_context(claim(each))
        for plan in plans.values():  # one task's refusal must leave the others as they were
            earlier_run(plan.folder, plan.config)
        config = asked.config(plans)
        write_suite(folder, config)
        others = [folder / name for name in config.tasks if name not in plans]
        spent = map(Run, filter(is_run, others))
        command = command_line({**arguments, "out": folder})
        with Bars(shown=progress) as bars:
            error = execute(plans, executors, bars.watch, command, spent)
        if not is_suite(folder):
            raise gone(folder)
        whole = suite_results(SuiteRun(folder))
        try:
            for task in whole.runs:
                publish(task.scores, whole.summary.tasks[task.task])
            publish_suite(whole)
        except Stopped as full_disk:
            error = error or full_disk
    return last_command(whole), error


def _repair(options: Options) -> None:
    if options.drop_damaged and options.out and is_run(options.out):
        with claim(options.out):
            drop_damaged(options.out)


@contextlib.contextmanager
def _ready(plans: Mapping[str, Plan]) -> Iterator[tuple[dict[str, Plan], dict[str, Executor]]]:
    """The last of what can be refused before a folder is touched."""
    plans = checked(plans, quick)
    for task, plan in plans.items():
        for line in plan.how_read:
            logger.warning("%s", f"{task}: {line}" if task else line)
    with executors_for(plans) as executors:
        yield plans, executors


def verify(
    folder: str | Path,
    *,
    plugin: Files = (),
    strict: bool = False,
    trust_code: bool = False,
    suite: str | Path | None = None,
    resend: int | None = None,
    model: str | None = None,
    base_url: str | None = None,
) -> Verification:
    """Check that a finished run followed the protocol, by scoring and replaying its journals.

    ```python
    verification = acebench.verify("runs/first")
    for finding in verification.findings:
        print(finding.rule, finding.status, finding.message)
    ```

    **Arguments**

    - `folder`: the folder of a run or a suite, or a zip from `acebench pack`.
    - `plugin`: a Python file to load plugins from, or a list of them. A method that is neither
      there nor installed is not replayed.
    - `strict`: make `ok` False also if a check was skipped, a feedback level is missing, or a
      result has a mark such as `contaminated`. A leaderboard requires this.
    - `trust_code`: run the code inside a pack, and let a dataset start programs. There is no
      sandbox.
    - `suite`: a suite's name or file. Each task's data is loaded from its paths, and not the run's.
    - `resend`: ask the real model for this many logged predictions again, and fail if they score
      clearly lower. Without it, no model is called.
    - `model`, `base_url`: the model and its server, for `resend`.

    **Returns** a `Verification`. A broken rule is not raised: `ok` is False, `rules` has each
    rule's status, and `findings` say what is wrong and where.

    **Raises** `acebench.UsageError` if `folder` cannot be read as a run.
    """
    if resend is None and (model or base_url):
        raise UsageError(
            "--model and --base-url are only for --resend N. Add that, or leave them out."
        )
    again = None if resend is None else Resend(count=resend, model=model, base_url=base_url)
    return verify_submission(
        Path(folder),
        _listed(plugin),
        strict=strict,
        trust_code=trust_code,
        suite=read_suite(suite) if suite else None,
        again=again,
    )


def compare(
    *folders: str | Path,
    plugin: Files = (),
    max_drop: float | None = None,
    max_cost_increase: float | None = None,
    outside: Mapping[str, float] | None = None,
    trust_code: bool = False,
) -> Leaderboard:
    """Verify several runs and rank their methods, or test for a regression.

    ```python
    board = acebench.compare("runs/released", "runs/candidate", max_drop=0.02)
    assert board.ok, board.regressions
    ```

    **Arguments**

    - `folders`: run folders with the same samples, seeds, agent and model.
    - `plugin`, `trust_code`: as for `verify`.
    - `max_drop`: how far below the first run a later one may score. 0.02 is two points.
    - `max_cost_increase`: how much more than the first run a later one may cost. 0.2 is 20%.
    - `outside`: scores from elsewhere, to list but not rank, as in `{"their paper": 0.783}`.

    **Returns** a `Leaderboard`. Its `ok` is False if a later run exceeds one of the limits.

    **Raises** `acebench.Violation` if a run fails verification, and `acebench.UsageError` if the
    runs cannot be compared.
    """
    gate = Gate(max_drop=max_drop, max_cost_increase=max_cost_increase)
    runs, skipped = comparable_runs(folders), {}
    for each in runs:
        verified = verify_run(each, _listed(plugin), trust_code=trust_code)
        require_same_grades(runs, each, verified.notes)
        found = verified.findings
        if faults := [f for f in found if f.status == "failed"]:
            where = ", ".join(filter(None, [str(each.folder), faults[0].cell]))
            raise Violation(
                faults[0].rule, f"{where}: {faults[0].message} Only verified runs are ranked."
            )
        skipped[str(each.folder)] = [
            (f.rule, f.cell, f.message) for f in found if f.status == "skipped"
        ]
    return compare_runs(runs, skipped, gate, outside or {})


def leaderboard(
    inbox: Path, *, suite: str, out: Path, plugin: Sequence[str], trust_code: bool
) -> Standings:
    """Admit and rank the entries in `inbox`, and write the site. Only the command line calls it."""
    chosen = read_suite(suite)
    require_free(out)
    if trust_code:
        logger.warning("The entries' code will run as you, with no sandbox.")
    entries, refused = admit(inbox, chosen, plugin, trust_code=trust_code)
    standings = Standings(
        suite=chosen.name,
        version=chosen.version,
        rankings=tuple(rankings(entries)),
        admitted=tuple(each.file for each in entries),
        refused=tuple(refused),
    )
    write_site(out, standings, entries)
    return standings


def _listed(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | Path) else list(files)
