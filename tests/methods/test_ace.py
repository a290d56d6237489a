import itertools
import json
import os
import random
import re
from pathlib import Path

import pytest

import acebench
from acebench_methods.ace import Ace
from scripted_roles import RIGHT, WRONG, cut_off, play

START = """\
## STRATEGIES
[str-00001] helpful=2 harmful=0 :: Read the question twice.
[str-00002] helpful=0 harmful=1 :: Guess when in doubt.

## FORMULAS
[cal-00007] helpful=0 harmful=0 :: Margin is income over revenue.
"""
ORIGINAL = [line for line in START.splitlines() if line.startswith("[")]


def reflection(insight="Carry the one.", **tags):
    tagged = [{"id": name.replace("_", "-"), "tag": tag} for name, tag in tags.items()]
    return {"error": "Wrong sum.", "cause": "Haste.", "insight": insight, "tags": tagged}


def add(text, section="STRATEGIES"):
    return {"op": "add", "section": section, "text": text}


def delta(*operations):
    return {"operations": list(operations)}


def ids_in(prompt):
    return re.findall(r"^- .*\((\w+-\d+)\)$", prompt, re.M)


def prose(seed, words=40):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices("abcdefghiklmnoprstu", k=5)) for _ in range(words))


@pytest.fixture
def ace(serve):
    def run(*, start=START, tasks=1, options=None, arguments=None, **scripts):
        options = {"rounds": 1, **(options or {})}
        if start:
            Path("start.txt").write_text(start)
            options["playbook"] = "start.txt"
        scripts = {"reflector": [reflection()], "curator": [delta()], **scripts}
        played = play(serve, "ace", scripts, tasks=tasks, options=options, **(arguments or {}))
        played.bullets = re.findall(r"^\[.*", played.files["playbook.txt"], re.M)
        return played

    return run


def test_an_insight_goes_to_the_curator_and_its_bullet_to_the_next_prompt(ace):
    played = ace(start=None, tasks=2, curator=[delta(add("Always carry.")), delta()])
    assert "Carry the one." in played.asked["curator"][0]
    first, second = played.asked["generator"]
    assert "Always carry." not in first
    assert "## STRATEGIES\n- Always carry. (str-00001)" in second
    assert (played.row.updates, played.row.changed) == (2, 1)


def test_deltas_add_update_and_remove(ace):
    operations = delta(
        {"op": "remove", "id": "str-00001"},
        {"op": "update", "id": "str-00002", "text": "- Never guess. (str-00002)"},
        add("Yield is dividend over price.", "FORMULAS"),
    )
    assert ace(curator=[operations]).bullets == [
        "[str-00002] helpful=0 harmful=0 :: Never guess.",
        ORIGINAL[2],
        "[cal-00008] helpful=0 harmful=0 :: Yield is dividend over price.",
    ]


@pytest.mark.parametrize(
    "bad",
    [
        {"op": "remove", "id": "str-00099"},
        {"op": "update", "id": "str-00001", "text": " "},
        {"op": "explode"},
        add(""),
        "add a bullet",
    ],
)
def test_one_bad_operation_does_not_lose_the_rest(ace, bad):
    played = ace(curator=[delta(bad, add("Check units."))])
    assert set(played.bullets) == {*ORIGINAL, "[str-00008] helpful=0 harmful=0 :: Check units."}
    assert played.row.unusable == 0


def test_a_removed_id_is_not_used_again(ace):
    script = [delta({"op": "remove", "id": "cal-00007"}), delta(add("Check units."))]
    assert ace(tasks=2, curator=script).bullets[-1].startswith("[str-00008]")


@pytest.mark.parametrize(
    "scripts",
    [
        {"reflector": ["I would rather not."]},
        {"curator": ["I would rather not."], "reflector": [reflection(str_00001="helpful")]},
        {"curator": [delta({"op": "remove", "id": "str-00099"})]},
    ],
)
def test_an_unusable_reply_is_counted_and_leaves_the_playbook(ace, scripts):
    played = ace(**scripts)
    assert (played.bullets, played.row.unusable, played.row.changed) == (ORIGINAL, 1, 0)


def test_the_reflector_sees_the_cited_bullets_and_its_tags_are_counted(ace):
    played = ace(
        generator=[f"By [str-00001] and str-00002: <answer>{RIGHT}</answer>"],
        reflector=[reflection(str_00001="helpful", str_00002="harmful", cal_00007="neutral")],
    )
    [prompt] = played.asked["reflector"]
    assert ids_in(prompt) == ["str-00001", "str-00002"]
    assert re.findall(r"=(\d)", "".join(played.bullets)) == list("300200")
    assert played.row.score == 1


def test_without_citations_the_reflector_sees_the_closest_bullets(ace):
    start = START + "".join(f"[cal-0001{n}] {prose(n)}\n" for n in range(9))
    [prompt] = ace(start=start, tasks=["What margin does this revenue give?"]).asked["reflector"]
    shown = ids_in(prompt)
    assert (shown[0], len(shown)) == ("cal-00007", 3)


