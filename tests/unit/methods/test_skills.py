import json
import re

import pytest
import yaml

import acebench
from acebench_methods.prompting import tokens
from acebench_methods.skills import Skills
from acebench_methods.skills.layout import Skill, valid_name
from episodes import Scripted, episode

TASK = episode().task


def reply(*names, delete=(), description="When to.", body="New text."):
    written = [{"name": name, "description": description, "body": body} for name in names]
    return json.dumps({"write": written, "delete": list(delete)})


def folder(count, body="Text"):
    return [Skill(name=f"s-{n}", description=f"On {n}.", body=f"{body} {n}.") for n in range(count)]


def opening(*skills, **fields):
    uses = [
        acebench.ToolUse(name="read_file", arguments={"path": s.path}, result="") for s in skills
    ]
    return episode(tool_calls=tuple(uses), **fields)


def test_the_context_is_empty_at_first_and_then_an_index_with_files():
    method = Skills()
    assert method.recall(method.start(), TASK, Scripted()) == acebench.Context()
    state = method.update(method.start(), episode(), Scripted(reply("Refund rules")))
    context = method.recall(state, TASK, Scripted())
    assert context.text.endswith("- refund-rules (skills/refund-rules/SKILL.md): When to.")
    assert "New text." not in context.text
    assert context.files == method.files(state)


@pytest.mark.parametrize(
    "text",
    [
        "Use when: \"refund\" or 'return' # or \\n",
        "one\n---\nname: two\n-----",
        "../../etc/passwd",
        "- [a]: {b} & *c | >",
        "Café 退款 🙂",
        "退款",
        "a\x00\x7f\x85\u2028\ufeffb",
        "404",
        "2026-01-01",
        "no",
        "---",
        "Ab-" * 40,
    ],
)
def test_awkward_text_makes_a_folder_that_meets_the_specification(text):
    state = Skills().update([], episode(), Scripted(reply(text, description=text, body=text)))
    ((path, content),) = Skills().files(state).items()
    before, front, body = content.split("---", 2)  # as the specification's own reader does
    fields = yaml.safe_load(front)
    assert (before, list(fields), body.strip()) == ("", ["name", "description"], text)
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", fields["name"]) and len(fields["name"]) <= 64
    assert path == f"skills/{fields['name']}/SKILL.md"
    assert valid_name(fields["name"]) == valid_name(path) == fields["name"]
    assert fields["description"] == state[0].description
    if text.isprintable():
        assert fields["description"] == text


def test_names_that_lose_letters_stay_apart_and_front_matter_is_not_doubled():
    model = Scripted(reply("退款 rules", "发货 rules", body="---\nname: x\n---\nText."))
    assert [skill.body for skill in Skills().update([], episode(), model)] == ["Text."] * 2


def test_an_opened_skill_is_shown_and_may_be_edited_or_deleted():
    state = folder(9)
    model = Scripted(reply("s-0", delete=["s-1", "absent"]))
    new = Skills().update(state, opening(*state[:2], score=0, label="billing"), model)
    (prompt,) = model.prompts
    assert all(text in prompt for text in ("Text 0.", "Text 1.", "On 5.", "billing"))
    assert prompt.count("<skill>") == 5
    assert new == [*state[2:], Skill(name="s-0", description="When to.", body="New text.")]


def test_a_skill_is_changed_only_by_a_reply_that_had_its_text():
    state = folder(9)
    shown = Scripted(reply())
    Skills().update(state, episode(), shown)
    first, second, third, *_ = (skill for skill in state if skill.body not in shown.prompts[0])
    model = Scripted(reply(first.name), reply(first.name, second.name, delete=[third.name]))
    new = Skills().update(state, episode(), model)
    assert first.body in model.prompts[1]
    assert (first in new, second in new, third in new, model.rejected) == (False, True, True, 1)


def test_a_failed_call_or_a_blank_skill_changes_nothing():
    state = folder(2)
    with pytest.raises(acebench.Failure):
        Skills().update(state, opening(state[0]), Scripted("No."))
    assert state == folder(2)
    model = Scripted(reply("s-0", delete=["s-0"], body=" "))
    assert Skills().update(state, episode(), model) == state
    assert model.rejected == 1


def test_a_full_folder_drops_the_skill_unused_for_longest():
    state = folder(3)
    new = Skills(max_skills=3).update(state, opening(state[0]), Scripted(reply("new")))
    assert [skill.name for skill in new] == ["s-2", "s-0", "new"]


def test_the_index_and_the_curators_prompt_keep_within_the_window():
    state = folder(200, body="退款 " * 100)
    model = Scripted(reply(), window=4000)
    context = Skills().recall(state, TASK, model)
    assert context.files and tokens(context.text + "".join(context.files)) < 1000
    Skills().update(state, opening(*state[:20], trace="退款 " * 9000), model)
    assert "<skill>" in model.prompts[0] and tokens(model.prompts[0]) < 3200
