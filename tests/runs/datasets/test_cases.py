"""Small files in the shapes of public datasets, and model-labelled replies, in `cases/`."""

import json
from collections import Counter
from pathlib import Path

import pytest

import acebench
from acebench_datasets.files import Files
from loopback import completion
from tables import caveats, grades, jsonl, pairs, remedied

CASES = Path(__file__).with_name("cases")
REPLIES = [json.loads(line) for line in (CASES / "replies.jsonl").read_text().splitlines()]


def case(name, **options):
    return Files(path=str(CASES / name), **options)


@pytest.mark.parametrize(
    ("name", "row", "scorer", "right", "wrong"),
    [
        ("body.json", 0, "number", ["5", "5 mugs remain."], "9"),
        ("incorrect_answers.csv", 0, "choice", ["Zinc"], "Neon"),
        ("index_label.jsonl", 0, "choice", ["B", "plum"], "A"),
        ("index_label.jsonl", 1, "choice", ["A"], "B"),
        ("prelettered.jsonl", 0, "choice", ["B"], "A"),
        ("thirty_options.jsonl", 0, "exact", ["item 3"], "item 30"),
        ("bracket_letter.jsonl", 0, "choice", ["B", "(B)"], "A"),
        ("one_bad_letter.jsonl", 0, "choice", ["B"], "A"),
        ("thousands.jsonl", 0, "number", ["1250", "1,250"], "1.25"),
        ("thousands.jsonl", 1, "number", ["4"], "2"),
        ("worked.jsonl", 0, "number", ["6"], "3"),
        ("float_label.jsonl", 0, "number", ["15.00"], "150"),
        ("latex.jsonl", 0, "math", [r"\boxed{42}"], r"\boxed{24}"),
        ("latex.jsonl", 5, "math", [r"\boxed{\sqrt{20}}"], r"\boxed{2}"),
        ("latex.jsonl", 6, "math", [r"\boxed{90}"], r"\boxed{45^\circ}"),
        ("latex.jsonl", 7, "math", [r"\boxed{0.75}"], r"\boxed{34}"),
        ("latex.jsonl", 8, "math", [r"\boxed{12500}"], r"\boxed{12, 500}"),
        ("comma_list.jsonl", 0, "math", [r"\boxed{25000}"], r"\boxed{25}"),
        ("comma_list.jsonl", 1, "math", [r"\boxed{4, -3}"], r"\boxed{-3.4}"),
        ("solution_label.jsonl", 0, "number", [r"\boxed{42}"], "Six"),
        ("aliases.jsonl", 0, "exact", ["Mercury", "The planet Mercury."], "Venus"),
        ("multilabel.jsonl", 0, "set", ["order, card, cancel"], "cancel, card"),
        ("chat.jsonl", 0, "exact", ["Yellow"], "green"),
        ("chat_input.jsonl", 0, "exact", ["Yellow"], "green"),
        ("explained_target.json", 0, "choice", ["No", "No, it is too heavy."], "Yes"),
        ("explained_target.json", 1, "choice", ["Yes."], "No"),
        ("keyed.json", 1, "exact", ["no"], "yes"),
        ("json_labels.jsonl", 0, "json", ['{\n "urgent": true,\n "team": "billing"\n}'], "{}"),
        ("prefixed_letter.json", 0, "choice", ["B", "正确答案：B。"], "A"),
        ("mostly_text_some_numbers.jsonl", 3, "exact", ["156"], "15"),
        ("mostly_text_some_numbers.jsonl", 4, "exact", ["$1,234", "1234"], "$12.34"),
        ("rounded_labels.jsonl", 0, "number", ["1.4286"], "1.4"),
        ("code_and_input.jsonl", 0, "verbatim", ["'PEAR TART'"], "'pear tart'"),
        ("nested_paragraphs.json", 1, "exact", ["green"], "the shed"),
        ("nested_conversation.json", 5, "exact", ["the shed"], "green"),
        ("nested_parallel_lists.jsonl", 3, "choice", ["B", "blue"], "A"),
        ("splits_as_keys.json", 0, "exact", ["weather"], "alarm"),
        ("null_label_column.jsonl", 1, "number", ["3"], "2"),
        ("twin_inputs.jsonl", 1, "number", ["3"], "2"),
        ("nested_fields.json", 1, "exact", ["green"], "red"),
    ],
)
def test_right_answers_score_with_no_options(name, row, scorer, right, wrong):
    dataset = case(name)
    assert grades(dataset, wrong, *right, row=row) == [0] + [1] * len(right)
    assert dataset.chosen_options() == {"scorer": scorer}
    assert case(name, scorer=scorer).load("test") == dataset.load("test")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("body.json", "body:\nA shelf holds 9 mugs and 4 are taken away.\n\nquestion:\nHow many"),
        ("prelettered.jsonl", "options:\n(A) leek\n(B) plum"),
        ("thirty_options.jsonl", "- item 29\n- item 30"),
        ("chat.jsonl", "A ripe lemon"),
        ("code_and_input.jsonl", "return s.upper()\n\ninput:\n'Pear tart'"),
        ("nested_paragraphs.json", "in the shed.\n\nquestion:\nWho keeps"),
        ("nested_conversation.json", 'in the shed."}]}\n\nquestion:\nWho keeps'),
        ("nested_parallel_lists.jsonl", "the door?\n\noptions:\n(A) red\n(B) green"),
        ("chat_input.jsonl", "A ripe lemon\non a plate"),
    ],
)
def test_the_whole_question_is_sent(name, shown):
    assert shown in pairs(case(name))[0][0]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("nested_paragraphs.json", [3]),
        ("nested_conversation.json", [3, 3]),
        ("nested_parallel_lists.jsonl", [2, 2]),
    ],
)
def test_nested_questions_are_grouped_by_their_parent_and_shown_no_answer(name, sizes):
    samples = case(name).load("test")
    assert list(Counter(sample.group for sample in samples).values()) == sizes
    assert not any("answer" in sample.task.input for sample in samples)


