import math

import numpy as np
import pytest

from acebench.results.stats import estimate, over_samples, verdict

TRIALS = 1500


def interval(differences, sizes=None):
    groups = np.repeat(range(len(sizes)), sizes) if sizes else range(len(differences))
    return over_samples(estimate([dict(enumerate(differences))], dict(enumerate(map(int, groups)))))


def flips(win, loss, sizes=(1,) * 200, shared=0.0):
    """A sample wins, loses or ties. With chance `shared`, it does as the rest of its group does."""

    def draw(rng):
        own, common = (
            rng.choice([1, -1, 0], size, p=[win, loss, 1 - win - loss])
            for size in (sum(sizes), len(sizes))
        )
        return np.where(rng.random(sum(sizes)) < shared, np.repeat(common, sizes), own)

    return draw, win - loss, sizes


WORLDS = {
    "no gain": flips(0.15, 0.15),
    "a gain": flips(0.2, 0.1),
    "a large gain": flips(0.6, 0.05),
    "few disagreements": flips(0.06, 0.03),
    "partial credit": (lambda rng: rng.beta(5, 4, 200) - rng.beta(4, 4, 200), 1 / 18, (1,) * 200),
    "67 groups of 3": flips(0.25, 0.1, (3,) * 66 + (2,), shared=0.7),
    "20 groups of 10": flips(0.3, 0.15, (10,) * 20, shared=0.6),
    "40 uneven groups": flips(0.25, 0.15, (1, 2, 3, 5, 14) * 8, shared=0.6),
}
QUICK = ("a gain", "40 uneven groups")


def coverage(world, *, clustered=True, trials=TRIALS):
    draw, truth, sizes = WORLDS[world]
    rng = np.random.default_rng(0)
    spans = (interval(draw(rng).tolist(), sizes if clustered else None) for _ in range(trials))
    return sum(low <= truth <= high for low, high in spans) / trials


@pytest.mark.parametrize(
    "world", [pytest.param(w, marks=[pytest.mark.slow] * (w not in QUICK)) for w in WORLDS]
)
def test_the_interval_covers_93_to_97_percent_at_200_samples(world):
    covered = coverage(world)
    print(f"{world}: {covered:.1%}")
    assert 0.93 <= covered <= 0.97


def test_ignoring_groups_would_claim_too_much():
    covered = coverage("20 groups of 10", clustered=False, trials=300)
    print(f"20 groups of 10, taken as independent: {covered:.1%}")
    assert covered < 0.8


@pytest.mark.parametrize("n", range(1, 6))
def test_five_wins_or_fewer_are_never_a_clear_difference(n):
    assert verdict(interval([1] * n)) == verdict(interval([-1] * n)) == "no clear difference"
    assert verdict(interval([1] * 50 * n, [50] * n)) == "no clear difference"


@pytest.mark.parametrize("rate", [0.005, 0.01, 0.02, 0.03])
def test_when_cells_hardly_ever_disagree_the_interval_still_covers(rate):
    covered = 0
    for wins in range(20):
        low, high = interval([1] * wins + [0] * (200 - wins))
        chance = math.comb(200, wins) * rate**wins * (1 - rate) ** (200 - wins)
        covered += chance * (low <= rate <= high)
    assert covered >= 0.93


def test_six_straight_wins_or_losses_are_clear():
    assert (verdict(interval([1] * 6)), verdict(interval([-1] * 6))) == ("better", "worse")


@pytest.mark.parametrize("differences", [[0] * 200, [1] * 200, [-1] * 9, [0], [1, -1], [1, 1, 0]])
def test_the_interval_has_width_holds_the_gain_and_stays_in_range(differences):
    low, high = interval(differences)
    assert -1 <= low <= np.mean(differences) <= high <= 1 and low < high


@pytest.mark.parametrize(("n", "t"), [(4, 3.182), (10, 2.262), (30, 2.045)])
def test_without_groups_it_is_students_interval_with_one_more_square(n, t):
    _, high = interval([0.1, -0.1] * (n // 2))
    assert high == pytest.approx(t * 0.1 * (n * n / (n - 1) + 1) ** 0.5 / n, rel=2e-3)
