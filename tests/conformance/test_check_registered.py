"""Every installed plugin passes, through the entry point that a plugin's own tests use."""

import os
import subprocess

import pytest

import acebench
import appworld_tasks
from acebench.conformance.checks import rules_for
from acebench.testing import conformance
from checked import REGISTERED, scoped, values_for

HEAVY = {"gepa": "gepa", "mipro": "dspy", "mem0": "mem0"}
SLOW = {*HEAVY, "ace", "notes", "cheatsheet"}

test_conformance = conformance("helpdesk", set={"dataset.size": 8})


@pytest.mark.parametrize(
    "plugin",
    [
        pytest.param(each, id=each.name, marks=[pytest.mark.slow] * (each.name in SLOW))
        for each in REGISTERED
        if each.name != "appworld"
    ],
)
def test_a_registered_plugin_passes_every_case(plugin, monkeypatch, needs):
    # Fewer drawn cases: the slow tests draw them all, under twenty seeds.
    monkeypatch.setattr("acebench.conformance.search.EXAMPLES", 3)
    if plugin.name in HEAVY:
        needs(HEAVY[plugin.name])
    lighter = {"rounds": 1} if plugin.name == "ace" else {}  # the twenty seeds use its defaults
    test = conformance(plugin.name, set=scoped(plugin, values_for(plugin) | lighter))
    for rule in rules_for(plugin.kind):
        test(plugin.kind, rule)


@pytest.mark.slow
def test_appworld_passes_on_the_real_engine():
    if not (python := os.environ.get("ACEBENCH_APPWORLD_PYTHON")):
        pytest.skip("set ACEBENCH_APPWORLD_PYTHON to the Python of an AppWorld environment")
    subprocess.run([python, "-P", appworld_tasks.__file__, "build"], check=True)
    findings = acebench.check("appworld", set={"dataset.python": python, "dataset.root": "."})
    assert findings.ok, findings
