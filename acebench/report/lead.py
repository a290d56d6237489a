"""The sentences that open a report: what won, how surely, at what cost, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import attrs

from acebench.report.names import (
    cell_name,
    method_name,
    row_names,
    task_addresses,
    view,
    without_retests,
)
from acebench.report.tables import percent, points, spent
from acebench.results.eligibility import may_be_compared
from acebench.results.methods import MethodResult, SeedCost
from acebench.results.notes import Note
from acebench.results.ranking import Place, Ranking, same_score
from acebench.results.stats import MIN_SEEDS
from acebench.results.stops import RAISED, stops, with_more_budget
from acebench.results.summary import Results
from acebench.text import counted

_LEVELS = {"label": "With labels", "verdict": "With verdicts", "none": "Without feedback"}
_VERDICTS = {
    "better": "That is clearly better",
    "worse": "That is clearly worse",
    "no clear difference": "There is no clear difference",
    "constant answer": "That is not clearly above always giving one answer",
    "repeated inputs": "That gain is not clear without the inputs that repeat",
    "baseline failures": "That gain is not clear without the samples that failed or went unread",
    "head start": "That gain is not clear over the context that it began with",
    "own failures": "That is clearly worse, because of the samples on which it failed",
}
_SMALL_PRINT = ("few-seeds", "comparisons", "test-uses", "no-price", "models-asked")
_ENDINGS = ("unfinished", "failed")
_NO_SCORE = "No method has a valid score yet."


@attrs.frozen(kw_only=True)
class Headline:
    """`lost` has the leader's cells, each with words for how often the baseline did better."""

    text: str
    lost: Sequence[tuple[str, str]] = ()


@attrs.frozen(kw_only=True)
class Ending:
    """Cells that ended early for one `reason`. A place is a sentence, and any link to it."""

    places: list[tuple[str, str]]
    reason: str
    advice: str
    command: str


def headlines(results: Results) -> list[Headline]:
    """One for each ranking, on the method that scored highest."""
    rankings = [ranking for ranking in results.rankings if _contenders(ranking)]
    if results.is_plain:
        rankings.sort(key=lambda ranking: list(_LEVELS).index(str(ranking.board.feedback)))
    return [_headline(results, ranking) for ranking in rankings] or [Headline(text=_NO_SCORE)]


def warnings(results: Results) -> list[Note]:
    """The notes that belong before the numbers, less those that `endings` tells in full."""
    return [note for note in results.notes if note.kind not in (*_SMALL_PRINT, *_ENDINGS)]


def small_print(results: Results) -> list[Note]:
    return [note for note in results.notes if note.kind in _SMALL_PRINT]


def endings(results: Results) -> list[Ending]:
    """Over all its tasks, one for each reason and command."""
    together = defaultdict(list)
    addresses = {} if results.is_plain else task_addresses(results)
    for task, own in results.by_task.items():
        (run,) = own.runs
        names = row_names(list(run.scores.results.values()))
        for stop in stops(run.scores):
            row = run.scores.results[stop.cell]
            name = cell_name(names[row.cell], row.feedback, row.seed)
            text = f"{name if results.is_plain else f'{task}: {name}'} {stop.status} {stop.where}."
            link = addresses.get(task, "") + view(cell=stop.cell, step=stop.step)
            reason = stop.reason.replace(f"Cell {row.cell}", "It")
            place = text, "" if stop.step is None else link
            together[stop.status, reason, stop.command].append(place)
    # A cell that the run never reached has no reason of its own.
    for status, _, command in [key for key in together if not key[1]]:
        if same := next((k for k in together if k[1] and k[::2] == (status, command)), None):
            together[same] += together.pop((status, "", command))
    return [_ending(results, *key, places) for key, places in together.items()]


def _ending(
    results: Results, status: str, reason: str, command: str, places: list[tuple[str, str]]
) -> Ending:
    raised = with_more_budget(command, reason, results.cost)
    how = "run this" if command else "repeat the call that began it, with out= this folder"
    if status == "failed":
        advice = f"Fix the error, and {how}. An edited method starts afresh; other cells are kept."
        if results.suite:
            advice += " On a suite's test samples, it needs a new --out."
    else:
        advice = f"To go on, {how}. No finished call is paid for twice."
    if raised != command:
        advice += f" {RAISED}"
    return Ending(places=places, reason=reason, advice=advice, command=raised)


