"""What AppWorld's dataset does without its engine."""

import sys
from pathlib import Path

import pytest

import acebench
import appworld_tasks
from acebench_datasets.appworld import AppWorld


def test_a_missing_set_up_gives_its_commands_before_any_call(cli, serve):
    server = serve(lambda request: "")
    model = ["--model", "m", "--base-url", server.url]
    result = cli("run", "--method", "ace", "--dataset", "appworld", *model, "--out", "run")
    assert (result.exit_code, server.requests) == (2, [])
    assert "appworld-venv/bin/pip install appworld==" in result.stderr
    assert "appworld-venv/bin/appworld install" in result.stderr
    assert f"appworld download data --root {Path.cwd()}/appworld-root" in result.stderr


@pytest.mark.parametrize(
    ("program", "cause"), [(sys.executable, "No module named"), (__file__, "Permission denied")]
)
def test_a_python_that_cannot_run_appworld_is_named_with_the_cause(tmp_path, program, cause):
    (tmp_path / "data" / "tasks").mkdir(parents=True)
    appworld_tasks.write(tmp_path / "data" / "datasets" / "dev.txt", "a_1")
    with pytest.raises(acebench.UsageError, match=f"(?s){cause}.*pip install appworld"):
        AppWorld(python=Path(program), root=tmp_path).load("dev")


def test_the_models_code_runs_unconfined_only_on_request(monkeypatch):
    monkeypatch.setattr("acebench.execution.engine.why_no_sandbox", lambda: "there is none")
    with pytest.raises(acebench.UsageError, match=r"there is none.*dataset\.unconfined=true"):
        AppWorld().load("dev")
    with pytest.raises(acebench.UsageError, match="There is no Python"):
        AppWorld(unconfined=True).load("dev")
    assert "ran unconfined" in AppWorld(unconfined=True).caveats("dev", "online", None)[0]


@pytest.mark.parametrize(
    ("split", "setting", "feedback", "outside"),
    [
        ("test", "online", "label", True),
        ("test_challenge", "online", "verdict", True),
        ("test", "online", "none", False),
        ("test", "online", None, False),
        ("test", "offline", "label", False),
        ("dev", "online", "label", False),
    ],
)
def test_learning_from_test_results_is_marked(split, setting, feedback, outside):
    said = " ".join(AppWorld().caveats(split, setting, feedback))
    assert ("Outside AppWorld's rules" in said) == outside
    assert "licence" in said
