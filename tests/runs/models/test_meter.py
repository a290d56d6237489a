"""Whole runs against a server that misbehaves."""

import base64
import itertools
import json
import random
import sys
import threading
import time
import zlib
from pathlib import Path

import attrs
import pytest
import zstandard

import acebench
import written
from acebench.errors import Stopped, UsageError
from acebench.rules import Violation
from loopback import Raw, completion, error, text_of

N = 10
DOLLAR_A_CALL = {"model.input_price": 1e6, "model.output_price": 0}
ONE_TOKEN = {"prompt_tokens": 1, "completion_tokens": 1}


@attrs.frozen
class Lessons:
    def start(self):
        return []

    def recall(self, state, task, model):
        return "\n".join(state)

    def update(self, state, episode, model):
        return [*state, model.ask(f"Reflect on {episode.task.input}", role="reflector")]


@pytest.fixture(autouse=True)
def questions(scratch_folder):
    Path("data.csv").write_text("input,label\n" + "".join(f"q{n},yes\n" for n in range(N)))


def run(server, method="baseline", **options):
    usual = {"dataset": "data.csv", "model": "m", "feedback": ["label"], "out": "out"}
    return acebench.run(method, base_url=server.url, check=False, progress=False, **usual | options)


def stopped(kind, match, *args, **options):
    with pytest.raises(kind, match=match) as caught:
        run(*args, **options)
    return caught.value.summary


def fickle(request):
    return "yes" if zlib.crc32(text_of(request).encode()) % 3 else "no"


def test_a_fifth_of_requests_failing_changes_no_score_and_tokens_equal_the_servers(serve):
    rng, faults = random.Random(0), [error(status, "Oops.") for status in (429, 500, 502, 503)]
    faults = itertools.cycle([Raw(0), error(200, "Gone.", code=502), *faults])
    clean = serve(fickle)
    flaky = serve(lambda request: next(faults) if rng.random() < 0.2 else fickle(request))
    expected = run(clean, Lessons, seeds=[0, 1], out="clean")
    found = run(flaky, Lessons, seeds=[0, 1])
    assert [(row.score, row.errors) for row in found.results] == [
        (row.score, 0) for row in expected.results
    ]
    cost = found.cost
    assert cost.input_tokens == flaky.input_tokens == clean.input_tokens
    assert cost.output_tokens == flaky.output_tokens
    assert cost.calls + cost.retries == len(flaky.requests)
    assert cost.calls - cost.calls_without_usage == len(clean.requests)
    assert cost.retries and cost.calls_without_usage


@pytest.mark.parametrize(
    "response",
    [
        error(400, "The maximum context length is 8192 tokens, but you sent 14290 tokens."),
        completion({"content": None, "reasoning": "yes"}, "length", usage=ONE_TOKEN),
    ],
)
def test_a_failed_call_is_not_repeated_and_scores_zero_or_skips_its_update(serve, response):
    server = serve(lambda r: response if r["messages"][-1]["content"].endswith("q3") else "yes")
    summary = run(server, Lessons)
    assert [(row.n, row.score, row.errors) for row in summary.results] == [(N, 0.9, 1)] * 2
    assert len(server.requests) == summary.cost.calls == 3 * N
    state = Path("out/cells", summary.results[1].cell, "state.json").read_text()
    assert state.count('"yes"') == N - 1


def test_a_rate_limit_is_waited_out_for_as_long_as_the_server_says(serve, monkeypatch, caplog):
    waits, limits = [], [Raw(429, {}, {"Retry-After": "90"})] * 3
    monkeypatch.setattr("acebench.models.budget.Budget.sleep", lambda _, s: waits.append(s))
    summary = run(serve(lambda _: limits.pop() if limits else "yes"), concurrency=1)
    assert (summary.results[0].score, summary.cost.calls, waits) == (1, N, [90] * 3)
    assert caplog.text.count("Trying again in 90 s") == 1


def test_one_request_that_the_server_rejects_is_counted_and_the_run_ends(serve):
    server = serve(lambda r: error(400, "Oops.") if text_of(r).endswith("q3") else "yes")
    summary = run(server, concurrency=1)
    assert (summary.results[0].score, summary.results[0].errors) == (0.9, 1)
    assert summary.cost.input_tokens == server.input_tokens
    assert summary.cost.calls + summary.cost.retries == len(server.requests)
    assert "health_check" in {stage.role for stage in summary.cost.stages}


@pytest.mark.parametrize("limited", [0, 1], ids=["the twin", "the second try"])
def test_a_rate_limit_during_a_health_check_does_not_end_the_run(serve, limited):
    suspects = itertools.count(-1)

    def reply(request):
        if not text_of(request).endswith(("q3", "Say OK.")):
            return "yes"
        if next(suspects) == limited:
            return error(429, "Slow down.")
        return error(400, "Oops.") if text_of(request).endswith("q3") else "OK"

    [row] = run(serve(reply), concurrency=1).results
    assert (row.score, row.errors) == (0.9, 1)


