"""What counts as an answer that names its label, beside what the built-in scorers say of it."""

import pytest

import acebench
from acebench.results.unread import LabelReader
from acebench_datasets.scorers import Exact

SAMPLES = [
    acebench.Sample(task=acebench.Task(id=str(n), input="?"), label=label)
    for n, label in enumerate(["oak", "maple"] * 3)
]


@pytest.mark.parametrize(
    ("answer", "is_named", "score"),
    [
        ("It is oak.", True, 1),
        ("Let oak be my guess, friend", True, 0),
        ("It is not oak.", False, 0),
        ("maple\noak", False, 0),
        ("oak or maple", False, 0),
    ],
)
def test_a_denial_or_a_list_of_guesses_is_no_unread_answer(answer, is_named, score):
    assert LabelReader(SAMPLES).names_only_its_label(SAMPLES[0], answer) == is_named
    assert Exact().score(SAMPLES[0], answer) == score
