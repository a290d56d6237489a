"""Whether, given the logged contexts and replies, the base agent asks and answers as it did."""

import sys
from collections.abc import Iterator

import attrs

from acebench.canonical import converter
from acebench.contracts import Context
from acebench.errors import Halt
from acebench.execution.guard import Guard
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, is_interactive, workspace_of
from acebench.protocol.exchanges import Logged
from acebench.protocol.rollout import Harness
from acebench.rules import Violation
from acebench.runlog.journal import Journal
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Rollout
from acebench.verification.findings import Finding, skipped, to_first_failure
from acebench.verification.installed import (
    TROUBLE,
    build_as_in_run,
    reason_may_differ,
    refusal,
    require_exchanges,
    samples_by_step,
    stopped_meter,
    was_attempted,
)
from acebench.verification.journal import failed_at

_OTHER_REQUESTS = "the logged requests are not those of the base agent."


def check_agent(run: Run, plugin: Plugin, guard: Guard) -> Iterator[Finding]:
    part = run.config.experiment.agent
    agent, code = build_as_in_run(plugin, part, guard)
    if is_interactive(agent):
        require_exchanges(run)
    # The log answers for a workspace as for an environment, so no workspace is ever opened.
    traits = DatasetTraits(interactive=is_interactive(agent) or workspace_of(agent) is not None)
    harness = Harness(agent=agent, dataset=None, traits=traits, splits={}, meter=stopped_meter(run))
    for log in (log for log in run.logs.values() if log.finished):
        for found in to_first_failure(_rerun(run, harness, log, guard), log.cell.id):
            excuse = reason_may_differ(
                plugin, [log], same_code=code == part.code, modules=sys.modules
            )
            excuse = excuse or refusal(plugin, guard.refused)
            yield skipped("AGENT-1", f"The agent was not run again: {excuse}.") if excuse else found


def _rerun(run: Run, harness: Harness, log: CellLog, guard: Guard) -> Iterator[Finding]:
    samples, journal = samples_by_step(run), Journal(lambda _: None, log.of(Answered))
    shown: dict[str, list[Rollout]] = {}
    for rollout in filter(was_attempted, log.of(Rollout)):
        shown.setdefault(rollout.context, []).append(rollout)
    for text in run.texts(log.cell, set(shown)):  # one at a time: all could fill the memory
        for logged in shown.pop(text.digest, ()):
            key = logged.where
            try:
                context, sample = converter.loads(text.body, Context), samples[key.phase, key.task]
                again = attrs.evolve(harness, dataset=Logged(logged.exchanges or ())).rollout(
                    journal, key, sample, context, graded=False, temperature=logged.temperature
                )
                guard.raise_noted()
            except TROUBLE as trouble:
                yield failed_at(*_explained(trouble), log, key)
                continue
            if again.requests != logged.requests:
                yield failed_at("AGENT-1", _OTHER_REQUESTS, log, key)
            elif again.exchanges != logged.exchanges:
                yield failed_at(
                    "AGENT-1", "the log has actions that the agent does not take.", log, key
                )
            elif (again.answer, again.trace) != (logged.answer, logged.trace):
                message = "the answer is not what the base agent makes of the logged reply."
                yield failed_at("AGENT-1", message, log, key)


def _explained(trouble: BaseException) -> tuple[str, str]:
    """The rule and the message."""
    if not isinstance(trouble, Halt):
        return "AGENT-1", f"the base agent raises {trouble!r:.200}."
    if isinstance(trouble.error, Violation) and trouble.error.rule != "REPLAY-1":
        return trouble.error.rule, trouble.error.message
    return "AGENT-1", _OTHER_REQUESTS
