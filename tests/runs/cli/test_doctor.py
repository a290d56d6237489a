"""`acebench doctor` against servers that lack one thing or another."""

import json

import pytest

from hosted import PROVIDERS
from loopback import Raw, completion, error, text_of, tool_call
from providers import Answer, SelfHosted

FRUIT = {"plum": "damson"}


def able(request):
    if "input" in request:
        return [[0.0, 1.0, 0.0]]
    if len(text_of(request)) > 1000:
        usage = {"prompt_tokens": 900, "completion_tokens": 1, "prompt_cache_hit_tokens": 800}
        return completion({"content": "One."}, usage=usage, model=request["model"])
    if "tools" in request and len(request["messages"]) == 1:
        return {"tool_calls": [tool_call("pick", FRUIT)]}
    return json.dumps(FRUIT) if "response_format" in request else "OK"


@pytest.fixture
def doctor(serve, cli):
    def visit(reply, *flags, model="gpt-4o-mini"):
        server = serve(reply)
        result = cli("doctor", "--model", model, "--base-url", server.url, *flags)
        result.server = server
        return result

    return visit


def read(result):
    found = json.loads(result.stdout)
    lacking = {each["name"]: each["status"] for each in found["checks"] if each["status"] != "yes"}
    return lacking, found["flags"][4:]


def test_an_able_server_passes_in_seven_calls_and_the_flags_start_a_run(doctor, cli):
    result = doctor(able)
    *lines, flags = result.stdout.splitlines()
    names = ["key", "model", "usage", "price", "json_schema", "tools", "caching", "embeddings"]
    assert [line.split()[:2] for line in lines if line[:1].islower()] == [
        [name, "yes"] for name in names
    ]
    assert (result.exit_code, len(result.server.requests)) == (0, 7)
    assert cli("run", "--method", "retrieval", "--limit", 2, *flags.split()).exit_code == 0


def test_a_bare_server_is_told_apart_from_an_able_one(doctor):
    def bare(request):
        return Raw(404, {}) if "input" in request else completion({"content": "OK"})

    lacking = dict.fromkeys(["usage", "price", "json_schema", "tools", "embeddings"], "no")
    flags = ["--set", "model.json_mode=prompt"]
    assert read(doctor(bare, "--json")) == (
        {"model": "unknown", "caching": "unknown", **lacking},
        flags,
    )


@pytest.mark.parametrize(
    ("word", "fault", "lacking"),
    [
        ("json_schema", error(400, "Bad response_format."), {"json_schema": "no"}),
        ('"temperature": 0', error(400, "Bad temperature."), {"temperature": "no"}),
        ("tools", error(400, "No tools here."), {"tools": "no"}),
        ("tool_call_id", error(400, "Not a second turn."), {"tools": "no"}),
        ("tools", error(503, "Busy."), {"tools": "unknown"}),
    ],
)
def test_what_a_server_turns_away_is_named(doctor, word, fault, lacking):
    result = doctor(lambda r: fault if word in json.dumps(r) else able(r), "--json")
    assert read(result) == (lacking, ["--embedder", "gpt-4o-mini"])


def test_a_template_without_tools_is_told_from_a_model_that_calls_none(cli):
    with SelfHosted(lambda _: "OK") as server:
        flags = "doctor", "--model", "m", "--base-url", server.url
        assert "--chat-template-file" not in cli(*flags).stdout
        server.has_tools = False
        assert "--chat-template-file" in cli(*flags).stdout


def test_a_server_that_reports_no_cached_tokens_has_no_cache(doctor):
    result = doctor(lambda r: "One." if "Shelf" in json.dumps(r) else able(r), "--json")
    assert read(result)[0] == {"caching": "no"}


@pytest.mark.parametrize("provider", PROVIDERS, ids=lambda p: p.__name__)
def test_each_provider_has_tools_and_a_cache_and_needs_no_option(hosts, cli, provider):
    def script(prompt):
        if prompt.tools and len(prompt.messages) == 1:
            return Answer(calls=[("pick", FRUIT)])
        return json.dumps(FRUIT)

    server = hosts.start(provider, script, thinking=2000)
    found = json.loads(cli("doctor", "--model", server.model, "--json").stdout)
    passed = {check["name"] for check in found["checks"] if check["status"] == "yes"}
    assert {"key", "model", "usage", "price", "tools", "caching"} <= passed
    assert ("embeddings" in passed) == hasattr(server, "embedding_model")
    assert "--set" not in found["flags"]
    assert server.input_tokens < 20_000


def test_a_model_that_no_list_prices_takes_the_users_price(doctor):
    assert read(doctor(able, "--json", model="mine"))[0] == {"price": "no"}
    prices = ["--set", "model.input_price=1", "--set", "model.output_price=2"]
    found = read(doctor(able, "--json", *prices, model="mine"))
    assert found == ({}, [*prices, "--embedder", "mine"])


@pytest.mark.parametrize(
    ("fault", "code", "remedy"),
    [
        (error(401, "Bad key sk-0123456789abcdef"), 2, "OPENAI_API_KEY"),
        (error(404, "No such model."), 2, "--model"),
        (error(400, "Your credit balance is too low."), 3, "credit"),
        (error(503, "Loading."), 3, "again"),
    ],
)
def test_a_server_that_does_not_answer_ends_it_at_once(doctor, monkeypatch, fault, code, remedy):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef")
    result = doctor(lambda _: fault)
    assert (result.exit_code, len(result.server.requests)) == (code, 1)
    assert remedy in result.stderr
    assert "sk-0123" not in result.output


def test_the_flags_hold_no_secret(serve, cli):
    url = serve(able).url.replace("//", "//me:open-sesame-42@")
    extra = 'model.extra={"api_key": "sk-0123456789abcdef"}'
    result = cli("doctor", "--model", "m", "--base-url", url, "--set", extra)
    assert result.output.count("[hidden]") == 2
