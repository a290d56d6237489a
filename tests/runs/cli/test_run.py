import json
import subprocess
import sys
from pathlib import Path

import pytest

import acebench
import toys

MOCK = ("run", "--model", "mock", "--limit", 2, "--json")


def test_json_has_the_promised_keys(cli):
    printed = json.loads(cli(*MOCK, "--method", "retrieval", "--set", "retrieval.k=2").stdout)
    baseline, labelled, unlabelled = printed["results"]
    assert (baseline["method"], baseline["seed"], baseline["feedback"]) == ("baseline", None, None)
    assert (labelled["feedback"], unlabelled["feedback"]) == ("label", "none")
    assert (labelled["options"], labelled["setting"], labelled["n"]) == ({"k": 2}, "online", 2)
    assert {"seed", "score", "errors", "gain", "gain_interval"} <= labelled.keys()
    assert {"rollouts", "output_tokens", "adaptation_seconds", "stages"} <= labelled["cost"].keys()
    assert (printed["cost"]["calls"], printed["cost"]["calls_without_usage"]) == (6, 0)
    assert baseline["cost"]["adaptation_seconds"] == 0


@pytest.mark.parametrize(("temperature", "seeds"), [(0, [None]), (0.7, [0, 1])])
def test_the_baseline_runs_once_a_seed_only_when_sampling(cli, temperature, seeds):
    flags = ["--method", "baseline", "--seeds", "0,1", "--set", f"model.temperature={temperature}"]
    assert [row["seed"] for row in json.loads(cli(*MOCK, *flags).stdout)["results"]] == seeds


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method retreival", "Did you mean 'retrieval'?"),
        ("--method icl --dataset helpdsk", "Did you mean 'helpdesk'?"),
        ("--method icl --agent drect", "Did you mean 'direct'?"),
        ("--method icl --agent react", "needs a single-turn agent"),
        ("--method icl --set icl.max_token=3", "Did you mean 'icl.max_tokens'?"),
        ("--method icl --set modle.temperature=1", "Did you mean 'model'?"),
        ("--method icl --set icl.max_tokens=many", "icl.max_tokens must be a whole number"),
        ("--method icl --set icl.max_tokens=0", "must be >= 1"),
        ("--method icl --set model.temperature=nan", "must be a number"),
        ("--method icl --set model.extra=[", "must be a JSON object"),
        ("--method icl --set temperature=1", "needs a scope"),
        ("--method icl --set temperature", "is not SCOPE.KEY=VALUE"),
        ("--method icl --sweep model.temperature=0,1", "cannot be swept"),
        ("--method icl --feedback labels", "one of none, verdict, label"),
        ("--method icl --seeds 0,x", "a whole number"),
        ("--method icl --limit 0", "--limit must be 1 or more"),
        ("--method icl --epochs 2", "Add --warmup or --setting offline"),
        ("--method icl --setting offline --split train", "is being scored"),
        ("--method icl --dataset missing.csv", "missing.csv"),
        ("--method icl --plugin missing.py", "no plugin file"),
        ("--method icl --config missing.toml", "Cannot read missing.toml"),
        ("--method icl --max-cost 1", "no known price"),
        (f"--method tuner --plugin {toys.FILE}", "tuner does not run online"),
        ("", "Name a method"),
        ("--method ace,icl", "Give --method once for each"),
        ("--method icl --set ace.rounds=1", "also name it with --method"),
    ],
)
def test_bad_usage_gets_a_message_before_any_call_or_folder(cli, serve, flags, message):
    server = serve(lambda request: "x")
    result = cli("run", "--model", "m", "--base-url", server.url, *flags.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not server.requests
    assert not Path("runs").exists()


def test_a_misspelt_argument_gets_a_suggestion_in_python():
    with pytest.raises(acebench.UsageError, match="Did you mean 'seeds'"):
        acebench.run("icl", model="mock", seed=1)


def test_a_method_may_be_an_instance():
    row = acebench.run(toys.Blabber(keep=1), model="mock", limit=1, check=False).results[1]
    assert (row.method, row.options) == ("blabber", {"keep": 1})


def test_flags_win_over_a_config_file_however_it_was_saved(cli):
    lines = ['method = "retrieval"', "limit = 9", "train-limit = 1", "warmup = true", "seeds = [4]"]
    lines += ["[set]", "retrieval.k = 1", '"retrieval.memory" = 5']
    Path("study.toml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    result = cli(*MOCK, "--config", "study.toml", "--set", "retrieval.k=2")
    row = json.loads(result.stdout)["results"][1]
    assert (row["n"], row["seed"], row["updates"]) == (2, 4, 3)
    assert row["options"] == {"k": 2, "memory": 5}


def test_a_dry_run_counts_what_is_left_and_calls_nothing(cli, serve):
    server = serve(lambda request: "x")
    flags = ["run", "--method", "icl", "--model", "m", "--base-url", server.url, "--out", "run"]
    flags += ["--limit", 3, "--warmup", "--train-limit", 2]
    assert "at least 13 calls" in cli(*flags, "--dry-run").stdout
    assert not server.requests
    assert not Path("run").exists()
    assert cli(*flags, "--max-calls", 4).exit_code == 3
    assert json.loads(cli(*flags, "--dry-run", "--json").stdout)["least_calls"] == 9


def test_overlap_between_splits_is_reported_before_the_run(cli):
    Path("data").mkdir()
    Path("data/train.csv").write_text("input,label\na,1\nb,2\n")
    Path("data/test.csv").write_text("input,label\na,1\nc,2\n")
    result = cli(*MOCK, "--method", "icl", "--dataset", "data", "--warmup", "--dry-run")
    assert "1 of 2 test inputs are also in train" in result.stderr


def test_what_a_plugin_prints_stays_out_of_the_json(cli):
    Path("loud.py").write_text(f"print('hello')\n{Path(toys.FILE).read_text()}")
    result = cli(*MOCK, "--method", "blabber", "--plugin", "loud.py", "--no-check")
    assert len(json.loads(result.stdout)["results"]) == 3


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "acebench", "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "click" in imported
    assert not imported & {"openai", "datasets", "numpy", "matplotlib", "hypothesis", "rich"}
