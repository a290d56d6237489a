"""What the `files` dataset makes of well-formed data."""

import json
import random
from pathlib import Path

import pytest

import acebench
from acebench_datasets.files import Files
from tables import pairs


def save(name, *rows, header="input,label"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([header, *rows]), "utf-8")
    return name


def ids(*rows):
    return [sample.task.id for sample in Files(path=save("a.csv", *rows)).load("test")]


def test_ids_depend_on_neither_row_order_nor_labels():
    rows = [f"question {n % 15},class {n % 5}" for n in range(20)]
    shuffled = random.Random(0).sample(rows, len(rows))
    assert set(zip(ids(*rows), rows, strict=True)) == set(
        zip(ids(*shuffled), shuffled, strict=True)
    )
    assert ids("a,x", "a,y", "b,x") == ids("a,z", "a,x", "b,y")


def test_an_id_is_the_documented_hash():
    assert ids("hello,x", "hello,x") == ["f6c5c364cd6e8340", "feeba3bd57fb9d7a"]


def test_duplicate_inputs_stay_distinct_and_a_conflict_is_reported():
    dataset = Files(path=save("a.csv", "a,x", "a,y", "b,x", "b,X"))
    assert len({sample.task.id for sample in dataset.load("test")}) == 4
    assert dataset.caveats("test", "online", "label") == [
        "Inputs that appear more than once: 2, such as 'a'.",
        "Inputs that appear more than once with different labels: 1. If the rules changed, use "
        "--set dataset.period=COLUMN.",
    ]


def test_a_single_file_is_the_test_split_whatever_its_name():
    dataset = Files(path=save("train.csv", "a,x"))
    assert pairs(dataset) == [("a", "x")]
    with pytest.raises(acebench.MissingSplit, match=r"--set dataset\.train=FILE"):
        dataset.load("train")


def test_a_folder_holds_splits_by_name():
    for name in ["Test.CSV", "test_old.csv", "~$test.csv", "bank_validation.csv", "latest.csv"]:
        save(f"data/{name}", f"{name},x")
    for shard in range(2):
        save(f"data/train-0000{shard}-of-00002.csv", f"shard {shard},x")
    dataset = Files(path="data")
    assert pairs(dataset) == [("Test.CSV", "x")]
    assert pairs(dataset, "dev") == [("bank_validation.csv", "x")]
    assert pairs(dataset, "train") == [("shard 0", "x"), ("shard 1", "x")]
    with pytest.raises(acebench.MissingSplit, match=r"no shifted split\. It holds Test\.CSV"):
        dataset.load("shifted")


def test_two_files_for_a_split_are_settled_by_naming_one():
    save("data/train_a.csv", "a,x")
    save("data/train_b.csv", "b,x")
    with pytest.raises(acebench.UsageError, match=r"train_a.csv, train_b.csv.*dataset\.train="):
        Files(path="data").load("train")
    assert pairs(Files(path="data", train="data/train_b.csv"), "train") == [("b", "x")]


@pytest.mark.parametrize(
    "header", ["id,text,category,notes", "id,Question,Answer,category", "id,problem,target,class"]
)
def test_usual_column_names_need_no_option(header):
    assert pairs(Files(path=save("a.csv", "1,a,x,other", header=header))) == [("a", "x")]


def test_options_name_the_columns_and_the_group():
    path = save("a.csv", "a,x,Ann", header="Mail Body,Desk,Customer")
    [sample] = Files(path=path, input="mail body", label="DESK", group="customer").load("test")
    assert (sample.task.input, sample.label, sample.group) == ("a", "x", "Ann")


def test_several_columns_make_one_input_with_lettered_options():
    row = {"question": "Pick", "choices": ["red", "blue"], "meta": {"gold": "B"}}
    Path("a.jsonl").write_text(json.dumps(row))
    dataset = Files(path="a.jsonl", input="question,choices", label="meta.gold", scorer="choice")
    assert pairs(dataset) == [("question:\nPick\n\nchoices:\n(A) red\n(B) blue", "B")]
    assert Files(path="a.jsonl", label="meta.gold").load("test") == dataset.load("test")


def test_the_class_list_is_sorted_and_the_same_for_every_split():
    save("data/train.csv", "a,pear", "b,apple")
    save("data/test.csv", "c,quince", "d,apple")
    dataset = Files(path="data", classes=True, instructions="Name the fruit.")
    [shown] = {s.task.instructions for split in ("train", "test") for s in dataset.load(split)}
    assert shown.startswith("Name the fruit.\n")
    assert shown.endswith(":\napple\npear\nquince")


def test_scoring_needs_no_files():
    sample = acebench.Sample(task=acebench.Task(id="0", input="?"), label="7")
    dataset = Files(path="gone.csv", scorer="number", classes=True)
    assert [dataset.score(sample, answer) for answer in ("7.0", "8")] == [1, 0]
    assert dataset.caveats("test", "online", "label") == []


def test_decimal_commas_are_read_once_the_option_says_so():
    path = save("a.csv", "a;1.234,50", "b;-0,25", "c;2.000", header="input;label")
    dataset = Files(path=path, scorer="number", decimal="comma")
    assert pairs(dataset) == [("a", "1234.50"), ("b", "-0.25"), ("c", "2000")]
    first = dataset.load("test")[0]
    assert [dataset.score(first, text) for text in ("1234.5", "1.234,5", "12345")] == [1, 1, 0]


def test_grouping_commas_are_read_once_the_option_says_so():
    dataset = Files(path=save("a.csv", 'a,"1,234"'), scorer="number", decimal="point")
    assert dataset.score(dataset.load("test")[0], "1234") == 1


def test_a_prose_label_among_numbers_is_kept_and_reported():
    dataset = Files(path=save("a.csv", "a,1", "b,2", "c,80 or 81"), scorer="number")
    assert len(dataset.load("test")) == 3
    [note] = dataset.caveats("test", "online", "label")
    assert "'80 or 81'" in note


def test_banking77_loads_as_published(public_data):
    dataset = Files(path=str(public_data / "banking77"), classes=True)
    train, test = dataset.load("train"), dataset.load("test")
    assert (len(train), len(test)) == (10003, 3080)
    assert (test[0].task.input, test[0].label) == ("How do I locate my card?", "card_arrival")
    assert test[0].task.instructions.splitlines()[-77:] == sorted({s.label for s in train})


def test_a_bad_train_file_costs_no_call(serve, cli):
    server = serve(lambda request: "x")
    save("data/test.csv", "a,x")
    save("data/train.csv", "b,x", "c,d,y")
    common = ["--dataset", "data", "--model", "m", "--base-url", server.url]
    result = cli("run", "--method", "retrieval", "--setting", "offline", *common)
    assert result.exit_code == 2
    assert "train.csv, line 3" in result.stderr
    assert server.requests == []