def test_the_curator_sees_counters_and_the_generator_does_not(ace):
    played = ace(tasks=2, reflector=[reflection(str_00001="helpful")])
    assert "str-00001 +4 -0, str-00002 +0 -1" in played.asked["curator"][1]
    first, second = (prompt.partition("Question")[0] for prompt in played.asked["generator"])
    assert first == second


def test_in_a_long_playbook_an_id_may_be_loosely_written_but_not_made_up(ace):
    start = START + "".join(f"[cal-001{n:02}] {prose(n, 5)}\n" for n in range(30))
    script = [delta({"op": "remove", "id": name}) for name in ("[STR-00002]", "str-00099")]
    played = ace(start=start, tasks=2, curator=script)
    assert played.bullets[:2] == [ORIGINAL[0], ORIGINAL[2]]
    assert (len(played.bullets), played.row.unusable) == (32, 1)


def insights():
    counter = itertools.count(1)
    return lambda prompt: reflection(f"Insight {next(counter)}.", str_00001="helpful")


def test_refinement_stops_at_the_insight_that_makes_a_retry_right(ace):
    played = ace(
        options={"rounds": 5},
        reflector=insights(),
        generator=lambda prompt: RIGHT if "Insight 2." in prompt else WRONG,
    )
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (2, 3)
    assert "Insight 1." in played.asked["reflector"][1]
    assert re.findall(r"Insight \d", played.asked["curator"][0]) == ["Insight 2"]
    assert "helpful=3" in played.bullets[0]  # once a sample, not once a round
    assert played.row.score == 0


@pytest.mark.parametrize(("feedback", "attempts"), [("label", 3), ("verdict", 3), ("none", 1)])
def test_rounds_caps_refinement_and_only_a_verdict_brings_retries(ace, feedback, attempts):
    played = ace(options={"rounds": 3}, reflector=insights(), arguments={"feedback": [feedback]})
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (3, attempts)
    prompt = played.asked["reflector"][0]
    assert (RIGHT in prompt, "Score" in prompt) == (feedback == "label", feedback != "none")


def test_a_right_answer_gets_one_reflection(ace):
    played = ace(options={"rounds": 5}, reflector=insights(), generator=[RIGHT])
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (1, 1)


@pytest.mark.parametrize("last", [reflection(""), reflection("Second."), "not JSON"])
def test_without_a_verdict_refinement_stops_when_nothing_is_added(ace, last):
    played = ace(
        options={"rounds": 5},
        reflector=[reflection("First."), reflection("Second."), last],
        arguments={"feedback": ["none"]},
    )
    assert len(played.asked["reflector"]) == 3
    assert "Insight: Second." in played.asked["curator"][0]


def test_an_ungraded_retry_is_not_repeated(ace):
    Path("sealed.py").write_text(
        "import acebench\n"
        "class Sealed:\n"
        "    sealed = True\n"
        "    def load(self, split):\n"
        "        return [acebench.Sample(task=acebench.Task(id='a', input='?'), label='!')]\n"
        "    def score(self, sample, answer):\n"
        "        return 0\n"
        "@acebench.hookimpl\n"
        "def acebench_datasets():\n"
        "    return {'sealed': Sealed}\n"
    )
    arguments = {"dataset": "sealed", "plugin": ["sealed.py"]}
    played = ace(options={"rounds": 4}, reflector=insights(), arguments=arguments)
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (4, 2)


def test_without_the_reflector_the_curator_reads_the_episode_and_tags(ace):
    reply = {"tags": [{"id": "str-00001", "tag": "harmful"}], **delta(add("Check units."))}
    played = ace(options=Ace.ablations["reflector"], curator=[reply])
    assert not played.asked["reflector"]
    assert RIGHT in played.asked["curator"][0]
    assert "helpful=2 harmful=1" in played.bullets[0]
    assert played.bullets[2].endswith("Check units.")


REWRITE = {
    "bullets": [
        {"id": "str-00001", "section": "STRATEGIES", "text": "Read it all."},
        {"id": "", "section": "FORMULAS", "text": "Check units."},
    ],
    "complete": True,
}


def test_without_deltas_whatever_the_rewrite_omits_is_lost(ace):
    assert ace(options=Ace.ablations["delta updates"], curator=[REWRITE]).bullets == [
        "[str-00001] helpful=2 harmful=0 :: Read it all.",
        "[for-00008] helpful=0 harmful=0 :: Check units.",
    ]


@pytest.mark.parametrize(
    "reply", [cut_off(json.dumps(REWRITE)[:-30]), {"bullets": [], "complete": True}]
)
def test_a_cut_off_or_empty_rewrite_leaves_the_playbook(ace, reply):
    played = ace(options={"incremental": False}, curator=[reply])
    assert (played.bullets, played.row.unusable) == (ORIGINAL, 1)


