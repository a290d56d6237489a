"""Replies recorded for the Dynamic Cheatsheet paper (Suzgun et al.) must give its Table 1."""

import json

import pytest

import acebench
from acebench_datasets.files import Files


@pytest.mark.parametrize(
    ("name", "scorer", "right", "n"),
    [
        ("aime_2024.baseline", "number", 7, 30),
        ("aime_2024.empty", "number", 11, 30),
        ("aime_2024.retrieval", "number", 13, 30),
        ("aime_2024.cumulative", "number", 15, 30),
        ("aime_2024.synthesis", "number", 14, 30),
        ("aime_2020_2024.baseline", "number", 9, 133),
        ("aime_2020_2024.empty", "number", 40, 133),
        ("mmlu_pro_engineering.baseline", "choice", 153, 250),
        ("mmlu_pro_engineering.empty", "choice", 143, 250),
    ],
)
def test_recorded_replies_give_the_published_counts(serve, public_data, name, scorer, right, n):
    path = public_data / "recorded" / f"{name}.jsonl"
    rows = map(json.loads, path.read_bytes().splitlines())
    replies = {row["input"].strip(): row["reply"] for row in rows}
    server = serve(lambda request: replies[request["messages"][-1]["content"]])
    [row] = acebench.run(
        method="baseline",
        dataset=path,
        model="recorded",
        base_url=server.url,
        out="run",
    ).results
    assert Files(path=str(path)).chosen_options() == {"scorer": scorer}
    assert (row.n, row.errors, len(server.requests)) == (n, 0, n)
    assert row.score == pytest.approx(right / n)
