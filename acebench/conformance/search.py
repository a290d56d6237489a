"""Drawing cases with hypothesis, and shrinking one that fails."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence

import attrs
import hypothesis
from hypothesis import configuration, strategies

from acebench.conformance.fixtures.world import ANSWERS, SECRET, Case
from acebench.errors import Error
from acebench.rules import Violation

EXAMPLES = 15
_SHRINK_WORK = 20_000


def search(
    holds: Callable[[Case], None],
    embedders: Sequence[bool],
    seed: int,
    work_done: Callable[[], int],
    like: Sequence[Case],
    work: int | None,
) -> None:
    """Try cases in the modes of `like`, and no longer than those. Raise the smallest failure.

    `work` is how much it may add to `work_done()`. It is None when a failure is known, and
    only a smaller one is wanted.
    """
    outcomes: dict[Case, Violation | None] = {}
    limit = work_done() + (_SHRINK_WORK if work is None else work)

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
        nonlocal limit
        # Outcomes are kept, since a faulty plugin need not fail the same case twice.
        if case not in outcomes and work_done() < limit:
            outcome = _outcome(holds, case)
            if outcome and not any(outcomes.values()):
                limit = work_done() + _SHRINK_WORK
            outcomes[case] = outcome
        if found := outcomes.get(case):
            raise found

    with _temporary_hypothesis_home():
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
def _temporary_hypothesis_home() -> Iterator[None]:
    """Even with no database, hypothesis keeps caches in the working folder."""
    usual = getattr(configuration, "__hypothesis_home_directory", None)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(usual)
