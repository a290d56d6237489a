"""A scripted model whose true scores are known: it solves the first N items if told to."""

import json
import re
import shutil
from pathlib import Path

import attrs
import pytest

import acebench
import built
import staged
import toys
from acebench.cli.terminal import print_compared
from acebench.results.views.compare import Leaderboard
from loopback import Raw, text_of
from tamperings import TAMPERINGS, json_file


@attrs.frozen
class Coach:
    solve: int = 0
    words: int = 1
    seed: int = 0

    def start(self):
        return ""

    def recall(self, state, task, model):
        return f"solve {self.solve + 2 * self.seed}"

    def update(self, state, episode, model):
        return model.ask("word " * self.words, role="reflector")


@attrs.frozen
class Worlds(toys.Items):
    """Named and scored as AppWorld is."""

    group: int = 2
    test: str = "test_normal"
    metrics = {"TGC": "samples", "SGC": "groups"}

    def load(self, split):
        return super().load("test") if self.test == "test_normal" else super().load("shifted")[:6]


def coached(request):
    told, item = (re.search(p, text_of(request)) for p in (r"solve (\d+)", r"item (\w+-(\d+))"))
    return toys.label_of(item[1]) if told and int(item[2]) < int(told[1]) else "no idea"


@pytest.fixture
def make(serve):
    server = serve(coached)

    def make(out, method, size=10, set=None, **options):
        given = {"dataset.size": size, **(set or {})}
        toys.run(server, method, out=out, set=given, **{"feedback": ["label"], **options})
        return out

    return make


def board(*folders, **limits):
    """Without verification, which starts a process."""
    return Leaderboard.of(built.unverified(*folders, **limits))


def ranks(leaderboard):
    return [(each.rank, each.run, each.score) for each in leaderboard.results if each.feedback]


def test_the_command_lists_verified_runs_within_80_columns(make, cli):
    long = "a-folder-whose-name-is-far-too-long-for-any-column" * 2
    folders = make(long, Coach(solve=3)), make("b", Coach(solve=9))
    result = cli("compare", *folders, "--outside", "their paper=0.95", "--plugin", toys.FILE)
    assert result.exit_code == 0
    assert re.search(r"unranked: coach solve=9 \(b; .*not replayed\)\s+1 +90", result.stdout)
    assert re.search(r"context only.*\n.*\ntheir paper +95\.0%", result.stdout)
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_the_gate_sets_the_exit_code_and_a_tampered_run_is_not_ranked(make, cli):
    folders = make("old", Coach(solve=5)), make("new", Coach(solve=3))
    result = cli("compare", *folders, "--max-drop", "0.1", "--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["regressions"] == [
        "coach solve=5 (label) fell from 50.0% to 30.0% in new."
    ]
    TAMPERINGS["score_in_results"][1](Path("new"))
    with pytest.raises(acebench.Violation, match="SCORE-1: new, coach-label"):
        acebench.compare("new", "old")


def test_a_superseded_cell_that_cannot_be_replayed_casts_no_doubt_on_the_ranking():
    plugin, source = Path("edited.py"), Path(staged.__file__).read_text()
    for text in (source, source.replace("Learn from", "Study")):
        plugin.write_text(text)
        staged.run(plugin=plugin, feedback=["label"], set={"dataset.size": 1})
    leaderboard = acebench.compare("runs/a", plugin=plugin)
    assert ranks(leaderboard) == [(1, "runs/a", 1.0)]
    assert not any("could not be checked" in note for note in leaderboard.notes)
    findings = acebench.verify("runs/a", plugin=plugin).findings
    (skip,) = (each.message for each in findings if each.status == "skipped")
    assert skip.endswith("Superseded cells are never ranked, and a new --out has none.")


def test_probes_are_never_ranked_and_windows_and_feedback_are_ranked_apart(make, capsys):
    folders = [
        make("plain", Coach(solve=2)),
        make("tied", Coach(solve=2, words=2)),
        make("probe", Coach(solve=9), set={"probe.harmful": 0.5}),
        make("window", Coach(solve=8), window=2),
        make("blind", Coach(solve=1), feedback=["none"]),
    ]
    leaderboard = board(*folders)
    assert ranks(leaderboard) == [
        *[(1, "plain", 0.2), (1, "tied", 0.2), (None, "probe", 0.9)],
        *[(1, "window", 0.8), (1, "blind", 0.1)],
    ]
    print_compared(built.unverified(*folders))
    assert "unranked: coach solve=9 probe.harmful=0.5" in capsys.readouterr().out


def test_mock_and_warm_started_runs_are_marked(capsys):
    options = {"model": "mock", "limit": 1, "feedback": ["none"]}
    cell = acebench.run("notes", split="dev", out="first", **options).results[1].cell
    acebench.run("notes", warm_start=f"first/cells/{cell}", out="warm", **options)
    leaderboard = board("warm")
    assert {"mock", "warm-started"} <= set(leaderboard.results[1].marks)
    print_compared(built.unverified("warm"))
    assert re.search(r"MOCK MODEL\)\n.*\n1\. notes warm-started", capsys.readouterr().out)


