"""The measures of a stream, for learners whose every score follows by hand from `learners.STREAM`.

The baseline gets only winter's 6 samples of topic c: 6 of 28. A learner misses the first sample of
each other topic (a, x, b), and gives the former label to the first after each change of x.
"""

import csv
from pathlib import Path

import pytest

import acebench
import built
import learners
from acebench.results.views.compare import Leaderboard
from loopback import Server


def run_all():
    server = Server(learners.reply)
    try:
        return learners.run(server, ["keeper", "last-ten", "stubborn"])
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def rows(shared_run):
    return {row.method: row for row in shared_run(run_all).results}


def by_period(row):
    return [(result.period, result.n, result.score, result.gain) for result in row.periods]


def test_a_learner_that_keeps_everything_revises_at_once_and_forgets_nothing(rows):
    assert by_period(rows["keeper"]) == [
        ("spring", 8, 6 / 8, 6 / 8),
        ("summer", 5, 4 / 5, 4 / 5),
        ("autumn", 5, 4 / 5, 4 / 5),
        ("winter", 10, 9 / 10, 3 / 10),
    ]
    measures = rows["keeper"].measures
    assert (measures.retention, measures.retention_verdict) == (0, "no clear difference")
    assert (measures.stale, measures.changed_samples) == (2 / 12, 12)
    assert (measures.changed_score, measures.unchanged_score) == (10 / 12, 13 / 16)
    assert (measures.changes, measures.recovery, measures.recovery_never) == (2, 1, 0)
    assert measures.headroom == pytest.approx((23 - 6) / (28 - 6))


def test_a_learner_that_keeps_the_last_ten_scores_as_well_but_forgets(rows, shared_run):
    """Winter's ten samples push out a and b, which have 8 retests. Winter's own is left out."""
    assert by_period(rows["last-ten"]) == by_period(rows["keeper"])
    measures = rows["last-ten"].measures
    assert (measures.retests, measures.retest_first_gain, measures.retention) == (8, 1, -1)
    assert measures.retention_verdict == "worse" and measures.retention_interval[1] < 0
    notes = [note.cells for note in shared_run(run_all).notes if note.kind == "forgetting"]
    assert notes == [(rows["last-ten"].cell,)]


def test_a_learner_that_never_revises_is_stale_and_never_recovers(rows):
    """It says blue for all 8 green samples, and is right again when x changes back."""
    assert [result.score for result in rows["stubborn"].periods] == [6 / 8, 0, 1 / 5, 1]
    measures = rows["stubborn"].measures
    assert (measures.stale, measures.changed_score, measures.retention) == (8 / 12, 4 / 12, 0)
    assert (measures.recovery, measures.recovery_never) == (None, 1)
    assert measures.headroom == pytest.approx((17 - 6) / (28 - 6))


def test_a_ranking_has_retention_and_recovery_beside_the_score(rows):
    entries = {entry.method: entry for entry in Leaderboard.of(built.unverified("run")).results}
    forgetful, stubborn = entries["last-ten"], entries["stubborn"]
    assert (forgetful.retention, forgetful.recovery, forgetful.steps) == (-1, 1, None)
    assert (stubborn.retention, stubborn.recovery, stubborn.recovery_never) == (0, None, 1)


def test_retests_are_no_part_of_the_price_of_a_gain(rows):
    def scored_tokens(row):
        stages = [stage for stage in row.cost.stages if stage.phase == "test"]
        return sum(stage.input_tokens + stage.output_tokens for stage in stages)

    extra = scored_tokens(rows["keeper"]) - scored_tokens(rows["baseline"])
    assert rows["keeper"].cost.calls == 28 + 2 * 9
    assert rows["keeper"].measures.extra_tokens_per_point == pytest.approx(extra / (1700 / 28))
    assert "It cost 28 calls" in Path("run/report.html").read_text()


def test_steps_come_in_the_order_of_the_stream(rows, cli):
    steps = [step for step in acebench.load("run").steps if step["method"] == "last-ten"]
    expected = ["test"] * 8 + ["retest"] * 6 + ["test"] * 10 + ["retest"] * 2 + ["test"] * 10
    assert [step["phase"] for step in steps] == [*expected, *["retest"] * (1 + 9)]
    assert next(step["step"] for step in steps if step["stale"]) == 15
    shown = cli("show", "run", "--cell=last-ten", "--step=38").output
    assert "(retest 1, at the end): score 0" in shown and "the state was frozen" in shown
    shown = cli("show", "run", "--cell=last-ten", "--step=15").output
    assert "Answer (the former label)" in shown and "before the rules changed" in shown


def test_the_terminal_and_the_files_have_the_measures(rows, cli):
    printed = [line.split() for line in cli("report", "run", "--figures=none").output.splitlines()]
    assert ["stubborn", "label", "81.2%", "33.3%", "66.7%", "never"] in printed
    assert ["keeper", "label", "summer", "5", "80.0%", "+80.0"] in printed
    assert "last-ten label +100.0 -100.0 [-100.0, -44.4] WORSE in this run" in map(
        " ".join, printed
    )
    with open("run/report/periods.csv") as file:
        assert len(list(csv.DictReader(file))) == 4 * 4
    assert acebench.load("run").results[2]["measures.retention_interval.low"] == -1
