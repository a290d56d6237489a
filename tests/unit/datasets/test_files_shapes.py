"""The usual shapes of public datasets, and what is said where a file can be read in two ways."""

import gzip
import json
from pathlib import Path

import pytest

import acebench
from acebench_datasets.files import Files
from acebench_datasets.shared import table
from tables import caveats, grades, jsonl, pairs, remedied

FRUIT = {"question": "A fruit?"}
OPTIONS = "(A) leek\n(B) plum"
LETTERED = [{"label": "A", "text": "leek"}, {"label": "B", "text": "plum"}]


def said(role, text):
    return {"role": role, "content": text}


@pytest.mark.parametrize(
    "row",
    [
        FRUIT | {"choices": {"text": ["leek", "plum"], "label": ["1", "2"]}, "answerKey": "2"},
        {"question": {"stem": "A fruit?", "choices": LETTERED}, "answerKey": "B"},
        FRUIT | {"options": {"A": "leek", "B": "plum"}, "answer": "plum", "answer_idx": "B"},
        FRUIT | {"options": ["A)A)leek", "B)B)plum"], "rationale": "It is B.", "correct": "B"},
        FRUIT | {"options": "['leek' 'plum']", "answer": "(b)"},
        FRUIT | {"choices": '["leek", "plum"]', "answer": "B) plum"},
        FRUIT | {"A": "leek", "B": "plum", "C": "", "answer": "B"},
        FRUIT | {"option1": "leek", "option2": "plum", "answer": "2"},
        FRUIT | {"answerA": "leek", "answerB": "plum", "label": 2},
        FRUIT | {"answer0": "leek", "answer1": "plum", "answer2": "", "label": "B"},
        FRUIT | {"mc_answer1": "leek", "mc_answer2": "plum", "correct_answer_num": "2"},
        FRUIT | {"answers": ["leek", "plum"], "label": 2},
        {"ctx": "A fruit?", "ctx_a": "A", "endings": ["leek", "plum"], "label": "B"},
    ],
)
def test_options_are_lettered_however_they_are_stored(row):
    dataset = Files(path=jsonl(row))
    [(text, label)] = pairs(dataset)
    assert "\nA fruit?\n" in text and text.endswith(f":\n{OPTIONS}")
    assert (label, caveats(dataset)) == ("B", "")


def test_options_that_are_numbers_are_not_taken_for_places():
    rows = [{"question": f"Q{n}", "choices": ["1", "7", "0"], "answer": n} for n in range(3)]
    assert [label for _, label in pairs(Files(path=jsonl(*rows)))] == ["A", "B", "C"]


def test_places_with_no_sign_of_their_base_are_warned_of():
    path = jsonl(FRUIT | {"choices": ["leek", "plum", "kale"], "answer": 2})
    assert pairs(Files(path=path))[0][1] == "C"
    mended = remedied(path, caveats(Files(path=path)))
    assert (pairs(mended)[0][1], caveats(mended)) == ("B", "")


def test_under_exact_an_option_is_right_by_its_text_or_its_letter():
    path = jsonl(FRUIT | {"choices": ["plum", "leek"], "answer": 0})
    assert grades(Files(path=path, scorer="exact"), "plum", "A", "0", "leek") == [1, 1, 0, 0]


@pytest.mark.parametrize(("question", "answer"), [("Add them.", "59"), ("Take b from a.", "1")])
def test_operands_in_columns_a_and_b_are_not_options(question, answer):
    path = jsonl({"question": question, "a": 30, "b": 29, "answer": answer})
    assert pairs(Files(path=path)) == [(f"question:\n{question}\n\na:\n30\n\nb:\n29", answer)]


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"question": "Q", "passage": "P", "answer": "x"}, ["passage", "question"]),
        ({"hypothesis": "H", "premise": "P", "gold_label": "x"}, ["premise", "hypothesis"]),
        ({"sentence1": "P", "sentence2": "H", "label": "x"}, ["sentence1", "sentence2"]),
        ({"Body": "P", "Question": "Q", "Equation": "3-1", "Answer": "x"}, ["body", "question"]),
        (
            {"input": "P", "instruction": "Q", "output": "x", "text": "Q P x</s>"},
            ["instruction", "input"],
        ),
    ],
)
def test_the_parts_of_a_question_are_joined_and_no_giveaway_is(row, columns):
    dataset, cells = Files(path=jsonl(row)), {key.lower(): text for key, text in row.items()}
    assert pairs(dataset) == [("\n\n".join(f"{name}:\n{cells[name]}" for name in columns), "x")]
    assert caveats(dataset) == ""


