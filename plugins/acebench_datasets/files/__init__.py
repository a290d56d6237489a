"""The dataset behind `--dataset FILE`, `--dataset FOLDER` and `--dataset hf:ID`."""

import contextlib
import functools
from pathlib import Path
from typing import Literal

import attrs

import acebench
from acebench_datasets.files import labels, layout, names, nesting, periods, programs
from acebench_datasets.files.caveats import caveats
from acebench_datasets.files.choosing import Choice, choose_scorer, look_like_classes
from acebench_datasets.files.records import Contents, read_contents
from acebench_datasets.files.splits import Reader, local_files
from acebench_datasets.scorers import SCORERS
from acebench_datasets.scorers.numerals import with_points
from acebench_datasets.shared import packaged
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.rows import Row, as_samples
from acebench_datasets.shared.table import Table

MAX_CLASSES = 2_000


@attrs.define
class _Loaded:
    """By split. `first` is the split that was asked for first, and `scorer` another package's."""

    contents: dict[str, Contents] = attrs.Factory(dict)
    rows: dict[str, list[Row]] = attrs.Factory(dict)
    first: str | None = None
    scorer: acebench.Scorer | None = None


@attrs.frozen(kw_only=True)
class Files:
    """Your own data: CSV, TSV, JSON, JSON Lines, Parquet, a save_to_disk folder or hf:ID."""

    path: str
    train: str | None = None
    dev: str | None = None
    retest: str | None = attrs.field(default=None)
    input: str | None = None
    label: str | None = None
    group: str | None = None
    period: str | None = None
    was: str | None = None
    hidden: str | None = None
    header: str | None = None
    first_index: Literal[0, 1] | None = None
    instructions: str | None = None
    classes: bool = False
    scorer: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str = attrs.field(default="utf-8")
    quotes: bool | None = None
    config: str | None = None
    revision: str | None = None

    version = 3

    @encoding.validator
    def _known(self, _: object, name: str) -> None:
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise acebench.UsageError(
                f"Unknown dataset.encoding {name!r}. Common ones are utf-8, utf-16 and cp1252."
            ) from None

    @retest.validator
    def _has_periods(self, _: object, file: str | None) -> None:
        if file and not self.period:
            raise acebench.UsageError(
                "dataset.retest needs periods, since each retest follows its own. Name their "
                "column with --set dataset.period=COLUMN."
            )

    def load(self, split: str) -> list[acebench.Sample]:
        self._loaded.first = self._loaded.first or split
        self._check_retests_are_apart()
        rows = self._retests() if split == "retest" else self._rows(split)
        asked = self._instructions(split)
        return as_samples((asked, row) for row in rows)

    def score(self, sample: acebench.Sample, answer: str) -> float | acebench.Score:
        return self._score(sample, answer, "score")

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float | acebench.Score:
        if hasattr(self._scorer, "score_unfinished"):
            return self._score(sample, answer, "score_unfinished")
        return 0.0 if self.judge else self.score(sample, answer)

    @property
    def judge(self) -> object:
        """The scorer's, if it has that in place of `score`. No such scorer is chosen unasked."""
        is_judge = self.scorer and not hasattr(self._scorer, "score")
        return getattr(self._scorer, "judge", None) if is_judge else None

    def use_scorer(self, scorer: acebench.Scorer) -> None:
        self._loaded.scorer = scorer

    def chosen_options(self) -> dict[str, str]:
        return {"scorer": self._choice.scorer}

    def how_read(self, split: str) -> list[str]:
        contents, choice = self._contents(split), self._choice
        said = [f"Scorer: {choice.scorer}, because {choice.because}.", str(contents.layout)]
        if contents.layout.period:
            said.append(periods.described(self._rows(split)))
        is_told = self.classes or self.instructions or contents.layout.system
        if choice.scorer == "exact" and not is_told and look_like_classes(contents):
            said.append(
                "The labels look like classes. To list them in the prompt, add "
                "--set dataset.classes=true."
            )
        if choice.scorer == "tests":
            said.append(programs.try_solutions(self.load(split), self._scorer))
        return said

    def caveats(self, split: str, setting: str, feedback: str | None) -> list[str]:
        """Of a split that has been loaded."""
        if split not in self._loaded.rows:
            return []
        on_reading = [*self._contents(split).warnings, self._choice.warning]
        on_labels = caveats(self._loaded.rows[split], self._choice.scorer, self._agree)
        return [*filter(None, on_reading), *on_labels]

    def split_files(self, split: str) -> list[Path]:
        """The local files, or `save_to_disk` folders, that hold the split's labels."""
        source, single = self._source(split)
        return local_files(source, split, single=single)

    @functools.cached_property
    def _loaded(self) -> _Loaded:
        return _Loaded()

    @functools.cached_property
    def _choice(self) -> Choice:
        """One scorer serves all splits, so it is chosen from the same one whichever is scored."""
        if self.scorer:
            return Choice(self.scorer, "dataset.scorer names it")
        for split in ("test", "dev", "train"):
            with contextlib.suppress(acebench.MissingSplit):
                if any(each.labels for each in self._contents(split).records):
                    return choose_scorer(self._contents(split), self.decimal, classes=self.classes)
        contents = self._contents(self._loaded.first or "test")
        return choose_scorer(contents, self.decimal, classes=self.classes)

    @functools.cached_property
    def _scorer(self) -> acebench.Scorer:
        name = self._choice.scorer
        if self._loaded.scorer is None and name not in SCORERS:
            raise acebench.UsageError(f"Unknown scorer {name!r}. Known: {', '.join(SCORERS)}.")
        return self._loaded.scorer or SCORERS[name]()

    def _score(self, sample: acebench.Sample, answer: str, how: str) -> float | acebench.Score:
        if self.decimal == "comma" and self._choice.scorer in labels.NUMERIC:
            answer = with_points(answer)
        score: float | acebench.Score = getattr(self._scorer, how)(sample, answer)
        return score

    def _agree(self, one: str, other: str) -> bool:
        sample = acebench.Sample(task=acebench.Task(id="0", input=""), label=other)
        is_ours = self._choice.scorer in SCORERS and self._choice.scorer not in ("tests", "judge")
        return one == other or (is_ours and self.score(sample, one) == 1)

    def _source(self, split: str) -> tuple[str, str]:
        """Where to look for a split, and which split that is if it proves to be a single table."""
        if named := {"train": self.train, "dev": self.dev, "retest": self.retest}.get(split):
            return named, split
        return self.path, "test"

    @property
    def _columns(self) -> Columns:
        return Columns(
            input=self.input,
            label=self.label,
            group=self.group,
            period=self.period,
            was=self.was,
            usual=names.USUAL,
        )

    def _columns_in(self, table: Table, split: str) -> Columns:
        """Beside a test split, train and dev need no period, and no split needs a former label."""
        columns = self._columns
        if not columns.of_stream or split == "test" or not self._has("test"):
            return columns
        if not columns.matches("was", table.names):
            columns = attrs.evolve(columns, was=None)
        if split != "retest" and not columns.matches("period", table.names):
            columns = attrs.evolve(columns, period=None)
        return columns

    def _has(self, split: str) -> bool:
        try:
            self._contents(split)
        except acebench.MissingSplit:
            return False
        return True

    def _check_retests_are_apart(self) -> None:
        if not self.retest:
            return
        retests = self.split_files("retest")
        for split in ("test", "train", "dev"):
            for path in self.split_files(split):
                if any(map(path.samefile, retests)):
                    raise acebench.UsageError(
                        f"{path} is both the {split} split and the retests, which no method may "
                        "learn from. Name a file of other rows with --set dataset.retest=FILE."
                    )

    def _retests(self) -> list[Row]:
        try:
            rows = self._rows("retest")
        except acebench.MissingSplit as error:
            if self.retest:  # a run would go on without the retests that it was asked for
                raise acebench.UsageError(str(error)) from None
            raise
        for row in rows:
            if self.was and labels.WAS in row.hidden:
                raise acebench.UsageError(
                    f"{row.where}: this retest has a former label, but retests are only for "
                    "rules that never change. Delete the row."
                )
        return rows

    def _tables(self, split: str) -> list[Table]:
        source, single = self._source(split)
        reader = Reader(
            columns=self._columns,
            encoding=self.encoding,
            quotes=self.quotes,
            config=self.config,
            revision=self.revision if source == self.path else None,
            header=_listed(self.header),
        )
        tables = reader.split(source, split, single=single)
        flat = (nesting.flattened(table, self._columns) for table in tables)
        return [nesting.without_rivals(table, self._columns) for table in flat]

    def _contents(self, split: str) -> Contents:
        if split not in self._loaded.contents:
            self._loaded.contents[split] = self._read(split, as_values=self.scorer == "json")
        return self._loaded.contents[split]

    def _read(self, split: str, *, as_values: bool) -> Contents:
        hidden, lettered = _listed(self.hidden), self.scorer == "choice"
        shards = self._tables(split)
        columns = self._columns_in(shards[0], split)
        has_tests = not self.scorer and programs.has_tests(shards[0], columns)
        if has_tests or self.scorer == "tests":
            return programs.read_programs(shards, columns, hidden)
        tables = [
            (table, layout.layout_of(table, columns, hidden, lettered=lettered)) for table in shards
        ]
        return read_contents(tables, columns, self.first_index, as_values=as_values)

    def _rows(self, split: str) -> list[Row]:
        if split not in self._loaded.rows:
            contents, scorer = self._contents(split), self._choice.scorer
            if scorer == "json" and not self.scorer:  # as it is read once the choice is recorded
                contents = self._read(split, as_values=True)
            rows = labels.rows_of(contents, scorer, self.decimal)
            self._loaded.rows[split] = list(map(self._without_same_former, rows))
        return self._loaded.rows[split]

    def _without_same_former(self, row: Row) -> Row:
        """A former label that is still right marks no change."""
        if not self.was or labels.WAS not in row.hidden:
            return row
        hidden = dict(row.hidden)
        former = hidden.pop(labels.WAS)
        is_right = any(self._agree(former, x) for x in [row.label, *hidden.get("aliases", [])])
        return attrs.evolve(row, hidden=hidden) if is_right else row

    def _instructions(self, split: str) -> str:
        asked = getattr(self._scorer, "instructions", "")
        is_worked = any(labels.SOLUTION in row.hidden for row in self._rows(split))
        if is_worked and self._choice.scorer == "number":
            asked = _prompt("worked")  # the format in which methods show their examples
        parts = [
            labels.shared_system(self._contents(split)),
            asked if self.instructions is None else self.instructions,
        ]
        asked = "\n\n".join(filter(None, parts))
        return f"{asked}\n\n{self._class_list(split)}".strip() if self.classes else asked

    def _class_list(self, split: str) -> str:
        """One list for all splits, so that it says nothing about any split or period."""
        classes: set[str] = set()
        are_sets = self._choice.scorer == "set"
        splits = [split, "train", "dev", "test"]
        if self.period:
            splits.append("retest")
        for name in splits:
            with contextlib.suppress(acebench.MissingSplit):
                rows = self._rows(name)
                formers = labels.former_rows(rows) if self.was else []
                for row in [*rows, *formers]:
                    classes.update(labels.items(row) if are_sets else [row.label])
        if len(classes) > MAX_CLASSES:
            raise acebench.UsageError(
                f"{self.path} has {len(classes):,} different labels; dataset.classes lists at most "
                f"{MAX_CLASSES:,}. Leave it off, or use --set dataset.label=COLUMN."
            )
        return "\n".join([_prompt("several" if are_sets else "classes"), *sorted(classes)])


def _listed(text: str | None) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def _prompt(name: str) -> str:
    return packaged.read(__name__, f"prompts/{name}.txt")


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"files": Files}
