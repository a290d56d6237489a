"""Model-labelled replies of each kind that is easy to misread, as `direct` hands them on."""

import json
from collections import Counter
from pathlib import Path

import pytest

import acebench
from acebench_agents.replies import final_answer
from acebench_datasets.scorers import SCORERS, Json
from tables import jsonl


def cases_in(name):
    lines = (Path(__file__).with_name("cases") / name).read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


CASES = cases_in("kinds_of_reply.jsonl") + cases_in("more_replies.jsonl")


def sample(label, question="", instructions=""):
    task = acebench.Task(id="0", input=question, instructions=instructions)
    return acebench.Sample(task=task, label=label)


def grade(case):
    scorer = SCORERS[case["scorer"]]()
    score = scorer.score_unfinished if case.get("cut_off") else scorer.score
    asked = sample(case["label"], case["input"], scorer.instructions)
    return score(asked, final_answer(case["reply"]).strip())


@pytest.mark.parametrize("kind", sorted({case["kind"] for case in CASES}))
def test_replies_get_a_careful_readers_grade(kind):
    assert [case for case in CASES if case["kind"] == kind and grade(case) != case["grade"]] == []


@pytest.mark.parametrize(
    ("name", "documented"),
    [
        ("unseen_replies.jsonl", {(0, 0): 51, (1, 1): 37, (1, 0): 8}),
        ("unseen_qualified_replies.jsonl", {(0, 0): 23, (0, 1): 9, (1, 1): 29, (1, 0): 1}),
    ],
)
def test_replies_that_the_rules_were_not_tuned_on_get_the_documented_counts(name, documented):
    """A rule that is written to meet one of these spoils the measure. Write new ones then."""
    assert Counter((case["grade"], grade(case)) for case in cases_in(name)) == documented


def test_every_label_is_right_for_itself():
    assert [
        case for case in CASES if not grade(case | {"reply": case["label"], "cut_off": 0})
    ] == []


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ('{"to": {"city": "Oslo", "zip": 1}, "tags": ["a", "b"]}', 1),
        ('{"to": {"city": "Oslo", "zip": 2}, "tags": ["a", "b"]}', 2 / 3),
        ('{"to": {"city": "Oslo", "zip": 1}, "tags": ["a", "b"], "more": 1}', 3 / 4),
        ('{"tags": ["b", "a"]}', 0),
        ("Oslo", 0),
    ],
)
def test_json_by_field_counts_the_fields_of_both(answer, score):
    label = sample('{"to": {"city": "Oslo", "zip": 1}, "tags": ["a", "b"]}')
    assert Json(by_field=True).score(label, answer) == score
    assert Json().score(label, answer) == (score == 1)


def test_an_option_reaches_the_scorer_that_the_labels_choose(serve):
    path = jsonl({"input": "Q", "answer": {"team": "billing", "urgent": True}})
    server = serve(lambda request: '{"team": "billing", "urgent": false}')
    common = {"dataset": path, "model": "m", "base_url": server.url, "out": "r"}
    summary = acebench.run("baseline", set={"scorer.by_field": "true"}, **common)
    assert summary.results[0].score == 0.5
    with pytest.raises(acebench.UsageError, match=r"scorer\.by_field was true"):
        acebench.run("baseline", **common)
