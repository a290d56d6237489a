"""The gateway, as the real `openai` client sees it."""

import asyncio
import contextlib
import itertools
import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pydantic
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openai.types import CreateEmbeddingResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from acebench.errors import Halt
from acebench.models.gateway.routes import respond
from loopback import completion, error, tool_call

HELLO = [{"role": "user", "content": "hello there"}]
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": TEXT}}]
CALLS = [tool_call("add", {"text": "a"}, "call_a"), tool_call("add", {"text": "b"}, "call_b")]
CHAT, EMBED = "/v1/chat/completions", "/v1/embeddings"


def client(model, seen=None, *, sync=True):
    """A client whose transport is `respond`. `seen` collects the responses."""

    def handle(request):
        sent = respond(
            model, request.method, request.url.raw_path.decode(), request.read().decode()
        )
        if seen is not None:
            seen.append(sent)
        headers = {"Content-Type": sent.content_type}
        return httpx2.Response(sent.status, headers=headers, content=sent.body.encode())

    kind, http = (
        (openai.OpenAI, httpx2.Client) if sync else (openai.AsyncOpenAI, httpx2.AsyncClient)
    )
    transport = httpx2.MockTransport(handle)
    return kind(base_url="http://127.0.0.1/v1", api_key="t", http_client=http(transport=transport))


def chat(model, seen=None, /, **fields):
    usual = {"model": "gpt-4o", "messages": HELLO}
    return client(model, seen).chat.completions.create(**usual | fields)


def embed(model, seen=None, /, **fields):
    return client(model, seen).embeddings.create(**{"model": "e", "input": "a b"} | fields)


def post(model, path, /, **fields):
    usual = {"model": "gpt-4o", "messages": HELLO, "input": "a"}
    return respond(model, "POST", path, json.dumps(usual | fields))


def test_the_runs_model_answers_and_the_call_is_logged_with_the_name_asked(serve, step):
    server = serve(lambda _: "hi")
    made = step(server)
    reply = chat(made.model, seed=3, user="ann")
    assert (reply.model, reply.choices[0].message.content) == ("m", "hi")
    assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (server.input_tokens, 3)
    assert server.requests == [{"model": "m", "messages": HELLO, "temperature": 0}]
    assert [(each.call.role, each.call.asked) for each in made.answers] == [("library", "gpt-4o")]


def test_a_librarys_fields_and_messages_reach_the_server(serve, step):
    server = serve(lambda _: "hi")
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    called = {"role": "assistant", "content": None, "tool_calls": CALLS[:1]}
    result = {"role": "tool", "tool_call_id": "call_a", "content": "Added."}
    messages = [{"role": "developer", "content": parts}, HELLO[0] | {"name": "ann"}, called, result]
    same = {"temperature": 0.5, "top_p": 0.1, "frequency_penalty": 1, "presence_penalty": -1}
    same |= {"tools": TOOLS, "tool_choice": "auto", "parallel_tool_calls": False}
    chat(step(server).model, messages=messages, stop="END", max_completion_tokens=9, **same)
    messages[0] = {"role": "system", "content": "one\ntwo"}
    changed = {"model": "m", "messages": messages, "stop": ["END"], "max_tokens": 9}
    assert server.requests[0] == same | changed


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [
        ({"type": "text"}, None),
        ({"type": "json_object"}, "json_object"),
        ({"type": "json_schema", "json_schema": {"name": "n"}}, "json_object"),
        ({"type": "json_schema", "json_schema": {"name": "n", "schema": TEXT}}, "json_schema"),
    ],
)
def test_a_response_format_is_passed_on_and_the_reply_is_not_repaired(serve, step, wanted, sent):
    server = serve(lambda _: "```json\n{'text': 'a',}\n```")
    reply = chat(step(server).model, response_format=wanted)
    assert reply.choices[0].message.content == "```json\n{'text': 'a',}\n```"
    assert server.requests[0].get("response_format", {}).get("type") == sent


def test_the_client_parses_the_mocks_reply_into_its_own_class(step):
    class Note(pydantic.BaseModel):
        text: str

    completions = client(step().model).chat.completions
    reply = completions.parse(model="gpt-4o", messages=HELLO, response_format=Note)
    assert reply.choices[0].message.parsed.text


