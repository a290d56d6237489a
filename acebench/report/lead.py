"""The sentences that open a report: what won, how surely, at what cost, and what went wrong."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import attrs

from acebench.report.names import cell_name, row_names
from acebench.report.tables import percent, points, spent
from acebench.results.cells import Result, RunScores
from acebench.results.marks import ablated, disqualifying
from acebench.results.methods import Spread, marks_of_any, mean_score, over_seeds
from acebench.results.notes import Note
from acebench.results.overall import Overall
from acebench.results.stats import MIN_SEEDS
from acebench.results.stops import stops
from acebench.results.suite import SuiteSummary
from acebench.results.summary import Summary
from acebench.text import counted

_LEVELS = {"label": "With labels", "verdict": "With verdicts", "none": "Without feedback"}
_VERDICTS = {
    "better": "That is clearly better",
    "worse": "That is clearly worse",
    "no clear difference": "There is no clear difference",
    "constant answer": "That is not clearly above always giving one answer",
    "repeated inputs": "That gain is not clear without the inputs that repeat",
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
    """Cells that ended early for one `reason`. A place is a sentence, a cell and a step."""

    places: list[tuple[str, str, int | None]]
    reason: str
    advice: str
    command: str


def headlines(run_scores: RunScores, summary: Summary) -> list[Headline]:
    """One for each feedback level, on the method that scored highest. Study arms do not count."""
    arms, rivals = ablated(run_scores.run.config), defaultdict(list)
    for rows in over_seeds(run_scores, run_scores.results):
        is_excluded = rows[0].cell in arms or disqualifying(marks_of_any(rows))
        if rows[0].feedback and not is_excluded:
            rivals[rows[0].feedback].append(rows)
    ranked = (sorted(rivals[k], key=mean_score, reverse=True) for k in _LEVELS if k in rivals)
    return [_headline(run_scores, summary, each) for each in ranked] or [Headline(text=_NO_SCORE)]


def suite_headlines(summary: SuiteSummary) -> list[Headline]:
    rivals = defaultdict(list)
    for row in summary.overall:
        if row.feedback and row.score is not None and not disqualifying(row.marks):
            rivals[row.model, row.setting, row.feedback].append(row)
    found = [Headline(text=_suite_text(summary, rows)) for rows in rivals.values()]
    return found or [Headline(text=_NO_SCORE)]


def warnings(summary: Summary) -> list[Note]:
    """The notes that belong before the numbers, less those that `endings` tells in full."""
    return [note for note in summary.notes if note.kind not in (*_SMALL_PRINT, *_ENDINGS)]


def small_print(summary: Summary) -> list[Note]:
    return [note for note in summary.notes if note.kind in _SMALL_PRINT]


def suite_warnings(summary: SuiteSummary) -> list[str]:
    tasks = summary.tasks.values()
    minor = tuple(note.text for task in tasks for note in task.notes if note not in warnings(task))
    return [text for text in summary.notes if not text.endswith(minor)]


def endings(run_scores: RunScores) -> list[Ending]:
    names, together = row_names(list(run_scores.results.values())), defaultdict(list)
    for stop in stops(run_scores):
        row = run_scores.results[stop.cell]
        name = cell_name(names[row.cell], row.feedback, row.seed)
        reason = stop.reason.replace(f"Cell {row.cell}", "It")
        place = f"{name} {stop.status} {stop.where}.", stop.cell, stop.step
        together[stop.status, reason, stop.command].append(place)
    # A cell that the run never reached has no reason of its own.
    for status, _, command in [key for key in together if not key[1]]:
        if same := next((k for k in together if k[1] and k[::2] == (status, command)), None):
            together[same] += together.pop((status, "", command))
    return [
        Ending(places=places, reason=reason, advice=_advice(status, command), command=command)
        for (status, reason, command), places in together.items()
    ]


def _advice(status: str, command: str) -> str:
    how = "run this again" if command else "repeat the call that began it, with out= this folder"
    if status == "failed":
        text = f"Fix the error, and {how}. An edited method starts afresh; other cells are kept."
    else:
        text = f"To go on, {how}. No finished call is paid for twice."
    is_capped = status != "failed" and ("--max-calls" in command or "--max-cost" in command)
    return text + " Raise the budget first, if it is spent." * is_capped


def _headline(run_scores: RunScores, summary: Summary, ranked: Sequence[list[Result]]) -> Headline:
    rows, names = ranked[0], row_names(summary.results)
    cells, name = tuple(row.cell for row in rows), names[rows[0].cell]
    spread = next((each for each in summary.spreads if each.cells == cells), None)
    found = spread or rows[0]
    baselines = [run_scores.results[b] for cell in cells if (b := run_scores.baseline(cell))]
    text = _opening(rows[0].feedback, name, mean_score(rows), len(ranked))
    if len(baselines) == len(rows):
        gain = spread.mean_gain if spread else rows[0].gain
        text += _against(mean_score(baselines), gain, found, len(rows))
    text += f" {'One seed of it' if spread else 'It'} cost {_cost_of(rows)}"
    text += f", and the baseline {_cost_of(baselines)}." if baselines else "."
    text += "".join(_runner_up(summary, rows, each, names) for each in ranked[1:2])
    return Headline(text=text, lost=list(_lost(rows, name)))


def _lost(rows: Sequence[Result], name: str) -> Iterator[tuple[str, str]]:
    losses = [(round(row.measures.lost), row) for row in rows if row.measures and row.measures.lost]
    for at, (count, row) in enumerate(losses):
        samples = f"{count:,}" if at else f"{count:,} of {name}'s samples"
        yield samples + f" in seed {row.seed}" * (len(rows) > 1), row.cell


def _opening(feedback: str | None, name: str, score: float | None, rivals: int) -> str:
    rank = f", the highest of {rivals} methods" * (rivals > 1)
    return f"{_LEVELS[str(feedback)]}, {name} scored {percent(score)}{rank}."


def _against(
    baseline: float, gain: float | None, found: Spread | Result | Overall, seeds: int
) -> str:
    text = f" The baseline scored {percent(baseline)}, so the gain is {points(gain)} points"
    if found.gain_interval:
        text += f" (95% interval {' to '.join(map(points, found.gain_interval))})"
    if not found.verdict:
        return f"{text}. A verdict needs {MIN_SEEDS} seeds."
    said = _VERDICTS[found.verdict_cause or found.verdict]
    if seeds >= MIN_SEEDS:
        return f"{text}. {said}, over {seeds} seeds."
    return f"{text}. {said} in this run, but a verdict on the method needs {MIN_SEEDS} seeds."


def _runner_up(
    summary: Summary, first: Sequence[Result], second: Sequence[Result], names: dict[str, str]
) -> str:
    if percent(mean_score(first)) == percent(mean_score(second)):
        return f" {names[second[0].cell]} had the same score."
    wanted = first[0].name, second[0].name, first[0].feedback
    pairs = (
        each for each in summary.comparisons if (each.first, each.second, each.feedback) == wanted
    )
    verdict = next((each.verdict for each in pairs), None)
    lead = {None: "", "better": ", clearly behind"}.get(verdict, ", not clearly behind")
    return f" Next came {names[second[0].cell]}, at {percent(mean_score(second))}{lead}."


def _cost_of(rows: Sequence[Result]) -> str:
    costs = [row.cost for row in rows]
    dollars = [each.dollars for each in costs if each.dollars is not None]
    return _cost(
        fmean(each.calls for each in costs),
        fmean(each.input_tokens + each.output_tokens for each in costs),
        fmean(dollars) if len(dollars) == len(costs) else None,
        sum(each.calls_without_usage for each in costs),
    )


def _cost(calls: float, tokens: float, dollars: float | None, without_usage: float) -> str:
    token_text, dollar_text = spent(tokens, dollars, without_usage)
    price = f" (${dollar_text})" if dollars else ""
    return f"{counted(round(calls), 'call')} and {token_text} tokens{price}"


def _suite_text(summary: SuiteSummary, rivals: Sequence[Overall]) -> str:
    best = max(rivals, key=lambda row: row.score or 0.0)
    text = _opening(best.feedback, best.label, best.score, len(rivals))
    if len({(row.model, row.setting) for row in summary.overall}) > 1:
        text = f"{best.model}, {best.setting}. {text}"
    if best.score is not None and best.gain is not None:
        text += _against(best.score - best.gain, best.gain, best, best.seeds)
    if len(best.gains) > 1:
        worst = min(best.gains, key=best.gains.__getitem__)
        text += f" Its weakest task was {worst}, at {points(best.gains[worst])}."
    cost = _cost(best.calls, best.tokens, best.dollars, best.calls_without_usage)
    return f"{text} One seed of it cost {cost}."
