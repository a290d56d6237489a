"""Running a suite: one budget, one limit, one resume and one headline."""

import json
import math
import threading
import time
from pathlib import Path
from statistics import fmean, stdev

import attrs
import pytest
from scipy.stats import t as student

import acebench
import suites
import toys
from acebench.experiment.suite import packaged_suites, read_suite
from suites import FILE, row, run

SMALL = {"seeds": [0], "feedback": "label", "limit": 4}


@pytest.fixture
def server(serve):
    suites.write()
    return serve(suites.skilled)


def scores_in(task, pattern):
    """By seed and sample, straight from the files."""
    found = []
    for path in sorted(Path("run", task, "cells").glob(f"{pattern}/steps.jsonl")):
        steps = map(json.loads, path.read_text().splitlines())
        found.append({s["task"]: s["score"] for s in steps if s["type"] == "prediction"})
    return found


def by_hand():
    """The protocol's formula, for samples that are each a group of their own."""
    scores, gains, variances, degrees = [], [], [], []
    for task, n in suites.SIZES.items():
        (baseline,), seeds = scores_in(task, "baseline-*"), scores_in(task, "icl-label-*")
        scores.append(fmean(fmean(each.values()) for each in seeds))
        gains.append([fmean(each[i] - baseline[i] for i in baseline) for each in seeds])
        d = [fmean(each[i] - baseline[i] for each in seeds) for i in baseline]
        squares = sum((x - fmean(d)) ** 2 for x in d) * n / (n - 1) + max(d) ** 2
        variances.append(max(squares, (math.log(40) / 1.959964 * max(d)) ** 2) / n**2)
        degrees.append(n - 1)
    pooled = sum(variances) ** 2 / sum(v**2 / k for v, k in zip(variances, degrees, strict=True))
    by_seed = [fmean(pair) for pair in zip(*gains, strict=True)]
    over_samples = student.ppf(0.975, pooled) * math.sqrt(sum(variances)) / 2
    over_seeds = student.ppf(0.975, 2) * stdev(by_seed) / math.sqrt(3)
    gain, half = fmean(by_seed), math.hypot(over_samples, over_seeds)
    return fmean(scores), gain, gain - half, gain + half


def test_the_headline_equals_a_calculation_by_hand(server, cli):
    flags = ["--method=icl", "--feedback=label", "--model=m", f"--base-url={server.url}"]
    printed = json.loads(cli("run", "--suite", FILE, *flags, "--out=run", "--json").stdout)
    baseline, icl = printed["overall"]
    assert (baseline["method"], baseline["score"], baseline["gain"]) == ("baseline", 0.25, None)
    assert (icl["setting"], icl["feedback"], icl["verdict"]) == ("online", "label", "better")
    assert (icl["score"], icl["gain"], *icl["gain_interval"]) == pytest.approx(by_hand())
    assert list(printed["tasks"]) == ["sums", "doubles"]
    assert printed["tasks"]["sums"]["results"][0]["n"] == 16
    assert printed["cost"]["calls"] == len(server.requests) == 4 * 24
    assert printed["trial"] == []
    assert json.loads(Path("run/results.json").read_text())["overall"] == printed["overall"]


def test_tasks_share_a_budget_and_a_resume_pays_for_nothing_twice(server):
    with pytest.raises(acebench.Stopped, match="--max-calls") as stop:
        run(server, max_calls=11, **SMALL)
    assert len(server.requests) == stop.value.summary.cost.calls == 11
    assert not stop.value.summary.finished
    with pytest.raises(acebench.Stopped):  # a task that is left out has still spent its share
        run(server, max_calls=11, task="doubles", **SMALL | {"seeds": [0, 1]})
    assert len(server.requests) == 11
    assert run(server, **SMALL).cost.calls == len(server.requests) == 16


def test_tasks_run_side_by_side_under_one_limit_on_calls(serve):
    def reply(request):
        task = request["messages"][-1]["content"].split()[0]
        with lock:
            waiting.append(task)
            seen.append(list(waiting))
        time.sleep(0.02)
        with lock:
            waiting.remove(task)
        return "0"

    suites.write(sums="set = { model.max_tokens = 9 }")
    lock, waiting, seen = threading.Lock(), [], []
    run(serve(reply), concurrency=3, **SMALL | {"limit": 8})
    assert max(map(len, seen)) == 3
    assert any(len(set(each)) == 2 for each in seen)


def test_a_second_method_reuses_the_baselines(server):
    run(server, **SMALL)
    server.requests.clear()
    summary = run(server, "retrieval", **SMALL)
    assert len(server.requests) == 8
    assert [each.method for each in summary.overall] == ["baseline", "icl", "retrieval"]


