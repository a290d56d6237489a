"""The JSON of a run."""

import statistics
from typing import Self

import attrs

from acebench.results.cells import Result
from acebench.results.equal_cost import AgainstVote
from acebench.results.logged import models_asked
from acebench.results.measures import Measures
from acebench.results.methods import MethodResult
from acebench.results.notes import Note
from acebench.results.sections import PartResult, PeriodResult
from acebench.results.stats import Interval, Verdict
from acebench.results.studies import StudyResult, StudySpread
from acebench.results.summary import Results, dataset_of
from acebench.results.tool_use import ToolUsage
from acebench.results.verdicts import Cause, Constant
from acebench.results.views.common import Comparison, View
from acebench.runlog.cost import Cost


@attrs.frozen(kw_only=True)
class Spread:
    """One method at one feedback level, over its finished seeds.

    A verdict needs three seeds, and all that were begun. `rank`, `tied` and `unranked` are its
    place among the methods of the folder.
    """

    label: str
    feedback: str | None
    cells: tuple[str, ...]
    mean: float
    sd: float
    lowest: float
    highest: float
    mean_gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    verdict_cause: Cause | None
    p_value: float | None
    p_adjusted: float | None
    measures: Measures | None
    marks: tuple[str, ...]
    rank: int | None
    tied: bool
    unranked: str | None
    periods: tuple[PeriodResult, ...]
    mix: tuple[PartResult, ...]
    tool_use: ToolUsage | None
    against_vote: AgainstVote | None

    @classmethod
    def of(cls, method: MethodResult, results: Results) -> Self:
        place = results.places[method]
        return cls(
            label=method.label,
            feedback=method.feedback,
            cells=tuple(method.first.cells),
            mean=statistics.fmean(method.seed_scores),
            sd=statistics.stdev(method.seed_scores),
            lowest=min(method.seed_scores),
            highest=max(method.seed_scores),
            mean_gain=method.first.gain,
            gain_interval=method.judgement.interval,
            verdict=method.judgement.verdict,
            verdict_cause=method.judgement.cause,
            **attrs.asdict(results.significance[method]),
            measures=method.measures,
            marks=method.marks,
            rank=place.rank,
            tied=place.tied,
            unranked=place.unranked,
            periods=method.first.periods,
            mix=method.first.parts,
            tool_use=method.first.tool_use,
            against_vote=method.against_vote,
        )


@attrs.frozen(kw_only=True)
class Summary(View):
    """The results of a run. Scores and gains are fractions, and what is unknown is None.

    - `results`: a `Result` for each cell, which is one method at one feedback level and seed.
    - `spreads`: each method over all its seeds in the folder. With three seeds or more, these hold
      the verdicts on the methods.
    - `comparisons`: each pair of methods, against each other.
    - `studies`, `study_spreads`: ablations, controls and sweeps for each seed, and over seeds.
    - `constant`: the best score that one fixed answer gets, with that answer.
    - `notes`: what to know before trusting the numbers.
    - `cost`: the calls, tokens and dollars of the whole folder, earlier commands included.
    - `finished`: whether every cell that can run has finished.
    - `partial`: whether it is unfinished, or a method lacks a default feedback level.
    - `out`, `model`, `mock`, `dataset`, `split`, `agent`: the run folder, and what ran.
    - `test_uses`: by method, how many versions of it have been scored on this split.
    - `models_asked`: each model name that a wrapped library asked for, and the one that answered.
    """

    out: str
    model: str
    mock: bool
    dataset: str
    split: str
    agent: str
    finished: bool
    partial: bool
    results: tuple[Result, ...]
    spreads: tuple[Spread, ...]
    studies: tuple[StudyResult, ...]
    test_uses: dict[str, int]
    notes: tuple[Note, ...]
    cost: Cost
    models_asked: dict[str, str]
    constant: Constant | None
    comparisons: tuple[Comparison, ...]
    study_spreads: tuple[StudySpread, ...]


def run_summary(results: Results) -> Summary:
    """Of a plain run."""
    (task,) = results.runs
    run = task.scores.run
    over_seeds = [method for method in results.methods if len(method.seed_scores) > 1]
    return Summary(
        out=results.out,
        model=task.model,
        mock=results.mock,
        dataset=dataset_of(run),
        split=run.config.experiment.split,
        agent=run.config.experiment.agent.name,
        finished=results.finished,
        partial=results.partial,
        results=tuple(results.cells),
        spreads=tuple(Spread.of(method, results) for method in over_seeds),
        studies=tuple(results.studies),
        test_uses=run.config.test_uses,
        notes=results.notes,
        cost=results.cost,
        models_asked=models_asked(run),
        constant=task.test.constant,
        comparisons=tuple(map(Comparison.of, results.contrasts)),
        study_spreads=tuple(results.study_spreads),
    )
