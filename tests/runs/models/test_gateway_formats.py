"""The Responses and Messages APIs of the gateway, beside Chat Completions."""

import json

import httpx2
import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from acebench.contracts import ToolCall
from acebench.models.gateway.routes import respond
from acebench.runlog.records import Reply, Usage

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HELLO = [{"role": "user", "content": "hello"}]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
A, B = '{"text": "é"}', '{"text": "b"}'
CALLS = (ToolCall(id="a", name="add", arguments=A), ToolCall(id="b", name="add", arguments=B))
USAGE = Usage(
    input_tokens=10, output_tokens=4, cached_tokens=5, cache_write_tokens=3, reasoning_tokens=1
)
REPLIES = {
    "text": Reply(text="two\n\ndata: lines é", usage=USAGE),
    "calls": Reply(tool_calls=CALLS),
    "both": Reply(text="Adding.", tool_calls=CALLS),
    "empty": Reply(failure="empty"),
}
ADD = {"name": "add", "description": "Adds."}
CACHED = {"cache_control": {"type": "ephemeral"}}

# One conversation, in each format.
CONVERSATION = {
    CHAT: {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "one\ntwo"},
            {
                "role": "assistant",
                "content": "Adding.",
                "tool_calls": [
                    {"id": "a", "function": {"name": "add", "arguments": A}},
                    {"id": "b", "function": {"name": "add", "arguments": B}},
                ],
            },
            {"role": "tool", "tool_call_id": "a", "content": "Added."},
            {"role": "tool", "tool_call_id": "b", "content": "Full."},
            {"role": "user", "content": "And?"},
        ],
        "tools": [{"type": "function", "function": {**ADD, "parameters": TEXT}}],
        "tool_choice": {"type": "function", "function": {"name": "add"}},
        "parallel_tool_calls": False,
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": TEXT}},
        "max_tokens": 9,
        "temperature": 0.5,
        "top_p": 0.1,
    },
    RESPONSES: {
        "instructions": "Be brief.",
        "input": [
            {
                "role": "user",
                "content": [{"type": "input_text", "text": word} for word in ("one", "two")],
            },
            {"type": "reasoning", "id": "rs_1", "summary": []},
            {"role": "assistant", "content": [{"type": "output_text", "text": "Adding."}]},
            {"type": "function_call", "call_id": "a", "name": "add", "arguments": A},
            {"type": "function_call", "call_id": "b", "name": "add", "arguments": B, "id": "fc"},
            {"type": "function_call_output", "call_id": "a", "output": "Added."},
            {"type": "function_call_output", "call_id": "b", "output": "Full."},
            {"type": "message", "role": "user", "content": "And?"},
        ],
        "tools": [{"type": "function", **ADD, "parameters": TEXT, "strict": False}],
        "tool_choice": {"type": "function", "name": "add"},
        "parallel_tool_calls": False,
        "text": {"format": {"type": "json_schema", "name": "n", "schema": TEXT}},
        "max_output_tokens": 9,
        "temperature": 0.5,
        "top_p": 0.1,
        "include": ["reasoning.encrypted_content"],
    },
    MESSAGES: {
        "system": [{"type": "text", "text": "Be brief.", **CACHED}],
        "messages": [
            {
                "role": "user",
                "content": [{"type": "text", "text": word} for word in ("one", "two")],
            },
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
                    {"type": "text", "text": "Adding."},
                    {"type": "tool_use", "id": "a", "name": "add", "input": json.loads(A)},
                    {"type": "tool_use", "id": "b", "name": "add", "input": json.loads(B)},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "a", "content": "Added."},
                    {
                        "type": "tool_result",
                        "tool_use_id": "b",
                        "content": [{"type": "text", "text": "Full."}],
                    },
                    {"type": "text", "text": "And?"},
                ],
            },
        ],
        "tools": [{**ADD, "input_schema": TEXT, **CACHED}],
        "tool_choice": {"type": "tool", "name": "add", "disable_parallel_tool_use": True},
        "output_config": {"format": {"type": "json_schema", "schema": TEXT}},
        "max_tokens": 9,
        "temperature": 0.5,
        "top_p": 0.1,
    },
}


class Model:
    """Stands in for a handle, and keeps the requests."""

    def __init__(self, reply=REPLIES["text"]):
        self.reply = reply
        self.requests = []

    def send(self, request, asked):
        self.requests.append(request)
        return self.reply


