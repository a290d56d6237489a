"""The ACE paper's finance datasets, read from its authors' files and scored as they score them."""

import os
import re
from pathlib import Path

import attrs

import acebench
from acebench_datasets.shared import json, packaged
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.rows import Row, as_samples, cell_text, check_filled, refusing_depth
from acebench_datasets.shared.splits import require_split
from acebench_datasets.shared.table import read_text

_SOURCE = "finance/data in https://github.com/ace-agent/ace"
_FINER = {
    "train": "finer_train_batched_1000_samples.jsonl",
    "dev": "finer_val_batched_500_samples.jsonl",
    "test": "finer_test_subset_006_seed42.jsonl",
}
_FORMULA = {
    "train": "formula_train_subset_500.jsonl",
    "dev": "formula_val_subset_300.jsonl",
    "test": "formula_test.jsonl",
}
_PUBLISHED = acebench.PinnedFiles(
    name="finance",
    repository="ace-agent/ace",
    commit="ba78d343bf8cbe52f284da339a329a609565426a",
    folder="finance/data",
    checksums={
        _FINER["train"]: "d28a2daa45bdcd1336d3848083bde953ee55cc87",
        _FINER["dev"]: "0cefef0eb7221fa8621b60c1442bcf7f8110519a",
        _FINER["test"]: "463adb0831f2f0ed825cb61ae022afc584d980c2",
        _FORMULA["train"]: "3b58ec1cb68d3a20144642bf5fb013ce000602d3",
        _FORMULA["dev"]: "a3b8d1939a6ab2b21382bdedf8c2816468ee0a13",
        _FORMULA["test"]: "253fdd4e867dff9aa19eb69554f6b5913511ad20",
    },
)
_FINER_ROW = re.compile(r"(.*?)\n(1\. .*)", re.S)
# A published row's own request for a bare answer: after its tags, and after its questions.
_BARE_REQUEST = re.compile(r"\s*Answer the following .*Provide nothing else\.\s*\Z")
_BARE_CUE = "\nOutput US GAAP tags:"
_FORMULA_ROW = re.compile(r".*?Question: (.*)\. Answer:", re.S)
# Model-checked, as task id and label. So a copy may reorder its rows, or correct a label.
_WRONG_IN_FORMULA_TEST = {
    ("350fdcdb630725ec", "18.45"),  # line 30: only C - P follows, and it is 3.92
    ("a69ddeb54be44797", "94.29"),  # line 35: the row's own formula gives 85.91
    ("22b16384d8a9da25", "18.45"),  # line 38: C - P rises by 0.17
    ("91d9241a13657fdb", "15092.44"),  # line 56: it leaves out the cost of 13,000
    ("addf04eb92c40031", "0.0"),  # line 85: the rate falls, by an amount that is not given
    ("d09142ebe3264e84", "2600000.0"),  # line 88: 130,000 / 0.95 is 136,842.11
    ("cf4df896a271b720", "-1499.76"),  # line 147: 2% of 25,000 is 500
    ("83428ed889f24167", "9615.38"),  # line 153: the ten payments are worth 69,332.28
    ("3fd7e72ede203836", "2297.17"),  # line 168: it leaves out the cost of 2,000
}


@attrs.frozen(kw_only=True)
class Finer:
    """FiNER: give XBRL tags to four financial figures, scored per tag. Downloads its data."""

    path: Path | None = None
    reason: bool = False

    def load(self, split: str) -> list[acebench.Sample]:
        asked = packaged.read(__name__, "finer_reason.txt" if self.reason else "finer.txt")
        pairs = []
        for row in _read(self.path, _FINER, split):
            # The 139 tags open every row. As instructions, they are not repeated in each example.
            tags, questions = _parts(row, _FINER_ROW, "numbered questions")
            if self.reason:
                tags = _BARE_REQUEST.sub("", tags)
                questions = questions.removesuffix(_BARE_CUE)
            pairs.append((f"{tags.strip()}\n{asked}", attrs.evolve(row, input=questions)))
        return as_samples(pairs)

    def score(self, sample: acebench.Sample, answer: str) -> float:
        wanted, given = (
            [tag.strip().lower() for tag in text.split(",")] for text in (sample.label, answer)
        )
        return sum(a == b for a, b in zip(wanted, given, strict=False)) / len(wanted)

    def fetch(self, split: str) -> None:
        if self.path is None:
            _file(None, _FINER, split)

    def split_files(self, split: str) -> list[Path]:
        return _split_files(self.path, _FINER, split)


