import json
from pathlib import Path

import pytest

import acebench
from loopback import text_of

ROWS = {
    "my card was declined": "cards",
    "the card got declined again": "cards",
    "where is my parcel": "post",
    "the parcel is lost": "post",
    "reset my password": "login",
    "password is forgotten": "login",
}


@pytest.fixture
def run(serve):
    """Gives the server and the chat turns of each of the method's own requests."""

    def go(method, feedback="label", embed=None, **options):
        Path("data").mkdir(exist_ok=True)
        train = [{"input": text, "label": label} for text, label in ROWS.items()]
        Path("data/train.json").write_text(json.dumps(train))
        Path("data/test.json").write_text('[{"input": "is my parcel late", "label": "post"}]')
        server = serve(lambda sent: "cards" if "messages" in sent else embed(sent["input"]))
        summary = acebench.run(
            method=method,
            dataset="data",
            model="m",
            base_url=server.url,
            embedder="e" if embed else None,
            setting="offline",
            feedback=[feedback],
            **options,
        )
        chats = [each for each in server.requests if "messages" in each]
        asked = [chat for chat in chats if "parcel late" in text_of(chat)]
        context = Path(summary.out, "cells", summary.results[1].cell, "context.txt").read_text()
        prompts = (
            [each["content"] for each in chat["messages"] if each["role"] != "system"][:-1]
            for chat in asked
        )
        turns = max((turns for turns in prompts if all(t in context for t in turns)), key=len)
        return server, summary, list(zip(turns[::2], turns[1::2], strict=True))

    return go


def test_retrieval_shows_the_k_nearest_with_the_best_last(run):
    *_, shown = run("retrieval", set={"retrieval.k": 2})
    assert shown == [("the parcel is lost", "post"), ("where is my parcel", "post")]


def test_retrieval_forgets_the_oldest_past_its_memory(run):
    server, _, shown = run("retrieval", set={"retrieval.memory": 2})
    asked = [each["messages"][-1]["content"] for each in server.requests]
    assert {text for text, _ in shown} == set([text for text in asked if text in ROWS][-2:])


@pytest.mark.parametrize("method", ["retrieval", "icl"])
@pytest.mark.parametrize(
    ("feedback", "kept"),
    [
        ("label", ROWS),
        ("verdict", {text: label for text, label in ROWS.items() if label == "cards"}),
        ("none", dict.fromkeys(ROWS, "cards")),
    ],
)
def test_the_feedback_level_decides_what_is_kept_and_epochs_add_no_copies(
    run, method, feedback, kept
):
    options = {"retrieval.k": 20} if method == "retrieval" else {}
    *_, shown = run(method, feedback, epochs=2, set=options)
    assert sorted(shown) == sorted(kept.items())


def test_icl_stops_at_its_budget_and_only_ever_appends(run):
    server, _, shown = run("icl", set={"icl.max_tokens": 60})
    assert len(shown) == 3
    for request in server.requests:
        turns = [each["content"] for each in request["messages"] if each["role"] == "user"][:-1]
        assert turns == [text for text, _ in shown][: len(turns)]


def by_meaning(texts):
    return [[1.0, 0.0] if "late" in text or "reset" in text else [0.0, 1.0] for text in texts]


def test_retrieval_goes_by_the_embedder_and_does_not_embed_its_memory_again(run):
    server, _, shown = run("retrieval", embed=by_meaning, set={"retrieval.k": 1})
    assert shown == [("reset my password", "login")]
    embedded = [text for each in server.requests for text in each.get("input", [])]
    assert max(map(embedded.count, embedded)) == 2  # once as a query, once to be kept


def test_a_memory_without_vectors_gains_them_after_a_warm_start(run):
    _, summary, _ = run("retrieval", out="first")
    saved = Path("first/cells", summary.results[-1].cell, "state.json")
    *_, shown = run(
        "retrieval", embed=by_meaning, warm_start=[saved], train_limit=1, set={"retrieval.k": 1}
    )
    assert shown == [("reset my password", "login")]
