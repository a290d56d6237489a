import itertools
import json
import random
import re
from pathlib import Path

import pytest

import acebench
from acebench_methods.ace import Ace
from loopback import error
from scripted_roles import RIGHT, WRONG, add, cut_off, delta, play, reflection

START = """\
## STRATEGIES
[str-00001] helpful=2 harmful=0 :: Read the question twice.
[str-00002] helpful=0 harmful=1 :: Guess when in doubt.

## FORMULAS
[cal-00007] helpful=0 harmful=0 :: Margin is income over revenue.
"""
ORIGINAL = [line for line in START.splitlines() if line.startswith("[")]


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


@pytest.mark.parametrize("bad", [add(" "), "add a bullet"])
def test_one_bad_bullet_does_not_lose_the_rest(ace, bad):
    played = ace(curator=[delta(bad, add("Check units."))])
    assert set(played.bullets) == {*ORIGINAL, "[str-00008] helpful=0 harmful=0 :: Check units."}
    assert played.row.unusable == 0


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
    assert "harmful=2" in played.bullets[0]  # once a round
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
    assert (len(played.asked["reflector"]), len(played.asked["generator"])) == (1, 2)


REWRITE = {
    "reasoning": "",
    "bullets": [
        {"id": "[STR-00001]", "section": "STRATEGIES", "text": "Read it all."},
        {"id": "", "section": "FORMULAS", "text": "Check units."},
    ],
    "status": "complete",
}


def test_without_deltas_whatever_the_rewrite_omits_is_lost(ace):
    assert ace(options=Ace.ablations["delta updates"], curator=[REWRITE]).bullets == [
        "[str-00001] helpful=2 harmful=0 :: Read it all.",
        "[for-00008] helpful=0 harmful=0 :: Check units.",
    ]


@pytest.mark.parametrize(
    "reply",
    [
        cut_off(json.dumps(REWRITE)[:-30]),
        REWRITE | {"bullets": []},
        REWRITE | {"status": "partial"},
    ],
)
def test_a_cut_off_or_empty_rewrite_leaves_the_playbook(ace, reply):
    played = ace(options={"incremental": False}, curator=[reply])
    assert (played.bullets, played.row.unusable) == (ORIGINAL, 1)


def test_a_bullet_that_cannot_fit_does_not_push_out_the_others(ace):
    assert ace(options={"max_tokens": 50}, curator=[delta(add(prose(0)))]).bullets == ORIGINAL


def test_one_round_costs_three_calls_a_sample(ace):
    played = ace(tasks=6, curator=lambda prompt: delta(add(prose(prompt))))
    calls = {role: len(prompts) for role, prompts in played.asked.items()}
    assert calls == {"baseline": 6, "generator": 6, "reflector": 6, "curator": 6}
    assert played.row.cost.calls == 18


def test_a_start_file_over_the_size_is_refused(ace):
    with pytest.raises(acebench.UsageError, match=r"start\.txt is about \d+ tokens.*max_tokens"):
        ace(options={"max_tokens": 20})


def test_a_dedup_of_zero_is_refused_with_the_way_to_switch_it_off(ace):
    with pytest.raises(acebench.UsageError, match="none to switch it off"):
        ace(options={"dedup": 0})


PARTS = {part: f"<{part}>" for part in ("reasoning", "error", "cause", "approach", "insight")}


def test_the_task_the_trace_and_each_part_of_a_reflection_reach_the_roles_that_need_them(ace):
    start = START + "".join(f"[cal-001{n:02}] Bullet {n}, {prose(n, 5)}\n" for n in range(40))
    played = ace(
        start=start,
        tasks=["<task>"],
        options={"rounds": 5},
        generator=[f"<trace> <answer>{WRONG}</answer>", f"<retrace> <answer>{RIGHT}</answer>"],
        reflector=[reflection(**PARTS)],
    )
    markers = ["<task>", "<trace>", "<retrace>", *PARTS.values()]
    prompts = [*played.asked["generator"], *played.asked["reflector"], *played.asked["curator"]]
    first, retry, reflector, curator = ({m for m in markers if m in prompt} for prompt in prompts)
    assert first == {"<task>"}
    assert reflector == {"<task>", "<trace>"}
    assert retry == {"<task>", *PARTS.values()}
    assert curator == set(markers)
    assert [len(re.findall(r"Bullet \d", prompt)) for prompt in prompts] == [40] * 4


