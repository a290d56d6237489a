"""A folder goes on only if today's release would do what its own did."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

import acebench
import released
import released_0_2
import released_0_3
import released_files
import toys

pytestmark = pytest.mark.slow


@pytest.fixture
def server(serve):
    return serve(released.reply)


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.[jz]s*")}


def journals(folder):
    return {path: text for path, text in files(folder).items() if "cells" in path.parts}


@pytest.mark.parametrize(
    ("written_by", "name", "added"),
    [
        ("0.1.0", "online", []),
        ("0.1.0", "offline", ["fitter-control"]),
        ("0.1.0", "interactive", []),
        ("0.1.0", "seeded", []),
        ("0.2.0", "memories", ["hoarder-control"]),
        ("0.2.0", "ablated", []),
    ],
)
def test_a_finished_run_pays_only_for_missing_controls(written_by, name, added, release, server):
    release(written_by)
    before = journals(name)
    summary = (released if written_by == "0.1.0" else released_0_2).run(name, server)
    after = journals(name)
    new = sorted(path.parent.name[:-9] for path in after.keys() - before if path.stem == "steps")
    assert summary.finished and before.items() <= after.items()
    assert (new, bool(server.requests)) == (added, bool(added))


def test_a_stopped_run_of_0_2_pays_only_for_the_rest_and_is_then_admitted(release, server):
    release("0.2.0")
    resumed = toys.outcome(released_0_2.run("stopped", server))
    paid = len(server.requests)
    assert json.loads(Path("stopped/run.json").read_text())["format"] == 2
    assert acebench.verify("stopped", plugin="plugin.py", strict=True).ok
    shutil.rmtree("stopped")
    unbroken = released_0_2.run("stopped", server)
    asked_once = 4  # two empty replies, which today get a health check and a second try
    assert paid == unbroken.cost.calls - released.STOPPED_AT - asked_once
    assert [row[1:4] for row in resumed] == [row[1:4] for row in toys.outcome(unbroken)]


def test_a_stopped_run_of_0_3_pays_only_for_the_rest(release, serve):
    release("0.3.0")
    server = serve(released_0_3.reply)
    summary = released_0_3.run("stopped", server)
    assert summary.finished
    assert len(server.requests) == summary.cost.calls - released_0_3.STOPPED_AT
    verification = acebench.verify("stopped", plugin=released_0_3.PLUGIN)
    assert verification.ok and "skipped" not in verification.rules.values()


@pytest.mark.parametrize(
    ("written_by", "name", "resume", "cause"),
    [
        ("0.1.0", "stopped", released.run, r"0\.1\.0.*keeper-.* is unfinished"),
        ("0.1.0", "first-party", released.run, r"0\.1\.0.*'helpdesk' was at version 1"),
        ("0.2.0", "suite", released_0_2.run, r"0\.2\.0.*'helpdesk' was at version 1"),
        ("0.2.0", "files", released_0_2.run, r"0\.2\.0.*'files' was at version 2"),
        ("0.1.0-files", "story", released_files.run, r"0\.1\.0.*'files' was at version 1"),
    ],
)
def test_a_resume_that_would_mix_two_behaviours_is_refused_and_names_the_release(
    written_by, name, resume, cause, release, server
):
    release(written_by)
    before = files(name)
    with pytest.raises(acebench.UsageError, match=cause):
        resume(name, server)
    assert (server.requests, files(name)) == ([], before)


def test_a_saved_state_starts_a_new_run(release, server):
    release("0.1.0")
    (state,) = Path("offline").glob("cells/keeper-label-*/state.json")
    options = {"setting": "offline", "epochs": 0, "feedback": "label", "warm_start": state}
    kinds = json.loads(state.read_text())["state"]["kinds"]
    summary = acebench.run("keeper", base_url=server.url, out="new", **released.USUAL | options)
    assert kinds
    assert summary.results[1].score == pytest.approx(len(kinds) / 3)


@pytest.mark.parametrize(
    ("written_by", "name"),
    [("0.1.0", "edited-method"), ("0.2.0", "playbook"), ("0.3.0", "playbook")],
)
def test_a_saved_playbook_starts_a_new_run(written_by, name, release):
    release(written_by)
    (state,) = Path(name).glob("cells/ace-label-*/state.json")
    options = {"model": "mock", "feedback": "label", "limit": 1, "setting": "offline", "epochs": 0}
    row = acebench.run("ace", warm_start=state, split="dev", out="new", **options).results[1]
    context = Path("new/cells", row.cell, "context.txt").read_text()
    assert json.loads(state.read_text())["state"]["bullets"][0]["text"] in context


def test_a_script_written_against_0_1_still_works(release):
    release("0.1.0")
    assert runpy.run_path("plugin.py")["whole_job"]("job") == [
        *("check True", "True 3 False", "baseline None", "keeper label", "keeper none"),
        *("verify True", "compare True"),
    ]
