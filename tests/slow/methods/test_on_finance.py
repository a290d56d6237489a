"""Every first-party method runs on the finance data, wherever it says that it can."""

import importlib.util
from pathlib import Path

import pytest

import acebench

LEVELS = ["label", "verdict", "none"]
ANYWHERE = [
    ("ace", {}),
    ("cheatsheet", {}),
    ("cheatsheet", {"cheatsheet.mode": "synthesis"}),
    ("notes", {}),
    ("reasoningbank", {}),
    ("retrieval", {}),
    ("icl", {}),
]
PLACES = [("formula", "online"), ("formula", "offline"), ("finer", "online")]


@pytest.fixture
def run(public_data):
    def rows(method, options, dataset, setting):
        summary = acebench.run(
            method=method,
            dataset=dataset,
            model="mock",
            setting=setting,
            feedback=LEVELS,
            limit=2,
            train_limit=2 if setting == "offline" else None,
            set={"dataset.path": public_data / "finance", **options},
            out="run",
        )
        return [row for row in summary.results if row.method == method]

    return rows


@pytest.mark.parametrize(("dataset", "setting"), PLACES)
@pytest.mark.parametrize(("method", "options"), ANYWHERE)
def test_a_method_learns_at_each_feedback_level(run, method, options, dataset, setting):
    rows = run(method, options, dataset, setting)
    assert {row.feedback for row in rows} == set(LEVELS)
    for row in rows:
        assert (row.n, row.errors, row.updates) == (2, 0, 2)
        # The mock is always wrong, and examples that are known to be wrong are not kept.
        assert row.changed or (method in ("retrieval", "icl") and row.feedback == "verdict")


@pytest.mark.parametrize(("dataset", "setting"), PLACES)
def test_a_fixed_context_runs_in_each_setting(run, dataset, setting):
    Path("advice.txt").write_text("Round at the end.")
    rows = run("fixed", {"fixed.path": "advice.txt"}, dataset, setting)
    assert {(row.n, row.errors, row.updates) for row in rows} == {(2, 0, 0)}


@pytest.mark.parametrize(
    ("method", "library", "options"),
    [("gepa", "gepa", {"gepa.max_rollouts": 10}), ("mipro", "dspy", {})],
)
def test_an_optimiser_fits_offline_wherever_there_is_a_score(run, method, library, options):
    if not importlib.util.find_spec(library):
        pytest.skip(f"needs the {method} extra")
    rows = run(method, options, "formula", "offline")
    assert {row.feedback for row in rows if row.n == 2 and row.updates} == {"label", "verdict"}
