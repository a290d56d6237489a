"""Re-checking a run folder with no model. Its journals are the authority; the rest are claims."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.rules import RULES, SPEC_VERSION
from acebench.runlog.reader import CellLog, Run
from acebench.verification import derived_files as claims
from acebench.verification import journal as calls
from acebench.verification import manifest as plan
from acebench.verification.findings import (
    Finding,
    Verification,
    failed,
    skipped,
    to_first_failure,
    verdict,
)
from acebench.verification.order import Samples, check_order
from acebench.verification.worker import check_with_plugins

Summarise = Callable[[], Mapping[str, Any]]


def verify_run(run: Run, plugins: Sequence[str | Path], summarise: Summarise) -> Verification:
    """Go on from stage to stage while nothing fails. `summarise` gives the results as JSON."""
    _check_readable(run)
    summarise = functools.cache(summarise)
    found: list[Finding] = []
    stages: list[tuple[Callable[[], Iterator[Finding]], Sequence[str]]] = [
        (lambda: _inputs(run), list(RULES)),
        (lambda: _journals(run), ["SCORE-1", "AGENT-1", "BASE-1", "COST-1", "REPLAY-1"]),
        (lambda: _claims(run, summarise), ["SCORE-1", "AGENT-1", "REPLAY-1"]),
        (lambda: _with_plugins(run, plugins, summarise), []),
    ]
    for stage, open_rules in stages:
        found += stage()
        if any(each.status == "failed" for each in found):
            found += (skipped(rule, "Checking stopped at the failure.") for rule in open_rules)
            break
    return verdict(str(run.folder), found)


def _check_readable(run: Run) -> None:
    if (spec := run.config.experiment.spec) != SPEC_VERSION:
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
        yield from to_first_failure(plan.check_samples(run.config, _samples(run)))
    except UsageError as damage:
        yield failed("SCORE-1", str(damage))
    try:
        _ = run.logs
    except UsageError as damage:
        yield failed("REPLAY-1", str(damage))


def _journals(run: Run) -> Iterator[Finding]:
    samples = _samples(run)
    for name, log in run.logs.items():
        yield from to_first_failure(_journal(run, log, samples), name)
    yield from to_first_failure(calls.check_models(run))
    yield from plan.check_cells(run)
    yield from to_first_failure(plan.check_baseline(run.config))


def _journal(run: Run, log: CellLog, samples: Samples) -> Iterator[Finding]:
    yield from plan.check_opening(run, log)
    finished = log.ended.status == "done"
    yield from check_order(log.cell, claims.steps_of(log), samples, finished=finished)
    yield from calls.check_learning(log, samples)
    yield from calls.check_predictions(log)
    yield from calls.check_calls(log)
    yield from calls.check_prices(run, log)
    yield from calls.check_texts(run, log)


def _claims(run: Run, summarise: Summarise) -> Iterator[Finding]:
    samples = _samples(run)
    for name, log in run.logs.items():
        if log.ended.status == "done":
            yield from to_first_failure(claims.check_steps(run, log, samples), name)
            yield from to_first_failure(claims.check_state(run, log), name)
    summary = summarise()
    yield from to_first_failure(claims.check_results(run, summary))
    for row in summary["results"]:
        if "partial" in row["marks"] and "superseded" not in row["marks"]:
            message = f"{row['label']} lacks a baseline, or a result at `label` or at `none`."
            yield Finding(status="partial", rule="BASE-1", message=message)


def _with_plugins(
    run: Run, plugins: Sequence[str | Path], summarise: Summarise
) -> Iterator[Finding]:
    """An edited method can no longer repeat its old cells, which says nothing of its new ones."""
    stale = {row["cell"] for row in summarise()["results"] if "superseded" in row["marks"]}
    for each in check_with_plugins(run, plugins):
        moot = each.status == "skipped" and each.cell in stale
        remedy = " Superseded cells are never ranked, and a new --out has none."
        yield attrs.evolve(each, message=each.message + remedy) if moot else each
