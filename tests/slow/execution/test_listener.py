"""A method with an OpenAI client of its own, from its process to the server's wire."""

import itertools
import json
import os
import time

import pytest

import acebench
import toys
import written
from loopback import error, text_of

# The standard library's client, since openai's takes a second to import in each process.
CLIENT = """
    import urllib.error, urllib.request

    def post(route, token=None, **body):
        headers = {"Authorization": f"Bearer {token or os.environ['OPENAI_API_KEY']}"}
        url = os.environ["OPENAI_BASE_URL"] + route
        request = urllib.request.Request(url, json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def chat(text, token=None, model="gpt-9"):
        messages = [{"role": "user", "content": text}]
        reply = post("/chat/completions", token, model=model, messages=messages)
        return reply["choices"][0]["message"]["content"]

    def refusal(call):
        try:
            call()
        except urllib.error.HTTPError as error:
            return f"{error.code} {json.load(error)['error']['code']}"
"""


def reply(request):
    return [[1.0, 0.0]] * len(request["input"]) if "input" in request else toys.half_right(request)


def test_the_wire_has_one_model_the_servers_totals_and_no_label_at_none(serve, cli):
    written.write(
        top=CLIENT,
        recall="post('/embeddings', model='ada', input=task.input); return ' '.join(state)",
        update="return [*state, chat(str(episode)), chat('More?', model='gpt-8')]",
    )
    server = serve(reply)
    summary = written.run(server, embedder="e", feedback="none")
    assert {(each["model"], "input" in each) for each in server.requests} == {
        ("m", False),
        ("e", True),
    }
    assert summary.cost.calls == len(server.requests) == 10
    assert summary.cost.input_tokens == server.input_tokens
    assert summary.cost.output_tokens == server.output_tokens
    assert "gold-" not in json.dumps(server.requests)
    assert summary.models_asked == {"ada": "e", "gpt-8": "m", "gpt-9": "m"}
    assert "gpt-8" in cli("report", "run", "--figures=none").stdout

    written.run(server, embedder="e")
    assert "gold-" in json.dumps(server.requests)
    assert written.not_passed() == {}


def test_another_token_is_refused(serve):
    written.write(top=CLIENT, update="return [refusal(lambda: chat('Mine?', 'sk-acebench-0'))]")
    server = serve(reply)
    summary = written.run(server)
    assert {written.saved(summary, level) for level in ("label", "none")} == {"401 invalid_api_key"}
    assert "Mine?" not in json.dumps(server.requests)


def test_an_anthropic_client_is_led_here_and_gets_errors_in_its_own_shape(serve):
    update = """
        def ask(key):
            body = json.dumps({"messages": [{"role": "user", "content": "Mine?"}]}).encode()
            url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
            try:
                response = urllib.request.urlopen(urllib.request.Request(url, body, key))
            except urllib.error.HTTPError as error:
                return json.load(error)["error"]["type"]
            return json.load(response)["content"][0]["text"]

        return [ask({"x-api-key": key}) for key in (os.environ["ANTHROPIC_API_KEY"], "other")]
    """
    written.write(top=CLIENT, update=update)
    summary = written.run(serve(lambda _: "Yes."), feedback="label")
    assert written.saved(summary) == "Yes. authentication_error"


def test_a_call_between_steps_is_refused_and_fails_the_check(serve):
    written.write(top=CLIENT, start="return [refusal(lambda: chat('Early?'))]")
    server = serve(reply)
    assert written.saved(written.run(server)).startswith("400 outside_a_step")
    assert "Early?" not in json.dumps(server.requests)
    with pytest.raises(acebench.Violation, match="COST-1: an OpenAI or Anthropic client was used"):
        written.run(server, check=True)


def test_calls_from_threads_replay_in_any_order_of_arrival(serve):
    written.write(
        top=CLIENT + "\n    from concurrent.futures import ThreadPoolExecutor",
        update="""
            def late(n):
                time.sleep(random.SystemRandom().random() / 50)
                return chat(f"{n} on {episode.task.id}")

            with ThreadPoolExecutor(6) as pool:
                return [*state, *pool.map(late, range(6))]
        """,
    )
    server = serve(reply)
    with pytest.raises(acebench.Stopped):
        written.run(server, max_calls=20)
    assert written.run(server).cost.calls == len(server.requests) == 30
    assert written.not_passed() == {}


def test_a_library_that_swallows_a_budget_stop_does_not_hide_it(serve):
    written.write(top=CLIENT, update="return [*state, *(refusal(lambda: chat(n)) for n in 'abcd')]")
    server = serve(reply)
    with pytest.raises(acebench.Stopped, match="max-calls"):
        written.run(server, feedback="label", max_calls=5)
    assert written.saved(written.run(server, feedback="label")) == "None None None None"


def test_a_library_that_swallows_a_replay_difference_does_not_hide_it(serve, monkeypatch):
    monkeypatch.setenv("MY_SECRET", "One.")  # a key is no part of a cell
    update = "refusal(lambda: chat(os.environ.get('MY_SECRET', 'Two.'))); return state"
    written.write(top=CLIENT, update=update)
    written.run(serve(reply), pass_env="MY_SECRET")
    assert written.not_passed()["REPLAY-1"] == "failed"


