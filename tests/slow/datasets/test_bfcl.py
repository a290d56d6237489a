"""BFCL's own APIs and checker, on a few tasks."""

import contextlib
import json
import os
from collections import Counter
from pathlib import Path

import pytest

import acebench
import gold
from acebench_datasets.bfcl import BFCL, wheel
from acebench_datasets.shared.splits import opaque


@pytest.fixture
def entries(public_data):
    if not (public_data / "bfcl" / wheel.NAME).is_file():
        pytest.skip("needs BFCL's wheel in ACEBENCH_DATA")
    return gold.bfcl_entries()


@pytest.fixture
def dataset(entries):
    with contextlib.closing(BFCL(whole=True)) as opened:
        yield opened


@pytest.fixture
def first(dataset, entries):
    """The task that moves a report into a new folder, with `cp` excluded."""
    return next(s for s in dataset.load("test") if s.task.id == opaque(entries[0].id))


def call(name, **arguments):
    return acebench.ToolCall(name=name, arguments=json.dumps(arguments))


def play(world, entry, turns):
    for turn in turns:
        for text in turn:
            name, arguments = gold.as_call(entry, text)
            world.step(call(name, **arguments))
        seen = world.step("Done.")
    return seen


def test_the_splits_divide_each_domain_and_share_no_request(entries):
    domains = {opaque(entry.id): entry.domain for entry in entries}
    with contextlib.closing(BFCL()) as dataset:
        splits = [dataset.load(name) for name in ("train", "dev", "test")]
    for samples, size in zip(splits, (15, 10, 25), strict=True):
        counts = Counter(domains[sample.task.id] for sample in samples)
        assert counts == dict.fromkeys(wheel.DOMAINS, size)
    inputs = [{sample.task.input for sample in samples} for samples in splits]
    assert sum(map(len, inputs)) == len(set.union(*inputs))
    assert {sample.label for samples in splits for sample in samples} == {""}


def test_the_whole_set_leaves_nothing_to_train_on(dataset):
    assert len(dataset.load("test")) == 200
    with pytest.raises(acebench.MissingSplit):
        dataset.load("train")


def test_attempts_share_no_state_and_a_report_names_no_gold_call(dataset, entries, first):
    entry = entries[0]
    with dataset.open(first) as right, dataset.open(first) as wrong, dataset.open(first) as short:
        assert play(right, entry, entry.gold).done
        play(wrong, entry, [*entry.gold[:-1], entry.gold[-1][:-1]])
        play(short, entry, entry.gold[:1])
        scores = [world.score("") for world in (right, wrong, short)]
    assert [score.value for score in scores] == [1, 0, 0]
    assert "Missing result" in scores[1].explanation and "diff(" not in scores[1].explanation
    assert "request 2 of the user's 4" in scores[2].explanation


def test_the_models_text_stays_text(dataset, first):
    name = "ls(a=True) or mkdir('x')"  # BFCL's own runner would rewrite even a quoted `ls(`
    with dataset.open(first) as world:
        assert "no tool" in world.step(call("cp", source="a", destination="b")).text
        assert "no tool" in world.step(call("_load_scenario", scenario={})).text
        assert "no tool" in world.step(call(name)).text
        assert "unexpected keyword" in world.step(call("ls", **{"a=mkdir('y'),b": 1})).text
        assert "JSON object" in world.step(acebench.ToolCall(name="ls", arguments="1+1")).text
        world.step(call("touch", file_name=name))
        listed = json.loads(world.step(call("ls")).text)["current_directory_content"]
    assert listed == ["document", "archive", name]


def test_a_turn_ends_the_attempt_after_too_many_calls(dataset, first):
    with dataset.open(first) as world:
        assert [world.step(call("pwd")).done for _ in range(21)] == [False] * 20 + [True]
        assert world.score("").value == 0


def test_the_wheel_is_downloaded_checked_and_never_installed(entries, public_data, mirror, cli):
    Path("site/bfcl").mkdir(parents=True)
    Path("site/bfcl", wheel.NAME).write_text("another file")
    mirror(os.path.abspath("site"))
    flags = ["--method=baseline", "--dataset=bfcl", "--model=mock", "--limit=1"]
    refused = cli("run", *flags)
    assert refused.exit_code == 2 and "its SHA-256 is" in refused.stderr
    mirror(public_data)
    assert cli("run", *flags, "--out=run").exit_code == 0
    assert acebench.verify("run", strict=True).obstacles == ()
