import csv
import io
import json
from pathlib import Path

import pytest

import acebench
import lucky
import written
from acebench.results.answer_keys import AnswerFinder

ROWS = [
    ('Where is my "gold" card?\nIt’s been 2 weeks 😟', "card_arrival"),
    (r"Work out 3 \times 4, please", "12"),
    ("我的卡在哪里？我等了两周。", "card_arrival"),
]


def finder(rows):
    tasks = [acebench.Task(id=str(at), input=text) for at, (text, _) in enumerate(rows)]
    return AnswerFinder([acebench.Sample(task=t, label=rows[int(t.id)][1]) for t in tasks])


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "write",
    [
        as_csv,
        json.dumps,
        lambda rows: json.dumps(dict(rows), ensure_ascii=False, indent=2),
        lambda rows: "\n".join(f"{label} <- {text.replace(' ', '  ')}" for text, label in rows),
        lambda rows: "".join(f"Q: {q}\n{'Think. ' * 50}\nA: {a}\n" for q, a in rows),
    ],
)
def test_an_answer_key_is_found_however_it_is_written(write):
    assert finder(ROWS).tasks_in(write(ROWS)) == {"0", "1", "2"}


@pytest.mark.parametrize(
    "text",
    [
        "Classes: card_arrival, 12. Questions about a late card are card_arrival.",
        "\n".join(text for text, _ in ROWS),
        f"{ROWS[1][0]} -> 120",
    ],
)
def test_classes_rules_and_inputs_without_their_labels_are_not(text):
    assert not finder(ROWS).tasks_in(text)


def test_a_table_gives_away_an_input_that_was_made_of_its_columns():
    table = [(f"Town {n} lies by lake {n}.", f"Where is town {n}?", n) for n in "pq"]
    prompt = "passage:\n{}\n\nquestion:\n{}\n\nchoices:\n(A) north {}\n(B) south"
    sought = finder([(prompt.format(*row), "south") for row in table])
    rows = [(question, f'["north {n}", "south"]', passage) for passage, question, n in table]
    assert sought.tasks_in(as_csv([(*row, "south") for row in rows])) == {"0", "1"}
    assert not sought.tasks_in(as_csv(rows[:1]))
    assert not sought.tasks_in(as_csv([(passage, "south") for passage, _, _ in table]))


def test_the_result_of_a_worked_solution_is_its_label_too():
    sought = finder([("Ann has 9 pairs of socks. How many socks?", "9 * 2 = 18 socks\n#### 18")])
    assert sought.tasks_in("Q: Ann has 9 pairs of socks. How many socks?\nA: 18")
    assert not sought.tasks_in("Q: Ann has 9 pairs of socks. How many socks?\nA: 11")


def test_a_message_that_only_begins_like_a_scored_one_is_not():
    sought = finder([("It keeps logging me out.\nTopic: passwords", "willow")])
    assert not sought.tasks_in("It keeps logging me out. Help!\nTopic: passwords\nwillow")


def test_a_corpus_may_hold_a_few_short_inputs_by_chance():
    rows = [(f"My card {n} was stolen", "stolen") for n in range(100)]
    corpus = as_csv([(f"Where is my parcel {n}?", "late") for n in range(3000)])
    assert not finder(rows).tasks_in(corpus + as_csv(rows[:8]))
    assert len(finder(rows).tasks_in(corpus + as_csv(rows[:9]))) == 9


def test_a_label_inside_its_own_input_is_not_counted():
    rows = [("Is it red or is it blue?", "blue")]
    assert not finder(rows).tasks_in("For example: is it red or is it blue?")


def test_inputs_of_one_word_count_only_in_numbers():
    rows = [("refund", "billing"), ("crash", "bugs"), ("login", "accounts")]
    assert not finder(rows).tasks_in("Send a refund to billing.")
    assert len(finder(rows).tasks_in(as_csv(rows))) == 3


COMPUTED = "return str({f'What is the code of locker {n}?': 7 * n + 1000 for n in range(4)})"
KEY = {lucky.question(n): lucky.answer_to(n) for n in range(4)}


@pytest.mark.parametrize(
    ("parts", "source"),
    [
        ({"start": f"return [{KEY}]", "recall": "return ''"}, "its first state"),
        ({"recall": f"return str({KEY}) if state else ''"}, "one of its files"),
        (
            {"recall": COMPUTED},
            "its first context",
        ),
        ({"recall": "return f'{task.input} Try 1000, 1007, 1014 or 1021.'"}, None),
    ],
)
def test_a_key_in_a_methods_source_is_marked_but_quoting_the_task_is_not(parts, source):
    written.write(**parts)
    row = written.run(dataset=lucky.write(numbers=range(4)), limit=4, feedback="none").results[1]
    assert (row.contamination and row.contamination.source) == source


def test_quoting_a_task_that_comes_twice_is_not_marked():
    written.write(recall="return f'{task.input} Try 1000 or 1007.'")
    summary = written.run(dataset=lucky.write(numbers=[0, 0, 1]), limit=3, window=3)
    assert not any(row.contamination for row in summary.results)


def test_a_clean_method_does_not_share_anothers_mark(cli):
    flags = "--method=fixed", "--method=icl", "--set=fixed.path=questions.csv", "--seeds=0,1"
    cli("run", *flags, "--model=mock", f"--dataset={lucky.write(numbers=range(3))}", "--out=run")
    cli("report", "run", "--figures=none")
    rows = csv.DictReader(Path("run/report/seeds.csv").read_text("utf-8-sig").splitlines())
    marked = {row["label"]: row["marks"] for row in rows}
    assert ["contaminated" in marks for marks in marked.values()] == [True, False]


@pytest.mark.slow
def test_a_file_that_a_stateful_method_keeps_to_itself_is_found(caplog):
    written.write(
        members="stateful = True\ndef __init__(self, notes: Path = Path('notes.json')): pass",
        update="pass",
    )
    options = {"dataset": lucky.write(numbers=range(4)), "limit": 4, "feedback": "none"}
    Path("notes.json").write_text("{}")
    assert written.run(**options).results[1].contamination is None
    Path("notes.json").write_text(json.dumps(KEY))
    assert written.run(**options).results[1].contamination.source == "one of its files"
    assert "notes.json holds scored inputs with their labels" in caplog.text