def test_an_overflow_that_the_library_raises_skips_the_update_and_is_counted(serve):
    written.write(top=CLIENT, update="return [chat('Too long.')]")
    too_long = error(400, "too long", code="context_length_exceeded")
    server = serve(lambda request: too_long if "Too long" in text_of(request) else "x")
    row = written.run(server).results[1]
    assert (row.changed, row.skipped_updates) == (0, {"overflow": 2})
    assert written.not_passed() == {}


@pytest.mark.parametrize("check", [False, True])
def test_embeddings_without_an_embedder_name_the_flag(serve, check):
    update = "post('/embeddings', model='ada', input='x'); return [*state, episode.answer]"
    written.write(top=CLIENT, update=update)
    server = serve(reply)
    with pytest.raises(acebench.UsageError, match="--embedder"):
        written.run(server, check=check)
    assert not (check and server.requests)


def test_in_process_is_refused_for_a_method_with_its_own_client(serve):
    written.write(top=CLIENT, update="return [*state, chat(str(episode))]")
    server = serve(reply)
    with pytest.raises(acebench.UsageError, match="Leave out --in-process"):
        written.run(server, check=True, in_process=True)
    assert not server.requests


def test_a_slow_call_in_a_window_stays_with_its_own_recall(serve):
    written.write(top=CLIENT, recall="model.ask(task.id); return chat('Slow ' + task.id)")
    server = serve(lambda request: time.sleep(2.5 * ("Slow" in text_of(request))) or "x")
    written.run(server, window=3, limit=3, feedback="label")
    assert written.not_passed() == {"BASE-1": "partial"}


def test_a_bug_that_follows_a_failed_call_is_shown(serve, caplog):
    written.write(top=CLIENT, update="refusal(lambda: chat('Too long.')); return [misspelt]")
    too_long = error(400, "too long", code="context_length_exceeded")
    written.run(serve(lambda r: too_long if "Too long" in text_of(r) else "x"), feedback="label")
    assert caplog.text.count("NameError") == 1


def test_a_client_that_is_made_on_import_needs_no_key():
    update = (
        "CLIENT.chat.completions.create(model='x', messages=[{'role': 'user', 'content': 'Hi'}])"
    )
    written.write(top="import openai; CLIENT = openai.OpenAI()", update=f"return [{update}.model]")
    assert written.run(feedback="label").models_asked == {"x": "mock"}
    assert "OPENAI_API_KEY" not in os.environ


TOGETHER = {
    "threads": """
        replies = [None] * 3
        def ask(at):
            time.sleep(0.03 * int(os.urandom(1)[0] % 3))
            replies[at] = ASK
        threads = [threading.Thread(target=ask, args=[at]) for at in range(3)]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
    """,
    "an executor": """
        from concurrent.futures import ThreadPoolExecutor
        def ask(at):
            time.sleep(0.03 * int(os.urandom(1)[0] % 3))
            return ASK
        replies = list(ThreadPoolExecutor(3).map(ask, range(3)))
    """,
    "asyncio": """
        import asyncio
        async def ask():
            await asyncio.sleep(0.03 * int(os.urandom(1)[0] % 3))
            return await asyncio.to_thread(lambda: ASK)
        async def ask_all():
            return await asyncio.gather(ask(), ask(), ask())
        replies = asyncio.run(ask_all())
    """,
}


@pytest.mark.parametrize("call", ["chat('Any idea?')", "model.ask('Any idea?')"])
@pytest.mark.parametrize("how", TOGETHER)
def test_identical_requests_in_flight_together_resume_and_verify(serve, how, call):
    call = f"(lambda idea: model.ask(idea + ' ' + episode.task.id))({call})"  # each its follow-up
    update = TOGETHER[how].replace("ASK", call).rstrip() + "\n        return [*state, *replies]"
    written.write(top=CLIENT, update=update)
    ideas = itertools.count()
    server = serve(lambda request: f"idea {next(ideas)}")
    with pytest.raises(acebench.Stopped):
        written.run(server, feedback="label", limit=4, max_calls=22)
    summary = written.run(server, feedback="label", limit=4)
    assert summary.cost.calls == len(server.requests) == 32
    assert written.not_passed().keys() <= {"BASE-1"}


def test_a_refusal_that_the_library_hides_is_counted_and_shown(serve):
    written.write(top=CLIENT, update="refusal(lambda: post('/images')); return [*state, '']")
    notes = {note.kind: note.text for note in written.run(serve(reply), feedback="label").notes}
    assert notes["gateway-refused"].startswith("The gateway refused 2 requests in mine")


def test_a_fault_that_the_library_hides_still_leaves_its_sample_open(serve):
    written.write(top=CLIENT, update="refusal(lambda: chat('Any idea?')); return state")
    server = serve(lambda r: error(504, "Late.") if "idea" in text_of(r) else "fine")
    with pytest.raises(acebench.Stopped, match="still open"):
        written.run(server, feedback="label")
    assert written.run(server, feedback="label", settle=True).finished