@pytest.mark.parametrize(
    ("extra", "options"),
    [
        ({"table": "a | 1"}, {}),
        ({"preamble": "Ann has three cats and no dogs at all."}, {}),
        ({"word": "many"}, {}),
        ({"passage": "Ann has cats."}, {"input": "question"}),
    ],
)
def test_a_column_that_may_be_part_of_the_question_is_not_dropped_in_silence(extra, options):
    path = jsonl({"question": "How many?", "answer": "3", "id": "q1"} | extra)
    [(name, text)] = extra.items()
    warning = caveats(Files(path=path, **options))
    assert f"may be part of the question: {name}." in warning
    mended = remedied(path, warning)
    assert text in pairs(mended)[0][0] and caveats(mended) == ""


def test_a_question_that_lacks_its_background_is_counted():
    rows = ({"context": text, "question": "Who?", "answer": "Ann"} for text in ("Ann rows.", None))
    assert "asked with no context, since it is empty: 1." in caveats(Files(path=jsonl(*rows)))


def test_a_solution_is_sent_only_when_it_is_named_and_then_with_a_warning():
    path = jsonl({"problem": "Q", "solution": "Add one and two to get three.", "answer": "3"})
    assert (pairs(Files(path=path)), caveats(Files(path=path))) == ([("Q", "3")], "")
    assert "give the answer away" in caveats(Files(path=path, input="problem,solution"))


def test_training_text_that_holds_the_answer_is_left_out_and_a_passage_is_not():
    path = jsonl({"question": "A fruit?", "answer": "plum", "prompt": "[Q] A fruit? [A] plum </s>"})
    assert pairs(Files(path=path)) == [("A fruit?", "plum")]
    assert "[Q]" in pairs(remedied(path, caveats(Files(path=path))))[0][0]
    path = jsonl({"text": "Two goats.", "query": "goats", "label": "yes"})
    assert pairs(Files(path=path)) == [("text:\nTwo goats.\n\nquery:\ngoats", "yes")]


@pytest.mark.parametrize(
    "value",
    [
        {"task_prefix": "Rhyme.", "examples": [{"input": "cat", "target": "hat"}]},
        {"Definition": ["Rhyme."], "Instances": [{"input": "cat", "output": ["hat"]}]},
        [{"system": "Rhyme.", "input": "cat", "target": "hat"}],
    ],
)
def test_a_files_own_instructions_are_sent(value):
    Path("a.json").write_text(json.dumps(value))
    [sample] = Files(path="a.json").load("test")
    assert (sample.task.input, sample.task.instructions[:8]) == ("cat", "Rhyme.\n\n")


def test_a_label_column_that_has_a_rival_is_named_with_it():
    path = jsonl({"ticket": "Q", "category": "desk", "solution": "Restart it."})
    assert pairs(Files(path=path)) == [("Q", "desk")]
    assert pairs(remedied(path, caveats(Files(path=path)))) == [("Q", "Restart it.")]


def test_only_a_worked_solution_is_cut_to_its_end():
    query = "SELECT name FROM singer WHERE age = 20"
    assert pairs(Files(path=labelled(query))) == [("Q0", query)]
    assert pairs(Files(path=labelled("1 + 1\n#### 2"), scorer="exact")) == [("Q0", "1 + 1\n#### 2")]


def test_two_wordings_of_a_question_can_be_joined():
    path = jsonl({"question": "Q", "prompt": "P", "answer": "x"})
    with pytest.raises(acebench.UsageError, match="could be 'question' or 'prompt'") as refusal:
        Files(path=path).load("test")
    assert pairs(remedied(path, refusal.value, 1)) == [("question:\nQ\n\nprompt:\nP", "x")]


@pytest.mark.parametrize(
    "label",
    [
        {"answers": {"text": ["NYC", "New York", "NYC"], "answer_start": [0, 4, 0]}},
        {"answers": [{"text": "NYC", "answer_start": 0}, {"text": "New York", "answer_start": 4}]},
        {"answer": {"value": "NYC", "aliases": ["New York"]}},
        {"answer": "NYC", "aliases": ["New York"]},
        {"answers": "['NYC', 'New York']", "category": "places"},
    ],
)
def test_any_alias_is_right_and_only_the_first_is_the_label(label):
    dataset = Files(path=jsonl({"question": "Where?"} | label))
    assert pairs(dataset) == [("Where?", "NYC")]
    assert grades(dataset, "nyc", "New York", "York") == [1, 1, 0]


