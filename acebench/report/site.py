"""A leaderboard as a static site."""

import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from acebench.canonical import digest, dumps
from acebench.errors import UsageError
from acebench.report.charts.lines import cost_plots
from acebench.report.lead import headlines
from acebench.report.names import cell_name, task_addresses, view
from acebench.report.page import Back, run_page
from acebench.report.page.plain import Excerpt, Page, Section, scores_section
from acebench.report.tables import Column, Table, explained, percent, points
from acebench.report.tables.methods import (
    Columns,
    beside_outcome,
    by_task,
    method_table,
    outcome,
    placed,
)
from acebench.results.learned import final_texts
from acebench.results.methods import MethodResult
from acebench.results.ranking import Ranking
from acebench.results.standings import Admitted, Division, Standings, pack_name, setup_of
from acebench.results.views.suite import leaderboard_json
from acebench.runlog.files import exporting, write_file, write_json
from acebench.text import counted, tagged

_EXCERPT_CHARS = 4000
_ABOUT_EXCERPTS = (
    "The text is what the method saved at the end, or else its last context. The score and the "
    "gain are over all seeds."
)
_DATA = "leaderboard.json"
_LEAD = (
    "Every entry was replayed from its log, and ran the whole suite. Entries are in the order of "
    "their mean score over tasks. A rank is shared, and marked =, by those with no clear "
    "difference. A replay cannot show that a model really gave the replies."
)


def require_free(site: Path) -> None:
    """Before the entries are checked, which takes long."""
    is_empty = site.is_dir() and all(path.name.startswith(".") for path in site.iterdir())
    if site.exists() and not is_empty and not (site / _DATA).is_file():
        raise UsageError(f"{site} is neither empty nor a leaderboard. Use another --out.")


def write_site(site: Path, standings: Standings, suite: str) -> None:
    """`suite` is what `--suite` takes. An entry has a page, and a folder of the same name."""
    title = f"{standings.suite} {standings.version} leaderboard"
    index = Page(title=title, lead=_LEAD, sections=list(_sections(standings)))
    with exporting():
        write_json(site / _DATA, leaderboard_json(standings))
        for former in site.glob("entries/*-????????.html"):
            shutil.rmtree(former.with_suffix(""), ignore_errors=True)
            former.unlink()
        for entry in standings.admitted:
            page = _entry_page(entry, title, standings.licences, suite)
            write_file(site / _address(entry), page.html())
            if not standings.licences:
                _write_run(site / "entries" / _stem(entry), entry)
        write_file(site / "index.html", index.html())


def ranking_table(standings: Standings, division: Division, ranking: Ranking) -> Table:
    board = ranking.board
    about = [_title(division), board.setting, f"feedback {board.feedback}"]
    methods = _rows(standings, ranking)
    groups = [outcome(), beside_outcome(methods)]
    table = _entries_table(standings, ranking, ", ".join([*about, *board.conditions]), groups)
    scores = [percent(baseline.score) for baseline in standings.baselines(ranking)]
    remarks = list(table.remarks)
    if scores[0] != scores[-1]:
        remarks.append(
            f"Each gain is over the entry's own baseline. Those scored from {scores[0]} to "
            f"{scores[-1]}, and the row has the median one."
        )
    name = f"ranking-{digest(dumps([division.setup, board]))}"
    return explained(attrs.evolve(table, name=name, remarks=tuple(remarks)))


def _title(division: Division) -> str:
    """The model, with any judge, and with whatever sets it apart from that model's other boards."""
    setup = division.setup
    names = dict.fromkeys([*setup.keys() & {"judge"}, *division.differs])
    terms = (f"{name} {_text(setup.get(name, 'not set')):.60}" for name in names)
    return tagged(str(setup["model"]), *terms)


def _rows(standings: Standings, ranking: Ranking) -> list[MethodResult]:
    return [*(place.method for place in ranking.places), standings.baseline(ranking)]


def _entries_table(
    standings: Standings, ranking: Ranking, title: str, groups: Sequence[Columns]
) -> Table:
    """The constants get a last row, if the tasks have columns."""
    methods = _rows(standings, ranking)
    names = placed(ranking.places, lambda m: _name(standings, m), Column("entry", key=True))
    constants = standings.entry_of(methods[0]).results.constants
    references = {"constant": {task: constant.score for task, constant in constants.items()}}
    table = method_table("", title, methods, [names, *groups], references)
    links = [_address(standings.entry_of(m)) if m.feedback else "" for m in methods]
    links += [""] * (len(table.rows) - len(links))
    return attrs.evolve(table, links=tuple(links))


def _sections(standings: Standings) -> Iterator[Section]:
    for division in standings.divisions:
        tables = []
        for ranking in division.rankings:
            table = ranking_table(standings, division, ranking)
            tasks = _entries_table(standings, ranking, "By task", [by_task(ranking.board.tasks)])
            tables += [table, attrs.evolve(tasks, name=f"{table.name}-tasks")]
        methods = [method for r in division.rankings for method in _rows(standings, r)]
        yield Section(
            title=_title(division),
            facts=_facts(division.setup),
            tables=tables,
            plots=cost_plots({method: _name(standings, method) for method in methods}, "score"),
        )
    if not standings.divisions:
        yield Section(title="No entry has been admitted")
    if standings.refused:
        yield Section(
            title=f"Refused: {counted(len(standings.refused), 'entry', 'entries')}",
            notes=[f"{each.file}: {' '.join(each.reasons)}" for each in standings.refused],
        )


