import itertools

import pytest

import acebench
from acebench.errors import PluginError
from acebench.loading.traits import dataset_traits
from acebench.results.constant import constants_of
from acebench_datasets.helpdesk import Helpdesk
from desks import DESKS

DATASET = Helpdesk(size=12, interactive=True)
MAPLE = next(sample for sample in DATASET.load("test") if sample.label == "maple")


def play(actions, sample=MAPLE, dataset=DATASET):
    with dataset.open(sample) as routing:
        seen = [routing.step(action) for action in actions]
        return routing.score(sample.label), seen


@pytest.mark.parametrize(
    ("actions", "score"),
    [
        ([], 0),
        (["Maple."], 1),
        (["oak", "send it to maple"], 0.5),
        (["oak", "oak", "maple"], 0.25),
        (["cedar", "oak", "willow", "maple"], 0.125),
        (["oak", "oak", "oak", "oak", "maple"], 0),
        (["maple", "oak"], 1),
        (["maple or oak"], 0),
        (["not maple"], 0),
        (["cedar\nmaple", "maple"], 0.5),
    ],
)
def test_each_further_try_halves_the_score(actions, score):
    assert play(actions)[0] == score


def test_a_bounce_and_a_list_of_desks_say_nothing_of_the_right_desk():
    others = [sample for sample in DATASET.load("test") if sample.label != "oak"]
    [seen] = {tuple(play(["oak", "maple, cedar"], sample)[1]) for sample in others}
    assert [observation.text for observation in seen] == [
        "Bounced by oak. Not yet tried: cedar, maple, willow.",
        "Not sent: name exactly one desk. Not yet tried: cedar, maple, willow.",
    ]


def test_an_attempt_ends_at_the_right_desk_or_the_fourth_try():
    assert play(["maple"])[1] == [acebench.Observation(text="Accepted by maple.", done=True)]
    assert [seen.done for seen in play(["oak"] * 4)[1]] == [False, False, False, True]


def test_only_the_instructions_differ_from_the_single_turn_dataset():
    plain = Helpdesk(size=12)
    assert not dataset_traits("helpdesk", plain).interactive
    for single, routed in zip(plain.load("test"), DATASET.load("test"), strict=True):
        assert (single.task.input, single.label) == (routed.task.input, routed.label)
        assert "tries" in routed.task.instructions and "tries" not in single.task.instructions


@pytest.mark.parametrize("drift", [False, True])
def test_the_constant_is_the_best_order_of_the_desks_in_each_period(drift):
    dataset = Helpdesk(size=18, seed=5, drift=drift, interactive=True)
    samples = dataset.load("test")
    best = 0
    for _, section in itertools.groupby(samples, lambda sample: sample.period):
        labels = [sample.label for sample in section]
        orders = itertools.permutations(DESKS)
        best += max(sum(0.5 ** order.index(label) for label in labels) for order in orders)
    constants = constants_of(lambda use: samples, dataset, dataset_traits("helpdesk", dataset))
    assert sum(constants["test"].scores.values()) == best


def test_constant_actions_that_are_no_list_are_refused():
    class OneWord(Helpdesk):
        def constant_actions(self, samples):
            return "maple"

    dataset = OneWord(interactive=True)
    with pytest.raises(PluginError, match="must return a list of actions"):
        constants_of(lambda use: [MAPLE], dataset, dataset_traits("one-word", dataset))
