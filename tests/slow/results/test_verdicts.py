"""Statements about methods: three seeds, pairs, the measures, and what a run could detect."""

import json
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

import acebench
import lucky
import staged
from acebench.loading.traits import DatasetTraits
from acebench.results.constant import constants_of
from acebench.results.power import detectable
from acebench.results.stats import Estimate, over_samples_and_seeds
from acebench.results.verdicts import Matched, PairedTest, Scores, judge_together
from manual import ROOT

SIMULATION = runpy.run_path(str(ROOT / "benchmarks" / "verdicts.py"))
Scenario = SIMULATION["Scenario"]


def test_the_interval_is_the_protocols_formula():
    def task(mean, by_seed):
        return Estimate(mean=mean, variance=0.0008, degrees=15, groups=16, by_seed=by_seed)

    low, high = over_samples_and_seeds([task(0.1, (0, 0.1, 0.2)), task(0.3, (0.3, 0.3, 0.3))])
    by_samples, by_seeds = 2.0423 * 0.04 / 2, 4.3027 * 0.05 / 3**0.5  # t at 30 and at 2 degrees
    half = (by_samples**2 + by_seeds**2) ** 0.5
    assert (low, high) == pytest.approx((0.2 - half, 0.2 + half), abs=1e-5)


def test_a_task_that_asks_the_same_inputs_again_makes_a_gain_no_surer():
    def task(*numbers):
        samples = [
            acebench.Sample(task=acebench.Task(id=str(n), input=str(n)), label="") for n in numbers
        ]
        scores = {str(n): float(n % 4 == 0) for n in numbers}
        ours, theirs = Scores(by_task=scores), Scores(by_task=dict.fromkeys(scores, 0.0))
        return Matched(PairedTest(samples), [ours] * 3, [theirs] * 3)

    first, second = task(*range(100)), task(*range(100, 200))
    alone, twice, apart = (
        judge_together(tasks).interval[1] - 0.25
        for tasks in ([first], [first, first], [first, second])
    )
    assert twice == pytest.approx(alone, rel=0.01)
    assert apart == pytest.approx(alone / 2**0.5, rel=0.01)


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(seeds=3, luck="SD 10"),
        Scenario(seeds=5, luck="collapse", grouped=True),
        Scenario(tasks=(30,) * 8, seeds=3, luck="SD 5, shared", grouped=True),
    ],
)
def test_it_covers_the_true_gain_whatever_the_luck(scenario):
    assert scenario.coverage(300) >= 0.93


def test_it_finds_a_real_gain_about_as_often_as_a_dry_run_says():
    assert Scenario(gain=0.1).power(200) >= 0.8
    gain = detectable(100, 3).gain
    assert 0.7 <= Scenario(tasks=(100,), seeds=3, gain=gain).power(300) <= 0.9


def test_one_seed_gets_no_verdict_and_a_command_that_pays_only_for_the_rest(serve, cli):
    server, _ = serve(lucky.model(skill=0.2)), lucky.write(numbers=range(30))
    first = cli(*lucky.flags(server, "--method=lucky", "--set=lucky.gain=0.8", "--seeds", "1"))
    assert "better in this run" in first.stdout and "Methods" not in first.stdout
    _, command = first.stdout.splitlines()[-1].split("For a verdict, add seeds: acebench ")
    assert command.endswith("--seeds 0,1,2") and command.count("--seeds") == 1
    paid = len(server.requests)
    second = cli(*shlex.split(command))
    assert len(server.requests) - paid == 2 * 30 and "For a verdict" not in second.stdout
    assert second.stdout.index("Methods, with") < second.stdout.index("Results of each run")
    (spread,) = json.loads(Path("run/results.json").read_text())["spreads"]
    assert spread["verdict"] == "better" and spread["gain_interval"][0] > 0