@attrs.frozen(kw_only=True)
class Formula:
    """Formula: numerical finance questions. Downloads its data.

    Test rows whose published labels are known to be wrong are left out, unless `drop_wrong` is off.
    """

    path: Path | None = None
    reason: bool = False
    drop_wrong: bool = True

    version = 2

    def load(self, split: str) -> list[acebench.Sample]:
        asked = packaged.read(__name__, "formula.txt")
        if self.reason:
            asked += "\n" + packaged.read(__name__, "formula_reason.txt")
        pairs = []
        for row in _read(self.path, _FORMULA, split):
            # The authors withhold the formula, which comes before the question.
            [question] = _parts(row, _FORMULA_ROW, "'Question: ... Answer:'")
            pairs.append((asked, attrs.evolve(row, input=question.strip(' \n"“”'))))
        wrong = _WRONG_IN_FORMULA_TEST if self.drop_wrong and split == "test" else set()
        samples = as_samples(pairs)
        return [sample for sample in samples if (sample.task.id, sample.label) not in wrong]

    def score(self, sample: acebench.Sample, answer: str) -> float:
        try:
            return float(float(answer.replace(",", "")) == float(sample.label.replace(",", "")))
        except ValueError:
            return 0.0

    def fetch(self, split: str) -> None:
        if self.path is None:
            _file(None, _FORMULA, split)

    def split_files(self, split: str) -> list[Path]:
        return _split_files(self.path, _FORMULA, split)


def _split_files(folder: Path | None, names: dict[str, str], split: str) -> list[Path]:
    if split not in names:
        return []
    if folder is None:
        return _PUBLISHED.places(names[split])
    file = folder / names[split]
    return [file] if os.path.isfile(file) else []  # unlike Path.is_file, it never raises


def _file(folder: Path | None, names: dict[str, str], split: str) -> Path:
    """The published file, or the one in the user's folder, whatever its checksum."""
    if folder is not None and not folder.is_dir():
        raise acebench.UsageError(
            f"{folder} is not a folder. Get {_SOURCE}, and name that folder with "
            "--set dataset.path=FOLDER, or leave that option out to download the files."
        )
    require_split(split, names)
    if folder is None:
        return _PUBLISHED.fetch(names[split])
    file = folder / names[split]
    if not file.is_file():
        raise acebench.MissingSplit(
            f"The {split} split is {names[split]}, which is not in {folder}. Get it from {_SOURCE}."
        )
    return file


def _read(folder: Path | None, names: dict[str, str], split: str) -> list[Row]:
    file = _file(folder, names, split)
    try:
        text = read_text(file, "utf-8")
    except OSError as error:
        raise acebench.UsageError(f"Cannot read {file}: {error}.") from None
    columns = Columns(input="context", label="target")
    table = json.read(file, text, columns)
    keys = [columns.pick(role, table.names, table.where)[0] for role in ("input", "label")]
    with refusing_depth(table):
        rows = [
            Row(where=where, input=cell_text(context, where), label=cell_text(target, where))
            for where, (context, target) in table.rows(keys)
        ]
    check_filled(table, rows)
    return rows


def _parts(row: Row, pattern: re.Pattern[str], ending: str) -> tuple[str, ...]:
    if parts := pattern.fullmatch(row.input):
        return parts.groups()
    raise acebench.UsageError(
        f"{row.where}: this row does not end in {ending}. Get the file again from {_SOURCE}."
    )


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"finer": Finer, "formula": Formula}
