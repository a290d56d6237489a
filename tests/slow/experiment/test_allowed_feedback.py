"""A dataset's own rules decide a run's default feedback."""

import json
from pathlib import Path

import pytest

import acebench
from acebench.errors import PluginError

PLUGIN = """
import acebench

class Ruled:
    def __init__(self, allow: tuple[str, ...] = ("none",)):
        self.allow = allow

    def load(self, split):
        return [acebench.Sample(task=acebench.Task(id=split, input=split), label="yes")]

    def score(self, sample, answer):
        return float(answer == sample.label)

    def feedback(self, split, setting):
        return self.allow if setting == "online" else ["label", "none"]

@acebench.hookimpl
def acebench_datasets():
    return {"ruled": Ruled}
"""


class Needy:
    needs = "label"

    def start(self):
        return []

    def recall(self, state, task, model):
        return ""

    def update(self, state, episode, model):
        return state


def run(method="icl", **options):
    Path("ruled.py").write_text(PLUGIN)
    usual = {"model": "mock", "plugin": ["ruled.py"], "in_process": True, "check": False}
    where = {} if "suite" in options else {"dataset": "ruled"}
    return acebench.run(method, out="run", **usual, **where, **options)


def levels(results):
    return [row.feedback for row in results.results if row.method == "icl"]


@pytest.mark.parametrize(
    ("options", "expected", "partial"),
    [
        ({}, ["none"], False),
        ({"setting": "offline"}, ["label", "none"], False),
        ({"set": {"dataset.allow": "verdict"}}, ["verdict"], False),
        ({"feedback": ["label", "none"]}, ["label", "none"], False),
        ({"feedback": ["label"]}, ["label"], True),
    ],
)
def test_a_run_has_the_allowed_levels_unless_others_are_named(options, expected, partial):
    results = run(**options)
    assert (levels(results), results.partial) == (expected, partial)


def test_a_method_that_needs_more_is_told_the_rule_and_the_flag(caplog):
    rule = "the rules of ruled allow only `none` in an online run on its test split"
    with pytest.raises(acebench.UsageError, match=f"{rule}.*--feedback label,none"):
        run(Needy)
    assert not Path("run").exists()
    run([Needy, "icl"])
    assert f"needy needs label feedback, but {rule}" in caplog.text


def test_a_level_that_does_not_exist_is_refused():
    with pytest.raises(PluginError, match="must return a list with one or more of"):
        run(set={"dataset.allow": "labels"})


def test_a_suite_narrows_only_the_tasks_that_hold_such_a_dataset():
    tasks = '[tasks.ruled]\n[tasks.helpdesk]\nlimit = 1\n[tasks.both]\nmix = ["ruled", "helpdesk"]'
    Path("suite.toml").write_text(tasks)
    results = run(suite="suite.toml")
    by_task = {name: levels(task) for name, task in results.tasks.items()}
    assert by_task == {"ruled": ["none"], "helpdesk": ["label", "none"], "both": ["none"]}
    assert results.finished and not any(task.partial for task in results.tasks.values())


@pytest.mark.slow
def test_verify_admits_fewer_levels_only_on_the_datasets_word():
    run()
    assert acebench.verify("run", plugin=["ruled.py"], strict=True).admitted
    assert acebench.verify("run").rules["BASE-1"] == "skipped"


@pytest.mark.slow
def test_a_folder_cannot_claim_rules_that_its_dataset_lacks():
    acebench.run("icl", model="mock", limit=1, feedback=["none"], out="run")
    config = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(config | {"required_feedback": ["none"]}))
    Path("run/results.json").unlink()
    verified = acebench.verify("run")
    assert (verified.ok, verified.rules["BASE-1"]) == (False, "failed")
