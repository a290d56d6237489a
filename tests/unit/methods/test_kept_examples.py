"""What `retrieval` and `icl` keep of a trajectory, and of an input that comes back."""

import pytest

import acebench
from acebench.protocol.state import StateCodec
from acebench_methods.examples import InContext, Retrieval
from acebench_methods.prompting import tokens
from episodes import Scripted, episode

CALL = acebench.ToolCall(id="c", name="pull", arguments="{}")
STEPS = (
    acebench.Transition(action=CALL, observation="a" * 9000 + "end"),
    acebench.Transition(action="It is open.", observation=""),
)
both = pytest.mark.parametrize("method", [Retrieval(), InContext()], ids=["retrieval", "icl"])


def shown(method, *episodes, window=None):
    """From the state as it reads back when saved."""
    model = Scripted(window=window)
    state = method.start()
    for latest in episodes:
        state = method.update(state, latest, model)
    state = StateCodec(method).restore(StateCodec(method).snapshot(state))
    return method.recall(state, episode().task, model).examples


@both
@pytest.mark.parametrize("feedback", [{}, {"score": 1}, {"score": 1, "label": "gold"}])
def test_a_trajectory_that_is_not_known_to_have_failed_is_kept_and_clipped(method, feedback):
    (example,) = shown(method, episode(trajectory=STEPS, **feedback))
    assert [step.action for step in example.trajectory] == [CALL, "It is open."]
    observation = example.trajectory[0].observation
    assert observation.endswith("end") and len(observation) < 1100


@both
@pytest.mark.parametrize(
    ("feedback", "kept"),
    [
        ({"error": "overflow"}, []),
        ({"score": 0.5}, []),
        ({"score": 0, "label": " "}, []),
        ({"score": 0, "label": "gold"}, [("gold", ())]),
    ],
)
def test_a_failed_trajectory_gives_way_to_the_label(method, feedback, kept):
    examples = shown(method, episode(trajectory=STEPS, **feedback))
    assert [(example.answer, example.trajectory) for example in examples] == kept


@pytest.mark.parametrize(("method", "window"), [(InContext(1000), None), (Retrieval(), 2000)])
def test_trajectories_count_against_the_budget_and_are_made_briefer_to_fit(method, window):
    episodes = [episode(f"Task {n}", trajectory=STEPS * 5) for n in range(9)]
    examples = shown(method, *episodes, window=window)
    assert examples and tokens(str(acebench.Context(examples=examples))) < 1000


@both
@pytest.mark.parametrize(
    ("again", "answers"),
    [
        ({"score": 0, "label": "post"}, ["post"]),
        ({"score": 1, "answer": "post"}, ["post"]),
        ({"score": 0}, []),
        ({"score": 0, "answer": "login"}, ["cards"]),
    ],
)
def test_feedback_on_an_input_that_comes_back_corrects_its_example(method, again, answers):
    examples = shown(method, episode(score=1), episode(**again))
    assert [example.answer for example in examples] == answers
