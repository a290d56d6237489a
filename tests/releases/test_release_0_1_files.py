"""`0.1.0-files/` was written by that release, whose scorers had faults. Never edit it."""

import json
import shutil
from pathlib import Path

import pytest

import acebench
import released_files
from loopback import text_of


@pytest.fixture(autouse=True)
def copied(scratch_folder):
    shutil.copytree(Path(__file__).with_name("0.1.0-files"), ".", dirs_exist_ok=True)


@pytest.fixture
def server(serve):
    return serve(released_files.reply)


def scores(out):
    return [row["score"] for row in json.loads(Path(out, "results.json").read_text())["results"]]


@pytest.mark.parametrize("name", released_files.RUNS)
def test_a_run_verifies_and_resumes_with_its_own_scores(name, server):
    then, verification = scores(name), acebench.verify(name)
    assert set(verification.rules.values()) == {"passed"}, verification.findings
    assert bool(verification.notes) == (name == "worked")
    released_files.run(name, server)
    assert (scores(name), server.requests) == (then, [])


def test_a_stopped_run_goes_on_with_the_prompts_and_scorer_that_it_began_with(server):
    released_files.run("story", server, out="stopped")
    assert scores("stopped") == scores("story")
    assert server.requests and not any("jugs." in text_of(each) for each in server.requests)
    assert set(acebench.verify("stopped").rules.values()) == {"passed"}


def test_old_and_new_runs_are_ranked_together_where_the_grades_agree(server):
    released_files.run("options", server, out="new")
    assert acebench.compare("options", "new").ok


def test_runs_whose_grades_would_differ_are_ranked_only_under_one_version(serve):
    Path("a.csv").write_text("input,label\nQ,oak")
    common = {"dataset": "a.csv", "model": "m", "base_url": serve(lambda _: "It is oak.").url}
    for out, options in {"old": {"dataset.version": 1}, "new": {}}.items():
        acebench.run("icl", set=options, out=out, **common)
    with pytest.raises(acebench.UsageError, match=r"'It is oak.'.*--set dataset\.version=1"):
        acebench.compare("old", "new")
    acebench.run("icl", set={"dataset.version": 1}, out="again", **common)
    assert acebench.compare("old", "again").ok
