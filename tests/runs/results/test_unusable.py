"""Unusable replies count whoever received them: the method, or the agent in any rollout."""

import base64
import gzip
import json
import re
from pathlib import Path

import acebench
import staged
import toys
from acebench.report.page.steps import packed_steps
from acebench.results.run_scores import RunScores
from acebench.runlog.reader import Run
from tamperings import cell, journal, of

PICKY = """
import acebench

class Picky:
    def solve(self, task, context, model):
        reply = model.ask(task.input)
        model.reject()
        return reply

@acebench.hookimpl
def acebench_agents():
    return {"picky": Picky}
"""


def picky_run(server, method, **options):
    Path("picky.py").write_text(PICKY)
    usual = {"plugin": [toys.FILE, "picky.py"], "agent": "picky", "feedback": ["label"]}
    return toys.run(server, method, set={"dataset.size": 2}, **usual | options)


def test_an_agents_rejections_count_in_the_result_and_in_each_step(serve, cli):
    summary = picky_run(serve(toys.half_right), "blabber")  # it retries each sample once
    assert [row.unusable for row in summary.results] == [2, 4]
    assert staged.notes(summary)["unusable"].text.startswith("6 replies were unusable")
    assert len(re.findall(r"changed +2\n", cli("show", "run", "--list").stdout)) == 2
    assert "Unusable replies: 2." in cli("show", "run", "--step", 2).stdout
    page = json.loads(gzip.decompress(base64.b64decode(packed_steps(RunScores(Run("run"))).data)))
    assert [[step["unusable"] for step in each["steps"]] for each in page["cells"]] == [
        [1, 1],
        [2, 2],
    ]


def test_rejections_in_a_fits_rollouts_belong_to_step_zero(serve, cli):
    summary = picky_run(serve(toys.half_right), "tuner", setting="offline")
    assert summary.results[1].unusable == 6  # two samples each of train, dev and test
    assert "Unusable replies: 4." in cli("show", "run", "--step", 0).stdout
    assert "Unusable replies in fit (step 0): 4." in cli("show", "run", "--list").stdout


def test_a_rollout_that_was_logged_twice_counts_once(serve, cli):
    picky_run(serve(toys.half_right), "blabber")
    with journal(cell(Path("run"))) as records:
        records[-1:-1] = of(records, "rollout")
    assert acebench.load("run").summary.results[1].unusable == 4
    assert "Unusable replies: 2." in cli("show", "run").stdout


def test_each_reply_in_which_react_finds_no_action_counts(serve):
    server = serve(lambda request: "Let me think about it.")
    options = {"dataset.size": 1, "agent.steps": 2}
    summary = toys.run(server, "baseline", dataset="doors", agent="react", set=options)
    assert summary.results[0].unusable == len(server.requests) == 2
