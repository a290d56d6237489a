"""The checks, on plugins that wrap a real engine."""

import os
import subprocess

import pytest

import acebench
import appworld_tasks


def test_appworld_passes_on_the_real_engine():
    if not (python := os.environ.get("ACEBENCH_APPWORLD_PYTHON")):
        pytest.skip("set ACEBENCH_APPWORLD_PYTHON to the Python of an AppWorld environment")
    subprocess.run([python, "-P", appworld_tasks.__file__, "build"], check=True)
    findings = acebench.check("appworld", set={"dataset.python": python, "dataset.root": "."})
    assert findings.ok, findings


def test_mem0_passes_every_rule(monkeypatch, needs):
    needs("mem0")
    monkeypatch.setattr("acebench.conformance.search.EXAMPLES", 3)
    findings = acebench.check("mem0")
    assert findings.ok, findings
