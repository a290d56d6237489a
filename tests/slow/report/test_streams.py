"""Tools, spoilt feedback, votes and mixes, through the commands and on the page."""

from pathlib import Path

import pytest

import acebench
import chromium
import learners
import suites
import written
from loopback import text_of

SHORT = {"stream": [("1", "a", "red", None, 3), ("2", "x", "blue", None, 3)]}
SHORT["retests"] = [("1", "a", "red", None, 1)]
MARKUP = "<img src=x>\\input{a}"


def kinds(summary):
    return {note.kind for note in summary.notes}


def test_opened_files_and_failed_calls_are_counted_and_shown(serve, cli):
    """No file is offered at step 1, and there is none on x until one x has been met."""
    summary = learners.run(serve(learners.reply), "filer", **SHORT)
    usage = summary.results[1].tool_use
    assert (usage.offered, usage.used, usage.files_opened, usage.errors) == (5, 4, 4, 1)
    assert summary.results[0].tool_use is None
    assert not kinds(summary) & {"tools-unused", "tools-failed"}
    shown = cli("show", "run", "--cell=filer", "--step=5").output
    assert "Tool call 1: failed (bad call)" in shown and "there is no file 'x.md'" in shown
    assert "File x.md (new)\n@@ -0,0 +1 @@\n+x means blue" in shown
    run = acebench.load("run")
    (call,) = run.tool_calls([step for step in run.steps if step["method"] == "filer"][1])
    assert (call["name"], call["result"]) == ("read_file", "a means red")


def test_files_that_go_unused_or_cannot_be_opened_get_a_note(serve):
    unused = learners.run(serve(lambda request: "teal"), "filer", **SHORT)
    assert "tools-unused" in kinds(unused) and unused.results[1].tool_use.offered == 5
    options = {"set": {"filer.suffix": ".txt"}, "out": "other"}
    failed = learners.run(serve(learners.reply), "filer", **SHORT, **options)
    assert kinds(failed) & {"tools-unused", "tools-failed"} == {"tools-failed"}


def test_a_spoilt_step_shows_what_the_method_was_told(serve, cli):
    learners.run(serve(learners.reply), "keeper", **SHORT, set={"probe.noise": 0.5})
    run = acebench.load("run")
    steps = [step for step in run.steps if step["method"] == "keeper" and step["phase"] == "test"]
    lessons = run.learned(run.results[1])["state.json"].splitlines()
    told = [step["told_label"] if step["spoilt"] else step["label"] for step in steps]
    assert told == [lesson.split()[-1] for lesson in lessons]
    spoilt = [step for step in steps if step["spoilt"]]
    assert len(spoilt) == 3
    shown = cli("show", "run", "--cell=keeper", f"--step={spoilt[0]['step']}").output
    assert f"spoilt: the method was given the gold answer '{spoilt[0]['told_label']}'" in shown


def test_a_vote_that_cannot_match_a_method_says_so(serve, monkeypatch):
    monkeypatch.setattr("acebench.experiment.equal_cost.MAX_SAMPLES", 2)
    summary = learners.run(serve(learners.reply), "filer", **SHORT, equal_cost=True)
    result = summary.results[1].against_vote
    assert (result.samplings, result.unequal, result.verdict) == (2, True, None)
    assert result.difference == pytest.approx(4 / 6) and "vote-unequal" in kinds(summary)


def test_the_labels_of_retests_contaminate_too(serve):
    key = "\n".join(f"topic a {n}: red" for n in range(100, 106))
    written.write(recall=f"return {key!r}")
    retests = [("1", "a", "red", None, 6)]
    options = SHORT | {"retests": retests, "plugin": "mine.py"}
    summary = learners.run(serve(learners.reply), "mine", **options)
    assert summary.results[1].contamination.samples == 6


def forgetful(request):
    """It is right once it has an example, unless the examples are of two tasks."""
    text = text_of(request)
    is_mixed = "sums of" in text and "doubles of" in text
    return "0" if is_mixed else suites.skilled(request)


def test_a_suites_mix_is_set_beside_its_parts(serve):
    suites.write()
    with open(suites.FILE, "a") as file:
        file.write('[tasks.both]\nmix = ["sums", "doubles"]\n')
    summary = suites.run(serve(forgetful), feedback="label", limit=8)
    part = next(part for part in summary.mixes if part.feedback and part.part == "sums")
    steps = [s for s in acebench.load("run").steps if s["method"] == "icl" and s["task"] == "both"]
    scores = [step["score"] for step in steps if step["input"].startswith("sums")]
    assert part.score == pytest.approx(sum(scores) / (3 * 8))
    assert part.alone_score == suites.row(summary).scores["sums"]
    assert part.difference == pytest.approx(part.score - part.alone_score) and part.difference < 0
    assert part.difference_interval[0] < part.difference and part.verdict
    assert "Each part in the mix, minus the same task alone" in Path("run/report.html").read_text()


@pytest.mark.skipif(not chromium.PROGRAM, reason="needs Chromium")
def test_the_page_has_periods_retests_noise_and_tools_but_no_large_folder(serve, cli):
    stream = [(MARKUP, "a", "red", None, 3), ("2", "x", "blue", None, 3)]
    options = {"set": {"filer.padding": 25_000}, "sweep": {"probe.noise": [0, 0.5]}}
    retests = [(MARKUP, "a", "red", None, 1)]
    summary = learners.run(
        serve(learners.reply), "filer", stream=stream, retests=retests, **options
    )
    clean, noisy = summary.results[1:]
    with chromium.browser() as tab:
        tab.open(Path("run/report.html"), f"#cell={clean.cell}&step=4&view=whole")
        assert tab.texts("#step h3") == ["Step 4 of 8 (retest 1, just after its period)"]
        assert tab.texts("p.period") == [f"Period: {MARKUP}"] and not tab.texts("img")
        assert MARKUP in tab.texts("#figure-learning-label text")
        assert tab.texts(".tool .text") == ['read_file({"path":"a.md"})', "a means red"]
        assert "characters, checksum" in tab.texts("#context")[0]
        assert "line 7" not in tab.texts("#context")[0]
        assert tab.texts("#figure-noise-label .legend li") == ["baseline", clean.label]
        assert tab.texts("#figure-retests-label polyline")
        tab.open(Path("run/report.html"), f"#cell={noisy.cell}&show=spoilt")
        assert tab.texts("#count") == ["1 to 3 of 3"]
        assert "feedback was spoilt" in tab.texts(".update .bad")[0]
        assert not tab.seen("Runtime.exceptionThrown")
    cli("report", "run", "--figures=none")
    assert "\\input" not in Path("run/report/results.tex").read_text()
