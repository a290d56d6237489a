"""A fault of the server is never a score: its sample is asked again, left open or settled."""

import contextlib
import itertools
import random
import shutil
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import acebench
import lucky
import toys
from loopback import Raw, Server, completion, error, text_of

GATEWAY_TIMEOUT, EMPTY = error(504, "Gateway Timeout"), completion({"content": ""}, model="m")


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("acebench.models.budget.Budget.sleep", lambda *_: None)


def is_health_check(request):
    return "Say OK." in text_of(request)


def run(server, method="lucky", **options):
    usual = {"dataset": "questions.csv", "model": "m", "feedback": "label", "out": "run"}
    usual |= {"plugin": lucky.FILE, "check": False, "progress": False, "in_process": True}
    return acebench.run(method, base_url=server.url, **usual | options)


def until_finished(run, *arguments, **options):
    """As a user would repeat a command that stops."""
    for _ in range(50):
        with contextlib.suppress(acebench.Stopped):
            return run(*arguments, **options)
    raise AssertionError("the run never finished")


def failing_on(is_spoilt, fault):
    """The model is right by chance, unless the server fails. It always passes a health check."""
    model = lucky.model()

    def reply(request):
        if is_health_check(request):
            return "OK"
        return fault if is_spoilt(request) else model(request)

    return reply


def is_the_baselines(request):
    return "lift" not in text_of(request)


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "count"), [(GATEWAY_TIMEOUT, 150), (EMPTY, 45)])
def test_a_burst_of_faults_in_the_baseline_changes_no_score(serve, fault, count):
    lucky.write(numbers=range(20))
    left = itertools.count(count, -1)
    server = serve(failing_on(lambda r: is_the_baselines(r) and next(left) > 0, fault))
    with pytest.raises(acebench.Stopped, match="still open") as stopped:
        run(server, seeds=[0, 1, 2], concurrency=1)
    assert stopped.value.summary.results[0].score is None
    assert not any(row.verdict for row in stopped.value.summary.results)
    finished = until_finished(run, server, seeds=[0, 1, 2])
    healthy = run(serve(lucky.model()), seeds=[0, 1, 2], out="healthy")
    assert toys.outcome(finished) == toys.outcome(healthy)
    assert finished.spreads[0].verdict == "no clear difference"
    assert finished.cost.calls + finished.cost.retries == len(server.requests)


@pytest.mark.parametrize("fault", [GATEWAY_TIMEOUT, EMPTY, Raw(0)])
def test_a_request_that_always_fails_is_named_and_holds_up_no_other(serve, fault):
    lucky.write(numbers=range(5))
    server = serve(failing_on(lambda request: "locker 3" in text_of(request), fault))
    with pytest.raises(acebench.Stopped, match="add --settle") as stopped:
        run(server, "baseline")
    assert len(acebench.load("run").steps) == 4
    server.requests.clear()
    [row] = run(server, "baseline", settle=True).results
    assert all("locker 3" in text_of(r) or is_health_check(r) for r in server.requests)
    assert (row.n, row.errors_by_kind) == (5, {"server": 1})
    [settled] = [step for step in acebench.load("run").steps if step["error"]]
    assert f"still open: {settled['sample']}." in str(stopped.value)
    server.requests.clear()
    assert run(server, "baseline").finished and not server.requests
    assert acebench.verify("run").ok


@pytest.mark.parametrize(
    ("is_spoilt", "verdict", "cause"),
    [
        (is_the_baselines, "no clear difference", "baseline failures"),
        (lambda request: not is_the_baselines(request), "worse", "own failures"),
    ],
)
def test_no_verdict_rests_on_settled_samples(serve, is_spoilt, verdict, cause):
    def reply(request):
        if is_health_check(request):
            return "OK"
        is_odd = int(text_of(request).split()[-1].rstrip("?")) % 2
        return EMPTY if is_odd and is_spoilt(request) else lucky.model(skill=1)(request)

    lucky.write(numbers=range(24))
    row = run(serve(reply), settle=True, concurrency=1).results[1]
    assert row.gain_interval[0] * row.gain_interval[1] > 0
    assert (row.verdict, row.verdict_cause) == (verdict, cause)


def test_settling_does_not_turn_an_outage_into_a_run_of_zeros(serve):
    lucky.write(numbers=range(40))
    with pytest.raises(acebench.Stopped, match="25 requests in a row"):
        run(serve(failing_on(lambda _: True, EMPTY)), "baseline", settle=True, concurrency=1)


