"""One rank rule and one rule for who is ranked, in a run, a suite, `compare` and a leaderboard."""

from pathlib import Path

import attrs
import pytest

import acebench
import built
from acebench.report.lead import headlines
from acebench.results.standings import Standings
from acebench.results.views.compare import Leaderboard
from acebench.results.views.suite import leaderboard_json
from acebench.runlog.config import Component, Probe, Study, WarmStart
from built import cells


def places(rows):
    return [(row["label"], row["rank"], row["tied"]) for row in rows if row["feedback"]]


def in_a_run(*methods):
    return acebench.load(built.run("run", *methods)).summary.to_json()["spreads"]


def in_a_suite(*methods):
    return acebench.load(built.suite("suite", a=methods, b=methods)).summary.to_json()["overall"]


def in_compare(*methods):
    folders = [built.run(f"run-{number}", method) for number, method in enumerate(methods)]
    return Leaderboard.of(built.unverified(*folders)).to_json()["results"]


def in_compare_of_suites(*methods):
    folders = [
        built.suite(f"suite-{n}", a=[method], b=[method]) for n, method in enumerate(methods)
    ]
    return Leaderboard.of(built.unverified(*folders)).to_json()["results"]


def on_a_leaderboard(*methods):
    entries = []
    for number, method in enumerate(methods):
        results = built.results(built.suite(f"entry-{number}", a=[method], b=[method]))
        entries.append(built.entry(results))
    standings = Standings(suite="built", version=1, admitted=entries, refused=[])
    return [row for ranking in leaderboard_json(standings)["rankings"] for row in ranking["places"]]


everywhere = pytest.mark.parametrize(
    "rows", [in_a_run, in_a_suite, in_compare, in_compare_of_suites, on_a_leaderboard]
)


def lead(out):
    return " ".join(headline.text for headline in headlines(built.results(out)))


@everywhere
def test_those_with_no_clear_difference_share_a_rank(rows):
    ranked = places(rows(cells("a", 90), cells("b", 61), cells("c", 60), cells("d", 30)))
    assert ranked == [("a", 1, False), ("b", 2, True), ("c", 2, True), ("d", 4, False)]


@everywhere
def test_under_three_seeds_only_equal_scores_tie(rows):
    two = {"seeds": (0, 1)}
    ranked = places(rows(cells("a", 61, **two), cells("b", 60, **two), cells("c", 60, **two)))
    assert ranked == [("a", 1, False), ("b", 2, True), ("c", 2, True)]


@everywhere
def test_a_rank_is_never_better_than_that_of_a_higher_score(rows):
    """Nothing is clearly better than `c`, since its seeds differ so much."""
    ranked = places(rows(cells("a", 90), cells("b", 60), cells("c", [10, 50, 99])))
    assert [rank for _, rank, _ in ranked] == [1, 2, 2]


@everywhere
@pytest.mark.parametrize(
    "apart",
    [{"warmup": True}, {"window": 2}, {"warm_start": WarmStart(path="s", learned_from=())}],
    ids=["warm-up", "window", "warm start"],
)
def test_another_start_or_window_is_ranked_apart(rows, apart):
    assert [rank for _, rank, _ in places(rows(cells("a", 90, **apart), cells("b", 30)))] == [1, 1]


@everywhere
@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"probe": Probe(harmful=0.5)}, "damaged on purpose"), ({"repeatable": False}, "differently")],
)
def test_a_disqualified_method_takes_no_rank_from_the_others(rows, fields, reason):
    by_label = {row["label"][0]: row for row in rows(cells("a", 90, **fields), cells("c", 30))}
    assert (by_label["a"]["rank"], by_label["c"]["rank"]) == (None, 1)
    assert reason in by_label["a"]["unranked"]


@pytest.mark.parametrize("rows", [in_a_run, in_a_suite])
def test_a_seed_that_was_begun_must_finish_before_there_is_a_verdict(rows):
    row = rows(cells("a", [90, 90, 90, None], seeds=range(4)))[-1]
    assert (row["verdict"], row["rank"]) == (None, None)


