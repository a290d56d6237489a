"""Several verified runs as one leaderboard: what `acebench compare` returns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from acebench.canonical import plain
from acebench.errors import UsageError
from acebench.results.cells import RunScores
from acebench.results.comparable import APPWORLD_TESTS, common_seeds, require_same_served, split_of
from acebench.results.comparisons import Comparison
from acebench.results.entries import Entry, listed, ranked
from acebench.results.gate import Gate
from acebench.results.summary import Summary, summary_of
from acebench.results.verdicts import Constant
from acebench.runlog.reader import Run

# A rule, the cell if there is one, and the reason, for each check that verify could not do.
Skipped = Collection[tuple[str, str | None, str]]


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
    """Several runs, verified and ranked.

    - `results`: an `Entry` for each method and feedback level of each run, best first within each
      ranking.
    - `comparisons`: each pair of entries within a ranking, against each other.
    - `ok`, `regressions`: whether later runs kept within the limits, and each way they did not.
    - `changes`: if there is a limit, each later entry against its match in the first run.
    - `constants`: by split, the best score that one fixed answer gets.
    - `averages`: AppWorld's mean of TGC and SGC over both of its test splits.
    - `outside`: the scores from elsewhere that were given. They are never ranked.
    - `notes`: what to know before trusting the numbers.
    - `dataset`, `agent`, `model`, `mock`, `seeds`: what the runs share.
    """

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
    comparisons: tuple[Comparison, ...]
    changes: tuple[Comparison, ...]
    constants: dict[str, Constant]

    def to_json(self) -> dict[str, Any]:
        """What `acebench compare --json` prints."""
        return dict(plain(self))


def compare_runs(
    runs: Sequence[Run],
    skipped: Mapping[str, Skipped],
    gate: Gate,
    outside: Mapping[str, float],
) -> Leaderboard:
    """`skipped` is keyed by each run's folder."""
    if not all(0 <= score <= 1 for score in outside.values()):
        raise UsageError("An outside score is a share from 0 to 1: write 78.3% as 0.783.")
    require_same_served(runs)
    scored_runs = [RunScores(run) for run in runs]
    names = [str(run.folder) for run in runs]
    seeds, everything = common_seeds(runs), []
    notes: list[str] = []
    for name, run_scores in zip(names, scored_runs, strict=True):
        unreplayed = {c: why for rule, c, why in skipped[name] if c and rule == "REPLAY-1"}
        own = list(listed(run_scores, seeds, unreplayed))
        notes += _unchecked_notes(name, skipped[name], {c for e in own for c in e.entry.cells})
        everything += own
    entries, comparisons = ranked(everything)
    changes, regressions = gate.check(everything, names)
    summaries = list(map(summary_of, scored_runs))
    notes += _warnings(summaries)
    if any(each.rank and each.seeds > len(seeds) for each in entries):
        notes.append(
            "The folders hold different seeds. A rank uses all of an entry's seeds, but a pair "
            "only those that both have, so the two can disagree. Run the same seeds in each."
        )
    if gate.has_limits and not regressions:
        notes.append(f"The gate passed: no regression from {names[0]}.")
    first = summaries[0]
    return Leaderboard(
        ok=not regressions,
        dataset=first.dataset,
        agent=first.agent,
        model=first.model,
        mock=first.mock,
        seeds=tuple(seeds),
        results=tuple(entries),
        averages=tuple(_averages(entries, names)),
        outside=dict(outside),
        regressions=tuple(regressions),
        notes=tuple(notes),
        comparisons=tuple(comparisons),
        changes=tuple(changes),
        constants={
            split_of(run): summary.constant
            for run, summary in zip(runs, summaries, strict=True)
            if summary.constant
        },
    )


def _unchecked_notes(run: str, skipped: Skipped, cells: Collection[str]) -> Iterator[str]:
    if rules := sorted({rule for rule, cell, _ in skipped if not cell or cell in cells}):
        yield f"{run}: {', '.join(rules)} could not be checked in full. `acebench verify` says why."


def _warnings(summaries: Sequence[Summary]) -> Iterator[str]:
    """Every note of every run. One that several runs share is given once."""
    runs = defaultdict(list)
    for summary in summaries:
        for note in summary.notes:
            if note.kind != "mock":
                runs[note.text].append(summary.out)
    return (f"{', '.join(folders)}: {text}" for text, folders in runs.items())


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
