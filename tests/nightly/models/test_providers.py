"""The stand-ins for hosted providers, with the official clients as their oracles."""

from contextlib import contextmanager

import pytest
from genai_prices import Usage, calc_price

from providers import Answer, Anthropic, DeepSeek, Gemini, OpenAI

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
ADD = {"name": "add", "parameters": SCHEMA}
QUESTION = {"role": "user", "content": "2 + 2?"}
LONG = "rule " * 4000  # 5,000 tokens
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
EPHEMERAL = {"cache_control": {"type": "ephemeral"}}


def add_once(prompt):
    if prompt.tools and not any(message["role"] == "tool" for message in prompt.messages):
        return Answer(calls=[("add", {"a": 2})])
    return "It is 4."


@pytest.fixture
def connect(needs):
    """`connect(OpenAI)` gives a server, and a client that validates each response."""
    started = []

    def start(provider, script=add_once, **options):
        server = provider(script)
        started.append(server)
        options = {"api_key": server.key, "_strict_response_validation": True} | options
        if provider is Anthropic:
            needs("anthropic")
            import anthropic

            return server, anthropic.Anthropic(base_url=server.origin, max_retries=0, **options)
        needs("openai")
        import openai

        return server, openai.OpenAI(base_url=server.url, max_retries=0, **options)

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


def ask(server, client, messages=(QUESTION,), **fields):
    model = fields.pop("model", server.model)
    if isinstance(server, Anthropic):
        return client.messages.create(
            model=model, messages=messages, max_tokens=1000, extra_body=fields
        )
    return client.chat.completions.create(model=model, messages=messages, extra_body=fields)


@contextmanager
def refused(text, status=400):
    with pytest.raises(Exception, check=lambda error: hasattr(error, "status_code")) as caught:
        yield
    assert caught.value.status_code == status
    assert text in caught.value.response.text


def user(*texts):
    """Each argument is a text, or a text and its breakpoint."""
    pairs = [(text, {}) if isinstance(text, str) else text for text in texts]
    parts = [{"type": "text", "text": text, **mark} for text, mark in pairs]
    return {"role": "user", "content": parts}


def cached(server):
    """Each request's reads and writes, in thousands of tokens."""
    return [
        (round(bill.cache_read_tokens / 1000), round(bill.cache_write_tokens / 1000))
        for bill in server.bills
    ]


def closed(**properties):
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {"format": {"type": "json_schema", "schema": schema}}


@pytest.mark.parametrize(
    ("provider", "provider_id"),
    [(OpenAI, "openai"), (Anthropic, "anthropic"), (Gemini, "google"), (DeepSeek, "deepseek")],
)
def test_each_model_answers_and_bills_the_list_price(connect, provider, provider_id):
    prompts = []
    server, client = connect(provider, lambda prompt: prompts.append(prompt) or "4")
    fields = EPHEMERAL if provider is Anthropic else {}
    for name, model in server.models.items():
        for _ in range(2):
            assert ask(server, client, [user(LONG, "?")], model=name, **fields).model == model.name
            counts = dict(vars(server.bills[-1]))
            dollars = counts.pop("dollars")
            price = calc_price(Usage(**counts), model.name, provider_id=provider_id)
            assert dollars == pytest.approx(float(price.total_price))
        assert server.bills[-1].cache_read_tokens > 4900
    assert prompts[0].messages == [{"role": "user", "content": LONG + "?"}]
    assert server.bills[0].output_tokens == 201


@pytest.mark.parametrize(
    ("provider", "for_key", "for_model"),
    [(OpenAI, 401, 404), (Anthropic, 401, 404), (Gemini, 400, 404), (DeepSeek, 401, 400)],
)
def test_a_wrong_key_or_model_is_refused(connect, provider, for_key, for_model):
    with refused("key", for_key):
        ask(*connect(provider, api_key="wrong"))
    with refused("nothing", for_model):
        ask(*connect(provider), model="nothing")


