"""`ace.dev_every`, with an agent that is right only under a playbook of three or four bullets."""

import itertools
import json
from pathlib import Path

import pytest

import acebench
from acebench.experiment.dry_run import forecast
from loopback import text_of
from scripted_roles import RIGHT, WRONG, add, delta, role_of


@pytest.fixture
def run(serve):
    Path("data").mkdir()
    for split, count in {"train": 2, "dev": 2, "test": 2}.items():
        rows = [{"input": f"A {split} question, {n}?", "label": RIGHT} for n in range(count)]
        Path(f"data/{split}.json").write_text(json.dumps(rows))
    numbers = itertools.count(1)

    def reply(request):
        if role_of(request) == "curator":
            return json.dumps(delta(add(f"Lesson {next(numbers)}.")))
        return RIGHT if text_of(request).count("Lesson") in (3, 4) else WRONG

    server = serve(reply)

    def played(every, **options):
        usual = {"dataset": "data", "setting": "offline", "feedback": "verdict", "out": "run"}
        options = usual | {"epochs": 3, "progress": False} | options
        options["set"] = {"ace.reflector": False, "ace.dev_every": every, **options.get("set", {})}
        row = acebench.run("ace", model="m", base_url=server.url, **options).results[1]
        saved = Path(options["out"], "cells", row.cell, "files/playbook.txt").read_text()
        on_dev = sum("A dev question" in text_of(request) for request in server.requests)
        return saved.count("Lesson"), row.score, on_dev

    return played


@pytest.mark.parametrize(
    ("every", "feedback", "expected"),
    [
        (1, "verdict", (3, 1, 4 + 6 + 6)),  # the earlier of two equals
        (100, "verdict", (4, 1, 2 + 4 + 4)),  # each epoch ends with a look at dev
        (None, "verdict", (6, 0, 0)),
        (1, "none", (6, 0, 0)),
    ],
)
def test_the_best_playbook_on_dev_is_scored_while_training_goes_on(run, every, feedback, expected):
    assert run(every, feedback=feedback) == expected


@pytest.mark.slow
def test_such_a_run_verifies_and_a_warm_start_takes_its_best_playbook(run):
    run(1)
    assert acebench.verify("run").ok
    assert run(None, epochs=1, warm_start="run", out="again")[0] == 3 + 2


def test_dev_is_not_looked_at_when_it_is_the_scored_split(run):
    bullets, _, on_dev = run(1, split="dev")
    assert (bullets, on_dev) == (6, 2 + 2)  # the baseline's answers, and its own


def test_a_delay_that_a_fit_would_ignore_is_not_run(run):
    with pytest.raises(acebench.UsageError, match=r"no updates for probe\.delay"):
        run(1, set={"probe.delay": 1})


def test_the_forecast_has_later_epochs_begin_with_the_playbook(run, serve):
    url = serve(lambda request: WRONG).url

    def dollars(epochs):
        prices = {"model.input_price": 1000, "model.output_price": 0, "ace.dev_every": 1}
        options = {"method": "ace", "dataset": "data", "setting": "offline", "feedback": "label"}
        options |= {"model": "m", "base_url": url, "set": prices}
        return forecast(options | {"epochs": epochs})[""].likely.dollars

    none, one, two = map(dollars, (0, 1, 2))
    assert two - one > 1.1 * (one - none)