def test_the_notes_say_that_an_unfinished_seed_holds_up_the_verdict():
    summary = acebench.load(
        built.run("run", cells("a", [90, 90, 90, None], seeds=range(4)))
    ).summary
    kinds = {note.kind for note in summary.notes}
    assert "unfinished-seeds" in kinds and "few-seeds" not in kinds


def test_a_method_that_lacks_the_folders_seeds_is_compared_but_not_crowned():
    out = built.run("run", cells("steady", 50), cells("lucky", 90, seeds=[0]))
    assert lead(out).startswith("With labels, steady scored 50.0%. ")
    assert "lucky scored 90.0%, but is not ranked: it has no finished cell for seed 1, 2." in lead(
        out
    )
    (pair,) = acebench.load(out).summary.comparisons
    assert (pair.first, pair.seeds, pair.verdict) == ("lucky", 1, None)


def test_no_arm_of_an_ablation_is_crowned():
    one = {"seeds": [0]}
    asked, warm = cells("a", 50, **one), cells("a", 80, warmup=True, **one)
    twice = cells("a", 90, warmup=True, epochs=2, **one)
    ((base,), (warmed,), (repeated,)) = asked, warm, twice
    studies = [
        Study(kind="ablation", name=name, arms={"without": without, "with": whole}, base=base)
        for name, without, whole in [("warm-up", base, warmed), ("multi-epoch", warmed, repeated)]
    ]
    text = lead(built.run("run", asked, warm, twice, studies=studies))
    assert text.startswith("With labels, a scored 50.0%. ") and "warm-up" not in text


def test_the_values_of_a_sweep_are_one_method():
    text = lead(built.run("run", *(cells("a", 10 * k, options={"k": k}) for k in (3, 9, 5))))
    assert text.startswith("With labels, tuned on this split, a k=9 (tuned) scored 90.0%. ")
    assert "Next came" not in text


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (70, "b had the same score."),
        (69, "69.0%, not clearly behind."),
        (30, "30.0%, clearly behind."),
    ],
)
def test_a_suite_names_its_runner_up_as_a_run_does(second, words):
    methods = cells("a", 70), cells("b", second)
    for out in (built.run("run", *methods), built.suite("suite", x=methods, y=methods)):
        assert lead(out).endswith(words)
        assert ("the joint highest of 2" if second == 70 else "the highest of 2") in lead(out)


def test_a_suite_has_its_methods_against_each_other_in_every_format(cli):
    methods = cells("a", 70), cells("b", 30)
    built.suite("suite", x=methods, y=[cells("a", 50), cells("b", 30)])
    (pair,) = acebench.load("suite").summary.comparisons
    assert (pair.difference, pair.verdict) == (pytest.approx(0.3), "better")
    assert "a vs b" in cli("report", "suite", "--figures=none").stdout
    for name in ("report.html", "results.md", "results.tex"):
        assert "a vs b" in Path("suite/report", name).read_text()
    assert "a,b," in Path("suite/report/comparisons.csv").read_text()


def test_a_difference_that_is_clear_alone_may_not_be_among_many():
    def verdict(*rights):
        out = "-".join(map(str, rights))
        built.run(out, *(cells(f"m{n}", right) for n, right in enumerate(rights)))
        return acebench.load(out).summary.comparisons[0].verdict

    assert verdict(56, 50) == "better"
    assert verdict(56, 50, 50, 50, 50) == "no clear difference"
    # Once the other pairs are settled, Holm's method asks no more of the last one.
    assert verdict(56, 50, 0) == "better"


def test_the_gate_holds_a_suite_to_an_earlier_one():
    built.suite("old", x=[cells("a", 70)], y=[cells("a", 70)])
    built.suite("new", x=[cells("a", 70)], y=[cells("a", 50)])
    regressions = built.unverified("old", "new", max_drop=0.05).regressions
    assert regressions == ("a (label) fell from 70.0% to 60.0% in new.",)
    assert not built.unverified("old", "new", max_drop=0.1).regressions


