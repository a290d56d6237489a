"""One request at a time, in the shapes that real servers send."""

import contextlib
import email.utils
import json
import shutil
import socket
import ssl
import subprocess
import threading
import time

import pytest

from acebench.errors import Stopped, UsageError
from acebench.models.backends import connect
from acebench.models.request import ModelOptions, Request, Transient, unpack
from acebench.runlog.records import Usage
from loopback import Raw, completion, error, text_of

HELLO = ({"role": "user", "content": "hello there"},)
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def backend(url, name="m", embedding=False, **options):
    made = connect(name, ModelOptions(**options), base_url=url, embedding=embedding)
    made.prepare()
    return made


def ask(model, **fields):
    return model.send(Request(role="generator", messages=HELLO, **fields))


def trickle(start=b""):
    yield start
    while True:
        yield b" "
        time.sleep(0.02)


def time_out(model):
    with pytest.raises(Transient, match=r"model\.timeout") as caught:
        ask(model)
    assert caught.value.billed


@pytest.fixture
def answer(serve):
    """What one request gives when the server sends `response`."""
    return lambda response, **options: ask(backend(serve(lambda _: response).url, **options))


def test_a_plain_request_has_only_fields_that_every_server_takes(serve):
    server = serve(lambda _: "hi")
    reply = ask(backend(server.url))
    assert server.requests == [{"model": "m", "messages": list(HELLO), "temperature": 0}]
    assert (reply.text, reply.served, reply.dollars) == ("hi", "m", None)


def test_a_broken_character_in_a_prompt_is_replaced(serve):
    server = serve(lambda _: "hi")
    messages = ({"role": "user", "content": "é\ud83d"},)
    backend(server.url).send(Request(role="generator", messages=messages))
    assert text_of(server.requests[0]) == "é?"
    headers = {name.lower(): value for name, value in server.headers[0].items()}
    assert headers["content-type"] == "application/json"


def test_a_call_overrides_the_options_and_extra_fields_override_both(serve):
    server = serve(lambda _: "hi")
    ask(backend(server.url, temperature=0.5, max_tokens=9))
    ask(backend(server.url, temperature=0.5, max_tokens=9), temperature=0, max_tokens=4)
    extra = {"temperature": None, "max_completion_tokens": 7, "top_k": 2}
    ask(backend(server.url, extra=extra), temperature=1, max_tokens=4)
    sent = [{k: v for k, v in r.items() if k not in ("model", "messages")} for r in server.requests]
    assert sent == [
        {"temperature": 0.5, "max_tokens": 9},
        {"temperature": 0, "max_tokens": 4},
        {"max_completion_tokens": 7, "top_k": 2},
    ]


@pytest.mark.parametrize("field", ["model", "messages", "stream", "temperature"])
def test_extra_fields_cannot_change_what_the_harness_decides(field):
    with pytest.raises(UsageError, match=field):
        ModelOptions(extra={field: 1})


def test_the_token_limit_is_renamed_once_for_a_server_that_asks(serve):
    refusal = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    server = serve(lambda request: refusal if "max_tokens" in request else "hi")
    model = backend(server.url, max_tokens=9)
    assert [ask(model).text, ask(model).text] == ["hi", "hi"]
    assert [each.get("max_completion_tokens") for each in server.requests] == [None, 9, 9]


@pytest.mark.parametrize(
    ("taken", "status", "tried"),
    [
        ("json_schema", 400, ["json_schema"]),
        ("json_object", 400, ["json_schema", "json_object"]),
        (None, 422, ["json_schema", "json_object", None]),
        (None, 500, ["json_schema", "json_object", None]),
    ],
)
def test_a_rejected_json_mode_falls_back_to_a_schema_in_words(serve, taken, status, tried):
    def mode(request):
        return request.get("response_format", {}).get("type")

    server = serve(lambda r: "{}" if mode(r) == taken else error(status, "bad response_format"))
    model = backend(server.url)
    assert [ask(model, schema=SCHEMA).text for _ in range(2)] == ["{}", "{}"]
    assert list(map(mode, server.requests)) == [*tried, taken]
    assert (json.dumps(SCHEMA) in text_of(server.requests[-1])) == (taken != "json_schema")


def test_one_schema_that_is_turned_away_does_not_cost_the_others_their_mode(serve):
    odd = SCHEMA | {"title": "odd"}
    refusal = error(400, "Invalid schema for response_format 'reply'.")
    server = serve(lambda r: refusal if "odd" in str(r["response_format"]) else "{}")
    model = backend(server.url)
    modes = [ask(model, schema=each).json_mode for each in (odd, SCHEMA, odd)]
    assert (modes, len(server.requests)) == (["object", None, "object"], 4)


