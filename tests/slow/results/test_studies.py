"""Each study, end to end, against a scripted model whose true effects are known (`topics.py`)."""

import json
from pathlib import Path

import pytest

import acebench
import built
import staged
import topics
from acebench.cli.terminal import print_results
from loopback import text_of

UNCLEAR = "no clear difference"


@pytest.fixture
def server(serve):
    return serve(topics.reply)


def right(summary):
    return {row.label.replace(" rounds=1", ""): round(row.score * row.n) for row in summary.results}


def printed(summary, capsys):
    print_results(built.results(summary.out), Path(summary.out, "report.html"))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    return " ".join(" ".join(lines).split())


def test_ablation_and_control_recover_what_each_part_adds(server, capsys):
    summary = topics.run(server, ablate=True, control=True)
    found = {each.name: (round(each.effect * 40), each.verdict) for each in summary.studies}
    # Online, the first of a topic's eight samples is missed: it is the one that teaches.
    assert found == {
        "reflector": (7, "better"),
        "delta updates": (7, "better"),
        "warm-up": (8, "better"),
        "multi-epoch": (8, "better"),
        "updates": (18, "better"),
    }
    assert right(summary)["ace control"] == right(summary)["baseline"]
    text = printed(summary, capsys)
    assert "ace: reflector label 37.5% 55.0% +17.5 [+4.2, +30.8] better" in text
    assert "ace: updates label 10.0% 55.0% +45.0 [+28.1, +61.9] better" in text
    page = Path("runs/study/report.html").read_text()
    assert 'id="figure-ablation"' in page and 'id="figure-control"' in page


def test_a_part_that_does_nothing_shows_no_clear_difference(server):
    summary = topics.run(server, only=["deep"], ablate=True)
    found = {each.name: (each.effect, each.verdict) for each in summary.studies}
    assert found.pop("reflector") == (7 / 8, "better")
    assert set(found.values()) == {(0, UNCLEAR)}


@pytest.mark.parametrize(
    ("values", "verdict", "sentence"),
    [
        (
            {"ace.rounds": "1,2"},
            "holds",
            "ace.rounds (label): in this run, the gain holds at every value.",
        ),
        ({"ace.reflector": "true,false"}, "holds in part", "the gain holds only at true."),
        (
            {"probe.coverage": "0"},
            "no clear gain",
            "ace: probe.coverage (label): in this run, no clear gain.",
        ),
    ],
)
def test_a_sweep_says_whether_the_gain_holds(server, capsys, values, verdict, sentence):
    summary = topics.run(server, only=["deep"], sweep=values)
    assert [each.verdict for each in summary.studies] == [verdict]
    assert sentence in printed(summary, capsys)


def test_harmful_reflections_come_at_their_rate_and_undo_the_gain(server, capsys):
    summary = topics.run(server, only=["known", "deep"], set={"probe.harmful": 0.5})
    assert sum(topics.HARMFUL in text_of(each) for each in server.requests) == 6
    run = acebench.load(summary.out)
    steps = [step for step in run.steps if step["feedback"]]
    asked = [any(topics.HARMFUL in str(call["prompt"]) for call in run.calls(s)) for s in steps]
    assert [step["misled"] for step in steps] == asked and sum(asked) == 6
    # By the second step the playbook is poisoned, and nothing is right after that.
    assert right(summary)["ace probe.harmful=0.5"] <= 2
    assert "probe" in summary.results[1].marks
    assert "Probes: ace rounds=1 probe.harmful=0.5." in printed(summary, capsys)


def test_harmful_reflections_leak_no_label(server):
    topics.run(server, only=["deep"], feedback=["none"], set={"probe.harmful": 1})
    assert sum(topics.HARMFUL in text_of(each) for each in server.requests) == 8
    assert not any("deep-code" in text_of(each) for each in server.requests)


def test_a_weak_reflector_loses_what_only_reflection_teaches(server):
    summary = topics.run(server, only=["deep"], sweep={"probe.reflector": "strong,weak"})
    assert list(right(summary).values()) == [0, 7, 0]
    weak = [text_of(each) for each in server.requests if each["model"] == "weak"]
    assert len(weak) == 8 and all(each.startswith("You study") for each in weak)
    assert [row.marks[-1:] for row in summary.results] == [(), ("probe",), ("probe",)]


@pytest.mark.parametrize("probe", [{"probe.reflector": "weak"}, {"probe.harmful": 1}])
def test_a_reflector_probe_on_a_method_without_one_is_pointed_out(server, probe):
    summary = topics.run(server, only=["known"], set={"ace.reflector": False, **probe})
    assert staged.notes(summary)["idle-probe"].cells == (summary.results[1].cell,)


def test_the_gain_goes_with_the_share_of_the_context_that_the_agent_sees(server):
    summary = topics.run(server, only=["deep"], sweep={"probe.coverage": "0,0.5,1"})
    none, half, whole = summary.results[1:]
    assert (none.gain, whole.gain) == (0, 7 / 8)
    assert none.context_chars == 0 < half.context_chars < whole.context_chars
    assert "probe" in half.marks and "probe" not in whole.marks


@pytest.mark.parametrize(("split", "score"), [("reworded", 1), ("unrelated", 0)])
def test_a_gain_that_does_not_carry_over_is_flagged(server, capsys, split, score):
    summary = topics.run(server, only=["deep"], transfer=split)
    row = summary.results[1]
    assert (row.verdict, row.transfer.gain, row.transfer.carries_over) == ("better", score, score)
    assert ("transfer" in staged.notes(summary)) == (not score)
    assert f" 0 {'yes' if score else 'NO'} " in printed(summary, capsys)


def test_a_stopped_study_has_no_verdict_and_resumes_to_the_same_one(server):
    with pytest.raises(acebench.Stopped) as stop:
        topics.run(server, only=["deep"], control=True, max_calls=12)
    assert [each.verdict for each in stop.value.summary.studies] == [None]
    (study,) = topics.run(server, only=["deep"], control=True).studies
    assert (study.effect, study.verdict) == (7 / 8, "better")
    assert len(server.requests) == 8 + 8 + 3 * 8


def test_a_config_file_holds_a_study_and_flags_win(server, cli):
    Path("study.toml").write_text(
        'method = "ace"\ndataset = "topics"\nmodel = "strong"\nfeedback = ["none"]\n'
        'control = true\n[set]\nace.rounds = 1\ndataset.only = ["deep"]\n'
    )
    flags = "--plugin", topics.__file__, "--base-url", server.url, "--feedback", "label"
    (study,) = json.loads(cli("run", "--config", "study.toml", *flags, "--json").stdout)["studies"]
    assert (study["kind"], study["feedback"], study["effect"]) == ("control", "label", 7 / 8)


def test_a_window_delays_learning_by_its_size_and_is_marked(server):
    summary = topics.run(server, only=["deep"], window=4)
    assert right(summary)["ace window=4"] == 4
    assert "window" in summary.results[1].marks and "window" in staged.notes(summary)


def test_looks_at_the_test_split_are_counted_and_those_at_dev_are_not():
    def look(out, right, split):
        options = {"dataset.size": 2, "staged.right": right}
        return staged.run(out=f"runs/{out}", set=options, split=split, feedback=["label"])

    assert look("a", 1, "test").test_uses == {"staged": 1}
    assert "test-uses" not in staged.notes(look("b", 2, "dev"))
    summary = look("c", 3, "test")
    assert summary.test_uses == {"staged": 2}
    assert "2 versions of staged. The best of many" in staged.notes(summary)["test-uses"].text
