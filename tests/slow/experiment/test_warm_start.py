import json
from pathlib import Path

import pytest

import acebench
import toys
from loopback import Server, text_of


@pytest.fixture
def server(serve):
    return serve(toys.half_right)


def first_run(method, **options):
    with Server(toys.half_right) as server:
        summary = toys.run(server, method, out="first", **{"feedback": "label"} | options)
        server.shutdown()
    return Path("first/cells", summary.results[1].cell, "state.json")


@pytest.fixture
def learn(shared_run):
    """`learn()` gives the state that a first run saved."""
    return lambda method="blabber", **options: shared_run(first_run, method=method, **options)


def test_a_saved_state_starts_a_run_that_says_where_it_came_from(learn, server):
    state = learn(setting="offline")
    row = toys.run(server, warm_start=state, feedback="label", limit=1).results[1]
    assert any(toys.label_of("train-0") in text_of(request) for request in server.requests)
    assert "warm-started" in row.label
    assert json.loads(Path("run/run.json").read_text())["cells"][1]["warm_start"]["path"] == str(
        state
    )
    saved = json.loads(Path("run/cells", row.cell, "state.json").read_text())
    assert [source["split"] for source in saved["learned_from"]] == ["train", "test"]


def test_a_control_starts_from_the_same_state(learn, server):
    state = learn(setting="offline")
    summary = toys.run(server, warm_start=state, feedback="label", limit=1, control=True)
    _, learning, control = summary.results
    assert control.context_chars == learning.context_chars > 0


def test_a_state_of_records_can_be_scored_with_no_more_learning(learn, server):
    state = learn("tuner", setting="offline")
    options = {"setting": "offline", "epochs": 0, "feedback": "label"}
    row = toys.run(server, "tuner", warm_start=state.parent, **options).results[1]
    best = json.loads(state.read_text())["state"]["best"]
    assert sum(best in text_of(request) for request in server.requests) == row.cost.calls == 6


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"limit": 1}, {}, "LABEL-1: .* 1 of the test inputs"),
        ({"split": "shifted"}, {"transfer": "shifted"}, "LABEL-1: .* shifted inputs"),
        ({"setting": "offline"}, {"feedback": "verdict"}, "LABEL-2: .* 'label' feedback"),
        ({"setting": "offline"}, {"method": "icl"}, "a state of 'blabber'"),
        ({"setting": "offline", "embedder": "a"}, {"embedder": "b"}, "vectors from a"),
        ({}, {"warm_start": "first"}, "LABEL-1: .* 6 of the test inputs"),
        ({"setting": "offline"}, {"warm_start": "first", "seeds": [0, 1]}, "no finished .* seed 1"),
        ({}, {"warm_start": "nowhere.json"}, "Cannot read nowhere.json"),
    ],
)
def test_a_state_that_knows_too_much_or_does_not_fit_is_refused(
    learn, server, first, second, message
):
    options = {"warm_start": learn(**first), "feedback": "label"} | second
    with pytest.raises(acebench.UsageError, match=message):
        toys.run(server, **options)
    assert not server.requests