def test_both_roles_reason_before_they_decide(serve):
    server = serve(lambda request: "{}")
    acebench.run("ace", model="m", base_url=server.url, limit=1, feedback="label", progress=False)
    formats = [r["response_format"] for r in server.requests if "response_format" in r]
    assert [next(iter(f["json_schema"]["schema"]["properties"])) for f in formats] == [
        "reasoning"
    ] * 2


def test_additions_are_not_capped(ace):
    played = ace(start=None, curator=[delta(*(add(prose(n)) for n in range(25)))])
    assert len(played.bullets) == 25


def test_blame_deletes_nothing_below_the_size(ace):
    played = ace(tasks=4, reflector=[reflection(harmful=["[CAL-00007]", "cal-00099"])])
    assert played.bullets == [*ORIGINAL[:2], ORIGINAL[2].replace("harmful=0", "harmful=4")]
    assert all("Margin" in prompt for prompt in played.asked["generator"])


def test_a_bullet_that_is_both_praised_and_blamed_gets_no_tag(ace):
    tags = reflection(helpful=["str-00001", "str-00002"], harmful=["str-00002", "cal-00007"])
    assert re.findall(r"=(\d)", "".join(ace(reflector=[tags]).bullets)) == list("300101")


@pytest.mark.parametrize(
    "scripts",
    [
        {"curator": ["I would rather not."], "reflector": [reflection(harmful=["str-00001"])]},
        {"curator": [delta(add(" "))]},
    ],
)
def test_an_unusable_curation_is_counted_and_leaves_the_playbook(ace, scripts):
    played = ace(**scripts)
    assert (played.bullets, played.row.unusable, played.row.changed) == (ORIGINAL, 1, 0)


@pytest.mark.parametrize(
    "reply", [cut_off('{"reasoning": "On and on'), reflection(**dict.fromkeys(PARTS, " "))]
)
def test_an_unusable_reflection_is_counted_and_the_curator_still_reads_the_attempt(ace, reply):
    played = ace(options={"rounds": 5}, reflector=[reply], curator=[delta(add("Check units."))])
    assert (len(played.bullets), played.row.unusable, len(played.asked["generator"])) == (4, 1, 1)


@pytest.mark.parametrize(("feedback", "reflections"), [("none", 1), ("verdict", 5)])
def test_by_default_only_a_score_brings_more_rounds(ace, feedback, reflections):
    played = ace(options={"rounds": None}, reflector=insights(), arguments={"feedback": [feedback]})
    assert len(played.asked["reflector"]) == len(played.asked["generator"]) == reflections


@pytest.mark.parametrize("last", [reflection("Second."), "not JSON"])
def test_without_a_score_refinement_stops_when_nothing_is_added(ace, last):
    played = ace(
        options={"rounds": 5},
        reflector=[reflection("First."), reflection("Second."), last],
        arguments={"feedback": ["none"]},
    )
    assert len(played.asked["reflector"]) == 3
    assert played.asked["curator"][0].endswith("Second.")


def test_without_the_reflector_the_curator_reads_the_episode(ace):
    played = ace(options=Ace.ablations["reflector"], curator=[delta(add("Check units."))])
    assert not played.asked["reflector"]
    assert RIGHT in played.asked["curator"][0]
    assert played.bullets[2].endswith("Check units.")


@pytest.mark.parametrize(("dedup", "count"), [(0.1, 5), ("none", 7)])
def test_without_an_embedder_only_exact_repeats_are_left_out(ace, dedup, count):
    texts = ["Read the question  twice.", "Pick the least.", "Pick the most.", "Pick the most."]
    played = ace(options={"dedup": dedup}, curator=[delta(*map(add, texts))])
    assert len(played.bullets) == count
    assert set(ORIGINAL) <= set(played.bullets)


