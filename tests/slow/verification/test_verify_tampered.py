import json
import re
import shutil
from pathlib import Path

import pytest

import acebench
import toys
import written
from tamperings import TAMPERINGS, cell, forged, honest_run, json_file, of


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return honest_run(tmp_path_factory.mktemp("honest") / "run")


@pytest.fixture
def run(original):
    return Path(shutil.copytree(original, "copy"))


def failures(folder, **options):
    return [f for f in acebench.verify(folder, **options).findings if f.status == "failed"]


def test_a_moved_run_passes_every_rule_and_is_left_as_it_was(run, cli):
    before = {path: path.stat().st_mtime_ns for path in run.rglob("*")}
    result = cli("verify", run, "--json")
    verification = json.loads(result.stdout)
    assert (result.exit_code, verification["ok"], verification["findings"]) == (0, True, [])
    assert set(verification["rules"].values()) == {"passed"}
    assert {path: path.stat().st_mtime_ns for path in run.rglob("*")} == before


@pytest.mark.parametrize("name", TAMPERINGS)
def test_a_tampering_is_named_by_its_rule(run, name):
    rule, edit = TAMPERINGS[name]
    edit(run)
    found = failures(run)
    assert found[0].rule == rule
    if name.startswith("forged") or name.endswith("steps"):
        assert len(found) == 1
        assert found[0].cell
        assert f"test step {found[0].step + 1} (task " in found[0].message


def test_the_command_names_the_rule_cell_and_step_and_claims_no_check_it_did_not_do(run, cli):
    TAMPERINGS["forged_update_before_prediction"][1](run)
    result = cli("verify", run)
    assert result.exit_code == 1
    assert f"ORDER-1 failed in {cell(run).name}:\n  test step 2 " in result.stdout
    assert "REPLAY-1  skipped" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_dollars_must_follow_from_the_runs_own_prices(serve):
    prices = {"model.input_price": 2, "model.output_price": 8}
    toys.run(serve(toys.half_right), limit=2, set=prices)
    with forged(Path("run")) as records:
        of(records, "answered")[-1]["reply"]["dollars"] /= 2
    assert [(each.rule, each.step) for each in failures("run")] == [("COST-1", 1)]


def test_a_fit_that_touched_a_test_task_is_named(serve):
    toys.run(serve(toys.half_right), "tuner", setting="offline", limit=2, train_limit=2)
    with forged(Path("run")) as records:
        of(records, "rollout")[0]["where"]["task"] = of(records, "prediction")[0]["task"]
    assert [each.rule for each in failures("run")] == ["FREEZE-1"]


def test_a_method_that_carried_labels_between_cells_fails_when_replayed_alone():
    leaky = Path(toys.FILE).read_text().replace('return "\\n".join(state)', "return str(SEEN)")
    leaky = leaky.replace("        shown =", "        SEEN.add(episode.label)\n        shown =")
    Path("leaky.py").write_text(f"{leaky}\nSEEN = set()\n".replace("str(SEEN)", "str(len(SEEN))"))
    options = {"dataset": "items", "model": "mock", "plugin": "leaky.py", "check": False}
    acebench.run("blabber", out="run", in_process=True, **options)
    verification = acebench.verify("run", plugin="leaky.py")
    assert (verification.rules["REPLAY-1"], verification.rules["LABEL-2"]) == ("failed", "skipped")
    message = verification.findings[0].message
    assert re.search(r"""logged: +'{"text":"\d.*\n +replayed: '{"text":"\d""", message)
    assert "memory outside the state" in message
    assert "acebench check" in message


@pytest.mark.parametrize("name", ["results.json", "steps.jsonl", "state.json", "test.jsonl.zst"])
@pytest.mark.parametrize("content", ["", "[1]\n", '{"results": [3], "format": 1}\n'])
def test_a_damaged_file_fails_without_a_traceback(run, name, content):
    next(run.rglob(name)).write_text(content)
    assert failures(run)


@pytest.mark.parametrize("key", ["cost", "marks", "mock", "gain_interval"])
def test_results_with_a_key_taken_out_are_refused(run, key):
    with json_file(run / "results.json") as results:
        for holder in (results, *results["results"]):
            holder.pop(key, None)
    assert f"results.json gives no {key}" in failures(run)[0].message


def test_a_forged_interval_is_refused_whatever_version_the_run_names(run):
    with json_file(run / "run.json") as config:
        config["packages"]["acebench"] = "0.0.1"
    with json_file(run / "results.json") as results:
        results["results"][1]["gain_interval"] = [0.5, 0.6]
    assert "gain_interval" in failures(run)[0].message


def test_what_is_no_run_of_this_spec_is_refused(run, cli):
    assert "has no run.json" in cli("verify", ".").stderr
    with json_file(run / "run.json") as config:
        config["experiment"]["spec"] = "9.0"
    result = cli("verify", run)
    assert (result.exit_code, "spec 9.0" in result.stderr) == (2, True)


def test_an_agent_with_a_prompt_file_can_fail_its_rerun(monkeypatch):
    Path("prompt.txt").write_text("Answer.")
    agent = """
        class Prompted:
            def __init__(self, prompt: Path = None):
                self.prompt = prompt.read_text()
            def solve(self, task, context, model):
                hint = os.environ.get("MY_SECRET")  # a key is no part of the agent
                return model.ask(f"{self.prompt} {hint} {context} {task.input}")

        @acebench.hookimpl
        def acebench_agents():
            return {"prompted": Prompted}
    """
    written.write(top=agent)
    written.run(agent="prompted", set={"agent.prompt": "prompt.txt"}, out="prompted")
    assert written.not_passed("prompted") == {}
    monkeypatch.setenv("MY_SECRET", "It is oak.")
    found = acebench.verify("prompted", plugin=written.FILES, pass_env="MY_SECRET")
    assert found.rules["AGENT-1"] == "failed"
