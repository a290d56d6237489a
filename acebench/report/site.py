"""A leaderboard as a static site."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.report.charts.lines import gain_plots
from acebench.report.page.plain import Page, Section, scores_section
from acebench.report.tables import Column, Table, numbers, percent
from acebench.report.tables.suite import COST, OVERALL, cost_texts, overall_texts
from acebench.results.standings import Admitted, Place, Ranking, Standings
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


def write_site(site: Path, standings: Standings, entries: Sequence[Admitted]) -> None:
    title = f"{standings.suite} {standings.version} leaderboard"
    pages = {_address(each.file): _entry_page(each, title) for each in entries}
    pages["index.html"] = Page(title=title, lead=_LEAD, sections=list(_sections(standings)))
    with exporting():
        write_json(site / _DATA, standings)
        for address, page in pages.items():
            write_file(site / address, page.html())
    for path in site.glob("entries/*.html"):
        if f"entries/{path.name}" not in pages:
            path.unlink()


def ranking_table(ranking: Ranking, *, wide: bool) -> Table:
    """Only a `wide` one has the tasks and the costs."""
    tasks = ranking.tasks if wide else ()

    def row(place: Place) -> tuple[str, ...]:
        rank = f"{'=' * place.tied}{place.rank}. {_name(place)}"
        scores = (percent(place.scores[task]) for task in tasks)
        return rank, *overall_texts(place), *scores, *(cost_texts(place) if wide else ())

    return Table(
        name=f"ranking-{digest(dumps([ranking.setup, ranking.setting, ranking.feedback]))}",
        title=f"{ranking.setup['model']}, {ranking.setting}, feedback {ranking.feedback}",
        columns=(Column("entry", key=True), *OVERALL, *numbers(*tasks), *(COST if wide else ())),
        rows=tuple(map(row, ranking.places)),
        links=tuple(_address(place.file) for place in ranking.places),
    )


def _sections(standings: Standings) -> Iterator[Section]:
    by_setup = defaultdict(list)
    for ranking in standings.rankings:
        by_setup[dumps(ranking.setup)].append(ranking)
    for rankings in by_setup.values():
        places = [(_name(place), place) for each in rankings for place in each.places]
        yield Section(
            title=str(rankings[0].setup["model"]),
            facts=_facts(rankings[0].setup),
            tables=[ranking_table(each, wide=True) for each in rankings],
            plots=gain_plots(places),
        )
    if not by_setup:
        yield Section(title="No entry has been admitted")
    if standings.refused:
        yield Section(
            title=f"Refused: {counted(len(standings.refused), 'entry', 'entries')}",
            notes=[f"{each.file}: {' '.join(each.reasons)}" for each in standings.refused],
        )


def _entry_page(entry: Admitted, title: str) -> Page:
    sections = [Section(title="The submitter's notes", text=entry.notes)] if entry.notes else []
    sections.append(scores_section(entry.results.summary))
    if entry.unranked:
        sections.append(Section(title="Not ranked", notes=entry.unranked))
    cells = (cell for line in entry.rivals for part in line.parts.values() for cell in part.cells)
    code = {f"code of {cell.method}": cell.code for cell in cells}
    return Page(
        title=entry.name,
        lead=f"Admitted from {entry.file}.",
        links={title: "../index.html"},
        sections=[*sections, Section(title="Setup", facts=_facts(entry.setup | code))],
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


def _name(place: Place) -> str:
    return place.label if place.entry == place.label else f"{place.label} ({place.entry})"


def _address(file: str) -> str:
    """The digest keeps apart names that differ only in what an address cannot hold."""
    return (
        f"entries/{re.sub('[^a-z0-9]+', '-', Path(file).stem.lower())[:40]}-{digest(file)[:8]}.html"
    )
