import pytest

import acebench
from acebench_datasets.scorers import SCORERS
from acebench_datasets.scorers.choices import choice
from acebench_datasets.scorers.numbers import number
from acebench_datasets.scorers.text import exact, same_set


@pytest.mark.parametrize(
    "answer", ["Café au lait", " CAFÉ  au\nlait. ", "**cafe\u0301 au lait**", '"Café au lait."']
)
def test_exact_ignores_presentation(answer):
    assert exact(answer, "café au lait")


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("7", "007"),
        ("1.1", "1.10"),
        ("A", "A*"),
        ("", "."),
        ("cafe", "café"),
        ("not spam", "spam"),
        ("spam or ham", "spam"),
    ],
)
def test_exact_keeps_different_text_apart(answer, label):
    assert not exact(answer, label)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("73", "073"),
        ("1.1", "1.10"),
        ("$1,234.50", "1234.5"),
        ("1 234 567", "1,234,567"),
        ("−$5", "-5"),
        ("１２", "12"),
        ("答案是42个", "42"),
        ("1.5e3", "1500"),
        ("12 m^2", "12"),
        ("15", "15%"),
        (r"-\frac{1}{4}", "-0.25"),
        (r"2\frac{1}{2}", "2.5"),
        (r"90^\circ", "90"),
        ("x = 3 + 4 = 7.", "7"),
        ("Take 3 and 4.\nSo she has **7** eggs.", "7"),
        ("**Answer:**\n7\nI checked it 2 times.", "7"),
        ("First \\boxed{6}, no: $\\boxed{7}$, in 2 steps", "7"),
        ("18", "She sells 16 - 7 = 9 eggs at $2.\n#### 18"),
        ("No solution.", "no solution"),
    ],
)
def test_number_compares_values(answer, label):
    assert number(answer, label)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("", "0"),
        ("3 or 4", "4"),
        ("3-4", "3"),
        ("–5", "5"),
        ("0.333", "1/3"),
        ("1/0", "1"),
        (r"\frac{1}{2}", "2"),
        (r"\sqrt{2}", "2"),
        (r"2\pi", "2"),
        ("2^{2}", "2"),
        ("2+2", "4"),
        ("9007199254740993", "9007199254740992"),
        ("1e999999999", "1"),
        pytest.param("9" * 5000, "9", id="thousands of digits"),
        ("81", "080 or 081"),
    ],
)
def test_number_refuses_hedges_expressions_and_near_misses(answer, label):
    assert not number(answer, label)


@pytest.mark.parametrize(
    "answer",
    [
        "B",
        "(b)",
        "**B.**",
        "B) A red one",
        "Option B",
        "The answer is B because (A) is too small.",
        r"\boxed{\text{(B)}}",
        "(A) is too small.\nThe answer is (B) 12 volts.",
        "I would pick (B), as P(A) is zero.",
    ],
)
def test_choice_finds_the_letter(answer):
    assert choice(answer, "(B)")
    assert not choice(answer, "A")


@pytest.mark.parametrize(
    "answer",
    ["", "A or B", "(A) or (B)", "A, B", "Either (A) or (B).", "A wire melts", "I am lost"],
)
def test_choice_credits_no_hedge_and_no_ordinary_word(answer):
    assert not any(choice(answer, label) for label in "ABI")


@pytest.mark.parametrize(
    "reply",
    [
        "She makes $18 from the 9 eggs.",
        "From 5 hens she makes **18** dollars.",
        "The answer is 18 dollars for 5 hens.",
        "The answer is 18 (6 × 3).",
        "The total is 18, since 18 = 6 + 12.",
        "The pens are 12 and the pads are 6, so it's 18.",
        "It is 18.\n\nCheck: 18 + 6 = 24\n\nLet me know if you have 2 more!",
        "**18**\n\nSix trays of 4 make 24, from which we take 6.",
        "There are 18.\n\nBreakdown:\n- Cows: 3 × 4 = 12\n- Hens: 3 × 2 = 6",
        "The answer is 12. Wait, that's wrong. It comes to 18.",
        "The answer is not 12 but 18.",
        "If the answer is 12, we have too few. So it is 18.",
        r"\boxed{18}. The answer is consistent with the 2 rules.",
        "18 hours, or 1080 minutes",
        '{"working": "9 times 2", "answer": 18}',
        "Omar is eighteen.",
        r"1.8 \times 10^1",
    ],
)
def test_number_finds_the_final_answer_among_other_numbers(reply):
    question = "She sells 9 eggs."
    assert number(reply, "18", question)
    assert not any(number(reply, label, question) for label in ("2", "6", "9", "12", "24"))


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{2i}",
        r"\boxed{x > 2}",
        r"\boxed{2!}",
        r"\boxed{\frac{x}{2}}",
        r"\boxed{3} or \boxed{2}",
        r"\boxed{2}, or maybe 3.",
        "The answer is 2 or 3.",
        "The answer is 3, or the answer is 2.",
        "It could be 3. It could also be 2.",
        "x = 3 or x = 2",
        "Between 2 and 3.",
        "The answer is not 2.",
        "The answer is more than 2.",
        "The answer is 2. Wait, that's wrong.",
        "1 + 1 = 2. I cannot finish this.",
        "The answer is 2 and a half.",
        "The answer is 2 million.",
        "The answer is negative 2.",
        "The answer is at least 2.",
        "The answer is 2 dozen.",
        "forty two",
        "ſix",
        "(2, 3)",
        "2:30",
    ],
)
def test_number_credits_nothing_that_merely_contains_the_label(reply):
    assert not number(reply, "2")