def _write_run(folder: Path, entry: Admitted) -> None:
    """The pages are made here: nothing that the entry brought is served, except inside its zip."""
    for task, address in task_addresses(entry.results).items():
        back = Back(task=task, title=entry.name, address=f"../../{_stem(entry)}.html")
        write_file(folder / address, run_page(entry.results.by_task[task], back))
    if entry.path.is_file():
        write_file(folder / pack_name(entry.file), entry.path.read_bytes())


def _entry_page(entry: Admitted, title: str, licences: Sequence[str], suite: str) -> Page:
    """Under `licences`, even the notes are left out, since they may quote an answer."""
    results = entry.results
    links = {task: f"{_stem(entry)}/{address}" for task, address in task_addresses(results).items()}
    sections = [Section(title="The submitter's notes", text=entry.notes)] if entry.notes else []
    if licences:
        links = {}
        sections.append(Section(title="Its texts and its pack are not published", notes=licences))
    else:
        sections += [_learned_section(method, links) for method in entry.rivals]
    if not licences and entry.path.is_file():
        sections.append(_pack_section(entry, suite))
    if entry.unranked:
        sections.append(Section(title="Not ranked", notes=entry.unranked))
    details = scores_section(results, () if licences else results.notes)
    headline = [table for table in details.tables if table.name.startswith("suite")]
    others = [table for table in details.tables if table not in headline]
    code = {f"code of {method.method}": method.first.cell.code for method in entry.rivals}
    return Page(
        title=entry.name,
        lead=f"Admitted from {entry.file}.",
        links={f"\N{LEFTWARDS ARROW} {title}": "../index.html"} | links,
        headlines=headlines(results),
        sections=[
            Section(title="Scores", tables=headline),
            *sections,
            attrs.evolve(details, title="Details", tables=others),
            Section(title="Setup", facts=_facts(setup_of([entry]) | code)),
        ],
    )


def _learned_section(method: MethodResult, links: Mapping[str, str]) -> Section:
    excerpts = []
    for name, task in method.by_task.items():
        run, row = task.run.scores.run, task.rows[0]
        texts = final_texts(run, run.logs[row.cell], with_state=False)
        text = "\n\n".join(f"{n}:\n{t}" if len(texts) > 1 else t for n, t in texts.items())
        if len(text) > _EXCERPT_CHARS:
            text = f"{text[:_EXCERPT_CHARS]}\n[{len(text) - _EXCERPT_CHARS:,} more characters]"
        title = f"{name}: {percent(task.score)}, gain {points(task.gain)}"
        views = {
            "All that it learned": view(cell=row.cell, final=0),
            "Its steps": view(cell=row.cell, step=1),
            "Where the baseline did better": view(cell=row.cell, show="lost", phase="test"),
        }
        excerpt = Excerpt(
            title=tagged(title, "its weakest task" if name == method.weakest_task else None),
            text=text or "(nothing)",
            links={words: links[name] + address for words, address in views.items()},
        )
        excerpts.append(excerpt)
    name = cell_name(method.name, method.feedback, method.first.rows[0].seed)
    return Section(title=f"What it learned: {name}", remark=_ABOUT_EXCERPTS, excerpts=excerpts)


def _pack_section(entry: Admitted, suite: str) -> Section:
    name = pack_name(entry.file)
    words = ["acebench", "verify", name, "--strict", "--suite", suite]
    remark = "It holds every prompt, reply and label."
    if entry.has_code:
        words.append("--trust-code")
        remark += " --trust-code runs the submitter's code, in the sandbox."
    size = f"{entry.path.stat().st_size / 1e6:.1f} MB"
    return Section(
        title="The pack, and the command that verifies it",
        links={f"{name} ({size})": f"{_stem(entry)}/{name}"},
        text=shlex.join(words),
        remark=remark,
    )


def _facts(setup: Mapping[str, Any]) -> dict[str, str]:
    """An option of the model or the agent goes on the line of its owner."""
    lines = defaultdict(list)
    for name, value in setup.items():
        owner, _, option = name.partition(".")
        lines[owner].append(f"{option}={_text(value)}" if option else _by_task(value))
    return {owner.capitalize(): "; ".join(texts) for owner, texts in lines.items()}


def _by_task(value: Any) -> str:
    if not isinstance(value, dict):
        return _text(value)
    tasks = defaultdict(list)
    for task, own in value.items():
        tasks[_text(own)].append(task)
    return "; ".join(f"{text} for {', '.join(names)}" for text, names in tasks.items())


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _name(standings: Standings, method: MethodResult) -> str:
    entry = standings.entry_of(method).name
    is_plain = entry == method.label or not method.feedback
    return method.name if is_plain else f"{method.name} ({entry})"


def _stem(entry: Admitted) -> str:
    return pack_name(entry.file).removesuffix(".zip")


def _address(entry: Admitted) -> str:
    return f"entries/{_stem(entry)}.html"
