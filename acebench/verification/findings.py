"""What verification finds, and what it concludes of each rule."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import attrs

from acebench.canonical import plain
from acebench.results.steps import place_name
from acebench.rules import RULES
from acebench.runlog.records import Step

Status = Literal["failed", "partial", "skipped", "passed"]
_WORST_FIRST: tuple[Status, ...] = ("failed", "partial", "skipped")


@attrs.frozen(kw_only=True)
class Finding:
    """A broken rule, a missing condition, or a check that could not be done.

    `step` is a sample's place in the order, from 0.
    """

    status: Status
    rule: str
    message: str
    cell: str | None = None
    step: int | None = None


@attrs.frozen(kw_only=True)
class Resent:
    """Logged predictions that were made again. The interval is of `score` less `logged_score`.

    `failures` are further ones that failed only now. `below` names what is `clearly_below`.
    """

    predictions: int
    failures: int
    logged_score: float
    score: float
    difference_interval: tuple[float, float]
    clearly_below: bool
    below: tuple[str, ...]
    served: tuple[str, ...]
    logged_served: tuple[str, ...]
    calls: int


@attrs.frozen(kw_only=True)
class Verification:
    """`ok` unless a rule is broken or, if it is strict, the run is not `admitted`.

    `rules` maps each rule's id to its status. `obstacles` say why it is not admitted.
    `notes` say what else a reader should know, such as that a suite is only a trial.
    """

    out: str
    ok: bool
    rules: dict[str, Status]
    findings: tuple[Finding, ...]
    admitted: bool = False
    obstacles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    resent: Resent | None = None

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


@attrs.frozen(eq=False)
class Check:
    """None of the `rules` passes unless `run` gets to its end with no failure.

    If it skips something, that finding's rule is skipped. With `whole`, all of its rules are.
    """

    rules: Collection[str]
    run: Callable[[], Iterable[Finding]]
    whole: bool = False


def conclude(out: str, found: Mapping[Check, Sequence[Finding] | None]) -> Verification:
    """`found` has each check's findings, or None if it was not run."""
    findings = [each for result in found.values() for each in result or ()]
    covered, stopped, incomplete = set[str](), set[str](), set[str]()
    for check, result in found.items():
        covered.update(check.rules)
        if result is None or any(each.status == "failed" for each in result):
            stopped.update(check.rules)
        elif check.whole and any(each.status == "skipped" for each in result):
            incomplete.update(check.rules)
    broken = {each.rule for each in findings if each.status == "failed"}
    stop = "Checking stopped at the failure."
    findings += [skipped(rule, stop) for rule in RULES if rule in stopped - broken]
    findings = sorted(dict.fromkeys(findings), key=lambda each: _WORST_FIRST.index(each.status))

    rules: dict[str, Status] = dict.fromkeys(RULES, "skipped")
    rules |= dict.fromkeys(covered - incomplete, "passed")
    for each in reversed(findings):
        rules[each.rule] = each.status
    return Verification(out=out, ok=not broken, rules=rules, findings=tuple(findings))


def of_tasks(out: str, tasks: Mapping[str, Verification]) -> Verification:
    """A suite's, from its tasks'. An obstacle that several share is given once."""
    blocked = defaultdict(list)
    for name, task in tasks.items():
        for obstacle in task.obstacles:
            blocked[obstacle].append(name)
    return Verification(
        out=out,
        ok=all(task.ok for task in tasks.values()),
        rules={rule: worst(task.rules[rule] for task in tasks.values()) for rule in RULES},
        findings=tuple(
            attrs.evolve(finding, cell=f"{name}/{finding.cell}" if finding.cell else name)
            for name, task in tasks.items()
            for finding in task.findings
        ),
        admitted=all(task.admitted for task in tasks.values()),
        obstacles=tuple(f"{', '.join(names)}: {text}" for text, names in blocked.items()),
    )


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=(*_WORST_FIRST, "passed").index)


def with_findings(found: Verification, more: Sequence[Finding]) -> Verification:
    """Any of these keeps the run from being admitted."""
    rules = dict(found.rules)
    for each in more:
        rules[each.rule] = worst([rules[each.rule], each.status])
    return attrs.evolve(
        found,
        ok=found.ok and "failed" not in rules.values(),
        rules=rules,
        findings=(*found.findings, *more),
        admitted=found.admitted and not more,
        obstacles=(*found.obstacles, *(each.message.removesuffix(".") for each in more[:1])),
    )


def failed(
    rule: str, message: str, step: Step | None = None, *, cell: str | None = None
) -> Finding:
    if step is None:
        return Finding(status="failed", rule=rule, message=message, cell=cell)
    message = f"{name_step(step.phase, step.epoch, step.index, step.task)}: {message}"
    return Finding(status="failed", rule=rule, message=message, cell=cell, step=step.index)


def skipped(rule: str, message: str, *, cell: str | None = None) -> Finding:
    return Finding(status="skipped", rule=rule, message=message, cell=cell)


def name_step(phase: str, epoch: int, index: int, task: str) -> str:
    if task:
        return f"{place_name(phase, epoch, index)} (task {task})"
    return f"the fit of epoch {epoch + 1}" if epoch else "the fit"


def to_first_failure(findings: Iterable[Finding], cell: str | None = None) -> Iterator[Finding]:
    """Later failures mostly have the same cause, and later checks rely on the earlier ones."""
    for each in findings:
        yield attrs.evolve(each, cell=each.cell or cell)
        if each.status == "failed":
            return
