"""Tool calls, stop sequences, JSON-object mode and samples, from the handle to the wire."""

import json
import re

import jsonschema
import pytest

import acebench
from acebench.canonical import converter, dumps
from acebench.errors import Halt
from acebench.models.backends.mock import Mock
from acebench.models.request import Request
from acebench.runlog.records import Text, encode
from loopback import completion, error, text_of, tool_call
from manual import ROOT

NOTE = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "rank": {"type": "integer", "maximum": 3}},
    "required": ["text", "rank"],
}
TOOLS = [
    {"type": "function", "function": {"name": "add", "parameters": NOTE}},
    {"type": "function", "function": {"name": "clear"}},
]
ADD = {"type": "function", "function": {"name": "add"}}
HELLO = ({"role": "user", "content": "hello there"},)
CALLED = {"role": "assistant", "content": None, "tool_calls": [tool_call("add", {"text": "x"})]}
RESULT = {"role": "tool", "content": "Added.", "tool_call_id": "call_1"}


def send(model, messages=HELLO, **fields):
    return model.send(Request(role="r", messages=messages, **fields))


def converse(model):
    first = model.chat(HELLO, tools=TOOLS, tool_choice="required")
    result = RESULT | {"tool_call_id": first.tool_calls[0].id}
    return first, model.chat([*HELLO, first.message, result], tools=TOOLS)


def test_a_tool_call_and_its_result_reach_the_server_in_openais_shapes_and_replay(serve, step):
    server = serve(lambda request: CALLED if len(request["messages"]) == 1 else "Done.")
    live = step(server)
    first, second = converse(live.model)
    call = acebench.ToolCall(id="call_1", name="add", arguments='{"text": "x"}')
    assert first == acebench.Completion(text="", tool_calls=(call,))
    assert second.message == {"role": "assistant", "content": "Done."}
    assert [(r["tools"], r.get("tool_choice")) for r in server.requests] == [
        (TOOLS, "required"),
        (TOOLS, None),
    ]
    assert server.requests[1]["messages"] == [*HELLO, CALLED, RESULT]
    assert live.model.unusable == 0
    assert converse(live.replayed().model) == (first, second)


def test_a_plain_chat_is_logged_as_ask_is_and_ask_drops_other_keys(step):
    made = step()
    made.model.ask([HELLO[0] | {"name": "ann"}])
    made.model.chat(HELLO, tools=[], tool_choice="auto")
    made.model.chat("hello there")
    assert len({answer.call.request for answer in made.answers}) == 1
    line = json.loads(encode(made.answers[0]))
    assert "asked" not in line["call"] and "tool_calls" not in line["reply"]


def test_tool_calls_and_asked_names_fit_the_run_format(step):
    made = step()
    request = Request(role="r", messages=HELLO, tools=tuple(TOOLS), tool_choice=ADD)
    made.model.send(request, asked="gpt-4o")
    schema = json.loads((ROOT / "specs/run-format.schema.json").read_bytes())
    for name in ("call", "reply", "tool_call"):
        schema["$defs"][name]["additionalProperties"] = False
    for record in made.records:
        jsonschema.validate(json.loads(encode(record)), schema | {"$ref": "#/$defs/record"})


@pytest.mark.parametrize("choice", [None, "required", ADD])
def test_requests_and_completions_survive_json(step, choice):
    reply, _ = converse(step().model)
    messages = (*HELLO, reply.message, RESULT)
    request = Request(role="r", messages=messages, tools=tuple(TOOLS), tool_choice=choice)
    for record in (reply, request):
        assert converter.structure(json.loads(dumps(record)), type(record)) == record


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"messages": []}, "at least one"),
        ({"messages": [*HELLO, RESULT]}, "no earlier tool call"),
        ({"tools": [{"name": "add"}]}, "`tools` must be"),
        ({"tools": TOOLS, "tool_choice": "add"}, "`tool_choice` must be"),
        ({"tools": TOOLS[1:], "tool_choice": ADD}, "not among"),
    ],
)
def test_a_malformed_chat_is_refused_before_any_call(step, arguments, cause):
    made = step()
    with pytest.raises(ValueError, match=cause):
        made.model.chat(**{"messages": HELLO} | arguments)
    assert not made.records


