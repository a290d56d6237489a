"""A method with an OpenAI client of its own, from its process to the server's wire."""

import json
import os
import time
from pathlib import Path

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


def test_another_cells_token_is_refused(serve):
    written.write(
        top=CLIENT,
        update="""
            own, other = ("a", "b") if episode.label else ("b", "a")
            Path(own + ".new").write_text(os.environ["OPENAI_API_KEY"])
            Path(own + ".new").rename(own)
            while not Path(other).exists():
                time.sleep(0.01)
            return [refusal(lambda: chat("Mine?", Path(other).read_text()))]
        """,
    )
    server = serve(reply)
    summary = written.run(server)
    assert {written.saved(summary, level) for level in ("label", "none")} == {"401 invalid_api_key"}
    assert "Mine?" not in json.dumps(server.requests)


def test_a_call_between_steps_is_refused_and_fails_the_check(serve):
    written.write(top=CLIENT, start="return [refusal(lambda: chat('Early?'))]")
    server = serve(reply)
    assert written.saved(written.run(server)).startswith("400 outside_a_step")
    assert "Early?" not in json.dumps(server.requests)
    with pytest.raises(acebench.Violation, match="COST-1: an OpenAI client was used outside"):
        written.run(server, check=True)


@pytest.mark.slow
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


def test_a_library_that_swallows_a_replay_difference_does_not_hide_it(serve):
    Path("prompt.cfg").write_text("One.")
    update = "refusal(lambda: chat(Path('prompt.cfg').read_text())); return state"
    written.write(top=CLIENT, update=update)
    written.run(serve(reply))
    Path("prompt.cfg").write_text("Two.")
    assert written.not_passed()["REPLAY-1"] == "failed"


def test_an_overflow_that_the_library_raises_skips_the_update_and_is_counted(serve):
    written.write(top=CLIENT, update="return [chat('Too long.')]")
    too_long = error(400, "too long", code="context_length_exceeded")
    server = serve(lambda request: too_long if "Too long" in text_of(request) else "x")
    row = written.run(server).results[1]
    assert (row.changed, row.skipped_updates) == (0, {"overflow": 2})
    assert written.not_passed() == {}


@pytest.mark.parametrize("check", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_embeddings_without_an_embedder_name_the_flag(serve, check):
    update = "post('/embeddings', model='ada', input='x'); return [*state, episode.answer]"
    written.write(top=CLIENT, update=update)
    server = serve(reply)
    with pytest.raises(acebench.UsageError, match="--embedder"):
        written.run(server, check=check)
    assert not (check and server.requests)


@pytest.mark.slow
def test_in_process_is_refused_for_a_method_with_its_own_client(serve):
    written.write(top=CLIENT, update="return [*state, chat(str(episode))]")
    server = serve(reply)
    with pytest.raises(acebench.UsageError, match="Leave out --in-process"):
        written.run(server, check=True, in_process=True)
    assert not server.requests


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_client_that_is_made_on_import_needs_no_key():
    update = (
        "CLIENT.chat.completions.create(model='x', messages=[{'role': 'user', 'content': 'Hi'}])"
    )
    written.write(top="import openai; CLIENT = openai.OpenAI()", update=f"return [{update}.model]")
    assert written.run(feedback="label").models_asked == {"x": "mock"}
    assert "OPENAI_API_KEY" not in os.environ
