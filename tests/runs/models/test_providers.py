"""Where a model's requests go, in which format, with whose key, and at what price."""

import pytest

import acebench
from acebench.errors import UsageError
from acebench.keys import environment_without_key
from acebench.models.backends import connect
from acebench.models.backends.prices import listed_price, served_price
from acebench.models.backends.providers import address_of, api_for, judges_address
from acebench.models.request import ModelOptions, Request, Transient
from acebench.runlog.records import Usage
from loopback import Raw, error
from providers import Anthropic, Gemini

KEYS = {
    "OPENAI_API_KEY": "sk-proj-of-openai-0123",
    "ANTHROPIC_API_KEY": "sk-ant-of-anthropic",
    "GEMINI_API_KEY": "AIza-of-google-012345",
    "DEEPSEEK_API_KEY": "sk-" + "d" * 32,
}
OPENAI, ANTHROPIC, GEMINI, DEEPSEEK = KEYS.values()
HELLO = Request(role="generator", messages=({"role": "user", "content": "hello"},))
USAGE = Usage(input_tokens=1000, output_tokens=1000)
AZURE = "https://mine.openai.azure.com/openai/v1"
GOOGLE = "generativelanguage.googleapis.com"


def route(name, url=None, **options):
    options = ModelOptions(**options)
    address = address_of(name, url, options.api)
    return address.host, api_for(name, address, options), address.key


@pytest.fixture
def export(monkeypatch):
    return lambda **values: [monkeypatch.setenv(name, value) for name, value in values.items()]


@pytest.mark.parametrize(
    ("name", "url", "expected"),
    [
        ("gpt-4o-mini", None, ("api.openai.com", "chat", OPENAI)),
        ("gpt-6-luna", None, ("api.openai.com", "responses", OPENAI)),
        ("ft:mine", None, ("api.openai.com", "chat", OPENAI)),
        ("claude-haiku-4-5", None, ("api.anthropic.com", "anthropic", ANTHROPIC)),
        ("models/gemini-3.5-flash", None, (GOOGLE, "chat", GEMINI)),
        ("deepseek-flash", None, ("api.deepseek.com", "chat", DEEPSEEK)),
        ("any", "https://api.deepseek.com", ("api.deepseek.com", "chat", DEEPSEEK)),
        ("claude-haiku-4-5", "https://openrouter.ai/api/v1", ("openrouter.ai", "chat", "")),
        ("deepseek-flash", "https://api.together.xyz/v1", ("api.together.xyz", "chat", "")),
        ("gpt-6-luna", "https://proxy.example/v1", ("proxy.example", "chat", OPENAI)),
        ("claude-haiku-4-5", "http://localhost:1", ("localhost", "anthropic", ANTHROPIC)),
    ],
)
def test_with_every_key_set_each_goes_only_to_its_own_provider(export, name, url, expected):
    export(**KEYS)
    assert route(name, url) == expected


def test_the_general_variable_serves_a_provider_only_with_that_providers_key(export):
    export(OPENAI_API_KEY=ANTHROPIC)
    assert route("claude-haiku-4-5", "https://api.anthropic.com/v1/")[2] == ANTHROPIC
    assert route("gpt-4o-mini")[2] == ""
    export(OPENAI_API_KEY="of-some-proxy")
    with pytest.raises(UsageError, match=r"api\.anthropic\.com in ANTHROPIC_API_KEY"):
        connect("claude-haiku-4-5", ModelOptions())


def test_a_proxy_in_the_environment_keeps_every_model_and_its_own_key(export):
    export(**KEYS | {"OPENAI_API_KEY": "of-litellm"}, OPENAI_BASE_URL="http://localhost:4000")
    assert route("claude-haiku-4-5") == ("localhost", "chat", "of-litellm")
    export(ANTHROPIC_BASE_URL="https://gateway.example")
    assert route("claude-haiku-4-5") == ("gateway.example", "anthropic", ANTHROPIC)
    export(OPENAI_BASE_URL="https://api.openai.com/v1")
    assert route("gemini-3.5-flash") == (GOOGLE, "chat", GEMINI)


def test_anthropics_key_does_not_follow_its_variable_to_another_provider(export):
    export(ANTHROPIC_API_KEY=ANTHROPIC, ANTHROPIC_BASE_URL="https://api.deepseek.com/anthropic")
    assert route("claude-haiku-4-5")[2] == ""
    export(ANTHROPIC_API_KEY=DEEPSEEK)
    assert route("claude-haiku-4-5")[2] == DEEPSEEK