def test_tool_calls_without_ids_or_with_object_arguments_are_read(serve, step):
    calls = [{"function": {"name": "add", "arguments": {"n": 1}}}, {"function": {"name": "clear"}}]
    server = serve(lambda _: {"content": "<think>Hm.</think>", "tool_calls": calls})
    reply = step(server).model.chat(HELLO, tools=TOOLS)
    assert (reply.text, [call.arguments for call in reply.tool_calls]) == ("", ['{"n": 1}', "{}"])
    assert len({call.id for call in reply.tool_calls}) == 2


def test_a_tool_call_is_no_answer_where_no_tool_was_offered(serve, step):
    with pytest.raises(Halt, match="empty reply"):
        step(serve(lambda _: CALLED)).model.ask("hello")


def test_a_key_that_is_echoed_in_arguments_is_hidden(serve, step, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a1b2c3d4e5")
    server = serve(lambda _: {"tool_calls": [tool_call("add", {"text": "sk-a1b2c3d4e5"})]})
    [call] = step(server).model.chat(HELLO, tools=TOOLS).tool_calls
    assert call.arguments == '{"text": "[hidden]"}'


def test_the_twin_of_a_conversation_keeps_its_shape_and_none_of_its_words(serve, step):
    server = serve(lambda r: error(400, "Oops.") if "hello" in text_of(r) else "OK")
    with pytest.raises(acebench.Failure, match="refused"):
        step(server).model.chat([*HELLO, CALLED, RESULT], tools=TOOLS, tool_choice=ADD)
    twin, words = server.requests[1], {"content": "Say OK."}
    called = CALLED | words | {"tool_calls": [tool_call("add", {})]}
    assert twin["messages"] == [HELLO[0] | words, called, RESULT | words]
    assert (twin["tools"], twin["tool_choice"]) == (TOOLS, ADD)


def test_a_server_that_takes_no_tools_stops_the_run_and_says_so(serve, step):
    server = serve(lambda _: error(400, "m does not support tools"))
    with pytest.raises(Halt) as caught:
        send(step(server).model, tools=tuple(TOOLS))
    assert "Choose a --model that can call tools" in str(caught.value.error)
    assert len(server.requests) == 1


def test_a_server_that_cannot_bar_tools_is_asked_without_the_choice(serve, step):
    refusal = error(404, "No endpoints found that support the provided 'tool_choice' value.")
    model = step(serve(lambda r: refusal if "tool_choice" in r else "hi")).model
    reply = send(model, tools=tuple(TOOLS), tool_choice="none")
    assert (reply.text, reply.dropped) == ("hi", ('tool_choice="none"',))


def test_a_fixed_seed_is_offset_by_the_sample(serve, step):
    server = serve(lambda _: "hi")
    model = step(server, extra={"seed": 7}).model
    for sample in (0, 1, 2, 0):
        send(model, sample=sample)
    send(step(server).model, sample=1)
    assert [request.get("seed") for request in server.requests] == [7, 8, 9, 7, None]


@pytest.mark.parametrize(
    ("mode", "prompt", "kind", "added"),
    [
        ("schema", "In JSON, please.", "json_object", False),
        ("schema", "Please.", "json_object", True),
        ("prompt", "In JSON, please.", None, True),
    ],
)
def test_json_object_mode_is_put_in_words_only_where_needed(serve, step, mode, prompt, kind, added):
    server = serve(lambda _: "{}")
    messages = ({"role": "user", "content": prompt},)
    send(step(server, json_mode=mode).model, messages, json_object=True)
    [request] = server.requests
    assert request.get("response_format", {}).get("type") == kind
    assert text_of(request) == prompt + "\n\nReply with a JSON object alone." * added


def test_a_rejected_json_object_mode_falls_back_once_and_keeps_a_tool_results_id(serve, step):
    server = serve(lambda r: error(400, "bad response_format") if "response_format" in r else "{}")
    model = step(server).model
    messages = (*HELLO, CALLED | {"content": ""}, RESULT)
    assert [send(model, messages, json_object=True).text for _ in range(2)] == ["{}", "{}"]
    assert ["response_format" in request for request in server.requests] == [True, False, False]
    assert server.requests[-1]["messages"][-1]["tool_call_id"] == "call_1"


def test_a_reply_from_another_model_keeps_no_tool_call(serve, step):
    names = iter("ab")
    made = step(serve(lambda _: completion(CALLED, model=next(names))))
    with pytest.raises(Halt):
        converse(made.model)
    assert [bool(answer.reply.tool_calls) for answer in made.answers] == [True, False]


def test_the_mock_calls_a_tool_that_it_must_and_validly(step):
    model = step().model
    [call] = model.chat(HELLO, tools=TOOLS, tool_choice=ADD).tool_calls
    jsonschema.validate(json.loads(call.arguments), NOTE)
    assert step().model.chat(HELLO, tools=TOOLS, tool_choice=ADD).tool_calls == (call,)
    [bare] = model.chat("bye", tools=TOOLS[1:], tool_choice="required").tool_calls
    assert (bare.name, bare.arguments, bare.id == call.id) == ("clear", "{}", False)
    assert not model.chat(HELLO, tools=TOOLS, tool_choice="none").tool_calls


@pytest.mark.parametrize("choice", [None, "auto"])
def test_the_mock_calls_an_optional_tool_that_adds_something_and_only_once(step, choice):
    model = step().model
    by_id = {"properties": {"note_id": {"type": "string"}}, "required": ["note_id"]}
    tools = [{"type": "function", "function": {"name": "drop", "parameters": by_id}}, *TOOLS]
    for word in "abcdefgh":
        messages = [{"role": "user", "content": word}]
        first = model.chat(messages, tools=tools, tool_choice=choice)
        [call] = first.tool_calls
        assert call.name == ADD["function"]["name"]
        messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": "Done."}]
        last = model.chat([*messages, *HELLO], tools=tools, tool_choice=choice)
        assert last.text and not last.tool_calls


def test_the_mock_samples_stops_and_gives_a_json_object(step):
    model = step().model
    texts = [send(model, sample=sample).text for sample in range(3)]
    assert (len(set(texts)), texts[0]) == (3, model.ask(HELLO))
    words = texts[0].split()
    assert send(model, stop=(words[3], f" {words[1]}", "absent")).text == words[0]
    assert send(model, stop=(words[0],)).failure == "empty"
    assert isinstance(json.loads(send(model, json_object=True).text), dict)


def test_each_sample_is_logged_as_its_own_request(step):
    made = step()
    texts = [send(made.model, sample=sample).text for sample in (0, 1)]
    bodies = [json.loads(each.body) for each in made.records if isinstance(each, Text)]
    assert [body.get("sample") for body in bodies] == [None, 1]
    again = made.replayed().model
    assert [send(again, sample=sample).text for sample in (1, 0)] == texts[::-1]


def test_the_mock_keeps_to_a_format_that_a_librarys_prompt_shows():
    def reply(prompt, **fields):
        messages = [{"role": "user", "content": prompt}]
        return Mock().send(Request(role="library", messages=messages, **fields)).text

    tagged = reply("Send <new>{your text}</new> and no more.")
    assert re.fullmatch(r"<new>[a-z ]+</new>", tagged)
    shown = {"facts": [{"id": "0", "text": "Likes green tea"}]}
    (fact,) = json.loads(reply(f"Reply as in {json.dumps(shown)}", json_object=True))["facts"]
    assert fact["id"] == "0"
    assert fact["text"] != "Likes green tea"
    assert json.loads(reply(f"Reply in JSON, as in {json.dumps(shown)}")).keys() == {"facts"}
    assert re.fullmatch(r"[a-z ]+", reply(f"Sum this up: {json.dumps(shown)}"))
