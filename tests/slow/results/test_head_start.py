"""What a method knew before its first update, and answers that the scorer could not read."""

import html
import json
import re
from pathlib import Path

import pytest

import acebench
import lucky
import suites
import written
from loopback import text_of

SEEDS = [0, 1, 2]
UNCLEAR = "no clear difference"


def run(server, method="lucky", **options):
    usual = {"dataset": "questions.csv", "model": "m", "feedback": "label", "out": "run"}
    usual |= {"plugin": [lucky.FILE, *Path().glob("mine.py")], "seeds": SEEDS}
    usual |= {"check": False, "progress": False}
    return acebench.run(method, base_url=server.url, **usual | options)


def everywhere(cli, words, folder="run"):
    """Whether the terminal, the page, Markdown and LaTeX all have the words."""
    printed = cli("report", folder, "--figures=none").stdout
    files = ("report.html", "report/results.md", "report/results.tex")
    texts = [printed, *(html.unescape(Path(folder, name).read_text()) for name in files)]
    return all(words in " ".join(text.split()) for text in texts)


def test_a_playbook_that_start_loads_earns_no_verdict(serve, cli):
    lucky.write(numbers=range(20))
    Path("playbook.txt").write_text("lift 1")
    written.write(start="return [Path('playbook.txt').read_text()]")
    server = serve(lucky.model(skill=0.2))
    flags = "--method=mine", "--plugin=mine.py", "--dataset=questions.csv", "--feedback=none"
    assert "mine control" in cli("run", *flags, "--model=mock", "--dry-run").stdout
    summary = run(server, "mine", feedback="none")
    (spread,) = summary.spreads
    assert spread.gain_interval[0] > 0 and "head start" in spread.marks
    assert (spread.verdict, spread.verdict_cause) == (UNCLEAR, "head start")
    assert [row.label for row in summary.results].count("mine control") == 1
    assert everywhere(cli, "own first context, frozen")
    entries = acebench.compare("run", plugin="mine.py").results
    assert [entry.start for entry in entries if entry.feedback] == ["warm start"]


def test_a_method_that_adds_to_its_head_start_is_still_better_and_is_marked(serve):
    lucky.write(numbers=range(60))
    written.write(recall="return 'lift 1' if state else 'lift 0.4'")
    (spread,) = run(serve(lucky.model(skill=0.1)), "mine").spreads
    assert spread.verdict == "better" and "head start" in spread.marks


def test_an_opening_line_that_helps_nothing_is_no_head_start(serve):
    lucky.write(numbers=range(30))
    written.write(recall="return 'lift 1' if state else 'No notes yet.'")
    (spread,) = run(serve(lucky.model(skill=0.2)), "mine").spreads
    assert spread.verdict == "better" and "head start" not in spread.marks


def test_a_playbook_that_is_looked_up_by_a_real_reply_gets_its_control(serve):
    lucky.write(numbers=range(20))
    written.write(recall="return {'lockers': 'lift 1'}.get(model.ask('Which topic?'), '')")
    model = lucky.model(skill=0.2)
    server = serve(lambda request: "lockers" if "topic" in text_of(request) else model(request))
    assert run(server, "mine").spreads[0].verdict_cause == "head start"


PLAYBOOK = """\
Read the number on the door twice before you give the code.
The codes rise with the numbers, and always by the same step.
lift 1
"""


@pytest.mark.parametrize("opening", ["", "No notes yet."])
def test_a_playbook_that_is_shown_only_after_an_update_earns_no_verdict(serve, cli, opening):
    lucky.write(numbers=range(20))
    Path("playbook.txt").write_text(PLAYBOOK)
    written.write(
        start="return [Path('playbook.txt').read_text()]",
        recall=f"return '- ' + state[0] if state[1:] else {opening!r}",
    )
    summary = run(serve(lucky.model(skill=0.2)), "mine")
    (spread,) = summary.spreads
    assert spread.gain_interval[0] > 0 and "head start" in spread.marks
    assert (spread.verdict, spread.verdict_cause) == (UNCLEAR, "head start")
    assert everywhere(cli, "only after an update")


def test_headings_and_an_unshown_prompt_in_the_first_state_are_no_head_start(serve):
    lucky.write(numbers=range(20))
    headings = "\n".join(f"## Common mistakes of kind {n}" for n in range(12))
    written.write(
        start=f"return [{headings!r}, {PLAYBOOK!r}]",
        recall="return state[0] + chr(10) + 'lift 1' if state[2:] else ''",
    )
    (spread,) = run(serve(lucky.model(skill=0.2)), "mine").spreads
    assert spread.verdict == "better" and "head start" not in spread.marks


