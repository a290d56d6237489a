"""Periods, retests, bad feedback and votes, in whole runs."""

import collections
import itertools
import json
import re
import shutil
from pathlib import Path

import pytest

import acebench
import toys
from loopback import text_of
from tamperings import forged, journal, json_file, of

DRIFT = {"dataset.drift": True, "dataset.size": 12}


class Diarist:
    """Keeps what it is told, and notes how much it had learned when it was asked."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return f"Updates: {len(state)}" if state else ""

    def update(self, state, episode, model):
        told = [[e.label, e.score, e.explanation] for e in (episode, episode.retry(""))]
        return [*state, [episode.task.id, *told]]


def states(summary):
    cells = (Path(summary.out, "cells", row.cell) for row in summary.results if row.feedback)
    return [json.loads((cell / "state.json").read_text())["state"] for cell in cells]


def drifting(**options):
    return acebench.run("icl", model="mock", set=DRIFT, out="run", progress=False, **options)


def failures():
    return [f.rule for f in acebench.verify("run").findings if f.status == "failed"]


def test_retests_meet_their_periods_state_and_the_last_and_teach_nothing(serve):
    server = serve(lambda request: "oak")
    options = {"dataset": "helpdesk", "set": DRIFT, "feedback": "label", "concurrency": 1}
    (state,) = states(toys.run(server, Diarist, **options))
    assert len(state) == 12
    counts = re.findall(r"Updates: (\d+)", "".join(map(text_of, server.requests)))
    online = [*range(1, 4), 4, 4, *range(4, 8), 8, 8, *range(8, 12), 12, 12]
    assert list(map(int, counts)) == [*online, *[12] * 6]


def test_a_delayed_update_comes_that_many_samples_late(serve):
    server = serve(toys.half_right)
    (state,) = states(toys.run(server, Diarist, feedback="label", set={"probe.delay": 2}))
    assert re.findall(r"Updates: (\d+)", "".join(map(text_of, server.requests))) == ["1", "2", "3"]
    assert len(state) == 6


def test_noise_spoils_the_same_samples_at_each_level_and_in_retries_and_no_score(serve):
    levels = {"feedback": ["label", "verdict"], "set": {"probe.noise": 0.5}}
    summary = toys.run(serve(toys.half_right), Diarist, **levels)
    assert {row.score for row in summary.results if row.score is not None} == {0.5}
    spoilt = 0
    for (task, told, again), (_, verdict, _) in zip(*states(summary), strict=True):
        is_right = task[-1] in "024"
        assert told == again
        if told[0] == toys.label_of(task):
            assert (told[1:], verdict[1]) == ([is_right, "grader-notes"], is_right)
        else:
            assert (told[1:], verdict[1]) == ([0, ""], not is_right)
            spoilt += 1
    assert spoilt == 3


def test_noise_is_not_paid_for_where_there_is_no_feedback(serve):
    summary = toys.run(serve(toys.half_right), Diarist, limit=2, set={"probe.noise": 0.5})
    statuses = {row.feedback: row.status for row in summary.results}
    assert statuses == {None: "done", "label": "done", "none": "not applicable"}


def test_a_dataset_that_gives_its_scored_samples_as_retests_is_refused():
    rows = "input,label,period\nA?,yes,1\nB?,no,2\n"
    Path("test.csv").write_text(rows)
    Path("again.csv").write_text(rows)
    options = {"dataset.period": "period", "dataset.retest": "again.csv"}
    with pytest.raises(acebench.UsageError, match="its scored samples again"):
        acebench.run("icl", model="mock", dataset="test.csv", set=options)


def test_stale_answers_are_unknown_under_a_judge():
    Path("test.csv").write_text("input,label,period,was\nA?,red,1,\nB?,red,2,blue\n")
    options = {"dataset.period": "period", "dataset.was": "was", "dataset.scorer": "judge"}
    summary = acebench.run("icl", model="mock", dataset="test.csv", set=options, feedback="label")
    measures = summary.results[1].measures
    assert (measures.changed_samples, measures.stale) == (1, None)


def test_an_optimisers_gold_answers_are_spoilt_too(serve):
    server = serve(toys.half_right)
    toys.run(server, toys.Tuner, setting="offline", feedback="label", set={"probe.noise": 0.5})
    (asked,) = (text for text in map(text_of, server.requests) if "improve" in text)
    pairs = re.findall(r"input='item (\S+)', answer='(\S+)'", asked)
    assert sorted(label == toys.label_of(task) for task, label in pairs) == [0, 0, 0, 1, 1, 1]


def test_the_ceiling_is_told_each_periods_own_rules(serve):
    server = serve(lambda request: "oak")
    toys.run(server, "baseline", dataset="helpdesk", set=DRIFT, ceiling=True, concurrency=1)
    rules = [text for r in server.requests if "payments" in (text := r["messages"][0]["content"])]
    first, second, third = (rules[at] for at in (0, 4, 8))
    assert first == third != second


def test_verify_holds_a_run_to_the_order_of_its_periods_and_retests(shared_run):
    shared_run(drifting)
    assert failures() == []
    shutil.copytree("run", "honest")
    with forged(Path("run")) as records:
        early = next(step for step in of(records, "prediction") if step["phase"] == "retest")
        records.remove(early)
        records.insert(len(records) - 1, early)
    assert failures() == ["ORDER-2"]
    shutil.copytree("honest", "run", dirs_exist_ok=True)
    with json_file(Path("run/run.json")) as config:
        config["splits"]["test"]["periods"].pop()
    assert failures() == ["ORDER-2"]


def test_verify_finds_a_hidden_stale_answer(shared_run):
    shared_run(drifting)
    with forged(Path("run")) as records:
        of(records, "rollout")[0]["stale"] = True
    assert failures() == ["SCORE-1"]


def test_equal_cost_adds_a_vote_with_the_costliest_methods_tokens(serve):
    draws = collections.defaultdict(itertools.count)

    def reply(request):
        """When it samples, it is wrong in a new way each third time."""
        item = request["messages"][-1]["content"]
        is_right = request["temperature"] and (draw := next(draws[item])) % 3
        return toys.label_of(item[5:]) if is_right else f"no{request['temperature'] and draw}"

    server = serve(reply)
    options = {"feedback": "label", "limit": 3, "equal_cost": True, "in_process": True}
    rows = {row.method: row for row in toys.run(server, **options).results}
    tokens = {name: row.cost.input_tokens + row.cost.output_tokens for name, row in rows.items()}
    assert rows["vote"].options["samples"] == round(tokens["blabber"] / tokens["baseline"]) > 3
    assert rows["vote"].cost.rollouts == 3 * rows["vote"].options["samples"]
    assert (rows["baseline"].score, rows["vote"].score) == (0, 1)
    paid = len(server.requests)
    toys.run(server, **options)
    assert len(server.requests) == paid


def test_verify_counts_the_votes_again():
    acebench.run("vote", model="mock", limit=2, set={"vote.samples": 3}, out="run")
    assert failures() == []
    folder = next(Path("run/cells").glob("vote*"))
    with journal(folder) as records:
        of(records, "rollout")[-1]["votes"] += 1
    assert failures() == ["SCORE-1"]


def test_a_vote_pays_for_no_retest():
    summary = acebench.run("vote", model="mock", set=DRIFT | {"vote.samples": 2}, out="run")
    baseline, vote = summary.results
    assert (baseline.cost.calls, vote.cost.calls) == (12 + 2 * 6, 2 * 12)
    assert vote.measures.retention is None


def test_answers_that_an_environment_scores_are_not_voted_on(serve):
    server = serve(toys.half_right)
    with pytest.raises(acebench.UsageError, match="cannot be voted on"):
        toys.run(server, "icl", dataset="doors", equal_cost=True, in_process=True)
    assert server.requests == []
