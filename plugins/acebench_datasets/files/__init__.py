"""The dataset behind `--dataset FILE`, `--dataset FOLDER` and `--dataset hf:ID`."""

import contextlib
import functools
from collections import defaultdict
from pathlib import Path
from typing import Literal

import attrs

import acebench
from acebench_datasets.files import labels
from acebench_datasets.files.splits import Reader, local_files
from acebench_datasets.shared import packaged, scorers
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.rows import Row, as_samples, read_rows

MAX_CLASSES = 2_000

_SCORERS = {"exact": scorers.exact, "number": scorers.number, "choice": scorers.choice}


@attrs.frozen(kw_only=True)
class Files:
    """Your own data: CSV, TSV, JSON, JSON Lines, Parquet, a save_to_disk folder or hf:ID."""

    path: str
    train: str | None = None
    dev: str | None = None
    input: str | None = None
    label: str | None = None
    group: str | None = None
    instructions: str | None = None
    classes: bool = False
    scorer: Literal["exact", "number", "choice"] = "exact"
    decimal: Literal["point", "comma"] | None = None
    encoding: str = attrs.field(default="utf-8")
    quotes: bool | None = None
    config: str | None = None

    @encoding.validator
    def _known(self, _: object, name: str) -> None:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise acebench.UsageError(
                f"Unknown dataset.encoding {name!r}. Common ones are utf-8, utf-16 and cp1252."
            ) from None

    def load(self, split: str) -> list[acebench.Sample]:
        rows = self._rows(split)
        asked = _prompt(self.scorer) if self.instructions is None else self.instructions
        if self.classes:
            asked = f"{asked}\n\n{self._class_list(split)}".strip()
        return as_samples((asked, row) for row in rows)

    def score(self, sample: acebench.Sample, answer: str) -> float:
        if self.scorer == "number" and self.decimal == "comma":
            answer = labels.with_points(answer)
        return float(_SCORERS[self.scorer](answer, sample.label))

    def caveats(self, split: str, setting: str, feedback: str | None) -> list[str]:
        """What keeps a perfect score out of reach in a split that has been loaded."""
        rows, notes = self._loaded.get(split, []), []
        given = defaultdict(list)
        for row in rows:
            given[row.input].append(row.label)
        same = _SCORERS[self.scorer]
        mixed = sum(not all(same(each, first) for each in rest) for first, *rest in given.values())
        if mixed:
            notes.append(f"Inputs that appear more than once with different labels: {mixed}.")
        numeric = rows if self.scorer == "number" else []
        if prose := [row for row in numeric if scorers.as_number(row.label) is None]:
            notes.append(
                f"Labels that are not numbers, and are compared as text: {len(prose)}, "
                f"such as {prose[0].label[:60]!r}."
            )
        return notes

    def split_files(self, split: str) -> list[Path]:
        """The local files, or `save_to_disk` folders, that hold the split's labels."""
        source, single = self._source(split)
        return local_files(source, split, single=single)

    def _source(self, split: str) -> tuple[str, str]:
        """Where to look for a split, and which split that is if it proves to be a single table."""
        if named := {"train": self.train, "dev": self.dev}.get(split):
            return named, split
        return self.path, "test"

    @functools.cached_property
    def _loaded(self) -> dict[str, list[Row]]:
        return {}

    def _rows(self, split: str) -> list[Row]:
        if split in self._loaded:
            return self._loaded[split]
        columns = Columns(input=self.input, label=self.label, group=self.group)
        reader = Reader(
            columns=columns, encoding=self.encoding, quotes=self.quotes, config=self.config
        )
        source, single = self._source(split)
        tables = reader.split(source, split, single=single)
        lettered = self.scorer == "choice"
        rows = [row for table in tables for row in read_rows(table, columns, lettered=lettered)]
        if self.scorer == "number":
            rows = labels.numbers(rows, self.decimal)
        elif self.scorer == "choice":
            rows = labels.letters(rows)
        self._loaded[split] = rows
        return rows

    def _class_list(self, split: str) -> str:
        """One list for all splits, so that it says nothing about any one of them."""
        classes: set[str] = set()
        for each in (split, "train", "dev", "test"):
            with contextlib.suppress(acebench.MissingSplit):
                classes.update(row.label for row in self._rows(each))
        if len(classes) > MAX_CLASSES:
            raise acebench.UsageError(
                f"{self.path} has {len(classes):,} different labels; dataset.classes lists at most "
                f"{MAX_CLASSES:,}. Leave it off, or use --set dataset.label=COLUMN."
            )
        return "\n".join([_prompt("classes"), *sorted(classes)])


def _prompt(name: str) -> str:
    return packaged.read(__name__, f"prompts/{name}.txt")


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"files": Files}
