"""What a suite takes from a paper: its scores, shown beside the run's, and its pinned files."""

import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import acebench
import suites
from acebench.downloads import blob_id
from acebench.experiment.suite import read_suite
from acebench.runlog.reader import Run
from acebench.runlog.records import Rollout
from acebench_datasets.appworld import AppWorld
from acebench_datasets.finance import Finer, Formula
from suites import FILE, row, run

PAPER = """
set = { icl.max_tokens = 900 }
[paper]
title = "Table 9 of ours"
model = "Big-1"
rows = [
  { method = "baseline", scores = { sums = 11.1, doubles = 22.2 }, mean = 16.7 },
  { method = "icl", feedback = "label", scores = { sums = 33.3, doubles = 44.4 }, mean = 38.9 },
  { method = "icl", feedback = "none", scores = { sums = 55.5 } },
  { method = "icl", feedback = "label", warmup = true, scores = { sums = 66.6 } },
]
"""
FILES = f"""
set = {{ fixed.path = "pinned/doe/advice/hint.txt" }}
[files.doe]
repository = "doe/hints"
commit = "{"a" * 40}"
folder = "data"
checksums."advice/hint.txt" = "{blob_id(b"HINT")}"
"""
ONCE = {"seeds": [0], "feedback": "label"}


@pytest.fixture
def server(serve):
    suites.write(top=PAPER)
    return serve(suites.skilled)


def matched(summary):
    return [list(quoted.run_scores) for quoted in summary.paper.rows]


@pytest.mark.slow
def test_the_papers_scores_stand_beside_matching_rows_in_every_output(server, cli):
    summary = run(server, ["icl", "retrieval"], **ONCE)
    assert matched(summary) == [["sums", "doubles"], ["sums", "doubles"], [], []]
    icl = summary.paper.rows[1]
    assert (icl.paper_mean, icl.run_mean) == (0.389, row(summary).score)
    assert icl.paper_scores["sums"] == {"score": 0.333}
    Path(FILE).unlink()
    printed = cli("report", "run", "--out=report").stdout
    assert "The paper (Big-1) beside this run (m), online" in printed
    assert re.search(r"icl +label +paper +33.3% +44.4% +38.9%\nicl +label +this run ", printed)
    assert re.search(r"icl warm-up +label +paper +66.6%\n", printed)
    files = [Path(name).read_text() for name in ("run/report.html", "report/results.md")]
    for text in (printed, *files):
        assert "Big-1" in text and "Table 9 of ours" in text and "38.9%" in text


@pytest.mark.parametrize(
    ("changes", "beside"),
    [
        ({"limit": 4}, [[], []]),
        ({"agent": "python"}, [[], []]),
        ({"set": {"icl.max_tokens": 800}}, [["doubles"], []]),
        ({}, [["doubles"], ["doubles"]]),
    ],
)
def test_under_other_conditions_the_runs_scores_are_kept_apart(server, changes, beside):
    summary = run(server, task="doubles", **ONCE, **changes)
    assert matched(summary)[:2] == beside
    assert [quoted.run_mean for quoted in summary.paper.rows] == [None] * 4


