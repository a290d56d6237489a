"""LABEL-1 for datasets: tasks that spell out their own labels or hidden data."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from acebench.conformance.outcomes import fault
from acebench.contracts import Sample
from acebench.protocol.feedback import secrets_of

_LEAST, _MOST = 5, 300  # samples of a split that are read
_SHARE = 0.9
_NEARBY = 40  # characters
_LAST_WORD = re.compile(r"(\w*)(\W*)\Z")


def keeps_labels_out_of_ids(splits: Mapping[str, Sequence[Sample]]) -> None:
    for name, samples in splits.items():
        pairs = zip(samples, _own_secrets(samples), strict=True)
        named = (any(_mentions(secrets, sample.task.id)) for sample, secrets in pairs)
        if len({sample.label for sample in samples}) > 1 and all(named):
            evidence = f"Every {name} id holds its label, such as {samples[0].task.id!r}."
            remedy = "Make an id from a SHA-256 of the input."
            raise fault("LABEL-1", "gives labels away in ids", evidence, remedy)


def keeps_labels_out_of_inputs(splits: Mapping[str, Sequence[Sample]]) -> None:
    """A passage or a list of options may hold the answer, but not always in one fixed place."""
    for name, whole in splits.items():
        samples = [sample for sample in whole if secrets_of(sample)][:_MOST]
        if len(samples) < _LEAST:
            continue
        places = list(map(_places, samples, _own_secrets(samples)))
        for place, count in Counter(each for found in places for each in found).most_common(1):
            if count >= _SHARE * len(samples):
                sample, found = next(x for x in zip(samples, places, strict=True) if place in x[1])
                what = "label" if found[place].lower() == sample.label.lower() else "hidden data"
                raise fault(
                    "LABEL-1",
                    "gives labels away in its tasks",
                    f"{count} of {len(samples)} {name} tasks hold their {what} {place}, such as "
                    f"{found[place]!r:.60} in task {sample.task.id}.",
                    f"Build a task's input and instructions without its {what}.",
                )


def _own_secrets(samples: Sequence[Sample]) -> list[set[str]]:
    """Each sample's secrets, less those that all share, which tell nothing."""
    secrets = [set(secrets_of(sample)) for sample in samples]
    shared = set.intersection(*secrets)
    return [each - shared for each in secrets]


def _places(sample: Sample, secrets: set[str]) -> dict[str, str]:
    """Where the task holds a secret, as named by a landmark that it has only once."""
    places: dict[str, str] = {}
    for text in (sample.task.input.strip(), sample.task.instructions.strip()):
        for mention in _mentions(secrets, text):
            before, after = text[: mention.start()], text[mention.end() :]
            found = [] if re.search(r"\w", before) else ["at the start"]
            found += [] if re.search(r"\w", after) else ["at the end"]
            marks = _landmarks(before[-_NEARBY:])
            found += [f"after {mark!r}" for mark in marks if text.count(mark) == 1]
            marks = [mark[::-1] for mark in _landmarks(after[:_NEARBY][::-1])]
            found += [f"before {mark!r}" for mark in marks if text.count(mark) == 1]
            places |= dict.fromkeys(found, mention[0])
    return dict(sorted(places.items()))


def _landmarks(text: str) -> list[str]:
    """The last word with what follows it, and that punctuation alone."""
    last = _LAST_WORD.search(text)
    return [mark for mark in (last[0], last[2]) if mark.strip()] if last else []


def _mentions(secrets: set[str], text: str) -> Iterator[re.Match[str]]:
    for secret in sorted(secrets):
        yield from re.finditer(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", text, re.IGNORECASE)
