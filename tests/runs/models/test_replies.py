import json

import jsonschema
import pytest

from acebench.errors import Failure
from acebench.models.backends.mock import value_for
from acebench.models.defaults import without_defaults
from acebench.models.json_replies import answer_of, parse_json
from acebench.runlog.records import Reply


def record(**parts):
    return {
        "type": "object",
        "properties": parts,
        "required": list(parts),
        "additionalProperties": False,
    }


TEXT = {"type": "string"}
ADD, REMOVE = record(op={"const": "add"}, text=TEXT), record(op={"const": "remove"}, id=TEXT)
SCHEMA = record(ops={"type": "array", "items": {"anyOf": [ADD, REMOVE]}, "maxItems": 3})
ONE = '{"op": "add", "text": "a, [b] {c}"}'
WHOLE = f'{{"ops": [{ONE}]}}'


def parse(text, schema=SCHEMA, **fields):
    return parse_json(Reply(text=text, **fields), schema)


@pytest.mark.parametrize(
    "text",
    [
        WHOLE,
        f"```json\n{WHOLE}\n```",
        f"Bullet [1] and [str-00001] {{roughly}} hold, so:\n{WHOLE}\nThat is all [].",
        f"{WHOLE}\nAgain: {WHOLE}",
        f'{{"result": {WHOLE}}}',
        f"[{WHOLE}]",
        f"[{ONE}]",
        f'{{"ops": [{ONE},],}}',
        WHOLE.replace('"', "'"),
        WHOLE[:-1],
        f'{{"ops": [{ONE}, {{"op": "add", "text": "half of a sent',
        f'{{"ops": [{{"op": "merge"}}, {ONE}, 7]}}',
        f'{{"reasoning": "why", "ops": [{ONE[:-1]}, "id": "x"}}]}}',
    ],
)
def test_json_is_repaired_where_that_is_unambiguous(text):
    assert parse(text) == json.loads(WHOLE)


@pytest.mark.parametrize(
    "text",
    [
        "No changes.",
        '{"ops": [{"op": "add", "text": "half of a sent',
        '{"ops": [{"op": "merge"}]}',
        '{"ops": "none"}',
        f"{WHOLE} or else {WHOLE.replace('a,', 'z,')}",
        "[" * 100_000,
        "[" * 50_000 + "]" * 50_000,
    ],
    ids=lambda text: text[:30],
)
def test_the_rest_is_unusable(text):
    with pytest.raises(Failure) as caught:
        parse(text)
    assert caught.value.kind == "unusable"


def test_a_choice_to_say_nothing_is_usable():
    assert parse('Nothing to add: {"ops": []}') == {"ops": []}


def test_items_past_the_most_allowed_are_left_out():
    assert len(parse(f'{{"ops": [{", ".join([ONE] * 5)}]}}')["ops"]) == 3


def test_wherever_a_reply_is_cut_off_only_whole_values_are_kept():
    item = {"type": "object", "properties": {"n": {"type": "integer"}, "text": TEXT}}
    schema = {"type": "object", "properties": {"note": TEXT, "items": {"items": item}}}
    value = {"note": 'say "hi", ]', "items": [{"n": 123, "text": "a\\"}, {"text": "}", "n": 45}]}
    text, kept = json.dumps(value), set()
    for end in range(len(text)):
        try:
            found = parse(text[:end], schema, cut_off=True)
        except Failure as failure:
            assert "cut off" in failure.message
            continue
        items = found.get("items", [])
        assert found["note"] == value["note"]
        assert items == value["items"][: len(items)]
        kept.add(len(items))
    assert kept == {0, 1, 2}


def test_half_of_an_emoji_does_not_make_a_value_that_cannot_be_saved():
    assert parse('"a\\ud83d"', TEXT) == answer_of(Reply(text="a\ud83d")).text == "a?"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>maybe 3</think>\n\n4", "4"),
        ("maybe 3\n</think>\n4", "4"),
        ("[THINK]maybe 3[/THINK]4", "4"),
        ("<think>maybe <answer>3</answer>", ""),
        ("<think>maybe 3</think>", ""),
        ("<|channel|>analysis<|message|>3<|end|><|channel|>final<|message|>4<|return|>", "4"),
        ("<|channel|>analysis<|message|>maybe 3", ""),
        ("  indented", "  indented"),
        ("Write <think>so</think> first", "Write <think>so</think> first"),
    ],
)
def test_thinking_is_never_the_answer(text, answer):
    reply = answer_of(Reply(text=text))
    assert (reply.text, reply.failure) == (answer, None if answer else "empty")


def test_made_up_values_fit_their_schema_and_vary_with_the_seed_alone():
    node = {"properties": {"children": {"items": {"$ref": "#/$defs/node"}}}}
    schema = record(
        delta=SCHEMA,
        whole={"type": "integer", "exclusiveMinimum": 2, "exclusiveMaximum": 5},
        below={"type": "number", "maximum": -3},
        long={"type": "string", "minLength": 200, "maxLength": 201},
        maybe={"type": ["boolean", "null"]},
        tags={"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": True},
        pair={"type": "array", "prefixItems": [TEXT, {"type": "integer"}], "minItems": 2},
        tree={"$ref": "#/$defs/node"},
    ) | {"$defs": {"node": node}}
    values = [value_for(schema, str(seed)) for seed in range(30)]
    validator = jsonschema.Draft202012Validator(schema)
    for value in values:
        validator.validate(value)
    assert len({value["long"] for value in values}) == 30
    assert values[0] == value_for(schema, "0")


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
def test_a_number_that_json_cannot_hold_does_not_fit(number):
    assert parse(f"[1, {number}]", {"items": {"type": "number"}}) == [1]


def test_a_bad_item_does_not_use_up_a_place_in_a_full_list():
    text = f'{{"ops": [{{"op": "bad"}}, {ONE}, {ONE}, {ONE}, {ONE}]}}'
    assert parse_json(Reply(text=text), SCHEMA) == {"ops": [json.loads(ONE)] * 3}


def test_a_choice_is_known_in_another_case_or_in_brackets_unless_that_is_ambiguous():
    tag = record(op={"enum": ["tag"]}, id={"enum": ["str-1", "x", "X"]})
    schema = {"type": "array", "items": {"anyOf": [ADD, tag]}}
    given = [{"op": "Tag", "id": name, "why": ""} for name in ("[STR-1]", "[x]", "str-2", "X")]
    assert parse_json(Reply(text=json.dumps(given)), schema) == [
        {"op": "tag", "id": "str-1"},
        {"op": "tag", "id": "X"},
    ]


def test_only_a_required_keys_default_stands_in_and_only_that_is_not_sent():
    optional = {"type": "integer", "default": 1}
    schema = record(a=TEXT, b={"type": "integer", "default": 0})
    schema["properties"]["c"] = optional
    assert (
        parse('{"a": "x"}', schema) == parse('{"a": "x", "b": "?"}', schema) == {"a": "x", "b": 0}
    )
    assert parse('{"reply": {"a": "x", "b": 2}}', schema) == {"a": "x", "b": 2}
    assert without_defaults(schema)["properties"] == {
        "a": TEXT,
        "b": {"type": "integer"},
        "c": optional,
    }
    with pytest.raises(Failure):
        parse('{"a": "x", "c": "?"}', schema)
