"""Notes on several tasks taken together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from acebench.results import eligibility
from acebench.results.methods import MethodResult
from acebench.results.notes.writer import MOCK_NOTE, Note, uncorrected
from acebench.results.stats import MIN_SEEDS

# These speak of one task's verdicts, or the whole says the same.
LEFT_TO_TASKS = ("mock", "few-seeds", "few-samples", "comparisons")


def method_notes(methods: Sequence[MethodResult]) -> Iterator[Note]:
    if any("mock" in method.marks for method in methods):
        yield Note(kind="mock", text=MOCK_NOTE)
    for method in methods:
        if method.unfinished:
            tasks = ", ".join(method.unfinished)
            text = f"{method.name} has no mean score: it has not finished {tasks}."
            yield Note(kind="no-mean", text=text)
        elif method.feedback and method.gain is not None and not method.judgement.verdict:
            text = f"A verdict needs at least {MIN_SEEDS} seeds in each task."
            yield Note(kind="seeds-in-tasks", text=text)
        for mark, reason in eligibility.disqualifying(method).items():
            yield Note(kind=mark, text=f"{method.name} is marked {mark}: {reason}.")
    if (verdicts := sum(bool(method.judgement.verdict) for method in methods)) > 1:
        yield uncorrected(verdicts)


def gathered(notes: Mapping[str, Sequence[Note]], left_out: Sequence[str]) -> Iterator[Note]:
    """The notes of several tasks or runs, each given once, with those that it is about."""
    holders = defaultdict(list)
    for name, listed in notes.items():
        for note in listed:
            if note.kind not in left_out:
                holders[note.kind, note.text].append(name)
    for (kind, text), names in holders.items():
        about = "" if len(names) == len(notes) else f"{', '.join(names)}: "
        yield Note(kind=kind, text=about + text)
