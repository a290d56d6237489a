"""`ace.dev_every`, with an agent that is right only under a playbook of three or four bullets."""

import itertools
import json
from pathlib import Path

import pytest

import acebench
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
        options["set"] = {"ace.reflector": False, "ace.dev_every": every}
        row = acebench.run("ace", model="m", base_url=server.url, **options).results[1]
        saved = Path(options["out"], "cells", row.cell, "files/playbook.txt").read_text()
        on_dev = sum("A dev question" in text_of(request) for request in server.requests)
        return saved.count("Lesson"), row.score, on_dev

    return played


@pytest.mark.parametrize(
    ("every", "feedback", "expected"),
    [
        (1, "verdict", (3, 1, 12)),  # the earlier of two equals
        (100, "verdict", (4, 1, 6)),  # each epoch ends with a look at dev
        (None, "verdict", (6, 0, 0)),
        (1, "none", (6, 0, 0)),
    ],
)
def test_the_best_playbook_on_dev_is_scored_while_training_goes_on(run, every, feedback, expected):
    assert run(every, feedback=feedback) == expected


def test_such_a_run_verifies_and_a_warm_start_takes_its_best_playbook(run):
    run(1)
    assert acebench.verify("run").ok
    assert run(None, epochs=1, warm_start="run", out="again")[0] == 3 + 2


def test_dev_is_not_looked_at_when_it_is_the_scored_split(run):
    bullets, _, on_dev = run(1, split="dev")
    assert (bullets, on_dev) == (6, 2 + 2)  # the baseline's answers, and its own