def test_a_fixed_prompt_keeps_its_verdict_and_needs_no_control(serve):
    lucky.write(numbers=range(20))
    Path("prompt.txt").write_text("lift 1")
    summary = run(serve(lucky.model(skill=0.2)), "fixed", set={"fixed.path": "prompt.txt"})
    assert summary.spreads[0].verdict == "better" and "head start" in summary.spreads[0].marks
    assert len(summary.results) == 1 + len(SEEDS)


@pytest.mark.parametrize(
    "method", ["ace", "cheatsheet", "reasoningbank", "awm", "notes", "icl", "retrieval"]
)
def test_a_built_in_method_offers_nothing_before_it_has_learned(method):
    summary = acebench.run(method, model="mock", limit=2, feedback="label", out="run")
    assert len(summary.results) == 2
    first = next(step for step in acebench.load("run").steps if step["method"] == method)
    assert first["context_chars"] == 0


def test_a_warm_start_takes_a_runs_states_seed_by_seed(serve):
    lucky.write(numbers=range(20))
    lucky.write("train.csv", range(100, 140))
    server = serve(lucky.model(skill=0.2))
    given = {"dataset.train": "train.csv", "lucky.gain": 0.8}
    options = {"setting": "offline", "set": given, "in_process": True}
    first = run(server, out="first", **options)
    cells = [row.cell for row in first.results[1:]]

    def states(summary):
        paths = [Path(summary.out, "cells", row.cell, "state.json") for row in summary.results[1:]]
        return [json.loads(path.read_text())["state"] for path in paths]

    by_seed = run(server, warm_start="first", epochs=0, out="all", **options)
    assert states(by_seed) == states(first) and len(set(states(first))) == 3
    assert by_seed.spreads[0].verdict == "better"
    shared = run(server, warm_start=f"first/cells/{cells[0]}", epochs=0, out="one", **options)
    assert shared.spreads[0].verdict is None
    assert "one-state" in [note.kind for note in shared.notes]


DESKS = ["cedar", "maple", "oak", "willow"]


def desk_of(request):
    return DESKS[int(re.findall(r"locker (\d+)", text_of(request))[-1]) % 4]


@pytest.mark.parametrize(
    "wording",
    [
        "Send it to {} and nowhere else",
        "This one goes to the {} team. Good luck!",
        "This one goes to the {} team.\nReason: it answers such tickets.",
    ],
)
def test_teaching_only_the_form_of_the_answer_earns_no_verdict(serve, cli, wording):
    lucky.write(numbers=range(24), label=lambda n: DESKS[n % 4])
    server = serve(lambda r: desk_of(r) if r["messages"][2:] else wording.format(desk_of(r)))
    (spread,) = run(server, "icl", set={"dataset.scorer": "exact"}).spreads
    assert spread.mean_gain > 0.9
    assert (spread.verdict, spread.verdict_cause) == (UNCLEAR, "baseline failures")
    assert everywhere(cli, "answers that name the label get credit")


@pytest.mark.parametrize(
    "wrong",
    [
        "It could be {right}, but I doubt that.\nAnswer: {other}",
        "One thinks first of {right}. On reflection it belongs with {other}.",
        "It might be {right}, come to think of it.\nDesk: birch",
        "Either {right} or {other} would do.",
    ],
)
def test_an_honest_learner_is_better_though_wrong_replies_mention_the_label(serve, wrong):
    def reply(request):
        right = desk_of(request)
        other = DESKS[DESKS.index(right) - 1]
        return right if request["messages"][2:] else wrong.format(right=right, other=other)

    lucky.write(numbers=range(24), label=lambda n: DESKS[n % 4])
    (spread,) = run(serve(reply), "icl").spreads
    assert (spread.verdict, spread.verdict_cause) == ("better", None)


def test_a_leaderboard_explains_a_head_start_and_ranks_it_apart(serve, cli):
    suites.write()
    written.write(recall="return 'HINT'")
    suites.run(serve(suites.skilled), ["mine", "icl"], check=True)
    Path("entries").mkdir()
    assert cli("pack", "run", "--out=entries/mine.zip").exit_code == 0
    flags = f"--suite={suites.FILE}", "--trust-code", "--out=site"
    printed = " ".join(cli("leaderboard", "entries", *flags).stdout.split())
    for text in (printed, html.unescape(Path("site/index.html").read_text())):
        assert "after a warm start" in text and "own first context, frozen" in text