def post(model, path, /, **fields):
    usual = {"model": "x", "messages": HELLO, "input": "hello"}
    return respond(model, "POST", path, json.dumps(usual | fields))


def request_of(path, /, **fields):
    model = Model()
    response = post(model, path, **fields)
    assert response.status == 200, response.body
    return model.requests[0]


def events_of(response):
    assert response.content_type == "text/event-stream"
    events = []
    for lines in response.body.removesuffix("\n\n").split("\n\n"):
        name, data = lines.split("\n")
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    return events


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_one_conversation_is_one_request_in_every_format(path):
    assert request_of(path, **CONVERSATION[path]) == request_of(CHAT, **CONVERSATION[CHAT])
    assert request_of(path) == request_of(CHAT)


def test_what_only_one_format_says_is_translated():
    assert request_of(RESPONSES, text={"format": {"type": "json_object"}}).json_object
    assert request_of(MESSAGES, stop_sequences=["END"]).stop == ("END",)
    tools = [{"name": "add", "input_schema": TEXT, "strict": True}]
    request = request_of(MESSAGES, tools=tools, tool_choice={"type": "any"})
    assert (request.tool_choice, request.tools[0]["function"]["strict"]) == ("required", True)


def test_text_after_a_call_does_not_part_the_call_from_its_result():
    items = CONVERSATION[RESPONSES]["input"]
    swapped = [*items[:2], *items[3:5], items[2], *items[5:]]
    assert request_of(RESPONSES, input=swapped) == request_of(RESPONSES, input=items)


@pytest.mark.parametrize("kind", REPLIES)
def test_openais_client_reads_a_response_whole_or_streamed(kind):
    reply = REPLIES[kind]

    def handle(request):
        sent = respond(Model(reply), "POST", request.url.path, request.read().decode())
        return httpx2.Response(200, headers={"Content-Type": sent.content_type}, content=sent.body)

    http = httpx2.Client(transport=httpx2.MockTransport(handle))
    client = openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="t", http_client=http)
    with client.responses.stream(model="x", input="hello") as stream:
        deltas = [event.delta for event in stream if event.type.endswith(".delta")]
        streamed = stream.get_final_response()
    assert "".join(deltas) == reply.text + "".join(call.arguments for call in reply.tool_calls)
    for response in (streamed, client.responses.create(model="x", input="hello")):
        calls = [item for item in response.output if item.type == "function_call"]
        assert response.output_text == reply.text
        assert reply.tool_calls == tuple(
            ToolCall(id=call.call_id, name=call.name, arguments=call.arguments) for call in calls
        )


def test_a_response_and_its_events_fit_openais_types_strictly():
    model = Model(REPLIES["both"])
    fields = CONVERSATION[RESPONSES]
    Response.model_validate_json(post(model, RESPONSES, **fields).body, strict=True)
    events = events_of(post(model, RESPONSES, **fields, stream=True))
    pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_json(json.dumps(events), strict=True)
    assert [event["sequence_number"] for event in events] == list(range(17))


def test_a_message_is_streamed_block_by_block():
    model = Model(REPLIES["both"])
    message = json.loads(post(model, MESSAGES).body)
    assert message["stop_reason"] == "tool_use"
    assert message["content"][:2] == [
        {"type": "text", "text": "Adding."},
        {"type": "tool_use", "id": "a", "name": "add", "input": {"text": "é"}},
    ]
    events = events_of(post(model, MESSAGES, stream=True))
    block = ["content_block_start", "content_block_delta", "content_block_stop"]
    kinds = ["message_start", *block * 3, "message_delta", "message_stop"]
    assert [event["type"] for event in events] == kinds
    assert json.loads(events[5]["delta"]["partial_json"]) == {"text": "é"}


@pytest.mark.parametrize(
    ("arguments", "given"),
    [("", {}), ('{"te', {"invalid_json": '{"te'}), ("[1]", {"invalid_json": "[1]"})],
)
def test_a_tool_use_always_has_an_object(arguments, given):
    model = Model(Reply(tool_calls=(ToolCall(id="a", name="add", arguments=arguments),)))
    assert json.loads(post(model, MESSAGES).body)["content"][0]["input"] == given


