"""Prompts that outgrow the model's context window, on servers that say so and on one that cuts."""

import json
import re
from pathlib import Path

import attrs
import pytest

import acebench
from loopback import completion, error, text_of

N = 14
FILLER = "This sentence only takes up room. " * 8


@attrs.frozen
class Hoarder:
    def start(self):
        return ""

    def recall(self, state, task, model):
        return state

    def update(self, state, episode, model):
        return state + FILLER


@pytest.fixture(autouse=True)
def questions(scratch_folder):
    rows = [{"input": f"Question {n}. {FILLER}", "label": "yes"} for n in range(N)]
    Path("data.json").write_text(json.dumps(rows))


def tokens(messages):
    return sum(len(message["content"]) for message in messages) // 4


def ollama(window):
    """It drops old turns, but no system message, and then cuts what is left to the window."""

    def reply(request):
        messages = list(request["messages"])
        droppable = [message for message in messages[:-1] if message["role"] != "system"]
        while droppable and tokens(messages) > window:
            messages.remove(droppable.pop(0))
        usage = {"prompt_tokens": min(window, tokens(messages)), "completion_tokens": 1}
        return completion({"content": "yes"}, usage=usage, system_fingerprint="fp_ollama")

    return reply


def strict(window):
    def reply(request):
        if tokens(request["messages"]) > window:
            return error(400, "Too long.", code="context_length_exceeded")
        if "response_format" not in request:
            return "yes"
        lesson = f"{len(text_of(request))} {FILLER[:100]}"
        return json.dumps({"cheatsheet": lesson})

    return reply


def run(server, method, **options):
    usual = {"dataset": "data.json", "model": "m", "feedback": "label", "out": "run"}
    return acebench.run(method, base_url=server.url, check=False, progress=False, **usual | options)


@pytest.mark.parametrize("kind", [ollama, strict])
def test_a_method_that_keeps_overflowing_is_stopped_before_it_pays_for_the_rest(serve, kind):
    with pytest.raises(acebench.Error, match="too long for the model on 5 samples") as stopped:
        run(serve(kind(300)), Hoarder)
    baseline, row = stopped.value.summary.results
    assert (baseline.score, row.status, row.score) == (1, "failed", None)
    errors = [step["error"] for step in acebench.load("run").steps if step["method"] == "hoarder"]
    assert errors == [None] * 4 + ["overflow"] * 5


def test_a_window_that_is_large_enough_costs_few_checks_and_no_sample(serve):
    server = serve(ollama(3000))
    summary = run(server, Hoarder, concurrency=1)
    assert [(row.score, row.errors) for row in summary.results] == [(1, 0)] * 2
    assert len(server.requests) <= 2 * N + 10


@pytest.mark.parametrize("kind", [ollama, strict])
@pytest.mark.parametrize("method", ["icl", "retrieval"])
def test_a_built_in_method_learns_the_window_from_one_overflow(serve, kind, method):
    row = run(serve(kind(300)), method).results[1]
    assert (row.errors_by_kind, row.context_chars > 0) == ({"overflow": 1}, True)
    assert acebench.verify("run", strict=False).ok


def test_a_window_that_is_given_costs_no_sample(serve):
    summary = run(serve(strict(300)), ["icl", "retrieval"], set={"model.context_window": 300})
    assert [(row.score, row.errors) for row in summary.results] == [(1, 0)] * 3
    assert all(row.context_chars for row in summary.results[1:])
    assert acebench.verify("run").ok


def test_inputs_that_are_too_long_by_themselves_stop_no_method(serve):
    summary = run(serve(strict(20)), "icl")
    assert [(row.score, row.errors) for row in summary.results] == [(0, N)] * 2


def test_a_cut_is_found_in_a_context_that_has_more_tokens_a_byte_than_the_task(serve):
    class Figures(Hoarder):
        def update(self, state, episode, model):
            return state + "1,2;3.4 " * 40

    def reply(request):
        count = min(600, len(re.findall(r"[a-zA-Z]+|\S", text_of(request))))
        usage = {"prompt_tokens": count, "completion_tokens": 1}
        return completion({"content": "yes"}, usage=usage, system_fingerprint="fp_ollama")

    with pytest.raises(acebench.Error, match="too long for the model"):
        run(serve(reply), Figures)
    errors = [step["error"] for step in acebench.load("run").steps if step["method"] == "figures"]
    assert errors == [None] * 2 + ["overflow"] * 5


def test_samples_that_overflow_together_count_once(serve):
    row = run(serve(strict(300)), "icl", window=6).results[1]
    assert (row.status, row.errors) == ("done", 6)


def test_a_frozen_cell_learns_the_window_too(serve):
    class Verbose(Hoarder):
        def recall(self, state, task, model):
            return (FILLER * 5)[: 2 * (model.context_window or 10**6)]

    _, row, control = run(serve(strict(300)), Verbose).results
    assert (row.errors, control.errors) == (1, 1)
