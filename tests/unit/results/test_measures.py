"""Recovery, retention, the constant and repeats, on scores that are given."""

import runpy
from types import SimpleNamespace

import pytest

import acebench
import built
from acebench.contracts import ToolCall
from acebench.report.rows import csv_rows, flat_rows
from acebench.report.tables.results import results_tables
from acebench.results.calls import LoggedCall, turns
from acebench.results.retention import Retested, retention
from acebench.results.revision import Answers, revision
from acebench.results.run_scores import RunScores
from acebench.results.splits import StoredSplits
from acebench.results.verdicts import Matched, PairedTest, Scores, judge_together
from acebench.runlog.config import Cell, ConstantAnswer, SplitInfo
from acebench.runlog.records import Exchange, Reply
from manual import ROOT


def sample(n, label="new", period=None, was=None, text=None):
    task = acebench.Task(id=str(n), input=text or str(n))
    return acebench.Sample(
        task=task, label=label, period=period, hidden={"was": was} if was else {}
    )


def answers(*periods):
    """Each period is a former label and a text of 0s and 1s, such as ("old", "0111").

    The server spoilt a sample that is marked s.
    """
    rows = [(str(at), was, mark) for at, (was, marks) in enumerate(periods) for mark in marks]
    samples = [sample(n, period=period, was=was) for n, (period, was, _) in enumerate(rows)]
    scores = {str(n): float(mark == "1") for n, (_, _, mark) in enumerate(rows)}
    settled = [str(n) for n, (_, _, mark) in enumerate(rows) if mark == "s"]
    return Answers(samples=samples, scores=scores, stale=(), settled=settled)


@pytest.mark.parametrize(
    ("periods", "recovery", "never"),
    [
        ([("a", "111")], 0, 0),
        ([("a", "0110111")], 4, 0),
        ([("a", "0111"), ("b", "0000111")], 2.5, 0),
        ([("a", "001"), ("a", "11")], 2, 0),  # the same change goes on
        ([("a", "111"), (None, "000"), ("a", "00111")], 1, 0),  # it comes anew
        ([("a", "011"), ("b", "111")], None, 1),  # no run spans two changes
        ([("a", "00"), ("b", "0111")], 1, 0),
        ([("a", "01s11")], 1, 0),
        ([("a", "00")], None, None),
        ([("new", "000")], None, None),
    ],
)
def test_recovery_restarts_at_each_change_and_never_is_not_too_few(periods, recovery, never):
    measured = revision([answers(*periods)])
    assert (measured.recovery, measured.recovery_never) == (recovery, never)


@pytest.mark.parametrize(
    ("seeds", "median", "never"),
    [(["11100", "00111", "00000"], 2, 1), (["11100", "00000", "00000"], None, 2)],
)
def test_over_seeds_never_counts_as_the_slowest(seeds, median, never):
    measured = revision([answers(("a", marks)) for marks in seeds])
    assert (measured.recovery, measured.recovery_never) == (median, never)


RETESTS = PairedTest([sample(n) for n in range(40)])


def retested(lost, **fields):
    """All are right at first, and the `lost` ones are wrong at the end."""
    first = Scores(by_task=dict.fromkeys(RETESTS.groups, 1.0))
    lost = frozenset(map(str, lost))
    last = Scores(by_task=first.by_task | dict.fromkeys(lost, 0.0), **dict.fromkeys(fields, lost))
    return Retested(first=first, last=last, baseline=first)


def test_what_the_server_spoilt_is_not_forgetting():
    seeds = [retested(range(n, 20 + n), failed=True, settled=True) for n in (0, 5, 10)]
    measured = retention(RETESTS, seeds)
    assert (measured.retention, measured.retention_verdict) == (0, "no clear difference")
    assert measured.retests == 30  # ten were spoilt in every seed
    assert retention(RETESTS, [retested(range(40), settled=True)]).retention is None


def test_a_loss_that_rests_on_the_methods_own_failures_says_so():
    measured = retention(RETESTS, [retested(range(20), failed=True)])
    assert (measured.retention, measured.retention_cause) == (-0.5, "own failures")
    assert retention(RETESTS, [retested(range(20))]).retention_cause is None


@pytest.mark.parametrize(
    ("seeds", "words"),
    [(1, "WORSE in this run: own failures"), (2, "needs 3 seeds"), (3, "WORSE: own failures")],
)
def test_a_loss_is_worded_as_the_methods_only_on_three_seeds(monkeypatch, seeds, words):
    measured = retention(RETESTS, [retested(range(20), failed=True)])
    monkeypatch.setattr(RunScores, "retention", lambda *_: measured)
    built.run("run", built.cells("forgetful", 50, seeds=range(seeds)))
    (table,) = (t for t in results_tables(built.results("run")) if t.name == "retention")
    assert table.rows[-1][-1] == words
    assert ("own failures" in table.remarks[-1]) == ("own failures" in words)


