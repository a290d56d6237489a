"""Checking each third party's method and agent once, before any call."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import attrs

from acebench.canonical import dumps
from acebench.conformance.checks import Prechecked, quick
from acebench.conformance.conditions import Conditions
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan


def checked(plans: Mapping[str, Plan]) -> dict[str, Plan]:
    """Once for each choice of a plugin's options, as demanding as the most demanding plan.

    It raises if one breaks a rule.
    """
    wanted = [plan for plan in plans.values() if plan.options.check]
    for agent in {dumps(plan.config.experiment.agent): plan.agent for plan in wanted}.values():
        if not agent.plugin.first_party:
            conditions = Conditions(placement=agent.placement, sandbox=agent.sandbox)
            quick(agent.plugin, agent.values, conditions)
    alike = defaultdict(list)
    for job in (job for plan in wanted for job in plan.jobs):
        if not job.method.plugin.first_party and not job.cell.not_applicable:
            alike[_choice(job)].append(job)
    outcomes = {
        choice: quick(jobs[0].method.plugin, jobs[0].method.values, _conditions(jobs, wanted))
        for choice, jobs in alike.items()
    }
    return {name: _with_outcomes(plan, outcomes) for name, plan in plans.items()}


def _choice(job: Job) -> str:
    return dumps([job.cell.method, job.cell.options])


def _conditions(jobs: Sequence[Job], plans: Sequence[Plan]) -> Conditions:
    splits = [split.samples for plan in plans for split in plan.shared.splits.values()]
    return Conditions(
        placement=jobs[0].method.placement,
        sandbox=jobs[0].sandbox,
        stream=max(map(len, splits)),
        input_chars=max(len(sample.task.input) for split in splits for sample in split),
        epochs=max(job.cell.epochs for job in jobs),
        window=max(job.cell.window for job in jobs),
        embedder=plans[0].options.embedder is not None,
        periods=any(plan.shared.splits["test"].periods for plan in plans),
    )


def _with_outcomes(plan: Plan, outcomes: Mapping[str, Prechecked]) -> Plan:
    jobs = []
    for job in plan.jobs:
        outcome = outcomes.get(_choice(job))
        if outcome and not job.cell.not_applicable:
            cell = attrs.evolve(job.cell, check=outcome.status, repeatable=outcome.repeatable)
            job = attrs.evolve(job, cell=cell)
        jobs.append(job)
    config = attrs.evolve(plan.config, cells=tuple(job.cell for job in jobs))
    return attrs.evolve(plan, jobs=tuple(jobs), config=config)
