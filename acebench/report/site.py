"""A leaderboard as a static site."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.report.charts.lines import gain_plots
from acebench.report.page.plain import Page, Section, scores_section
from acebench.report.tables import Column, Table, explained
from acebench.report.tables.methods import (
    beside_outcome,
    method_table,
    outcome,
    placed,
    task_scores,
)
from acebench.results.methods import MethodResult
from acebench.results.ranking import Ranking
from acebench.results.standings import Admitted, Division, Standings, setup_of
from acebench.results.views.suite import leaderboard_json
from acebench.runlog.files import exporting, write_file, write_json
from acebench.text import counted

_DATA = "leaderboard.json"
_LEAD = (
    "Every entry was replayed from its log, and ran the whole suite. Entries are in the order of "
    "their mean score over tasks. A rank is shared, and marked =, by those with no clear "
    "difference. Costs are for one seed. A replay cannot show that a model really gave the replies."
)


def require_free(site: Path) -> None:
    """Before the entries are checked, which takes long."""
    is_empty = site.is_dir() and all(path.name.startswith(".") for path in site.iterdir())
    if site.exists() and not is_empty and not (site / _DATA).is_file():
        raise UsageError(f"{site} is neither empty nor a leaderboard. Use another --out.")


def write_site(site: Path, standings: Standings) -> None:
    title = f"{standings.suite} {standings.version} leaderboard"
    pages = {_address(entry.file): _entry_page(entry, title) for entry in standings.admitted}
    pages["index.html"] = Page(title=title, lead=_LEAD, sections=list(_sections(standings)))
    with exporting():
        write_json(site / _DATA, leaderboard_json(standings))
        for address, page in pages.items():
            write_file(site / address, page.html())
    for path in site.glob("entries/*.html"):
        if f"entries/{path.name}" not in pages:
            path.unlink()


def ranking_table(
    standings: Standings, division: Division, ranking: Ranking, *, wide: bool
) -> Table:
    """Only a `wide` one has the tasks."""
    board = ranking.board
    methods = [place.method for place in ranking.places]
    entry = Column("entry", key=True)
    groups = [placed(ranking.places, lambda method: _name(standings, method), entry), outcome()]
    groups.append(beside_outcome(methods))
    if wide:
        groups.append(task_scores(board.tasks))
    about = [str(division.setup["model"]), board.setting, f"feedback {board.feedback}"]
    if judge := division.setup.get("judge"):
        about.append(f"judge {judge}")
    name = f"ranking-{digest(dumps([division.setup, board]))}"
    table = explained(method_table(name, ", ".join([*about, *board.conditions]), methods, groups))
    return attrs.evolve(table, links=tuple(_address(standings.entry_of(m).file) for m in methods))


def _sections(standings: Standings) -> Iterator[Section]:
    for division in standings.divisions:
        methods = [place.method for ranking in division.rankings for place in ranking.places]
        yield Section(
            title=str(division.setup["model"]),
            facts=_facts(division.setup),
            tables=[ranking_table(standings, division, r, wide=True) for r in division.rankings],
            plots=gain_plots([(_name(standings, method), method) for method in methods]),
        )
    if not standings.divisions:
        yield Section(title="No entry has been admitted")
    if standings.refused:
        yield Section(
            title=f"Refused: {counted(len(standings.refused), 'entry', 'entries')}",
            notes=[f"{each.file}: {' '.join(each.reasons)}" for each in standings.refused],
        )


def _entry_page(entry: Admitted, title: str) -> Page:
    sections = [Section(title="The submitter's notes", text=entry.notes)] if entry.notes else []
    sections.append(scores_section(entry.results))
    if entry.unranked:
        sections.append(Section(title="Not ranked", notes=entry.unranked))
    code = {f"code of {method.method}": method.first.cell.code for method in entry.rivals}
    return Page(
        title=entry.name,
        lead=f"Admitted from {entry.file}.",
        links={title: "../index.html"},
        sections=[*sections, Section(title="Setup", facts=_facts(setup_of([entry]) | code))],
    )


def _facts(setup: Mapping[str, Any]) -> dict[str, str]:
    """An option of the model or the agent goes on the line of its owner."""
    lines = defaultdict(list)
    for name, value in setup.items():
        owner, _, option = name.partition(".")
        text = value if isinstance(value, str) else dumps(value)
        if isinstance(value, dict) and not option:
            tasks = {each: [t for t in value if value[t] == each] for each in value.values()}
            text = "; ".join(f"{each} for {', '.join(names)}" for each, names in tasks.items())
        lines[owner].append(f"{option}={text}" if option else text)
    return {owner.capitalize(): "; ".join(texts) for owner, texts in lines.items()}


def _name(standings: Standings, method: MethodResult) -> str:
    entry = standings.entry_of(method).name
    return method.label if entry == method.label else f"{method.label} ({entry})"


def _address(file: str) -> str:
    """The digest keeps apart names that differ only in what an address cannot hold."""
    return (
        f"entries/{re.sub('[^a-z0-9]+', '-', Path(file).stem.lower())[:40]}-{digest(file)[:8]}.html"
    )