def test_n_choices_are_n_metered_samples(serve, step):
    server = serve(lambda request: f"draw {request['seed']}")
    made = step(server, extra={"seed": 0})
    reply = chat(made.model, n=3)
    assert [(c.index, c.message.content) for c in reply.choices] == [
        (n, f"draw {n}") for n in range(3)
    ]
    assert (len(made.answers), reply.usage.prompt_tokens) == (3, server.input_tokens)


@pytest.mark.parametrize(
    ("message", "finish"),
    [
        ({"content": "two\n\ndata: lines é"}, "stop"),
        ({"content": None, "tool_calls": CALLS}, "tool_calls"),
        ({"content": "Adding.", "tool_calls": CALLS}, "tool_calls"),
    ],
)
def test_a_stream_adds_up_to_the_plain_reply(serve, step, message, finish):
    server = serve(lambda _: message)
    model = step(server).model
    fields = {"model": "gpt-4o", "messages": HELLO, "tools": TOOLS, "n": 2}
    plain, usage = chat(model, **fields), {"include_usage": True}
    with client(model).chat.completions.stream(**fields, stream_options=usage) as stream:
        streamed = stream.get_final_completion()
    for choice in (*plain.choices, *streamed.choices):
        calls = choice.message.tool_calls or ()
        assert (choice.message.content, choice.finish_reason) == (message["content"], finish)
        assert [(call.id, call.function.name, call.function.arguments) for call in calls] == [
            (call["id"], *call["function"].values()) for call in message.get("tool_calls", ())
        ]
    assert (len(streamed.choices), streamed.usage) == (2, plain.usage)
    assert not any("stream" in request for request in server.requests)


def test_a_stream_has_no_chunk_without_a_choice_unless_usage_is_asked_for(step):
    assert all(chunk.choices and not chunk.usage for chunk in chat(step().model, stream=True))


def test_responses_fit_openais_types_strictly(step):
    model, tools = step().model, {"tools": TOOLS, "tool_choice": "required"}
    ChatCompletion.model_validate_json(post(model, CHAT, **tools).body, strict=True)
    CreateEmbeddingResponse.model_validate_json(post(model, EMBED).body, strict=True)
    stream = post(model, CHAT, **tools, stream=True, stream_options={"include_usage": True})
    *events, done, end = stream.body.split("\n\n")
    assert (stream.content_type, done, end) == ("text/event-stream", "data: [DONE]", "")
    for event in events:
        ChatCompletionChunk.model_validate_json(event.removeprefix("data: "), strict=True)


def test_the_async_client_chats_streams_and_embeds(step):
    async def use(library):
        create = library.chat.completions.create
        plain, stream, vectors = await asyncio.gather(
            create(model="a", messages=HELLO),
            create(model="b", messages=HELLO, stream=True),
            library.embeddings.create(model="e", input="a"),
        )
        pieces = [chunk.choices[0].delta.content or "" async for chunk in stream]
        assert "".join(pieces) == plain.choices[0].message.content
        assert len(vectors.data[0].embedding) == 64

    asyncio.run(use(client(step().model, sync=False)))


def test_replay_gives_the_same_bytes_in_any_order_with_no_call(serve, step):
    numbers = itertools.count()

    def reply(request):
        if "input" in request:
            return [[0.1, next(numbers)] for _ in request["input"]]
        if request.get("stop"):
            return error(400, "Too long.", code="context_length_exceeded")
        return {"tool_calls": CALLS} if "tools" in request else f"reply {next(numbers)}"

    asks = [
        (CHAT, {"model": "small"}),
        (CHAT, {"model": "large"}),
        (CHAT, {"n": 2, "stream": True, "stream_options": {"include_usage": True}}),
        (CHAT, {"tools": TOOLS}),
        (CHAT, {"stop": "."}),
        (EMBED, {"input": ["a", "b"], "encoding_format": "base64"}),
    ]
    live = step(serve(reply))
    with live.model as model, ThreadPoolExecutor(4) as pool:
        first = list(pool.map(lambda ask: post(model, ask[0], **ask[1]), asks))
    again = live.replayed()
    with again.model as model:
        second = [post(model, path, **fields) for path, fields in reversed(asks)]
    assert [each.status for each in first] == [200, 200, 200, 200, 400, 200]
    assert (second[::-1], again.records) == (first, [])
    assert again.model.requests == live.model.requests


