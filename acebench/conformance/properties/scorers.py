"""SCORE-1 for a scorer, on its own examples and on answers that models really give."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from acebench.conformance.outcomes import Recorder, fault
from acebench.conformance.properties.datasets import NONSENSE
from acebench.conformance.properties.judges import judges_soundly
from acebench.contracts import Sample, Task
from acebench.errors import Failure, blame
from acebench.loading.registry import Plugin
from acebench.loading.traits import judges
from acebench.protocol.grading import as_score, offline
from acebench.protocol.pool import Pool

_PLAIN_LABELS = ("7", "42")
_AWKWARD = (
    "",
    " ",
    "\n",
    "-",
    "1/0",
    "nan",
    "[",
    "\\",
    "{" * 5_000,
    "9" * 5_000,
    "答案 👍",
    "a\nb",
)

Trial = tuple[Sample, str]


def check_scorer(plugin: Plugin, values: Mapping[str, Any], recorder: Recorder) -> None:
    plugin.choose(values)  # a bad option is a `UsageError`, and no fault of the scorer
    check = functools.partial(blame("It")(_scores_soundly), plugin, values, recorder)
    recorder.attempt("SCORE-1", check)


def _scores_soundly(plugin: Plugin, values: Mapping[str, Any], recorder: Recorder) -> None:
    scorer = plugin.build(values)
    examples = [(_sample(a), b, c) for a, b, c in getattr(scorer, "examples", [])]
    samples = [each for each, _, _ in examples] or list(map(_sample, _PLAIN_LABELS))
    unless = "" if examples else " If its labels are not numbers, give it `examples`."
    trials = [(each, answer) for each in samples for answer in (each.label, NONSENSE, *_AWKWARD)]
    trials += [(each, answer) for each, answer, _ in examples]
    if judges(scorer):
        judges_soundly(scorer.judge, trials, recorder)
        return
    score = functools.partial(_score, scorer, unless)
    first = dict(zip(trials, map(score, trials), strict=True))
    _scores_alike(first, trials[::-1], Pool(4).map(score, trials[::-1]))
    for sample, answer, wanted in examples:
        if abs(first[sample, answer] - wanted) > 1e-9:
            evidence = (
                f"{_named((sample, answer))} scored {first[sample, answer]:g}, not {wanted:g}."
            )
            raise fault(
                "SCORE-1", "fails its own example", evidence, "Fix the scorer or the example."
            )
    for sample in samples:
        if (gold := first[sample, sample.label]) != 1:
            evidence = f"{_named((sample, sample.label))} scored {gold:g}."
            remedy = f"The label must score 1, since methods show it as an answer.{unless}"
            raise fault("SCORE-1", "does not accept the label", evidence, remedy)
    for answer in (NONSENSE, ""):
        if all(first[sample, answer] == 1 for sample in samples):
            evidence = f"Every label that was tried gave {answer!r} full marks."
            raise fault("SCORE-1", "accepts any answer", evidence, "Compare it with the label.")


def _scores_alike(first: dict[Trial, float], trials: Sequence[Trial], again: list[float]) -> None:
    for trial, score in zip(trials, again, strict=True):
        if score != first[trial]:
            raise fault(
                "SCORE-1",
                "gives the same answer different scores",
                f"{_named(trial)} scored {first[trial]:g}, and then {score:g} in another thread.",
                "Make the score a function of the sample and the answer alone.",
            )


def _score(scorer: Any, unless: str, trial: Trial) -> float:
    try:
        with offline():
            return as_score(scorer.score(*trial)).value
    except Failure:
        return 0.0
    except Exception as error:
        evidence = f"{_named(trial)} raised {error!r:.120}."
        remedy = f"Return a score from 0 to 1, from any thread, whatever the answer is.{unless}"
        raise fault("SCORE-1", "would stop a run", evidence, remedy) from None


def _sample(label: str | Sample) -> Sample:
    return label if isinstance(label, Sample) else Sample(task=Task(id="0", input=""), label=label)


def _named(trial: Trial) -> str:
    sample, answer = trial
    return f"For the label {sample.label!r:.60}, the answer {answer!r:.60}"
