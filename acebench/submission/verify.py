"""Verifying whatever may be submitted: a run, a suite or a pack."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import attrs

from acebench.runlog.reader import Run
from acebench.runlog.suite import SuiteRun, is_suite
from acebench.submission.archive import opened
from acebench.verification import verify_run
from acebench.verification.findings import Verification, failed, with_findings
from acebench.verification.resend import Resend, resend
from acebench.verification.suite import verify_suite

logger = logging.getLogger("acebench")


def verify_submission(
    path: Path,
    plugins: Sequence[str | Path],
    *,
    strict: bool,
    trust_code: bool,
    again: Resend | None,
) -> Verification:
    with opened(path) as submission:
        if submission.plugins and trust_code:
            logger.warning("Running the code in %s, as you, with no sandbox.", path)
            plugins = [*plugins, *submission.plugins]
        verify = functools.partial(verify_run, plugins=plugins, trust_code=trust_code)
        if is_suite(submission.runs):
            suite = SuiteRun(submission.runs, checksums=False)
            runs, found = list(suite.runs.values()), verify_suite(suite, verify)
        else:
            runs = [Run(submission.runs, checksums=False)]
            found = verify(runs[0])
        if submission.plugins and not trust_code:
            note = "The pack's own code was not run. --trust-code runs it, and is no sandbox."
            found = attrs.evolve(found, notes=(*found.notes, note))
        if again:
            found = _with_resent(found, runs, plugins, again)
    return attrs.evolve(found, out=str(path), ok=found.admitted if strict else found.ok)


def _with_resent(
    found: Verification, runs: Sequence[Run], plugins: Sequence[str | Path], again: Resend
) -> Verification:
    if not found.ok or not found.rules["SCORE-1"] == found.rules["AGENT-1"] == "passed":
        message = "Nothing was sent again, since the scores and the agent must be verified first."
        return with_findings(found, [failed("MODEL-1", message)])
    resent = resend(runs, plugins, again)
    found = attrs.evolve(found, resent=resent)
    if not resent.clearly_below:
        return found
    message = "sent again, its predictions score clearly below the log."
    return with_findings(found, [failed("MODEL-1", message)])
