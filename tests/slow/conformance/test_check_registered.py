"""Every installed plugin passes, through the entry point that a plugin's own tests use."""

import pytest

from acebench.conformance.checks import rules_for
from acebench.testing import conformance
from checked import REGISTERED, named, scoped, values_for

LIBRARIES = {"gepa": "gepa", "mipro": "dspy"}
NIGHTLY = ("appworld", "bfcl", "mem0", "scienceworld")

test_conformance = conformance("helpdesk", set={"dataset.size": 8})


@pytest.mark.parametrize("plugin", **named([p for p in REGISTERED if p.name not in NIGHTLY]))
def test_a_registered_plugin_passes_every_case(plugin, monkeypatch, needs, request):
    # Fewer drawn cases: the nightly tests draw them all, under twenty seeds.
    monkeypatch.setattr("acebench.conformance.search.EXAMPLES", 3)
    if plugin.name in LIBRARIES:
        needs(LIBRARIES[plugin.name])
    if plugin.name in ("symptoms", "banking77", "clinc", "game24"):
        request.getfixturevalue("public_data")
    test = conformance(plugin.name, set=scoped(plugin, values_for(plugin)))
    for rule in rules_for(plugin.kind):
        test(plugin.kind, rule)