@pytest.mark.parametrize(
    ("provider", "fields", "text"),
    [
        (OpenAI, {"temperature": 0}, "Only the default"),
        (OpenAI, {"top_p": 0.5}, "top_p"),
        (OpenAI, {"stop": ["x"]}, "stop"),
        (OpenAI, {"max_tokens": 9}, "max_completion_tokens"),
        (OpenAI, {"reasoning_effort": "none"}, "does not support 'none'"),
        (OpenAI, {"tools": [{"type": "function", "function": ADD}]}, "use /v1/responses"),
        (OpenAI, {"top_k": 1}, "Unknown parameter"),
        (OpenAI, {"response_format": {"type": "json_object"}}, "the word 'json'"),
        (OpenAI, {"model": "gpt-4o-mini", "prompt_cache_options": {}}, "not supported on"),
        (Anthropic, {"temperature": 0}, "deprecated"),
        (Anthropic, {"seed": 1}, "Extra inputs"),
        (Anthropic, {"max_tokens": 10**6}, "128000"),
        (Anthropic, {"tool_choice": {"type": "any"}}, "not supported"),
        (Anthropic, {"thinking": {"type": "disabled"}}, "not supported"),
        (Anthropic, {"output_config": closed(a=SCHEMA)}, "additionalProperties"),
        (Anthropic, {"output_config": closed(a={"type": "array", "maxItems": 3})}, "maxItems"),
        (Anthropic, {"messages": [user("a", "")]}, "non-empty"),
        (Anthropic, {"messages": [QUESTION, {"role": "assistant", "content": "4"}]}, "prefill"),
        (Anthropic, {"messages": [user(*[("a", EPHEMERAL)] * 5)]}, "maximum of 4"),
        (Gemini, {"seed": 1}, "Unknown name"),
        (DeepSeek, {"tool_choice": "required"}, "Thinking mode"),
        (DeepSeek, {"response_format": {"json_schema": {"schema": {}}}}, "unavailable"),
    ],
)
def test_a_refused_request_is_recorded_and_not_billed(connect, provider, fields, text):
    server, client = connect(provider)
    with refused(text):
        ask(server, client, **fields)
    assert text in server.refusals[0]
    assert not server.bills


def test_an_older_model_has_no_encrypted_reasoning_to_include(connect):
    _, client = connect(OpenAI)
    assert client.responses.create(model="gpt-4o-mini", input="?", temperature=0).output_text
    with refused("Encrypted content"):
        client.responses.create(
            model="gpt-4o-mini", input="?", include=["reasoning.encrypted_content"]
        )


def test_thinking_uses_up_a_small_limit(connect):
    for provider in (Gemini, DeepSeek):
        choice = ask(*connect(provider), max_tokens=50).choices[0]
        assert choice.finish_reason == "length"
        assert not choice.message.content
    message = ask(*connect(Anthropic), max_tokens=201)
    assert (message.stop_reason, message.content[1].text) == ("max_tokens", "It i")
    server, client = connect(OpenAI)
    response = client.responses.create(model=server.model, input="?", max_output_tokens=50)
    assert response.incomplete_details.reason == "max_output_tokens"
    assert [item.type for item in response.output] == ["reasoning"]


def test_gemini_counts_thinking_only_in_the_total(connect):
    usage = ask(*connect(Gemini)).usage
    assert usage.total_tokens - usage.prompt_tokens - usage.completion_tokens == 200


@pytest.mark.parametrize(
    ("provider", "text"), [(Gemini, "thought_signature"), (DeepSeek, "reasoning_content")]
)
def test_a_chat_tool_loop_needs_the_state_of_this_turn(connect, provider, text):
    server, client = connect(provider)
    tools = [{"type": "function", "function": ADD}]
    message = ask(server, client, tools=tools).choices[0].message.to_dict()
    call = message["tool_calls"][0]
    result = {"role": "tool", "tool_call_id": call["id"], "content": "4"}
    reply = ask(server, client, [QUESTION, message, result], tools=tools)
    assert reply.choices[0].message.content == "It is 4."
    call.pop("extra_content", None)
    message.pop("reasoning_content", None)
    with refused(text):
        ask(server, client, [QUESTION, message, result], tools=tools)
    ask(server, client, [QUESTION, message, result, QUESTION], tools=tools)


@pytest.mark.parametrize("store", [True, False])
def test_a_responses_tool_loop_checks_its_reasoning(connect, store):
    server, client = connect(OpenAI)

    def respond(*items):
        tools = [{"type": "function", **ADD}]
        return client.responses.create(
            model=server.model, input=[QUESTION, *items], tools=tools, store=store
        )

    reasoning, call = (item.to_dict() for item in respond().output)
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "4"}
    assert respond(reasoning, call, result).output_text == "It is 4."
    assert respond(call | {"id": None}, result).output_text == "It is 4."
    with refused("could not be verified"):
        respond(reasoning | {"encrypted_content": "other"}, call, result)
    with refused("No tool output"):
        respond(reasoning, call)
    if store:
        with refused("required 'reasoning' item"):
            respond(call, result)
        with refused("required following item"):
            respond(reasoning, call | {"id": None}, result)
    else:
        with refused("not persisted", 404):
            respond(reasoning | {"encrypted_content": None}, call, result)


