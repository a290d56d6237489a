"""Tables with a row for each method or pair, for runs, suites, `compare` and leaderboards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import stdev

import attrs

from acebench.report.charts.axis import short
from acebench.report.names import method_name
from acebench.report.tables import (
    FEEDBACK,
    METHOD,
    VERDICT,
    Column,
    Table,
    mean_count,
    numbers,
    percent,
    points,
    span,
    spent,
    worded,
)
from acebench.results.contrasts import Contrast
from acebench.results.methods import MethodResult
from acebench.results.profile import Profile
from acebench.results.ranking import Place
from acebench.results.revision import IN_A_ROW
from acebench.results.stats import MIN_SEEDS
from acebench.results.summary import Results
from acebench.runlog.config import BASELINE
from acebench.text import counted, tagged

Naming = Callable[[MethodResult], str]
NO_VERDICT = f"needs {MIN_SEEDS} seeds"
_DIFFERENCE = (FEEDBACK, *numbers("difference", "95% interval"), VERDICT)
_MEANINGS = {
    "retention": "Retention is the change on retests of earlier periods: forgetting is negative.",
    "recovery": f"Recovery counts the changed samples met before {IN_A_ROW} in a row are right.",
    "steps": "Steps are the actions of an attempt at an interactive task.",
    "dollars": "Dollars are for one seed, without retests.",
    "tokens": "Tokens are for one seed, without retests.",
}


@attrs.frozen
class Columns:
    """Some columns, a method's texts in them, and any `remark` that explains them."""

    columns: tuple[Column, ...]
    texts: Callable[[MethodResult], Iterable[str]]
    remark: str = ""


def method_table(
    name: str,
    title: str,
    methods: Iterable[MethodResult],
    groups: Sequence[Columns],
    references: Mapping[str, Mapping[str, float]] | None = None,
) -> Table:
    """`references`, such as the constant, follow the baseline, with scores by a column's title."""
    columns = tuple(column for group in groups for column in group.columns)
    rows = []
    position = 0
    for method in methods:
        rows.append(tuple(text for group in groups for text in group.texts(method)))
        if method.method == BASELINE:
            position = len(rows)
    for reference, scores in (references or {}).items():
        texts = [percent(scores.get(c.title)) if c.numeric else "" for c in columns[1:]]
        if any(texts):
            rows.insert(position, (reference, *texts))
            position += 1
    remarks = tuple(group.remark for group in groups if group.remark)
    return Table(name=name, title=title, columns=columns, rows=tuple(rows), remarks=remarks)


def named(naming: Naming = method_name) -> Columns:
    return Columns((METHOD, FEEDBACK), lambda method: (naming(method), method.feedback or ""))


def placed(places: Sequence[Place], naming: Naming, column: Column = METHOD) -> Columns:
    """Each name after its rank. A rank that is shared is marked =."""
    names = {}
    for place in places:
        name = naming(place.method)
        if place.rank:
            name = f"{'=' if place.tied else ''}{place.rank}. {name}"
        elif place.unranked:
            name = f"unranked: {name}"
        names[place.method] = name
    return Columns((column,), lambda method: [names.get(method) or naming(method)])


def outcome(*, of_runs: bool = False) -> Columns:
    """With `of_runs`, under three seeds there is still a verdict, worded as one run's."""

    def texts(method: MethodResult) -> tuple[str, ...]:
        judgement = method.against_baseline if of_runs else method.judgement
        verdict = worded(judgement.verdict, judgement.cause, one_run=method.seeds < MIN_SEEDS)
        if not verdict and method.feedback and method.gain is not None:
            verdict = NO_VERDICT
        return percent(method.score), points(method.gain), span(judgement.interval), verdict

    return Columns((*numbers("score", "gain", "95% interval"), VERDICT), texts)