@pytest.mark.parametrize(("dedup", "count"), [(0.5, 3), (0.9, 4), ("none", 5)])
def test_dedup_sets_how_alike_merged_bullets_are(ace, dedup, count):
    operations = delta(add("read the question  twice."), add("Margin is the income over sales."))
    played = ace(options={"dedup": dedup}, curator=[operations])
    assert len(played.bullets) == count
    assert set(ORIGINAL) <= set(played.bullets)
    assert played.row.changed == (count > 3)


def test_merged_bullets_pool_their_counters(ace):
    start = START.replace("helpful=0 harmful=1", "helpful=5 harmful=1")
    update = {"op": "update", "id": "str-00002", "text": "Read the question twice."}
    assert ace(start=start, curator=[delta(update)]).bullets == [
        "[str-00001] helpful=7 harmful=0 :: Read the question twice.",
        ORIGINAL[2],
    ]


def test_a_near_duplicate_corrects_a_bullet_that_did_harm(ace):
    ratio = "To find the current ratio, divide current {} by current {} and round to two decimals."
    wrong, right = ratio.format("liabilities", "assets"), ratio.format("assets", "liabilities")
    played = ace(
        start=f"## FORMULAS\n[cal-00001] helpful=2 harmful=0 :: {wrong}",
        reflector=[reflection(cal_00001="harmful")],
        curator=[delta(add(right, "FORMULAS"))],
    )
    assert played.bullets == [f"[cal-00001] helpful=2 harmful=0 :: {right}"]


def test_an_embedder_merges_paraphrases_and_embeds_each_bullet_once(ace):
    def vectors(texts):
        topics = ["twice|again", "Guess", "Margin", "units"]
        return [[float(bool(re.search(topic, text))) for topic in topics] for text in texts]

    script = [delta(add("Go over it again.")), delta(add("Check units."))]
    played = ace(tasks=2, curator=script, embedder=vectors)
    assert set(played.bullets) == {*ORIGINAL, "[str-00009] helpful=0 harmful=0 :: Check units."}
    assert played.asked["embedder"][-1] == ["Check units."]


@pytest.mark.parametrize(("max_tokens", "kept"), [(50, "1278"), (48, "178"), (42, "18")])
def test_pruning_drops_harmful_bullets_and_then_old_ones(ace, max_tokens, kept):
    played = ace(options={"max_tokens": max_tokens}, curator=[delta(add("Check all the units."))])
    assert sorted(line[9] for line in played.bullets) == list(kept)


def test_a_bullet_that_cannot_fit_does_not_push_out_the_others(ace):
    assert ace(options={"max_tokens": 50}, curator=[delta(add(prose(0)))]).bullets == ORIGINAL


def test_max_chars_bounds_a_bullet(ace):
    played = ace(options={"max_chars": 60}, curator=[delta(add(prose(0)), add("Check units."))])
    assert [line for line in played.bullets if line not in ORIGINAL] == [
        "[str-00008] helpful=0 harmful=0 :: Check units."
    ]
    assert "under 5 words" in played.asked["curator"][0]


def test_one_round_costs_three_calls_a_sample(ace):
    played = ace(tasks=6, curator=lambda prompt: delta(add(prose(prompt))))
    calls = {role: len(prompts) for role, prompts in played.asked.items()}
    assert calls == {"baseline": 6, "generator": 6, "reflector": 6, "curator": 6}
    assert played.row.cost.calls == 18


@pytest.mark.slow
def test_generator_prompts_repeat_nine_tenths_of_the_one_before(ace, public_data):
    sections, steps = itertools.cycle(Ace().start().sections), itertools.count()

    def tag_one(prompt):
        shown = ids_in(prompt)[:1]
        return reflection(**dict.fromkeys(shown, "harmful" if next(steps) % 3 else "helpful"))

    played = ace(
        start=None,
        reflector=tag_one,
        curator=lambda prompt: delta(add(prose(prompt), next(sections))),
        arguments={"dataset": "formula", "set": {"dataset.path": public_data / "finance"}},
    )
    prompts = played.asked["generator"]
    assert len(prompts) == len(played.bullets) == 200
    assert sum(map(int, re.findall(r"ful=(\d+)", played.files["playbook.txt"]))) == 199
    repeated = sum(map(len, map(os.path.commonprefix, itertools.pairwise(prompts))))
    share = repeated / sum(map(len, prompts))
    print(f"repeated prefix: {share:.1%}")
    assert share >= 0.9


def test_a_start_file_over_the_size_is_refused(ace):
    with pytest.raises(acebench.UsageError, match=r"start\.txt is about \d+ tokens.*max_tokens"):
        ace(options={"max_tokens": 20})


def test_a_dedup_of_zero_is_refused_with_the_way_to_switch_it_off(ace):
    with pytest.raises(acebench.UsageError, match="none to switch it off"):
        ace(options={"dedup": 0})