def test_lengths_are_not_sent_but_a_field_of_that_name_is(serve):
    text = {"type": "string", "minLength": 1, "maxLength": 9}
    schema = {"properties": {"maxLength": {"items": text}}, "default": {"maxLength": []}}
    server = serve(lambda _: "{}")
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    ask(backend(server.url), schema=schema, tools=(tool,))
    [sent] = server.requests
    bare = schema | {"properties": {"maxLength": {"items": {"type": "string"}}}}
    assert sent["response_format"]["json_schema"]["schema"] == bare
    assert sent["tools"][0]["function"]["parameters"] == bare


@pytest.mark.parametrize(
    "message",
    [
        {"content": "4", "reasoning": "maybe 3"},
        {"content": "4", "reasoning_content": "maybe 3", "refusal": None},
        {"content": "<think>maybe 3</think>4"},
        {"content": "<seed:think><answer>3</answer></seed:think>4"},
        {"content": "◁think▷<answer>3</answer>◁/think▷4"},
        {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "4"}]},
    ],
)
def test_thinking_is_left_out_wherever_it_comes(answer, message):
    assert answer(completion(message)).text == "4"


@pytest.mark.parametrize(
    ("message", "finish", "failure"),
    [
        ({"content": None}, "stop", "empty"),
        ({"content": None, "reasoning": "so the answer is 4"}, "length", "empty"),
        ({"content": None, "refusal": "I cannot."}, "stop", "refused"),
        ({"content": "part"}, "content_filter", "refused"),
    ],
)
def test_a_reply_with_no_answer_fails_and_keeps_its_tokens(answer, message, finish, failure):
    reply = answer(completion(message, finish, usage={"prompt_tokens": 5, "completion_tokens": 9}))
    assert (reply.text, reply.failure, reply.cut_off) == ("", failure, finish == "length")
    assert reply.usage == Usage(input_tokens=5, output_tokens=9)


@pytest.mark.parametrize(("made", "cut_off"), [(19, False), (20, True)])
def test_a_response_that_fills_its_limit_is_cut_off_even_if_it_says_completed(
    answer, made, cut_off
):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "It is 12"}]}]
    usage = {"input_tokens": 5, "output_tokens": made}
    response = Raw(200, {"status": "completed", "output": output, "usage": usage})
    assert answer(response, api="responses", max_tokens=20).cut_off == cut_off


DETAILED = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 60},
}


@pytest.mark.parametrize(
    "usage",
    [
        DETAILED,
        DETAILED | {"completion_tokens": 40, "total_tokens": 1100},
        DETAILED | {"prompt_tokens_details": None, "prompt_cache_hit_tokens": 400},
    ],
)
def test_cached_tokens_are_part_of_the_input_and_reasoning_of_the_output(answer, usage):
    assert answer(completion({"content": "4"}, usage=usage)).usage == Usage(
        input_tokens=1000, output_tokens=100, cached_tokens=400, reasoning_tokens=60
    )


