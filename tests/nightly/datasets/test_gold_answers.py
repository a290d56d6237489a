"""With no options, GSM8K's and MATH-500's own answers are right, and other samples' are wrong."""

import json

import pytest

import acebench

WORDINGS = [
    "{}",
    "Start from 17.\n<answer>{}</answer>",
    "The answer is {}.",
    r"Adding 3 and 17, we get $\boxed{{{}}}$.",
    "Step 1: take 17.\n\n**Final answer:** ${}$",
    "Take 17 first.\n\nTherefore, the result is \\({}\\).\n\nLet me know if you need 2 more!",
]


@pytest.mark.parametrize(("name", "column"), [("gsm8k", "question"), ("math500", "problem")])
def test_gold_answers_score_and_others_do_not(serve, public_data, name, column):
    rows = list(map(json.loads, (public_data / name / "test.jsonl").read_bytes().splitlines()))
    places = {row[column].strip(): at for at, row in enumerate(rows)}
    answers = [row["answer"].rpartition("#### ")[2] for row in rows]

    def score(answer_at):
        def reply(request):
            at = places[request["messages"][-1]["content"]]
            return WORDINGS[at % len(WORDINGS)].format(answer_at(at))

        server = serve(reply)
        summary = acebench.run(
            "baseline", dataset=public_data / name, model="m", base_url=server.url
        )
        assert summary.results[0].n == len(rows)
        return summary.results[0].score

    wrong = score(lambda at: next(x for x in answers[at:] + answers if x != answers[at]))
    print(f"{name}: other answers score {wrong:.2%}")
    assert score(answers.__getitem__) == 1
    assert wrong < 0.01
