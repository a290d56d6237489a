"""What is said of a method that could reach labels, from edited journals."""

import re
from pathlib import Path

import pytest

import acebench
import built
import staged
from acebench.cli.terminal import print_compared
from acebench.results.views.compare import Leaderboard
from tamperings import journal, json_file


def run(out="runs/a", right=3, **options):
    return staged.run(out=out, set={"dataset.size": 4, "staged.right": right}, **options)


def record_opened(summary, row, *splits):
    with journal(Path(summary.out, "cells", summary.results[row].cell)) as records:
        records[-1]["opened"] = splits


def board(*folders, **limits):
    return Leaderboard.of(built.unverified(*folders, **limits))


def test_a_cell_that_opened_a_split_is_marked_and_its_note_names_the_split():
    first = run(seeds=[0, 1], feedback=["none"])
    record_opened(first, 1, "train")
    record_opened(first, 2, "train", "dev")
    summary = acebench.load("runs/a").summary
    assert ["saw-labels" in row.marks for row in summary.results] == [False, True, True]
    one, two = (note for note in summary.notes if note.kind == "saw-labels")
    assert (one.cells, two.cells) == ((first.results[1].cell,), (first.results[2].cell,))
    assert "train split's file, so it may have read labels whatever its feedback level" in one.text
    assert "the dev and train splits' files" in two.text


def test_the_mark_outlasts_a_resume_that_opened_nothing(shared_run):
    with journal(Path("runs/a/cells", shared_run(run).results[1].cell)) as records:
        records.insert(-1, {"type": "ended", "status": "stopped", "opened": ["dev"]})
    row = acebench.load("runs/a").summary.results[1]
    assert row.status == "done" and "saw-labels" in row.marks


def test_the_mark_is_in_every_format(cli):
    summary = run(seeds=[0, 1], feedback=["label"])
    record_opened(summary, 2, "train")
    printed = cli("report", "runs/a", "--figures", "none").stdout
    assert "SAW-LABELS" in printed
    assert re.search(r"Spread across seeds\n.*\nstaged right=3 \(saw-labels\)", printed)
    for name in ("report.html", "report/results.md", "report/results.tex"):
        assert "staged right=3 (saw-labels)" in Path("runs/a", name).read_text()
    for name in ("results.json", "results.csv", "stages.csv", "seeds.csv"):
        assert "saw-labels" in Path("runs/a/report", name).read_text()
    assert "(saw-labels)" in cli("show", "runs/a").stdout
    assert "(saw-labels)" in cli("show", "runs/a", "--cell", summary.results[2].cell).stdout
    assert "saw-labels" not in cli("show", "runs/a", "--cell", summary.results[1].cell).stdout


def test_an_entry_with_one_seed_that_saw_labels_is_listed_but_not_ranked(capsys):
    run("clean", seeds=[0, 1], feedback=["none"])
    record_opened(run("peeked", right=4, seeds=[0, 1], feedback=["none"]), 2, "train")
    leaderboard = board("clean", "peeked")
    ranks = [(each.run, each.rank) for each in leaderboard.results if each.feedback]
    assert ranks == [("clean", 1), ("peeked", None)]
    assert "opened the train split's file" in " ".join(leaderboard.notes)
    print_compared(built.unverified("clean", "peeked"))
    assert "unranked: staged right=4 (peeked; partial; saw-labels)" in capsys.readouterr().out


def test_a_cell_that_saw_labels_does_not_pass_the_gate_for_a_clean_one():
    run("old")
    record_opened(run("new"), 1, "train")
    assert board("old", "new", max_drop=0.5).regressions == (
        "staged right=3 (label) has no result to compare in new.",
    )
    assert board("new", "old", max_drop=0).ok


@pytest.mark.parametrize(
    ("in_process", "clock", "noted"),
    [(True, 0, True), (True, None, False), (False, 1, False), (None, None, False)],
)
def test_a_method_that_ran_in_process_gets_a_note_and_no_mark(shared_run, in_process, clock, noted):
    before = shared_run(run)
    with json_file(Path("runs/a/run.json")) as config:
        for cell in config["cells"]:
            cell.update(in_process=False, clock=None)
        config["cells"][1].update(in_process=in_process, clock=clock)
    summary = acebench.load("runs/a").summary
    assert summary.results == before.results
    notes = [each for each in summary.notes if each.kind == "in-process"]
    assert [each.cells for each in notes] == ([(before.results[1].cell,)] if noted else [])
    assert all("beside the labels" in each.text for each in notes)