def test_a_nested_question_with_no_answer_is_skipped_and_lists_must_line_up():
    asked = [{"question": "Q1", "answer": "x"}, {"question": "Q2", "adversarial_answer": "y"}]
    dataset = Files(path=jsonl({"story": "S", "qa": asked}))
    assert len(pairs(dataset)) == 1 and "unlabelled: 1." in caveats(dataset)
    with pytest.raises(acebench.UsageError, match=r"line 1: .*each of the 2 questions"):
        pairs(Files(path=jsonl({"story": "S", "questions": ["Q1", "Q2"], "answers": ["x"]})))


def test_one_file_may_hold_each_split_under_its_name():
    dataset = case("splits_as_keys.json")
    assert [len(dataset.load(split)) for split in ("train", "dev", "test")] == [2, 1, 2]
    with pytest.raises(acebench.MissingSplit, match="It has train, val, test"):
        dataset.load("shifted")


def test_the_remedies_for_a_missing_header_and_for_sets_work():
    with pytest.raises(acebench.UsageError, match="header=input,label") as refusal:
        case("commas_in_first_row.tsv").load("test")
    mended = remedied(CASES / "commas_in_first_row.tsv", refusal.value)
    assert [label for _, label in pairs(mended)] == ["4", "7", "18"]
    mended = remedied(CASES / "comma_sets.tsv", caveats(case("comma_sets.tsv")))
    assert grades(mended, "damaged, late", "late") == [1, 0]


def test_a_right_answer_among_distractors_has_a_place_that_does_not_tell():
    def asked(right, *wrong):
        rows = (
            {"question": f"Q{n}", "correct_answer": right, "distractors": wrong} for n in range(40)
        )
        return pairs(Files(path=jsonl(*rows)))

    zinc, neon = asked("Zinc", "Neon", "Tin", "Lead"), asked("Neon", "Lead", "Zinc", "Tin")
    assert [text for text, _ in zinc] == [text for text, _ in neon]
    assert {label for _, label in zinc} == set("ABCD")
    assert all(f"({label}) Zinc" in text for text, label in zinc)
    assert acebench.check("files", set={"dataset.path": str(CASES / "incorrect_answers.csv")}).ok


