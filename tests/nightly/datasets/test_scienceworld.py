"""ScienceWorld's real simulator, through the agent `react` and a scripted model."""

import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
from collections import Counter

import pytest

import acebench
import gold
import written
from acebench_datasets.scienceworld import ScienceWorld
from acebench_datasets.scienceworld.jvms import package_folder

pytestmark = pytest.mark.skipif(
    not (package_folder() and shutil.which("java")), reason="needs the extra scienceworld, and Java"
)
OPTIONS = {"dataset.types": "short", "dataset.per_type": 2}


@pytest.fixture(scope="module")
def dataset():
    with contextlib.closing(ScienceWorld(types="short", per_type=2)) as opened:
        yield opened


@pytest.fixture(scope="module")
def paths(dataset):
    return gold.scienceworld_paths(dataset.load("test"))


def jvms():
    pids = ",".join(map(str, gold.descendants(os.getpid())))
    command = ["ps", "-ww", "-o", "pid=,args=", "-p", pids]
    listed = subprocess.run(command, capture_output=True, text=True)
    return [int(line.split()[0]) for line in listed.stdout.splitlines() if "--enable-auth" in line]


def test_the_splits_are_the_official_ones_with_as_many_of_each_type(dataset, paths):
    assert Counter(Counter(s.hidden["world"]["type"] for s in paths).values()) == {2: 15}
    with (
        gold.official_scienceworld() as official,
        contextlib.closing(ScienceWorld(types="boil", per_type=100)) as boil,
    ):
        official.load("boil", 0, "easy")
        for split in ("train", "dev", "test"):
            ours = sorted(sample.hidden["world"]["variation"] for sample in boil.load(split))
            assert ours == getattr(official, f"get_variations_{split}")()
        with contextlib.closing(ScienceWorld(types="all", per_type=1)) as every:
            kinds = [sample.hidden["world"]["type"] for sample in every.load("dev")]
        assert kinds == sorted(official.get_task_names())


def test_the_gold_paths_solve_every_task_across_a_kill_and_are_admitted(paths, serve):
    server = serve(gold.scienceworld_model(paths))
    flags = ["--dataset=scienceworld", "--set=agent.steps=50"]
    flags += [f"--set={name}={value}" for name, value in OPTIONS.items()]
    row = gold.killed_and_resumed(server, flags, after=150)
    assert (row["n"], row["errors"], row["metrics"]) == (30, 0, {"success": 1, "progress": 1})
    assert acebench.verify("run", strict=True).obstacles == ()


def test_doing_nothing_scores_nothing_though_some_tasks_begin_with_points(dataset, paths):
    reports = []
    for sample in paths:
        with dataset.open(sample) as house:
            house.step("look around")
            house.step("wait1")
            assert house.score("").value == 0
            reports.append(house.score("").explanation)
    assert not all(report.startswith("0 of 100") for report in reports)


def test_a_reused_jvm_answers_as_the_official_wrapper_does(dataset, paths):
    """With a few commands swapped, so that it also strays from the gold path."""
    chance = random.Random(0)
    with gold.official_scienceworld() as official:
        for sample, path in list(paths.items())[::2]:
            commands = [chance.choice([*[c] * 6, "look around", "wait", "go door"]) for c in path]
            world = sample.hidden["world"]
            official.load(world["type"], world["variation"], "easy")
            official.reset()
            with dataset.open(sample) as house:
                for command in commands:
                    text, _, done, _ = official.step(command)
                    assert house.step(command) == acebench.Observation(text=text, done=done)
                    if done:
                        break


def test_half_a_path_earns_progress_and_a_wrong_focus_loses_it(dataset, paths):
    sample, path = next((s, p) for s, p in paths.items() if "electrical circuit" in s.task.input)
    with dataset.open(sample) as house:
        for command in path[: next(n for n, c in enumerate(path) if c.startswith("connect"))]:
            house.step(command)
        assert 0 < house.score("").value < 1
        assert "- done: focus on" in house.score("").explanation
    with dataset.open(sample) as house:
        for place in ("kitchen", "workshop"):
            house.step(f"teleport to {place}")
        assert house.score("").value > 0
        assert house.step("focus on air").done
        assert house.score("").value == 0


def test_a_jvm_killed_from_outside_costs_the_attempt_nothing(dataset, paths):
    sample, path = max(paths.items(), key=lambda pair: len(pair[1]))
    with dataset.open(sample) as house:
        for number, command in enumerate(path):
            if number in (2, 5):
                assert [os.kill(pid, signal.SIGKILL) for pid in jvms()]
            house.step(command)
        assert house.score("").value == 1


def test_a_method_cannot_read_the_simulator(cli):
    jar = package_folder() / "scienceworld.jar"
    written.write(recall=f"return str(len(open({str(jar)!r}, 'rb').read()))")
    flags = ["--method=mine", "--plugin=mine.py", "--model=mock", "--no-check", "--limit=1"]
    result = cli("run", "--dataset=scienceworld", "--set=dataset.types=find-plant", *flags)
    assert result.exit_code == 1 and "LABEL-1" in result.stderr


def test_the_dataset_passes_the_conformance_checks(cli):
    flags = ["--set=dataset.types=find-plant,use-thermometer", "--json"]
    (checked,) = json.loads(cli("check", "scienceworld", *flags).stdout)["plugins"]
    assert checked["status"] == "passed"