@pytest.mark.parametrize(
    ("last", "tries"),
    [({"role": "user", "content": "Anything new?"}, 2), ({"role": "tool", "content": "Done."}, 1)],
)
def test_a_method_gets_the_empty_reply_that_comes_twice_or_after_a_tool(serve, last, tries):
    class Asker(lucky.Lucky):
        def update(self, state, episode, model):
            call = acebench.ToolCall(id="1", name="save", arguments="{}")
            called = acebench.Completion(text="", tool_calls=(call,)).message
            before = [called] if last["role"] == "tool" else []
            return model.chat([*before, last | {"tool_call_id": "1"} if before else last]).text

    lucky.write(numbers=[0])
    server = serve(failing_on(lambda request: "locker" not in text_of(request), EMPTY))
    assert run(server, Asker).results[1].skipped_updates == {"empty": 1}
    assert sum(last["content"] in text_of(request) for request in server.requests) == tries


def test_a_burst_of_empty_replies_is_not_the_models_even_in_a_methods_own_calls(serve):
    class Planner(lucky.Lucky):
        def recall(self, state, task, model):
            return model.ask(f"Plan for {task.input}") if state else ""

    lucky.write(numbers=range(6))
    left = itertools.count(8, -1)
    server = serve(lambda _: "1")
    run(server, "baseline")
    replies = iter(["1"])  # to the first sample
    server.reply = lambda r: next(replies, None) or (EMPTY if next(left) > 0 else "OK")
    assert until_finished(run, server, Planner).results[1].errors == 0


FAULTS = [GATEWAY_TIMEOUT, error(500, "Oops."), error(429, "Slow down."), Raw(0), EMPTY]
SMALL = {"limit": 3, "feedback": "label", "in_process": True, "progress": False}


def fickle(request):
    text = text_of(request)
    return toys.half_right(request) if zlib.crc32(text.encode()) % 4 else "no idea"


def healthy_outcome():
    with Server(fickle) as server:
        outcome = toys.outcome(toys.run(server, out="healthy", **SMALL))
        server.shutdown()
    return outcome


@pytest.mark.slow
@settings(
    max_examples=8,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    bursts=st.lists(
        st.tuples(st.integers(0, 12), st.sampled_from(FAULTS), st.integers(1, 12), st.booleans()),
        min_size=2,
        max_size=5,
    ),
    seed=st.integers(0, 99),
)
def test_any_schedule_of_faults_and_restarts_ends_with_the_same_scores(
    serve, shared_run, bursts, seed
):
    """A burst has its healthy replies before it, its fault, its length, and whether it spares a
    health check. A restart comes whenever a limit on calls is reached.
    """
    schedule = []
    for healthy, fault, length, spares in bursts:
        schedule += [(None, False)] * healthy + [(fault, spares)] * length
    schedule, rng = iter(schedule), random.Random(seed)

    def reply(request):
        fault, spares = next(schedule, (None, False))
        is_reflection = not request["messages"][-1]["content"].startswith("item ")
        if fault is None or (spares and is_health_check(request)):
            return fickle(request)
        # An empty reply that a method's own call gets twice is the model's, by definition.
        return GATEWAY_TIMEOUT if fault is EMPTY and is_reflection else fault

    def with_a_restart(server):
        limit = len(server.requests) + rng.randint(4, 20)
        return toys.run(server, max_calls=limit, **SMALL)

    shutil.rmtree("run", ignore_errors=True)
    expected = shared_run(healthy_outcome)
    assert toys.outcome(until_finished(with_a_restart, serve(reply))) == expected


def test_empty_replies_to_one_methods_recall_make_no_rival_better(serve):
    class Planner(lucky.Lucky):
        def recall(self, state, task, model):
            return model.ask(f"{type(self).__name__} plans for {task.input}")

    class Unlucky(Planner):
        pass

    def reply(request):
        text = text_of(request)
        if "plans" in text or is_health_check(request):
            return EMPTY if text.startswith("Unlucky") else "Go on."
        return lucky.model(skill=1)(request)

    lucky.write(numbers=range(8))
    [pair] = run(serve(reply), [Planner, Unlucky], seeds=[0, 1, 2]).comparisons
    assert pair.difference_interval[0] > 0 and pair.verdict == "no clear difference"
