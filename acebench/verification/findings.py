"""What verification finds, and its verdict on each rule."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import attrs

from acebench.canonical import plain
from acebench.rules import RULES
from acebench.runlog.records import Step

Status = Literal["failed", "partial", "skipped", "passed"]
_WORST_FIRST: tuple[Status, ...] = ("failed", "partial", "skipped")

# A replayed method is given only what the protocol allows, so one replay speaks for all of these.
REPLAY_RULES = ("ORDER-3", "LABEL-1", "LABEL-2", "REPLAY-1")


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
class Verification:
    """`ok` unless a rule is broken. `rules` maps each rule's id to its status."""

    out: str
    ok: bool
    rules: dict[str, Status]
    findings: tuple[Finding, ...]

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


def verdict(out: str, findings: Iterable[Finding]) -> Verification:
    found = sorted(dict.fromkeys(findings), key=lambda each: _WORST_FIRST.index(each.status))
    rules: dict[str, Status] = dict.fromkeys(RULES, "passed")
    for each in reversed(found):
        widely = each.status == "skipped" and each.rule == "REPLAY-1"
        rules |= dict.fromkeys(REPLAY_RULES if widely else [each.rule], each.status)
    ok = "failed" not in rules.values()
    return Verification(out=out, ok=ok, rules=rules, findings=tuple(found))


def failed(rule: str, message: str, step: Step | None = None) -> Finding:
    if step is None:
        return Finding(status="failed", rule=rule, message=message)
    message = f"{name_step(step.phase, step.epoch, step.index, step.task)}: {message}"
    return Finding(status="failed", rule=rule, message=message, step=step.index)


def skipped(rule: str, message: str) -> Finding:
    return Finding(status="skipped", rule=rule, message=message)


def name_step(phase: str, epoch: int, index: int, task: str) -> str:
    where = f"{phase} step {index} (task {task})" if task else "the fit"
    return f"{where} of epoch {epoch}" if epoch else where


def to_first_failure(findings: Iterable[Finding], cell: str | None = None) -> Iterator[Finding]:
    """What follows a fault is mostly its echo, and later checks rely on the earlier ones."""
    for each in findings:
        yield attrs.evolve(each, cell=each.cell or cell)
        if each.status == "failed":
            return
