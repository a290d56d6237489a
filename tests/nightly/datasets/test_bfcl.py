"""All 200 of BFCL's tasks, through the agent `tools` and a scripted model."""

import json

import pytest

import acebench
import gold
from loopback import text_of
from scripted_roles import add, delta, reflection, role_of

WHOLE = {"dataset.whole": True}


@pytest.fixture
def entries(public_data):
    return gold.bfcl_entries()


def run(server, method="baseline", **options):
    flags = {"dataset": "bfcl", "model": "m", "base_url": server.url, "concurrency": 16}
    return acebench.run(method, **flags | options)


def test_the_gold_calls_pass_every_task_across_a_kill_and_are_admitted(entries, serve):
    server = serve(gold.bfcl_model(entries))
    row = gold.killed_and_resumed(server, ["--dataset=bfcl", "--set=dataset.whole=true"], after=700)
    assert (row["n"], row["score"], row["errors"]) == (200, 1, 0)
    needed = sum(len(turn) + 1 for entry in entries for turn in entry.gold)
    assert 0 <= len(server.requests) - needed <= 16 + 2  # in flight, and health checks
    assert acebench.verify("run", strict=True).obstacles == ()


def test_doing_nothing_passes_no_task(entries, serve):
    (row,) = run(serve(lambda request: "Done."), set=WHOLE).results
    assert (row.n, row.score, row.errors) == (200, 0, 0)


@pytest.mark.parametrize("feedback", ["none", "verdict", "label"])
def test_the_checkers_report_reaches_a_method_only_at_label(entries, serve, feedback):
    agent = gold.bfcl_model(entries, lambda entry: [[], *entry.gold[1:]])
    roles = {"reflector": reflection(), "curator": delta(add("Call the tools."))}

    def reply(request):
        return json.dumps(roles[role]) if (role := role_of(request)) in roles else agent(request)

    server = serve(reply)
    run(server, "ace", feedback=[feedback], limit=2, out="run", set={"ace.rounds": 1})
    sent = "\n".join(map(text_of, server.requests))
    assert ("Model response list is empty" in sent) == (feedback == "label")
    assert acebench.verify("run").ok


def test_the_dataset_passes_the_conformance_checks(entries, cli):
    (checked,) = json.loads(cli("check", "bfcl", "--json").stdout)["plugins"]
    assert checked["status"] == "passed"
