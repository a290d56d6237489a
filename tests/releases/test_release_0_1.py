"""`0.1.0/` was written by that release. Never edit it: every later one must open it."""

import importlib.metadata
import json
import runpy
import shutil
from pathlib import Path

import pytest

import acebench
import released
import toys

RELEASE = Path(__file__).with_name("0.1.0")
VERIFIED = json.loads((RELEASE / "verified.json").read_text())
FINISHED = [name for name in released.RUNS if name != "stopped"]


@pytest.fixture(autouse=True)
def copied(scratch_folder):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True)


@pytest.fixture
def server(serve):
    return serve(released.reply)


def holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(holds(now[key], then[key]) for key in then.keys() - {"notes", "out"})
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def passed(rules):
    return {rule for rule, status in rules.items() if status == "passed"}


@pytest.mark.parametrize("name", [*released.RUNS, "edited-method"])
def test_results_are_worked_out_as_they_were(cli, name):
    then = json.loads(Path(name, "results.json").read_text())
    assert holds(json.loads(cli("report", name, "--json", "--figures", "none").stdout), then)
    assert Path(name, "report.html").exists()


def test_a_verdict_of_better_is_among_them():
    rows = json.loads(Path("online/results.json").read_text())["results"]
    assert [row["verdict"] for row in rows] == [None, "better", "no clear difference"]
    assert passed(VERIFIED["online"]) == set(VERIFIED["online"])


def test_prompts_can_be_read(cli):
    assert "Which desk?" in cli("show", "edited-method", "--cell", "ace-label", "--step", 3).stdout


@pytest.mark.parametrize("name", FINISHED)
def test_every_rule_that_passed_still_passes_under_a_later_version(name, monkeypatch):
    version = importlib.metadata.version
    later = {"acebench": "99.0"}
    monkeypatch.setattr(importlib.metadata, "version", lambda n: later.get(n) or version(n))
    verification = acebench.verify(name, plugin="plugin.py")
    assert verification.ok, verification.findings
    assert passed(verification.rules) >= passed(VERIFIED[name]), verification.findings


def test_editing_one_first_party_method_starts_no_other_afresh():
    def cells(folder):
        return {row["cell"] for row in acebench.load(folder).results if row["feedback"] == "label"}

    acebench.run(["retrieval", "ace"], model="mock", limit=1, feedback="label", out="new")
    assert cells("first-party") < cells("new") and not cells("edited-method") & cells("new")


def test_a_run_of_a_method_that_was_edited_since_still_verifies():
    assert acebench.verify("edited-method").ok


@pytest.mark.parametrize("name", [name for name in FINISHED if name != "first-party"])
def test_a_finished_run_resumes_with_no_call(name, server):
    assert released.run(name, server).finished
    assert server.requests == []


def test_a_stopped_run_pays_only_for_the_rest_and_then_verifies(server):
    assert not acebench.verify("stopped", plugin="plugin.py").ok
    resumed = released.run("stopped", server)
    paid = len(server.requests)
    assert set(acebench.verify("stopped", plugin="plugin.py").rules.values()) == {"passed"}
    outcome = toys.outcome(resumed)
    shutil.rmtree("stopped")
    unbroken = released.run("stopped", server)
    assert paid == unbroken.cost.calls - released.STOPPED_AT
    assert [each[:4] for each in outcome] == [each[:4] for each in toys.outcome(unbroken)]


def test_a_saved_state_starts_a_new_run(server):
    (state,) = Path("offline").glob("cells/keeper-label-*/state.json")
    options = {"setting": "offline", "epochs": 0, "feedback": "label", "warm_start": state}
    kinds = json.loads(state.read_text())["state"]["kinds"]
    summary = acebench.run("keeper", base_url=server.url, out="new", **released.USUAL | options)
    assert summary.results[1].score == pytest.approx(len(kinds) / 3)
    assert kinds


def test_a_saved_playbook_starts_a_new_run():
    (state,) = Path("edited-method").glob("cells/ace-label-*/state.json")
    options = {"model": "mock", "feedback": "label", "limit": 1, "setting": "offline", "epochs": 0}
    row = acebench.run("ace", warm_start=state, out="new", **options).results[1]
    context = Path("new/cells", row.cell, "context.txt").read_text()
    assert json.loads(state.read_text())["state"]["bullets"][0]["text"] in context


@pytest.mark.slow
def test_a_script_written_against_the_release_still_works():
    assert runpy.run_path("plugin.py")["whole_job"]("job") == [
        *("check True", "True 3 False", "baseline None", "keeper label", "keeper none"),
        *("verify True", "compare True"),
    ]


def test_a_dataset_that_was_digested_under_a_newer_python_is_not_taken_for_edited(monkeypatch):
    """There attrs adds `__replace__` to a class, and 0.1.0 took that for the plugin's own code."""
    source = Path(toys.FILE).read_text()
    newer = source.replace("    def load(", "    def __replace__(self): ...\n\n    def load(")
    Path("newer.py").write_text(newer)
    options = {"dataset": "items", "plugin": "newer.py", "model": "mock", "limit": 2}

    def dataset_code(out):
        acebench.run("icl", out=out, **options)
        return json.loads(Path(out, "run.json").read_text())["experiment"]["dataset"]["code"]

    with monkeypatch.context() as as_in_0_1:
        as_in_0_1.setattr("acebench.loading.fingerprint._ONLY_IN_NEWER_PYTHONS", ())
        recorded = dataset_code("old")
    assert dataset_code("old") == recorded != dataset_code("new")
    assert acebench.verify("old", plugin="newer.py", strict=True).ok
