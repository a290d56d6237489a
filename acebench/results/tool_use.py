"""How much the agent used a method's files and tools."""

from collections.abc import Sequence
from statistics import fmean

import attrs

from acebench.contracts import ToolCall
from acebench.protocol.method_tools import READ_FILE
from acebench.results.logged import scored_rollouts
from acebench.runlog.config import BASELINE, VOTE
from acebench.runlog.reader import CellLog, Run
from acebench.runlog.records import Exchange

# As a stored context has them. Within one of its texts, the quotes would be escaped.
_OFFERS = ('"files":{"', '"tools":[{')


@attrs.frozen(kw_only=True)
class ToolUsage:
    """On the scored split. Over seeds, each is a mean.

    Files or tools were `offered` on that many samples, and a call was answered on the `used` ones.
    Each call is counted once: in `files_opened`, in `tool_calls`, or in `errors`.
    """

    offered: float
    used: float
    files_opened: float
    tool_calls: float
    errors: float

    @property
    def calls(self) -> float:
        return self.files_opened + self.tool_calls + self.errors


def opens_a_file(call: Exchange) -> bool:
    return isinstance(call.action, ToolCall) and call.action.name == READ_FILE and not call.failure


def tool_usage(run: Run, log: CellLog) -> ToolUsage | None:
    """None if the cell offered nothing. Contexts can run to gigabytes, so none is parsed."""
    if log.cell.method in (BASELINE, VOTE) or log.is_of_an_older_format:
        return None
    rollouts = scored_rollouts(log, "test").values()
    texts = run.texts_once(log.cell, (rollout.context for rollout in rollouts))
    offering = {text.digest for text in texts if any(mark in text.body for mark in _OFFERS)}
    if not offering:
        return None
    calls = [call for rollout in rollouts for call in rollout.tool_calls]
    opened = sum(map(opens_a_file, calls))
    errors = sum(call.failure is not None for call in calls)
    return ToolUsage(
        offered=sum(rollout.context in offering for rollout in rollouts),
        used=sum(any(not call.failure for call in rollout.tool_calls) for rollout in rollouts),
        files_opened=opened,
        tool_calls=len(calls) - opened - errors,
        errors=errors,
    )


def mean_usage(seeds: Sequence[ToolUsage | None]) -> ToolUsage | None:
    """A seed that offered nothing counts as zero."""
    if not any(seeds):
        return None
    means = {
        field.name: fmean(getattr(usage, field.name) if usage else 0 for usage in seeds)
        for field in attrs.fields(ToolUsage)
    }
    return ToolUsage(**means)
