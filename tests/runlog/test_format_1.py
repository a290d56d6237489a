"""`format-1/` is a run that was stopped and resumed. Never edit it: every release must open it."""

import json
import shutil
from pathlib import Path

import pytest

import acebench


@pytest.fixture
def old():
    return Path(shutil.copytree(Path(__file__).with_name("format-1"), "old"))


def holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return all(holds(now[key], then[key]) for key in then.keys() - {"notes", "out"})
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_its_results_are_worked_out_as_they_were(cli, old):
    then = json.loads((old / "results.json").read_text())
    assert (len(then["results"]), then["cost"]["calls"]) == (4, 40)
    assert holds(json.loads(cli("report", old, "--json", "--figures", "none").stdout), then)
    assert (old / "report.html").exists()


def test_its_prompts_can_be_read(cli, old):
    assert "Which desk?" in cli("show", old, "--cell", "ace-label", "--step", 3).stdout


def test_it_verifies(old):
    assert acebench.verify(old).ok


def test_its_state_starts_a_new_run(old):
    (state,) = old.glob("cells/ace-label-*/state.json")
    options = {"model": "mock", "feedback": "label", "limit": 1, "setting": "offline", "epochs": 0}
    row = acebench.run("ace", warm_start=state, out="new", **options).results[1]
    context = Path("new/cells", row.cell, "context.txt").read_text()
    assert json.loads(state.read_text())["state"]["bullets"][0]["text"] in context
