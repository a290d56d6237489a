"""Drawing cases with hypothesis, and shrinking one that fails."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence

import attrs
import hypothesis
from hypothesis import configuration, strategies

from acebench.conformance.fixtures.world import ANSWERS, SECRET, Case
from acebench.errors import Error
from acebench.rules import Violation

EXAMPLES = 15
_SHRINK_SECONDS = 3.0


def search(
    holds: Callable[[Case], None],
    like: Sequence[Case],
    embedders: Sequence[bool],
    seed: int,
    seconds: float | None,
) -> None:
    """Try cases in the modes of `like`, and no longer than those. Raise the smallest failure.

    `seconds` is None when a failure is known, and only a smaller one is wanted.
    """
    outcomes: dict[Case, Violation | None] = {}
    deadline = time.monotonic() + (_SHRINK_SECONDS if seconds is None else seconds)

    @hypothesis.seed(seed)
    @hypothesis.settings(
        parent=hypothesis.settings.get_profile("default"),
        max_examples=EXAMPLES,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(_cases(like, embedders))
    def attempt(case: Case) -> None:
        nonlocal deadline
        # Outcomes are kept, since a faulty plugin need not fail the same case twice.
        if case not in outcomes and time.monotonic() < deadline:
            outcome = _outcome(holds, case)
            if outcome and not any(outcomes.values()):
                deadline = time.monotonic() + _SHRINK_SECONDS
            outcomes[case] = outcome
        if found := outcomes.get(case):
            raise found

    with _homeless():
        attempt()


def _outcome(holds: Callable[[Case], None], case: Case) -> Violation | None:
    try:
        holds(case)
    except Violation as violation:
        return Violation(violation.rule, violation.message)  # no traceback keeps its world alive
    except Error:
        pass  # it ran in the fixed cases, so this one is too small for it
    return None


@strategies.composite
def _cases(draw: strategies.DrawFn, like: Sequence[Case], embedders: Sequence[bool]) -> Case:
    label = strategies.sampled_from([*ANSWERS, *ANSWERS, SECRET])
    size = draw(strategies.integers(1, max(len(case.labels) for case in like)))
    return attrs.evolve(
        draw(strategies.sampled_from(like)),
        labels=tuple(draw(strategies.lists(label, min_size=size, max_size=size))),
        at=draw(strategies.integers(0, size - 1)),
        seed=draw(strategies.integers(0, 3)),
        embedder=draw(strategies.sampled_from(embedders)),
    )


@contextlib.contextmanager
def _homeless() -> Iterator[None]:
    """Even with no database, hypothesis keeps caches in the working folder."""
    usual = getattr(configuration, "__hypothesis_home_directory", None)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(usual)