@pytest.mark.parametrize(
    "usage", [None, {}, "none", {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": 5}]
)
def test_missing_usage_is_unknown_and_the_answer_is_kept(answer, usage):
    reply = answer(completion({"content": "4"}, usage=usage), input_price=1, output_price=1)
    assert (reply.text, reply.usage, reply.dollars) == ("4", None, None)


@pytest.mark.parametrize(
    ("options", "reported", "millionths"),
    [
        ({"name": "gpt-4o-mini"}, {}, 600 * 0.15 + 400 * 0.075 + 100 * 0.6),
        ({"name": "gpt-4o-mini", "input_price": 2, "output_price": 10}, {"cost": 1}, 3000),
        ({"input_price": 2, "cached_price": 1, "output_price": 10}, {}, 2600),
        (
            {"name": "gpt-4o-mini"},
            {"cost": 0.5, "cost_details": {"upstream_inference_cost": 2}},
            5e5,
        ),
        ({"name": "gpt-4o-mini"}, {"cost": 0}, 0),
        ({}, {"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2e6),
        ({}, {"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 25e5),
    ],
)
def test_dollars_come_from_the_user_or_the_server_or_the_list(
    answer, options, reported, millionths
):
    reply = answer(completion({"content": "4"}, usage=DETAILED | reported), **options)
    assert reply.dollars == pytest.approx(millionths / 1e6)


def test_a_service_tier_has_its_own_price(answer):
    def dollars(**fields):
        return answer(completion({"content": "4"}, usage=DETAILED, **fields), name="gpt-5").dollars

    assert dollars(service_tier="flex") < dollars() < dollars(service_tier="priority")
    assert dollars(service_tier="default") == dollars(service_tier="never heard of") == dollars()


def test_half_a_price_is_refused():
    with pytest.raises(UsageError, match="output_price"):
        ModelOptions(input_price=1)


WINDOW = "This model's maximum context length is 8192 tokens. You requested 14290 tokens."
FAILURES = {
    "code alone": (error(400, "Too long.", code="context_length_exceeded"), "overflow"),
    "type alone": (error(400, "Too long.", type="exceed_context_size_error"), "overflow"),
    "in a 500": (Raw(500, {"error": "the input length exceeds the context length"}), "overflow"),
    "passed on": (error(400, "Provider returned error", metadata={"raw": WINDOW}), "overflow"),
    "proxy": (Raw(413, b"<html>Request Entity Too Large</html>"), "overflow"),
}


@pytest.mark.parametrize(("response", "failure"), FAILURES.values(), ids=FAILURES)
def test_what_repeating_cannot_mend_is_a_failure(answer, response, failure):
    assert answer(response).failure == failure


@pytest.mark.parametrize(
    ("response", "billed"),
    [
        (error(429, "Too many tokens for the context window of a minute."), False),
        (error(500, "Oops."), False),
        (Raw(502, b"<html>Bad Gateway</html>"), False),
        (Raw(504, b""), True),
        (error(200, "Rate limited upstream.", code=429), False),
        (error(200, "Provider went away.", code=502), True),
        (Raw(200, {"choices": [{"message": {"content": "ha"}, "error": {"code": 502}}]}), True),
        (completion({"content": "ha"}, "error"), True),
        (completion({"content": 4}), True),
        (Raw(200, {"choices": []}), True),
        (Raw(200, b'{"choices": [{"mess'), True),
        (Raw(200, b"\xff\xfe\xfd"), True),
        (Raw(200, None), True),
        (Raw(200, b"[" * 100_000), True),
        (Raw(200, b'{"choices": ' + b"[" * 400 + b"]" * 400 + b"}"), True),
        (Raw(200, b'{"created": ' + b"9" * 5000 + b"}"), True),
        (Raw(500, b'{"error": ' * 100_000), False),
        (Raw(0), True),
    ],
)
def test_what_repeating_may_mend_is_transient(answer, response, billed):
    with pytest.raises(Transient) as caught:
        answer(response)
    assert caught.value.billed == billed


def test_a_slow_reply_times_out_and_may_have_been_billed(serve):
    release = threading.Event()
    server = serve(lambda _: release.wait() and "late")
    time_out(backend(server.url, timeout=0.2))
    release.set()


@pytest.mark.parametrize("start", [b"", json.dumps(completion({"content": "hi"}).body).encode()])
def test_a_reply_that_never_ends_has_the_same_deadline(serve, start):
    time_out(backend(serve(lambda _: Raw(200, trickle(start))).url, timeout=0.2))


def test_headers_that_never_end_have_the_same_deadline():
    def respond():
        with listener.accept()[0] as connection, contextlib.suppress(OSError):
            for part in trickle(b"HTTP/1.1 200 OK\r\nServer:"):
                connection.sendall(part)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond, daemon=True).start()
        time_out(backend(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", timeout=0.2))


def test_the_deadline_holds_on_a_used_connection_and_spares_the_next_request(serve):
    replies = iter(["first", Raw(200, trickle()), "third", Raw(200, trickle())])
    model = backend(serve(lambda _: next(replies)).url, timeout=1)
    assert ask(model).text == "first"
    time_out(model)
    assert ask(model).text == "third"
    time_out(model)


def test_the_deadline_holds_through_a_proxy(serve, monkeypatch):
    proxy, server = serve(lambda _: Raw(200, trickle())), serve(lambda _: "not reached")
    monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    time_out(backend(server.url, timeout=1))
    assert proxy.paths == [f"{server.url}/chat/completions"]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_the_deadline_holds_over_tls(serve, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
    command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    replies = iter(["first", Raw(200, trickle())])
    server = serve(lambda _: next(replies))

    def accept():
        connection, address = server.socket.accept()
        return tls.wrap_socket(connection, server_side=True), address

    server.get_request = accept
    server.handle_error = lambda *_: None  # it is cut off on purpose
    model = backend(server.url.replace("http:", "https:"), timeout=1)
    assert ask(model).text == "first"
    time_out(model)


def test_a_request_says_nothing_of_this_machine(serve):
    server = serve(lambda _: "hi")
    ask(backend(server.url))
    sent = {name.lower() for name in server.headers[0]}
    assert not sent & {"x-stainless-os", "x-stainless-arch", "x-stainless-runtime-version"}


def test_the_wait_is_read_in_each_form_of_the_header(answer):
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    for headers, wait in [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "1", "retry-after-ms": "250"}, 0.25),
        ({"Retry-After": date}, pytest.approx(1000, rel=0.1)),
        ({"Retry-After": "soon"}, None),
        ({"Retry-After": "9" * 400}, None),
        ({"Retry-After": "Fri, 31 Dec 99999999999999999999 23:59:59 GMT"}, None),
    ]:
        with pytest.raises(Transient) as caught:
            answer(Raw(429, {}, headers))
        assert caught.value.wait == wait


@pytest.mark.parametrize(
    ("response", "kind", "remedy"),
    [
        (error(401, "Incorrect API key\nprovided.\x1b[2J"), UsageError, "OPENAI_API_KEY"),
        (error(404, "No such model.", code="model_not_found"), UsageError, "--model m"),
        (Raw(404, {"detail": "Not Found"}), UsageError, "--base-url"),
        (Raw(200, b"<html>Hi</html>", {"Content-Type": "text/html"}), UsageError, "--base-url"),
        (error(400, "max_tokens is too large: 99999."), UsageError, "model.max_tokens"),
        (error(429, "Over the limit.", code="project_spend_limit_exceeded"), Stopped, "limit"),
    ],
)
def test_what_only_the_user_can_mend_is_one_line_with_the_remedy(answer, response, kind, remedy):
    with pytest.raises(kind) as caught:
        answer(response)
    assert remedy in str(caught.value)
    assert str(caught.value).isprintable()


def test_a_closed_port_is_a_wrong_url_at_first_and_an_outage_later(serve):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="--base-url"):
            ask(backend(f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"))
    server = serve(lambda _: Raw(200, completion({"content": "hi"}).body, {"Connection": "close"}))
    model = backend(server.url)
    ask(model)
    server.shutdown()
    server.server_close()
    with pytest.raises(Transient) as caught:
        ask(model)
    assert not caught.value.billed


@pytest.mark.parametrize(
    "url", ["localhost:8000/v1", "http://", "http://a:b:c/", "http://[", "http://a..b", "a b"]
)
def test_a_malformed_url_is_refused_before_any_request(url):
    with pytest.raises(UsageError, match="must be a URL"):
        connect("m", ModelOptions(), base_url=url)


def test_with_no_key_and_no_url_the_ways_to_get_a_model_are_named():
    with pytest.raises(UsageError, match=r"(?s)local:ID.*OPENAI_API_KEY.*--base-url.*mock"):
        connect("gpt-4o-mini", ModelOptions())


def test_the_environment_gives_the_url_and_key(serve, monkeypatch):
    server = serve(lambda _: "hi")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/chat/completions?api-version=1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-123456\n")
    ask(backend(None))
    assert server.paths == ["/v1/chat/completions?api-version=1"]
    assert {k.lower(): v for k, v in server.headers[0].items()}[
        "authorization"
    ] == "Bearer sk-123456"


def test_vectors_come_back_in_the_order_of_the_texts(serve):
    rows = [{"index": 1, "embedding": [0.0, 2.0]}, {"index": 0, "embedding": [1.0, 0.5]}]
    server = serve(lambda _: Raw(200, {"data": rows, "usage": {"prompt_tokens": 4}}))
    embedder = backend(server.url, embedding=True, embedder_price=500_000)
    reply = embedder.send(Request(role="embedder", texts=("a", "")))
    assert unpack(reply.text) == [[1.0, 0.5], [0.0, 2.0]]
    assert (reply.usage, reply.dollars) == (Usage(input_tokens=4), 2)
    assert (server.paths, server.requests[0]["input"]) == (["/v1/embeddings"], ["a", " "])
    with pytest.raises(Transient):
        embedder.send(Request(role="embedder", texts=("a", "b", "c")))


def test_a_batch_past_the_servers_limit_is_sent_in_parts(serve):
    def reply(request):
        if len(request["input"]) > 100:
            return error(400, "at most 100 requests can be in one batch")
        return [[float(text), 1.0] for text in request["input"]]

    server = serve(reply)
    embedder = backend(server.url, embedding=True, embedder_price=1e6)
    for _ in range(2):
        found = embedder.send(Request(role="embedder", texts=tuple(map(str, range(128)))))
        assert unpack(found.text) == [[n, 1] for n in range(128)]
        assert (found.usage.input_tokens, found.dollars) == (128, 128)
    assert [len(each["input"]) for each in server.requests] == [128, 64, 64, 64, 64]
