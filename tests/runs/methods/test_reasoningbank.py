import re

import pytest

from loopback import error
from scripted_roles import RIGHT, WRONG, play

TASKS = ["Price of red apples?", "Price of green apples?", "Speed of a train?", "Speed of a tram?"]


def items(prompt):
    """Four, each of which names the task."""
    [number] = [n for n, task in enumerate(TASKS) if task in prompt]
    item = {"title": "Title", "description": "When.", "content": f"Lesson {number}."}
    return {"reasoning": "", "items": [item] * 4}


def test_it_appends_three_items_a_task_and_shows_those_of_the_nearest_task(serve):
    played = play(serve, "reasoningbank", {"reflector": items}, tasks=TASKS)
    first, *_, last = played.asked["generator"]
    [number] = [n for n, task in enumerate(TASKS) if task in last]
    assert "Lesson" not in first
    assert re.findall(r"## Title\nWhen.\nLesson (\d)", last) == [str(number ^ 1)] * 3
    assert played.files["memory.md"].count("Lesson") == 12


@pytest.mark.parametrize(("answer", "aim"), [(RIGHT, "succeeded"), (WRONG, "failed")])
def test_a_score_chooses_the_prompt_and_no_judge_is_paid_for(serve, answer, aim):
    scripts = {"reflector": items, "generator": [answer]}
    played = play(serve, "reasoningbank", scripts, tasks=TASKS[:1], feedback=["verdict"])
    assert re.findall(r"This attempt (\w+)", played.asked["reflector"][0]) == [aim]
    assert not played.asked["evaluator"]


@pytest.mark.parametrize(("success", "aim"), [(True, "succeeded"), (False, "failed")])
def test_without_a_score_the_model_judges_and_its_reasons_are_passed_on(serve, success, aim):
    scripts = {"reflector": items, "evaluator": [{"reasoning": "<why>", "success": success}]}
    played = play(serve, "reasoningbank", scripts, tasks=TASKS[:1], feedback=["none"])
    [judged], [distilled] = played.asked["evaluator"], played.asked["reflector"]
    assert re.findall(r"This attempt (\w+)", distilled) == [aim]
    assert "<why>" in distilled
    assert WRONG in judged
    assert RIGHT not in judged + distilled


def test_an_input_too_long_for_the_embedder_costs_no_sample_and_no_lesson(serve):
    def vectors(texts):
        refusal = error(400, "This model's maximum context length is 128 tokens.")
        return refusal if len(texts[0]) > 512 else [[1, 0]]

    scripts = {"reflector": items, "generator": [RIGHT], "embedder": vectors}
    played = play(serve, "reasoningbank", scripts, tasks=[task * 150 for task in TASKS[:2]])
    assert (played.row.score, played.row.changed) == (1, 2)
    assert "Lesson" in played.asked["generator"][1]