def test_a_list_that_may_be_a_set_or_aliases_is_refused_with_both_remedies():
    path = jsonl({"input": "Q", "label": ["oak", "elm, English"]})
    with pytest.raises(acebench.UsageError, match="several values") as refusal:
        Files(path=path).load("test")
    assert grades(remedied(path, refusal.value, 0), "elm, English; oak", "oak") == [1, 0]
    assert grades(remedied(path, refusal.value, 1), "elm, English; oak", "oak") == [0, 1]


def test_a_list_of_answers_is_taken_for_aliases_with_a_warning():
    path = jsonl({"input": "Q", "answer": "['oak', 'elm']"})
    assert grades(Files(path=path), "elm", "oak, elm") == [1, 0]
    assert grades(remedied(path, caveats(Files(path=path))), "elm", "oak, elm") == [0, 1]


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        ({"labels": "joy, love"}, "love, joy", "joy"),
        ({"choices": ["x", "y", "z"], "answer": "AC"}, "CA", "A"),
        ({"tags": ["O", "PER", "O"]}, "O PER O", "PER O O"),
    ],
)
def test_several_labels_are_a_set_unless_they_repeat(row, right, wrong):
    assert grades(Files(path=jsonl({"input": "Q"} | row)), right, wrong) == [1, 0]


def test_questions_with_no_answer_are_skipped_and_counted():
    rows = ({"question": "Q", "answers": {"text": texts}} for texts in ([], ["x"]))
    dataset = Files(path=jsonl(*rows))
    assert pairs(dataset) == [("Q", "x")] and "unlabelled: 1." in caveats(dataset)


def test_a_quantity_can_be_scored_by_its_number():
    path = labelled("3 goats", "12 pens")
    assert grades(remedied(path, caveats(Files(path=path))), "3", "4 goats") == [1, 0]


def test_sets_may_be_empty_and_their_classes_are_listed_one_by_one():
    path = jsonl({"text": "a", "tags": ["oak", "elm"]}, {"text": "b", "tags": []})
    dataset = Files(path=path, classes=True)
    assert dataset.load("test")[0].task.instructions.endswith(":\nelm\nnone\noak")
    assert grades(dataset, "None.", "oak", row=1) == [1, 0]


def test_a_label_that_is_an_object_is_json_unless_a_field_is_named():
    path = jsonl({"input": "Q", "answer": {"city": "Oslo"}})
    assert grades(Files(path=path), '{"city":"Oslo"}', "Oslo") == [1, 0]
    assert pairs(remedied(path, caveats(Files(path=path)))) == [("Q", "Oslo")]


@pytest.mark.parametrize(
    "labels", [[{"value": 3, "unit": "kg"}], [[{"name": "Ann"}], [{"name": "Bo"}], []], ["[1, 2]"]]
)
def test_json_labels_are_kept_whole_whether_or_not_the_scorer_is_named(labels):
    path = labelled(*labels)
    texts = [label if isinstance(label, str) else json.dumps(label) for label in labels]
    assert [label for _, label in pairs(Files(path=path))] == texts
    assert Files(path=path).load("test") == Files(path=path, scorer="json").load("test")


def test_a_conversation_is_sent_as_a_transcript_without_its_last_reply():
    turns = [("human", "Hi"), ("gpt", "Hello"), ("human", "A colour?"), ("gpt", "red")]
    row = {"conversations": [{"from": a, "value": b} for a, b in turns], "category": "chat"}
    transcript = "user:\nHi\n\nassistant:\nHello\n\nuser:\nA colour?"
    assert pairs(Files(path=jsonl(row))) == [(transcript, "red")]
    assert pairs(Files(path=jsonl(row | {"answer": "blue"}))) == [(transcript, "blue")]
    judged = f"{transcript}\n\nassistant:\nred"
    assert pairs(Files(path=jsonl(row | {"label": "safe"}))) == [(judged, "safe")]


def test_system_messages_that_differ_stay_with_their_questions():
    rows = [
        {"messages": [said("system", rule), said("user", "Q"), said("assistant", "x")]}
        for rule in ("Be brief.", "Be kind.")
    ]
    assert pairs(Files(path=jsonl(*rows))) == [("Be brief.\n\nQ", "x"), ("Be kind.\n\nQ", "x")]


