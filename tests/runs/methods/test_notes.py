import itertools
from pathlib import Path

import pytest

import acebench
from scripted_roles import RIGHT, WRONG, play

NOTED = {"mistake": "Forgot to carry.", "finding": "Sums\ncarry.", "hypothesis": "All are even."}
SCRIPTS = {"reflector": [NOTED], "curator": [{"working": "# Working\nCarry."}]}


def test_the_working_file_absorbs_both_others_and_is_all_that_the_agent_sees(serve):
    played = play(serve, "notes", SCRIPTS, tasks=2)
    assert played.files["findings.md"] == "- Sums carry.\n"
    assert played.files["scratchpad.md"].startswith("- Open: All are even.\n- Failed: ")
    assert played.files["working.md"] == "# Working\nCarry.\n"
    for note in ["Sums carry.", "All are even.", "Forgot to carry."]:
        assert note in played.asked["curator"][0]
        assert note not in played.asked["generator"][1]
    assert "# Working\nCarry." in played.asked["generator"][1]


@pytest.mark.parametrize(
    ("feedback", "answer", "mistake", "recorded"),
    [
        ("verdict", WRONG, "", f'- Failed: answered "{WRONG}" to "Question 0?".'),
        ("verdict", RIGHT, "Slip.", ""),
        ("none", WRONG, "", ""),
        (
            "none",
            RIGHT,
            "Slip.",
            f'- Failed: answered "{RIGHT}" to "Question 0?" (not graded). Slip.',
        ),
    ],
)
def test_a_score_decides_what_failed_and_else_the_model(serve, feedback, answer, mistake, recorded):
    noted = {"mistake": mistake, "finding": "", "hypothesis": ""}
    scripts = {**SCRIPTS, "reflector": [noted], "generator": [answer]}
    played = play(serve, "notes", scripts, feedback=[feedback])
    assert played.files["scratchpad.md"].strip() == recorded


def test_notes_outlast_a_working_file_that_could_not_be_written(serve):
    scripts = {**SCRIPTS, "curator": [{"working": "Old."}, "Not today.", {"working": " "}]}
    played = play(serve, "notes", scripts, tasks=3)
    assert played.files["working.md"] == "Old.\n"
    assert (played.files["scratchpad.md"].count("Failed"), played.row.unusable) == (3, 2)


def test_the_oldest_notes_make_room(serve):
    counter = itertools.count(1)
    scripts = {
        **SCRIPTS,
        "reflector": lambda prompt: {**NOTED, "finding": f"{next(counter)} {'x' * 80}"},
    }
    played = play(serve, "notes", scripts, tasks=4, options={"max_tokens": 50})
    assert [line[2] for line in played.files["findings.md"].splitlines()] == ["3", "4"]
    assert all(len(text.strip()) <= 200 for text in played.files.values())


def test_the_files_of_one_run_start_another(serve):
    first = play(serve, "notes", SCRIPTS)
    working = first.folder / "working.md"
    working.write_bytes(b"\xef\xbb\xbf" + working.read_bytes().replace(b"\n", b"\r\n"))
    second = play(serve, "notes", {"reflector": ["No."]}, options={"folder": first.folder})
    assert "\n\n# Working\nCarry." in second.asked["generator"][0]
    assert second.files["scratchpad.md"] == first.files["scratchpad.md"]


def test_findings_alone_can_start_a_run(serve):
    Path("findings.md").write_text("- Sums carry.")
    played = play(serve, "notes", SCRIPTS, options={"folder": "."})
    assert "- Sums carry." in played.asked["generator"][0]


@pytest.mark.parametrize(
    ("name", "message"), [("other.md", "holds any of findings.md"), ("working.md", "max_tokens")]
)
def test_a_bad_folder_is_refused(serve, name, message):
    Path(name).write_text("x" * 201)
    with pytest.raises(acebench.UsageError, match=message):
        play(serve, "notes", SCRIPTS, options={"folder": ".", "max_tokens": 50})
