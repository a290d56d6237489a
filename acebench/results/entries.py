"""A leaderboard's entries and their ranks. An entry is a method at one feedback level."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from acebench.results.cells import Result, RunScores
from acebench.results.comparable import seeds_of, split_of
from acebench.results.marks import TAINTS
from acebench.results.stats import Interval, Verdict, paired_gain, verdict
from acebench.results.studies import over_seeds

# With one of these marks, a score is no measure of the method.
_DISQUALIFYING = {"probe", *TAINTS}


@attrs.frozen(kw_only=True)
class Entry:
    """Figures are means over seeds. Tokens and dollars leave out `calls_without_usage`.

    `rank` is among the entries of the same split, setting, feedback and window, and
    `against_first` is the paired verdict against the first of them.
    """

    rank: int | None = None
    against_first: Verdict | None = None
    run: str
    method: str
    options: dict[str, Any]
    label: str
    split: str
    setting: str
    feedback: str | None
    window: int
    marks: tuple[str, ...]
    cells: tuple[str, ...]
    n: int
    score: float
    lowest: float
    highest: float
    metrics: dict[str, float]
    gain: float | None
    gain_interval: Interval | None
    verdict: Verdict | None
    calls: float
    calls_without_usage: float
    tokens: float
    dollars: float | None

    @property
    def board(self) -> tuple[str, str, str | None, int]:
        return self.split, self.setting, self.feedback, self.window

    @property
    def disqualified_by(self) -> set[str]:
        return _DISQUALIFYING & set(self.marks)


def ranked(
    scored_runs: Sequence[RunScores], unreplayed: Mapping[str, Collection[str]]
) -> list[Entry]:
    """Board by board, best first. `unreplayed` has, by run, the cells that verify passed over."""
    boards: defaultdict[object, list[tuple[Entry, dict[str, float]]]] = defaultdict(list)
    groups = {split_of(run_scores.run): run_scores.groups["test"] for run_scores in scored_runs}
    for run_scores in scored_runs:
        for rows in _rows_of_entries(run_scores):
            entry, scores = _entry(run_scores, rows, unreplayed[str(run_scores.run.folder)])
            boards[entry.board].append((entry, scores))
    entries: list[Entry] = []
    for board in boards.values():
        board.sort(key=lambda pair: -pair[0].score)
        rivals = [pair for pair in board if _competes(pair[0])]
        for entry, scores in rivals:
            rank = 1 + sum(other.score > entry.score + 1e-12 for other, _ in rivals)
            _, interval = paired_gain(scores, rivals[0][1], groups[entry.split])
            against = None if entry is rivals[0][0] else verdict(interval)
            entries.append(attrs.evolve(entry, rank=rank, against_first=against))
        entries += (entry for entry, _ in board if not _competes(entry))
    return entries


def _competes(entry: Entry) -> bool:
    """Baselines and controls have no feedback level: they are what gains are measured from."""
    return (
        entry.feedback is not None
        and not entry.disqualified_by
        and "other seeds" not in entry.marks
    )


def _rows_of_entries(run_scores: RunScores) -> Iterator[list[Result]]:
    seeds = seeds_of(run_scores.run)
    for rows in over_seeds(run_scores, run_scores.results.values()):
        shared = [row for row in rows if row.seed in seeds]
        yield shared if shared and len(shared) == len(seeds) else rows


def _entry(
    run_scores: RunScores, rows: Sequence[Result], unreplayed: Collection[str]
) -> tuple[Entry, dict[str, float]]:
    first, cells = rows[0], [row.cell for row in rows]
    scores, means = _mean_over_seeds(run_scores, cells), [row.score or 0.0 for row in rows]
    gain, interval = None, None
    if baseline := _mean_over_seeds(run_scores, [run_scores.baseline(cell) for cell in cells]):
        gain, interval = paired_gain(scores, baseline, run_scores.groups["test"])
    marks = [mark for row in rows for mark in row.marks]
    if any(cell in unreplayed for cell in cells):
        marks.append("not replayed")
    if first.feedback and {row.seed for row in rows} != set(seeds_of(run_scores.run)):
        marks.append("other seeds")
    dollars = [row.cost.dollars for row in rows if row.cost.dollars is not None]
    entry = Entry(
        run=str(run_scores.run.folder),
        method=first.method,
        options=first.options,
        label=first.label,
        split=split_of(run_scores.run),
        setting=first.setting,
        feedback=first.feedback,
        window=run_scores.run.logs[first.cell].cell.window,
        marks=tuple(dict.fromkeys(marks)),
        cells=tuple(cells),
        n=first.n,
        score=fmean(means),
        lowest=min(means),
        highest=max(means),
        metrics={name: fmean(row.metrics[name] for row in rows) for name in first.metrics},
        gain=gain,
        gain_interval=interval,
        verdict=verdict(interval) if interval else None,
        calls=fmean(row.cost.calls for row in rows),
        calls_without_usage=fmean(row.cost.calls_without_usage for row in rows),
        tokens=fmean(row.cost.input_tokens + row.cost.output_tokens for row in rows),
        dollars=fmean(dollars) if len(dollars) == len(rows) else None,
    )
    return entry, scores


def _mean_over_seeds(run_scores: RunScores, cells: Sequence[str | None]) -> dict[str, float]:
    """Seeds share their samples, so they make one score a sample, and never more samples."""
    seeds = [run_scores.scores(cell) for cell in cells]
    return {task: fmean(each[task] for each in seeds) for task in seeds[0]} if all(seeds) else {}
