"""What Python users and the command line call."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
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
from acebench.results.cells import RunScores
from acebench.results.comparable import comparable_runs, require_same_grades
from acebench.results.gate import Gate
from acebench.results.leaderboard import Leaderboard, compare_runs
from acebench.results.suite import SuiteSummary, last_command, suite_results
from acebench.results.summary import Summary, summary_of
from acebench.rules import Violation
from acebench.runlog.files import claim, gone
from acebench.runlog.reader import Run, is_run
from acebench.runlog.repair import drop_damaged
from acebench.runlog.suite import SuiteRun, is_suite
from acebench.runlog.writer import write_suite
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
    """Run or resume an experiment. The arguments are the flags of `acebench run`.

    `method` is a name, a class or an instance, or a list of them. `set` and `sweep` are
    dictionaries, such as `{"ace.rounds": 1}`. It returns the summary of the run, or of the `suite`.
    Unless every cell finishes, it raises an `acebench.Error`, whose `summary` has the results so
    far.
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
    """Re-check a run, a suite or a pack. The result's `ok` says whether every rule held.

    Only installed plugins are run, and those in the `plugin` files. If `strict`, `ok` also needs
    every check to have been done, and no result to be tainted. `trust_code` runs a pack's code, and
    lets the dataset start programs with the folder's options and actions. With a `suite`, each
    task's data is loaded from where that has it. A model is called only to `resend` predictions.
    """
    if resend is None and (model or base_url):
        raise UsageError("verify calls a model only with --resend N.")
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
    """Verify runs and rank them. With a limit, `ok` says whether later runs keep up with the first.

    This raises an `acebench.Error` if a run fails verification, or the runs are not comparable.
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


def _listed(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | Path) else list(files)
