"""Files whose rules change: periods, former labels and retests."""

import datetime
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

import acebench
from acebench_datasets.files import Files
from tables import caveats, jsonl, remedied

STREAM = ["a,x,2,y", "b,z,2,", "a,y,1,", "c,z,1,z"]


def save(*rows, name="a.csv", header="input,label,period,was"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([header, *rows]), "utf-8")
    return name


def stream(path, **options):
    return Files(path=path, **{"period": "period", "was": "was"} | options)


def periods(*cells):
    rows = [f'q{n},x,"{cell}",' for n, cell in enumerate(cells)]
    return [sample.period for sample in stream(save(*rows)).load("test")]


def test_rows_keep_their_order_and_their_tasks_say_nothing_of_either_column():
    dataset = stream(save(*STREAM))
    samples = dataset.load("test")
    assert [(s.label, s.period, s.hidden) for s in samples] == [
        ("x", "2", {"was": "y"}),
        ("z", "2", {}),
        ("y", "1", {}),
        ("z", "1", {}),
    ]
    assert [s.task for s in samples] == [s.task for s in Files(path="a.csv").load("test")]
    assert len({sample.task.id for sample in samples}) == 4
    assert caveats(dataset) == ""
    assert "The periods come in this order: 1, 2." in dataset.how_read("test")


@pytest.mark.parametrize(("period", "was"), [("context", "answer"), ("system", "text")])
def test_a_usual_name_does_not_give_either_column_another_role(period, was):
    path = save("a,x,spring,y", header=f"input,label,{period},{was}")
    [sample] = stream(path, period=period, was=was).load("test")
    assert (sample.task.input, sample.label, sample.hidden) == ("a", "x", {"was": "y"})
    assert "spring" not in sample.task.instructions


def test_one_period_may_be_written_in_several_ways():
    assert periods("1", "1.0", "01", " 1", "1,0", "2.5") == ["1"] * 5 + ["2.5"]


def test_dates_from_parquet_match_those_in_a_retest_file():
    days = [datetime.datetime(2024, 5, 1), datetime.datetime(2024, 4, 1)]
    table = pyarrow.table({"input": ["a", "b"], "label": ["x", "y"], "period": days})
    pyarrow.parquet.write_table(table, "a.parquet")
    dataset = Files(path="a.parquet", period="period", retest=save("c,x,2024-05-01,"))
    assert dataset.load("test")[0].period == dataset.load("retest")[0].period == "2024-05-01"
    assert "2024-05-01, 2024-04-01. Dates and names come as they first" in caveats(dataset)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", ""], "line 3: the period is empty"),
        (["1", "NaN"], "line 3: the period is empty"),
        (["1.1", "1.10"], "'1.10' may be the same as '1.1'"),
        (["May", "may"], "'may' may be the same as 'May'"),
    ],
)
def test_a_missing_or_doubtful_period_is_refused(cells, cause):
    with pytest.raises(acebench.UsageError, match=cause):
        periods(*cells)


FRUIT = {"choices": ["fig", "plum", "pear"]}


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        (FRUIT | {"label": "plum", "was": "pear"}, {}, "C"),
        (FRUIT | {"label": 1, "was": 0.0}, {"first_index": 0}, "A"),
        (FRUIT | {"label": "B", "was": "(b)"}, {}, None),
        ({"label": "So it is #### 18", "was": "It was #### 20"}, {}, "20"),
        ({"label": "2,5", "was": "3,5"}, {"decimal": "comma"}, "3.5"),
        ({"label": 1000, "was": "1,000"}, {}, None),
        ({"label": 1, "was": 2.0}, {"classes": True}, "2"),
        ({"label": "billing", "was": "Billing"}, {}, None),
        ({"label": "billing", "was": "NA"}, {}, None),
        ({"answers": ["NYC", "New York"], "was": "New York"}, {}, None),
        ({"labels": ["x", "y"], "was": ["x", "z"]}, {}, "x, z"),
        ({"labels": ["x", "y"], "was": ["y", "x"]}, {}, None),
        ({"label": {"n": 1}, "was": {"n": 2}}, {}, '{"n": 2}'),
    ],
)
def test_a_former_label_has_the_form_of_a_label_and_marks_only_a_change(row, options, expected):
    [sample] = stream(jsonl({"question": "q", "period": 2} | row), **options).load("test")
    assert sample.hidden.get("was") == expected


def test_a_former_label_names_its_option_after_the_distractors_are_shuffled():
    row = {"question": "q", "answer": "fig", "distractor1": "plum", "distractor2": "pear"}
    [sample] = Files(path=jsonl(row | {"was": "pear"}), was="was").load("test")
    assert f"({sample.hidden['was']}) pear" in sample.task.input


@pytest.mark.parametrize(
    ("row", "options", "cause"),
    [
        (FRUIT | {"label": "fig", "was": "kiwi"}, {}, "'kiwi' names none of the options"),
        ({"label": 3, "was": "yes"}, {}, "under dataset.was: the label 'yes' is not a number"),
        ({}, {"input": "question,period"}, "must never be told"),
        ({}, {"input": "question,was"}, "must never be told"),
        ({}, {"label": "label", "was": "label"}, "read as the label"),
        ({}, {"period": "periods"}, "no column 'periods'. Did you mean 'period'"),
        ({}, {"was": "before"}, "no column 'before'"),
        ({}, {"hidden": "was"}, "Leave that out of dataset.hidden"),
        ({}, {"period": None, "retest": "b.jsonl"}, "dataset.retest needs periods"),
        ({}, {"retest": "./a.jsonl"}, "both the test split and the retests"),
    ],
)
def test_options_that_cannot_be_right_are_refused(row, options, cause):
    path = jsonl({"question": "q", "period": 1, "was": "y", "label": "x"} | row)
    with pytest.raises(acebench.UsageError, match=cause):
        stream(path, **options).load("test")


def test_one_sorted_list_has_the_classes_of_every_split_and_the_former_ones():
    retest = save("d,b,1", name="r.csv", header="input,label,period")
    train = save("e,m", name="t.csv", header="input,label")
    dataset = stream(save("a,x,1,", "a,c,2,gone"), retest=retest, train=train, classes=True)
    samples = [sample for split in ("train", "test", "retest") for sample in dataset.load(split)]
    [instructions] = {sample.task.instructions for sample in samples}
    assert instructions.endswith("\nb\nc\ngone\nm\nx")
    assert [sample.period for sample in samples] == [None, "1", "2", "1"]
    assert dataset.split_files("retest") == [Path("r.csv")]


def test_a_retest_file_is_never_taken_for_the_train_split_of_its_folder():
    save(*STREAM, name="data/test.csv")
    retest = save("d,z,1,", name="data/train_again.csv")
    with pytest.raises(acebench.UsageError, match="both the train split and the retests"):
        stream("data", retest=retest).load("train")


@pytest.mark.parametrize(("row", "cause"), [("d,x,1,y", "never change"), ("d,,1,", "is empty")])
def test_a_bad_retest_file_is_refused_and_not_taken_for_none(row, cause):
    with pytest.raises(acebench.UsageError, match=cause) as refusal:
        stream(save(*STREAM), retest=save(row, name="r.csv")).load("retest")
    assert not isinstance(refusal.value, acebench.MissingSplit)


def test_a_file_with_an_unused_period_gets_a_remedy_that_ends_the_warnings():
    path = save("a,x,early", "a,y,late", header="input,label,Phase")
    warned = caveats(Files(path=path))
    assert "different labels: 1. If the rules changed, use --set dataset.period=" in warned
    assert caveats(remedied(path, warned)) == ""
