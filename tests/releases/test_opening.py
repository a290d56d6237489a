"""Every folder opens with the steps, scores, contexts and costs that its release wrote down."""

import json
import re
from pathlib import Path

import pytest

import acebench

HERE = Path(__file__).parent
RUNS = sorted(path.parent for path in HERE.rglob("run.json"))
FOLDERS = sorted({path.parent for path in HERE.glob("*/*/results.json")})
FACTS = ("cell", "label", "feedback", "seed", "status", "n", "score", "gain", "metrics", "cost")
FACTS += ("errors", "updates", "changed", "unusable", "context_chars")
CABINET = re.compile(r"Look it up\.\n\nFile kinds\.txt:[a-z\n]+Tool look_up: The shelf for .*")


def name(folder):
    return folder.relative_to(HERE).as_posix()


def written(folder):
    return json.loads((folder / "results.json").read_text())


def picked(rows, keys):
    return [{key: row[key] for key in keys} for row in rows]


def test_each_release_and_a_suite_are_among_them():
    some = {"0.1.0/online", "0.1.0-files/story", "0.2.0/suite/few", "0.3.0/suite/both"}
    assert some <= set(map(name, RUNS))


@pytest.mark.parametrize("folder", RUNS, ids=name)
def test_scores_and_costs_are_as_they_were(folder):
    then, now = written(folder), acebench.load(folder).summary.to_json()
    if "cache_write_tokens" not in then["cost"]:
        for cost in (now["cost"], *(row["cost"] for row in now["results"])):
            for tally in (cost, *cost["stages"]):
                assert tally.pop("cache_write_tokens") == 0
    assert picked(now["results"], FACTS) == picked(then["results"], FACTS)
    assert now["cost"] == then["cost"]


@pytest.mark.parametrize("folder", RUNS, ids=name)
def test_steps_and_contexts_are_as_they_were(folder):
    run = acebench.load(folder)
    assert run.steps
    for cell in folder.glob("cells/*"):
        records = map(json.loads, (cell / "steps.jsonl").read_text().splitlines())
        then = [
            (step["phase"], step["epoch"], step["task"], step["score"], step["context_chars"])
            for step in records
            if step["type"] == "prediction"
        ]
        steps = [step for step in run.steps if step["cell"] == cell.name]
        now = [(s["phase"], s["epoch"], s["sample"], s["score"], s["context_chars"]) for s in steps]
        assert sorted(now) == sorted(then)
        if cell.name.startswith("cabinet"):  # its files and tools follow its text
            assert all(CABINET.fullmatch(run.context(step)) for step in steps)
            continue
        assert all(len(run.context(step)) >= step["context_chars"] for step in steps)
        if (cell / "context.txt").exists():
            last = [step for step in steps if step["phase"] == "test"][-1]
            assert run.context(last) == (cell / "context.txt").read_text()


def test_a_streams_periods_and_measures_are_as_they_were():
    stream = HERE / "0.3.0/stream"
    then, now = written(stream)["results"], acebench.load(stream).summary.to_json()["results"]
    assert then[1]["measures"]["stale"] == 0.5
    assert picked(now, ("periods", "measures")) == picked(then, ("periods", "measures"))


@pytest.mark.parametrize("written_by", ["0.2.0", "0.3.0"])
def test_a_suites_means_are_as_they_were(written_by):
    suite = HERE / written_by / "suite"
    keys = ("label", "feedback", "seeds", "score", "gain", "scores", "verdict", "calls", "tokens")
    now = acebench.load(suite).summary.to_json()["overall"]
    assert picked(now, keys) == picked(written(suite)["overall"], keys)


@pytest.mark.parametrize("folder", FOLDERS, ids=name)
def test_report_writes_its_page_and_tables(folder, cli):
    result = cli("report", folder, "--out=paper", "--figures=none")
    assert result.exit_code == 0, result.output
    assert "baseline" in Path("paper/results.csv").read_text()
    assert Path("paper/report.html").exists()


def test_show_prints_a_prompt(cli):
    folder = HERE / "0.1.0/edited-method"
    assert "Which desk?" in cli("show", folder, "--cell", "ace-label", "--step", 3).stdout


def test_verdicts_follow_todays_rules_though_no_constant_was_recorded():
    summary = acebench.load(HERE / "0.1.0/online").summary
    assert summary.constant.score == pytest.approx(1 / 3)
    assert [row.verdict for row in summary.results] == [None, "better", "no clear difference"]
