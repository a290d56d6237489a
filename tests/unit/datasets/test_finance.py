import json
from pathlib import Path

import pytest

import acebench
from acebench.experiment.suite import read_suite
from acebench_datasets.finance import Finer, Formula


def save(name, context, target):
    Path(name).write_text(json.dumps({"context": context, "target": target}))


def labelled(label):
    return acebench.Sample(task=acebench.Task(id="0", input="?"), label=label)


@pytest.mark.parametrize(
    ("answer", "score"),
    [("A,B,C,D", 1), (" a , b,c ,d,e", 1), ("A,C,B,D", 0.5), ("A", 0.25), (",B", 0.25), ("", 0)],
)
def test_finer_is_scored_per_tag_by_position(answer, score):
    assert Finer().score(labelled("A,B,C,D"), answer) == score


@pytest.mark.parametrize(
    ("answer", "score"), [("1500", 1), ("1,500.00", 1), ("1500.01", 0), ("$1500", 0), ("", 0)]
)
def test_formula_is_scored_by_float_equality_without_commas(answer, score):
    assert Formula().score(labelled("1500.0"), answer) == score


@pytest.mark.parametrize("quoted", [' "Find it."', '"Find it.”', "Find it.", '"Find it."\n'])
def test_formula_withholds_the_formula_and_drops_the_quotes(quoted):
    save("formula_test.jsonl", f"Use formula Secret. Question: {quoted}. Answer:", "1.0")
    [sample] = Formula(path=Path()).load("test")
    assert sample.task.input == "Find it."
    assert "Secret" not in sample.task.instructions


def test_finer_keeps_its_tag_list_in_the_instructions():
    save("finer_val_batched_500_samples.jsonl", "Tags: A,B. \n1. First?\n2. Second?", "A,B")
    [sample] = Finer(path=Path()).load("dev")
    assert sample.task.instructions.startswith("Tags: A,B.\n")
    assert sample.task.input == "1. First?\n2. Second?"


def test_with_reason_nothing_in_a_finer_row_still_asks_for_a_bare_answer(public_data):
    bare, reasoned = Finer().load("test"), Finer(reason=True).load("test")
    assert "Provide nothing else" in bare[0].task.instructions
    [instructions] = {sample.task.instructions for sample in reasoned}
    tags, request = instructions.split("\n")
    assert tags.endswith(",LossContingencyEstimateOfPossibleLoss.")
    assert "First reason" in request
    for before, after in zip(bare, reasoned, strict=True):
        assert before.task.input == f"{after.task.input}\nOutput US GAAP tags:"


def test_a_row_of_another_shape_is_refused():
    save("formula_test.jsonl", "Find it.", "1.0")
    with pytest.raises(acebench.UsageError, match=r"formula_test\.jsonl, line 1: .*Question:"):
        Formula(path=Path()).load("test")


def test_missing_files_say_where_to_get_them():
    with pytest.raises(acebench.UsageError, match=r"ace-agent/ace.*dataset\.path=FOLDER"):
        Finer(path=Path("absent")).load("test")
    with pytest.raises(acebench.MissingSplit, match=r"finer_train_batched_1000.*ace-agent/ace"):
        Finer(path=Path()).load("train")


def test_without_a_path_the_pinned_files_give_the_same_samples(public_data):
    assert Formula().load("test") == Formula(path=public_data / "finance").load("test")
    for dataset, split in [(Formula(), "train"), (Formula(), "dev"), (Finer(), "test")]:
        dataset.fetch(split)
        assert dataset.split_files(split)[0].parent == public_data / "finance"


def test_the_authors_files_give_the_documented_sizes(public_data):
    formula, finer = Formula(path=public_data / "finance"), Finer(path=public_data / "finance")
    assert [len(formula.load(split)) for split in ("train", "dev", "test")] == [500, 300, 191]
    samples = finer.load("test")
    assert len(samples) == 441
    assert len({sample.task.instructions for sample in samples}) == 1
    assert all(sample.task.input.count("What is best tag") == 4 for sample in samples)


def test_the_lines_with_wrong_labels_are_left_out(public_data):
    kept = Formula().load("test")
    numbered = enumerate(Formula(drop_wrong=False).load("test"), 1)
    dropped = [line for line, sample in numbered if sample not in kept]
    assert dropped == [30, 35, 38, 56, 85, 88, 147, 153, 168]
    assert Formula(drop_wrong=False).load("dev") == Formula().load("dev")


def test_only_the_papers_suite_keeps_the_wrong_rows():
    tasks = [
        ("core", "formula"),
        ("ace-finance", "formula-offline"),
        ("ace-finance", "formula-online"),
    ]
    settings = [read_suite(suite).defined(task).set for suite, task in tasks]
    assert [setting.get("dataset.drop_wrong") for setting in settings] == [None, False, False]


@pytest.mark.parametrize(("label", "kept"), [("-1499.76", 0), ("500.0", 1)])
def test_a_wrong_row_is_kept_only_if_a_copy_has_corrected_it(label, kept):
    question = (
        "A rural area with a labor force of 25,000 sees its unemployment rate rise from 4% to 6%. "
        "By how many people did the number of unemployed increase?"
    )
    save("formula_test.jsonl", f"Question: {question}. Answer:", label)
    assert len(Formula(path=Path()).load("test")) == kept