def test_the_constant_earns_the_scorers_partial_credit():
    labels = ["a,b", "c,a", "a,d", "e,f"]
    samples = [acebench.Sample(task=acebench.Task(id=x, input=x), label=x) for x in labels]

    def share(sample, answer):
        return sum(map(str.__eq__, sample.label.split(","), answer.split(","))) / 2

    best = constants_of(lambda use: samples, SimpleNamespace(score=share), DatasetTraits())["test"]
    assert (best.answer, PairedTest(samples, best).constant.score) == ("a,a", 0.375)


def test_two_seeds_have_a_spread_without_a_verdict():
    (spread,) = staged.run(seeds=[0, 1], feedback=["label"]).spreads
    assert spread.mean_gain > 0 and (spread.gain_interval, spread.verdict) == (None, None)


@pytest.mark.slow
def test_every_pair_of_methods_is_compared_and_the_gate_leads_with_its_own(serve, cli):
    server, _ = serve(lucky.model(skill=0.2)), lucky.write(numbers=range(24))
    methods = "--method=lucky", "--method=rival", "--method=third", "--set=third.gain=0.8"
    printed = cli(*lucky.flags(server, *methods, "--seeds=0,1,2", "--in-process")).stdout
    pairs = json.loads(Path("run/results.json").read_text())["comparisons"]
    assert [each["verdict"] for each in pairs] == ["better", "better", "no clear difference"]
    assert {each["count"] for each in pairs} == {3} and pairs[0]["first"] == "third gain=0.8"
    assert "3 comparisons in all" in printed and "Holm" in Path("run/report.html").read_text()
    cli(*lucky.flags(server, "--method=third", "--seeds=0,1,2", out="new"))
    cli(*lucky.flags(server, "--method=third", "--set=third.gain=0.8", "--seeds=0,1,2", out="old"))
    gate = cli("compare", "old", "new", "--max-drop=0.1", f"--plugin={lucky.FILE}")
    assert gate.exit_code == 1 and "WORSE" in gate.stdout.split("\n\n")[1]


def test_a_part_gets_a_verdict_over_its_seeds():
    summary = staged.run(seeds=[0, 1, 2], control=True, feedback=["label"], set={"staged.seed": 0})
    (control,) = summary.study_spreads
    assert (control.seeds, control.effect, control.verdict) == (3, pytest.approx(11 / 30), "better")


def test_the_measures_count_the_last_third_wins_losses_and_the_price_of_a_point():
    baseline, row = staged.run(feedback=["label"], set={"dataset.size": 21}).results
    steps = map(json.loads, Path("runs/a/cells", row.cell, "steps.jsonl").read_text().splitlines())
    scores = [step["score"] for step in steps if step["type"] == "prediction"]
    assert row.measures.last_third_score == pytest.approx(sum(scores[-7:]) / 7)
    assert (row.measures.won, row.measures.lost, row.measures.repeats) == (7, 0, 0)
    spent, base = (r.cost.input_tokens + r.cost.output_tokens for r in (row, baseline))
    assert row.measures.extra_tokens_per_point == pytest.approx((spent - base) / (700 / 21))
    worse = staged.run(feedback=["label"], set={"staged.right": 7}, out="b").results[1].measures
    assert (worse.lost, worse.extra_tokens_per_point) == (3, None)


def test_a_dry_run_says_what_it_could_detect(cli):
    flags = "run", "--method=notes", "--model=mock", "--dry-run"
    said = " ".join(cli(*flags).stdout.split())
    assert "With 48 independent samples and 3 seeds, a true gain of about 21 points" in said
    assert "That assumes" in said
    assert "no gain could be detected" in cli(*flags, "--limit=4").stdout


@pytest.mark.parametrize(
    "name", ["40% of the baseline's samples settled", "A head start of 10 points"]
)
def test_an_accident_that_fools_the_interval_earns_no_verdict(name):
    by_the_interval, verdicts = SIMULATION["ACCIDENTS"][name].rates(0, 60)
    assert by_the_interval > 0.5 and verdicts < 0.05