def test_an_option_that_the_suite_does_not_set_keeps_a_method_apart(server):
    suites.write(top=PAPER.replace("set = { icl.max_tokens = 900 }", ""))
    summary = run(server, task="doubles", set={"icl.max_tokens": 800}, **ONCE)
    assert matched(summary)[:2] == [["doubles"], []]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('model = "Big-1"', "", "needs a title, a model and rows"),
        ("sums = 55.5", "sum = 55.5", "row 3 .*task 'sum'"),
        ("55.5", "555", "row 3 .*555 is not a percentage"),
        ('feedback = "none",', "", "row 3 .*needs a feedback level"),
        ('"none"', '"no"', "row 3 .*feedback must be one of"),
        ("warmup", "warm", "row 4 .*'warm'"),
        ('folder = "data"', "", "files.doe needs folder"),
        ('"advice/hint.txt" =', '"../hint.txt" =', "not a plain relative path"),
        ("a" * 40, "main", "'main' is not a git id"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(old, new, message):
    suites.write(top=(PAPER if old in PAPER else FILES).replace(old, new))
    with pytest.raises(acebench.UsageError, match=f"{FILE}: .*{message}"):
        read_suite(FILE)


@pytest.mark.parametrize("name", ["ace-finance", "ace-appworld"])
def test_a_packaged_suites_figures_agree_with_their_means_and_its_tasks(name):
    suite = read_suite(name)
    not_run = []
    for quoted in suite.paper.rows:
        scores = [score for task in quoted.scores.values() for score in task.values()]
        assert fmean(scores) == pytest.approx(quoted.mean, abs=0.00051)
        for options in (suite.options(task, {}) for task in quoted.scores if quoted.feedback):
            levels = options.feedback or AppWorld().feedback("test", options.setting)
            assert quoted.method in options.method and quoted.feedback in levels
            training = options.training(quoted.method)
            if (training.epochs, training.warmup) != (quoted.epochs, quoted.warmup):
                not_run.append(quoted.mean)
    assert set(not_run) <= {0.561}  # AppWorld's online ACE with no warm-up


def test_ace_appworlds_online_tasks_run_only_without_labels_as_the_papers_do():
    suite = read_suite("ace-appworld")
    for task in ("normal-online", "challenge-online"):
        options = suite.defined(task)
        assert not options.feedback
        assert AppWorld().feedback(options.split, options.setting) == ["none"]


def test_another_agent_is_not_given_the_options_of_the_suites():
    suite = read_suite("ace-appworld")
    assert suite.options("normal-online", {"agent": "react"}).scope("agent")
    assert not suite.options("normal-online", {"agent": "mine"}).scope("agent")


@pytest.mark.slow
def test_a_pinned_file_is_fetched_when_needed_and_a_pack_verifies_elsewhere(
    server, mirror, cli, monkeypatch
):
    suites.write(top=FILES)
    site, small = mirror(Path("site").absolute()), {"task": "doubles", "limit": 2, **ONCE}
    with pytest.raises(acebench.UsageError, match=r"Cannot download doe/advice/hint\.txt"):
        run(server, "fixed", **small)
    assert server.requests == []
    run(server, "icl", **small)
    Path("site/doe/advice").mkdir(parents=True)
    Path("site/doe/advice/hint.txt").write_text("HINT")
    assert row(run(server, "fixed", **small), "fixed").score == 1
    assert len(site.paths) == 2

    Path("pinned/doe/advice/hint.txt").write_text("edited")
    with pytest.raises(acebench.UsageError, match=r"wrong checksum.*Move it away"):
        run(server, "fixed", **small)
    assert "absolute path" not in cli("pack", "run", "--out=elsewhere/entry.zip").stderr
    shutil.rmtree("cache")
    monkeypatch.chdir("elsewhere")
    assert acebench.verify("entry.zip", suite=f"../{FILE}").rules["REPLAY-1"] == "passed"


@pytest.mark.slow
def test_ace_finance_asks_for_reasoning_which_is_traced_and_not_scored(public_data, serve):
    samples = [*Finer(reason=True).load("test"), *Formula(reason=True).load("test")]
    labels = {sample.task.input: sample.label for sample in samples}

    def reply(request):
        system, *_, question = (message["content"] for message in request["messages"])
        assert "First reason" in system and "nothing else" not in system
        thought = "Perhaps 7, or Revenues. It goes between <answer> and </answer>."
        return f"{thought}\n<answer>{labels[question]}</answer>"

    options = {"suite": "ace-finance", "task": "finer-online,formula-online", "limit": 2}
    summary = run(serve(reply), "retrieval", **options)
    assert {(r.feedback, r.score) for r in summary.overall} == {
        (level, 1) for level in (None, "label", "verdict", "none")
    }
    assert not summary.tasks["finer-online"].partial
    log = next(iter(Run(Path("run/formula-online")).logs.values()))
    assert [rollout.trace[:9] for rollout in log.of(Rollout)] == ["Perhaps 7"] * 2
