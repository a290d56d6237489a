"""Each provider's stand-in, with only its key set."""

import dataclasses
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import acebench
from acebench.errors import Halt
from acebench.models.backends import connect
from acebench.models.request import ModelOptions, Request
from acebench.runlog.cost import LIBRARY_ROLE, cost_of
from hosted import PROVIDERS, cached_share, states_in
from providers import Answer, Anthropic, DeepSeek, Gemini, OpenAI

pytestmark = pytest.mark.slow

each_provider = pytest.mark.parametrize("provider", PROVIDERS, ids=lambda p: p.__name__)
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "double", "parameters": NUMBER}}]
ASKED = {"role": "user", "content": "Double 1, twice."}
RULES = "\n".join(
    f"Rule {n}: a parcel of {n} kilos goes by road number {7 * n}." for n in range(600)
)


def doubling(prompt):
    results = [message["content"] for message in prompt.messages if message["role"] == "tool"]
    if len(results) == 2:
        return f"It is {results[-1]}."
    return Answer("One moment.", [("double", {"n": int(results[-1]) if results else 1})])


def tool_loop(model, messages=(ASKED,), turns=3, **options):
    """As a library would: each turn goes back with only its text and calls."""
    messages = list(messages)
    for _ in range(turns):
        reply = model.chat(messages, tools=TOOLS, **options)
        messages.append(reply.message)
        for call in reply.tool_calls:
            result = str(2 * json.loads(call.arguments)["n"])
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return messages


def library(**fields):
    return Request(role=LIBRARY_ROLE, messages=(ASKED,), **fields)


@each_provider
def test_a_tool_loop_sends_back_each_turns_state_and_is_billed_as_the_server_bills(
    hosts, step, provider
):
    server = hosts.start(provider, doubling)
    live = step(name=server.model)
    assert tool_loop(live.model)[-1]["content"] == "It is 4."
    assert [states_in(request) for request in server.requests[-3:]] == [0, 1, 2]
    assert len(server.refusals) <= 1  # the temperature, once
    cost = cost_of(live.records)
    assert (cost.calls, cost.reasoning_tokens) == (3, 600)
    assert (cost.input_tokens, cost.output_tokens) == (server.input_tokens, server.output_tokens)
    assert cost.dollars == pytest.approx(sum(bill.dollars for bill in server.bills))
    assert tool_loop(live.replayed().model)[-1]["content"] == "It is 4."


@each_provider
def test_a_resumed_loop_takes_the_state_from_the_log(hosts, step, provider):
    server = hosts.start(provider, doubling)
    first = step(name=server.model)
    tool_loop(first.model, turns=2)
    resumed = step(name=server.model, past=first.read_back())
    assert tool_loop(resumed.model)[-1]["content"] == "It is 4."
    assert (len(server.bills), states_in(server.requests[-1])) == (3, 2)


@each_provider
def test_tool_calls_that_a_library_made_up_are_taken(hosts, step, provider):
    server = hosts.start(provider, doubling)
    call = acebench.ToolCall(id="made.up:1", name="double", arguments='{"n": 1}')
    result = {"role": "tool", "tool_call_id": call.id, "content": "2"}
    messages = [ASKED, acebench.Completion(tool_calls=(call,)).message, result]
    assert tool_loop(step(name=server.model).model, messages, 2)[-1]["content"] == "It is 4."


def test_gemini_takes_a_tool_that_has_no_parameters(hosts, step):
    server = hosts.start(Gemini, lambda _: Answer(calls=[("pwd", {})]))
    nothing = {"type": "object", "properties": {}, "required": []}
    tools = [*TOOLS, {"type": "function", "function": {"name": "pwd", "parameters": nothing}}]
    (call,) = step(name=server.model).model.chat("Where am I?", tools=tools).tool_calls
    assert (call.name, server.refusals) == ("pwd", [])
    assert server.requests[-1]["tools"][0] == TOOLS[0]


def test_claudes_thinking_is_left_out_once_an_earlier_turn_is_edited(hosts, step):
    server = hosts.start(Anthropic, doubling)
    live = step(name=server.model)
    _, *later = tool_loop(live.model, turns=1)
    tool_loop(live.model, [{"role": "user", "content": "Shortened."}, *later], turns=1)
    assert "reasoning" in live.answers[-1].reply.dropped
    tool_loop(live.model)
    assert states_in(server.requests[-1]) == 2