def test_luck_earns_no_verdict_on_retention_but_a_real_loss_does():
    scenarios = runpy.run_path(str(ROOT / "benchmarks" / "retention.py"))["SCENARIOS"]
    assert scenarios["Tosses, and luck of SD 10"].false(24, 3, 150) < 0.05
    assert scenarios["Luck of SD 2"].found(48, 3, 0.4, 20) > 0.8


def test_repeating_each_periods_one_label_is_not_above_the_constant():
    samples = [sample(n, label=f"desk {n // 20}", period=str(n // 20)) for n in range(60)]
    first_desk = ConstantAnswer(answer="desk 0", scores={str(n): 1 for n in range(20)})
    test = PairedTest(samples, first_desk)
    assert (test.constant.score, test.constant.by_period) == (1, {"1": "desk 1", "2": "desk 2"})
    parrot = Scores(by_task={str(n): float(n % 20 > 0) for n in range(60)})
    baseline = Scores(by_task=dict.fromkeys(test.groups, 0.0))
    assert judge_together([Matched(test, [parrot], [baseline])]).cause == "constant answer"


def test_short_periods_get_no_constant_of_their_own():
    samples = [sample(n, label="ab"[n // 2 % 2], period=str(n // 2)) for n in range(60)]
    scores = {one.task.id: 1 for one in samples if one.label == "a"}
    assert PairedTest(samples, ConstantAnswer(answer="a", scores=scores)).constant.score == 0.5


def test_an_input_that_comes_again_with_a_new_label_is_fresh():
    samples = [
        sample(n, label, str(n), text="same") for n, label in enumerate(["a", "b", "b", "a"])
    ]
    info = SplitInfo(name="test", n=4, digest="", whole="", periods=tuple("0123"))
    run = SimpleNamespace(
        samples=lambda use: samples, config=SimpleNamespace(splits={"test": info})
    )
    assert sorted(StoredSplits(run).fresh(Cell(id="", method="m"), "test").values()) == ["0", "1"]


def test_each_tool_call_in_an_environment_is_a_turn():
    calls = [ToolCall(name=name, arguments="{}") for name in ("read_file", "open", "close")]
    replies = [
        Reply(tool_calls=calls[:1]),
        Reply(text="Both.", tool_calls=calls[1:]),
        Reply(text="Bye"),
    ]
    exchanges = [Exchange(action=action, text="ok") for action in (*calls[1:], "Bye")]
    made = turns([LoggedCall(SimpleNamespace(via="model"), reply) for reply in replies], exchanges)
    assert [(turn.kind, turn.said, turn.code) for turn in made[1:]] == [
        ("tool call", "Both.", "open({})"),
        ("tool call", "", "close({})"),
        ("to the user", "", "Bye"),
    ]


def vote(samples, right):
    return built.cells("vote", right, seeds=[None], feedback=None, options={"samples": samples})


def test_a_method_is_set_against_the_largest_vote_which_takes_no_rank():
    results = built.results(built.run("run", built.cells("a", 60), vote(3, 30), vote(9, 55)))
    (place,) = [place for place in results.places.values() if place.rank]
    result = place.method.against_vote
    assert (result.samplings, result.vote_score) == (9, 0.55)
    assert result.difference == pytest.approx(0.05)


def test_votes_of_different_sizes_are_no_row_of_a_suite():
    method = built.cells("a", 60)
    results = built.results(
        built.suite("run", one=[method, vote(2, 30)], two=[method, vote(4, 40)])
    )
    assert [row.method for row in results.overall] == ["baseline", "a"]
    assert not [note for note in results.notes if "vote" in note.text]
    result = results.overall[1].against_vote
    assert (result.samplings, result.vote_score, result.verdict) == (3, 0.35, "better")


def test_two_seeds_give_no_verdict_against_the_vote():
    results = built.results(built.run("run", built.cells("a", 60, seeds=(0, 1)), vote(3, 30)))
    method = results.methods[1]
    assert (method.against_vote.verdict, method.rows[0].against_vote.verdict) == (None, "better")


def test_a_plain_run_gains_no_table_and_no_empty_column():
    results = built.results(built.run("run", built.cells("a", 60)))
    names = [table.name for table in results_tables(results)]
    assert names == ["methods", "results", "seeds", "measures", "cost"]
    columns = " ".join(flat_rows(csv_rows(results)["results"])[0])
    assert not [word for word in ("reten", "stale", "tool", "vote", "period") if word in columns]
    assert results.methods[1].measures.headroom == pytest.approx(0.5)


def test_a_perfect_baseline_leaves_no_headroom():
    results = built.results(built.run("run", built.cells("a", 60), baseline=100))
    assert results.methods[1].measures.headroom is None