def beside_outcome(methods: Sequence[MethodResult]) -> Columns:
    """Retention, recovery and steps, each only if one of the `methods` has it, and the cost."""
    is_priced = all(method.cost.dollars for method in methods if not method.unfinished)

    def figures(method: MethodResult) -> dict[str, str]:
        profile = method.profile
        return {
            "retention": points(profile.retention),
            "recovery": _recovery(profile),
            "steps": "" if profile.steps is None else f"{profile.steps:,.1f}",
            "dollars" if is_priced else "tokens": brief_cost(method, is_priced),
        }

    shown = [title for title in _MEANINGS if any(figures(m).get(title) for m in methods)]
    meanings = [_MEANINGS[title] for title in shown]
    if any("(" in figures(method)["recovery"] for method in methods):
        meanings.insert(shown.index("recovery") + 1, "In brackets: seeds that never recovered.")
    return Columns(
        tuple(Column(title, numeric=True, aside=True) for title in shown),
        lambda method: [figures(method)[title] for title in shown],
        " ".join(meanings),
    )


def _recovery(profile: Profile) -> str:
    if profile.recovery is None:
        return "never" if profile.recovery_never else ""
    return tagged(f"{profile.recovery:,.1f}", str(profile.recovery_never or ""))


def brief_cost(method: MethodResult, is_priced: bool = False) -> str:
    """A part of the tasks must not look cheap beside all of them."""
    cost = method.cost
    if method.unfinished:
        return ""
    if cost.calls_without_usage and not cost.tokens:
        return "unknown"
    dollars = cost.dollars or 0
    text = f"{dollars:,.{2 if dollars >= 0.1 else 4}f}" if is_priced else short(cost.tokens)
    return f"{text}+" if cost.calls_without_usage else text


def verdict_over_seeds(method: MethodResult, verdict: str | None, cause: str | None) -> str:
    """Where the method has a single cell, the verdict may be that cell's."""
    return worded(verdict, cause, one_run=not method.has_seeds_enough) or NO_VERDICT


def by_task(
    tasks: Sequence[str], text: Callable[[MethodResult], str] = lambda m: percent(m.score)
) -> Columns:
    """Each has the `text` for the method on that task alone."""
    return Columns(
        numbers(*tasks), lambda m: [text(m.on(t)) if t in m.by_task else "" for t in tasks]
    )


def _cost(method: MethodResult) -> tuple[str, ...]:
    cost = method.cost
    return f"{cost.calls:,.0f}", *spent(cost.tokens, cost.dollars, cost.calls_without_usage)


def _seeds(method: MethodResult) -> list[str]:
    """At temperature 0, the baseline and controls have none."""
    finished = min(method.seeds, *(len(task.scored) for task in method.by_task.values()))
    return ["" if method.first.cell.seed is None else str(finished)]


MEAN = Columns(numbers("mean"), lambda method: [percent(method.score)])
SEEDS = Columns(numbers("seeds"), _seeds)
COST = Columns(numbers("calls", "tokens", "dollars"), _cost)


def mean_and_spread(method: MethodResult) -> str:
    """Such as `61.1 ± 2.3`, in percent."""
    if method.score is None:
        return ""
    scores = method.seed_scores
    spread = f" ± {100 * stdev(scores):.1f}" if len(scores) > 1 else ""
    return f"{100 * method.score:.1f}{spread}"


def main_table(title: str, methods: Sequence[MethodResult], results: Results) -> Table:
    """The headline as a paper would print it."""

    def texts(method: MethodResult) -> tuple[str, ...]:
        corrected = results.significance[method]
        mark = "*" if corrected.is_clear else "†" if method.judgement.is_doubted else ""
        p = "" if corrected.p_adjusted is None else f"{corrected.p_adjusted:.3f}"
        return mean_and_spread(method), points(method.gain) + mark, p.replace("0.000", "<0.001")

    tested = sum(corrected.p_value is not None for corrected in results.significance.values())
    remark = "Scores are in percent: the mean ± the standard deviation over seeds. "
    if tested:
        remark += (
            f"The gain is over the baseline, and p is adjusted for {counted(tested, 'comparison')} "
            "(Holm's method). * marks p < 0.05."
        )
    else:
        remark += f"A test of the gain needs {MIN_SEEDS} seeds."
    if causes := [m.judgement.cause for m in methods if m.judgement.is_doubted]:
        remark += (
            f" † marks a gain that does not count: {', '.join(map(str, dict.fromkeys(causes)))}."
        )
    figures = Columns(numbers("score", "gain", "p"), texts, remark)
    return method_table("main", title, methods, [named(), SEEDS, figures, beside_outcome(methods)])