TOO_LONG = error(400, "This model's maximum context length is 4096 tokens.")


def test_a_token_limit_that_leaves_room_for_no_prompt_stops_the_run(serve):
    server = serve(lambda request: TOO_LONG if request["max_tokens"] > 4096 else "yes")
    stopped(UsageError, "model.max_tokens", server, set={"model.max_tokens": 9000}, concurrency=1)
    assert [text_of(each) for each in server.requests[1:]] == ["Say OK."]
    assert run(server, set={"model.max_tokens": 90}).results[0].score == 1


def test_a_real_overflow_costs_one_metered_check_of_the_token_limit(serve):
    server = serve(lambda request: "OK" if text_of(request) == "Say OK." else TOO_LONG)
    summary = run(server, set={"model.max_tokens": 90})
    assert (summary.results[0].errors, summary.cost.calls) == (N, N + 1)
    assert len(server.requests) == N + 1
    assert acebench.verify("out").ok


def test_a_server_without_schemas_is_asked_once_and_the_results_say_so(serve):
    def reply(request):
        if request.get("response_format", {}).get("type") == "json_schema":
            return error(400, "This response_format type is unavailable now")
        return '{"n": 1}' if "response_format" in request else "yes"

    class NewSchemaEachTime(Lessons):
        def update(self, state, episode, model):
            schema = {"properties": {"n": {"maximum": len(state) + 1}}}
            return [*state, str(model.ask_json("Count.", schema))]

    server = serve(reply)
    summary = run(server, NewSchemaEachTime())
    assert len(server.requests) == summary.cost.calls + 1
    [note] = [each.text for each in summary.notes if each.kind == "json-mode"]
    assert "10 requests" in note
    assert "object" in note


def test_a_plugin_may_import_httpx_while_other_cells_make_calls(serve, monkeypatch):
    Path("httpx.py").write_text("import time\ntime.sleep(0.3)\nfrom httpx2 import *")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setitem(sys.modules, "httpx", None)  # to be put back afterwards
    monkeypatch.delitem(sys.modules, "httpx")
    written.write(update="import httpx\nreturn state")
    summary = written.run(serve(lambda _: time.sleep(0.02) or "x"), limit=6, in_process=True)
    assert [row.status for row in summary.results] == ["done"] * 3


@pytest.mark.parametrize(
    ("option", "value"),
    [("timeout", "inf"), ("temperature", "inf"), ("embedder_price", "inf"), ("extra", '{"a":NaN}')],
)
def test_an_option_that_is_not_finite_is_refused_before_any_call(serve, option, value):
    server = serve(lambda _: "yes")
    stopped(UsageError, option, server, set={f"model.{option}": value})
    assert not server.requests


@pytest.mark.parametrize(
    ("fault", "kind"), [(error(500, "Down."), Stopped), (error(400, "No credit."), UsageError)]
)
def test_an_outage_stops_the_run_costs_no_sample_and_resumes(serve, fault, kind):
    calls = itertools.count()
    broken = serve(lambda _: "yes" if next(calls) < 4 else fault)
    stopped(kind, "Down|No credit", broken, concurrency=1, set={"model.patience": 0.05})
    mended = serve(lambda _: "yes")
    assert run(mended).results[0].score == 1
    assert len(mended.requests) == N - 4


def test_an_outage_exits_3_with_the_command_that_resumes(serve, cli):
    server = serve(lambda _: Raw(503, b"Busy"))
    flags = ["--dataset", "data.csv", "--model", "m", "--base-url", server.url, "--out", "out"]
    result = cli("run", "--method", "baseline", *flags, "--set", "model.patience=0")
    assert result.exit_code == 3
    assert f"acebench run --method baseline {' '.join(flags)}" in result.stderr


def test_a_wrong_key_stops_at_the_first_request(serve):
    server = serve(lambda _: error(401, "Incorrect API key."))
    summary = stopped(UsageError, "OPENAI_API_KEY", server, Lessons, concurrency=1)
    assert (len(server.requests), summary.cost.calls) == (1, 0)


def test_a_rejected_temperature_is_left_out_and_noted(serve):
    fault = error(400, "Unsupported value: 'temperature' does not support 0.0 with this model.")
    server = serve(lambda request: fault if "temperature" in request else "yes")
    summary = run(server, concurrency=1)
    assert summary.results[0].score == 1
    assert ["temperature" in request for request in server.requests].count(True) == 1
    assert any("would not take temperature" in note.text for note in summary.notes)


def test_a_change_of_served_model_stops_the_run(serve):
    calls = itertools.count()
    server = serve(lambda _: completion({"content": "yes"}, model=f"m-{next(calls) // 3}"))
    stopped(Violation, "'m-0' to 'm-1'", server, concurrency=1)
    assert len(server.requests) == 4