def test_a_thinking_block_is_bound_to_what_came_before_it(connect):
    server, client = connect(Anthropic)
    tools = [{"name": "add", "input_schema": SCHEMA}]
    thinking, call = ask(server, client, tools=tools).to_dict()["content"]
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "4"}

    def go_on(blocks, results=(result,), question=QUESTION, **fields):
        turns = [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        return ask(server, client, [question, *turns], tools=tools, **fields).content[-1].text

    assert go_on([thinking, call], question=user((QUESTION["content"], EPHEMERAL))) == "It is 4."
    assert go_on([call], system="Be brief.") == "It is 4."
    with refused("different conversation"):
        go_on([thinking, call], system="Be brief.")
    with refused("Invalid `signature`"):
        go_on([thinking | {"signature": "other"}, call])
    with refused("immediately after"):
        go_on([thinking, call], [{"type": "text", "text": "Here:"}, result])


@pytest.mark.parametrize(
    ("provider", "fields", "mark", "expected"),
    [
        (OpenAI, {"model": "gpt-4o-mini"}, {}, [(0, 0), (5, 0), (5, 0)]),
        (OpenAI, {}, {}, [(0, 6), (0, 6), (0, 6)]),
        (OpenAI, {}, BREAKPOINT, [(0, 6), (5, 1), (5, 1)]),
        (OpenAI, {"prompt_cache_options": {"mode": "explicit"}}, {}, [(0, 0)] * 3),
        (
            OpenAI,
            {"prompt_cache_options": {"mode": "explicit"}},
            BREAKPOINT,
            [(0, 5), (5, 0), (5, 0)],
        ),
        (Anthropic, {}, {}, [(0, 0)] * 3),
        (Anthropic, EPHEMERAL, {}, [(0, 6), (0, 6), (0, 6)]),
        (Anthropic, {}, EPHEMERAL, [(0, 5), (5, 0), (5, 0)]),
        (Gemini, {}, {}, [(0, 0), (5, 0), (5, 0)]),
        (DeepSeek, {}, {}, [(0, 0), (0, 0), (5, 0)]),
    ],
)
def test_a_context_before_new_questions_is_cached_by_each_rule(
    connect, provider, fields, mark, expected
):
    server, client = connect(provider)
    for letter in "abc":
        ask(server, client, [user((LONG, mark), letter * 4000)], **fields)
    assert cached(server) == expected


@pytest.mark.parametrize(("provider", "fields"), [(OpenAI, {}), (Anthropic, EPHEMERAL)])
@pytest.mark.parametrize(("added", "read"), [(19, 5), (21, 0)])
def test_a_breakpoint_looks_back_only_so_far(connect, provider, fields, added, read):
    server, client = connect(provider)
    ask(server, client, [user(LONG)], **fields)
    ask(server, client, [user(LONG), *[QUESTION] * added], **fields)
    assert cached(server)[1][0] == read


@pytest.mark.parametrize(
    ("provider", "fields"), [(OpenAI, {}), (Anthropic, EPHEMERAL), (Gemini, {})]
)
def test_a_short_prompt_is_not_cached(connect, provider, fields):
    server, client = connect(provider)
    for _ in range(2):
        ask(server, client, [user(LONG[:2000])], **fields)
    assert not any(bill.cache_read_tokens or bill.cache_write_tokens for bill in server.bills)


def test_the_newest_model_caches_a_developer_message_but_not_instructions(connect):
    server, client = connect(OpenAI)
    message = {"role": "developer", "content": [{"type": "input_text", "text": LONG, **BREAKPOINT}]}
    for fields in ({"instructions": LONG, "input": "?"}, {"input": [message, QUESTION]}):
        for _ in range(2):
            usage = client.responses.create(model=server.model, **fields).usage
    assert cached(server) == [(0, 0), (0, 0), (0, 5), (5, 0)]
    assert usage.input_tokens_details.cached_tokens == server.bills[-1].cache_read_tokens


@pytest.mark.parametrize(("provider", "first_index"), [(OpenAI, 0), (Gemini, None)])
def test_the_same_words_have_the_same_embedding(connect, provider, first_index):
    # The client's own types fit neither base64 nor Gemini's missing index.
    server, client = connect(provider, _strict_response_validation=False)
    data = client.embeddings.create(model=server.embedding_model, input=["a b", "b a", "c"]).data
    assert data[0].embedding == data[1].embedding != data[2].embedding
    assert [item.index for item in data] == [first_index, 1, 2]
