import json
import re

import pytest

from scripted_roles import RIGHT, WRONG, cut_off, play


def workflows(*goals, steps=("Find {x}.", "Say it.")):
    return {"workflows": [{"goal": goal, "steps": steps} for goal in goals], "status": "complete"}


def tried(*answers):
    return [f"<trace {n}> <answer>{answer}</answer>" for n, answer in enumerate(answers)]


def test_workflows_are_induced_from_all_successes_so_far_and_all_are_shown(serve):
    scripts = {
        "generator": tried(RIGHT, WRONG, RIGHT, WRONG),
        "curator": [workflows("Old"), workflows("First", "Second")],
    }
    played = play(serve, "awm", scripts, tasks=4)
    assert [re.findall(r"<trace (\d)", p) for p in played.asked["curator"]] == [["0"], ["0", "2"]]
    shown = [
        re.findall(r"## (\w+)\n1. Find {x}.\n2. Say it.", p) for p in played.asked["generator"]
    ]
    assert shown == [[], ["Old"], ["Old"], ["First", "Second"]]


def test_without_a_score_it_learns_from_what_the_model_judges_a_success(serve):
    verdicts = [{"reasoning": "", "success": success} for success in (False, True)]
    scripts = {"generator": tried(RIGHT, WRONG), "evaluator": verdicts, "curator": [workflows("A")]}
    [prompt] = play(serve, "awm", scripts, tasks=2, feedback=["none"]).asked["curator"]
    assert re.findall(r"<trace (\d)", prompt) == ["1"]


@pytest.mark.parametrize(
    "bad",
    [
        cut_off(json.dumps(workflows("A", "B"))[:-40]),
        workflows(),
        workflows("Short", steps=["One step."]),
    ],
)
def test_a_bad_induction_loses_neither_the_workflows_nor_the_success(serve, bad):
    scripts = {"generator": tried(RIGHT, RIGHT, RIGHT), "curator": [workflows("Kept"), bad]}
    played = play(serve, "awm", scripts, tasks=3)
    assert played.files["workflows.md"].startswith("## Kept")
    assert played.asked["curator"][2].count("<trace") == 3


def test_old_successes_make_room_and_their_workflows_are_still_shown(serve):
    scripts = {"generator": tried(*[RIGHT] * 10), "curator": [workflows("Kept")]}
    played = play(serve, "awm", scripts, tasks=10, options={"example_tokens": 100})
    last = played.asked["curator"][-1]
    assert ("<trace 0>" in last, "<trace 9>" in last, "## Kept" in last) == (False, True, True)
