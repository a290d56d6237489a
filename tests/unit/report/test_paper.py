"""P-values, and the table that a paper prints, from built records."""

import pytest
from scipy import stats as scipy_stats

import built
from acebench.report.exports import table_files
from acebench.report.tables import span
from acebench.report.tables.results import results_tables
from acebench.results import stats
from acebench.results.views import summary_of


@pytest.mark.parametrize("t", [0.3, 2.1, -4.0])
def test_a_p_value_is_students_where_the_interval_is(t):
    estimate = stats.Estimate(mean=t / 100, variance=1e-4, degrees=19, groups=20, by_seed=())
    p = stats.p_value(lambda alpha: stats.over_samples(estimate, alpha))
    assert p == pytest.approx(2 * scipy_stats.t.sf(abs(t), 19), rel=1e-4)


def test_holms_adjustment_keeps_the_order_and_stops_at_one():
    adjusted = stats.holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.9, "f": 0.6})
    assert adjusted == pytest.approx({"d": 0.03, "a": 0.05, "c": 0.12, "b": 0.12, "f": 1, "e": 1})


@pytest.fixture
def results():
    """`near` is just clear of the baseline's 20, and of `same`, when tested alone."""
    scores = {"far": [70, 72, 74], "near": 26, "same": 20, "twin": 20}
    return built.results(built.run("run", *(built.cells(*pair) for pair in scores.items())))


def test_the_main_table_marks_only_a_gain_that_survives_the_correction(results):
    far, near, *_ = summary_of(results).spreads
    assert near.verdict == "better" and near.p_value < 0.05 < near.p_adjusted
    assert (far.p_adjusted, near.p_adjusted) == pytest.approx((4 * far.p_value, 3 * near.p_value))
    files = table_files(results)
    main = files["tables/main.tex"]
    assert r"far & label & 3 & 72.0 \ensuremath{\pm} 2.0 & +52.0{*} & 0.00" in main
    assert rf"& +6.0 & {near.p_adjusted:.3f} &" in main and "adjusted for 4 comparisons" in main
    assert "p_adjusted" in files["seeds.csv"] and "p_adjusted" in files["comparisons.csv"]
    tables = [text for name, text in files.items() if name.startswith("tables/")]
    assert len(tables) == files["results.tex"].count(r"\begin{table")


def test_a_pair_whose_interval_leaves_out_zero_says_why_it_is_not_clear(results):
    pairs = next(table for table in results_tables(results) if table.name == "pairs")
    rows = {row[0]: row[-2:] for row in pairs.rows}
    interval, verdict = rows["near vs same"]
    assert interval.startswith("[+") and verdict == "not once corrected"
    assert (rows["far vs near"][1], rows["same vs twin"][1]) == ("better", "no clear difference")


def test_an_interval_that_holds_zero_does_not_look_as_if_it_left_it_out():
    assert [span((low, 0.4)) for low in (-1e-4, 0, 1e-4)] == [
        *["[0.0, +40.0]"] * 2,
        "[+0.0, +40.0]",
    ]
