"""`verify --strict`, and the checks of interactive attempts that it needs."""

import json
import shutil
from pathlib import Path

import pytest

import acebench
import toys
from loopback import Server
from tamperings import forged, honest_run, of


def test_an_honest_run_is_admitted_and_a_partial_one_only_verifies(cli):
    admitted = cli("verify", "--strict", honest_run(Path("run")))
    assert (admitted.exit_code, admitted.stdout.splitlines()[-1]) == (0, "run is admitted.")
    acebench.run("notes", model="mock", limit=1, feedback=["label"], out="half")
    assert acebench.verify("half").ok
    refused = cli("verify", "--strict", "--json", "half")
    assert refused.exit_code == 1
    assert json.loads(refused.stdout)["obstacles"][0].startswith("BASE-1 met only in part")


def test_a_constant_that_is_left_out_fails():
    acebench.run("icl", model="mock", limit=6, out="run")
    config = json.loads(Path("run/run.json").read_text())
    Path("run/run.json").write_text(json.dumps(config | {"constants": {}}))
    Path("run/results.json").unlink()
    messages = [each.message for each in acebench.verify("run").findings if each.status == "failed"]
    assert messages == ["run.json misstates the best constant answer."]


def test_an_interactive_run_is_admitted():
    summary = acebench.run("icl", dataset="features", model="mock", limit=2, out="run")
    assert summary.constant.score > 0 and acebench.verify("run", strict=True).obstacles == ()


@pytest.fixture(scope="module")
def interactive_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doors") / "run"
    with Server(toys.half_right) as server:
        toys.run(server, "baseline", dataset="doors", limit=1, out=folder)
        server.shutdown()
    assert acebench.verify(folder, plugin=toys.FILE, strict=True).admitted
    return folder


def other_score(records):
    for each in of(records, "rollout", "prediction"):
        each["score"] = 1 - each["score"]


def other_observation(records):
    of(records, "rollout")[0]["exchanges"][-1]["text"] = "come in"


def other_action(records):
    of(records, "rollout")[0]["exchanges"][0]["action"] = "ring"


@pytest.mark.parametrize(
    ("edit", "rule"),
    [(other_score, "SCORE-1"), (other_observation, "AGENT-1"), (other_action, "AGENT-1")],
)
def test_a_forged_interactive_attempt_fails(interactive_run, edit, rule):
    shutil.copytree(interactive_run, "run")
    with forged(Path("run"), feedback=None) as records:
        edit(records)
    assert acebench.verify("run", plugin=toys.FILE).rules[rule] == "failed"


def test_an_environment_that_starts_a_program_is_opened_only_on_trust(serve):
    starts = "__import__('subprocess').run(['true']); return contextlib.nullcontext("
    source = Path(toys.FILE).read_text().replace("return contextlib.nullcontext(", starts)
    Path("doors.py").write_text(source)
    toys.run(serve(toys.half_right), "baseline", dataset="doors", limit=1, plugin="doors.py")
    (obstacle,) = acebench.verify("run", plugin="doors.py").obstacles
    assert obstacle.startswith("SCORE-1 not checked in full") and "--trust-code" in obstacle
    assert acebench.verify("run", plugin="doors.py", strict=True, trust_code=True).ok
