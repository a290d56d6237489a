"""Small data files, and what the `files` dataset makes of them."""

import json
import re
from pathlib import Path

from acebench.loading.options import build
from acebench_datasets.files import Files


def jsonl(*rows, name="a.jsonl"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return name


def pairs(dataset, split="test"):
    return [(sample.task.input, sample.label) for sample in dataset.load(split)]


def caveats(dataset):
    dataset.load("test")
    return " ".join(dataset.caveats("test", "online", "label"))


def grades(dataset, *answers, row=0):
    return [dataset.score(dataset.load("test")[row], answer) for answer in answers]


def remedied(path, message, remedy=0, **options):
    """The dataset with one of the message's `--set` remedies, as it would be typed."""
    name, value = re.findall(r"--set dataset\.(\w+)=(\S+?)[.,]?(?= |$)", str(message))[remedy]
    return build(Files, "dataset.", {"path": str(path), **options, name: value})
