"""What Python users and the command line call."""

import contextlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acebench.conformance.checks import Files, quick
from acebench.conformance.checks import check as check
from acebench.errors import Stopped
from acebench.experiment.options import read_options
from acebench.experiment.plan import planned
from acebench.experiment.schedule import execute, executor_for
from acebench.report.progress import Bars
from acebench.report.publish import publish
from acebench.results.comparable import comparable_runs, require_same_grades
from acebench.results.gate import Gate
from acebench.results.leaderboard import Leaderboard, compare_runs
from acebench.results.summary import Summary, summarise
from acebench.rules import Violation
from acebench.runlog.files import claim, gone
from acebench.runlog.reader import Run, is_run
from acebench.runlog.repair import drop_damaged
from acebench.verification import verify_run
from acebench.verification.findings import Verification

logger = logging.getLogger("acebench")


def run(method: Any = None, *, progress: bool = True, **options: Any) -> Summary:
    """Run or resume an experiment. The arguments are the flags of `acebench run`.

    `method` is a name, a class or an instance, or a list of them. `set` and `sweep` are
    dictionaries, such as `{"ace.rounds": 1}`. Unless every cell finishes, this raises an
    `acebench.Error`, whose `summary` has the results so far.
    """
    chosen = read_options({"method": method, **options})
    if chosen.drop_damaged and chosen.out and is_run(chosen.out):
        with claim(chosen.out):
            drop_damaged(chosen.out)
    with contextlib.ExitStack() as stack:
        plan = stack.enter_context(planned(chosen, quick))
        for line in plan.how_read:
            logger.warning("%s", line)
        executor = stack.enter_context(executor_for(plan))
        stack.enter_context(claim(plan.folder))
        with Bars(shown=progress) as bars:
            error = execute(plan, executor, bars.watch)
        if not (plan.folder / "run.json").exists():
            raise gone(plan.folder)
        finished = Run(plan.folder)
        try:
            summary = publish(finished)
        except Stopped as full_disk:
            error, summary = error or full_disk, summarise(finished, current_only=True)
    if error is not None:
        error.summary = summary
        raise error
    return summary


def verify(
    folder: str | Path, *, plugin: Files = (), strict: bool = False, trust_code: bool = False
) -> Verification:
    """Re-check a run folder with no model. The result's `ok` says whether every rule held.

    Only installed plugins are run, and those in the `plugin` files. If `strict`, `ok` also needs
    every check to have been done, and no result to be tainted. `trust_code` lets the dataset start
    programs with the folder's options and actions.
    """
    submitted = Run(folder, checksums=False)
    return verify_run(submitted, _listed(plugin), strict=strict, trust_code=trust_code)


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
