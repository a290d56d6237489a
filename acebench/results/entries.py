"""A leaderboard's entries and their ranks. An entry is a method at one feedback level."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import attrs

from acebench.results.cells import Result, RunScores
from acebench.results.comparable import split_of
from acebench.results.comparisons import Comparison, Contender, comparison, every_pair
from acebench.results.marks import DISQUALIFYING, TUNED, Start, ablated, start_of
from acebench.results.measures import Measures
from acebench.results.methods import against_baseline, contender, marks_of_any, over_seeds
from acebench.results.stats import Interval, Verdict
from acebench.results.verdicts import Cause, Judge

_REVERSED: dict[Verdict | None, Verdict] = {"better": "worse", "worse": "better"}


@attrs.frozen(kw_only=True)
class Entry:
    """One run's method at one feedback level. Its figures are means over its `seeds`.

    - `rank`: its place among entries with the same `split`, `setting`, `feedback`, `window` and
      `start`. If it has none, `unranked` says why.
    - `against_first`: its verdict against the first of those, corrected for the number of pairs.
    - `score`, `lowest`, `highest`: the mean score, and the worst and best seed's.
    - `gain`, `gain_interval`, `verdict`: against its own run's baseline. With under three seeds,
      they speak only of these runs.
    - `calls`, `rollouts`, `tokens`, `dollars`: its cost. The last two leave out
      `calls_without_usage`.
    - `run`, `cells`: its run folder, and its cells there. The rest are as in a `Result`.
    """

    rank: int | None = None
    against_first: Verdict | None = None
    unranked: str | None = None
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
    seeds: int
    start: Start
    verdict_cause: Cause | None
    rollouts: float
    measures: Measures | None

    @property
    def board(self) -> tuple[str, str, str | None, int]:
        return self.split, self.setting, self.feedback, self.window


def ranking_key(entry: Entry) -> tuple[object, ...]:
    """Entries are ranked together if this is equal."""
    return *entry.board, entry.start, TUNED in entry.marks


@attrs.frozen
class Listed:
    """An entry, with the scores behind it."""

    entry: Entry
    contender: Contender
    judge: Judge


def listed(
    run_scores: RunScores, seeds: Collection[int], unreplayed: Mapping[str, str]
) -> Iterator[Listed]:
    """A run's entries. Each must have the `seeds`. `unreplayed` has verify's reasons, by cell."""
    for rows in over_seeds(run_scores, run_scores.results):
        entry = _entry(run_scores, rows)
        obstacles = {mark: DISQUALIFYING[mark] for mark in entry.marks if mark in DISQUALIFYING}
        obstacles |= _other_obstacles(run_scores, rows, seeds, unreplayed)
        entry = attrs.evolve(entry, marks=tuple(dict.fromkeys([*entry.marks, *obstacles])))
        if entry.feedback and obstacles:
            entry = attrs.evolve(entry, unranked=next(iter(obstacles.values())))
        yield Listed(entry, contender(run_scores, rows), run_scores.judges["test"])


def ranked(entries: Sequence[Listed]) -> tuple[list[Entry], list[Comparison]]:
    """Board by board, best first, and then the pairs within each board."""
    boards = defaultdict(list)
    for each in entries:
        boards[ranking_key(each.entry)].append(each)
    placed: list[Entry] = []
    comparisons: list[Comparison] = []
    for board in boards.values():
        board = list(_one_for_each_sweep(sorted(board, key=lambda each: -each.entry.score)))
        # Baselines and controls have no feedback level: they are what gains are measured from.
        rivals = [each for each in board if each.entry.feedback and not each.entry.unranked]
        pairs = every_pair(board[0].judge, [each.contender for each in rivals])
        for each in rivals:
            rank = 1 + sum(other.entry.score > each.entry.score + 1e-12 for other in rivals)
            judged = pairs.get((rivals[0].contender, each.contender))
            against = _REVERSED.get(judged.verdict, judged.verdict) if judged else None
            placed.append(attrs.evolve(each.entry, rank=rank, against_first=against))
        placed += (each.entry for each in board if each.entry.unranked or not each.entry.feedback)
        feedback = board[0].entry.feedback
        comparisons += (comparison(*each, feedback, len(pairs)) for each in pairs.items())
    return placed, comparisons


def _one_for_each_sweep(best_first: Sequence[Listed]) -> Iterator[Listed]:
    ranked_already = set()
    for each in best_first:
        entry = each.entry
        if TUNED in entry.marks and not entry.unranked:
            if (entry.run, entry.method) in ranked_already:
                entry = attrs.evolve(entry, unranked="only the best value of a sweep is ranked")
            ranked_already.add((entry.run, entry.method))
        yield attrs.evolve(each, entry=entry)


def _other_obstacles(
    run_scores: RunScores,
    rows: Sequence[Result],
    seeds: Collection[int],
    unreplayed: Mapping[str, str],
) -> dict[str, str]:
    """By mark, what else keeps an entry from a rank."""
    obstacles, logs, first = {}, run_scores.run.logs, rows[0]
    if reasons := [unreplayed[row.cell] for row in rows if row.cell in unreplayed]:
        obstacles["not replayed"] = reasons[0][0].lower() + reasons[0][1:].removesuffix(".")
    if first.cell in ablated(run_scores.run.config):
        obstacles["ablation"] = "it is an ablation, run to show what a part adds"
    # An earlier version's seeds count too, or a small edit would shed the unlucky ones.
    begun = {
        row.seed
        for row in run_scores.results.values()
        if logs[row.cell].records and (row.label, row.feedback) == (first.label, first.feedback)
    }
    missing = {*seeds, *begun} - {row.seed for row in rows}
    if first.feedback and missing:
        named = ", ".join(sorted(map(str, missing)))
        obstacles["other seeds"] = f"it has no finished cell for seed {named}"
    return obstacles


def _entry(run_scores: RunScores, rows: Sequence[Result]) -> Entry:
    first, cells = rows[0], [row.cell for row in rows]
    cell, means = run_scores.run.logs[first.cell].cell, [row.score or 0.0 for row in rows]
    judged = against_baseline(run_scores, rows)
    dollars = [row.cost.dollars for row in rows if row.cost.dollars is not None]
    return Entry(
        run=str(run_scores.run.folder),
        method=first.method,
        options=first.options,
        label=first.label,
        split=split_of(run_scores.run),
        setting=first.setting,
        feedback=first.feedback,
        window=cell.window,
        marks=marks_of_any(rows),
        cells=tuple(cells),
        n=first.n,
        score=fmean(means),
        lowest=min(means),
        highest=max(means),
        metrics={name: fmean(row.metrics[name] for row in rows) for name in first.metrics},
        gain=judged.gain,
        gain_interval=judged.interval,
        verdict=judged.verdict,
        calls=fmean(row.cost.calls for row in rows),
        calls_without_usage=fmean(row.cost.calls_without_usage for row in rows),
        tokens=fmean(row.cost.input_tokens + row.cost.output_tokens for row in rows),
        dollars=fmean(dollars) if len(dollars) == len(rows) else None,
        seeds=len(rows),
        start=start_of(cell),
        verdict_cause=judged.cause,
        rollouts=fmean(row.cost.rollouts for row in rows),
        measures=run_scores.measures(cells),
    )