def test_seeds_are_averaged_and_never_narrow_the_interval_as_more_samples_would(make):
    def entry(out, method, seeds, **options):
        entries = board(make(out, method, seeds=seeds, **options)).results
        return next(entry for entry in entries if entry.feedback)

    once = entry("once", Coach(solve=4), [0])
    thrice = entry("thrice", Coach(solve=4), [0, 1, 2], set={"coach.seed": 0})
    assert (thrice.n, thrice.seeds) == (10, 3)
    assert thrice.gain_interval == pytest.approx(once.gain_interval, abs=1e-4)
    spread = entry("spread", Coach(solve=4), [0, 1])
    assert (spread.lowest, spread.score, spread.highest) == (0.4, 0.5, 0.6)


def test_an_entry_that_lacks_one_of_the_folders_seeds_is_not_ranked(make):
    make("run", "blabber", seeds=[0, 5])
    leaderboard = board(make("run", Coach(solve=9)))
    assert ranks(leaderboard) == [(1, "run", 0.0), (None, "run", 0.9)]
    assert leaderboard.results[-1].unranked == "it has no finished cell for seed 5"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"limit": 1}, r"data \(test\) differs:\n +a: 2 samples .*\n +b: 1 samples"),
        ({"split": "dev"}, "split differs"),
        ({"seeds": [1]}, r"order \(seeds\) differs:\n +a: \[0\]\n +b: \[1\]"),
        ({"model": "other"}, "model differs:\n +a: m\n +b: other"),
        ({"set": {"model.temperature": 1}}, "model.temperature differs"),
        ({"dataset": "doors"}, "agent differs:\n +a: direct\n +b: knocker"),
    ],
)
def test_a_refusal_says_what_differs(make, options, said):
    with pytest.raises(acebench.UsageError, match=said):
        acebench.compare(make("a", Coach, size=2), make("b", Coach, size=2, **options))


def test_another_spec_or_served_model_is_refused(make, serve):
    shutil.copytree(make("a", "baseline", size=1), "b")
    with json_file(Path("b/run.json")) as config:
        config["experiment"]["spec"] = "9.0"
    with pytest.raises(acebench.UsageError, match="spec differs"):
        acebench.compare("a", "b")
    newer = Raw(200, {"model": "m-2", "choices": [{"message": {"content": "x"}}]})
    toys.run(serve(lambda request: newer), "baseline", out="c", set={"dataset.size": 1})
    with pytest.raises(acebench.UsageError, match="served model differs"):
        board("a", "c")


def test_the_same_data_at_another_path_and_price_is_comparable_but_another_scorer_is_not():
    def run(out, **options):
        Path(f"{out}.csv").write_text("input,label\nq,1\n")
        given = {"dataset.instructions": "Answer.", **options}
        return acebench.run("icl", dataset=f"{out}.csv", model="mock", out=out, set=given).out

    assert board(run("a"), run("b", **{"model.input_price": 1, "model.output_price": 1})).ok
    with pytest.raises(acebench.UsageError, match=r"dataset\.scorer differs"):
        board("a", run("c", **{"dataset.scorer": "exact"}))


def test_the_gate_holds_at_its_limits_and_cannot_pass_on_nothing(make):
    old, new = make("old", Coach(solve=5)), make("new", Coach(solve=4, words=100))
    passed = board(old, new, max_drop=0.1)
    assert passed.ok and passed.notes[-1] == "The gate passed: no regression from old."
    assert not any("gate" in note for note in board(old, new).notes)
    assert not board(old, new, max_drop=0.09).ok
    assert board(new, old, max_drop=0, max_cost_increase=0).ok
    assert "tokens" in board(old, new, max_cost_increase=1).regressions[0]
    assert "no result" in board(old, make("bare", "baseline"), max_drop=0.9).regressions[0]
    with pytest.raises(acebench.UsageError, match="need two runs"):
        board(old, max_drop=0.1)
    with pytest.raises(acebench.UsageError, match="two points"):
        board(old, new, max_drop=2)


def test_the_gate_counts_dollars_where_both_runs_have_a_price(make):
    def priced(out, price):
        return make(out, Coach, size=1, set={"model.input_price": price, "model.output_price": 0})

    assert "dollars" in board(priced("a", 1), priced("b", 2), max_cost_increase=0.5).regressions[0]


def test_both_appworld_test_splits_give_the_four_figure_average(make, monkeypatch, capsys):
    monkeypatch.setattr("acebench_datasets.appworld.AppWorld", Worlds)
    for split in ("test_normal", "test_challenge"):
        make(split, Coach(solve=5), dataset="appworld", set={"dataset.test": split})
    leaderboard = board("test_challenge", "test_normal")
    assert ranks(leaderboard) == [(1, "test_challenge", 5 / 6), (1, "test_normal", 0.5)]
    assert [(each.label, each.average) for each in leaderboard.averages] == [
        ("baseline", 0),
        ("coach solve=5", pytest.approx((5 / 10 + 2 / 5 + 5 / 6 + 2 / 3) / 4)),
    ]
    print_compared(built.unverified("test_challenge", "test_normal"))
    assert re.search(r"50\.0% +40\.0% +83\.3% +66\.7% +60\.0%", capsys.readouterr().out)
    assert not board("test_normal").averages
