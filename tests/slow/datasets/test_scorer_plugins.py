"""Another package's scorer, and the hidden data that it may read."""

import json
from pathlib import Path

import pytest

import acebench
from loopback import text_of
from tables import jsonl

PLUGIN = """
import acebench

class Near:
    "Within the row's tolerance."
    instructions = "Give your best estimate."

    def __init__(self, slack: float = 0):
        self.slack = slack

    def score(self, sample, answer):
        try:
            return abs(float(answer) - float(sample.label)) <= self.slack + sample.hidden.get(
                "tolerance", 0
            )
        except ValueError:
            return 0

class Diary:
    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def update(self, state, episode, model):
        return state + repr(episode)

@acebench.hookimpl
def acebench_scorers():
    return {"near": Near}

@acebench.hookimpl
def acebench_methods():
    return {"diary": Diary}
"""
OPTIONS = {"dataset.scorer": "near", "dataset.hidden": "tolerance"}


@pytest.fixture(autouse=True)
def files(scratch_folder):
    Path("near.py").write_text(PLUGIN)
    jsonl(*({"input": f"Q{n}", "label": 10 * n, "tolerance": 3.125} for n in range(1, 3)))


def test_it_grades_a_file_and_an_edit_to_it_is_noticed(serve):
    server = serve(lambda request: "12")
    common = {"dataset": "a.jsonl", "model": "m", "base_url": server.url, "plugin": "near.py"}
    assert acebench.run("baseline", set=OPTIONS, out="r", **common).results[0].score == 0.5
    assert server.requests[0]["messages"][0]["content"] == "Give your best estimate."
    assert acebench.verify("r", plugin="near.py").rules["SCORE-1"] == "passed"
    [skipped] = (each for each in acebench.verify("r").findings if each.rule == "SCORE-1")
    assert "the scorer 'near' is not installed" in skipped.message

    Path("near.py").write_text(PLUGIN.replace("<=", "<"))
    with pytest.raises(acebench.UsageError, match="its scorer has been edited"):
        acebench.run("baseline", set=OPTIONS, out="r", **common)


def test_its_options_are_recorded_and_keep_runs_apart(serve):
    server = serve(lambda request: "12")
    common = {"dataset": "a.jsonl", "model": "m", "base_url": server.url, "plugin": "near.py"}
    slack = OPTIONS | {"scorer.slack": "5"}
    assert acebench.run("baseline", set=slack, out="r", **common).results[0].score == 1
    recorded = json.loads(Path("r/run.json").read_text())["experiment"]["dataset"]["options"]
    assert recorded["scorer.slack"] == 5
    assert acebench.verify("r", plugin="near.py").rules["SCORE-1"] == "passed"
    with pytest.raises(acebench.UsageError, match=r"scorer\.slack was 5"):
        acebench.run("baseline", set=OPTIONS, out="r", **common)
    acebench.run("baseline", set=OPTIONS, out="strict", **common)
    with pytest.raises(acebench.UsageError, match=r"scorer\.slack differs"):
        acebench.compare("r", "strict")


def test_it_is_checked_with_its_options():
    assert not acebench.check("near", plugin="near.py", set={"scorer.slack": -1}).ok
    options = OPTIONS | {"dataset.path": "a.jsonl", "scorer.slack": -9}
    assert not acebench.check("files", plugin="near.py", set=options).ok
    with pytest.raises(acebench.UsageError, match=r"Did you mean 'scorer\.slack'"):
        acebench.check("near", plugin="near.py", set={"scorer.slak": 1})


@pytest.mark.parametrize(
    ("dataset", "message"), [("helpdesk", "takes no scorer"), ("a.jsonl", "Unknown option")]
)
def test_an_option_that_no_scorer_takes_is_refused(dataset, message):
    with pytest.raises(acebench.UsageError, match=message):
        acebench.run("baseline", dataset=dataset, model="mock", set={"scorer.slack": 1})


def test_it_is_listed_and_checked_alone_and_with_a_file(cli):
    listed = json.loads(cli("list", "--plugin", "near.py", "--json").stdout)["scorers"]
    assert {"exact", "json", "near"} <= {each["name"] for each in listed}
    assert acebench.check("near", plugin="near.py").plugins[0].status == "passed"
    options = OPTIONS | {"dataset.path": "a.jsonl"}
    [checked] = acebench.check("files", plugin="near.py", set=options).plugins
    assert (checked.status, checked.notes) == ("passed", ())


@pytest.mark.parametrize(
    ("edit", "scorer", "message"),
    [
        ("Near}", "nearr", "Unknown scorer 'nearr'. Did you mean 'near'"),
        ("lambda sample, answer: 1}", "near", "as a class that has score"),
        ("Diary}", "near", r"Scorer 'near' has no score\(\)"),
    ],
)
def test_a_wrong_name_or_shape_is_explained(edit, scorer, message):
    Path("near.py").write_text(PLUGIN.replace("Near}", edit))
    options = {"dataset.scorer": scorer}
    with pytest.raises(acebench.Error, match=message):
        acebench.run("baseline", dataset="a.jsonl", model="mock", plugin="near.py", set=options)


@pytest.mark.parametrize("feedback", ["none", "verdict", "label"])
def test_no_method_is_given_hidden_data_but_a_solution_comes_with_the_label(serve, feedback):
    rows = ({"question": f"Q{n}", "answer": "WORKING\n#### 7", "aliases": ["ALIAS"]} for n in "12")
    server = serve(lambda request: "1")
    common = {"model": "m", "base_url": server.url, "plugin": "near.py", "check": False}
    acebench.run("diary", dataset=jsonl(*rows), feedback=feedback, **common)
    sent = " ".join(map(text_of, server.requests))
    assert "Episode(" in sent and "ALIAS" not in sent
    assert ("WORKING" in sent) == (feedback == "label")


@pytest.mark.parametrize(
    "row",
    [
        lambda n: {
            "question": f"Ann has {n} cats and buys one.",
            "answer": f"{'So ' * 300}#### 99",
        },
        lambda n: {"question": f"Which is fruit number {n}?", "choices": ["x", "y"], "answer": 0},
    ],
)
def test_a_copy_of_the_file_is_known_for_an_answer_key_though_its_labels_were_rewritten(row):
    options = {"fixed.path": jsonl(*map(row, range(3)), name="key.txt")}
    summary = acebench.run("fixed", dataset=jsonl(*map(row, range(3))), model="mock", set=options)
    assert "contaminated" in summary.results[1].marks