def test_a_number_may_be_restated_or_counted_in_the_questions_unit():
    assert all(number("x = 1/3, or about 0.33", label) for label in ("1/3", "0.33"))
    assert number("2 million", "2000000")
    assert number("2 million", "2", "How many, in millions?")


@pytest.mark.parametrize(
    "reply",
    [
        "plum",
        "The fruit is the plum.",
        "Answer - B",
        "The answer is: b. plum",
        "The answer is B, not A.",
        "The answer is B, I think.",
        "B. plum\n\nA leek (A) is a vegetable.",
        "(B) is correct. (A) would be a vegetable.",
        "A) is a vegetable\nB) is a fruit\nSo **B** is the one.",
        "(A) is wrong, so I choose (B).",
    ],
)
def test_choice_reads_an_options_text_and_passes_over_those_that_are_ruled_out(reply):
    question = "A fruit?\n(A) leek\n(B) plum"
    assert [choice(reply, label, question) for label in "AB"] == [False, True]


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("It is billing.", True),
        ("Category: **Billing**", True),
        ('```json\n{"desk": "billing", "confidence": 0.9}\n```', True),
        ("billing\n\nThe customer was charged twice.", True),
        ("The answer is billing, because of the charge.\n\nHope this helps!", True),
        ("billing\ntechnical", False),
        ("billing\nOn reflection, the desk is technical.", False),
        ("I don't think it is billing.", False),
        ("It is technical or it is billing.", False),
        ("The answer is billing. Or maybe technical.", False),
        ("Technical. Although some think it is billing.", False),
        ("It is billing_address.", False),
    ],
)
def test_exact_reads_the_stated_answer(reply, right):
    assert exact(reply, "billing") == right


@pytest.mark.parametrize(
    ("reply", "right"),
    [("Yes, it melts.", True), ("True", True), ("Yes or no.", False), ("Yes... or no", False)],
)
def test_exact_reads_yes_and_no(reply, right):
    assert (exact(reply, "yes"), exact(reply, "no")) == (right, False)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("lost card and Order", True),
        ('["order", "lost card"]', True),
        ("These apply:\n- **order**\n- **lost card**\n\nHope this helps!", True),
        ("It asks for two things.\nAnswer: order; lost card", True),
        ("order", False),
        ("order or lost card", False),
        ("order, lost card, refund", False),
        ("refund\norder\nlost card", False),
        ("order, not lost card", False),
    ],
)
def test_a_set_needs_all_its_labels_and_no_other(reply, right):
    assert same_set(reply, ["lost card", "order"]) == right


@pytest.mark.parametrize(
    ("answer", "score"),
    [("12", 0), (r"\boxed{12}. Let me check that by", 1), ("Then 3 x 4 = 12", 0), ("12. Next", 0)],
)
def test_an_unfinished_reply_counts_only_for_an_answer_that_it_had_given(answer, score):
    sample = acebench.Sample(task=acebench.Task(id="0", input=""), label="12")
    assert SCORERS["number"]().score_unfinished(sample, answer) == score


@pytest.mark.parametrize("name", [name for name in SCORERS if name not in ("tests", "judge")])
def test_huge_numbers_and_deep_nesting_are_wrong_and_are_not_worked_out(name):
    sample = acebench.Sample(task=acebench.Task(id="0", input=""), label="9")
    formulas = ["9^{9^9}", "9^9^9^9", "(9!)!", r"\binom{9^9}{9^8}", "(" * 400 + "8" + ")" * 400]
    replies = [*(rf"\boxed{{{each}}}" for each in formulas), "{" * 100_000, r"\boxed{" * 10_000]
    assert not any(SCORERS[name]().score(sample, reply) for reply in replies)