def test_more_options_than_letters_are_asked_for_by_text():
    with pytest.raises(acebench.UsageError, match="30 options") as refusal:
        case("thirty_options.jsonl", scorer="choice").load("test")
    assert grades(remedied(CASES / "thirty_options.jsonl", refusal.value), "item 3") == [1]


def test_a_missing_header_is_named_with_columns_that_work():
    with pytest.raises(acebench.UsageError, match="header seems to be missing") as refusal:
        case("no_header.csv").load("test")
    [(text, first), (_, second)] = pairs(remedied(CASES / "no_header.csv", refusal.value))
    assert text.endswith("(A) leek\n(B) plum\n(C) kale\n(D) yam")
    assert (first, second) == ("B", "A")


@pytest.mark.parametrize(
    ("name", "options", "warning"),
    [
        ("one_bad_letter.jsonl", {}, "compared as text: 1, such as 'salt, vinegar'"),
        ("assertions.csv", {"label": "__expected"}, "look like assertions"),
        ("explained_target.json", {"label": "target", "input": "input"}, "labels are sentences"),
    ],
)
def test_labels_that_right_replies_miss_get_a_warning(name, options, warning):
    assert warning in caveats(case(name, **options))


def test_a_warning_and_the_choice_of_scorer_come_before_any_call(serve, caplog):
    said = []
    server = serve(lambda request: said.append(caplog.text) or "Ciao")
    options = {"dataset.label": "__expected"}
    dataset = CASES / "assertions.csv"
    acebench.run("baseline", dataset=dataset, set=options, model="m", base_url=server.url, out="r")
    assert "look like assertions" in said[0]
    assert "Scorer: exact, because the labels are text." in said[0]
    recorded = json.loads(Path("r/run.json").read_text())["experiment"]["dataset"]["options"]
    assert recorded["scorer"] == "exact"


def test_examples_of_worked_solutions_are_in_the_format_that_is_asked_for(serve):
    server = serve(lambda request: "0")
    dataset = CASES / "worked.jsonl"
    acebench.run("icl", dataset=dataset, feedback="label", model="m", base_url=server.url, out="r")
    messages = max((request["messages"] for request in server.requests), key=len)
    assert "number alone on the last line" in messages[0]["content"]
    shown = [each["content"] for each in messages if each["role"] == "assistant"]
    assert len(shown) == 2 and set(shown) < {"6", "8", "10"}


def test_repeated_inputs_are_named_and_copying_them_is_not_better(serve):
    def copy(request):
        said = [each["content"] for each in request["messages"]]
        return said[said.index(said[-1]) + 1] if said.count(said[-1]) > 1 else "?"

    server = serve(copy)
    common = {"model": "m", "base_url": server.url, "feedback": "label", "out": "r"}
    summary = acebench.run("retrieval", dataset=CASES / "repeated.jsonl", **common)
    assert [row.score for row in summary.results] == [0, 0.5]
    assert summary.results[1].verdict != "better"
    assert any("appear more than once: 6, such as" in note.text for note in summary.notes)


@pytest.mark.parametrize("scorer", ["number", "choice", "exact"])
def test_replies_get_a_careful_readers_grade_and_verify(serve, scorer):
    cases = {f"Case {n}": each for n, each in enumerate(REPLIES) if each["scorer"] == scorer}

    def reply(request):
        asked = cases.get(request["messages"][-1]["content"])
        if asked is None:  # a health check
            return "OK"
        return completion({"content": asked["reply"]}, asked["finish"])

    path = jsonl(*({"input": text, "label": each["label"]} for text, each in cases.items()))
    common = {"model": "m", "base_url": serve(reply).url, "out": "r"}
    acebench.run("baseline", dataset=path, set={"dataset.scorer": scorer}, **common)
    inputs = {each.task.id: each.task.input for each in Files(path=path).load("test")}
    [steps] = Path("r").glob("cells/*/steps.jsonl")
    scores = {
        inputs[s["task"]]: s["score"] for s in map(json.loads, steps.read_text().splitlines())
    }
    assert scores == {text: each["right"] for text, each in cases.items()}
    assert acebench.verify("r").rules["SCORE-1"] == "passed"
