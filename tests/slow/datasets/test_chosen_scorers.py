"""A run under a scorer that its labels chose is scored alike in `verify`'s own process."""

import pytest

import acebench
from tables import jsonl


@pytest.mark.parametrize(
    ("labels", "reply", "options", "score"),
    [
        (["14 m", "14 km"], "1400 cm", {}, 0.5),
        ([{"a": 1, "b": 2}, {"a": 1, "b": 3}], '{"b": 2, "a": 1}', {"scorer.by_field": True}, 0.75),
        (["Co", "CO"], "Co", {}, 0.5),
    ],
)
def test_it_is_verified(serve, labels, reply, options, score):
    path = jsonl(*({"input": f"Q{n}", "label": label} for n, label in enumerate(labels)))
    common = {"model": "m", "base_url": serve(lambda request: reply).url, "out": "r"}
    assert acebench.run("baseline", dataset=path, set=options, **common).results[0].score == score
    assert acebench.verify("r").rules["SCORE-1"] == "passed"
