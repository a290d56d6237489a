import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import acebench
from loopback import Raw, completion, text_of

pytest.importorskip("gepa")
pytest.importorskip("dspy")

both = pytest.mark.parametrize("method", ["gepa", "mipro"])
ADVICE = "Shout the word."
OVERFLOW = Raw(400, {"error": {"code": "context_length_exceeded", "message": "Too long."}})
CUT_OFF = completion({"content": f"```\n{ADVICE} And never"}, "length")


def write_data(train=4, dev=2):
    Path("data").mkdir()
    for split, size in {"train": train, "dev": dev, "test": 3}.items():
        rows = [{"input": f"{split}{i}", "label": f"gold-{split}{i}"} for i in range(size)]
        if rows:
            Path(f"data/{split}.json").write_text(json.dumps(rows))


def is_rollout(request):
    return len(request["messages"][-1]["content"].split()) == 1


def world(propose=lambda request: f"```\n{ADVICE}\n```"):
    """An agent that is right exactly when its context holds the advice."""

    def reply(request):
        if not is_rollout(request):
            return propose(request)
        told = ADVICE in request["messages"][0]["content"]
        return f"gold-{request['messages'][-1]['content']}" if told else "pass"

    return reply


def run(server, method, **options):
    options = {"feedback": ["label"], "out": "run", **options}
    return acebench.run(
        method=method, dataset="data", model="m", base_url=server.url, setting="offline", **options
    )


def update_of(row):
    steps = map(json.loads, Path("run/cells", row.cell, "steps.jsonl").read_text().splitlines())
    return next(step for step in steps if "changed" in step)


@both
@pytest.mark.parametrize(("train", "dev"), [(1, 0), (3, 0), (4, 2)])
def test_it_finds_the_instruction_that_helps_quietly_and_on_the_meter(
    serve, capfd, method, train, dev
):
    write_data(train, dev)
    server = serve(world())
    baseline, fitted = run(server, method, progress=False).results
    assert (baseline.score, fitted.score, fitted.changed) == (0, 1, 1)
    assert baseline.cost.calls + fitted.cost.calls == len(server.requests)
    assert baseline.cost.rollouts + fitted.cost.rollouts == sum(map(is_rollout, server.requests))
    assert sum("test" in each["messages"][-1]["content"] for each in server.requests) == 2 * 3
    assert capfd.readouterr() == ("", "")


@both
@pytest.mark.parametrize(("feedback", "sees_labels"), [("label", True), ("verdict", False)])
def test_gold_answers_reach_its_prompts_only_with_labels(serve, method, feedback, sees_labels):
    write_data()
    server = serve(world(lambda request: "Try harder."))
    run(server, method, feedback=[feedback])
    assert any("gold-" in text_of(each) for each in server.requests) == sees_labels


@both
def test_when_nothing_helps_the_context_stays_empty(serve, method):
    write_data()
    fitted = run(serve(world(lambda request: "Try harder.")), method).results[-1]
    assert (fitted.updates, fitted.changed) == (1, 0)


def test_mipro_keeps_the_agents_right_attempts_as_examples(serve):
    def reply(request):
        *before, last = request["messages"]
        knows = last["content"] == "train0" or any(m["role"] == "assistant" for m in before)
        return f"I see. <answer>gold-{last['content']}</answer>" if knows else "pass"

    write_data()
    server = serve(lambda request: reply(request) if is_rollout(request) else "Try harder.")
    fitted = run(server, "mipro", feedback=["verdict"]).results[-1]
    assert fitted.score == 1
    kept = Path("run/cells", fitted.cell, "context.txt").read_text()
    assert "I see. <answer>gold-train0</answer>" in kept


@both
def test_a_budget_stops_it_and_a_resume_pays_for_nothing_twice(serve, method):
    write_data()
    whole, parts = serve(world()), serve(world())
    run(whole, method, out="whole")
    with pytest.raises(acebench.Stopped):
        run(parts, method, max_calls=9)
    assert len(parts.requests) == 9
    assert run(parts, method).results[-1].score == 1
    assert len(parts.requests) == len(whole.requests)


@both
def test_a_server_that_turns_it_away_ends_the_run(serve, method):
    write_data()
    server = serve(world(lambda request: Raw(401, {"error": {"message": "No."}})))
    with pytest.raises(acebench.Error):
        run(server, method)
    assert sum(not is_rollout(each) for each in server.requests) == 1


@pytest.mark.parametrize(("method", "calls"), [("gepa", 3), ("mipro", 1)])
def test_calls_that_keep_failing_are_reported_as_a_failed_fit(serve, method, calls):
    write_data()
    server = serve(world(lambda request: OVERFLOW))
    assert update_of(run(server, method).results[-1])["error"] == "overflow"
    assert sum(not is_rollout(each) for each in server.requests) == calls


@pytest.mark.parametrize("bad", [[OVERFLOW], ["", "OK", ""], ["```\n```"], [CUT_OFF]])
def test_gepa_counts_one_failed_proposal_and_goes_on(serve, bad):
    write_data()
    replies = itertools.chain(bad, itertools.repeat(ADVICE))
    fitted = run(serve(world(lambda request: next(replies))), "gepa").results[-1]
    assert Path("run/cells", fitted.cell, "context.txt").read_text().strip() == ADVICE
    assert (fitted.score, fitted.unusable) == (1, 1)


def test_gepa_overshoots_its_rollouts_by_less_than_one_iteration(serve):
    write_data()
    server = serve(world(lambda request: "Try harder."))
    fitted = run(server, "gepa", set={"gepa.max_rollouts": 10}).results[-1]
    assert 10 <= fitted.cost.rollouts - fitted.n < 10 + 6 + 2


@both
def test_it_is_not_applicable_online_or_without_a_score(method):
    options = {"method": [method, "icl"], "model": "mock", "limit": 1, "train_limit": 1}
    for where in [{"feedback": ["label"]}, {"setting": "offline", "feedback": ["none"]}]:
        [row] = [row for row in acebench.run(**options, **where).results if row.method == method]
        assert (row.score, row.cost.calls) == (None, 0)
        assert row.reason


@pytest.mark.parametrize(("method", "library"), [("gepa", "gepa"), ("mipro", "optuna")])
def test_a_missing_extra_gives_the_install_command(serve, monkeypatch, method, library):
    write_data()
    monkeypatch.setitem(sys.modules, library, None)
    server = serve(world())
    with pytest.raises(acebench.UsageError, match=rf"pip install '\.\[{method}\]'"):
        run(server, method)
    assert not server.requests


def test_requests_depend_on_the_seed_but_not_on_threads_or_the_hash_seed():
    def requests(hash_seed, concurrency):
        command = "run --method gepa --method mipro --model mock --setting offline --seeds 0,1"
        command += f" --feedback label --set dataset.size=5 --concurrency {concurrency}"
        subprocess.run(
            [sys.executable, "-m", "acebench", *command.split(), "--out", hash_seed],
            env={**os.environ, "PYTHONHASHSEED": hash_seed},
            check=True,
            capture_output=True,
        )
        found = {}
        for log in Path(hash_seed).glob("cells/*/steps.jsonl"):
            for step in map(json.loads, log.read_text().splitlines()):
                if "changed" in step:
                    found[log.parent.name] = (step["requests"], step["state"])
        return found

    alone = requests("1", 1)
    assert len(set(alone.values())) == 4
    assert requests("2", 8) == alone
