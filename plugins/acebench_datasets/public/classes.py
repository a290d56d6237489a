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
from acebench_datasets.shared.rows import Row, as_samples
from acebench_datasets.shared.splits import require_split

_CARVED_PER_CLASS = 5
# A row that two splits share is kept only in the later one.
_SPLIT_ORDER = ("train", "dev", "retest", "test")


class _Classes(abc.ABC):
    """`files` has each split's file, and `prompt` names the instructions."""

    source: ClassVar[acebench.PinnedFiles]
    files: ClassVar[dict[str, str]]
    prompt: ClassVar[str]
    version = 2

    def load(self, split: str) -> list[acebench.Sample]:
        self.fetch(split)
        rows = self._rows(split)
        classes = sorted({row.label for row in rows}, key=str.lower)  # every split has them all
        asked = packaged.read("acebench_datasets.public", self.prompt)
        instructions = asked.format(classes=", ".join(classes))
        # The published splits share a few inputs, which a method could copy.
        later = {row.input for name in self._later_splits(split) for row in self._rows(name)}
        return as_samples((instructions, row) for row in rows if row.input not in later)

    def score(self, sample: acebench.Sample, answer: str) -> float:
        return Exact().score(_with_spellings(sample), answer)

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        return Exact().score_unfinished(_with_spellings(sample), answer)

    def fetch(self, split: str) -> None:
        require_split(split, self.files)
        for name in (split, *self._later_splits(split)):
            self.source.fetch(self.files[name])

    def split_files(self, split: str) -> list[Path]:
        return self.source.places(self.files[split]) if split in self.files else []

    def _later_splits(self, split: str) -> list[str]:
        later = _SPLIT_ORDER[_SPLIT_ORDER.index(split) + 1 :]
        return [name for name in later if name in self.files]

    @abc.abstractmethod
    def _rows(self, split: str) -> list[Row]: ...


@attrs.frozen
class Symptoms(_Classes):
    """Symptom2Disease: name one of 22 diagnoses from a patient's words. Downloads its data."""

    source = acebench.PinnedFiles(
        name="symptoms",
        repository="stanford-iris-lab/meta-harness",
        commit="95175f70c758dd1145b395edfe8b67e6f9d80fbd",
        folder="reference_examples/text_classification/data/symptom_diagnosis",
        checksums={
            "train.jsonl": "1e41fed548ba5bb76220260eed0e0f6d93d30e6d",
            "val.jsonl": "e85fc0660a74405af7301cd8c9e1dbe0e93f51b8",
            "test.jsonl": "ecb94153e9eec31818f92352d5b84374390ec2c0",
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

    source = acebench.PinnedFiles(
        name="banking77",
        repository="PolyAI-LDN/task-specific-datasets",
        commit="57ec275d8078af65b7731c2a98be812d844a6d6b",
        folder="banking_data",
        checksums={
            "train.csv": "98e2543cf482d0dca7bfb175ebe35d98efad95be",
            "test.csv": "799687a8367359432985b8b13d85a2baf73f92dd",
        },
    )
    files = {"train": "train.csv", "dev": "train.csv", "test": "test.csv"}
    prompt = "banking77.txt"

    def _rows(self, split: str) -> list[Row]:
        with self.source.fetch(self.files[split]).open(encoding="utf-8", newline="") as file:
            _, *records = csv.reader(file)
        rows = [Row(where=split, input=text.strip(), label=label) for text, label in records]
        return _carved(rows) if split == "dev" else rows


@attrs.frozen
class Clinc(_Classes):
    """CLINC150: name an intent, out of 150, in ten domains that come in turn. Downloads data."""

    source = acebench.PinnedFiles(
        name="clinc",
        repository="clinc/oos-eval",
        commit="828f8093932c8fe6ca7936c3d2e52903b1c523de",
        folder="data",
        checksums={
            "data_full.json": "7a7b26c5f2dfbbf213f3e67d2dd0727e1af545aa",
            "domains.json": "60a74358e52060e60b6128ae4efe679e9d6ba69c",
        },
    )
    files = dict.fromkeys(("train", "dev", "test", "retest"), "data_full.json")
    prompt = "clinc.txt"
    version = 1

    def fetch(self, split: str) -> None:
        super().fetch(split)
        self.source.fetch("domains.json")

    def _rows(self, split: str) -> list[Row]:
        """The domains come as `domains.json` lists them. Train has no periods."""
        published = json.loads(self.source.fetch(self.files[split]).read_bytes())
        records = published["val" if split in ("dev", "retest") else split]
        rows = [Row(where=split, input=text.strip(), label=label) for text, label in records]
        if split == "train":
            return rows
        if split == "retest":
            rows = _carved(rows)
        domains = json.loads(self.source.fetch("domains.json").read_bytes())
        return [
            attrs.evolve(row, period=domain)
            for domain, intents in domains.items()
            for row in rows
            if row.label in intents
        ]


def _carved(rows: list[Row]) -> list[Row]:
    """The rows of each class whose texts have the lowest SHA-256."""
    by_class = defaultdict(list)
    for row in sorted(rows, key=lambda row: hashlib.sha256(row.input.encode()).digest()):
        by_class[row.label].append(row)
    return [row for own in by_class.values() for row in own[:_CARVED_PER_CLASS]]


def _with_spellings(sample: acebench.Sample) -> acebench.Sample:
    """How a class's words are joined is no part of the task, and nor is a stray question mark."""
    words = sample.label.removesuffix("?").replace("_", " ").split()
    spellings = [joint.join(words) for joint in ("_", " ", "-", "", r"\_")]
    return attrs.evolve(sample, hidden={"aliases": spellings})
