"""Verifying whatever may be submitted: a run, a suite or a pack."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.errors import UsageError
from acebench.execution.discovery import discovered
from acebench.execution.sandbox import why_no_sandbox
from acebench.experiment.components import dataset_choice
from acebench.experiment.suite import Suite, packaged_suites, read_suite
from acebench.experiment.suite_files import provide
from acebench.loading.parts import bare
from acebench.loading.registry import PluginFile
from acebench.loading.sandbox_options import SandboxOptions
from acebench.runlog.config import LOCATIONS
from acebench.runlog.folder import Folder
from acebench.submission.archive import opened
from acebench.verification import verify_folder
from acebench.verification.findings import Verification, failed, skipped, with_findings
from acebench.verification.resend import Resend, resend

logger = logging.getLogger("acebench")


def verify_submission(
    path: Path,
    plugins: Sequence[PluginFile],
    options: SandboxOptions,
    *,
    strict: bool,
    trust_code: bool,
    suite: Suite | None,
    again: Resend | None,
) -> Verification:
    """With a `suite`, each task's data and plugins are taken from where that has them."""
    plugins = [*plugins, *(suite.shared["plugin"] if suite else ())]
    locations = _locations(suite, plugins, options) if suite else {}
    with opened(path) as submission:
        if submission.plugins and trust_code:
            if reason := why_no_sandbox():
                logger.warning("Running the code in %s as you, with no sandbox: %s.", path, reason)
            plugins = [*plugins, *submission.plugins]
        folder = Folder(submission.runs, checksums=False)
        if folder.suite is None:  # it may be one task of the suite, in a folder of that name
            locations = {"": locations.get(folder.path.name, {})}
        provide_pinned_files(folder, suite)
        found = verify_folder(folder, plugins, options, trust_code=trust_code, locations=locations)
        if submission.plugins and not trust_code:
            note = "The pack's own code was not run. --trust-code runs it."
            found = attrs.evolve(found, notes=(*found.notes, note))
        if again:
            found = _with_resent(found, folder, plugins, options, again)
    return attrs.evolve(found, out=str(path), ok=found.admitted if strict else found.ok)


def provide_pinned_files(folder: Folder, suite: Suite | None = None) -> None:
    """Those that its runs used. Only `suite`, or a packaged one, may say where they come from."""
    if suite is None and folder.suite and folder.suite.name in packaged_suites():
        suite = read_suite(folder.suite.name)
    if suite is None:
        return
    values: list[Any] = []
    for run in folder.runs.values():
        experiment = run.config.experiment
        values += [*experiment.dataset.options.values(), *experiment.agent.options.values()]
        values += [value for cell in run.config.cells for value in cell.options.values()]
    try:
        provide(suite.files, values)
    except UsageError as error:
        logger.warning("%s Checks that need this file are skipped.", error)


def _locations(
    suite: Suite, plugins: Sequence[PluginFile], options: SandboxOptions
) -> dict[str, dict[str, Any]]:
    """By task. Where the suite leaves one to its default, that replaces the entry's too."""
    registry, found = discovered(plugins, options), {}
    for task in suite.tasks:
        name, values = dataset_choice(registry, suite.defined(task))
        values = registry.with_scorer(registry.get("dataset", name), values).defaults | values
        found[task] = {key: value for key, value in values.items() if bare(key) in LOCATIONS}
    return found


def _with_resent(
    found: Verification,
    folder: Folder,
    plugins: Sequence[PluginFile],
    options: SandboxOptions,
    again: Resend,
) -> Verification:
    if not found.ok or not found.rules["SCORE-1"] == found.rules["AGENT-1"] == "passed":
        message = "Nothing was sent again, since the scores and the agent must be verified first."
        return with_findings(found, [failed("MODEL-1", message)])
    suite = folder.suite
    seeds = {run: suite.tasks[name].seeds if suite else () for name, run in folder.runs.items()}
    resent = resend(seeds, plugins, options, again)
    found = attrs.evolve(found, resent=resent)
    if resent.clearly_below:
        message = f"when sent again, {', '.join(resent.below)} scores clearly below the log."
        return with_findings(found, [failed("MODEL-1", message)])
    if resent.failures > resent.predictions:
        message = "Most predictions failed when they were sent again, so little was compared."
        return with_findings(found, [skipped("MODEL-1", message)])
    return found
