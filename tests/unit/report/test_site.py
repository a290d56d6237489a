"""A leaderboard's boards and pages, from built records."""

from pathlib import Path

import attrs
import pytest

import built
from acebench.cli.terminal import print_standings
from acebench.report.site import ranking_table, write_site
from acebench.results.standings import Standings
from acebench.runlog.config import Component, ConstantAnswer
from acebench.submission.admission import _in_words


def standings(**entries):
    """Each entry is keywords of `built.run`."""
    admitted = []
    for name, each in entries.items():
        folder = built.suite(name, seeds=[0], each=each, a=[built.cells(name, 50, seeds=[0])])
        admitted.append(built.entry(built.results(folder)))
    return Standings(suite="built", version=1, admitted=admitted, refused=[])


def boards(board):
    tables = (ranking_table(board, d, r) for d in board.divisions for r in d.rankings)
    return {table.title.removesuffix(", online, feedback label"): table for table in tables}


def test_an_entry_with_no_embedder_meets_those_with_each_embedder():
    tables = boards(standings(none={}, small={"embedder": "s"}, large={"embedder": "l"}))
    assert {title: [row[0] for row in table.rows] for title, table in tables.items()} == {
        "m (embedder s)": ["=1. none", "=1. small", "baseline"],
        "m (embedder l)": ["=1. large", "=1. none", "baseline"],
    }


def test_boards_of_one_model_say_how_they_differ_in_the_terminal_too(capsys):
    def model(name, temperature):
        return {"model": Component(name=name, options={"temperature": temperature, "top_p": 1})}

    print_standings(standings(cold=model("m", 0), warm=model("m", 0.7), other=model("n", 0)))
    titles = [line for line in capsys.readouterr().out.splitlines() if "feedback label" in line]
    assert [title.partition(", online")[0] for title in titles] == [
        "m (model.temperature 0)",
        "m (model.temperature 0.7)",
        "n",
    ]


def test_the_front_page_has_each_tasks_constant():
    constant = ConstantAnswer(answer="yes", scores={f"{n:03}": 1 for n in range(37)})
    write_site(Path("site"), standings(a={"constants": {"test": constant}}), "built")
    by_task = Path("site/index.html").read_text().partition("By task")[2]
    assert "37.0%" in by_task.partition("constant")[2]


def test_the_baselines_row_is_the_median_of_the_entries_own():
    (table,) = boards(
        standings(a={"baseline": 30}, b={"baseline": 10}, c={"baseline": 20})
    ).values()
    assert table.rows[-1][:2] == ("baseline", "20.0%")
    assert "from 10.0% to 30.0%" in table.remarks[-1]


def test_under_a_licence_the_site_has_scores_and_no_text_or_pack():
    Path("mine.zip").write_text("a pack")
    board = standings(mine={})
    entry = attrs.evolve(board.admitted[0], path=Path("mine.zip"))
    board = attrs.evolve(board, admitted=[entry])
    write_site(Path("site"), board, "built")
    assert {path.name for path in Path("site/entries").glob("*/*")} >= {"a"}
    assert len(list(Path("site").rglob("*.zip"))) == 1

    write_site(Path("site"), attrs.evolve(board, licences=["Its licence forbids it."]), "built")
    (page,) = Path("site/entries").iterdir()
    assert "Its licence forbids it." in page.read_text() and "50.0%" in page.read_text()
    assert "What it learned" not in page.read_text() and "report.html" not in page.read_text()


@pytest.mark.parametrize(
    ("name", "entered", "wanted", "words"),
    [
        ("limit", None, 50, "it used all the samples, but the suite uses 50"),
        ("dataset.parts.a.limit", 4, None, "at most 4 samples, but the suite uses all of them"),
        ("warmup", True, False, "it ran with --warmup, but the suite runs with no --warmup"),
        ("dataset.rules", 7, None, "dataset.rules=7, but the suite runs with no dataset.rules"),
        ("dataset code", "1a2b", "3c4d", "another release of the dataset"),
    ],
)
def test_a_departure_from_the_suite_is_put_in_words(name, entered, wanted, words):
    assert words in _in_words(name, entered, wanted)
