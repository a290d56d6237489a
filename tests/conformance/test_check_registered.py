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
# These have the full check, with every drawn case, in test_no_honest_plugin_fails_under_any_seed.
ELSEWHERE = {"ace", "notes", "cheatsheet", "retrieval", "icl", "fixed"}

test_conformance = conformance("helpdesk", set={"dataset.size": 8})


@pytest.mark.parametrize(
    "plugin",
    [
        pytest.param(each, id=each.name, marks=[pytest.mark.slow] * (each.name in HEAVY))
        for each in REGISTERED
        if each.name not in ("appworld", *ELSEWHERE)
    ],
)
def test_a_registered_plugin_passes_every_case(plugin, monkeypatch, needs):
    # Fewer drawn cases: the slow tests draw them all, under twenty seeds.
    monkeypatch.setattr("acebench.conformance.search.EXAMPLES", 3)
    if plugin.name in HEAVY:
        needs(HEAVY[plugin.name])
    test = conformance(plugin.name, set=scoped(plugin, values_for(plugin)))
    for rule in rules_for(plugin.kind):
        test(plugin.kind, rule)


@pytest.mark.slow
def test_appworld_passes_on_the_real_engine():
    if not (python := os.environ.get("ACEBENCH_APPWORLD_PYTHON")):
        pytest.skip("set ACEBENCH_APPWORLD_PYTHON to the Python of an AppWorld environment")
    subprocess.run([python, "-P", appworld_tasks.__file__, "build"], check=True)
    findings = acebench.check("appworld", set={"dataset.python": python, "dataset.root": "."})
    assert findings.ok, findings
