"""LABEL-1 for datasets: tasks that spell out their own labels."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from acebench.conformance.outcomes import fault
from acebench.contracts import Sample

_LEAST, _MOST = 5, 300  # samples of a split that are read
_SHARE = 0.9
_NEARBY = 40  # characters
_LAST_WORD = re.compile(r"(\w*)(\W*)\Z")


def keeps_labels_out_of_ids(splits: Mapping[str, Sequence[Sample]]) -> None:
    for name, samples in splits.items():
        named = (any(_mentions(sample.label, sample.task.id)) for sample in samples)
        if len({sample.label for sample in samples}) > 1 and all(named):
            evidence = f"Every {name} id holds its label, such as {samples[0].task.id!r}."
            remedy = "Make an id from a SHA-256 of the input."
            raise fault("LABEL-1", "gives labels away in ids", evidence, remedy)


def keeps_labels_out_of_inputs(splits: Mapping[str, Sequence[Sample]]) -> None:
    """A passage or a list of options may hold the answer, but not always in one fixed place."""
    for name, whole in splits.items():
        samples = [sample for sample in whole if sample.label][:_MOST]
        if len(samples) < _LEAST or len({sample.label for sample in samples}) == 1:
            continue
        places = [_places(sample) for sample in samples]
        for place, count in Counter(each for found in places for each in found).most_common(1):
            if count >= _SHARE * len(samples):
                sample = next(s for s, found in zip(samples, places, strict=True) if place in found)
                raise fault(
                    "LABEL-1",
                    "gives labels away in its tasks",
                    f"{count} of {len(samples)} {name} tasks hold their label {place}, such as "
                    f"{sample.label!r:.60} in task {sample.task.id}.",
                    "Build a task's input and instructions without its label.",
                )


def _places(sample: Sample) -> list[str]:
    """Where the task holds its label, as named by a landmark that it has only once."""
    places = set()
    for text in (sample.task.input.strip(), sample.task.instructions.strip()):
        for mention in _mentions(sample.label, text):
            before, after = text[: mention.start()], text[mention.end() :]
            if not re.search(r"\w", before):
                places.add("at the start")
            if not re.search(r"\w", after):
                places.add("at the end")
            marks = _landmarks(before[-_NEARBY:])
            places |= {f"after {mark!r}" for mark in marks if text.count(mark) == 1}
            marks = [mark[::-1] for mark in _landmarks(after[:_NEARBY][::-1])]
            places |= {f"before {mark!r}" for mark in marks if text.count(mark) == 1}
    return sorted(places)


def _landmarks(text: str) -> list[str]:
    """The last word with what follows it, and that punctuation alone."""
    last = _LAST_WORD.search(text)
    return [mark for mark in (last[0], last[2]) if mark.strip()] if last else []


def _mentions(label: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(rf"(?<![^\W_]){re.escape(label)}(?![^\W_])", text, re.IGNORECASE)
