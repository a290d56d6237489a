"""Whether, given the logged contexts and replies, the base agent asks and answers as it did."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from acebench.canonical import converter
from acebench.conformance.checks import check_rules
from acebench.conformance.conditions import Conditions
from acebench.errors import Halt, Hang, as_crash
from acebench.execution.agents import AgentSpec, RemoteAgent, with_inputs
from acebench.loading.registry import Plugin
from acebench.loading.traits import DatasetTraits, is_interactive, workspace_of
from acebench.protocol.exchanges import Logged
from acebench.protocol.rollout import Harness
from acebench.protocol.toolbox import LoggedTools
from acebench.protocol.voting import is_a_vote
from acebench.rules import Violation
from acebench.runlog.journal import Journal
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Answered, Interface, Rollout, Sent, Settled
from acebench.verification.findings import Finding, failed, skipped, to_first_failure
from acebench.verification.installed import (
    TROUBLE,
    InstalledPlugins,
    Unavailable,
    build_as_in_run,
    changed_since,
    reason_may_differ,
    refusal,
    require_exchanges,
    samples_by_step,
    stopped_meter,
    unfit,
    was_attempted,
    without_a_sandbox,
)
from acebench.verification.journal import failed_at
from acebench.worker.server import Observed

_OTHER_REQUESTS = "the logged requests are not those of the base agent."


def check_own_agent(run: Run, plugin: Plugin, refused: Sequence[str]) -> Iterator[Finding]:
    """One of acebench's, in this process."""
    agent, code = build_as_in_run(plugin, run.config.experiment.agent, refused)
    observed = Observed(refused=tuple(refused), modules=tuple(sys.modules))
    yield from _check_log(run, plugin, agent, code, lambda: observed)


def check_third_partys_agent(installed: InstalledPlugins, plugin: Plugin) -> Iterator[Finding]:
    """A log cannot show that it passes on any context, so it gets the test of `check` too.

    That may be inconclusive, as for an agent that needs its own dataset's tasks.
    """
    run = installed.run
    agent, spec = remote_agent(installed, plugin)
    with contextlib.closing(agent):
        code = with_inputs(agent.chosen, plugin, spec.sandbox).code
        findings = list(_check_log(run, plugin, agent, code, agent.observed))
    yield from findings or without_a_sandbox(plugin)
    if findings:
        return
    conditions = Conditions(placement="own process", sandbox=spec.sandbox)
    checked = check_rules(plugin, spec.values, ["AGENT-1"], None, conditions)
    for outcome in checked.rules:
        if outcome.status == "failed":
            yield failed(outcome.rule, outcome.message)


def remote_agent(
    installed: InstalledPlugins, plugin: Plugin, most: int = 1
) -> tuple[RemoteAgent, AgentSpec]:
    config = installed.run.config
    values = plugin.given_in(config.experiment.agent.options)
    sandbox = installed.sandbox(plugin, values)
    spec = AgentSpec(
        address=plugin.address, sandbox=sandbox, values=values, clock=config.started or 0
    )
    try:
        return RemoteAgent(installed.processes, spec, most, check=True), spec
    except TROUBLE as trouble:
        is_refused = isinstance(trouble, Halt) and isinstance(trouble.error, Violation)
        raise Unavailable(str(trouble) if is_refused else unfit(plugin)) from None


def _check_log(
    run: Run, plugin: Plugin, agent: Any, code: str, observe: Callable[[], Observed]
) -> Iterator[Finding]:
    part = run.config.experiment.agent
    if is_interactive(agent):
        require_exchanges(run)
    # The log answers for a workspace as for an environment, so no workspace is ever opened.
    traits = DatasetTraits(interactive=is_interactive(agent) or workspace_of(agent) is not None)
    harness = Harness(agent=agent, dataset=None, traits=traits, splits={}, meter=stopped_meter(run))
    for log in (log for log in run.logs.values() if log.finished):
        for found in to_first_failure(_rerun(run, harness, log), log.cell.id):
            seen = observe()
            excuse = changed_since(run, plugin, part) or reason_may_differ(
                plugin, [log], same_code=code == part.code, modules=seen.modules
            )
            excuse = excuse or refusal(plugin, seen.refused)
            if not plugin.first_party and log.is_of_an_older_format:
                excuse = excuse or f"{run.made_by} ran it with no sandbox, and with the real date"
            yield skipped("AGENT-1", f"The agent was not run again: {excuse}.") if excuse else found


def _rerun(run: Run, harness: Harness, log: CellLog) -> Iterator[Finding]:
    calls = [record for record in log.records if isinstance(record, Sent | Answered | Settled)]
    samples, journal = samples_by_step(run), Journal(lambda _: None, calls)
    shown: dict[str, list[Rollout]] = {}
    for rollout in filter(was_attempted, log.of(Rollout)):
        if not is_a_vote(log.cell, rollout):
            shown.setdefault(rollout.context, []).append(rollout)
    declared = run.texts_once(log.cell, filter(None, (r.interface for r in log.of(Rollout))))
    interfaces = {text.digest: converter.loads(text.body, Interface) for text in declared}
    for name, given in run.shown(log.cell, shown):  # one at a time: all could fill the memory
        for logged in shown[name]:
            key, interface = logged.where, interfaces.get(logged.interface, Interface())
            try:
                dataset = Logged(logged.exchanges or (), interface)
                again = attrs.evolve(harness, dataset=dataset).rollout(
                    journal,
                    key,
                    samples[key.phase, key.task],
                    given.context,
                    tools=LoggedTools(given.tools, logged.tool_calls),
                    graded=False,
                    temperature=logged.temperature,
                )
            except Hang as hang:
                raise Unavailable(f"it {hang.story}") from None
            except TROUBLE as trouble:
                yield failed_at(*_explained(trouble), log, key)
                continue
            if again.requests != logged.requests:
                yield failed_at("AGENT-1", _OTHER_REQUESTS, log, key)
            elif (again.exchanges, again.tool_calls) != (logged.exchanges, logged.tool_calls):
                yield failed_at(
                    "AGENT-1", "the log has actions that the agent does not take.", log, key
                )
            elif (again.answer, again.trace) != (logged.answer, logged.trace):
                message = "the answer is not what the base agent makes of the logged reply."
                yield failed_at("AGENT-1", message, log, key)


def _explained(trouble: BaseException) -> tuple[str, str]:
    """The rule and the message."""
    if not isinstance(trouble, Halt):
        return "AGENT-1", f"the base agent raises {as_crash(trouble).cause or trouble!s:.200}."
    if isinstance(trouble.error, Violation) and trouble.error.rule != "REPLAY-1":
        return trouble.error.rule, trouble.error.message
    return "AGENT-1", _OTHER_REQUESTS
