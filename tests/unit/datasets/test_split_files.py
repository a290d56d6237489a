"""`split_files` names where a split's labels lie. The files here are empty: none is read."""

from pathlib import Path

import datasets
import pytest

from acebench_datasets.appworld import AppWorld
from acebench_datasets.files import Files
from acebench_datasets.finance import Finer, Formula


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def named(dataset):
    """For the splits that have any."""
    found = {split: dataset.split_files(split) for split in ("train", "dev", "test", "other")}
    return {split: [path.as_posix() for path in paths] for split, paths in found.items() if paths}


def test_a_single_file_is_the_test_split():
    touch("train.csv")
    assert named(Files(path="train.csv")) == {"test": ["train.csv"]}


def test_a_folder_gives_each_splits_file_or_shards():
    shards = [f"data/train-0000{n}-of-00002.parquet" for n in range(2)]
    touch(*shards, "data/bank_validation.jsonl", "data/test.csv", "data/old_test.csv")
    assert named(Files(path="data")) == {
        "train": shards,
        "dev": ["data/bank_validation.jsonl"],
        "test": ["data/test.csv"],
    }


def test_every_candidate_for_a_split_is_named_but_not_a_script():
    touch("data/train_a.csv", "data/train_b.csv", "data/dev.py")
    assert named(Files(path="data")) == {"train": ["data/train_a.csv", "data/train_b.csv"]}


def test_the_train_and_dev_options_name_a_file_or_a_folder():
    touch("a.csv", "b.csv", "more/val.csv", "more/train.csv")
    dataset = Files(path="a.csv", train="b.csv", dev="more")
    assert named(dataset) == {"train": ["b.csv"], "dev": ["more/val.csv"], "test": ["a.csv"]}


def test_a_saved_split_is_given_as_its_folder():
    table = datasets.Dataset.from_dict({"input": ["a"], "label": ["b"]})
    datasets.DatasetDict(train=table, test=table).save_to_disk("saved")
    assert named(Files(path="saved")) == {"train": ["saved/train"], "test": ["saved/test"]}
    assert named(Files(path="saved/train")) == {"test": ["saved/train"]}


def test_a_hub_dataset_has_no_local_files_and_is_not_downloaded(monkeypatch):
    monkeypatch.setattr(datasets, "load_dataset", lambda *_: pytest.fail("it was downloaded"))
    touch("a.csv")
    assert named(Files(path="hf:some/name", train="a.csv")) == {"train": ["a.csv"]}


@pytest.mark.parametrize("path", ["missing", "~no-such-user/x", "a\0b", "x" * 5000], ids=range(4))
def test_a_path_that_leads_nowhere_gives_no_files_and_no_error(path):
    assert named(Files(path=path, train=path)) == {}
    assert named(Finer(path=Path(path))) == named(AppWorld(root=Path(path))) == {}


def test_finer_and_formula_name_their_own_files_that_are_there():
    finer, formula = "data/finer_val_batched_500_samples.jsonl", "data/formula_test.jsonl"
    touch(finer, formula)
    assert named(Finer(path=Path("data"))) == {"dev": [finer]}
    assert named(Formula(path=Path("data"))) == {"test": [formula]}


def test_a_download_is_named_before_it_is_made(mirror):
    server = mirror(Path("site").absolute())
    cache = Path("cache/acebench/finance").absolute()
    assert Formula().split_files("train") == [cache / "formula_train_subset_500.jsonl"]
    assert server.paths == []


def test_appworld_names_the_ground_truth_of_each_task_without_its_engine():
    data = Path("root/data").absolute()
    truth = {name: data / "tasks" / name / "ground_truth" for name in ("a_1", "a_2", "b_1")}
    touch(*(folder / "answer.json" for folder in truth.values()), data / "datasets/dev.txt")
    (data / "datasets/train.txt").write_text("a_1\na_2:tag\ngone_1\n")
    (data / "datasets/test_challenge.txt").write_text("b_1")
    dataset = AppWorld(root=Path("root"), test="test_challenge")
    assert dataset.split_files("train") == [truth["a_1"], truth["a_2"]]
    assert dataset.split_files("test") == dataset.split_files("test_challenge") == [truth["b_1"]]
    assert [dataset.split_files(split) for split in ("dev", "test_normal", "x")] == [[], [], []]