def test_a_judge_elsewhere_gets_its_own_key_and_not_the_models(export):
    def key(model_url):
        model = address_of("m", model_url)
        return judges_address("gpt-4o", "https://api.openai.com/v1", None, model, model_url).key

    export(OPENAI_API_KEY=OPENAI)
    assert key("http://localhost:8000") == OPENAI
    export(OPENAI_API_KEY="gsk_of-groq")
    assert key("https://api.groq.com/openai/v1") == ""
    export(JUDGE_API_KEY=OPENAI)
    assert key("https://api.groq.com/openai/v1") == OPENAI


def test_a_cap_holds_with_an_embedder_that_counts_no_tokens(hosts):
    server = hosts.start(Gemini, lambda _: "billing")
    models = {"model": server.model, "embedder": server.embedding_model}
    summary = acebench.run("retrieval", **models, limit=4, max_cost=5, out="run")
    assert summary.cost.dollars > sum(bill.dollars for bill in server.bills)


def test_a_field_that_only_chat_has_keeps_chat():
    assert route("gpt-6-luna", extra={"seed": 1})[1] == "chat"


def test_no_providers_key_is_left_for_a_plugin(export):
    export(**KEYS, COPY=f"Bearer {GEMINI}")
    assert not {*KEYS, "COPY"} & set(environment_without_key())


def test_anthropic_hears_nothing_of_an_openai_account(hosts, export):
    server = hosts.start(Anthropic, lambda _: "Hi.")
    export(OPENAI_API_KEY=OPENAI, OPENAI_ORG_ID="org-mine", OPENAI_ADMIN_KEY="sk-admin-mine")
    backend = connect(server.model, ModelOptions())
    backend.prepare()
    assert backend.send(HELLO).text == "Hi."
    assert not any(secret in str(server.headers) for secret in (OPENAI, "-mine"))


def test_a_redirect_does_not_carry_anthropics_key_away(serve, export):
    other = serve(lambda _: "Hi.")
    server = serve(lambda _: Raw(307, {}, {"Location": f"{other.url}/messages"}))
    export(ANTHROPIC_API_KEY=ANTHROPIC, ANTHROPIC_BASE_URL=server.url.removesuffix("/v1"))
    backend = connect("claude-haiku-4-5", ModelOptions())
    backend.prepare()
    with pytest.raises(UsageError, match="307"):
        backend.send(HELLO)
    assert (server.paths, other.paths) == (["/v1/messages"], [])


def test_openrouters_budget_in_flight_is_waited_for(serve):
    reason = {"reason": "in_flight_budget_exhausted"}
    backend = connect(
        "m", ModelOptions(), base_url=serve(lambda _: error(402, "Later.", metadata=reason)).url
    )
    backend.prepare()
    with pytest.raises(Transient):
        backend.send(HELLO)


@pytest.mark.parametrize(
    ("served", "asked", "url", "priced_as"),
    [
        ("gpt-6-luna", "my-deployment", AZURE, "gpt-6-luna"),
        ("gpt-5.6", "gpt-4o-mini", "http://localhost:4000", "gpt-5.6"),
        ("some-new-model", "gpt-4o-mini", "http://localhost:4000", None),
        ("gpt-4o-mini-2027-01-01", "gpt-4o-mini", "https://api.openai.com/v1", "gpt-4o-mini"),
        ("models/gemini-3.5-flash", "any", f"https://{GOOGLE}/v1beta/openai", "gemini-3.5-flash"),
        (None, "google/gemini-3.5-flash", "http://localhost:4000", "gemini-3.5-flash"),
        ("gpt-oss-20b", "gpt-oss-20b", "http://gpu-box:8000/v1", None),
        ("deepseek-r1:8b", "deepseek-r1:8b", "http://localhost:11434/v1", None),
        ("gpt-4o-mini", "gpt-4o-mini", "https://api.deepseek.com", None),
    ],
)
def test_the_served_model_is_priced_and_a_self_hosted_one_is_not(served, asked, url, priced_as):
    price, expected = served_price(served, asked, url), priced_as and listed_price(priced_as, url)
    assert bool(price) == bool(priced_as)
    assert not price or price(USAGE, None) == expected(USAGE, None)


@pytest.mark.parametrize(("given", "sent"), [({}, 0.6), ({"model.temperature": 0}, 0)])
def test_a_model_that_must_be_sampled_is_unless_the_user_says_otherwise(serve, given, sent):
    server = serve(lambda _: "billing")
    acebench.run(
        "baseline", model="Qwen/Qwen3-8B", base_url=server.url, limit=1, set=given, out="run"
    )
    assert server.requests[0]["temperature"] == sent
