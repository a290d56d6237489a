"""What one cell scored, gained and spent."""

from collections.abc import Mapping
from typing import Any

import attrs

from acebench.results.contamination import Contamination
from acebench.results.equal_cost import AgainstVote
from acebench.results.marks import SUPERSEDED
from acebench.results.measures import Measures
from acebench.results.sections import PartResult, PeriodResult
from acebench.results.shrink import Shrink
from acebench.results.stats import Interval, Verdict
from acebench.results.tool_use import ToolUsage
from acebench.results.verdicts import (
    Cause,
)
from acebench.runlog.cost import Cost

MAX_VALUE = 60


@attrs.frozen(kw_only=True)
class Transfer:
    """The final context on another split. `carries_over` is None if there was no gain to carry."""

    split: str
    n: int
    score: float
    errors: int
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    carries_over: bool | None
    verdict_cause: Cause | None


@attrs.frozen(kw_only=True)
class Result:
    """The result of one cell: one method at one feedback level and seed.

    - `cell`: its id, which also names its folder under `cells/`.
    - `method`, `options`, `label`: the method, its options that differ from the defaults, and the
      name that the two have in tables.
    - `setting`, `feedback`, `seed`: how it ran. The baseline has no feedback level.
    - `status`, `reason`: `done`, `stopped`, `failed` or `not applicable`, and why.
    - `n`, `score`, `metrics`: the number of samples, their mean score, and the dataset's own
      metrics. Only a cell that is `done` has a score.
    - `gain`, `gain_interval`, `verdict`: the score minus the baseline's, its 95% interval, and
      `better`, `worse` or `no clear difference`. They speak only of this one seed.
    - `verdict_cause`: `constant answer`, `repeated inputs`, `baseline failures` or `head start`, if
      that could explain the gain. Or `own failures`, if `worse` rests on them.
    - `marks`: words such as `mock` or `contaminated` that qualify the score.
    - `errors`, `errors_by_kind`: scored samples that failed, and so scored zero.
    - `updates`, `changed`, `skipped_updates`: all updates, those that changed the state, and those
      that failed. A `stateful` method's memory cannot be seen, so its `changed` is 0.
    - `unusable`: replies that were empty, refused or not in the format asked for.
    - `context_chars`, `shrink`: the size of the last context, and its first sudden fall, if any.
    - `transfer`: the score on the `--transfer` split.
    - `periods`, `mix`: the score and gain in each period, and on each part of a mix.
    - `measures`: the score on the last third, samples won and lost, cost for each point gained,
      and `headroom`. On a stream, also `retention`, `stale` and `recovery`.
    - `steps`: on an interactive task, the mean number of actions in a scored attempt.
    - `tool_use`: how often its files were opened and its tools called, if it offered any.
    - `against_vote`: its score minus that of the vote, if the run has one.
    - `contamination`: where the method got scored samples' labels in advance, if it did.
    - `cost`: the cell's calls, tokens, dollars and seconds.
    """

    cell: str
    method: str
    options: dict[str, Any]
    label: str
    setting: str
    feedback: str | None
    seed: int | None
    status: str
    reason: str | None
    marks: tuple[str, ...]
    n: int
    score: float | None
    metrics: dict[str, float]
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    transfer: Transfer | None
    errors: int
    errors_by_kind: dict[str, int]
    updates: int
    changed: int
    skipped_updates: dict[str, int]
    unusable: int
    context_chars: int
    shrink: Shrink | None
    cost: Cost
    stateful: bool
    verdict_cause: Cause | None
    measures: Measures | None
    contamination: Contamination | None
    periods: tuple[PeriodResult, ...]
    mix: tuple[PartResult, ...]
    steps: float | None
    tool_use: ToolUsage | None
    against_vote: AgainstVote | None

    @property
    def name(self) -> str:
        return clipped(self.label, self.options)

    @property
    def is_scored(self) -> bool:
        return self.score is not None and SUPERSEDED not in self.marks


def clipped(label: str, options: Mapping[str, Any]) -> str:
    """The label with long values cut short: an option may hold a whole prompt."""
    for value in map(str, options.values()):
        if len(value) > MAX_VALUE:
            head, tail = value[: MAX_VALUE // 2], value[-MAX_VALUE // 3 :]
            label = label.replace(value, f"{head}...{tail}")
    return label
