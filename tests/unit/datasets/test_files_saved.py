"""A file gives the same samples however it was saved, or a message that says what to do."""

import csv
import io
import json
import unicodedata
from pathlib import Path

import pytest

import acebench
from acebench_datasets import files
from acebench_datasets.files import Files
from acebench_datasets.shared import rows, table

ROWS = [
    ("Agent code?", "007"),
    ("Region, please; now", "NA"),
    ('She said "hi"\n\nand left', "1.10"),
    ("Café crème", "2024-01-05"),
    ("日本語 и кириллица\u2028👍", "true"),
]
RECORDS = [{"input": text, "label": label} for text, label in ROWS]


def delimited(header=("input", "label"), body=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([header, *body])
    return text.getvalue()


def load(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Files(path=name, **options).load("test")


def pairs(samples):
    return [(sample.task.input, sample.label) for sample in samples]


CLEAN = delimited()
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
SAVED = {
    "bom.csv": "\ufeff" + delimited(quoting=csv.QUOTE_ALL),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "tabs.csv": delimited(delimiter="\t"),
    "tabs.tsv": delimited(delimiter="\t"),
    "header.csv": delimited((" Input ", "LABEL\xa0")),
    "empty-rows.csv": delimited(body=[(), ROWS[0], ("", " "), *ROWS[1:], ("", "")]),
    "title.csv": 'Tickets; 5" cards, May\n,\n"Draft\n' + CLEAN,
    "index.csv": delimited(("", "input", "label"), [(n, *row) for n, row in enumerate(ROWS)]),
    "trailing.csv": delimited(body=[(*row, "") for row in ROWS]),
    "joined.csv": delimited(body=ROWS[:2]) + delimited(body=ROWS[2:]),
    "joined-boms.csv": "\ufeff".join(
        ["", delimited(body=ROWS[:2]), delimited(("Input", "Label"), ROWS[2:])]
    ),
    "tall-header.csv": delimited(("input", "label", "note\n(if any)"), [(*r, "") for r in ROWS]),
    "joined-boms.jsonl": LINES.replace("\n", "\n\ufeff"),
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "literals.jsonl": LINES.replace('"1.10"', "1.10").replace('"true"', "true"),
    "list.json": json.dumps(RECORDS, indent=2).replace('"input"', '"Input "'),
    "wrapped.json": json.dumps({"version": 2, "examples": RECORDS}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_samples_however_it_was_saved(name):
    samples = load(name, SAVED[name])
    assert pairs(samples) == ROWS
    assert samples == load("clean.csv", CLEAN)


def test_numbers_inside_a_json_input_stay_numbers_as_typed():
    grid = '{"cells": [[1, 2.50], ["3", null]]}'
    assert pairs(load("a.jsonl", f'{{"input": {grid}, "label": 4}}')) == [(grid, "4")]


def test_a_lone_row_is_not_taken_for_a_wrapper_around_its_own_list():
    row = {"input": "a", "label": "x", "sources": [{"text": "b", "label": "y"}]}
    assert pairs(load("a.jsonl", json.dumps(row))) == [("a", "x")]


def test_a_long_cell_is_kept_whole():
    assert pairs(load("a.csv", f"input,label\n{'x' * 300_000},y")) == [("x" * 300_000, "y")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    content = delimited(body=ROWS[:4]).encode(encoding)
    with pytest.raises(acebench.UsageError, match=rf"a\.csv, line \d.*encoding={encoding}"):
        load("a.csv", content)
    assert pairs(load("a.csv", content, encoding=encoding)) == ROWS[:4]


def test_stray_quotes_in_a_tsv_never_swallow_rows_in_silence():
    content = 'input\tlabel\n"Hi\tx\nA 5"\ty\n'
    with pytest.raises(acebench.UsageError, match=r"line 2: .*dataset\.quotes=false"):
        load("a.tsv", content)
    assert pairs(load("a.tsv", content, quotes=False)) == [('"Hi', "x"), ('A 5"', "y")]
    assert pairs(load("a.tsv", content, quotes=True)) == [("Hi\tx\nA 5", "y")]


NUMBER = {"scorer": "number"}


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", 'T\ninput,label\n"a\nb",x\nc,d,y', {}, "line 5: .* 2 cells, but this row has 3"),
        ("a.csv", "input,label,note\na,x,\nb,c,y,", {}, "line 3: .* this row has 4"),
        ("a.csv", "input,label\na,x\nb", {}, "line 3: .* this row has 1"),
        ("a.csv", 'input,label\na,x\n"b,y\nc,z', {}, "line 3: .*double quote.*dataset.quotes="),
        ("a.csv", "input,label\na,x\nb, ", {}, "line 3: the label is empty.*dataset.label="),
        ("a.csv", "input,label\n,x", {}, "line 2: the input is empty"),
        ("a.csv", "input,label\na,\nb,", {}, "line 1: every label is empty"),
        ("a.csv", "input,label\na\0,x", {}, "line 2: .*not text"),
        ("a.csv", "Title\nmail;desk\na;x", {}, "line 2: .*'mail', 'desk'.*dataset.input="),
        ("a.csv", "input,desk\na,x", {"label": "dsk"}, "line 1: .*'dsk'. Did you mean 'desk'"),
        ("a.csv", "input,label\na,x", {"group": "user"}, "line 1: .*'user'.*dataset.group="),
        ("a.csv", "input,label,answer\na,x,y", {}, "line 1: .*'label' or 'answer'.*dataset.label="),
        ("a.csv", "input,label,Label\na,x,y", {}, "line 1: two columns are named 'label'"),
        ("a.csv", "a,b\nc,d", {"input": "a,b", "label": "b"}, "gives the answer away"),
        ("a.json", '{"input": {"a": 1, "b": 2}}', {"label": "input.b"}, "gives the answer away"),
        ("a.csv", "question,prompt,answer\nq,p,x", {}, "dataset.input=question,prompt"),
        ("a.jsonl", '{"input": "a", "label": 1, "Label": 2}', {}, "line 1: two fields"),
        ("a.csv", "input,label\n", {}, "no rows"),
        ("a.csv", "\n", {}, "is empty"),
        ("a.csv", "input;label\na;1\nb;3,5", NUMBER, "line 3: .*dataset.decimal=comma.* 3.5"),
        ("a.csv", "input;label\na;1,234", NUMBER, "line 2: .*decimal=comma.*decimal=point"),
        ("a.csv", "input,label\na,1\nb,(2.50)", NUMBER, "line 3: .*minus sign"),
        ("a.csv", "input,label\na,spam", NUMBER, "line 2: .*not a number.*scorer=exact"),
        ("a.csv", "input,label\na,1\nb,2", {"scorer": "choice"}, "line 2: .*letter.*scorer=exact"),
        ("a.jsonl", LINES + '\n{"input": "cut', {}, "line 6: this is not valid JSON"),
        ("a.jsonl", LINES + '\n{"input": "a", "label": NaN}', {}, "line 6: the label is empty"),
        ("a.jsonl", LINES + '\n["a", "x"]', {}, "line 6: a row must be an object"),
        ("a.jsonl", '{"input": "a", "label": ["x", "y"]}', {}, "line 1: .*several values"),
        ("a.jsonl", '{"input": "a", "label": 1, "label": 2}', {}, "line 1: .*'label' two values"),
        ("a.jsonl", r'{"input": "\ud83d", "label": "x"}', {}, "line 1: .*broken character"),
        ("a.json", '[\n{"input": "a", "label": 1},\n{"input": "b"}]', {}, "line 3, record 2: "),
        ("a.json", json.dumps({"old": RECORDS, "new": RECORDS}), {}, "several lists"),
        pytest.param("a.json", "[" * 100_000, {}, "nested too deeply", id="nested"),
        ("a.json", "[]", {}, "is empty"),
        ("a.xlsx", "PK", {}, "not supported.*CSV"),
        ("a.parquet", "input,label", {}, "Parquet"),
    ],
)
def test_a_broken_file_gets_its_place_cause_and_remedy(name, content, options, message):
    with pytest.raises(acebench.UsageError, match=f"{name}.*{message}"):
        load(name, content, **options)


def test_a_wrong_path_or_encoding_is_bad_usage():
    with pytest.raises(acebench.UsageError, match=r"no file or folder gone\.csv"):
        Files(path="gone.csv").load("test")
    with pytest.raises(acebench.UsageError, match=r"Unknown dataset\.encoding 'excel'"):
        Files(path="a.csv", encoding="excel")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (table, "MAX_FILE_BYTES"),
        (table, "MAX_ROWS"),
        (rows, "MAX_CELL_CHARACTERS"),
        (files, "MAX_CLASSES"),
    ],
)
@pytest.mark.parametrize("name", ["crlf.csv", "lines.jsonl", "wrapped.json"])
def test_input_past_a_limit_is_refused(monkeypatch, module, limit, name):
    monkeypatch.setattr(module, limit, len(ROWS) - 1)
    with pytest.raises(acebench.UsageError, match=r"(than|limit is|at most) 4\b"):
        load(name, SAVED[name], classes=True)
