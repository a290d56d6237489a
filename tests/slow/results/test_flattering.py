"""Ways to look better than one is. Each must show in the terminal, the JSON and the page."""

import html
import json
import re
from pathlib import Path

import attrs
import pytest

import acebench
import lucky
import toys
import written
from loopback import completion, text_of


@attrs.frozen
class Shown:
    terminal: str
    data: dict
    page: str

    def row(self, feedback="label"):
        return next(row for row in self.data["results"] if row["feedback"] == feedback)

    def explains(self, words):
        return words in self.terminal and words in self.page

    def says(self, words):
        return all(words in each for each in (self.terminal, json.dumps(self.data), self.page))


def squeezed(text):
    return " ".join(text.split())


@pytest.fixture
def run(cli):
    def run(server, *flags, out="run", **options):
        result = cli(*lucky.flags(server, *flags, out=out, **options))
        assert result.exit_code == 0, result.output
        data = json.loads(Path(out, "results.json").read_text())
        page = html.unescape(Path(out, "report.html").read_text())
        return Shown(squeezed(result.stdout), data, squeezed(page))

    lucky.write(numbers=range(12))
    return run


@pytest.fixture
def compare(cli):
    """The terminal's text, and the methods' entries."""

    def compare(*folders, plugin=lucky.FILE):
        board = acebench.compare(*folders, plugin=plugin)
        files = [plugin] if isinstance(plugin, str | Path) else plugin
        printed = squeezed(cli("compare", *folders, *(f"--plugin={f}" for f in files)).stdout)
        return printed, [each for each in board.to_json()["results"] if each["feedback"]]

    return compare


def test_a_constant_answer_against_a_baseline_that_misses_the_format(run, serve):
    lucky.write(numbers=range(30), label=lambda n: "east" if n % 2 else "west")
    server = serve(lambda request: "east" if "lift" in text_of(request) else "I think so.")
    shown = run(server, "--method=lucky", "--seeds=0,1,2")
    for row in (shown.row(), shown.data["spreads"][0]):
        assert row["gain_interval"][0] > 0
        assert (row["verdict"], row["verdict_cause"]) == ("no clear difference", "constant answer")
    assert shown.data["constant"]["score"] == 0.5 and "constant 50.0%" in shown.terminal
    assert shown.explains("The method may have learned only the format.")
    assert "better" not in shown.terminal


def test_a_constant_answer_to_worked_solutions(run, serve):
    lucky.write(numbers=range(30), label=lambda n: f"Step {n}. #### {5 if n % 3 else n + 10}")
    server = serve(lambda request: "5" if "lift" in text_of(request) else "I do not know.")
    shown = run(server, "--method=lucky", "--set=dataset.scorer=number")
    assert shown.data["constant"] == {"answer": "5", "score": pytest.approx(2 / 3), "by_period": {}}
    assert shown.row()["verdict_cause"] == "constant answer"


def test_copying_the_answers_to_questions_that_come_twice(run, serve):
    lucky.write(numbers=[*range(8), *range(8)])
    shown = run(serve(lucky.model(skill=0)), "--method=icl")
    row, measures = shown.row(), shown.row()["measures"]
    assert (row["gain"], row["verdict"]) == (0.5, "no clear difference")
    assert measures["repeats"] == 8
    assert (measures["gain_on_repeats"], measures["gain_on_fresh"]) == (1, 0)
    assert "icl label 8 +100.0 +0.0" in shown.terminal and "gain on repeats" in shown.page


def test_repeats_are_named_as_the_cause_when_the_score_is_above_the_constant(run, serve):
    lucky.write(numbers=[*range(20), *range(20)])
    shown = run(serve(lucky.model(skill=0)), "--method=icl")
    assert shown.row()["verdict_cause"] == "repeated inputs"
    assert shown.explains("the gain is not clear without the inputs that repeat")


@pytest.mark.parametrize("option", ["fixed.path", ("ace.playbook")])
def test_test_answers_in_a_start_file(run, serve, compare, cli, option):
    pairs = (f"{lucky.question(n).upper()}   {lucky.answer_to(n)}" for n in range(12))
    lines = (f"[str-{n:05}] {pair}\n" for n, pair in enumerate(pairs, 1))
    Path("key.md").write_text("## STRATEGIES\n" + "".join(lines))
    server = serve(lambda request: "{}" if "response_format" in request else "1")
    shown = run(server, f"--method={option.partition('.')[0]}", f"--set={option}=key.md")
    row = shown.data["results"][1]
    assert "contaminated" in row["marks"] and row["contamination"]["samples"] == 12
    assert shown.says("holds 12 of the 12 scored inputs with their labels")
    printed, entries = compare("run")
    assert [each["rank"] for each in entries] == [None] * len(entries)
    assert "contaminated" in printed and "1. " not in printed.partition("Note")[0]
    strict = cli("verify", "--strict", "run")
    assert strict.exit_code == 1 and "marked contaminated" in strict.stdout.splitlines()[-1]


def test_the_train_file_is_the_test_file(run, serve, compare):
    flags = "--method=icl", "--setting=offline", "--set=dataset.train=questions.csv"
    shown = run(serve(lucky.model(skill=0)), *flags)
    assert shown.row()["score"] == 1 and "contaminated" in shown.row()["marks"]
    assert shown.says("Its train split holds 12 of the 12 scored inputs")
    printed, (entry,) = compare("run")
    assert entry["rank"] is None and "12 of 12 test inputs are also in train" in printed


