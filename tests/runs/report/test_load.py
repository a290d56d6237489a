"""`acebench.load`, and `steps.csv`."""

import csv
import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import acebench
import explained
import staged
import suites
from manual import ROOT, blocks


@pytest.fixture
def server(serve):
    return serve(explained.reply)


def is_flat(rows):
    same_keys = all(list(row) == list(rows[0]) for row in rows)
    return same_keys and not any(
        isinstance(v, dict | list | tuple) for r in rows for v in r.values()
    )


def test_steps_and_results_are_flat_and_add_up_to_the_json(server):
    explained.online(server, limit=12, warmup=True, train_limit=3)
    run, (baseline, ace) = (
        acebench.load("run"),
        json.loads(Path("run/results.json").read_text())["results"],
    )
    assert is_flat(run.steps) and is_flat(run.results)
    assert [run.results[1][key] for key in ("score", "gain_interval.low", "cost.calls")] == [
        ace["score"],
        ace["gain_interval"][0],
        ace["cost"]["calls"],
    ]
    scored = explained.steps(phase="test")
    assert [(step["step"], step["index"]) for step in scored] == [(n + 4, n) for n in range(12)]
    assert fmean(step["score"] for step in scored) == ace["score"]
    assert fmean(step["baseline_score"] for step in scored) == baseline["score"]
    assert all(step["score"] == (step["answer"] == step["label"]) for step in run.steps)
    assert {step["baseline_score"] for step in explained.steps(phase="train")} == {None}


def test_a_steps_calls_and_context_are_read_on_demand(server):
    explained.online(server, limit=3)
    run, step = acebench.load("run"), explained.steps()[2]
    generator, reflector, _ = calls = run.calls(step)
    assert [each["role"] for each in calls] == ["generator", "reflector", "curator"]
    assert generator["prompt"] in [request["messages"] for request in server.requests]
    assert run.context(step) in generator["prompt"][0]["content"] and "For " in run.context(step)
    assert json.loads(reflector["reply"])["insight"] in run.learned(step)["playbook.txt"]


def test_a_fits_candidates_have_their_scores_and_one_is_kept(server):
    explained.offline(server)
    run = acebench.load("run")
    first, kept, other = run.candidates(run.results[1])
    assert [(each["train_rollouts"], each["dev_rollouts"]) for each in (first, kept)] == [
        (2, 0),
        (0, 8),
    ]
    assert kept["dev_score"] > other["dev_score"] and first["dev_score"] is None
    assert [each["kept"] for each in (first, kept, other)] == [False, True, False]
    assert kept["context"] == run.context(run.steps[-1])
    assert len(run.calls(run.results[1])) == 3 + 2 + 2 * 8


def test_train_and_dev_are_told_apart_where_they_share_ids():
    class Fitted(staged.Latest):
        def fit(self, state, trainer, model):
            trainer.rollout([*trainer.train[:1], *trainer.dev], "2")
            return "2"

    staged.run(Fitted, setting="offline", feedback=["label"], set={"dataset.size": 4})
    run = acebench.load("runs/a")
    [tried] = run.candidates(run.results[1])
    assert (tried["train_rollouts"], tried["dev_rollouts"], tried["dev_score"]) == (1, 4, 0.5)


def test_a_suite_has_a_task_in_every_row(serve, cli):
    suites.write()
    summary = suites.run(serve(suites.skilled), feedback="label", seeds=[0])
    suite = acebench.load("run")
    assert is_flat(suite.steps) and is_flat(suite.results) and is_flat(suite.overall)
    assert [row["score"] for row in suite.overall] == [row.score for row in summary.overall]
    assert [row["task"] for row in suite.results] == ["sums", "sums", "doubles", "doubles"]
    assert "doubles of" in suite.context(suite.steps[-1]) and "<table" in suite._repr_html_()
    cli("report", "run", "--figures=none")
    with open("run/report/steps.csv", newline="") as file:
        assert [row["task"] for row in csv.DictReader(file)] == [s["task"] for s in suite.steps]


@pytest.mark.parametrize("name", ["online", "offline", "interactive", "stopped"])
def test_a_run_of_the_first_release_loads(name):
    shutil.copytree(ROOT / "tests" / "releases" / "0.1.0" / name, "old")
    run = acebench.load("old")
    assert run.calls(run.steps[-1])[0]["prompt"] and len(run.results) > 1


def test_foreign_text_stays_text_in_a_notebook_and_a_spreadsheet(cli):
    staged.hostile_run(feedback=["label"])
    shown = acebench.load("runs/a")._repr_html_()
    assert "<img" not in shown and "&lt;img" in shown and "mock model" in shown
    Path("data.jsonl").write_text(json.dumps({"input": "=1+1", "label": "@x"}))
    acebench.run("icl", dataset="data.jsonl", model="mock", out="b", progress=False)
    cli("report", "b", "--figures=none")
    with open("b/report/steps.csv", newline="") as file:
        assert {(row["input"], row["label"]) for row in csv.DictReader(file)} == {("'=1+1", "'@x")}
    cli("report", "b", "--figures=none", "--no-steps", "--out=c")
    assert Path("c/results.csv").exists() and not Path("c/steps.csv").exists()


def test_what_is_no_run_or_no_step_gets_a_message():
    with pytest.raises(acebench.UsageError, match="nowhere is not a run folder"):
        acebench.load("nowhere")
    staged.run(set={"dataset.size": 1})
    run = acebench.load("runs/a")
    for wrong in (3, run.results[1], run.steps[1] | {"step": 0}):
        with pytest.raises(acebench.UsageError, match="Give one row of `steps`"):
            run.context(wrong)


@pytest.mark.slow
def test_the_how_to_page_and_a_method_from_a_cell_run_in_a_jupyter_kernel(needs):
    for module in ("nbclient", "ipykernel", "pandas"):
        needs(module)
    import nbclient
    import nbformat

    own = "acebench.run(Lessons, model='mock', limit=3, out='own').finished"
    sources = [*blocks("docs/guide/notebook.md", "python"), blocks("README.md", "python")[0], own]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    nbclient.NotebookClient(notebook, timeout=120).execute()
    shown = [
        output["data"] for cell in notebook.cells for output in cell.outputs if "data" in output
    ]
    assert "<table" in shown[0]["text/html"] and any("image/png" in each for each in shown)
    assert shown[-1]["text/plain"] == "True"
