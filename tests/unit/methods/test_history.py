import itertools

import pytest

import acebench
from acebench_methods.history import DEFAULT_TOKENS, History
from acebench_methods.prompting import tokens
from episodes import Scripted, episode

TASK = episode().task


def contexts(method, episodes, window=None):
    """The context after each episode. The model has no reply to give."""
    model = Scripted(window=window)
    state = method.start()
    assert method.recall(state, TASK, model) == ""
    for latest in episodes:
        state = method.update(state, latest, model)
        yield method.recall(state, TASK, model)


def stream(count, **fields):
    return [episode(f"Ticket {n}. " + "word " * 200, **fields) for n in range(count)]


@pytest.mark.parametrize(
    ("feedback", "shown", "has_working"),
    [
        ({}, "not graded", True),
        ({"score": 1}, "was correct", True),
        ({"score": 0}, "was wrong", False),
        ({"score": 0, "label": "billing", "explanation": "Rule 7."}, "Rule 7.", False),
    ],
)
def test_an_episode_is_shown_with_the_feedback_that_it_had(feedback, shown, has_working):
    (text,) = contexts(History(), [episode(trace="I think that...", **feedback)])
    assert all(part in text for part in (TASK.input, "cards", shown, feedback.get("label", "")))
    assert ("I think" in text) == has_working
    assert TASK.instructions not in text


def test_a_failed_trajectory_is_kept_with_its_long_observations_clipped():
    steps = (acebench.Transition(action="look", observation="a" * 9000 + "end"),) * 2
    (text,) = contexts(History(), [episode(trajectory=steps, score=0)])
    assert text.count("Action: look") == text.count("aend") == 2
    assert len(text) < 3000


@pytest.mark.parametrize(
    ("max_tokens", "window", "room"),
    [
        (None, None, DEFAULT_TOKENS),
        (None, 80_000, 60_000),
        (9000, 80_000, 9000),
        (9000, 8000, 6000),
    ],
)
def test_it_fills_its_room_with_the_latest_and_drops_a_quarter_at_once(max_tokens, window, room):
    texts = list(contexts(History(max_tokens), stream(250), window))
    sizes = list(map(tokens, texts))
    assert 0.9 * room < max(sizes) < room + 100
    assert sizes[-1] > 0.65 * room
    assert "Ticket 0." not in texts[-1]
    assert texts[-1].index("Ticket 248.") < texts[-1].index("Ticket 249.")
    drops = sum(not later.startswith(earlier) for earlier, later in itertools.pairwise(texts))
    assert drops <= 250 * sizes[0] / (room / 4)


def test_one_huge_episode_does_not_empty_it():
    *_, text = contexts(History(), [*stream(3), episode("退款" * 200_000)], window=8000)
    assert "Ticket 0." in text and tokens(text) < 6000


def test_a_frozen_history_fits_a_smaller_window_and_a_long_task():
    state = History().start()
    for latest in stream(60):
        state = History().update(state, latest, Scripted())
    long = acebench.Task(id="t", input="word " * 2400)
    text = History().recall(state, long, Scripted(window=4000))
    assert "Ticket 59." in text and tokens(text + long.input) < 4000
