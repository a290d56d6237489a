"""Files and tools across the wall of the sandbox, and in `verify`."""

import json
import shutil
from pathlib import Path

import pytest

import acebench
import toolish
import toys
from loopback import calling, text_of
from tamperings import cell, forged, journal, of

FILES = [toys.FILE, toolish.FILE]
CALLS = [("search", {"query": "q"}), ("remember", {"note": "N"}), ("draw", {})]
CALLS.append(("read_file", {"path": "diary/all.md"}))


def run(server, method, **options):
    return toys.run(server, method, **{"plugin": FILES, "limit": 3, "progress": False} | options)


def failures(folder="run"):
    findings = acebench.verify(folder, plugin=FILES).findings
    return [(finding.rule, finding.message) for finding in findings if finding.status == "failed"]


def test_a_stopped_run_resumes_without_paying_twice_and_is_admitted(serve):
    server, whole = serve(calling(*CALLS)), serve(calling(*CALLS))
    methods, options = ["diary", "lucky", "store"], {"transfer": "shifted", "limit": 2}
    with pytest.raises(acebench.Stopped):
        run(server, methods, max_calls=45, **options)
    resumed = run(server, methods, **options)
    assert toys.outcome(resumed) == toys.outcome(run(whole, methods, out="whole", **options))
    assert len(server.requests) == len(whole.requests)
    assert acebench.verify("run", plugin=FILES).admitted
    assert not any("same thread" in text_of(request) for request in server.requests)
    stored = next(row for row in resumed.results if row.method == "store" and row.feedback)
    assert sum(stage.calls for stage in stored.cost.stages if stage.stage == "tool") == 3 * 2


def test_a_tools_random_numbers_follow_from_its_attempt_also_in_retries_side_by_side(serve):
    summary = run(serve(calling(("draw", {}))), "lucky", feedback="label", limit=1)
    (*_, state) = toys.outcome(summary)[1]
    first, *retried = json.loads(state)["state"]
    assert len(retried) == 3 and set(retried) == {retried[0]} != {first}


def test_a_tool_shows_no_label_before_its_sample_is_scored_and_none_without_labels(serve):
    server = serve(calling(*CALLS))
    run(server, "diary", feedback="none")
    assert not any("gold-" in text_of(request) for request in server.requests)
    run(server, "diary", feedback="label", out="labelled")
    labelled = [request for request in server.requests if "gold-" in text_of(request)]
    assert labelled
    for request in labelled:
        (asked,) = (m["content"] for m in request["messages"] if m["role"] == "user")
        assert toys.label_of(asked.removeprefix("item ")) not in text_of(request)


def test_verify_finds_a_forged_tool_result_or_file(serve):
    run(serve(calling(*CALLS)), "lucky", feedback="label")
    shutil.copytree("run", "other")
    with forged(Path("run")) as records:
        (drawn,) = (
            c for c in of(records, "rollout")[-1]["tool_calls"] if c["action"]["name"] == "draw"
        )
        drawn["text"] = "The answer is gold."
    assert [rule for rule, _ in failures()] == ["AGENT-1"]
    with journal(cell(Path("other"))) as records:
        next(text for text in of(records, "text") if isinstance(text["body"], str))["body"] = "gold"
    assert failures("other") == [("REPLAY-1", "the text of a file is altered.")]


def test_a_stateful_tool_that_learns_when_frozen_fails_check_and_verify(serve):
    server = serve(calling(*CALLS))
    options = {"setting": "offline", "feedback": "label", "train_limit": 1, "concurrency": 1}
    with pytest.raises(acebench.Violation, match=r"FREEZE-1: .* goes on learning"):
        run(server, "writes-at-once", check=True, **options)
    assert server.requests == []
    run(server, "writes-at-once", **options)
    assert {rule for rule, _ in failures()} == {"FREEZE-1"}


def test_a_third_partys_agent_gets_a_toolbox_or_is_refused_before_any_call(serve):
    server = serve(calling(*CALLS))
    with pytest.raises(acebench.UsageError, match="this agent cannot offer"):
        run(server, "diary", agent="no-toolbox")
    assert server.requests == []
    run(server, "diary", agent="one-look-up", limit=2, concurrency=1)
    assert any("['N', 'N']" in text_of(request) for request in server.requests)
    assert acebench.verify("run", plugin=FILES).admitted