@pytest.mark.parametrize("encoding", ["float", openai.omit], ids=["float", "base64"])
def test_embeddings_go_in_batches_and_come_back_in_order(serve, step, encoding):
    server = serve(lambda request: [[0.5, int(text)] for text in request["input"]])
    made = step(server)
    reply = embed(made.model, input=list(map(str, range(130))), encoding_format=encoding)
    assert [(row.index, row.embedding) for row in reply.data] == [(n, [0.5, n]) for n in range(130)]
    assert [len(request["input"]) for request in server.requests] == [128, 2]
    assert (reply.model, reply.usage.total_tokens) == ("m", server.input_tokens)
    assert {(each.call.role, each.call.asked) for each in made.answers} == {("embedder", "e")}


@pytest.mark.parametrize(
    ("fields", "vector"),
    [
        ({"dimensions": 3}, [3, 4, 12]),
        ({"dimensions": 5}, [3, 4, 12, 0, 0]),
        ({"dimensions": 2}, [0.6, 0.8]),
        ({"model": "text-embedding-3-small"}, [3, 4, 12] + [0] * 1533),
        ({"model": "text-embedding-3-small", "dimensions": 3}, [3, 4, 12]),
    ],
)
def test_vectors_have_the_length_that_the_library_expects(serve, step, fields, vector):
    server = serve(lambda _: [[3, 4, 12]])
    assert embed(step(server).model, **fields).data[0].embedding == pytest.approx(vector)
    assert "dimensions" not in server.requests[0]


def test_models_are_listed_and_found_with_no_call(step):
    made = step()
    models = client(made.model).models
    assert [each.id for each in models.list()] == ["acebench", "acebench-embedder"]
    assert models.retrieve("Qwen/Qwen3-8B").id == "Qwen/Qwen3-8B"
    assert not made.records


@pytest.mark.parametrize("path", ["/chat/completions", f"{CHAT}/", f"/{CHAT}?api-version=1"])
def test_a_route_is_found_however_the_url_was_joined(step, path):
    assert post(step().model, path).status == 200


def test_another_route_names_the_remedy(step):
    library = client(step().model)
    with pytest.raises(openai.NotFoundError, match="the whole conversation"):
        library.responses.retrieve("resp_1")
    with pytest.raises(openai.NotFoundError, match="Use POST /v1/chat/completions"):
        library.images.generate(prompt="a cat")


