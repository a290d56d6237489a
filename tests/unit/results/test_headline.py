"""A suite's headline: the figures beside the mean score, and how they fit a terminal."""

from types import SimpleNamespace

import attrs
import click
import pytest

import built
from acebench.cli.terminal import layout
from acebench.report.tables.results import results_tables
from acebench.results.methods import MethodResult
from acebench.results.profile import Profile, profile_of
from acebench.results.views import summary_of


def task(**figures):
    return SimpleNamespace(measures=Profile(**figures), scored=[SimpleNamespace(steps=None)])


def headline(out):
    return results_tables(built.results(out))[0]


def test_each_figure_is_the_mean_over_only_the_tasks_that_have_it():
    profile = profile_of(
        [
            task(),
            task(retention=-0.3, retest_first_gain=0.5),
            task(retention=-0.1, retest_first_gain=0.3, recovery=4, recovery_never=1),
            task(recovery=2, recovery_never=0),
        ]
    )
    assert attrs.astuple(profile) == (pytest.approx(-0.2), 0.4, 3, 1, None)
    assert profile_of([task(), task()]) == Profile()


def test_never_on_one_task_is_not_hidden_by_a_quick_recovery_on_another():
    profile = profile_of([task(recovery=1, recovery_never=0), task(recovery_never=3)])
    assert (profile.recovery, profile.recovery_never) == (None, 3)


def test_steps_are_those_of_environments_and_each_task_weighs_the_same():
    mine = [built.cells("mine", 50, seeds=[0])]
    built.suite("suite", seeds=[0], short=mine, long=mine, workspace=mine)
    assert headline("suite").header[-2:] == ("verdict", "tokens")
    built.act("suite/short", "mine", [1, 2, 3, 2])
    built.act("suite/long", "mine", [10])
    built.act("suite/workspace", "mine", [99], interface="")
    assert [row.steps for row in summary_of(built.results("suite")).overall] == [None, 6]
    table = headline("suite")
    assert (table.header[-3:], table.rows[1][-2]) == (("verdict", "steps", "tokens"), "6.0")


def test_a_method_that_lacks_a_task_has_its_cost_only_by_task():
    whole, part = built.cells("whole", 50, seeds=[0]), built.cells("part", 50, seeds=[0])
    built.suite("suite", seeds=[0], a=[whole, part], b=[whole])
    tables = {table.name: table for table in results_tables(built.results("suite"))}
    assert [row[-1] for row in tables["suite"].rows] == ["0", "0", ""]
    assert [row[0] for row in tables["cost"].rows] == ["baseline", "whole"]
    assert tables["tokens-1"].rows[-1] == ("part", "label", "0", "")


@pytest.mark.parametrize(("columns", "blocks"), [(200, 1), (100, 1), (80, 2)])
def test_the_headline_is_one_block_in_100_columns_and_two_in_80(monkeypatch, columns, blocks):
    methods = [built.cells("reasoningbank", [21, 50, 9], seeds=built.SEEDS)]
    built.suite("suite", a=methods)
    profile = Profile(retention=-0.125, recovery=12.5, recovery_never=1, steps=14.25)
    monkeypatch.setattr(MethodResult, "profile", profile)
    monkeypatch.setenv("COLUMNS", str(columns))
    lines = [click.unstyle(line) for line in layout(headline("suite"))]
    assert max(map(len, lines)) <= min(columns, 100)
    rows = [" ".join(line.split()) for line in lines if line.startswith("reasoningbank")]
    assert len(rows) == blocks
    assert "no clear difference" in rows[0] and "-12.5 12.5 (1) 14.2" in rows[-1]
