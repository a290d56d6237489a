"""What holds of any stream: its order, its retests, its delayed updates and its wrong feedback."""

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acebench
from acebench.protocol.noise import wrong_labels
from acebench.protocol.order import Split, limited
from acebench.protocol.periods import periods_of
from acebench.protocol.stream import Stream
from acebench.protocol.voting import majority
from acebench.runlog.config import Cell, Probe
from acebench.runlog.records import Rollout, StepKey
from acebench_datasets.scorers import SCORERS

QUICK = settings(max_examples=40, derandomize=True, database=None, deadline=None)
PERIODS = st.lists(st.integers(-1, 11), min_size=1, max_size=20)


def split(periods, name="test", label=str):
    samples = [
        acebench.Sample(
            task=acebench.Task(id=f"{name}{at}", input=str(at)), label=label(at), period=period
        )
        for at, period in enumerate(periods)
    ]
    return Split(name=name, samples=tuple(samples), periods=periods_of(samples))


def events(periods, **fields):
    """Each step as its action, its position and its sample's period."""
    splits = {"test": split(periods), "retest": split(periods[::2], "retest")}
    stream = Stream(Cell(id="", method="m", **fields), splits)
    batches = stream.batches(train=False)
    return [(b.action, at, int(sample.period)) for b in batches for at, sample in b.steps]


@QUICK
@given(PERIODS, st.integers(1, 4), st.integers(0, 5), st.integers(0, 3))
def test_each_update_comes_once_in_order_and_as_late_as_asked(periods, window, delay, seed):
    made = events(periods, window=window, seed=seed, probe=Probe(delay=delay))
    predicted, learned = [], []
    for action, at, _ in made:
        if action == "predict":
            predicted.append(at)
            assert len(predicted) - len(learned) <= window + delay
        elif action == "update":
            assert len(predicted) > min(at.index + delay, len(periods) - 1)
            learned.append(at)
    assert learned == predicted
    assert [period for action, _, period in made if action == "predict"] == sorted(periods)


@QUICK
@given(PERIODS, st.integers(1, 4), st.integers(0, 5))
def test_a_retest_comes_once_its_period_is_learned_and_at_the_end(periods, window, delay):
    made = events(periods, window=window, probe=Probe(delay=delay))
    retests = [
        (place, at, period) for place, (_, at, period) in enumerate(made) if at.phase == "retest"
    ]
    assert sorted(at.epoch for _, at, _ in retests) == sorted([0, 1] * len(periods[::2]))
    for place, at, period in retests:
        assert made[place][0] == "frozen"
        learned = [of for action, _, of in made[:place] if action == "update"]
        assert learned == sorted(of for of in periods if at.epoch or of <= period)


@QUICK
@given(PERIODS, st.integers(1, 25))
def test_a_limit_keeps_every_period_and_is_passed_only_for_that(periods, limit):
    picked = limited(split(periods).samples, limit)
    assert {int(sample.period) for sample in picked} == set(periods)
    assert min(limit, len(periods)) <= len(picked) <= max(limit, len(set(periods)))


def noisy(data, rate, seed=0):
    cell = Cell(id="", method="m", seed=seed, probe=Probe(noise=rate))
    return wrong_labels(cell, {"test": data}, "test")


@QUICK
@given(st.integers(2, 30), st.floats(0, 1), st.integers(0, 3))
def test_a_wrong_answer_is_an_earlier_samples_so_no_later_one_is_given_away(count, rate, seed):
    data = split([None] * count)
    places = {sample.label: at for at, sample in enumerate(data.ordered(seed))}
    wrong = noisy(data, rate, seed)
    assert len(wrong) == min(round(rate * count), count - 1)
    assert all(places[label] < places[task.input] for task, label in wrong.items())
    assert noisy(data, rate / 2, seed).items() <= wrong.items()


def test_a_wrong_class_is_any_other_class_also_for_the_first_sample():
    data = split([None] * 30, label=lambda at: "abc"[at % 3])
    wrong = noisy(data, 1)
    pairs = {sample.label + wrong[sample.task] for sample in data.samples}
    assert pairs == {"ab", "ac", "ba", "bc", "ca", "cb"}


class Contains:
    def score(self, sample, answer):
        return sample.label in answer


class KnowsTheAnswer:
    """As a puzzle's checker does, it needs no label."""

    def score(self, sample, answer):
        return answer == "right"


@pytest.mark.parametrize(
    ("scorer", "answers", "winner", "votes"),
    [
        (SCORERS["number"](), ["7", "So the answer is 18.", "7.0", "18", "It costs $18"], 1, 3),
        (SCORERS["exact"](), ["New York", "Paris", "The answer is New York."], 0, 2),
        (SCORERS["exact"](), ["oak", "elm", "Elm", "oak"], 0, 2),
        (SCORERS["math"](), ["y = 2", "x = 2", "x = 2"], 1, 2),
        (Contains(), ["credit card", "debit card", "debit card"], 1, 2),
        (Contains(), ["card", "debit card", "debit card"], 1, 3),
        (SCORERS["exact"](), ["elm", "The desk is oak.", "Desk: oak"], 1, 2),
        (KnowsTheAnswer(), ["wrong", "other", "right"], 0, 1),
    ],
)
def test_a_vote_joins_answers_that_mean_the_same_and_never_looks_at_the_label(
    scorer, answers, winner, votes
):
    where = StepKey(phase="test", epoch=0, task="t", stage="solve")
    blank = dict.fromkeys(["context", "trace", "explanation", "requests"], "")
    samplings = [
        Rollout(where=where, answer=answer, score=0, error=None, seconds=0, **blank)
        for answer in answers
    ]
    sample = acebench.Sample(task=acebench.Task(id="t", input="What is it?"), label="")
    for label in answers:
        chosen = majority(scorer, attrs.evolve(sample, label=label), samplings)
        assert (chosen.answer, chosen.votes) == (answers[winner], votes)
