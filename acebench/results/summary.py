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
    """`cost` is all that the folder has spent, on earlier cells too.

    `models_asked` maps each model name that a library asked for to the one that answered.
    `spreads`, `comparisons` and `study_spreads` use every seed in the folder.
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
