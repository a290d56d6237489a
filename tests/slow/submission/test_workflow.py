"""The workflow for a results repository."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import suites
from manual import ROOT

TEXT = (ROOT / "leaderboard/workflow.yml").read_text()
WORKFLOW = yaml.safe_load(TEXT)
BUILD = WORKFLOW["jobs"]["build"]


def test_the_job_that_runs_submitted_code_has_no_secret_and_cannot_write():
    assert "secrets." not in TEXT
    assert "pull_request_target" not in TEXT
    assert (WORKFLOW["permissions"], BUILD["permissions"]) == ({}, {"contents": "read"})
    assert BUILD["steps"][0]["with"]["persist-credentials"] is False
    assert not any("run" in step for step in WORKFLOW["jobs"]["publish"]["steps"])


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_its_shell_steps_check_only_what_a_pull_request_adds(serve, cli):
    def commit():
        script = "git init -q && git add entries && git -c user.name=a -c user.email=a commit -qm x"
        subprocess.run(["sh", "-c", script], check=True)

    suites.write()
    suites.write_method(top="import jinja2")
    suites.run(serve(suites.skilled), "mine")
    Path("entries").mkdir()
    Path("entries/old.zip").write_text("it would be refused")
    commit()
    cli("pack", "run", "--out=entries/a new one.zip")
    commit()
    Path("bin").mkdir()
    Path("bin/pip").write_text("#!/bin/sh")
    Path("bin/pip").chmod(0o755)
    path = [os.path.abspath("bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    given = {"PATH": os.pathsep.join(path), "STRICT": "--strict"}
    given |= WORKFLOW["env"] | {"SUITE": suites.FILE}
    for script in (step["run"] for step in BUILD["steps"] if "run" in step):
        subprocess.run(["bash", "-ec", script], env=os.environ | given, check=True)
    assert "a new one" in Path("site/index.html").read_text()
