"""The protocol as a server sees it."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import pytest

import acebench
import toys
from loopback import Raw, text_of


@pytest.fixture
def server(serve):
    return serve(toys.half_right)


def asked(server):
    """The items that the agent was asked, in order, leaving out retries."""
    solving = [r["messages"] for r in server.requests if r["messages"][0]["content"] != "again"]
    return [m[-1]["content"][5:] for m in solving if m[-1]["content"].startswith("item ")]


def steps(summary, row):
    lines = Path(summary.out, "cells", row.cell, "steps.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_one_model_is_asked_and_the_totals_are_the_servers(server):
    summary = toys.run(server, ["blabber", "retrieval", "icl"], seeds=[0, 1])
    assert {request["model"] for request in server.requests} == {"m"}
    assert summary.cost.calls == len(server.requests) == sum(r.cost.calls for r in summary.results)
    assert summary.cost.input_tokens == server.input_tokens
    assert summary.cost.output_tokens == server.output_tokens
    assert {(row.n, row.score) for row in summary.results} == {(6, 0.5)}


def test_every_method_sees_one_order_whatever_the_order_of_rows(serve):
    orders = []
    for method, reverse, seed in [
        ("blabber", 0, 0),
        ("retrieval", 1, 0),
        ("icl", 0, 0),
        ("icl", 0, 1),
    ]:
        server, options = serve(toys.half_right), {"dataset.reverse": reverse}
        out = f"{method}{seed}"
        toys.run(server, "baseline", set=options, out=out)
        server.requests.clear()
        toys.run(server, method, feedback="label", seeds=seed, set=options, out=out)
        orders.append(asked(server))
    assert orders[0] == orders[1] == orders[2] != orders[3]
    assert sorted(orders[0]) == sorted(orders[3]) != orders[0]


def test_a_label_is_on_the_wire_only_after_its_prediction(server):
    toys.run(server, "baseline")
    server.requests.clear()
    toys.run(server, feedback="label")
    texts = [text_of(request) for request in server.requests]
    for name in asked(server):
        predicted = next(i for i, text in enumerate(texts) if text.endswith(f"item {name}"))
        assert predicted < next(i for i, text in enumerate(texts) if toys.label_of(name) in text)


@pytest.mark.parametrize("dataset", ["items", "doors"])
@pytest.mark.parametrize(
    "options", [{"warmup": True}, {"setting": "offline", "method": ["blabber", "tuner", "icl"]}]
)
@pytest.mark.parametrize("level", ["none", "verdict", "label"])
def test_each_feedback_level_shows_what_it_allows_and_no_more(server, level, options, dataset):
    toys.run(server, feedback=level, dataset=dataset, limit=2, train_limit=2, **options)
    wire = "\n".join(map(text_of, server.requests))
    assert ("gold-" in wire) == (level == "label")
    assert ("grader-notes" in wire) == (level == "label" and dataset == "items")
    assert ("Score, from" in wire) == (level != "none")


def test_offline_learns_from_train_for_each_epoch_and_then_freezes(server):
    summary = toys.run(server, setting="offline", feedback="label", epochs=2)
    log = steps(summary, summary.results[1])
    updates = [step for step in log if step["type"] == "update"]
    first, second = ([s["task"] for s in updates if s["epoch"] == epoch] for epoch in (0, 1))
    assert sorted(first) == sorted(second) == [f"train-{i}" for i in range(6)]
    assert first != second
    tested = [step for step in log if step["phase"] == "test"]
    assert sorted(step["task"] for step in tested) == [f"test-{i}" for i in range(6)]
    assert len({step["context"] for step in tested}) == 1
    assert not any(toys.label_of(s["task"]) in text_of(r) for s in tested for r in server.requests)


def test_cost_is_split_by_phase_stage_and_role(server):
    prices = {"model.input_price": 1000, "model.output_price": 2000}
    cost = toys.run(server, warmup=True, feedback="none", train_limit=2, set=prices).results[1].cost
    assert {(s.phase, s.stage, s.role): (s.calls, s.rollouts) for s in cost.stages if s.calls} == {
        ("train", "solve", "generator"): (2, 2),
        ("train", "update", "generator"): (2, 2),
        ("train", "update", "reflector"): (2, 0),
        ("test", "solve", "generator"): (6, 6),
        ("test", "update", "generator"): (6, 6),
        ("test", "update", "reflector"): (6, 0),
    }
    assert cost.dollars == pytest.approx((cost.input_tokens + 2 * cost.output_tokens) / 1000)
    solving = sum(s.seconds for s in cost.stages if (s.phase, s.stage) == ("test", "solve"))
    assert cost.adaptation_seconds == pytest.approx(cost.seconds - solving, abs=1e-4)


def test_a_right_retry_never_counts(serve):
    def right_only_again(request):
        again = re.fullmatch(r"again\nitem (.*)", text_of(request))
        return toys.label_of(again[1]) if again else "wrong"

    server = serve(right_only_again)
    assert toys.run(server, feedback="verdict").results[1].score == 0
    assert any("Score, from 0 to 1:\n1" in text_of(request) for request in server.requests)


def test_retries_are_capped_and_the_update_is_skipped(server):
    row = toys.run(server, feedback="none", limit=1, set={"blabber.retries": 99}).results[1]
    assert (row.cost.rollouts, row.updates, row.changed) == (21, 1, 0)


def test_a_sealed_dataset_does_not_grade_retries(server):
    toys.run(server, dataset="doors", feedback="verdict", limit=1, set={"dataset.sealed": True})
    wire = "\n".join(map(text_of, server.requests))
    assert (wire.count("Answer given"), wire.count("Score, from")) == (2, 1)


def test_a_failed_sample_scores_zero_stays_in_the_denominator_and_is_learned_from(serve):
    overflow = Raw(400, {"error": {"code": "context_length_exceeded", "message": "too long"}})
    server = serve(lambda r: overflow if text_of(r).endswith("test-2") else toys.half_right(r))
    row = toys.run(server, feedback="label").results[1]
    assert (row.n, row.score, row.errors, row.changed) == (6, 2 / 6, 1, 6)


@pytest.mark.parametrize("level", ["none", "verdict"])
def test_a_graders_failure_is_feedback_too(server, level):
    crash = "raise acebench.Failure('environment')"
    source = Path(toys.FILE).read_text().replace("return acebench.Score(", f"{crash}  # ")
    Path("crashing.py").write_text(source)
    row = toys.run(server, plugin="crashing.py", feedback=level, limit=1).results[1]
    assert (row.score, row.errors) == (0, 1)
    assert any("Failure:" in text_of(request) for request in server.requests) == (level != "none")


def test_printing_a_whole_episode_shows_no_withheld_label(server):
    class Dumper(toys.Blabber):
        def update(self, state, episode, model):
            return [model.ask(json.dumps(attrs.asdict(episode), default=str))]

    toys.run(server, Dumper, feedback="none", limit=1)
    wire = "\n".join(map(text_of, server.requests))
    assert '"retry"' in wire
    assert "gold-" not in wire


def test_a_failed_recall_scores_zero_and_is_counted(server):
    @attrs.frozen
    class Forgetful(toys.Blabber):
        def recall(self, state, task, model):
            raise acebench.Failure("unusable")

    row = toys.run(server, Forgetful, feedback="none").results[1]
    assert (row.score, row.errors, row.updates) == (0, 6, 6)


def test_a_window_predicts_its_samples_at_once_and_then_updates_in_order(serve):
    together = threading.Barrier(3, timeout=20)
    server = serve(toys.half_right)
    toys.run(server, "baseline", window=3)

    def reply(request):
        if text_of(request).rpartition("\n")[2].startswith("item "):
            together.wait()
        return toys.half_right(request)

    server.reply = reply
    summary = toys.run(server, window=3, feedback="label", set={"blabber.retries": 0})
    log = steps(summary, summary.results[1])
    assert [step["type"] for step in log] == (["prediction"] * 3 + ["update"] * 3) * 2
    assert [step["index"] for step in log if step["type"] == "update"] == list(range(6))
    assert len({step["context"] for step in log if "context" in step}) == 2
    assert "window=3" in summary.results[1].label


def test_no_more_calls_are_in_flight_than_the_limit(serve):
    flying, peak, full = [], [], threading.Event()

    def reply(request):
        flying.append(None)
        peak.append(len(flying))
        if len(flying) == 3:
            full.set()
        full.wait(20)
        flying.pop()
        return "x"

    toys.run(serve(reply), seeds=[0, 1, 2], concurrency=3)
    assert max(peak) == 3


def test_fit_gets_the_cells_seed_and_never_the_scored_split(server):
    summary = toys.run(server, "tuner", setting="offline", feedback="verdict", seeds=7, split="dev")
    state = json.loads(Path("run/cells", summary.results[1].cell, "state.json").read_text())
    assert sorted(state["state"]["scores"]) == [0, 0, 0, 1, 1, 1]
    assert [source["split"] for source in state["learned_from"]] == ["train"]
    assert any(text_of(request).startswith("seed 7:") for request in server.requests)


class ChangesInRecall(toys.Blabber):
    def recall(self, state, task, model):
        state.append(task.id)
        return ""


class KeepsItsHandle(toys.Blabber):
    kept = []

    def update(self, state, episode, model):
        self.kept.append(model)
        try:
            return [self.kept[0].ask("late")]
        except Exception:
            return state


class KeepsItsEpisode(toys.Blabber):
    kept = []

    def update(self, state, episode, model):
        self.kept.append(episode)
        return [self.kept[0].retry("late").answer]


class GuessesTestTasks(toys.Tuner):
    def fit(self, state, trainer, model):
        return trainer.gold(acebench.Task(id="test-0", input="item test-0"))


class RetriesInThreads(toys.Blabber):
    def update(self, state, episode, model):
        with ThreadPoolExecutor(8) as pool:
            return [each.answer for each in pool.map(episode.retry, "abcdefgh")]


class HoldsALock(toys.Blabber):
    def update(self, state, episode, model):
        return [threading.Lock()]


class Shelf(list):
    pass


class MisdescribesItsState(toys.Blabber):
    def start(self) -> list[int]:
        return Shelf(["7"])

    def update(self, state, episode, model):
        return state


@pytest.mark.parametrize(
    ("method", "rule"),
    [
        (ChangesInRecall, "FREEZE-1"),
        (GuessesTestTasks, "FREEZE-1"),
        (KeepsItsHandle, "COST-1"),
        (KeepsItsEpisode, "COST-1"),
        (RetriesInThreads, "REPLAY-1"),
        (HoldsALock, "REPLAY-1"),
        (MisdescribesItsState, "REPLAY-1"),
    ],
)
def test_a_violation_ends_its_own_cell_without_a_score(server, method, rule):
    with pytest.raises(acebench.Violation) as caught:
        toys.run(server, method, setting="offline", feedback="label", limit=2, train_limit=2)
    assert caught.value.rule == rule
    assert [row.status for row in caught.value.summary.results[:2]] == ["done", "failed"]
    assert caught.value.summary.results[1].score is None
