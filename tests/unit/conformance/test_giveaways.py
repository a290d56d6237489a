"""A task may hold its answer, but not always in one place."""

import pytest

import acebench
from acebench.conformance.properties.giveaways import keeps_labels_out_of_inputs

TREES = ["oak", "elm", "fir", "ash", "yew", "box", "bay", "lime"]


def split(make_input):
    tasks = (acebench.Task(id=str(n), input=make_input(n, tree)) for n, tree in enumerate(TREES))
    return {"test": [acebench.Sample(task=t, label=a) for t, a in zip(tasks, TREES, strict=True)]}


@pytest.mark.parametrize(
    "template", ["{tree}: plot {n}?", "Plot {n}? {tree}", "Plot {n} (filed under {tree}) is what?"]
)
def test_a_label_in_a_fixed_place_fails(template):
    with pytest.raises(acebench.Violation, match="8 of 8 test tasks hold their label"):
        keeps_labels_out_of_inputs(split(lambda n, tree: template.format(n=n, tree=tree)))


@pytest.mark.parametrize(
    "make_input",
    [
        lambda n, tree: f"Plot {n} has which of these: {', '.join(TREES)}?",
        lambda n, tree: f"Plot {n}?\n" + "\n".join(f"- {each}" for each in TREES),
        lambda n, tree: f"Passage: past the {TREES[n - 1]} {tree} {TREES[n - 2]} grow. Which?",
    ],
    ids=["options in a row", "options in a list", "a passage"],
)
def test_options_and_passages_may_hold_the_answer(make_input):
    assert keeps_labels_out_of_inputs(split(make_input)) is None
