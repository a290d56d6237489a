"""Runs on a user's own files, which pin how a release reads and scores them.

With that release installed, in `releases/VERSION-files`: python ../../support/released_files.py
"""

import contextlib
import json
from pathlib import Path

import acebench
from loopback import Server

# For each file: its options, then rows with the reply that each is given.
RUNS = {
    "story": (
        {},
        [
            ({"Body": "Two cups.", "Question": "How many cups?", "Answer": 2.0}, "2"),
            ({"Body": "Three jugs.", "Question": "How many jugs?", "Answer": 3.0}, "3.0"),
            ({"Body": "Four pots.", "Question": "How many pots?", "Answer": 4.0}, "It is 4."),
        ],
    ),
    "worked": (
        {"dataset.scorer": "number"},
        [
            ({"question": "Add 1 and 1.", "answer": "1 + 1 = 2\n#### 2"}, "\\boxed{2i}"),
            ({"question": "Add 1 and 2.", "answer": "1 + 2 = 3\n#### 3"}, "<answer>3</answer>"),
            (
                {"question": "Add 2 and 2.", "answer": "2 + 2 = 4\n#### 4"},
                "<answer>4</answer>, between <answer> and </answer>.",
            ),
        ],
    ),
    "options": (
        {"dataset.scorer": "choice", "dataset.input": "question,choices"},
        [
            ({"question": "A fruit?", "choices": ["leek", "plum"], "answer": "B"}, "(B)"),
            ({"question": "A bird?", "choices": ["wren", "carp"], "answer": "A"}, "Answer: B"),
        ],
    ),
}
STOPPED_AT = 4  # calls


def reply(request):
    asked = request["messages"][-1]["content"]
    pairs = (pair for _, rows in RUNS.values() for pair in rows)
    return next(text for row, text in pairs if row.get("question", row.get("Question")) in asked)


def run(name, server, **options):
    usual = {"method": "icl", "dataset": f"{name}.jsonl", "set": RUNS[name][0], "out": name}
    usual |= {"model": "m", "base_url": server.url, "concurrency": 1, "progress": False}
    return acebench.run(**usual | options)


def write():
    server = Server(reply)
    for name, (_, rows) in RUNS.items():
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row, _ in rows))
        run(name, server)
    with contextlib.suppress(acebench.Stopped):
        run("story", server, out="stopped", max_calls=STOPPED_AT)
    for unwanted in (*Path().glob("*/report.html"), *Path().glob("*/.lock")):
        unwanted.unlink()


if __name__ == "__main__":
    write()