@pytest.mark.parametrize("error", ["KeyError('bug')", "acebench.UsageError('no file')"])
def test_a_task_that_fails_does_not_lose_the_others(server, error):
    suites.write_method(update=f"if 'sums' in episode.task.input:\n    raise {error}\nreturn [1]")
    with pytest.raises(acebench.Error) as failure:
        run(server, "mine", in_process=True, concurrency=1, **SMALL)
    mine = row(failure.value.summary, "mine")
    assert (mine.score, mine.scores) == (None, {"doubles": 0.75})
    assert "mine has no mean score: it has not finished sums." in failure.value.summary.notes


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--limit=2"], "it changes limit"),
        (["--task=doubles"], "it leaves out sums"),
        (["--seeds=0"], "icl has other seeds than 0, 1, 2"),
        (["--set=dataset.scorer=exact"], "it changes dataset.scorer"),
    ],
)
def test_less_than_the_whole_suite_is_marked_as_a_trial(cli, flags, why):
    suites.write(top='limit = 3\nfeedback = ["label"]')
    printed = cli("run", "--suite", FILE, "--method=icl", "--model=mock", "--out=run", *flags)
    assert "(MOCK MODEL, TRIAL, PARTIAL)" in printed.stdout
    assert max(map(len, printed.stdout.splitlines())) <= 80
    assert json.loads(Path("run/results.json").read_text())["trial"] == [why]


def test_a_limit_never_makes_a_task_larger(server):
    suites.write(sums="limit = 2")
    tasks = run(server, **SMALL).tasks
    assert [each.results[0].n for each in tasks.values()] == [2, 4]


def test_what_a_task_sets_for_a_method_does_not_split_its_row(server):
    suites.write(sums="window = 2\nset = { icl.max_tokens = 900, ace.rounds = 1 }")
    icl = row(run(server, **SMALL))
    assert (icl.label, list(icl.scores)) == ("icl", ["sums", "doubles"])


@attrs.define
class Greeter:
    word: str = "hello"
    times: int = 1

    def start(self):
        return None

    def recall(self, state, task, model):
        return self.word * self.times

    def update(self, state, episode, model):
        return state


@pytest.mark.parametrize("method", [Greeter, Greeter(times=2)], ids=["class", "instance"])
def test_a_suites_options_reach_a_method_that_is_not_given_by_name(method):
    Path("mine.toml").write_text('[tasks.helpdesk]\nset = { greeter.word = "hi" }')
    summary = acebench.run(method, suite="mine.toml", model="mock", check=False, **SMALL)
    assert summary.tasks["helpdesk"].results[1].options["word"] == "hi"


def test_each_setting_has_its_own_rows_and_a_method_its_own_epochs():
    Path("two.toml").write_text(
        """
        limit = 2
        train_limit = 2
        [tasks.frozen]
        dataset = "items"
        setting = "offline"
        method = ["blabber", "tuner"]
        per_method = { blabber = { epochs = 2 } }
        [tasks.live]
        dataset = "items"
        method = "blabber"
        """
    )
    options = {"suite": "two.toml", "model": "mock", "plugin": toys.FILE, "feedback": "label"}
    options |= {"check": False, "in_process": True, "progress": False}
    rows = acebench.run(**options).overall
    assert [(each.label, each.tasks) for each in rows if each.feedback] == [
        ("blabber epochs=2", ("frozen",)),
        ("tuner", ("frozen",)),
        ("blabber", ("live",)),
    ]
    assert list(acebench.run("tuner", **options).tasks) == ["frozen"]


def test_a_ceiling_is_the_baseline_with_the_rules_and_is_no_method(serve):
    server = serve(lambda request: "maple" if "the desk is" in str(request) else "?")
    summary = run(server, suite="quick", task="helpdesk", **SMALL | {"limit": 12})
    assert summary.ceilings["m"]["helpdesk"] > 0
    assert [(each.method, each.score) for each in summary.overall] == [("baseline", 0), ("icl", 0)]
    with pytest.raises(acebench.UsageError, match="items has no written rules"):
        toys.run(server, "icl", ceiling=True, out="other")


