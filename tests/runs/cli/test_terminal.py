import re
from pathlib import Path

import attrs
import click
import pytest
from rich.cells import cell_len

import built
import staged
from acebench.cli.terminal import print_results
from loopback import Raw


@pytest.fixture
def lines(capsys):
    def show(summary, **options):
        print_results(built.results(summary.out), Path(summary.out, "report.html"), **options)
        return capsys.readouterr().out.splitlines()

    return show


def squeezed(lines):
    return [" ".join(line.split()) for line in lines]


def test_the_table_has_score_gain_interval_verdict_errors_and_cost(lines):
    shown = squeezed(lines(staged.run(set={"dataset.group": 2})))
    assert shown[2:6] == [
        "Results of one run (MOCK MODEL)",
        "method feedback score gain 95% interval verdict errors",
        "baseline 50.0% 0",
        "staged label 85.0% +35.0 [-0.8, +70.8] no clear difference 0",
    ]
    assert "method feedback TGC SGC" in shown and "staged none 85.0% 80.0%" in shown
    assert any(re.fullmatch(r"staged label 40 [\d,]+ \d+ 0.00 20 20/20", line) for line in shown)
    assert any(line.startswith("total 100 ") for line in shown)
    assert shown[-1] == "Report: runs/a/report.html"


def test_a_regression_stands_out_with_and_without_colour(lines, monkeypatch):
    summary = staged.run(set={"staged.right": 2}, feedback=["label"])
    assert any(" WORSE " in line for line in lines(summary))
    monkeypatch.setattr(click.utils, "should_strip_ansi", lambda *_: False)
    assert any(
        click.style("WORSE in this run", fg="red", bold=True) in line for line in lines(summary)
    )


@pytest.mark.slow
def test_long_names_and_huge_numbers_fit_80_columns_whole(lines, monkeypatch):
    sweep = {"staged.tag": ["long " * 40, "幅" * 20], "staged.right": [0, 20]}
    options = {"dataset.size": 12, "dataset.group": 2, "staged.role": "a wordy role " * 4}
    summary = staged.run(
        sweep=sweep,
        set=options,
        seeds=[0, 1000],
        control=True,
        transfer="dev",
        feedback=["verdict"],
    )
    huge = {"calls": 1_234_567, "input_tokens": 98_765_432_101, "output_tokens": 7_654_321_012}
    cost = attrs.evolve(summary.cost, **huge, dollars=123456.78, calls_without_usage=1)
    monkeypatch.setattr("acebench.results.summary.Results.cost", cost)
    shown = lines(summary, detailed=True)
    assert max(map(cell_len, shown)) <= 80
    assert "1,234,567 98,765,432,101+ 7,654,321,012+ 123,456.78+" in " ".join(squeezed(shown))
    assert "Cost per phase, stage and role" in shown and "Spread across seeds" in shown


def test_a_long_option_is_clipped_and_the_marks_after_it_are_kept(lines):
    options = {"staged.tag": "x" * 5000, "probe.coverage": 0.5, "dataset.size": 2}
    text = " ".join(lines(staged.run(set=options, feedback=["none"], window=2)))
    assert len(text) < 3000 and "xxx window=2 probe.coverage=0.5" in " ".join(text.split())


def test_unknown_cost_is_not_shown_as_zero(lines, serve):
    choice = {"message": {"role": "assistant", "content": "fine"}, "finish_reason": "stop"}
    server = serve(lambda request: Raw(200, {"model": "m", "choices": [choice]}))
    summary = staged.run("baseline", model="m", base_url=server.url, set={"dataset.size": 2})
    assert "baseline 2 unknown unknown unknown 2" in squeezed(lines(summary))


def test_a_cell_that_cannot_run_is_shown_with_its_reason(lines):
    shown = squeezed(lines(staged.run("needy", set={"dataset.size": 2})))
    assert "needy none not applicable" in shown
    assert "Not applicable: needy needs label feedback." in shown


def test_foreign_text_cannot_act_on_the_terminal(lines, monkeypatch):
    summary = staged.hostile_run()
    monkeypatch.setattr(click, "style", lambda text, **_: text)
    monkeypatch.setattr(click.utils, "should_strip_ansi", lambda *_: False)
    text = "\n".join(lines(summary, detailed=True))
    assert not re.search("[\x1b\x07\u202e]", text)
    assert r"\x1b[2J" in text and "[bold]" in text