def test_each_format_counts_the_cache_in_its_own_way():
    usage = json.loads(post(Model(), RESPONSES).body)["usage"]
    assert (usage["input_tokens"], usage["total_tokens"]) == (10, 14)
    assert usage["input_tokens_details"] == {"cached_tokens": 5, "cache_write_tokens": 3}
    usage = json.loads(post(Model(), MESSAGES).body)["usage"]
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    assert [usage[name] for name in names] == [2, 5, 3]


def test_a_reply_that_was_cut_off_says_so():
    model = Model(Reply(text="Hal", cut_off=True))
    last = events_of(post(model, RESPONSES, stream=True))[-1]
    assert last["type"] == "response.incomplete"
    assert last["response"]["incomplete_details"] == {"reason": "max_output_tokens"}
    assert json.loads(post(model, MESSAGES).body)["stop_reason"] == "max_tokens"


@pytest.mark.parametrize(
    ("path", "failure", "words"),
    [
        (RESPONSES, "overflow", "context_length_exceeded"),
        (RESPONSES, "overflow", "prompt is too long"),
        (RESPONSES, "refused", "content_policy_violation"),
        (MESSAGES, "overflow", "prompt is too long"),
        (MESSAGES, "refused", "refused"),
    ],
)
def test_a_failed_call_is_an_error_in_the_formats_own_shape(path, failure, words):
    response = post(Model(Reply(failure=failure)), path, stream=True)
    assert (response.status, response.failure) == (400, failure)
    assert words in response.body
    assert json.loads(response.body).get("type") == ("error" if path == MESSAGES else None)


@pytest.mark.parametrize(
    "path", [f"{RESPONSES}/input_tokens", f"{MESSAGES}/count_tokens?beta=true"]
)
def test_tokens_are_estimated_with_no_call(path):
    model = Model()
    assert json.loads(post(model, path).body)["input_tokens"] == 2
    assert not model.requests


def user(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("path", "fields", "remedy"),
    [
        (RESPONSES, {"previous_response_id": "resp_1"}, "whole conversation"),
        (RESPONSES, {"conversation": "conv_1"}, "whole conversation"),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "m"}]}, "whole conversation"),
        (RESPONSES, {"prompt": {"id": "p"}}, "`instructions`"),
        (RESPONSES, {"background": True}, "Leave it out"),
        (RESPONSES, {"include": ["message.output_text.logprobs"]}, "Leave it out"),
        (RESPONSES, {"input": user({"type": "input_image"})}, "describe them in text"),
        (RESPONSES, {"input": []}, "`input`"),
        (RESPONSES, {"tools": [{"type": "web_search"}]}, "offer a function"),
        (RESPONSES, {"tool_choice": {"type": "allowed_tools"}}, "`tool_choice`"),
        (RESPONSES, {"text": {"format": {"type": "grammar"}}}, "`text.format`"),
        (MESSAGES, {"messages": user({"type": "image"})}, "describe them in text"),
        (MESSAGES, {"messages": [*HELLO, {"role": "assistant", "content": "{"}]}, "user's turn"),
        (MESSAGES, {"messages": user({"type": "tool_result", "tool_use_id": "a"})}, "before"),
        (MESSAGES, {"tools": [{"type": "web_search_20250305", "name": "w"}]}, "offer a function"),
        (MESSAGES, {"thread": {"type": "create"}}, "whole conversation"),
        (MESSAGES, {"mcp_servers": [{"name": "m"}]}, "offer a function"),
        (MESSAGES, {"tool_choice": {"type": "tool"}}, "`tool_choice`"),
    ],
)
def test_what_cannot_be_served_names_the_remedy_and_costs_no_call(path, fields, remedy):
    model = Model()
    response = post(model, path, **fields)
    assert (response.status, model.requests) == (400, [])
    assert remedy in json.loads(response.body)["error"]["message"]


def spoilt(value):
    """Copies of a JSON value, each with something else in one place."""
    yield from (None, True, 1, "\ud83d", [], [[]], {}, {"type": []})
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from ({**value, key: other} for other in spoilt(inner))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], other, *value[at + 1 :]] for other in spoilt(inner))


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_no_value_in_any_place_raises(path):
    for fields in spoilt(CONVERSATION[path] | {"model": "x", "stream": True}):
        model = Model()
        response = respond(model, "POST", path, json.dumps(fields))
        assert response.body.isascii()
        assert (response.status, bool(model.requests)) in [(200, True), (400, False)]
