"""Re-checking a suite's folder: each task as a run, and then what is claimed of them together."""

import json
from collections.abc import Callable, Iterator

import attrs

from acebench.execution.process import Processes
from acebench.results.suite import suite_results
from acebench.rules import RULES
from acebench.runlog.reader import Run
from acebench.runlog.suite import SuiteRun
from acebench.verification.derived_files import UNREADABLE, compare_claims
from acebench.verification.findings import (
    Finding,
    Verification,
    failed,
    skipped,
    with_findings,
    worst,
)


def verify_suite(suite: SuiteRun, verify: Callable[[Run], Verification]) -> Verification:
    with Processes():  # all tasks share one launcher
        tasks = {name: verify(run) for name, run in suite.runs.items()}
    together = Verification(
        out=str(suite.folder),
        ok=all(each.ok for each in tasks.values()),
        rules={rule: worst(each.rules[rule] for each in tasks.values()) for rule in RULES},
        findings=tuple(
            attrs.evolve(finding, cell=f"{name}/{finding.cell}" if finding.cell else name)
            for name, each in tasks.items()
            for finding in each.findings
        ),
        admitted=all(each.admitted for each in tasks.values()),
        obstacles=_by_task({name: each.obstacles for name, each in tasks.items()}),
        notes=_by_task({name: each.notes for name, each in tasks.items()}),
    )
    if "failed" in together.rules.values():
        return together
    summary = suite_results(suite).summary
    trial = [f"This is a trial, not the whole suite: {why}." for why in summary.trial]
    together = attrs.evolve(together, notes=(*together.notes, *trial))
    return with_findings(together, list(_claims(suite, summary.to_json())))


def _by_task(texts: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """A text that several tasks share is given once."""
    every = dict.fromkeys(text for own in texts.values() for text in own)
    return tuple(f"{', '.join(t for t in texts if text in texts[t])}: {text}" for text in every)


def _claims(suite: SuiteRun, true: dict[str, object]) -> Iterator[Finding]:
    for name, task in suite.config.tasks.items():
        if task.begun and name not in suite.runs:
            yield failed("SCORE-1", f"the task {name} was begun, and its folder is gone.")
            return
    path = suite.folder / "results.json"
    if not path.is_file():
        yield skipped("SCORE-1", "The suite has no results.json to compare with the journals.")
        return
    try:
        claimed = dict(json.loads(path.read_bytes()))
    except UNREADABLE:
        yield failed("SCORE-1", "the suite's results.json is not a JSON object.")
        return
    # A folder may be moved, and a note reworded. Each task has its own results.json.
    checked = {key: true[key] for key in true if key not in ("out", "notes", "tasks", "trial")}
    yield from compare_claims(claimed, checked, None)