def test_a_message_with_an_image_is_refused():
    image = [{"type": "text", "text": "This?"}, {"type": "image_url", "image_url": {}}]
    with pytest.raises(acebench.UsageError, match=r"line 1: .*image"):
        Files(path=jsonl({"input": [said("user", image)], "ideal": "x"})).load("test")


@pytest.mark.parametrize(
    "value",
    [
        {"q7": {"input": "a", "label": "x"}, "q9": {"input": "b", "label": "y"}},
        {"input": ["a", "b"], "label": ["x", "y"]},
        {"input": {"0": "a", "1": "b"}, "label": {"0": "x", "1": "y"}},
    ],
)
def test_one_object_may_hold_the_rows_by_id_or_by_column(value):
    Path("a.json").write_text(json.dumps(value))
    assert pairs(Files(path="a.json")) == [("a", "x"), ("b", "y")]


def test_gzip_is_read_within_the_limit_and_a_broken_one_is_named(monkeypatch):
    Path("data").mkdir()
    packed = gzip.compress(b"input,label\n" + b"a" * 5_000 + b",x")
    Path("data/test.csv.gz").write_bytes(packed)
    assert pairs(Files(path="data")) == [("a" * 5_000, "x")]
    assert Files(path="data").split_files("test") == [Path("data/test.csv.gz")]
    Path("cut.csv.gz").write_bytes(packed[:-9])
    with pytest.raises(acebench.UsageError, match="not a whole gzip file"):
        Files(path="cut.csv.gz").load("test")
    monkeypatch.setattr(table, "MAX_FILE_BYTES", 1_000)
    with pytest.raises(acebench.UsageError, match="larger than 1,000 bytes"):
        Files(path="data").load("test")


def test_a_clone_keeps_its_splits_under_data_or_a_folder_a_configuration():
    jsonl({"input": "a", "label": "x"}, name="one/data/test-00000-of-00001.jsonl")
    assert pairs(Files(path="one")) == [("a", "x")]
    for name in ("test/law.jsonl", "test/art.jsonl", "dev/law.jsonl"):
        jsonl({"input": name, "label": "x"}, name=f"three/{name}")
    assert [text for text, _ in pairs(Files(path="three"))] == ["test/art.jsonl", "test/law.jsonl"]
    for config in ("main", "socratic"):
        jsonl({"input": config, "label": "x"}, name=f"two/{config}/test.jsonl")
    with pytest.raises(acebench.UsageError, match="main, socratic") as refusal:
        Files(path="two").load("test")
    assert pairs(remedied("two", refusal.value)) == [("main", "x")]


def labelled(*labels, name="a.jsonl"):
    return jsonl(*({"input": f"Q{n}", "label": x} for n, x in enumerate(labels)), name=name)


@pytest.mark.parametrize(
    ("labels", "scorer"),
    [
        (["3", "-2.5", "1,250", "3/4", "15%"], "number"),
        (["33", "073", "480"], "number"),
        (["She adds 3 and 4 to get 7. The answer is 7."], "number"),
        (["Each box has four pens, so 3 * 4 = 12 pens."], "number"),
        (["1 + 2\n#### 3\nThe answer is: 3"], "number"),
        (["3 (goats)"], "number"),
        (["3", r"\frac{1}{2}\pi", r"\text{east}"], "math"),
        (["2x+3", "x^2"], "math"),
        (["3", "4", "5", "Tuesday"], "math"),
        (["1969", "Paris", "Mercury"], "exact"),
        (["2024-01-05", "2023-11-30"], "exact"),
        (["3, 1, 2", "2, 1, 3"], "exact"),
        ([r"C:\temp", r"D:\work"], "exact"),
        ([True, False], "exact"),
        (["Co", "CO", "Ni"], "verbatim"),
        (["'ab'", "[1, 2]", "3"], "verbatim"),
        (["Oak", "oak", "oak", "elm"], "exact"),
        (["Yes", "yes", "No"], "exact"),
        (["14 m", "3 kg"], "number"),
    ],
)
def test_the_scorer_is_chosen_from_the_labels(labels, scorer):
    assert Files(path=labelled(*labels)).chosen_options() == {"scorer": scorer}


def test_one_scorer_serves_every_split():
    labelled("1", "2", name="data/train.jsonl")
    labelled("1", r"\pi", name="data/test.jsonl")
    [instructions] = {Files(path="data").load(x)[0].task.instructions for x in ("train", "test")}
    assert "LaTeX" in instructions


def test_codes_keep_their_zeros_unless_they_are_said_to_be_numbers():
    path = labelled("007", "120")
    assert grades(Files(path=path), "007", "7") == [1, 0]
    assert grades(remedied(path, caveats(Files(path=path))), "007", "7") == [1, 1]


