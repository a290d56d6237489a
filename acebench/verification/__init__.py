"""Re-checking a run folder with no model. Its journals are the authority; the rest are claims."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.execution.process import Processes
from acebench.loading.registry import PluginFile
from acebench.loading.sandbox_options import SandboxOptions
from acebench.protocol.order import stored_splits
from acebench.protocol.pool import Pool
from acebench.results.marks import superseded
from acebench.results.run_scores import RunScores
from acebench.results.summary import Results, alone, results_of
from acebench.rules import SPEC_VERSION
from acebench.runlog.folder import Folder
from acebench.runlog.reader import CellLog, Run
from acebench.verification import claims, derived_files, grades, journal, manifest
from acebench.verification.admission import with_admission
from acebench.verification.findings import (
    Check,
    Finding,
    Verification,
    conclude,
    failed,
    of_tasks,
    to_first_failure,
    with_findings,
)
from acebench.verification.installed import InstalledPlugins
from acebench.verification.order import Splits, check_order
from acebench.verification.replay import replay, replay_rules
from acebench.verification.rerun import Reruns

MAX_PROCESSES = 8


def verify_folder(
    folder: Folder,
    plugins: Sequence[PluginFile],
    options: SandboxOptions,
    *,
    trust_code: bool = False,
    locations: Mapping[str, Mapping[str, Any]] | None = None,
) -> Verification:
    """Each task as a run, and then what is claimed of a suite's tasks together.

    `locations` replace, by task, the dataset's options that say where its data lies.
    """
    with Processes():  # all tasks share one launcher
        tasks = {
            name: _verify_run(run, plugins, options, trust_code, (locations or {}).get(name, {}))
            for name, run in folder.runs.items()
        }
    if folder.suite is None:
        return tasks[""]
    whole = of_tasks(str(folder.path), tasks)
    if not whole.ok:
        return whole
    results = results_of(folder)
    trial = [f"This is a trial, not the whole suite: {why}." for why in results.trial]
    whole = attrs.evolve(whole, notes=tuple(trial))
    return with_findings(whole, list(claims.check_suite(results, folder.suite)))


def _verify_run(
    run: Run,
    plugins: Sequence[PluginFile],
    options: SandboxOptions,
    trust_code: bool,
    locations: Mapping[str, Any],
) -> Verification:
    """Go on from stage to stage while nothing fails, since each relies on those before it."""
    _check_readable(run)
    results = functools.cache(lambda: alone(RunScores(run)))
    with Processes() as processes:
        installed = InstalledPlugins(run, plugins, options, processes, trust_code=trust_code)
        stages = _stages(run, Reruns(installed, locations), results)
        found: dict[Check, list[Finding] | None] = {}
        failing = False
        for stage in stages:
            if failing:
                found |= dict.fromkeys(stage)
                continue
            pool = Pool(min(os.cpu_count() or 1, MAX_PROCESSES))
            outcomes = pool.map(lambda check: list(check.run()), stage)
            found |= zip(stage, outcomes, strict=True)
            failing = any(finding.status == "failed" for outcome in outcomes for finding in outcome)
    concluded = conclude(str(run.folder), found)
    return with_admission(concluded, results() if concluded.ok else None)


def _stages(run: Run, reruns: Reruns, results: Callable[[], Results]) -> list[list[Check]]:
    """Every check, with the rules that cannot pass unless it runs to its end."""
    cells = [cell for cell in run.config.cells if not cell.not_applicable]
    replays = [
        Check(replay_rules(cell), functools.partial(_replay, reruns, cell.id), whole=True)
        for cell in cells
    ]
    judged = [Check(["SCORE-1"], lambda: to_first_failure(grades.check_grades(run)))]
    return [
        [Check(["SCORE-1", "REPLAY-1"], lambda: _inputs(run))],
        [
            Check(_JOURNAL_RULES, lambda: _journals(run)),
            Check(["MODEL-1"], lambda: to_first_failure(journal.check_models(run))),
            Check(["BASE-1", "SCORE-1"], lambda: manifest.check_cells(run)),
            Check(["BASE-1"], lambda: to_first_failure(manifest.check_baseline(run.config))),
            *(judged if run.config.experiment.judge else ()),
        ],
        [Check(_DERIVED_RULES, lambda: _derived_files(run, results()))],
        [Check(["SCORE-1"], reruns.check_dataset)],  # which finds the files to withhold
        [Check(["AGENT-1"], reruns.check_agent)],
        replays,
    ]


_JOURNAL_RULES = ["ORDER-1", "ORDER-2", "FREEZE-1", "MODEL-1", "AGENT-1", "LABEL-2", "BASE-1"]
_JOURNAL_RULES += ["SCORE-1", "COST-1", "REPLAY-1"]
_DERIVED_RULES = ["SCORE-1", "COST-1", "BASE-1", "LABEL-2", "REPLAY-1"]


def _check_readable(run: Run) -> None:
    if (spec := run.config.experiment.spec) != SPEC_VERSION:
        raise UsageError(
            f"{run.folder} follows spec {spec:.20}, and this release checks spec {SPEC_VERSION}. "
            "Verify it with the release that made it."
        )
    for part in ("results.json", "samples/*", "cells/*/*", "cells/*/files/**/*"):
        for path in run.folder.glob(part):
            if not path.is_file() and not path.is_dir():  # reading a pipe would never end
                raise UsageError(f"{path} is not an ordinary file.")


def _inputs(run: Run) -> Iterator[Finding]:
    try:
        yield from to_first_failure(manifest.check_samples(run.config, stored_splits(run)))
    except UsageError as damage:
        yield failed("SCORE-1", str(damage))
    yield from manifest.check_segments(run)
    try:
        _ = run.logs
    except UsageError as damage:
        yield failed("REPLAY-1", str(damage))


def _journals(run: Run) -> Iterator[Finding]:
    splits = stored_splits(run)
    for name, log in run.logs.items():
        yield from to_first_failure(_journal(run, log, splits), name)


def _journal(run: Run, log: CellLog, splits: Splits) -> Iterator[Finding]:
    yield from manifest.check_opening(run, log)
    yield from check_order(log.cell, log.steps, splits, finished=log.finished)
    yield from journal.check_learning(log, splits)
    yield from journal.check_predictions(log)
    yield from journal.check_calls(log)
    yield from journal.check_prices(run, log)
    yield from journal.check_texts(run, log)


def _derived_files(run: Run, results: Results) -> Iterator[Finding]:
    splits = stored_splits(run)
    for name, log in run.logs.items():
        if log.finished:
            yield from to_first_failure(derived_files.check_steps(run, log, splits), name)
            yield from to_first_failure(derived_files.check_state(run, log), name)
    yield from to_first_failure(claims.check_run(run, results))
    levels = run.config.required_feedback
    for row in results.cells:
        if "partial" in row.marks and "superseded" not in row.marks:
            message = (
                f"{row.label} needs results at {' and '.join(f'`{level}`' for level in levels)}, "
                f"and a finished baseline. Repeat the run with --feedback {','.join(levels)}."
            )
            yield Finding(status="partial", rule="BASE-1", message=message)


def _replay(reruns: Reruns, cell: str) -> Iterator[Finding]:
    """An edited method can no longer repeat its old cells, which says nothing of its new ones."""
    run = reruns.installed.run
    if not run.logs[cell].finished:
        return
    for each in replay(reruns.installed, run.logs[cell], reruns.scanner):
        message = each.message
        if each.status == "skipped" and cell in superseded(run.config):
            message += " Superseded cells are never ranked, and a new --out has none."
        yield attrs.evolve(each, cell=cell, message=message)
