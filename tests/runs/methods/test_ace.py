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


def reflection(insight="Carry the one.", helpful=(), harmful=()):
    return {"cause": "Haste.", "insight": insight, "helpful": helpful, "harmful": harmful}


def add(text, section="STRATEGIES"):
    return {"section": section, "text": text}


def delta(*bullets):
    return {"add": list(bullets)}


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
    assert "## STRATEGIES\n- Always carry.\n" in second
    assert (played.row.updates, played.row.changed) == (2, 1)


def test_a_delta_adds_bullets_under_fresh_ids_and_leaves_the_rest(ace):
    added = delta(add("- Never guess. (str-00002)"), add("Yield is payout over price.", "FORMULAS"))
    assert ace(curator=[added]).bullets == [
        *ORIGINAL[:2],
        "[str-00008] helpful=0 harmful=0 :: Never guess.",
        ORIGINAL[2],
        "[cal-00009] helpful=0 harmful=0 :: Yield is payout over price.",
    ]


@pytest.mark.parametrize("bad", [add("Text.", "NO SUCH SECTION"), add(" "), "add a bullet"])
def test_one_bad_bullet_does_not_lose_the_rest(ace, bad):
    played = ace(curator=[delta(bad, add("Check units."))])
    assert set(played.bullets) == {*ORIGINAL, "[str-00008] helpful=0 harmful=0 :: Check units."}
    assert played.row.unusable == 0


def test_a_bullet_goes_at_its_second_net_harm_and_its_id_is_not_used_again(ace):
    blame = [reflection(harmful=["cal-00007"])] * 2
    played = ace(
        tasks=3, reflector=[*blame, reflection()], curator=[delta(), delta(), delta(add("New."))]
    )
    assert ["Margin" in prompt for prompt in played.asked["generator"]] == [True, True, False]
    assert [line[1:10] for line in played.bullets] == ["str-00001", "str-00002", "str-00008"]


@pytest.mark.parametrize(
    "scripts",
    [
        {"reflector": ["I would rather not."]},
        {"curator": ["I would rather not."], "reflector": [reflection(harmful=["str-00001"])]},
        {"curator": [delta(add(" "))]},
    ],
)
def test_an_unusable_reply_is_counted_and_leaves_the_playbook(ace, scripts):
    played = ace(**scripts)
    assert (played.bullets, played.row.unusable, played.row.changed) == (ORIGINAL, 1, 0)


@pytest.mark.parametrize(
    ("answer", "feedback", "harmful", "counters"),
    [
        (RIGHT, "label", ["cal-00007"], "300100"),
        (WRONG, "label", ["cal-00007"], "200101"),
        (WRONG, "none", ["cal-00007"], "300101"),
        (WRONG, "none", ["str-00001"], "200100"),
        (WRONG, "label", ["cal-00007", "str-00001"], "200100"),
    ],
)
def test_tags_count_unless_they_go_against_the_verdict_or_each_other_or_blame_most(
    ace, answer, feedback, harmful, counters
):
    tags = reflection(helpful=["str-00001"], harmful=harmful)
    played = ace(generator=[answer], reflector=[tags], arguments={"feedback": [feedback]})
    assert re.findall(r"=(\d)", "".join(played.bullets)) == list(counters)


def test_the_reflector_sees_the_closest_bullets_and_last_of_all_the_outcome(ace):
    start = START + "".join(f"[cal-0001{n}] {prose(n)}\n" for n in range(9))
    [prompt] = ace(start=start, tasks=["What margin does this revenue give?"]).asked["reflector"]
    shown = ids_in(prompt)
    assert (shown[0], len(shown)) == ("cal-00007", 4)
    assert prompt.endswith(f"The agent's answer was wrong. The correct answer is: {RIGHT}")


def test_a_tag_does_not_change_the_agents_prompt(ace):
    played = ace(tasks=2, reflector=[reflection(harmful=["str-00001"])])
    first, second = (prompt.partition("Question")[0] for prompt in played.asked["generator"])
    assert first == second


def test_the_agent_is_never_shown_an_id(ace):
    played = ace(
        start=START + "[cal-00008] Unlike [CAL-00007] and str-00003, use form W-2 or FOR-90001.",
        options={"rounds": 2},
        reflector=[reflection("Do not follow (str-00002), but carry.")],
    )
    first, retry = played.asked["generator"]
    assert "- Unlike and, use form W-2 or FOR-90001." in first
    assert "Do not follow, but carry." in retry
    assert "0000" not in first + retry


def test_a_wrong_bullet_loses_to_its_correction_though_the_agent_cites_nothing(ace):
    wrong, right = "Questions are answered with seventeen.", f"Say {RIGHT}."

    def blame(prompt):
        return reflection(harmful=["str-00001"] if wrong in prompt else [])

    played = ace(
        start=f"## STRATEGIES\n[str-00001] {wrong}",
        tasks=3,
        generator=lambda prompt: WRONG if wrong in prompt else RIGHT,
        reflector=blame,
        curator=[delta(add(right)), delta()],
    )
    assert played.bullets == [f"[str-00002] helpful=0 harmful=0 :: {right}"]
    assert played.row.score == pytest.approx(1 / 3)


