"""The tables of `acebench compare`."""

from collections.abc import Iterator

import attrs

from acebench.report.tables import (
    Column,
    Table,
    about_constant,
    explained,
    methods,
    numbers,
    percent,
    spent,
)
from acebench.report.tables.methods import SEEDS, Columns, method_table, named, outcome, placed
from acebench.results.compared import Compared
from acebench.results.methods import MethodResult
from acebench.results.profile import Profile
from acebench.results.ranking import Ranking
from acebench.results.stats import MIN_SEEDS
from acebench.text import counted, tagged

# The label says these, or else the heading does.
_SHOWN_ELSEWHERE = ("mock", "probe", "window", "warm-up", "warm-started")


def compared_tables(compared: Compared) -> list[Table]:
    return [explained(table) for table in _tables(compared) if table.rows]


def _tables(compared: Compared) -> Iterator[Table]:
    places = {place.method: place for ranking in compared.rankings for place in ranking.places}

    def name(method: MethodResult) -> str:
        folders = " + ".join(dict.fromkeys(task.run.folder for task in method.by_task.values()))
        obstacles = places[method].obstacles if method in places else {}
        marks = dict.fromkeys([*method.marks, *obstacles])
        return tagged(method.label, folders, *(m for m in marks if m not in _SHOWN_ELSEWHERE))

    yield methods.changes_table(compared.changes)
    for ranking in sorted(compared.rankings, key=lambda ranking: ranking.board.feedback is None):
        yield _ranking_table(compared, ranking, name)
    yield methods.pairs_table(compared.contrasts)
    yield methods.repeats_table(places, name)
    yield methods.measures_table(places, name)
    title = "The range of scores over seeds, and the mean cost of a seed"
    figures = Columns(numbers("range", "rollouts", "tokens", "dollars"), _range_and_cost)
    yield method_table("cost", title, places, [named(name), figures])
    for tasks in dict.fromkeys(method.tasks for method in places):
        alike = [method for method in places if method.tasks == tasks]
        title = tagged("The dataset's own metrics", tasks[0] if len(tasks) == 1 else None)
        yield methods.metrics_table("metrics", title, alike, name)
    yield methods.metrics_table("averages", "AppWorld", compared.averages, name)
    yield Table(
        name="outside",
        title="Outside figures: context only, neither verified nor comparable",
        columns=(Column("source", key=True), *numbers("score")),
        rows=tuple((source, percent(score)) for source, score in compared.outside.items()),
    )


def _ranking_table(compared: Compared, ranking: Ranking, name: methods.Naming) -> Table:
    board = ranking.board
    rows = [place.method for place in ranking.places]
    if compared.folders[0].is_plain:
        what = f"{board.tasks[0]} split, {counted(rows[0].first.rows[0].n, 'sample')}"
    else:
        what = f"Mean over {counted(len(board.tasks), 'task')}"
    level = f"feedback {board.feedback}" if board.feedback else "no adaptation"
    title = ", ".join([what, board.setting, level, *board.conditions])

    remarks = list(_remarks(ranking))
    references = {}
    constant = compared.constants.get(board.tasks[0])
    if constant and len(board.tasks) == 1 and not board.feedback:
        references["constant"] = {"score": constant.score}
        remarks.append(about_constant(constant))
    groups = [placed(ranking.places, name), SEEDS, outcome(of_runs=True)]
    if len(board.tasks) > 1 or any(method.profile != Profile() for method in rows):
        groups.append(methods.beside_outcome(rows))
    table = method_table("ranking", title, rows, groups, references)
    return attrs.evolve(table, remarks=(*remarks, *table.remarks))


def _remarks(ranking: Ranking) -> Iterator[str]:
    if len(ranking.ranked) > 1 and min(place.method.seeds for place in ranking.ranked) < MIN_SEEDS:
        yield f"With fewer than {MIN_SEEDS} seeds, this ranks these runs and not the methods."
    elif any(place.tied for place in ranking.ranked):
        yield "A rank marked = is shared by those with no clear difference."
    for place in ranking.places:
        if place.unranked:
            yield f"Unranked: {tagged(place.method.label, place.method.folder)}: {place.unranked}."


def _range_and_cost(method: MethodResult) -> tuple[str, ...]:
    scores, cost = method.seed_scores, method.cost
    return (
        f"{100 * min(scores):.1f}-{100 * max(scores):.1f}",
        f"{cost.rollouts:,.0f}",
        *spent(cost.tokens, cost.dollars, cost.calls_without_usage),
    )