@pytest.mark.parametrize(
    ("path", "fields", "cause"),
    [
        (CHAT, {"messages": "hello"}, "`messages`"),
        (CHAT, {"messages": [{"role": "function", "content": "a"}]}, "`role`"),
        (CHAT, {"messages": [{"role": "tool", "content": "a"}]}, "`tool_call_id`"),
        (CHAT, {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "in text"),
        (CHAT, {"messages": [{"role": "assistant", "tool_calls": [{}]}]}, "`tool_calls`"),
        (CHAT, {"tools": [{"type": "custom", "custom": {"name": "a"}}]}, "`tools`"),
        (CHAT, {"tool_choice": "required"}, "no `tools`"),
        (CHAT, {"functions": [{"name": "a"}]}, "Send `tools`"),
        (CHAT, {"logprobs": True}, "Leave it out"),
        (CHAT, {"web_search_options": {}}, "not served"),
        (CHAT, {"response_format": {"type": "json_schema"}}, "`response_format`"),
        (CHAT, {"n": 129}, "from 1 to 128"),
        (CHAT, {"n": True}, "`n`"),
        (CHAT, {"max_tokens": 0}, "`max_tokens`"),
        (CHAT, {"temperature": "0"}, "`temperature`"),
        (CHAT, {"temperature": math.nan}, "finite"),
        (CHAT, {"stop": [1]}, "`stop`"),
        (CHAT, {"stream": True, "stream_options": {"include_usage": 1}}, "`include_usage`"),
        (EMBED, {"input": [1, 2]}, "check_embedding_ctx_length"),
        (EMBED, {"input": [[1, 2]]}, "token ids"),
        (EMBED, {"input": []}, "`input`"),
        (EMBED, {"dimensions": 10**9}, "`dimensions`"),
        (EMBED, {"encoding_format": "int8"}, "`encoding_format`"),
    ],
)
def test_a_bad_field_is_named_and_costs_no_call(step, path, fields, cause):
    made = step()
    with made.model as model:
        response = post(model, path, **fields)
    assert (response.status, made.records) == (400, [])
    assert cause in json.loads(response.body)["error"]["message"]


@pytest.mark.parametrize("body", ["", "[]", "{", "[" * 100_000], ids=len)
def test_a_body_that_is_no_json_object_is_refused(step, body):
    assert respond(step().model, "POST", CHAT, body).status == 400


WORDS = st.sampled_from(
    ["", "\ud83d", "role", "user", "tool", "content", "type", "text", "name", "$ref", "properties"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


def places(value):
    """Each list or object in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.sampled_from([CHAT, EMBED]), st.data(), VALUES)
def test_no_value_in_any_place_makes_the_gateway_raise(step, path, data, value):
    called = {"role": "assistant", "content": [{"type": "text", "text": "a"}], "tool_calls": CALLS}
    result = {"role": "tool", "tool_call_id": "call_a", "content": "b", "name": "add"}
    fields = {"model": "m", "input": ["a"], "dimensions": 2, "encoding_format": "base64"}
    if path == CHAT:
        fields = {"model": "m", "messages": [called, result], "n": 1, "stop": ["a"], "top_p": 1}
        fields |= {"tools": TOOLS, "tool_choice": "required", "stream_options": {}}
        fields |= {"response_format": {"type": "json_schema", "json_schema": {"schema": TEXT}}}
    fields = json.loads(json.dumps(fields))
    holder, key = data.draw(st.sampled_from(list(places(fields))))
    holder[key] = value
    made = step()
    response = respond(made.model, "POST", path, json.dumps(fields))
    assert response.body.isascii()
    assert (response.status, bool(made.answers)) in [(200, True), (400, False)]


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (error(400, "The prompt is too long."), "context_length_exceeded"),
        (completion({"content": None}, "content_filter"), "content_policy_violation"),
    ],
)
def test_a_failed_call_is_an_error_that_the_client_does_not_retry(serve, step, fault, code):
    server, seen = serve(lambda _: fault), []
    with step(server).model as model, pytest.raises(openai.BadRequestError) as caught:
        chat(model, seen, n=2, stream=True)
    assert (caught.value.code, len(seen), len(server.requests)) == (code, 1, 1)


def test_an_empty_reply_without_usage_is_an_ordinary_completion(serve, step):
    model = step(serve(lambda _: completion({"content": "<think>Hm"}, "length"))).model
    reply = chat(model)
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("", "length")
    assert (reply.model, reply.usage.total_tokens, model.unusable) == ("gpt-4o", 0, 1)


@pytest.mark.parametrize(
    ("make", "use", "cause"),
    [
        (lambda step: step(max_calls=0), chat, "--max-calls"),
        (lambda step: step(embedder=False), embed, "--embedder"),
        (lambda step: step().replayed(), chat, "REPLAY-1"),
    ],
)
def test_a_halt_that_the_library_swallows_still_ends_the_step(step, make, use, cause):
    made, seen = make(step), []
    with pytest.raises(Halt) as caught, made.model as model:
        for attempt in (use, chat):
            with contextlib.suppress(openai.BadRequestError):
                attempt(model, seen)
    assert cause in str(caught.value.error)
    assert [(each.status, cause in each.body) for each in seen] == [(400, True)] * 2
    assert not made.answers


def test_a_call_after_the_step_is_refused(step):
    with step().model as model:
        pass
    with pytest.raises(openai.BadRequestError, match="COST-1"):
        chat(model)


def test_an_error_can_be_made_without_importing_the_harness():
    code = "import sys, acebench.worker.listener; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cattrs", "openai", "numpy", "acebench.models.handle"} & set(loaded)