def test_in_a_long_playbook_a_rewrite_may_write_an_id_loosely(ace):
    start = START + "".join(f"[cal-001{n:02}] {prose(n, 5)}\n" for n in range(30))
    kept = {"id": "[STR-00001]", "section": "STRATEGIES", "text": "Read the question twice."}
    reply = {"bullets": [kept], "complete": True}
    played = ace(start=start, options={"incremental": False}, curator=[reply])
    assert played.bullets == ORIGINAL[:1]


def insights():
    counter = itertools.count(1)
    return lambda prompt: reflection(f"Insight {next(counter)}.", harmful=["str-00001"])


def test_refinement_stops_at_the_insight_that_makes_a_retry_right(ace):
    played = ace(
        options={"rounds": 5},
        reflector=insights(),
        generator=lambda prompt: RIGHT if "Insight 2." in prompt else WRONG,
    )
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (2, 3)
    assert "Insight 1." in played.asked["reflector"][1]
    assert re.findall(r"Insight \d", played.asked["curator"][0]) == ["Insight 2"]
    assert "harmful=1" in played.bullets[0]  # once a sample, not once a round
    assert played.row.score == 0


@pytest.mark.parametrize(("feedback", "attempts"), [("label", 3), ("verdict", 3), ("none", 1)])
def test_rounds_caps_refinement_and_only_a_verdict_brings_retries(ace, feedback, attempts):
    played = ace(options={"rounds": 3}, reflector=insights(), arguments={"feedback": [feedback]})
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (3, attempts)
    prompt = played.asked["reflector"][0]
    told = RIGHT in prompt, "answer was wrong" in prompt
    assert told == (feedback == "label", feedback != "none")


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
    assert played.asked["curator"][0].endswith("Second.")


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
    reply = {"helpful": [], "harmful": ["str-00001"], **delta(add("Check units."))}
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
    played = ace(options={"dedup": dedup}, generator=[RIGHT], curator=[operations])
    assert len(played.bullets) == count
    assert set(ORIGINAL) <= set(played.bullets)
    assert played.row.changed == (count > 3)


def test_merged_bullets_pool_their_counters(ace):
    start = START.replace("helpful=0 harmful=1", "helpful=5 harmful=1")
    same = [{"id": f"str-0000{n}", **add("Read the question twice.")} for n in (1, 2)]
    reply = {"bullets": same, "complete": True}
    assert ace(start=start, options={"incremental": False}, curator=[reply]).bullets == [
        "[str-00001] helpful=7 harmful=0 :: Read the question twice."
    ]


RATIO = "To find the current ratio, divide current {} by current {} and round to two decimals."
OLD, NEW = RATIO.format("liabilities", "assets"), RATIO.format("assets", "liabilities")


@pytest.mark.parametrize(
    ("answer", "helpful", "texts"), [(WRONG, 0, [NEW]), (WRONG, 2, [OLD, NEW]), (RIGHT, 0, [OLD])]
)
def test_after_a_mistake_a_near_duplicate_is_taken_for_a_correction(ace, answer, helpful, texts):
    played = ace(
        start=f"## FORMULAS\n[cal-00001] helpful={helpful} harmful=0 :: {OLD}",
        generator=[answer],
        curator=[delta(add(NEW, "FORMULAS"))],
    )
    assert [line.partition(" :: ")[2] for line in played.bullets] == texts


def test_a_lesson_that_a_mistake_brings_back_becomes_the_later_one(ace):
    played = ace(tasks=2, curator=[delta(add("Read the question twice.")), delta()])
    first, second = (re.findall("Read|Margin", prompt) for prompt in played.asked["generator"])
    assert (first, second) == (["Read", "Margin"], ["Margin", "Read"])


def test_an_embedder_merges_paraphrases_and_embeds_each_bullet_once(ace):
    def vectors(texts):
        topics = ["twice|again", "Guess", "Margin", "units"]
        return [[float(bool(re.search(topic, text))) for topic in topics] for text in texts]

    script = [delta(add("Go over it again.")), delta(add("Check units."))]
    played = ace(tasks=2, generator=[RIGHT], curator=script, embedder=vectors)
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
    sections, tagged = itertools.cycle(Ace().start().sections), set()

    def tag_one(prompt):
        fresh = [name for name in ids_in(prompt) if name not in tagged][:1]
        tagged.update(fresh)
        return reflection(harmful=fresh)

    played = ace(
        start=None,
        reflector=tag_one,
        curator=lambda prompt: delta(add(prose(prompt), next(sections))),
        arguments={"dataset": "formula", "set": {"dataset.path": public_data / "finance"}},
    )
    prompts = played.asked["generator"][-200:]  # the rest are the baseline's
    assert len(prompts) == len(played.bullets) == 200
    assert sum(map(int, re.findall(r"ful=(\d+)", played.files["playbook.txt"]))) == len(tagged) > 20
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
