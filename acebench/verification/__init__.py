"""Re-checking a run folder with no model. Its journals are the authority; the rest are claims."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.execution.process import Processes
from acebench.protocol.pool import Pool
from acebench.results.marks import superseded
from acebench.results.summary import Summary, summarise
from acebench.rules import SAME_SCORES, SPEC_VERSION
from acebench.runlog.reader import CellLog, Run
from acebench.verification import derived_files, journal, manifest
from acebench.verification.admission import with_admission
from acebench.verification.findings import (
    Check,
    Finding,
    Verification,
    conclude,
    failed,
    to_first_failure,
)
from acebench.verification.installed import InstalledPlugins
from acebench.verification.order import Samples, check_order
from acebench.verification.replay import replay, replay_rules
from acebench.verification.rerun import Reruns

MAX_PROCESSES = 8


def verify_run(
    run: Run,
    plugins: Sequence[str | Path],
    *,
    trust_code: bool = False,
    locations: Mapping[str, Any] | None = None,
) -> Verification:
    """Go on from stage to stage while nothing fails, since each relies on those before it.

    `locations` replace the dataset's options that say where its data lies.
    """
    _check_readable(run)
    summary = functools.cache(lambda: summarise(run))
    with Processes() as processes:
        installed = InstalledPlugins(run, plugins, processes, trust_code=trust_code)
        stages = _stages(run, Reruns(installed, locations or {}), summary)
        found: dict[Check, list[Finding] | None] = {}
        failing = False
        for stage in stages:
            if failing:
                found |= dict.fromkeys(stage)
                continue
            pool = Pool(min(os.cpu_count() or 1, MAX_PROCESSES))
            results = pool.map(lambda check: list(check.run()), stage)
            found |= zip(stage, results, strict=True)
            failing = any(each.status == "failed" for result in results for each in result)
    concluded = conclude(str(run.folder), found)
    return with_admission(concluded, summary() if concluded.ok else None)


def _stages(run: Run, reruns: Reruns, summary: Callable[[], Summary]) -> list[list[Check]]:
    """Every check, with the rules that cannot pass unless it runs to its end."""
    cells = [cell for cell in run.config.cells if not cell.not_applicable]
    return [
        [Check(["SCORE-1", "REPLAY-1"], lambda: _inputs(run))],
        [
            Check(_JOURNAL_RULES, lambda: _journals(run)),
            Check(["MODEL-1"], lambda: to_first_failure(journal.check_models(run))),
            Check(["BASE-1", "SCORE-1"], lambda: manifest.check_cells(run)),
            Check(["BASE-1"], lambda: to_first_failure(manifest.check_baseline(run.config))),
        ],
        [Check(_DERIVED_RULES, lambda: _derived_files(run, summary()))],
        [
            Check(["SCORE-1"], reruns.check_dataset),
            Check(["AGENT-1"], reruns.check_agent),
        ],
        [
            Check(replay_rules(cell), functools.partial(_replay, reruns, cell.id), whole=True)
            for cell in cells
        ],
    ]


_JOURNAL_RULES = ["ORDER-1", "ORDER-2", "FREEZE-1", "MODEL-1", "AGENT-1", "LABEL-2", "BASE-1"]
_JOURNAL_RULES += ["SCORE-1", "COST-1", "REPLAY-1"]
_DERIVED_RULES = ["SCORE-1", "COST-1", "BASE-1", "LABEL-2", "REPLAY-1"]


def _check_readable(run: Run) -> None:
    if (spec := run.config.experiment.spec) not in SAME_SCORES:
        raise UsageError(
            f"{run.folder} follows spec {spec:.20}, and this release checks spec {SPEC_VERSION}. "
            "Verify it with the release that made it."
        )
    for part in ("results.json", "samples/*", "cells/*/*", "cells/*/files/*"):
        for path in run.folder.glob(part):
            if not path.is_file() and not path.is_dir():  # reading a pipe would never end
                raise UsageError(f"{path} is not an ordinary file.")


def _samples(run: Run) -> Samples:
    uses = ("train", "dev", "test", "transfer")
    return {use: run.samples(use) for use in uses if use in run.config.splits}


def _inputs(run: Run) -> Iterator[Finding]:
    try:
        yield from to_first_failure(manifest.check_samples(run.config, _samples(run)))
    except UsageError as damage:
        yield failed("SCORE-1", str(damage))
    yield from manifest.check_segments(run)
    try:
        _ = run.logs
    except UsageError as damage:
        yield failed("REPLAY-1", str(damage))


def _journals(run: Run) -> Iterator[Finding]:
    samples = _samples(run)
    for name, log in run.logs.items():
        yield from to_first_failure(_journal(run, log, samples), name)


def _journal(run: Run, log: CellLog, samples: Samples) -> Iterator[Finding]:
    yield from manifest.check_opening(run, log)
    yield from check_order(log.cell, log.steps, samples, finished=log.finished)
    yield from journal.check_learning(log, samples)
    yield from journal.check_predictions(log)
    yield from journal.check_calls(log)
    yield from journal.check_prices(run, log)
    yield from journal.check_texts(run, log)


def _derived_files(run: Run, summary: Summary) -> Iterator[Finding]:
    samples = _samples(run)
    for name, log in run.logs.items():
        if log.finished:
            yield from to_first_failure(derived_files.check_steps(run, log, samples), name)
            yield from to_first_failure(derived_files.check_state(run, log), name)
    yield from to_first_failure(derived_files.check_results(run, summary))
    for row in summary.results:
        if "partial" in row.marks and "superseded" not in row.marks:
            message = (
                f"{row.label} needs results at both `label` and `none`, and a finished baseline. "
                "Repeat the run with --feedback label,none."
            )
            yield Finding(status="partial", rule="BASE-1", message=message)


def _replay(reruns: Reruns, cell: str) -> Iterator[Finding]:
    """An edited method can no longer repeat its old cells, which says nothing of its new ones."""
    run = reruns.installed.run
    if not run.logs[cell].finished:
        return
    for each in replay(reruns.installed, run.logs[cell], reruns.policy):
        message = each.message
        if each.status == "skipped" and cell in superseded(run.config):
            message += " Superseded cells are never ranked, and a new --out has none."
        yield attrs.evolve(each, cell=cell, message=message)
