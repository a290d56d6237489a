"""In a suite, one task's labels are no input in another."""

import json
import shutil
from pathlib import Path

import pytest

import acebench
import suites
import written


@pytest.fixture(autouse=True)
def a_method_that_reads_every_table():
    suites.write()
    Path("tips.jsonl").write_text('"Be brief."\n')
    shutil.copy("doubles.jsonl", "backup.jsonl")
    written.write(
        members="inputs = ['*.jsonl']",
        start="return sorted(path.name for path in Path().glob('*.jsonl'))",
        update="return state",
    )


def run(**options):
    usual = {"suite": suites.FILE, "plugin": "mine.py", "model": "mock", "out": "run"}
    usual |= {"limit": 2, "seeds": [0], "check": False, "progress": False}
    return acebench.run("mine", **usual | options)


def states():
    paths = Path("run").glob("*/cells/mine-*/state.json")
    return {tuple(json.loads(path.read_text())["state"]) for path in paths}


def test_a_glob_takes_in_no_tasks_data_and_the_run_verifies():
    summary = run()
    assert states() == {("tips.jsonl",)}
    assert "mixed code" not in suites.row(summary, "mine").marks
    assert written.not_passed("run/sums", "mine.py") == {}


def test_a_task_that_is_run_alone_has_the_cells_that_it_has_in_the_whole_suite():
    run(task="sums")
    alone = set(Path("run/sums/cells").iterdir())
    assert states() == {("tips.jsonl",)}
    run()
    assert set(Path("run/sums/cells").iterdir()) == alone


def test_a_task_that_is_left_out_may_be_unreadable():
    Path("backup.jsonl").unlink()
    Path("doubles.jsonl").write_text('{"input": "doubles of 1?", "label": "102"}\n{')
    run(task="sums")
    assert states() == {("tips.jsonl",)}


def test_a_flag_need_not_fit_a_task_that_is_left_out():
    suites.write(sums='setting = "offline"')
    Path("train.jsonl").write_text('{"input": "doubles of 50?", "label": "200"}\n')
    run(task="doubles", warmup=True, set={"dataset.train": "train.jsonl"})
    assert states() == {("tips.jsonl",)}


def test_a_mix_withholds_its_parts_files_and_its_pack_is_admitted(cli):
    Path(suites.FILE).write_text('[tasks.both]\nmix = ["sums.jsonl", "doubles.jsonl"]')
    run(limit=None)
    assert states() == {("tips.jsonl",)}
    assert cli("pack", "run", "--out=entry.zip").exit_code == 0
    verified = cli("verify", "entry.zip", "--strict", "--trust-code", "--suite", suites.FILE)
    assert verified.exit_code == 0, verified.output
