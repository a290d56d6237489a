"""Curves, sweeps and the command that goes on, from built records."""

import pytest

import built
from acebench.report.charts.lines import plots
from acebench.report.tables.results import results_tables
from acebench.results.stops import with_more_budget
from acebench.runlog.config import Study
from acebench.runlog.cost import Cost


def test_a_method_with_other_seeds_is_drawn_beside_the_baseline_on_its_own_seeds():
    results = built.results(built.run("run", built.cells("a", 50), built.cells("b", 60, seeds=[0])))
    curves = [plot for plot in plots(results.runs[0].scores) if plot.topic == "learning"]
    assert [(plot.name, [series.name for series in plot.series]) for plot in curves] == [
        ("learning-label", ["baseline", "a"]),
        ("learning-label-seed-0", ["baseline", "b"]),
    ]
    assert [bool(plot.series[0].band) for plot in curves] == [True, False]
    assert results_tables(results)[0].rows[-1][3:] == ("60.0%", "+40.0", "", "needs 3 seeds")


def test_a_sweep_has_one_row_for_each_value_over_its_seeds():
    low, high = (built.cells("a", right, options={"k": k}) for k, right in ((1, 21), (2, 80)))
    arms = ({"1": one, "2": other} for one, other in zip(low, high, strict=True))
    studies = [Study(kind="sweep", name="a.k", arms=by_value) for by_value in arms]
    tables = results_tables(built.results(built.run("run", low, high, studies=studies)))
    sweep = next(table for table in tables if table.name == "sweep")
    assert [(row[0], row[2], row[-1]) for row in sweep.rows] == [
        ("a.k=1", "3", "no clear difference"),
        ("a.k=2", "3", "better"),
    ]
    assert sweep.remarks == ("a.k (label): the gain holds only at 2.",)


@pytest.mark.parametrize(
    ("flags", "reason", "spent", "raised"),
    [
        (" --max-calls 30", "of 30 calls is spent (--max-calls).", 30, " --max-calls 60"),
        (" --max-calls 30", "of 30 calls is spent (--max-calls).", 100, " --max-calls 120"),
        ("", "of $0.5 is spent (--max-cost).", 0.52, " --max-cost 1"),  # from a config file
        (" --max-cost 2.0", "is not the reason.", 0, " --max-cost 2.0"),
    ],
)
def test_the_command_that_goes_on_has_a_limit_above_what_is_spent(flags, reason, spent, raised):
    cost = Cost(calls=int(spent), dollars=spent)
    assert with_more_budget(f"run{flags}", f"The budget {reason}", cost) == f"run{raised}"