def test_commas_in_a_semicolon_file_are_not_guessed_at():
    Path("a.csv").write_text("input;label\na;1,250\nb;4")
    warning = caveats(Files(path="a.csv"))
    assert grades(Files(path="a.csv"), "1.25", "1250") == [0, 0]
    assert grades(remedied("a.csv", warning, 0), "1.25", "1250") == [1, 0]
    assert grades(remedied("a.csv", warning, 1), "1.25", "1250") == [0, 1]


@pytest.mark.parametrize("label", ["2.500", "2.500 kg"])
def test_points_in_a_semicolon_file_are_not_guessed_at(label):
    Path("a.csv").write_text(f"input;label\na;{label}\nb;4")
    warning = caveats(Files(path="a.csv"))
    assert grades(Files(path="a.csv"), "2.5", "2500") == [0, 0]
    assert grades(remedied("a.csv", warning, 0), "2.5", "2500") == [0, 1]
    assert grades(remedied("a.csv", warning, 1), "2.5", "2500") == [1, 0]
    for scorer in ("number", "math"):
        with pytest.raises(acebench.UsageError, match=r"line 2: .*is ambiguous"):
            Files(path="a.csv", scorer=scorer).load("test")


@pytest.mark.parametrize(
    ("labels", "right", "wrong"),
    [
        (["Verdict: guilty.", "Verdict: innocent."], ["guilty", "Verdict: guilty"], "innocent"),
        (["[金额]8500元<eoa>", "[金额]20元<eoa>"], ["8500元", "[金额]8500元<eoa>"], "20元"),
        (["New York", "New Delhi"], ["New York"], "York"),
        (["-3", "-4"], ["-3"], "3"),
    ],
)
def test_what_all_labels_share_is_optional_unless_it_may_be_an_accident(labels, right, wrong):
    assert grades(Files(path=labelled(*labels)), wrong, *right) == [0] + [1] * len(right)


def test_a_rare_comma_is_a_list_unless_it_is_said_to_be_a_decimal_mark():
    path = labelled("3,5", "1", "2")
    assert grades(Files(path=path), "5, 3", "3.5") == [1, 0]
    assert grades(remedied(path, caveats(Files(path=path))), "5, 3", "3.5") == [0, 1]


@pytest.mark.parametrize(
    ("scorer", "labels", "remedy", "answer"),
    [
        ("number", ["3,5", "1"], 0, "3.5"),
        ("number", ["3,5", "1"], 1, "5, 3"),
        ("number", ["(2.50)", "1"], 0, "(2.50)"),
        ("number", [r"\sqrt4"], 0, "2"),
        ("number", ["spam"], 1, "Spam."),
        ("choice", ["spam"], 0, "Spam."),
    ],
)
def test_labels_that_the_named_scorer_cannot_read_have_remedies(scorer, labels, remedy, answer):
    path = labelled(*labels)
    with pytest.raises(acebench.UsageError) as refusal:
        Files(path=path, scorer=scorer).load("test")
    assert grades(remedied(path, refusal.value, remedy, scorer=scorer), answer) == [1]


def test_letters_without_options_are_warned_of_and_any_list_can_be_named_as_them():
    path = jsonl(FRUIT | {"picks": ["leek", "plum"], "answer": "B"})
    assert "shows no options" in caveats(Files(path=path))
    dataset = Files(path=path, input="question,picks")
    assert pairs(dataset)[0][0].endswith(OPTIONS) and caveats(dataset) == ""


def test_a_label_of_minus_one_is_skipped_where_it_can_only_mean_none():
    rows = [{"premise": "P", "hypothesis": f"H{n}", "label": n} for n in (-1, 0, 1)]
    dataset = Files(path=jsonl(*rows))
    assert [label for _, label in pairs(dataset)] == ["0", "1"]
    assert "marked unlabelled: 1." in caveats(dataset)
    assert len(pairs(Files(path=labelled(-1, 1)))) == 2
    assert "may mean unlabelled: 1." in caveats(Files(path=labelled(-1, *[0, 1] * 10)))


def test_hidden_columns_reach_the_sample_and_never_the_prompt():
    path = jsonl({"question": "Q", "context": "secret", "limits": [1, 2.5], "answer": "x"})
    [sample] = Files(path=path, hidden="context,limits").load("test")
    assert (sample.task.input, sample.hidden) == ("Q", {"context": "secret", "limits": [1, 2.5]})
    with pytest.raises(acebench.UsageError, match="both the hidden data and part of the input"):
        Files(path=path, hidden="context", input="context,question").load("test")
    with pytest.raises(acebench.UsageError, match="no such column"):
        Files(path=path, hidden="tests").load("test")


