import pytest

from acebench_datasets.scorers.choices import choice
from acebench_datasets.scorers.numbers import number
from acebench_datasets.scorers.text import exact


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
