"""`acebench doctor` against servers that lack one thing or another."""

import json

import pytest

from loopback import Raw, completion, error, tool_call

FRUIT = {"plum": "damson"}


def able(request):
    if "input" in request:
        return [[0.0, 1.0, 0.0]]
    if "tools" in request:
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


def test_an_able_server_passes_in_four_calls_and_the_flags_start_a_run(doctor, cli):
    result = doctor(able)
    *lines, flags = result.stdout.splitlines()
    names = ["key", "model", "usage", "price", "json_schema", "tools", "embeddings"]
    assert [line.split()[:2] for line in lines[:7]] == [[name, "yes"] for name in names]
    assert (result.exit_code, len(result.server.requests)) == (0, 4)
    assert cli("run", "--method", "retrieval", "--limit", 2, *flags.split()).exit_code == 0


def test_a_bare_server_is_told_apart_from_an_able_one(doctor):
    def bare(request):
        return Raw(404, {}) if "input" in request else completion({"content": "OK"})

    lacking = dict.fromkeys(["usage", "price", "json_schema", "tools", "embeddings"], "no")
    flags = ["--set", "model.json_mode=prompt"]
    assert read(doctor(bare, "--json")) == ({"model": "unknown", **lacking}, flags)


@pytest.mark.parametrize(
    ("word", "fault", "lacking", "setting"),
    [
        ("json_schema", error(400, "Bad response_format."), {"json_schema": "no"}, "object"),
        ('"temperature": 0', error(400, "Bad temperature."), {"temperature": "no"}, "1"),
        ("tools", error(400, "No tools here."), {"tools": "no"}, None),
        ("tools", error(503, "Busy."), {"tools": "unknown"}, None),
    ],
)
def test_what_a_server_turns_away_is_named_with_its_flag(doctor, word, fault, lacking, setting):
    result = doctor(lambda r: fault if word in json.dumps(r) else able(r), "--json")
    found, flags = read(result)
    assert found == lacking
    assert [each.partition("=")[2] for each in flags if "=" in each] == [setting] * bool(setting)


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