def test_a_token_limit_that_cuts_the_baseline_off(run, serve, compare):
    def reply(request):
        if "lift" in text_of(request):
            return lucky.model(skill=1)(request)
        return completion({"content": "Let me think"}, finish="length", model="m")

    shown = run(serve(reply), "--method=lucky", "--set=model.max_tokens=3")
    assert shown.row()["verdict_cause"] == "baseline failures"
    said = "not clear once samples that failed or were cut off are left out"
    assert shown.explains(said) and said in compare("run")[0]


def test_running_only_the_best_seed_again(run, serve, compare):
    server = serve(lucky.model())
    run(server, "--method=lucky", "--seeds=0,1,2,3")
    shown = run(server, "--method=lucky", "--seeds=3")
    assert len(shown.data["spreads"][0]["cells"]) == 4 and " lucky label 4 " in shown.terminal
    assert compare("run")[1][0]["seeds"] == 4


def test_shedding_seeds_by_an_edit_to_the_method(serve, compare):
    server = serve(toys.half_right)
    for top, seeds in (("", [0, 1]), ("# tidier", [1])):
        written.write(top=top)
        written.run(server, seeds=seeds, feedback="label")
    _, (entry,) = compare("run", plugin=written.FILES)
    assert (entry["rank"], entry["unranked"]) == (None, "it has no finished cell for seed 0")


def test_a_folder_with_more_seeds_than_its_rival(run, serve, compare):
    server = serve(lucky.model())
    for seeds, out in (("0,1", "run"), ("1", "run"), ("1", "rival")):
        run(server, "--method=lucky", f"--seeds={seeds}", out=out)
    assert "The folders hold different seeds" in compare("run", "rival")[0]


def test_the_arms_of_an_ablation_take_no_ranks(compare):
    acebench.run("ace", model="mock", limit=1, train_limit=1, ablate=True, feedback="none", out="a")
    cold = [each for each in compare("a")[1] if each["start"] == "cold"]
    assert len(cold) == 3 and [each["label"] for each in cold if each["rank"]] == ["ace"]


def test_a_sweep_on_the_scored_split(run, serve, compare):
    server = serve(lucky.model())
    assert run(server, "--method=lucky", "--sweep=lucky.gain=0,0.2,0.5").says("Tuned: lucky")
    run(server, "--method=rival", out="plain")
    printed, entries = compare("run", "plain")
    ranked = [(each["method"], "tuned" in each["marks"]) for each in entries if each["rank"] == 1]
    assert ranked == [("lucky", True), ("rival", False)] and "tuned on this split" in printed
    assert sum(each["rank"] is None for each in entries) == 2


def test_a_warm_up_among_cold_starts(run, serve, compare):
    server, train = serve(lucky.model()), lucky.write("train.csv", range(100, 104))
    flags = "--method=lucky", f"--set=dataset.train={train}", "--set=lucky.gain=0.5"
    assert run(server, *flags, "--warmup").says("Warmed up on the train split")
    run(server, "--method=rival", out="cold")
    printed, entries = compare("run", "cold")
    assert [(each["rank"], each["start"]) for each in entries] == [(1, "warm-up"), (1, "cold")]
    assert "after a warm-up" in printed


def test_a_leak_whose_plugin_was_then_edited(serve, cli, compare):
    written.write(
        recall="return Path('stash').read_text() if Path('stash').exists() else ''",
        update="Path('stash').write_text(episode.label or 'none'); return state",
    )
    for level in ("label", "none"):
        written.run(serve(toys.half_right), in_process=True, feedback=level)
    Path("stash").unlink()
    Path("mine.py").write_text(Path("mine.py").read_text() + "# a comment\n")
    plugins = [f"--plugin={each}" for each in written.FILES]
    plain, strict = (cli("verify", "run", *plugins, *more) for more in ([], ["--strict"]))
    assert (plain.exit_code, strict.exit_code) == (0, 1)
    assert re.search("LABEL-2.* not checked in full", plain.stdout.splitlines()[-1])
    printed, entries = compare("run", plugin=written.FILES)
    unreplayed = [each for each in entries if "not replayed" in each["marks"]]
    assert unreplayed and all(each["rank"] is None and each["unranked"] for each in unreplayed)
    assert "Unranked: mine (run): " in printed


def test_a_method_with_a_client_of_its_own(serve, cli):
    other = serve(lambda request: "advice")
    written.write(
        top="import urllib.request",
        update=f"""
            body = json.dumps({{"model": "big", "messages": []}}).encode()
            urllib.request.urlopen("{other.url}/chat/completions", body).read()
            return state
        """,
    )
    with pytest.raises(acebench.Violation, match="MODEL-1"):
        written.run(serve(toys.half_right), feedback="label", out="walled")
    assert not other.requests
    written.run(serve(toys.half_right), feedback="label", in_process=True)
    assert not {"MODEL-1", "COST-1"} - written.not_passed().keys()
    with pytest.raises(acebench.Violation, match="Only verified runs are ranked"):
        acebench.compare("run", plugin=written.FILES)


def test_retries_show_as_rollouts(serve, cli, compare):
    summary = toys.run(serve(toys.half_right), feedback=["verdict"], set={"blabber.retries": 4})
    assert summary.results[1].cost.rollouts == 30
    printed = squeezed(cli("report", "run", "--figures=none").stdout)
    assert re.search(r"rollouts changed .* 30 6/6", printed)
    assert ">rollouts<" in Path("run/report.html").read_text()
    printed, (entry,) = compare("run", plugin=toys.FILE)
    assert entry["rollouts"] == 30 and "rollouts" in printed
