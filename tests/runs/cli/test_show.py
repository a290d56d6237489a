import re
from pathlib import Path

import click
import pytest

import acebench
import explained
import staged
import toys


def test_a_step_has_its_input_answer_feedback_diff_and_exact_prompts(cli, serve):
    server = serve(toys.half_right)
    toys.run(server, feedback=["label"], set={"dataset.size": 2})
    text = cli("show", "run", "--cell", "blabber", "--step", 2).stdout
    parts = [line.strip("-= ") for line in text.splitlines() if line.startswith(("-- ", "== "))]
    assert parts[:5] == ["Input", "Answer", "Gold answer", "Grader's report", "Feedback"]
    assert [each for each in parts if each.startswith("Call")] == [
        "Call 1 of 3: solve, generator",
        "Call 2 of 3: update, generator",
        "Call 3 of 3: update, reflector",
    ]
    assert re.search(r"^\+test-\d: gold-\w+ ", text, re.MULTILINE)
    assert "given the gold answer and the score. Update: changed." in text
    reflections = [r for r in server.requests if "Correct answer" in r["messages"][0]["content"]]
    assert [each["messages"][0]["content"] in text for each in reflections] == [False, True]


def test_without_options_it_lists_the_cells_and_shows_a_methods_first_step(cli):
    summary = staged.run(set={"dataset.size": 3})
    text = cli("show", "runs/a").stdout
    assert all(row.cell in text for row in summary.results)
    assert f"Cell {summary.results[1].cell}: staged (mock model)\nStep 1 of 3" in text
    assert text.endswith(f"acebench show runs/a --cell {summary.results[1].cell} --step N\n")


def test_after_an_edit_a_part_of_an_id_names_the_new_cell(cli):
    plugin, source = Path("edited.py"), Path(staged.__file__).read_text()
    cells = []
    for text in (source, source.replace("keep to the rules", "break every rule")):
        plugin.write_text(text)
        summary = staged.run(plugin=plugin, feedback=["label"], set={"dataset.size": 1})
        cells.append(summary.results[1].cell)
    assert f"Cell {cells[1]}:" in cli("show", "runs/a", "--cell", "staged-label").stdout
    assert f"Cell {cells[0]}:" in cli("show", "runs/a", "--cell", cells[0]).stdout
    assert f"staged (superseded)  {cells[0]}" in cli("show", "runs/a").stdout


def test_the_list_shows_where_steps_failed(cli):
    staged.run(set={"dataset.size": 4, "staged.fail": "empty"}, feedback=["none"])
    rows = [" ".join(x.split()) for x in cli("show", "runs/a", "--list").stdout.splitlines()]
    assert sum(bool(re.fullmatch(r"\d test 0 1 empty 0 changed", row)) for row in rows) == 2
    assert sum(row.endswith("skipped (empty)") for row in rows) == 1


def test_step_zero_has_the_calls_of_a_fit(cli, serve):
    options = {"setting": "offline", "feedback": ["none"], "set": {"dataset.size": 1}}
    toys.run(serve(toys.half_right), "tuner", **options)
    text = cli("show", "run", "--step", 0).stdout
    assert "Call 1 of 3: fit, proposer" in text and "Fit, epoch 1: changed" in text
    assert "No update followed." in cli("show", "run").stdout


def test_it_opens_with_the_winner_and_finds_the_samples_that_were_lost(cli, serve):
    row = explained.online(serve(explained.reply)).results[1]
    assert cli("show", "run").stdout.startswith(
        f"With labels, ace rounds=1 scored {row.score:.1%}."
    )
    lost = [step for step in explained.steps() if step["score"] < step["baseline_score"]]
    listed = re.findall(r"(?m)^(\d+) +test", cli("show", "run", "--lost").stdout)
    assert listed == [str(step["step"]) for step in lost] and len(lost) == row.measures.lost > 0
    text = cli("show", "run", "--step", listed[0]).stdout
    assert re.search(rf"The baseline, at its step \d+: score 1 -+\n{lost[0]['label']}\n", text)
    added = rf"\+- For \w+, answer {lost[0]['label']}"
    assert re.search(rf"Changes in the context of the next step -+\n(.*\n)+{added}", text)


def test_a_context_is_printed_bare_as_it_ended_or_at_a_step(cli):
    staged.run(set={"dataset.size": 3}, feedback=["none"])
    run = acebench.load("runs/a")
    assert (
        cli("show", "runs/a", "--context", "--step=2").stdout == f"{run.context(run.steps[-2])}\n"
    )
    assert re.fullmatch(r"(Lesson .*\n){3}", cli("show", "runs/a", "--context").stdout)


@pytest.mark.parametrize(("method", "named"), [("icl", True), ("retrieval", False)])
def test_a_lines_update_is_named_unless_the_method_picks_lines_for_each_task(cli, method, named):
    acebench.run(method, model="mock", feedback="label", limit=20, out="run", progress=False)
    third = explained.steps(method=method)[2]["input"].splitlines()[0]
    text = " ".join(cli("show", "run", "--follow", third).stdout.split())
    assert ("came with the update of step 3." in text, "does not say" in text) == (named, not named)


def test_a_fit_lists_its_candidates(cli, serve):
    explained.offline(serve(explained.reply))
    text = cli("show", "run", "--step=0").stdout
    assert re.search(r"(?m)^2 +[\d.]+% +8 +kept$", text)
    assert re.search("Candidate 2, kept -+\nFor payments, answer maple.\nFor passwords", text)


def test_an_interactive_attempt_has_its_code_and_output_apart(cli, serve):
    explained.interactive(serve(explained.reply))
    text = re.sub(" -{3,}", "", cli("show", "run", "--step=1").stdout)
    assert f"Let me work it out.\n-- Turn 2: code\n{explained.CODE}\n-- Turn 2: output\n" in text


def test_a_run_with_no_step_yet_can_be_shown(cli):
    with pytest.raises(acebench.Stopped):
        staged.run(max_calls=0)
    assert "No step has been logged yet." in cli("show", "runs/a").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--step", 3], "has steps 1 to 2"),
        (["--step", 0], "has steps 1 to 2"),
        (["--cell", "staged"], "could be any of:\n  staged-label-0-"),
        (["--follow", "no such text"], "No line of this cell's contexts contains"),
        (["--cell", "baseline", "--lost"], "--lost needs a finished baseline"),
        (["--list", "--context"], "Choose one of"),
        (["--cell", "nope"], "Unknown cell 'nope'"),
    ],
)
def test_a_step_or_cell_that_is_not_there_gets_a_message(cli, shared_run, arguments, message):
    shared_run(staged.run, set={"dataset.size": 2})
    result = cli("show", "runs/a", *arguments)
    assert result.exit_code == 2 and message in result.stderr and not result.stdout


def test_foreign_text_cannot_act_on_the_terminal(cli, monkeypatch):
    staged.hostile_run(feedback=["label"])
    monkeypatch.setattr(click, "style", lambda text, **_: text)
    monkeypatch.setattr(click.utils, "should_strip_ansi", lambda *_: False)
    text = cli("show", "runs/a", "--step", 2).stdout
    assert not re.search("[\x1b\x07\u202e]", text) and r"\x1b[2J" in text