@each_provider
@pytest.mark.parametrize("choice", ["required", TOOLS[0]])
def test_a_forced_call_is_asked_for_in_a_field_or_else_in_words(hosts, step, provider, choice):
    prompts = []
    server = hosts.start(provider, lambda prompt: prompts.append(prompt) or doubling(prompt))
    tool_loop(step(name=server.model).model, turns=2, tool_choice=choice)
    in_words = provider in (Anthropic, DeepSeek)
    assert ["by calling" in prompt.text for prompt in prompts] == [in_words] * 2
    assert [prompt.tool_choice in (None, "auto") for prompt in prompts] == [in_words] * 2
    assert states_in(server.requests[-1]) == 1


@each_provider
def test_every_sampling_field_is_taken_or_dropped_and_stop_still_works(hosts, step, provider):
    server = hosts.start(provider, lambda _: "Thought.\nObservation: made up")
    live = step(name=server.model, extra={"seed": 1} if provider is Gemini else {})
    fields = {"temperature": 0.1, "top_p": 0.1, "frequency_penalty": 0.5, "presence_penalty": 0.5}
    request = library(stop=("\nObservation",), **fields)
    assert live.model.send(request).text == "Thought."
    refusals = len(server.refusals)
    reply = live.model.send(request)
    assert (reply.text, len(server.refusals)) == ("Thought.", refusals)
    sent = json.dumps(server.requests[-1])
    assert {name for name in fields if name not in sent} == set(reply.dropped) & set(fields)


def test_one_value_out_of_range_does_not_take_the_field_from_the_rest(hosts, step):
    server = hosts.start(Anthropic, lambda _: "Yes.")
    model = step(name="claude-haiku-4-5").model
    assert model.send(library(temperature=1.5)).dropped == ("temperature",)
    assert model.send(library(temperature=0.5, top_p=0.5)).dropped == ("top_p",)
    assert (model.send(library()).dropped, server.requests[-1]["temperature"]) == ((), 0)


@each_provider
@pytest.mark.parametrize("limit", [100, 202])
def test_a_librarys_limit_does_not_count_thinking(hosts, step, provider, limit):
    server = hosts.start(provider, lambda _: "A whole answer, of some length.")
    live = step(name=server.model)
    replies = [live.model.send(library(max_tokens=limit)) for _ in range(2)]
    assert {reply.text for reply in replies} == {"A whole answer, of some length."}
    cost = cost_of(live.records)
    assert (cost.calls, cost.output_tokens) == (3, server.output_tokens)
    assert live.replayed().model.send(library(max_tokens=limit)) == replies[0]


def test_a_librarys_limit_holds_on_a_model_that_does_not_think(hosts, step):
    hosts.start(OpenAI, lambda _: "A whole answer, of some length.")
    reply = step(name="gpt-4o-mini").model.send(library(max_tokens=2))
    assert (reply.text, reply.cut_off, reply.dropped) == ("A whole ", True, ())


@pytest.mark.parametrize(
    ("theirs", "users", "sent"), [(9, 500, 500), (900, 500, 500), (10**6, None, None)]
)
def test_the_users_limit_wins_and_one_too_high_is_dropped(hosts, step, theirs, users, sent):
    server = hosts.start(OpenAI, lambda _: "Yes.")
    step(name="gpt-4o-mini", max_tokens=users).model.send(library(max_tokens=theirs))
    assert server.requests[-1].get("max_completion_tokens") == sent


@each_provider
def test_a_schema_with_bounds_keeps_its_mode_where_there_is_one(hosts, step, provider):
    items = {"type": "array", "items": {"type": "string", "maxLength": 9}, "maxItems": 2}
    schema = {"type": "object", "properties": {"add": items}, "required": ["add"]}
    server = hosts.start(provider, lambda _: '{"add": ["a", "b", "c"]}')
    live = step(name=server.model)
    assert live.model.ask_json("List.", schema | {"additionalProperties": False}) == {
        "add": ["a", "b"]
    }
    assert live.answers[0].reply.json_mode == ("object" if provider is DeepSeek else None)


def test_claude_gives_a_library_bare_json_though_it_has_no_such_mode(hosts, step):
    server = hosts.start(Anthropic, lambda prompt: f'```json\n{{"a": {len(prompt.text)}}}\n```')
    reply = step(name=server.model).model.send(library(json_object=True))
    assert json.loads(reply.text)["a"] > len(ASKED["content"])
    assert reply.json_mode is None


