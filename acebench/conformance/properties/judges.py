"""SCORE-1 for a judge. On the mock, this shows that it runs, and not that it is right."""

import contextlib
from collections.abc import Iterable

from acebench.conformance.outcomes import Recorder, fault
from acebench.contracts import Sample
from acebench.errors import Failure
from acebench.models.backends.mock import Mock
from acebench.models.budget import Budget
from acebench.models.meter import Meter
from acebench.protocol.grading import JudgeFunction, judge_answer
from acebench.runlog.journal import Journal
from acebench.runlog.records import JUDGE, StepKey

_WHERE = StepKey(phase="test", epoch=0, task="0", stage="grade", attempt=1)


def judges_soundly(
    judge: JudgeFunction, trials: Iterable[tuple[Sample, str]], recorder: Recorder
) -> None:
    """`verify` gives it the logged replies again, so the same replies must give the same grade."""
    recorder.note("Its judge was the mock, so whether it grades rightly was not checked.")
    for sample, answer in trials:
        try:
            first, again = _grade(judge, sample, answer), _grade(judge, sample, answer)
        except Exception as error:
            evidence = f"For the answer {answer!r:.60}, it raised {error!r:.120}."
            remedy = (
                "Return a score from 0 to 1. For a reply that it cannot read, use model.ask_json, "
                'or raise acebench.Failure("unusable").'
            )
            raise fault("SCORE-1", "would stop a run", evidence, remedy) from None
        if first != again:
            evidence = f"The answer {answer!r:.60} scored {first}, and then {again}."
            remedy = "Make the grade a function of the sample, the answer and the model's replies."
            raise fault("SCORE-1", "gives the same replies different grades", evidence, remedy)


def _grade(judge: JudgeFunction, sample: Sample, answer: str) -> float | None:
    meter = Meter(dict.fromkeys((JUDGE, "embedder"), Mock()), Budget())
    with contextlib.suppress(Failure):
        return judge_answer(judge, sample, answer, meter, Journal(lambda _: None), _WHERE).value
    return None