def test_compare_refuses_a_suite_beside_other_tasks_or_a_run():
    built.suite("both", x=[cells("a", 70)], y=[cells("a", 70)])
    for other in (built.suite("one", x=[cells("a", 70)]), built.run("run", cells("a", 70))):
        with pytest.raises(acebench.UsageError, match=r"suite.* differs"):
            built.unverified("both", other)


SETUPS = {
    "an embedder": ({"embedder": "e"}, True),
    "a price": ({"model": Component(name="m", options={"input_price": 1})}, True),
    "an alias": ({"model": Component(name="m-2030")}, True),
    "a later snapshot": ({"served": "m-2031"}, False),
    "another model behind the same server's name": ({"model": Component(name="other")}, False),
    "another version of the agent": ({"agent": Component(name="direct", version=2)}, False),
}


@pytest.mark.parametrize(("change", "is_same"), SETUPS.values(), ids=SETUPS)
def test_compare_report_and_a_leaderboard_agree_on_what_is_the_same_setup(change, is_same, cli):
    usual = {"served": "m-2030"}
    folders = [
        built.run("a", cells("a", 50), **usual),
        built.run("b", cells("b", 60), **usual | change),
    ]
    if is_same:
        built.unverified(*folders)
    else:
        with pytest.raises(acebench.UsageError, match="cannot be ranked together"):
            built.unverified(*folders)
    assert ("b (b) vs a (a)" in cli("report", *folders, "--figures=none").stdout) == is_same

    entries = [built.entry(built.results(folder)) for folder in folders]
    standings = Standings(suite="built", version=1, admitted=entries, refused=[])
    assert (len(standings.divisions) == 1) == is_same


def test_another_version_of_a_scorer_is_never_ranked_with_the_first():
    dataset = Component(name="files", options={"scorer": "exact"})
    built.run("a", cells("a", 50), dataset=dataset)
    built.run("b", cells("a", 50), dataset=attrs.evolve(dataset, scorer_version=2))
    with pytest.raises(acebench.UsageError, match=r"scorer version \(exact\) differs"):
        built.unverified("a", "b")


def test_a_tie_stays_when_one_task_has_another_seed():
    four = {"seeds": range(4)}
    x = [cells("a", 90, **four), cells("b", 61, **four), cells("c", 60, **four)]
    y = [cells("a", 90), cells("b", 61), cells("c", 60)]
    overall = acebench.load(built.suite("suite", x=x, y=y)).summary.to_json()["overall"]
    assert places(overall) == [("a", 1, False), ("b", 2, True), ("c", 2, True)]
    assert overall[1]["verdict"] == "better"


def test_the_range_over_seeds_holds_the_score_when_tasks_have_different_seeds():
    built.suite("suite", x=[cells("a", 50, seeds=[0])], y=[cells("a", [60, 70, 80])])
    entry = next(row for row in Leaderboard.of(built.unverified("suite")).results if row.feedback)
    assert (entry.lowest, entry.score, entry.highest) == pytest.approx((0.55, 0.6, 0.65))


def test_compare_gives_no_score_to_a_method_that_lacks_a_task():
    built.suite("suite", x=[cells("a", 90), cells("b", 50)], y=[cells("b", 50)])
    board = Leaderboard.of(built.unverified("suite"))
    assert [row.label for row in board.results if row.feedback] == ["b"]
    assert any("a has no mean score" in note for note in board.notes)


@pytest.mark.parametrize("on_y", [[], [cells("a", [None] * 3)]], ids=["not begun", "stopped"])
def test_the_gate_does_not_pass_on_an_unfinished_reference(on_y):
    built.suite("old", x=[cells("a", 90)], y=on_y)
    built.suite("new", x=[cells("a", 25)], y=[cells("a", 25)])
    (regression,) = built.unverified("old", "new", max_drop=0.02).regressions
    assert "is unfinished in old" in regression
