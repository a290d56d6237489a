"""`acebench report` on a suite, and on several runs."""

import csv
import json
from pathlib import Path

import pytest

import acebench
import suites


@pytest.fixture
def server(serve):
    suites.write()
    return serve(suites.skilled)


def one_run(server, method, task, model="m"):
    out = f"{model}-{method}-{task}"
    options = {"feedback": "label", "limit": 4, "progress": False, "base_url": server.url}
    acebench.run(method, dataset=f"{task}.jsonl", model=model, out=out, **options)
    return out


def test_a_suite_is_methods_by_tasks_in_every_format(server, cli):
    icl = suites.row(suites.run(server, feedback="label", seeds=[0]))
    assert cli("report", "run", "--figures=none").exit_code == 0
    shown = [f"{score:.1%}" for score in (*icl.scores.values(), icl.score)]
    assert f"| icl | label | {' | '.join(shown)} |" in Path("run/report/results.md").read_text()
    latex = Path("run/report/results.tex").read_text()
    assert " & ".join(["icl", "label", *shown]).replace("%", r"\%") in latex
    assert "(trial, partial)" in latex
    with open("run/report/results.csv", newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (float(last["score"]), float(last["scores.sums"])) == (icl.score, icl.scores["sums"])
    assert "trial" in last["marks"]
    assert 'href="sums/report.html"' in Path("run/report/report.html").read_text()
    assert Path("run/report/sums/report.html").is_file()


def test_separate_runs_join_by_dataset_and_stay_apart_by_model(server, cli):
    folders = [one_run(server, "icl", task) for task in suites.SIZES]
    folders += [one_run(server, "retrieval", "sums"), one_run(server, "icl", "sums", "other")]
    found = json.loads(cli("report", *folders, "--figures=none", "--json").stdout)
    rows = {(row["model"], row["method"]): row for row in found["overall"]}
    assert list(rows["m", "icl"]["scores"]) == ["sums.jsonl", "doubles.jsonl"]
    assert rows["m", "icl"]["score"] == sum(rows["m", "icl"]["scores"].values()) / 2
    assert rows["m", "retrieval"]["score"] is rows["other", "icl"]["score"] is None
    assert len(found["tasks"]) == 4
    assert "other, online" in Path("report/results.md").read_text()


def test_other_samples_of_one_dataset_get_a_column_of_their_own(server, cli):
    first = one_run(server, "icl", "sums")
    acebench.run("icl", dataset="sums.jsonl", model="m", base_url=server.url, limit=2, out="few")
    found = json.loads(cli("report", first, "few", "--figures=none", "--json").stdout)
    assert found["overall"][0]["tasks"] == [f"sums.jsonl ({first})", "sums.jsonl (few)"]


def test_a_run_of_a_suites_task_joins_that_tasks_column(server, cli):
    suites.run(server, feedback="label", seeds=[0], limit=4)
    alone = one_run(server, "retrieval", "sums")
    found = json.loads(cli("report", alone, "run", "--figures=none", "--json").stdout)
    assert {tuple(row["tasks"]) for row in found["overall"]} == {("sums", "doubles")}
