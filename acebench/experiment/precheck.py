"""Checking each third party's method once, before any call."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from acebench.canonical import dumps
from acebench.execution.conditions import Conditions, Prechecked
from acebench.experiment.cells import Job
from acebench.experiment.plan import Plan
from acebench.loading.registry import Plugin

Precheck = Callable[[Plugin, Mapping[str, Any], Conditions], Prechecked]


def checked(plans: Mapping[str, Plan], precheck: Precheck) -> dict[str, Plan]:
    """Once for each choice of a method's options, as demanding as the most demanding plan.

    `precheck` raises on a leaky method.
    """
    wanted = [plan for plan in plans.values() if plan.options.check]
    alike = defaultdict(list)
    for job in (job for plan in wanted for job in plan.jobs):
        if not job.method.plugin.first_party and not job.cell.not_applicable:
            alike[_choice(job)].append(job)
    outcomes = {}
    for choice, jobs in alike.items():
        method, cells = jobs[0].method, [job.cell for job in jobs]
        conditions = Conditions.of_runs(cells, method.placement, [each.shared for each in wanted])
        outcomes[choice] = precheck(method.plugin, method.values, conditions)
    return {name: _with_outcomes(plan, outcomes) for name, plan in plans.items()}


def _choice(job: Job) -> str:
    return dumps([job.cell.method, job.cell.options])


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