def vectors(texts):
    topics = ["twice|again", "Guess", "Margin", "units"]
    return [[float(bool(re.search(topic, text))) for topic in topics] for text in texts]


@pytest.mark.parametrize(
    ("verdict", "is_kept"),
    [
        ({"reasoning": "", "same": True}, False),
        ({"reasoning": "", "same": False}, True),
        ("?", True),
    ],
)
def test_a_close_bullet_is_left_out_only_if_the_model_confirms_it(ace, verdict, is_kept):
    script = [delta(add("Go over it again.")), delta(add("Check units."))]
    played = ace(tasks=2, curator=script, embedder=vectors, deduplicator=[verdict])
    assert ("Go over it again." in played.files["playbook.txt"]) == is_kept
    assert "[str-00009] helpful=0 harmful=0 :: Check units." in played.bullets
    [asked] = played.asked["deduplicator"]
    assert re.findall("twice|again", asked) == ["twice", "again"]
    assert played.asked["embedder"][-1] == ["Check units."]


@pytest.mark.parametrize(("max_tokens", "kept"), [(60, "1278"), (50, "178"), (40, "18")])
def test_past_the_size_harmful_bullets_go_and_then_old_ones(ace, max_tokens, kept):
    played = ace(options={"max_tokens": max_tokens}, curator=[delta(add("Check all the units."))])
    assert sorted(line[9] for line in played.bullets) == list(kept)


def test_long_text_is_clipped_and_the_update_stands(ace):
    long = f"Start {prose(0, 5000)} end."
    played = ace(
        options={"max_chars": 60}, reflector=[reflection(long)], curator=[delta(add(long))]
    )
    text = played.bullets[2].partition(" :: ")[2]
    assert (len(text), text[:5], text[-4:], played.row.unusable) == (60, "Start", "end.", 0)
    assert played.asked["curator"][0].endswith(text)


@pytest.mark.parametrize("window", [{}, {"model.context_window": 3000}])
def test_a_trace_too_long_for_the_model_is_clipped_and_the_update_stands(ace, window):
    def within(reply):
        refusal = error(400, "This model's maximum context length is 3000 tokens.")
        return lambda prompt: refusal if len(prompt) > 12_000 else reply

    played = ace(
        generator=[f"<first> {prose(0, 10_000)} <last> <answer>{WRONG}</answer>"],
        reflector=within(reflection()),
        curator=within(delta(add("Check units."))),
        arguments={"set": window},
    )
    assert len(played.bullets) == 4
    kept = ["Margin", "<first>", "<last>", RIGHT, "Carry the one."]
    assert all(text in played.asked["curator"][-1] for text in kept)
    assert (len(played.asked["curator"]) == 1) == bool(window)


def test_a_small_window_hides_bullets_and_deletes_none(ace):
    start = START + "".join(f"[cal-001{n:02}] {prose(n)}\n" for n in range(60))
    arguments = {"set": {"model.context_window": 3000}}
    played = ace(start=start, curator=[delta(add("Check units."))], arguments=arguments)
    assert len(played.bullets) == 64
    assert all(len(prompts[0]) < 12_000 for prompts in played.asked.values())


def test_a_bullet_with_a_misspelt_section_is_kept(ace):
    reply = {"add": [add("One.", "COMMON MISTAKES"), add("Two.", "formulas")]}
    played = ace(start=None, curator=[reply])
    assert [line[1:4] + line[-4:] for line in played.bullets] == ["forTwo.", "othOne."]


@pytest.mark.parametrize(
    "reply",
    [
        {"reasoning": "So.", "approach": ["Add.", "Carry."], "helpful": None},
        cut_off('{"reasoning": "So.", "approach": "Add.\\nCarry.", "insight": "On and o'),
    ],
)
def test_a_reflection_that_lacks_parts_counts_as_far_as_it_goes(ace, reply):
    played = ace(options={"rounds": 2}, reflector=[reply])
    text = "Reasoning: So.\nThe right approach: Add.\nCarry."
    assert text in played.asked["generator"][1]
    assert played.asked["curator"][0].endswith(text)
