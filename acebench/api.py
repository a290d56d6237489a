"""What Python users and the command line call."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

import attrs

from acebench.conformance.checks import Files
from acebench.conformance.checks import check as check
from acebench.errors import Error, Stopped, UsageError
from acebench.execution.sandbox import why_no_sandbox
from acebench.experiment.asked import Asked, planned_tasks, read_asked
from acebench.experiment.command import command_line
from acebench.experiment.equal_cost import with_vote
from acebench.experiment.options import Options
from acebench.experiment.plan import Plan
from acebench.experiment.precheck import checked
from acebench.experiment.resume import earlier_run, refuse_an_edit
from acebench.experiment.schedule import execute, executors_for
from acebench.experiment.suite import read_suite
from acebench.loading.sandbox_options import SandboxOptions
from acebench.report.loaded import load as load
from acebench.report.progress import Bars
from acebench.report.publish import publish
from acebench.report.site import require_free, write_site
from acebench.results.comparable import require_comparable
from acebench.results.compared import Compared, Skip, compared
from acebench.results.gate import Gate
from acebench.results.standings import Standings
from acebench.results.summary import Results, results_of
from acebench.results.views import summary_of
from acebench.results.views.compare import Leaderboard
from acebench.results.views.run import Summary
from acebench.results.views.suite import SuiteSummary
from acebench.rules import Violation
from acebench.runlog.damage import Damaged
from acebench.runlog.files import claim, gone
from acebench.runlog.folder import Folder, is_suite
from acebench.runlog.reader import Run, is_run
from acebench.runlog.repair import drop_damaged
from acebench.submission.admission import admit
from acebench.submission.verify import provide_pinned_files, verify_submission
from acebench.verification import verify_folder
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
    results, error = run_tasks({"method": method, **options}, progress=progress)
    summary = summary_of(results)
    if error is not None:
        error.summary = summary
        raise error
    return summary


def run_tasks(
    arguments: Mapping[str, Any],
    *,
    progress: bool,
    confirm: Callable[[Mapping[str, Plan]], None] = lambda plans: None,
) -> tuple[Results, Error | None]:
    """`run`, for the command line: the results, and what kept them from being finished."""
    asked = read_asked(arguments)
    for options in asked.tasks.values():
        if options.drop_damaged and options.out and is_run(options.out):
            with claim(options.out):
                drop_damaged(options.out)

    def announce(plans: Mapping[str, Plan]) -> None:
        for task, plan in plans.items():
            for line in plan.how_read:
                logger.warning("%s", f"{task}: {line}" if task else line)
        confirm(plans)

    ran, results, error = _run_asked(asked, arguments, progress, announce)
    if error is None and any(options.equal_cost for options in ran.values()):
        try:
            tasks = {task: with_vote(ran[task], Run(asked.folder / task)) for task in ran}
            _, results, error = _run_asked(attrs.evolve(asked, tasks=tasks), arguments, progress)
        except UsageError as refusal:
            error = refusal
    return attrs.evolve(results, last_command=True), error


def _run_asked(
    asked: Asked,
    arguments: Mapping[str, Any],
    progress: bool,
    before: Callable[[Mapping[str, Plan]], None] = lambda plans: None,
) -> tuple[dict[str, Options], Results, Error | None]:
    """The tasks that it ran, the results, and what kept them from being finished."""
    with contextlib.ExitStack() as stack:
        # All that can be refused comes before a folder is touched.
        plans = checked(stack.enter_context(planned_tasks(asked.tasks, asked.unchosen)))
        executors = stack.enter_context(executors_for(plans))
        before(plans)
        for folder in dict.fromkeys([asked.folder, *(plan.folder for plan in plans.values())]):
            stack.enter_context(claim(folder))
        earlier = {task: earlier_run(plan.folder, plan.config) for task, plan in plans.items()}
        for task, begun in earlier.items():
            if asked.suite and begun:
                refuse_an_edit(begun, plans[task].config)

        other_tasks = map(Run, asked.record_suite(plans))
        command = command_line({**arguments, "out": asked.folder})
        with Bars(shown=progress) as bars:
            error = execute(plans, earlier, executors, bars.watch, command, other_tasks)
        if not is_suite(asked.folder) and not (asked.folder / "run.json").exists():
            raise gone(asked.folder)
        results = results_of(Folder(asked.folder))
        try:
            publish(results)
        except Stopped as full_disk:
            error = error or full_disk
    return {task: asked.tasks[task] for task in plans}, results, error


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
    pass_env: str | Iterable[str] = (),
    python: str | Path | None = None,
    plugin_timeout: float | None = None,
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
    - `trust_code`: replay a pack's own methods and agent, in the sandbox. The dataset then runs
      with your rights, and may start programs.
    - `suite`: a suite's name or file. Each task's data is loaded from its paths, and not the run's.
    - `resend`: ask the real model for this many logged predictions again, and fail if they score
      clearly lower. Without it, no model is called.
    - `model`, `base_url`: the model and its server, for `resend`.
    - `pass_env`, `python`, `plugin_timeout`: as for `run`.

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
        SandboxOptions.of(python, pass_env, plugin_timeout),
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
    pass_env: str | Iterable[str] = (),
    python: str | Path | None = None,
    plugin_timeout: float | None = None,
) -> Leaderboard:
    """Verify several runs or suites and rank their methods, or test for a regression.

    ```python
    board = acebench.compare("runs/released", "runs/candidate", max_drop=0.02)
    assert board.ok, board.regressions
    ```

    **Arguments**

    - `folders`: folders of runs, or of one suite, with the same samples, seeds, agent and model.
    - `plugin`, `trust_code`, `pass_env`, `python`, `plugin_timeout`: as for `verify`.
    - `max_drop`: how far below the first run a later one may score. 0.02 is two points.
    - `max_cost_increase`: how much more than the first run a later one may cost. 0.2 is 20%.
    - `outside`: scores from elsewhere, to list but not rank, as in `{"their paper": 0.783}`.

    **Returns** a `Leaderboard`. Its `ok` is False if a later run exceeds one of the limits.

    **Raises** `acebench.Violation` if a run fails verification, and `acebench.UsageError` if the
    runs cannot be compared.
    """
    return Leaderboard.of(
        compare_folders(
            folders,
            plugin=plugin,
            max_drop=max_drop,
            max_cost_increase=max_cost_increase,
            outside=outside or {},
            trust_code=trust_code,
            pass_env=pass_env,
            python=python,
            plugin_timeout=plugin_timeout,
        )
    )


def compare_folders(
    paths: Sequence[str | Path],
    *,
    plugin: Files,
    max_drop: float | None,
    max_cost_increase: float | None,
    outside: Mapping[str, float],
    trust_code: bool,
    pass_env: str | Iterable[str],
    python: str | Path | None,
    plugin_timeout: float | None,
) -> Compared:
    """`compare`, for the command line."""
    gate = Gate(max_drop=max_drop, max_cost_increase=max_cost_increase)
    folders = [Folder(path, checksums=False) for path in dict.fromkeys(map(Path, paths))]
    if not folders:
        raise UsageError("Name at least one run folder.")
    with contextlib.suppress(Damaged):  # verifying that folder fails, and names the rule
        require_comparable(folders)
    options = SandboxOptions.of(python, pass_env, plugin_timeout)
    verified = {}
    for folder in folders:
        provide_pinned_files(folder)
        findings = verify_folder(folder, _listed(plugin), options, trust_code=trust_code).findings
        for fault in (finding for finding in findings if finding.status == "failed"):
            where = ", ".join(filter(None, [str(folder.path), fault.cell]))
            raise Violation(fault.rule, f"{where}: {fault.message} Only verified runs are ranked.")
        verified[results_of(folder)] = [
            Skip(rule=finding.rule, cell=finding.cell, reason=finding.message)
            for finding in findings
            if finding.status == "skipped"
        ]
    return compared(verified, gate, outside)


def leaderboard(
    inbox: Path, *, suite: str, out: Path, plugin: Sequence[str], trust_code: bool
) -> Standings:
    """Admit and rank the entries in `inbox`, and write the site. Only the command line calls it."""
    chosen = read_suite(suite)
    require_free(out)
    if trust_code and (reason := why_no_sandbox()):
        raise UsageError(
            f"The entries' code cannot be run here, as {reason}. Leave out --trust-code."
        )
    with admit(inbox, chosen, plugin, trust_code=trust_code) as standings:
        write_site(out, standings, Path(suite).name)
    return standings


def _listed(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | Path) else list(files)
