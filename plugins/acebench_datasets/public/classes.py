"""Tasks whose answer is one of a list of classes."""

import abc
import csv
import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import ClassVar

import attrs

import acebench
from acebench_datasets.scorers import Exact
from acebench_datasets.shared import packaged
from acebench_datasets.shared.downloads import Source
from acebench_datasets.shared.rows import Row, as_samples
from acebench_datasets.shared.splits import require_split

_DEV_PER_CLASS = 5


class _Classes(abc.ABC):
    """`files` has each split's file, and `prompt` names the instructions."""

    source: ClassVar[Source]
    files: ClassVar[dict[str, str]]
    prompt: ClassVar[str]

    def load(self, split: str) -> list[acebench.Sample]:
        self.fetch(split)
        rows = self._rows(split)
        classes = sorted({row.label for row in rows}, key=str.lower)  # every split has them all
        asked = packaged.read("acebench_datasets.public", self.prompt)
        instructions = asked.format(classes=", ".join(classes))
        # The published splits share a few inputs, which a method could copy.
        later = {row.input for name in _later_splits(split) for row in self._rows(name)}
        return as_samples((instructions, row) for row in rows if row.input not in later)

    def score(self, sample: acebench.Sample, answer: str) -> float:
        return Exact().score(_with_spellings(sample), answer)

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        return Exact().score_unfinished(_with_spellings(sample), answer)

    def fetch(self, split: str) -> None:
        require_split(split, self.files)
        for name in (split, *_later_splits(split)):
            self.source.fetch(self.files[name])

    def split_files(self, split: str) -> list[Path]:
        return self.source.places(self.files[split]) if split in self.files else []

    @abc.abstractmethod
    def _rows(self, split: str) -> list[Row]: ...


@attrs.frozen
class Symptoms(_Classes):
    """Symptom2Disease: name one of 22 diagnoses from a patient's words. Downloads its data."""

    source = Source(
        name="symptoms",
        repository="stanford-iris-lab/meta-harness",
        commit="95175f70c758dd1145b395edfe8b67e6f9d80fbd",
        folder="reference_examples/text_classification/data/symptom_diagnosis",
        checksums={
            "train.jsonl": "b41e494b40bf971a1eadd79ed4dda527640916abe0a2dc94e047e13ef293ee4c",
            "val.jsonl": "f6ad74bea9fb59f4a3abf930668042c33fbb7519bc9e2568a9758c2a0b1277e8",
            "test.jsonl": "6a6b224665715f40d42a46eed82498698d39fa7689241eaae2cc2276e444671d",
        },
    )
    files = {"train": "train.jsonl", "dev": "val.jsonl", "test": "test.jsonl"}
    prompt = "symptoms.txt"

    def _rows(self, split: str) -> list[Row]:
        with self.source.fetch(self.files[split]).open(encoding="utf-8") as file:
            records = [json.loads(line) for line in file]
        return [Row(where=split, input=r["question"].strip(), label=r["answer"]) for r in records]


@attrs.frozen
class Banking77(_Classes):
    """Banking77: name a bank customer's intent, out of 77. Downloads its data."""

    source = Source(
        name="banking77",
        repository="PolyAI-LDN/task-specific-datasets",
        commit="57ec275d8078af65b7731c2a98be812d844a6d6b",
        folder="banking_data",
        checksums={
            "train.csv": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
            "test.csv": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
        },
    )
    files = {"train": "train.csv", "dev": "train.csv", "test": "test.csv"}
    prompt = "banking77.txt"

    def _rows(self, split: str) -> list[Row]:
        with self.source.fetch(self.files[split]).open(encoding="utf-8", newline="") as file:
            _, *records = csv.reader(file)
        rows = [Row(where=split, input=text.strip(), label=label) for text, label in records]
        return _carve_dev(rows) if split == "dev" else rows


def _later_splits(split: str) -> list[str]:
    return {"train": ["dev", "test"], "dev": ["test"]}.get(split, [])


def _carve_dev(rows: list[Row]) -> list[Row]:
    """The rows of each class whose texts have the lowest SHA-256."""
    by_class = defaultdict(list)
    for row in sorted(rows, key=lambda row: hashlib.sha256(row.input.encode()).digest()):
        by_class[row.label].append(row)
    return [row for own in by_class.values() for row in own[:_DEV_PER_CLASS]]


def _with_spellings(sample: acebench.Sample) -> acebench.Sample:
    """How a class's words are joined is no part of the task, and nor is a stray question mark."""
    words = sample.label.removesuffix("?").replace("_", " ").split()
    spellings = [joint.join(words) for joint in ("_", " ", "-", "", r"\_")]
    return attrs.evolve(sample, hidden={"aliases": spellings})
