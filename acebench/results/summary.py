"""The results of a run, worked out from its log alone."""

from typing import Any

import attrs

from acebench.canonical import plain
from acebench.results.cells import Result as Result
from acebench.results.cells import RunScores, models_asked
from acebench.results.comparisons import Comparison
from acebench.results.methods import Spread, comparisons, spreads
from acebench.results.notes import Note, notes
from acebench.results.studies import StudyResult, StudySpread, study_result, study_spreads
from acebench.results.verdicts import Constant
from acebench.runlog.cost import Cost, total_cost
from acebench.runlog.reader import Run


@attrs.frozen(kw_only=True)
class Summary:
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
    - `partial`: whether it is unfinished, or a method lacks the level `label` or `none`.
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

    def to_json(self) -> dict[str, Any]:
        """What `acebench run --json` prints."""
        return dict(plain(self))


def dataset_of(run: Run) -> str:
    """As the user named it."""
    dataset = run.config.experiment.dataset
    return str(dataset.options.get("path")) if dataset.name == "files" else dataset.name


def summarise(run: Run) -> Summary:
    return summary_of(RunScores(run))


def summary_of(run_scores: RunScores, *, current_only: bool = False) -> Summary:
    """Every cell in the folder, or only those that the last command asked for."""
    config, experiment = run_scores.run.config, run_scores.run.config.experiment
    shown = set(config.current if current_only else run_scores.results)
    rows = tuple(row for row in run_scores.results.values() if row.cell in shown)
    live = [row for row in rows if "superseded" not in row.marks]
    finished = all(row.status in ("done", "not applicable") for row in live)
    cells = {row.cell for row in live}
    methods = spreads(run_scores, shown)
    return Summary(
        out=str(run_scores.run.folder),
        model=experiment.model.name,
        mock=experiment.model.name == "mock",
        dataset=dataset_of(run_scores.run),
        split=experiment.split,
        agent=experiment.agent.name,
        finished=finished,
        partial=not finished or any("partial" in row.marks for row in live),
        results=rows,
        spreads=methods,
        studies=tuple(
            study_result(run_scores, each)
            for each in config.studies
            if cells >= set(each.arms.values())
        ),
        test_uses=config.test_uses,
        notes=notes(run_scores, rows, methods),
        cost=total_cost([row.cost for row in run_scores.results.values()]),
        models_asked=models_asked(run_scores.run),
        constant=run_scores.judges["test"].constant,
        comparisons=tuple(comparisons(run_scores, shown)),
        study_spreads=tuple(study_spreads(run_scores, shown)),
    )