@pytest.mark.parametrize(
    ("labels", "options", "is_suggested"),
    [
        ("ash oak ash oak", {}, True),
        ("ash oak elm fir", {}, False),
        ("1 2 1 2", {}, False),
        ("ash oak ash oak", {"classes": True}, False),
        ("ash oak ash oak", {"instructions": "Say ash or oak."}, False),
    ],
)
def test_listing_the_classes_is_suggested_where_few_labels_repeat(labels, options, is_suggested):
    path = jsonl(*({"input": f"Tree {n}?", "label": x} for n, x in enumerate(labels.split())))
    said = " ".join(Files(path=path, **options).how_read("test"))
    assert ("dataset.classes=true" in said) == is_suggested


def test_a_dry_run_shows_the_prompt_that_the_run_then_sends(cli, serve):
    server = serve(lambda request: "2")
    path = jsonl(
        {"Body": "Two\x1b[2J cups.", "Question": "How many?", "Answer": 2, "Equation": "2"}
    )
    common = ["run", "--method", "baseline", "--dataset", path, "--model", "m"]
    common += ["--base-url", server.url]
    shown = json.loads(cli(*common, "--dry-run", "--json").stdout)["sample"]
    text = cli(*common, "--dry-run").stdout
    assert (server.requests, shown["label"], shown["scorer"]) == ([], "2", "number")
    for part in (r"Two\x1b[2J cups.", "Its label: 2", "Scorer: number", "Left out: equation."):
        assert part in text
    assert cli(*common).exit_code == 0
    assert server.requests[0]["messages"] == shown["messages"]


@pytest.mark.parametrize(
    ("reply", "is_noted"),
    [
        ("Let {0} be my guess, friend", True),
        ("{0}", False),
        ("Ash", False),
        ("Oak and Elm are trees, " * 9 + "and I pick neither of them", False),
    ],
)
def test_replies_that_hold_the_label_and_score_zero_are_noted(serve, reply, is_noted):
    labels = ["Oak", "Elm"] * 3
    server = serve(lambda request: reply.format(labels[int(request["messages"][-1]["content"][1])]))
    summary = acebench.run("baseline", dataset=labelled(*labels), model="m", base_url=server.url)
    notes = [note.text for note in summary.notes if note.kind == "holds-label"]
    assert len(notes) == is_noted
    assert all("6 answers" in text and "be my guess" in text for text in notes)


@pytest.mark.parametrize(
    ("question", "answer", "told"),
    [
        ("3 less 10?", "(7)", "negative or missing: 1, such as '(7)'"),
        ("3 less 10?", "7-", "negative or missing: 1, such as '7-'"),
        ("3 over 0?", "#DIV/0!", "negative or missing: 1, such as '#DIV/0!'"),
        ("Total", "6", "'Total' looks like a spreadsheet's sum"),
    ],
)
def test_what_a_spreadsheet_leaves_among_numbers_is_warned_of(question, answer, told):
    rows = [{"question": f"{n} and 0?", "answer": str(n)} for n in (1, 2, 3)]
    assert told in caveats(Files(path=jsonl(*rows, {"question": question, "answer": answer})))


@pytest.mark.parametrize(
    "row",
    [
        {"context": "Plums.", "data": {"question": "A fruit?"}, "answer": "plum"},
        {"context": "Plums.", "queries": ["A fruit?"], "answers": ["plum"]},
        FRUIT | {"questions": ["Is it sweet?", "Has it a stone?"], "answer": "plum"},
        FRUIT | {"queries": ["sweet fruit", "stone fruit"], "answer": "plum"},
    ],
)
def test_the_question_that_the_label_answers_is_the_one_asked(row):
    [sample] = Files(path=jsonl(row)).load("test")
    assert sample.task.input.endswith("A fruit?")
    assert sample.label == "plum"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"questions": [], "answers": []}, "no row holds a question"),
        ({"questions": ["A?", "B?", "C?"], "gold": ["a", "b"]}, "each of the 3 questions"),
    ],
)
def test_lists_that_do_not_pair_questions_with_labels_are_refused(row, cause):
    with pytest.raises(acebench.UsageError, match=cause):
        Files(path=jsonl(row | {"context": "Plums."})).load("test")