def metrics_table(
    name: str, title: str, methods: Iterable[MethodResult], naming: Naming = method_name
) -> Table:
    """The datasets' own metrics, task by task. Over several tasks, their average follows."""
    scored = [method for method in methods if method.metrics and method.score is not None]
    by_task = scored[0].metrics if scored else {}
    titles = [metric for metrics in by_task.values() for metric in metrics]

    def texts(method: MethodResult) -> list[str]:
        return [percent(value) for task in method.metrics.values() for value in task.values()]

    groups = [named(naming), Columns(numbers(*titles), texts)]
    if scored and len(scored[0].tasks) > 1:
        title += f": {', then '.join(by_task)}"
    if len(by_task) > 1:
        groups.append(Columns(numbers("average"), lambda method: [percent(method.mean_metric)]))
    return method_table(name, title, scored, groups)


def repeats_table(methods: Iterable[MethodResult], naming: Naming = method_name) -> Table:
    def texts(method: MethodResult) -> tuple[str, ...]:
        measures = method.measures
        assert measures
        gains = points(measures.gain_on_repeats), points(measures.gain_on_fresh)
        return mean_count(measures.repeats), *gains

    return method_table(
        "repeats",
        "Inputs that the method had met before, and fresh ones",
        (method for method in methods if method.measures and method.measures.repeats),
        [named(naming), Columns(numbers("repeats", "gain on repeats", "gain on fresh"), texts)],
    )


def measures_table(methods: Iterable[MethodResult], naming: Naming = method_name) -> Table:
    def texts(method: MethodResult) -> tuple[str, ...]:
        measures = method.measures
        assert measures
        tokens = measures.extra_tokens_per_point
        return (
            percent(measures.last_third_score),
            mean_count(measures.won),
            mean_count(measures.lost),
            "" if tokens is None else f"{tokens:,.0f}",
            mean_count(measures.extra_rollouts_per_point),
        )

    def headroom(method: MethodResult) -> list[str]:
        return [percent(method.measures.headroom if method.measures else None)]

    measured = [method for method in methods if method.measures]
    figures = numbers("last third", "won", "lost", "tokens/point", "rollouts/point")
    groups = [named(naming), Columns(figures, texts)]
    remarks = []
    if any(method.first.run.scores.splits.periods for method in measured):
        groups.insert(1, Columns(numbers("headroom"), headroom))
        remarks.append("Headroom is the gain, as a share of what the baseline left to gain.")
    title = "Late score, samples won and lost, and the extra cost of a point gained"
    return attrs.evolve(method_table("measures", title, measured, groups), remarks=tuple(remarks))


def pairs_table(contrasts: Sequence[Contrast], title: str = "Method against method") -> Table:
    """Only the pairs that have a verdict."""
    shown = [pair for pair in contrasts if pair.judgement.verdict]
    folders = {method.folder for pair in contrasts for method in (pair.first, pair.second)}

    def side(method: MethodResult) -> str:
        return tagged(method.name, method.folder if len(folders) > 1 else None)

    remark = f"{counted(len(contrasts), 'comparison')} in all."
    if counts := sorted({pair.count for pair in shown} - {1}):
        remark += (
            f" Each verdict, but not its interval, is corrected for the "
            f"{' or '.join(map(str, counts))} made under the same conditions (Holm's method)."
        )
    return Table(
        name="pairs",
        title=title,
        columns=(Column("pair", key=True), *_DIFFERENCE),
        rows=tuple((f"{side(p.first)} vs {side(p.second)}", *_difference(p)) for p in shown),
        remarks=(remark,),
    )


def changes_table(changes: Sequence[Contrast]) -> Table:
    return Table(
        name="changes",
        title="The gate: each later run minus the first",
        columns=(METHOD, *_DIFFERENCE),
        rows=tuple((tagged(p.first.name, p.first.folder), *_difference(p)) for p in changes),
    )


def _difference(pair: Contrast) -> tuple[str, ...]:
    judgement = pair.judgement
    verdict = worded(judgement.verdict, judgement.cause) or NO_VERDICT
    return pair.first.feedback or "", points(judgement.gain), span(judgement.interval), verdict
