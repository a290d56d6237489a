"""The full check of every honest plugin, under many seeds."""

import os

import pytest

from checked import (
    HONEST,
    REGISTERED,
    full_check,
)


@pytest.mark.parametrize("seed", range(20))
def test_no_honest_plugin_fails_under_any_seed(seed, monkeypatch):
    """Each seed takes its turn of the plugins, and those of `honest.py` get fewer drawn cases.

    ACEBENCH_EVERY_SEED=1 gives each seed them all, in full.
    """
    thorough = os.environ.get("ACEBENCH_EVERY_SEED")
    light = [each for each in REGISTERED if each.name not in ("gepa", "mipro", "mem0")]
    drawn = [each for each in (*HONEST, *light) if each.kind != "dataset"]
    for plugin in drawn if thorough else drawn[seed::20]:
        with monkeypatch.context() as patch:
            if plugin in HONEST and not thorough:
                patch.setattr("acebench.conformance.search.EXAMPLES", 3)
            findings = full_check(plugin, seed=seed)
        assert findings.ok, findings
