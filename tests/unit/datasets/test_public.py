import itertools
from collections import Counter

import pytest

import acebench
from acebench.protocol.order import limited
from acebench_datasets.public import Banking77, Clinc, Game24, Symptoms
from acebench_datasets.public.game24 import solve


def sample(text, label="?"):
    return acebench.Sample(task=acebench.Task(id="0", input=text), label=label)


@pytest.mark.parametrize(
    ("dataset", "sizes"),
    [
        (Symptoms(), [200, 49, 212]),
        pytest.param(Banking77(), [9612, 385, 3080], marks=pytest.mark.slow),
        pytest.param(Game24(), [1162, 100, 100], marks=pytest.mark.slow),
    ],
    ids=["symptoms", "banking77", "game24"],
)
def test_splits_are_apart_and_every_label_is_right(dataset, sizes, public_data):
    splits = [dataset.load(split) for split in ("train", "dev", "test")]
    assert list(map(len, splits)) == sizes
    inputs = [{each.task.input for each in split} for split in splits]
    assert len(set().union(*inputs)) == sum(map(len, inputs))
    samples = [each for split in splits for each in split]
    assert len({each.task.instructions for each in samples}) == 1
    assert all(dataset.score(each, each.label) == 1 for each in samples)


@pytest.mark.parametrize(("dataset", "classes"), [(Symptoms(), 22), (Banking77(), 77)], ids=str)
def test_classes_are_listed_told_apart_and_spread_under_a_limit(dataset, classes, public_data):
    samples = dataset.load("test")
    by_label = {each.label: each for each in samples}
    assert samples[0].task.instructions.splitlines()[1].split(", ") == sorted(
        by_label, key=str.lower
    )
    assert len(by_label) == classes
    for label in list(by_label)[::7]:
        assert sum(dataset.score(each, label) for each in by_label.values()) == 1
    picked = Counter(each.label for each in limited(samples, 200))
    assert len(picked) >= 0.9 * classes
    assert max(picked.values()) <= 10


DOMAINS = ["banking", "credit_cards", "kitchen_and_dining", "home", "auto_and_commute", "travel"]
DOMAINS += ["utility", "work", "small_talk", "meta"]


def test_clinc_has_ten_domains_in_turn_which_its_instructions_do_not_tell(public_data):
    sizes = {"train": 14_995, "dev": 2_250, "retest": 750, "test": 4_500}
    splits = {split: Clinc().load(split) for split in sizes}
    assert {split: len(samples) for split, samples in splits.items()} == sizes
    samples = [sample for split in splits.values() for sample in split]
    assert len({sample.task.input for sample in samples}) == len(samples)
    assert {sample.period for sample in splits.pop("train")} == {None}
    for split in splits.values():
        assert [period for period, _ in itertools.groupby(s.period for s in split)] == DOMAINS
        intents = {(sample.period, sample.label) for sample in split}
        assert Counter(period for period, _ in intents) == dict.fromkeys(DOMAINS, 15)
    by_label = {sample.label: sample for sample in samples}
    [instructions] = {sample.task.instructions for sample in samples}
    assert instructions.splitlines()[1].split(", ") == sorted(by_label)
    for answer in ("no", "reminder", "reminder_update"):
        assert [label for label, s in by_label.items() if Clinc().score(s, answer)] == [answer]


def test_game24_is_tested_on_ranks_901_to_1000(public_data):
    puzzles = [each.task.input for each in Game24().load("test")]
    assert (len(puzzles), puzzles[0], puzzles[-1]) == (100, "4 5 6 10", "4 9 10 13")


@pytest.mark.parametrize("dataset", [Symptoms(), Banking77(), Game24()], ids=str)
def test_an_unknown_split_is_missing_and_has_no_files(dataset):
    with pytest.raises(acebench.MissingSplit, match="train, dev, test"):
        dataset.load("shifted")
    assert dataset.split_files("shifted") == []


