import itertools
import re

import pytest

from scripted_roles import RIGHT, WRONG, cut_off, play

TASKS = ["Price of red apples?", "Price of green apples?", "Speed of a train?", "Speed of a tram?"]


def sheet(text):
    return {"assessment": "Sound.", "cheatsheet": text}


def sheets():
    counter = itertools.count(1)
    return lambda prompt: sheet(f"Sheet {next(counter)}.")


def shown(prompts):
    return ["".join(re.findall(r"Sheet (\d)", prompt)) for prompt in prompts]


def test_cumulative_rewrites_the_sheet_after_each_answer(serve):
    played = play(serve, "cheatsheet", {"curator": sheets()}, tasks=3)
    assert shown(played.asked["generator"]) == shown(played.asked["curator"]) == ["", "1", "2"]
    assert all(RIGHT in prompt and WRONG in prompt for prompt in played.asked["curator"])
    assert played.files == {"cheatsheet.md": "Sheet 3.\n"}


def test_synthesis_rewrites_the_sheet_before_each_answer(serve):
    options = {"mode": "synthesis"}
    played = play(serve, "cheatsheet", {"curator": sheets()}, tasks=3, options=options)
    assert shown(played.asked["generator"]) == ["", "1", "2"]
    assert shown(played.asked["curator"]) == ["", "1"]
    assert [prompt.count(RIGHT) for prompt in played.asked["curator"]] == [1, 2]
    assert played.files == {"cheatsheet.md": "Sheet 2.\n"}


def last_tasks(played):
    """The tasks in the last synthesis prompt: those retrieved, and then the next one."""
    return re.findall("|".join(map(re.escape, TASKS)), played.asked["curator"][-1])


def test_synthesis_retrieves_the_k_most_similar_tasks(serve):
    options = {"mode": "synthesis", "k": 1}
    played = play(serve, "cheatsheet", {"curator": sheets()}, tasks=TASKS, options=options)
    retrieved, current = last_tasks(played)
    assert TASKS.index(retrieved) == TASKS.index(current) ^ 1


def test_synthesis_retrieves_by_embeddings_when_there_is_an_embedder(serve):
    def vectors(texts):
        return [[TASKS.index(text) % 2, 1 - TASKS.index(text) % 2] for text in texts]

    scripts, options = {"curator": sheets(), "embedder": vectors}, {"mode": "synthesis", "k": 1}
    retrieved, current = last_tasks(
        play(serve, "cheatsheet", scripts, tasks=TASKS, options=options)
    )
    assert TASKS.index(retrieved) == TASKS.index(current) ^ 2


def test_memory_bounds_the_tasks_that_are_kept(serve):
    options = {"mode": "synthesis", "memory": 2}
    played = play(serve, "cheatsheet", {"curator": sheets()}, tasks=TASKS, options=options)
    assert len(last_tasks(played)) == 2 + 1


@pytest.mark.parametrize("mode", ["cumulative", "synthesis"])
def test_a_missing_cut_off_or_oversized_sheet_leaves_the_old_one(serve, mode):
    bad = [
        "No sheet today.",
        sheet(" "),
        cut_off('{"assessment": "Sound.", "cheatsheet": "Sheet 2'),
        sheet("Sheet 2." * 11),
    ]
    scripts = {"curator": [sheet("Sheet 1."), *bad], "generator": [RIGHT]}
    tasks = 5 if mode == "cumulative" else 6  # the first task has no past to draw on
    played = play(
        serve, "cheatsheet", scripts, tasks=tasks, options={"mode": mode, "max_tokens": 20}
    )
    assert played.files == {"cheatsheet.md": "Sheet 1.\n"}
    assert shown(played.asked["generator"])[1:] == ["1"] * (tasks - 1)
    assert (played.row.unusable, played.row.score) == (4, 1)


def test_a_sheet_of_code_as_large_as_the_paper_saw_reaches_the_agent_and_the_curator_whole(serve):
    entry = "### Sum up to {n}\nExample:\n```python\nprint(sum(range({n})))\n```\nUses: {n}\n"
    large = "".join(entry.format(n=n) for n in range(1100)).strip()
    assert len(large) > 4 * 18_282
    played = play(serve, "cheatsheet", {"curator": [sheet(large)]}, tasks=2)
    assert large in played.asked["generator"][1]
    assert large in played.asked["curator"][1]
    assert played.row.unusable == 0
