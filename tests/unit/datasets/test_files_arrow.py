"""Parquet, `save_to_disk` folders and `hf:ID`, through the real `datasets` library."""

import datetime
from pathlib import Path

import datasets
import huggingface_hub
import pyarrow
import pyarrow.parquet
import pytest

import acebench
from acebench_datasets.files import Files
from tables import caveats, grades, pairs


def reviews(*labels):
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["bad", "ok"])}
    columns = {"text": [f"review {n}" for n in range(len(labels))], "label": labels}
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.mark.parametrize(
    ("column", "label"),
    [
        (["007"], "007"),
        ([7], "7"),
        (pyarrow.array([0.1], pyarrow.float32()), "0.1"),
        ([True], "true"),
        ([datetime.date(2024, 1, 5)], "2024-01-05"),
        ([["only"]], "only"),
    ],
)
def test_parquet_values_become_their_plain_text(column, label):
    table = pyarrow.table(
        {"Question": ["a"], "meta": pyarrow.table({"gold": column}).to_struct_array()}
    )
    pyarrow.parquet.write_table(table, "a.parquet")
    assert pairs(Files(path="a.parquet", label="meta.gold")) == [("a", label)]


def test_a_question_is_not_sent_without_its_nested_options():
    row = {"question": "q", "choices": {"text": ["x", "y"]}, "answer": "B"}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "a.parquet")
    assert pairs(Files(path="a.parquet")) == [("question:\nq\n\nchoices:\n(A) x\n(B) y", "B")]


def test_a_missing_parquet_label_names_its_row():
    table = pyarrow.table({"input": ["a", "b"], "label": [1.5, float("nan")]})
    pyarrow.parquet.write_table(table, "a.parquet")
    with pytest.raises(acebench.UsageError, match=r"a\.parquet, row 2: the label is empty"):
        Files(path="a.parquet").load("test")


def test_class_numbers_become_their_names():
    reviews(1, 0).to_parquet("a.parquet")
    reviews(1, 0).save_to_disk("saved")
    for path in ("a.parquet", "saved"):
        assert pairs(Files(path=path)) == [("review 0", "ok"), ("review 1", "bad")]


def test_a_split_with_withheld_labels_does_not_block_the_others():
    splits = {"train": reviews(0), "validation": reviews(1), "test": reviews(-1)}
    datasets.DatasetDict(splits).save_to_disk("saved")
    dataset = Files(path="saved", classes=True)
    [sample] = dataset.load("dev")
    assert sample.label == "ok"
    assert sample.task.instructions.endswith(":\nbad\nok")
    with pytest.raises(acebench.MissingSplit, match="withheld"):
        dataset.load("test")


def test_a_class_of_minus_one_is_skipped_and_counted():
    reviews(1, -1, 0).to_parquet("clone/data/test-00000-of-00001.parquet")
    dataset = Files(path="clone")
    assert pairs(dataset) == [("review 0", "ok"), ("review 2", "bad")]
    assert caveats(dataset) == "Rows that are skipped, since they are marked unlabelled: 1."


def test_lists_of_classes_are_sets_of_names():
    label = datasets.List(datasets.ClassLabel(names=["fear", "joy"]))
    features = datasets.Features({"text": datasets.Value("string"), "label": label})
    columns = {"text": ["a", "b"], "label": [[1], [0, 1]]}
    datasets.Dataset.from_dict(columns, features=features).to_parquet("a.parquet")
    assert pairs(Files(path="a.parquet")) == [("a", "joy"), ("b", "fear, joy")]
    assert grades(Files(path="a.parquet"), "joy, fear", "joy", row=1) == [1, 0]


@pytest.fixture
def cached_at(monkeypatch, offline):
    """`cached_at(commit)`: `datasets` gives that copy, from a folder that is named as it does."""

    def install(commit):
        folder = Path("org___name/default/0.0.0", commit)
        reviews(1).save_to_disk(folder)
        splits = {"test": datasets.load_from_disk(folder)}
        monkeypatch.setattr(datasets, "load_dataset", lambda *_, **__: splits)

    def dataset_info(repository, *, revision):
        return huggingface_hub.DatasetInfo(id=repository, sha={"v1": "a" * 40}[revision])

    monkeypatch.setattr(huggingface_hub, "dataset_info", dataset_info)
    return install


@pytest.mark.parametrize(
    "options",
    [
        {"path": "hf:org/name@v1"},
        {"path": "hf:org/name", "revision": "v1"},
        {"path": f"hf:org/name@{'a' * 40}"},
    ],
)
def test_a_revision_is_loaded_and_no_other_takes_its_place(cached_at, options):
    cached_at("b" * 40)
    with pytest.raises(acebench.UsageError, match="the copy on this machine is of another"):
        pairs(Files(**options))
    cached_at("a" * 40)
    assert pairs(Files(**options)) == [("review 0", "ok")]


def test_a_hub_dataset_is_read_by_configuration_and_split(offline):
    # `load_dataset` reads a local clone as it reads the Hub.
    reviews(1).to_parquet("clone/en/validation.parquet")
    reviews(0).to_parquet("clone/fr/validation.parquet")
    configs = [f"- config_name: {name}\n  data_dir: {name}\n" for name in ("en", "fr")]
    Path("clone/README.md").write_text(f"---\nconfigs:\n{''.join(configs)}---\n")
    with pytest.raises(acebench.UsageError, match=r"'en', 'fr'.*dataset\.config=NAME"):
        Files(path="hf:clone").load("dev")
    dataset = Files(path="hf:clone", config="fr")
    assert pairs(dataset, "dev") == [("review 0", "bad")]
    with pytest.raises(acebench.MissingSplit, match=r"It has validation\..*--split"):
        dataset.load("test")


def test_a_hub_that_is_out_of_reach_gives_a_message(offline):
    with pytest.raises(acebench.UsageError, match=r"Cannot read hf:org/name: .*[Oo]ffline"):
        Files(path="hf:org/name").load("test")


def test_the_aime_folder_loads_as_its_authors_ship_it(public_data):
    samples = Files(path=str(public_data / "aime_2024_arrow"), scorer="number").load("test")
    assert len(samples) == 30
    assert samples[0].label == "33"