def test_calls_in_flight_reach_the_limit_and_never_pass_it(serve):
    together, slots = threading.Barrier(5, timeout=20), threading.Semaphore(5)

    def reply(_):
        if not slots.acquire(blocking=False):
            return "no"
        together.wait()
        slots.release()
        return "yes"

    assert run(serve(reply), concurrency=5).results[0].score == 1


def test_a_cap_on_calls_holds_across_cells_and_resumes(serve):
    server = serve(lambda _: "yes")
    for cap in (7, 7, 20):
        stopped(Stopped, "--max-calls", server, Lessons, seeds=[0, 1], max_calls=cap)
        assert len(server.requests) == cap
    assert run(server, Lessons, seeds=[0, 1], max_calls=5 * N).cost.calls == 5 * N


def test_a_cap_on_cost_is_passed_by_no_more_than_the_calls_in_flight(serve):
    server = serve(lambda _: completion({"content": "yes"}, usage=ONE_TOKEN))
    options = {"seeds": [0, 1], "concurrency": 4, "max_cost": 9, "set": DOLLAR_A_CALL}
    spent = stopped(Stopped, "--max-cost", server, Lessons, **options).cost.dollars
    assert 9 <= spent == len(server.requests) < 9 + 4
    assert stopped(Stopped, "--max-cost", server, Lessons, **options).cost.dollars == spent


def test_calls_without_usage_still_use_up_a_cap_on_cost(serve):
    usages = iter([None, ONE_TOKEN])
    server = serve(lambda _: completion({"content": "yes"}, usage=next(usages, None)))
    for _ in ("run", "resume"):
        summary = stopped(Stopped, "highest", server, concurrency=1, max_cost=6, set=DOLLAR_A_CALL)
        assert (len(server.requests), summary.cost.calls_without_usage) == (6, 5)


def test_a_server_that_never_gives_usage_works_but_cannot_be_capped_by_cost(serve):
    server = serve(lambda _: completion({"content": "yes"}))
    stopped(Stopped, "no usage", server, concurrency=1, max_cost=100, set=DOLLAR_A_CALL)
    assert len(server.requests) == 3
    summary = run(server, set=DOLLAR_A_CALL)
    assert summary.results[0].score == 1
    assert (summary.cost.calls_without_usage, summary.cost.dollars) == (N, None)


def test_a_cap_on_cost_with_no_price_is_refused_before_any_call(serve):
    server = serve(lambda _: "yes")
    stopped(UsageError, "no known price", server, max_cost=1)
    assert not server.requests


def test_embeddings_are_metered_and_priced_like_any_call(serve):
    server = serve(lambda r: [[1.0, len(t)] for t in r["input"]] if "input" in r else "yes")
    prices = {"model.input_price": 0, "model.output_price": 0, "model.embedder_price": 1e6}
    cost = run(server, "retrieval", embedder="e", set=prices, max_cost=1000).cost
    embedded = sum(len(each.get("input", ())) for each in server.requests)
    assert (cost.calls, cost.input_tokens) == (len(server.requests), server.input_tokens)
    assert cost.dollars == embedded > 0


@pytest.mark.parametrize("status", [401, 400, 503, 413, None])
def test_no_key_reaches_a_message_or_the_run_folder(serve, cli, monkeypatch, status):
    keys = env, password, path, query, extra = [f"sk-{n}-a1b2c3d4e5" for n in range(5)]
    keys.append(base64.b64encode(f"me:{password}".encode()).decode().rstrip("="))
    echo = f"You sent {' and '.join(keys)}"
    calls = itertools.count()
    server = serve(lambda _: error(status, echo) if status and next(calls) else echo)
    monkeypatch.setenv("OPENAI_API_KEY", env)
    url = f"http://me:{password}@127.0.0.1:{server.server_port}/{path}/v1?key={query}"
    fields = json.dumps({"provider": {"api_key": extra}})
    result = cli(
        *("run", "--method", "baseline", "--dataset", "data.csv", "--model", "m", "--out", "out"),
        *("--base-url", url, "--set", f"model.extra={fields}", "--set", "model.patience=0"),
        *("--limit", 2, "--concurrency", 1, "--json"),
    )
    assert server.requests[0]["provider"]["api_key"] == extra
    written = {"the terminal": result.output.encode()}
    for file in filter(Path.is_file, Path("out").rglob("*")):
        opener = zstandard.open if file.suffix == ".zst" else open
        with opener(file, "rb") as stream:
            written[str(file)] = stream.read()
    assert any(b"You sent [hidden]" in data for data in written.values())
    assert [
        (name, key) for name, data in written.items() for key in keys if key.encode() in data
    ] == []
