"""The results of a run, worked out from its log alone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import attrs

from acebench.canonical import plain
from acebench.results.cells import Ledger
from acebench.results.cells import Result as Result
from acebench.results.notes import Note, notes
from acebench.results.studies import Finding, Spread, finding, spreads
from acebench.runlog.cost import Cost, StageCost, Tally
from acebench.runlog.reader import Run


@attrs.frozen(kw_only=True)
class Summary:
    """`cost` is all that the folder has spent, on earlier cells too."""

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
    studies: tuple[Finding, ...]
    test_uses: dict[str, int]
    notes: tuple[Note, ...]
    cost: Cost

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


def summarise(run: Run, *, current_only: bool = False) -> Summary:
    """Every cell in the folder, or only those that the last command asked for."""
    return summary_of(Ledger(run), current_only=current_only)


def summary_of(ledger: Ledger, *, current_only: bool = False) -> Summary:
    config, experiment = ledger.run.config, ledger.run.config.experiment
    shown = set(config.current if current_only else ledger.results)
    rows = tuple(row for row in ledger.results.values() if row.cell in shown)
    live = [row for row in rows if "superseded" not in row.marks]
    finished = all(row.status in ("done", "not applicable") for row in live)
    cells = {row.cell for row in live}
    dataset = experiment.dataset
    return Summary(
        out=str(ledger.run.folder),
        model=experiment.model.name,
        mock=experiment.model.name == "mock",
        dataset=str(dataset.options.get("path")) if dataset.name == "files" else dataset.name,
        split=experiment.split,
        agent=experiment.agent.name,
        finished=finished,
        partial=not finished or any("partial" in row.marks for row in live),
        results=rows,
        spreads=spreads(ledger, rows),
        studies=tuple(
            finding(ledger, each) for each in config.studies if cells >= set(each.arms.values())
        ),
        test_uses=config.test_uses,
        notes=notes(ledger, rows),
        cost=_total([row.cost for row in ledger.results.values()]),
    )


def _total(costs: Sequence[Cost]) -> Cost:
    stages: defaultdict[tuple[str, str, str], list[StageCost]] = defaultdict(list)
    for each in (stage for cost in costs for stage in cost.stages):
        stages[each.phase, each.stage, each.role].append(each)
    return Cost(
        adaptation_seconds=round(sum(cost.adaptation_seconds for cost in costs), 6),
        stages=tuple(
            StageCost(phase=phase, stage=stage, role=role, **_added(parts))
            for (phase, stage, role), parts in sorted(stages.items())
        ),
        **_added(costs),
    )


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
