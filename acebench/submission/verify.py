"""Verifying whatever may be submitted: a run, a suite or a pack."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.experiment.components import dataset_choice
from acebench.experiment.suite import Suite
from acebench.loading.options import defaults_of
from acebench.loading.registry import Packed, Registry
from acebench.runlog.config import LOCATIONS
from acebench.runlog.reader import Run
from acebench.runlog.suite import SuiteRun, is_suite
from acebench.submission.archive import opened
from acebench.verification import verify_run
from acebench.verification.findings import Verification, failed, skipped, with_findings
from acebench.verification.resend import Resend, resend
from acebench.verification.suite import verify_suite

logger = logging.getLogger("acebench")


def verify_submission(
    path: Path,
    plugins: Sequence[str | Path],
    *,
    strict: bool,
    trust_code: bool,
    suite: Suite | None,
    again: Resend | None,
) -> Verification:
    """With a `suite`, each task's data and plugins are taken from where that has them."""
    plugins = [*plugins, *(suite.shared["plugin"] if suite else ())]
    locations = _locations(suite, plugins) if suite else {}
    with opened(path) as submission:
        if submission.plugins and trust_code:
            logger.warning("Running the code in %s, as you, with no sandbox.", path)
            plugins = [*plugins, *map(Packed, submission.plugins)]

        def verify(run: Run) -> Verification:
            own = locations.get(run.folder.name)
            return verify_run(run, plugins, trust_code=trust_code, locations=own)

        if is_suite(submission.runs):
            tasks = SuiteRun(submission.runs, checksums=False)
            found = verify_suite(tasks, verify)
            runs = {run: tasks.config.tasks[name].seeds for name, run in tasks.runs.items()}
        else:
            runs = {Run(submission.runs, checksums=False): ()}
            found = verify(*runs)
        if submission.plugins and not trust_code:
            note = "The pack's own code was not run. --trust-code runs it, and is no sandbox."
            found = attrs.evolve(found, notes=(*found.notes, note))
        if again:
            found = _with_resent(found, runs, plugins, again)
    return attrs.evolve(found, out=str(path), ok=found.admitted if strict else found.ok)


def _locations(suite: Suite, plugins: Sequence[str | Path]) -> dict[str, dict[str, Any]]:
    """By task. Where the suite leaves one to its default, that replaces the entry's too."""
    registry, found = Registry(plugins), {}
    for task in suite.tasks:
        name, values = dataset_choice(registry, suite.defined(task))
        values = defaults_of(registry.get("dataset", name).factory) | values
        found[task] = {key: values[key] for key in LOCATIONS if key in values}
    return found


def _with_resent(
    found: Verification,
    runs: Mapping[Run, Collection[int]],
    plugins: Sequence[str | Path],
    again: Resend,
) -> Verification:
    if not found.ok or not found.rules["SCORE-1"] == found.rules["AGENT-1"] == "passed":
        message = "Nothing was sent again, since the scores and the agent must be verified first."
        return with_findings(found, [failed("MODEL-1", message)])
    resent = resend(runs, plugins, again)
    found = attrs.evolve(found, resent=resent)
    if resent.clearly_below:
        message = f"when sent again, {', '.join(resent.below)} scores clearly below the log."
        return with_findings(found, [failed("MODEL-1", message)])
    if resent.failures > resent.predictions:
        message = "Most predictions failed when they were sent again, so little was compared."
        return with_findings(found, [skipped("MODEL-1", message)])
    return found