def _contenders(ranking: Ranking) -> list[Place]:
    """The ranked methods, and then those that only lack some of the folder's seeds."""
    return [place for place in ranking.places if may_be_compared(place.method, place.obstacles)]


def _headline(results: Results, ranking: Ranking) -> Headline:
    first, *others = _contenders(ranking)
    leader = first.method
    sentences = []
    if len({(method.model, method.setting) for method in results.methods}) > 1:
        sentences.append(f"{leader.model}, {leader.setting}.")
    sentences.append(_opening(ranking, leader))
    sentences += _against_baseline(leader)
    if weakest := leader.weakest_task:
        sentences.append(f"Its weakest task was {weakest}, at {points(leader.gains[weakest])}.")
    cost = f"{'One seed of it' if leader.seeds > 1 else 'It'} cost {_cost(leader.cost)}"
    if leader.baseline_cost:
        cost += f", and the baseline {_cost(leader.baseline_cost)}"
    sentences.append(f"{cost}{without_retests(leader)}.")
    sentences += _runners_up(ranking)
    for place in others:
        if place.unranked:
            name, score = method_name(place.method), percent(place.method.score)
            sentences.append(f"{name} scored {score}, but is not ranked: {place.unranked}.")
    return Headline(text=" ".join(sentences), lost=list(_lost(leader)) if results.is_plain else ())


def _opening(ranking: Ranking, leader: MethodResult) -> str:
    conditions = ", ".join([_LEVELS[str(leader.feedback)], *ranking.board.conditions])
    standing = ""
    if len(ranking.ranked) > 1:
        highest = "joint highest" if same_score(leader, ranking.ranked[1].method) else "highest"
        standing = f", the {highest} of {len(ranking.ranked)} methods"
    return f"{conditions}, {method_name(leader)} scored {percent(leader.score)}{standing}."


def _against_baseline(method: MethodResult) -> Iterator[str]:
    if method.score is None or method.gain is None:
        return
    judgement = method.against_baseline
    baseline = percent(abs(round(method.score - method.gain, 9)))
    gain = f"The baseline scored {baseline}, so the gain is {points(method.gain)} points"
    if judgement.interval:
        gain += f" (95% interval {' to '.join(map(points, judgement.interval))})"
    yield f"{gain}."
    if not judgement.verdict:
        yield f"A verdict needs {MIN_SEEDS} seeds."
        return
    verdict = _VERDICTS[judgement.cause or judgement.verdict]
    if method.seeds >= MIN_SEEDS:
        yield f"{verdict}, over {method.seeds} seeds."
    else:
        yield f"{verdict} in this run, but a verdict on the method needs {MIN_SEEDS} seeds."


def _runners_up(ranking: Ranking) -> Iterator[str]:
    if len(ranking.ranked) < 2:
        return
    leader, *rivals = (place.method for place in ranking.ranked)
    if equals := [method_name(rival) for rival in rivals if same_score(leader, rival)]:
        yield f"{' and '.join(equals)} had the same score."
        return
    pair = ranking.contrast(leader, rivals[0])
    verdict = pair.judgement.verdict if pair else None
    lead = {None: "", "better": ", clearly behind"}.get(verdict, ", not clearly behind")
    yield f"Next came {method_name(rivals[0])}, at {percent(rivals[0].score)}{lead}."


def _lost(method: MethodResult) -> Iterator[tuple[str, str]]:
    losses = [(row, row.measures.lost) for row in method.rows if row.measures and row.measures.lost]
    for position, (row, count) in enumerate(losses):
        text = f"{count:,.0f}"
        if position == 0:
            text += f" of {method_name(method)}'s samples"
        if method.seeds > 1:
            text += f" in seed {row.seed}"
        yield text, row.cell


def _cost(cost: SeedCost) -> str:
    tokens, dollars = spent(cost.tokens, cost.dollars, cost.calls_without_usage)
    price = f" (${dollars})" if cost.dollars else ""
    return f"{counted(round(cost.calls), 'call')} and {tokens} tokens{price}"
