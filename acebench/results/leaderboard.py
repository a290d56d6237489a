"""Several verified runs as one leaderboard: what `acebench compare` returns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from acebench.canonical import plain
from acebench.errors import UsageError
from acebench.results.cells import RunScores
from acebench.results.comparable import APPWORLD_TESTS, require_same_served, seeds_of
from acebench.results.entries import Entry, ranked
from acebench.results.gate import Gate
from acebench.results.marks import opened_splits
from acebench.results.notes import opened_warning
from acebench.results.summary import summary_of
from acebench.runlog.reader import Run
from acebench.text import tagged


@attrs.frozen(kw_only=True)
class Average:
    """AppWorld's headline figure: the mean of TGC and SGC on both test splits."""

    runs: tuple[str, str]
    label: str
    setting: str
    feedback: str | None
    marks: tuple[str, ...]
    metrics: dict[str, float]
    average: float


@attrs.frozen(kw_only=True)
class Leaderboard:
    """`ok` unless a gate found `regressions`. `outside` figures are context, and never ranked."""

    ok: bool
    dataset: str
    agent: str
    model: str
    mock: bool
    seeds: tuple[int, ...]
    results: tuple[Entry, ...]
    averages: tuple[Average, ...]
    outside: dict[str, float]
    regressions: tuple[str, ...]
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        return dict(plain(self))


def compare_runs(
    runs: Sequence[Run],
    skipped: Mapping[str, Collection[tuple[str, str | None]]],
    gate: Gate,
    outside: Mapping[str, float],
) -> Leaderboard:
    """`skipped` has, by run, the rule and cell of each check that verify could not do."""
    if not all(0 <= score <= 1 for score in outside.values()):
        raise UsageError("An outside score is a share from 0 to 1: write 78.3% as 0.783.")
    require_same_served(runs)
    scored_runs = [RunScores(run) for run in runs]
    names = [str(run.folder) for run in runs]
    unreplayed = {
        name: {cell for rule, cell in skipped[name] if cell and rule == "REPLAY-1"}
        for name in names
    }
    entries = ranked(scored_runs, unreplayed)
    regressions = gate.regressions(entries, names)
    listed = {name: {cell for e in entries if e.run == name for cell in e.cells} for name in names}
    notes: list[str] = []
    for name in names:
        notes += _unchecked_notes(name, skipped[name], listed[name])
    for name, run in zip(names, runs, strict=True):
        notes += _cell_notes(run, listed[name])
    if gate.has_limits and not regressions:
        notes.append(f"The gate passed: no regression from {names[0]}.")
    first = summary_of(scored_runs[0])
    return Leaderboard(
        ok=not regressions,
        dataset=first.dataset,
        agent=first.agent,
        model=first.model,
        mock=first.mock,
        seeds=tuple(max(map(seeds_of, runs))),
        results=tuple(entries),
        averages=tuple(_averages(entries, names)),
        outside=dict(outside),
        regressions=tuple(regressions),
        notes=tuple(notes),
    )


def _unchecked_notes(
    run: str, skipped: Collection[tuple[str, str | None]], listed: Collection[str]
) -> Iterator[str]:
    if rules := sorted({rule for rule, cell in skipped if not cell or cell in listed}):
        yield f"{run}: {', '.join(rules)} could not be checked in full. `acebench verify` says why."


def _cell_notes(run: Run, listed: Collection[str]) -> Iterator[str]:
    affected = defaultdict(list)
    for cell in run.config.cells:
        if cell.id not in listed:
            continue
        name = tagged(cell.title, cell.feedback)
        if splits := opened_splits(run.logs[cell.id]):
            affected[opened_warning(splits)].append(name)
        for caveat in cell.caveats:
            affected[caveat].append(name)
    for text, names in affected.items():
        yield f"{run.folder}, {', '.join(dict.fromkeys(names))}: {text}"


def _averages(entries: Sequence[Entry], runs: Sequence[str]) -> list[Average]:
    """Entries of the same name on the two splits pair up, in the order that their runs came."""
    sides: defaultdict[object, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in sorted(entries, key=lambda entry: runs.index(entry.run)):
        if entry.metrics.keys() == {"TGC", "SGC"}:
            sides[entry.label, entry.setting, entry.feedback][entry.split].append(entry)
    found = []
    for side in sides.values():
        for pair in zip(*(side[split] for split in APPWORLD_TESTS), strict=False):
            figures = {
                f"{e.split} {name}": e.metrics[name] for e in pair for name in ("TGC", "SGC")
            }
            average = Average(
                runs=(pair[0].run, pair[1].run),
                label=pair[0].label,
                setting=pair[0].setting,
                feedback=pair[0].feedback,
                marks=tuple(dict.fromkeys(mark for each in pair for mark in each.marks)),
                metrics=figures,
                average=fmean(figures.values()),
            )
            found.append(average)
    return found