@pytest.mark.parametrize(
    ("label", "answer", "score"),
    [
        ("card_arrival", "Card arrival.", 1),
        ("card_arrival", r"The intent is **card\_arrival**.", 1),
        ("card_arrival", "Not card_linking.\nAnswer: `card_arrival`", 1),
        ("card_not_working", "The intent is card_not_working.", 1),
        ("apple_pay_or_google_pay", "apple pay or google pay", 1),
        ("reverted_card_payment?", "reverted_card_payment", 1),
        ("reverted_card_payment?", "The answer is reverted_card_payment?", 1),
        ("chicken pox", "Chickenpox", 1),
        ("card_arrival", "card_arrival or card_linking", 0),
        ("card_arrival", "card_arrival, card_linking", 0),
        ("card_not_working", "virtual_card_not_working", 0),
        ("card_arrival", "", 0),
    ],
)
def test_one_class_must_be_given_however_its_words_are_joined(label, answer, score):
    assert Banking77().score(sample("?", label), answer) == score


RIGHT = [
    "(10 - 4) * 5 - 6",
    "(10−4)×5−6 = 24",
    "24 = 5(10 - 4) - 6",
    "(10 - 4) x 5 - 6 = 6 x 5 - 6 = 30 - 6 = 24.",
    "-6 + [10 - 4] · 5",
    "4 × 5 + (10 − 6)",
    r"$\boxed{\left(10 - 4\right) \times 5 - 6 = 24}$",
    r"So \[ 4 \cdot 5 + 10 - 6 = \boxed{24} \]",
    "Using 4, 5, 6 and 10, one way is **4*5+10-6 = 24** (which uses each once).",
    "4+5+6+10 = 25 fails.\n\nFinal answer: `4*5+10-6`",
    "Steps:\n- 10 - 6 = 4\n- 4 * 5 = 20\n- (4 * 5) + (10 - 6) = 24\nHope this helps!",
    "```\n4*5+10-6\n```",
]
WRONG = [
    "",
    "24",
    "4 * 6",
    "4 + 5 + 6 + 10 = 24",
    "4 * 6 * 5 / 5",
    "4 * 6 * 10 / 10 * 5 / 5",
    "4+5+6+10 or 4*5+10-6",
    "4+5+6+10 = 4*5+10-6",
    "4*5+10-6 might do.\nAnswer: 4+5+6+10",
    "(4*5+10-6",
    "4*5+10-6^1",
    r"\sqrt{4}*5+10-6",
    "sqrt(4*5+10-6)",
    "4.5+10-6",
    "4**5**6**10",
    "__import__('os').getcwd()",
    "(" * 900 + "4*5+10-6" + ")" * 900,
    "-" * 1900 + "4*5+10-6",
    "9" * 5000 + "+5+6+10",
]


@pytest.mark.parametrize("answer", [*RIGHT, *WRONG], ids=lambda answer: answer[:30])
def test_game24_takes_one_expression_of_the_four_numbers(answer):
    assert Game24().score(sample("4 5 6 10"), answer) == (answer in RIGHT)


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("8 ÷ (3 - 8 ÷ 3)", 1),  # 23.99999999999999 in floats
        (r"\dfrac{8}{3 - \frac83}", 1),
        (r"8 \div \left(3 - \frac{8}{3}\right)", 1),
        ("8 * 8 / (3 - 3)", 0),
    ],
)
def test_game24_divides_exactly(answer, score):
    assert Game24().score(sample("3 3 8 8"), answer) == score


def test_a_search_that_was_cut_off_is_no_answer():
    puzzle = sample("4 5 6 10")
    assert Game24().score_unfinished(puzzle, "Try 4+5+6+10.\nTry 4*5+10-6") == 0
    assert Game24().score_unfinished(puzzle, "The answer is 4*5+10-6. To check, we") == 1


def test_labels_are_always_the_same_solution():
    assert solve("4 5 6 10") == "(5 * 4) + (10 - 6)"
    assert solve("3 3 8 8") == "8 / (3 - (8 / 3))"