@pytest.mark.parametrize("provider", [OpenAI, Anthropic], ids=lambda p: p.__name__)
def test_the_reasoning_effort_goes_in_the_formats_own_field(hosts, step, provider):
    server = hosts.start(provider, lambda _: '{"n": 1}')
    schema = NUMBER | {"required": ["n"], "additionalProperties": False}
    step(name=server.model, extra={"reasoning_effort": "low"}).model.ask_json("Count.", schema)
    sent = json.dumps(server.requests[-1])
    assert '"effort": "low"' in sent
    assert '"json_schema"' in sent


@each_provider
@pytest.mark.parametrize(
    "messages",
    [
        [{"role": "system", "content": "Only this."}],
        [{"role": "user", "content": ""}],
        [ASKED, {"role": "assistant", "content": " "}, {"role": "system", "content": "Go on."}],
    ],
)
def test_odd_conversations_are_put_in_a_shape_that_is_taken(hosts, step, provider, messages):
    server = hosts.start(provider, lambda _: "Yes.")
    assert step(name=server.model).model.chat(messages).text == "Yes."


@each_provider
def test_a_prompt_past_the_window_is_an_overflow(hosts, step, provider):
    server = hosts.start(provider, lambda _: "Yes.")
    server.models = {
        name: dataclasses.replace(model, window=50) for name, model in server.models.items()
    }
    with pytest.raises(acebench.Failure) as caught:
        step(name=server.model).model.ask("word " * 100)
    assert caught.value.kind == "overflow"


def test_a_proxy_is_asked_in_responses_once_it_says_so(hosts, step):
    server = hosts.start(OpenAI, doubling)
    assert tool_loop(step(server, name=server.model).model)[-1]["content"] == "It is 4."
    assert server.paths[0].endswith("/chat/completions")
    assert server.paths[-3:] == ["/v1/responses"] * 3
    with pytest.raises(Halt) as caught:
        tool_loop(step(server, name=server.model, api="chat").model)
    assert "Leave out model.api" in str(caught.value.error)


@each_provider
@pytest.mark.parametrize("shape", ["system", "one message"])
def test_a_frozen_context_is_read_from_the_cache(hosts, provider, shape):
    seen = set()
    server = hosts.start(provider, lambda prompt: seen.add(prompt.text) or "Road 7.")
    backend = connect(server.model, ModelOptions())
    backend.prepare()

    def ask(n):
        messages = [
            {"role": "system", "content": RULES},
            {"role": "user", "content": f"{n} kilos?"},
        ]
        if shape == "one message":
            messages = [{"role": "user", "content": f"{RULES}\n{n} kilos?"}]
        return backend.send(Request(role="generator", messages=tuple(messages)))

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(ask, range(100)))
    assert cached_share(server) > 0.95
    assert seen == {f"{RULES}\n{n} kilos?" for n in range(100)}
    assert sum(r.dollars for r in replies) == pytest.approx(sum(b.dollars for b in server.bills))
    written = sum(bill.cache_write_tokens for bill in server.bills)
    assert sum(reply.usage.cache_write_tokens for reply in replies) == written


@pytest.mark.parametrize("provider", [OpenAI, Anthropic], ids=lambda p: p.__name__)
def test_prompts_that_share_nothing_pay_for_no_cache_write(hosts, step, provider):
    server = hosts.start(provider, lambda _: "Yes.")
    model = step(name=server.model).model
    for n in range(5):
        model.ask(f"{n} {RULES}")
    assert [bill.cache_write_tokens for bill in server.bills] == [0] * 5


@pytest.mark.parametrize("provider", [OpenAI, Anthropic], ids=lambda p: p.__name__)
def test_a_tool_loop_reads_its_earlier_turns_from_the_cache(hosts, step, provider):
    server = hosts.start(provider, doubling)
    tool_loop(step(name=server.model).model, [{"role": "user", "content": RULES}])
    assert server.bills[2].cache_read_tokens == server.bills[1].input_tokens
    assert states_in(server.requests[-1]) == 2


@each_provider
def test_a_run_needs_only_the_key_and_has_a_baseline_for_each_seed(hosts, provider):
    server = hosts.start(provider, lambda _: "billing")
    summary = acebench.run(
        "retrieval",
        model=server.model,
        limit=2,
        seeds=[0, 1],
        feedback="label",
        max_cost=5,
        out="run",
    )
    assert [row.seed for row in summary.results if row.label == "baseline"] == [0, 1]
    assert summary.cost.dollars == pytest.approx(sum(bill.dollars for bill in server.bills))
    is_noted = any(note.kind == "dropped-field" for note in summary.notes)
    assert is_noted == (provider in (OpenAI, Anthropic))
    assert acebench.verify("run").ok
