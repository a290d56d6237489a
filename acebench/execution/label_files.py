"""Which files hold a dataset's labels, so that a method can be kept from them (LABEL-1)."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acebench.execution.guard import Guard, Policy, other_threads
from acebench.loading.traits import DatasetTraits

_DATA = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".xlsx"}
_DATA |= {".gz", ".zst", ".zip", ".db", ".sqlite"}
_GUESS = " (a guess from what the dataset reads: if it is wrong, give the dataset split_files)"
_RUN_FILES = ("run.json", "samples", "cells", "results.json", "report.html")
_USUAL_SPLITS = {"train": ("train", "training"), "dev": ("dev", "val", "valid", "validation")}
_USUAL_SPLITS |= {"test": ("test",)}


class LabelFiles(Guard):
    """Build the dataset and load its scored splits in this `with` block, and then ask `policy`.

    For a dataset without `split_files`, the files that it opens there stand in.
    """

    def __init__(self) -> None:
        super().__init__("the dataset", Policy(), bystanders=other_threads())

    def policy(
        self, traits: DatasetTraits, options: Mapping[str, Any], scored: Sequence[str], run: Path
    ) -> Policy:
        if traits.split_files is None:
            files = _guessed([*self.read, *options.values()], scored[0])
        else:
            # The scored splits come last, so that a file which holds several counts as theirs.
            names = [*(name for name in _USUAL_SPLITS if name not in scored), *scored]
            files = {os.path.realpath(f): name for name in names for f in traits.split_files(name)}
        guess = _GUESS if traits.split_files is None else ""
        secret = {
            f: f"the {name} split's file{guess}" for f, name in files.items() if name in scored
        }
        others = {f: name for f, name in files.items() if name not in scored}
        # Not the folder as a whole, since a submission may keep its plugin there.
        secret |= {os.path.realpath(run / name): "the run folder" for name in _RUN_FILES}
        return Policy(secret=secret, splits=others)


def _guessed(touched: Iterable[Any], scored: str) -> Mapping[str, str]:
    """A data file is the scored split's, unless its name says that it is another's."""
    files = {}
    for each in touched:
        if not isinstance(each, str | Path) or not os.path.isfile(each):
            continue
        path = Path(each).resolve()
        if path.suffix.lower() in _DATA and not _is_installed(path):
            words = set(re.split(r"[\W_]+", path.stem.lower()))
            named = [name for name, aliases in _USUAL_SPLITS.items() if words & set(aliases)]
            files[str(path)] = scored if not named or scored in named else named[0]
    return files


def _is_installed(path: Path) -> bool:
    """A library that the dataset imports may read data files of its own."""
    standard_library = Path(sys.base_prefix, "lib").resolve()
    return "site-packages" in path.parts or path.is_relative_to(standard_library)