def test_a_dry_run_gives_calls_and_dollars_for_each_task_and_calls_nothing(server, cli):
    prices = ["--set=model.input_price=1", "--set=model.output_price=2"]
    flags = ["--method=ace", "--model=m", f"--base-url={server.url}", "--out=run", *prices]
    found = json.loads(cli("run", "--suite", FILE, *flags, "--dry-run", "--json").stdout)
    sums = found["tasks"]["sums"]
    assert (sums["least_calls"], found["least_calls"]) == (7 * 16, 7 * 24)
    assert sums["likely_calls"] > 3 * sums["least_calls"]
    assert 0.0005 < sums["likely_dollars"] / sums["likely_calls"] < 0.002
    assert not server.requests
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("text", "flags", "said"),
    [
        ("name = 'x'", [], "needs 1 to 100 tables"),
        ("[tasks.'../up']", [], "cannot be named '../up'"),
        ("[tasks.a]\ndataset = 'helpdesk'\nlimt = 3", [], "task a: Unknown option 'limt'"),
        ("[tasks.helpdesk]\nmodel = 'other'", [], "all tasks share model"),
        ("version = '1'\n[tasks.helpdesk]", [], "version must be a whole number"),
        ("[tasks.helpdesk]\n[tasks.b]\ndataset = 'gone.csv'", [], "Task b: "),
        ("[tasks.helpdesk]\n[tasks.symptoms]", [], "test.jsonl is missing"),
        ("[tasks.helpdesk]", ["--task=helpdsk"], "Did you mean 'helpdesk'?"),
        ("[tasks.helpdesk]", ["--dataset=helpdesk"], "names its own datasets"),
        ("[tasks.helpdesk]", ["--set=ace.rounds=1"], "Unknown scope 'ace'"),
        ("[tasks.helpdesk]", ["--suite=cor"], "Did you mean 'core'?"),
    ],
)
def test_a_bad_suite_is_refused_before_any_call(server, cli, text, flags, said):
    Path("bad.toml").write_text(text)
    usual = ["--method=icl", "--model=m", f"--base-url={server.url}", "--out=run"]
    result = cli("run", "--suite=bad.toml", *usual, *flags)
    assert result.exit_code == 2
    assert said in result.stderr
    assert not server.requests
    assert not Path("run").exists()


def test_a_folder_keeps_to_its_suite_and_a_refusal_leaves_it_as_it_was(server):
    run(server, **SMALL)
    before = {path: path.read_bytes() for path in Path("run").rglob("*.json")}
    with pytest.raises(acebench.UsageError, match="holds the suite tiny 1"):
        run(server, suite="quick")
    with pytest.raises(acebench.UsageError, match="holds a suite"):
        acebench.run("icl", model="mock", out="run")
    with pytest.raises(acebench.UsageError, match="limit was 4"):
        run(server)
    assert {path: path.read_bytes() for path in before} == before


def test_the_packaged_suites_can_be_read():
    tasks = {name: list(read_suite(name).tasks) for name in packaged_suites()}
    assert list(tasks) == ["ace-appworld", "ace-finance", "core", "core-dev", "quick"]
    assert " ".join(tasks["core"]) == (
        "bfcl scienceworld finer formula symptoms game24 clinc helpdesk mix"
    )
    assert tasks["core-dev"] == tasks["core"]


def test_a_third_partys_method_is_checked_once_for_all_tasks(server, monkeypatch):
    def counted(*arguments):
        checks.append(arguments[2].stream)
        return real(*arguments)

    from acebench.experiment import precheck

    checks, real = [], precheck.quick
    monkeypatch.setattr(precheck, "quick", counted)
    suites.write_method()
    summary = run(server, "mine", check=True, seeds=[0])
    assert checks == [16]
    assert not any("skipped" in note for note in summary.notes)


def test_an_option_that_departs_from_the_tasks_own_shows_in_the_label(server):
    suites.write(sums="set = { icl.max_tokens = 900 }")
    summary = run(server, task="sums", set={"icl.max_tokens": 4000}, **SMALL)
    assert row(summary).label == "icl max_tokens=4000"


def test_a_damaged_suite_json_is_named_and_written_again(server, cli):
    run(server, **SMALL)
    Path("run/suite.json").write_text("[]")
    assert "suite.json is damaged" in cli("report", "run").stderr
    assert run(server, **SMALL).cost.calls == len(server.requests) == 16


def test_two_plugin_files_each_get_the_module_beside_them(server):
    for name, context in (("one", "HINT"), ("two", "nothing")):
        suites.write_method(top="import helper")
        source = Path("mine.py").read_text().replace("'HINT'", "helper.CONTEXT")
        Path(name).mkdir()
        Path(name, "method.py").write_text(source.replace('"mine"', repr(name)))
        Path(name, "helper.py").write_text(f"CONTEXT = {context!r}")
    plugins = ["one/method.py", "two/method.py"]
    summary = run(server, ["one", "two"], plugin=plugins, seeds=[0], feedback="label")
    assert [row(summary, name).score for name in ("one", "two")] == [0.90625, 0.25]
