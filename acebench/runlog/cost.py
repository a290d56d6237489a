"""The one place where cost is added up (COST-1)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from acebench.runlog.journal import key_of
from acebench.runlog.records import (
    Answered,
    Bounced,
    Prediction,
    Record,
    Rollout,
    Sent,
    StepKey,
    Update,
)

AGENT_ROLE = "generator"
LIBRARY_ROLE = "library"  # calls through the gateway
CODE_ROLE = "code"  # time spent in the method, agent and environment, outside model calls


@attrs.frozen(kw_only=True)
class Tally:
    """Tokens and dollars leave out `calls_without_usage`. Dollars are None without a price."""

    calls: int = 0
    calls_without_usage: int = 0
    retries: int = 0
    cut_off: int = 0
    rollouts: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    seconds: float = 0.0
    dollars: float | None = 0.0


@attrs.frozen(kw_only=True)
class StageCost(Tally):
    phase: str
    stage: str
    role: str


@attrs.frozen(kw_only=True)
class Cost(Tally):
    """`adaptation_seconds` is all the time but that of solving scored samples."""

    adaptation_seconds: float = 0.0
    stages: tuple[StageCost, ...] = ()


def cost_of(records: Iterable[Record], *, grading: bool | None = None) -> Cost:
    """Of everything, or else only of `grading`, or of all but that."""
    sums: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for record in records:
        for where, role, amounts in _amounts(record):
            if grading is not None and grading != (where.stage == "grade"):
                continue
            sums[where.phase, where.stage, role].update(amounts)
            total.update(amounts)
    stages = tuple(
        StageCost(phase=phase, stage=stage, role=role, **_figures(amounts))
        for (phase, stage, role), amounts in sorted(sums.items())
        if any(amounts.values())
    )
    adapting = [
        each.seconds
        for each in stages
        if each.phase == "train" or (each.phase == "test" and each.stage != "solve")
        if each.stage != "grade"
    ]
    return Cost(adaptation_seconds=round(sum(adapting), 6), stages=stages, **_figures(total))


def earning(cost: Cost) -> list[StageCost]:
    """All but the retests and the transfer, which earn none of a cell's gain."""
    return [stage for stage in cost.stages if stage.phase in ("train", "test")]


def earning_tokens(cost: Cost) -> int:
    return sum(stage.input_tokens + stage.output_tokens for stage in earning(cost))


def total_cost(costs: Sequence[Cost]) -> Cost:
    """The sum of several cells' costs, in all and stage by stage."""
    stages: defaultdict[tuple[str, str, str], list[StageCost]] = defaultdict(list)
    for cost in costs:
        for each in cost.stages:
            stages[each.phase, each.stage, each.role].append(each)
    return Cost(
        adaptation_seconds=round(sum(cost.adaptation_seconds for cost in costs), 6),
        stages=tuple(
            StageCost(phase=phase, stage=stage, role=role, **_added(parts))
            for (phase, stage, role), parts in sorted(stages.items())
        ),
        **_added(costs),
    )


def _amounts(record: Record) -> Iterable[tuple[StepKey, str, dict[str, Any]]]:
    match record:
        case Sent(call=call):  # unknown until its answer says otherwise
            yield call.where, call.role, {"calls": 1, "calls_without_usage": 1}
        case Bounced(call=call):
            yield call.where, call.role, {"calls": -1, "calls_without_usage": -1, "retries": 1}
        case Answered(call=call, reply=reply):
            amounts = {"seconds": record.seconds, "cut_off": int(reply.cut_off)}
            if reply.usage is not None:
                amounts |= attrs.asdict(reply.usage, recurse=False) | {"calls_without_usage": -1}
            if reply.dollars is not None:
                amounts |= {"dollars": reply.dollars, "priced": 1}
            elif reply.usage is not None:
                amounts["unpriced"] = 1
            yield call.where, call.role, amounts
        case Rollout(where=where):
            yield where, AGENT_ROLE, {"rollouts": 0 if record.votes else 1}
            yield where, CODE_ROLE, {"seconds": record.seconds}
            if record.tool_seconds:
                yield attrs.evolve(where, stage="tool"), CODE_ROLE, {"seconds": record.tool_seconds}
        case Prediction():
            yield (
                attrs.evolve(key_of(record), stage="recall"),
                CODE_ROLE,
                {"seconds": record.seconds},
            )
        case Update():
            yield key_of(record), CODE_ROLE, {"seconds": record.seconds}


def _figures(amounts: Counter[str]) -> dict[str, Any]:
    figures: dict[str, Any] = {field.name: amounts[field.name] for field in attrs.fields(Tally)}
    unknown = amounts["unpriced"] or (amounts["calls"] and not amounts["priced"])
    return figures | {
        "seconds": round(float(amounts["seconds"]), 6),
        "dollars": None if unknown else round(float(amounts["dollars"]), 9),
    }


def _added(parts: Sequence[Tally]) -> dict[str, Any]:
    """As in each part, dollars leave out calls without usage, and are None without a price."""
    sums: dict[str, Any] = {
        field.name: round(sum(getattr(part, field.name) or 0 for part in parts), 9)
        for field in attrs.fields(Tally)
    }
    priced = any(part.calls and part.dollars is not None for part in parts)
    unpriced = any(part.dollars is None and part.calls > part.calls_without_usage for part in parts)
    unknown = unpriced or (sums["calls"] and not priced)
    return sums | {"dollars": None if unknown else float(sums["dollars"])}
