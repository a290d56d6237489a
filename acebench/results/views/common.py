"""What the views share."""

from typing import Any, Self

import attrs

from acebench.canonical import plain
from acebench.results.contrasts import Contrast
from acebench.results.ranking import Place
from acebench.results.stats import Interval, Verdict
from acebench.results.verdicts import Cause, Judgement


class View:
    def to_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(plain(self))


@attrs.frozen(kw_only=True)
class MethodRow:
    """One method at one setting and feedback level.

    - `score`, `gain`: means over its `seeds`, and over its `tasks`, which weigh the same.
    - `gain_interval`, `verdict`, `verdict_cause`: as in a `Result`, but over samples and seeds.
    - `rank`, `tied`: its place among its rivals, and whether it shares it. If it has none,
      `unranked` says why.
    - `scores`, `gains`: by task.
    - `calls`, `calls_without_usage`, `rollouts`, `tokens`, `dollars`: the mean cost of one seed.
    - `retention`, `retest_first_gain`, `recovery`, `steps`: means over the tasks that have them.
      If it never recovers on one of those, `recovery` is None and `recovery_never` is above zero.
    """

    method: str
    label: str
    model: str
    setting: str
    feedback: str | None
    score: float | None
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    seeds: int
    tasks: tuple[str, ...]
    scores: dict[str, float]
    gains: dict[str, float]
    calls: float
    calls_without_usage: float
    tokens: float
    dollars: float | None
    marks: tuple[str, ...]
    rollouts: float
    rank: int | None
    tied: bool
    unranked: str | None
    retention: float | None
    retest_first_gain: float | None
    recovery: float | None
    recovery_never: int | None
    steps: float | None


def method_fields(place: Place, judgement: Judgement) -> dict[str, Any]:
    """Those of a `MethodRow`."""
    method = place.method
    return {
        **attrs.asdict(method.cost),
        **attrs.asdict(method.profile),
        "method": method.method,
        "label": method.label,
        "model": method.model,
        "setting": method.setting,
        "feedback": method.feedback,
        "score": method.score,
        "gain": method.gain,
        "gain_interval": judgement.interval,
        "verdict": judgement.verdict,
        "verdict_cause": judgement.cause,
        "seeds": method.seeds,
        "tasks": method.tasks,
        "scores": method.scores,
        "gains": method.gains,
        "marks": method.marks,
        "rank": place.rank,
        "tied": place.tied,
        "unranked": place.unranked,
    }


@attrs.frozen(kw_only=True)
class Comparison:
    """`first` minus `second`, on the `seeds` that both have. Under three there is no verdict.

    The interval is a plain 95% one. The verdict and `p_adjusted` are corrected for `count`
    comparisons.
    """

    first: str
    second: str
    runs: tuple[str, str]
    feedback: str | None
    seeds: int
    difference: float | None
    difference_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    p_value: float | None
    p_adjusted: float | None
    count: int
    setting: str
    model: str

    @classmethod
    def of(cls, pair: Contrast) -> Self:
        return cls(
            first=pair.first.name,
            second=pair.second.name,
            runs=(pair.first.folder, pair.second.folder),
            feedback=pair.first.feedback,
            seeds=pair.seeds,
            difference=pair.judgement.gain,
            difference_interval=pair.judgement.interval,
            verdict=pair.judgement.verdict,
            verdict_cause=pair.judgement.cause,
            **attrs.asdict(pair.significance),
            count=pair.count,
            setting=pair.first.setting,
            model=pair.first.model,
        )
