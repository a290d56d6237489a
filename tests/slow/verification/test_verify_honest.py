"""However a run came about, it verifies, and what could not be checked is said."""

import importlib.util
import itertools
import shutil
from pathlib import Path

import pytest

import acebench
import toys
from loopback import Raw, text_of
from tamperings import cell

MOCK = {"model": "mock", "out": "run", "check": False}


def remarks(folder="run", plugin=toys.FILE):
    verification = acebench.verify(folder, plugin=plugin)
    assert verification.ok, verification.findings
    return [f"{each.rule} {each.status}: {each.message}" for each in verification.findings]


def test_warm_ups_windows_probes_controls_transfer_and_sampling_pass_in_full(serve):
    toys.run(
        serve(toys.half_right),
        limit=3,
        train_limit=2,
        warmup=True,
        epochs=2,
        window=2,
        control=True,
        transfer="shifted",
        seeds=[3],
        set={"probe.harmful": 0.5, "probe.coverage": 0.5, "probe.reflector": "other"}
        | {"model.temperature": 1, "model.input_price": 1, "model.output_price": 2},
    )
    assert remarks() == []


def test_a_fit_added_to_a_folder_later_passes_in_full(serve):
    server, options = serve(toys.half_right), {"setting": "offline", "limit": 2, "train_limit": 2}
    toys.run(server, "retrieval", embedder="mock", **options)
    toys.run(server, "tuner", embedder="mock", seeds=[1], **options)
    assert remarks() == []


def test_a_stopped_run_fails_as_unfinished_and_passes_once_resumed(serve):
    tries = itertools.count()

    def flaky(request):
        if "item test-1" in text_of(request):
            return Raw(400, {"error": {"code": "context_length_exceeded", "message": "too long"}})
        trouble = {2: Raw(429, {}, {"Retry-After": "0"}), 5: Raw(0)}
        return trouble.get(next(tries)) or toys.half_right(request)

    server = serve(flaky)
    with pytest.raises(acebench.Stopped):
        toys.run(server, max_calls=20, concurrency=1)
    stopped = acebench.verify("run")
    assert not stopped.ok
    assert all("unfinished" in f.message for f in stopped.findings if f.status == "failed")
    for segment in cell(Path("run")).glob("calls-*"):  # as a kill would leave it
        segment.write_bytes(segment.read_bytes()[:-100])
    summary = toys.run(server)
    assert summary.cost.retries and summary.cost.calls_without_usage and summary.results[0].errors
    assert remarks() == []


def test_an_interactive_attempt_that_went_another_way_after_a_resume_passes(serve, monkeypatch):
    source = Path(toys.FILE).read_text().replace("{self.knocks}", "{os.environ.get('ECHO')}")
    source = source.replace("knocks == 2", "knocks == 3")
    Path("doors.py").write_text(f"import os\n{source}")
    options = {"dataset": "doors", "plugin": "doors.py", "limit": 1}
    server = serve(toys.half_right)
    with pytest.raises(acebench.Stopped):
        toys.run(server, "baseline", max_calls=2, **options)
    monkeypatch.setenv("ECHO", "changed")
    toys.run(server, **options)
    said = remarks(plugin="doors.py")
    assert [each.split()[0] for each in said] == ["COST-1"]


def test_a_warm_start_with_one_label_condition_is_partial_even_without_its_source(cli):
    options = MOCK | {"feedback": ["label"], "limit": 2}
    acebench.run("notes", split="dev", **options | {"out": "first"})
    acebench.run("notes", warm_start=cell(Path("first")), **options)
    shutil.rmtree("first")
    result = cli("verify", "run")
    assert result.exit_code == 0
    assert "BASE-1    partial" in result.stdout
    assert "skipped" not in result.stdout


def test_cells_of_a_methods_earlier_code_are_skipped_and_the_rest_replayed():
    source, options = Path(toys.FILE).read_text(), MOCK | {"plugin": "mine.py", "limit": 2}
    Path("mine.py").write_text(source.replace("[-self.keep :]", "[99]"))
    with pytest.raises(acebench.Error, match="IndexError"):
        acebench.run("blabber", **options)
    for version in (source.replace('"again"', '"once more"'), source):
        Path("mine.py").write_text(version)
        acebench.run("blabber", **options)
    said = remarks(plugin="mine.py")
    assert len(said) == 4
    assert sum("code of the method 'blabber' has changed" in each for each in said) == 2
    assert sum("An earlier cell ended" in each for each in said) == 2


def test_files_that_stayed_behind_are_said_not_failed():
    Path("data.csv").write_text("input,label\nq1,a1\nq2,a2\n")
    Path("context.txt").write_text("Only the submitter has this.")
    acebench.run("fixed", dataset="data.csv", set={"fixed.path": "context.txt"}, **MOCK)
    Path("context.txt").unlink()
    Path("data.csv").write_text("input,label\nother,data\n")
    said = remarks()
    assert "the test split here is not the one that the run used" in said[0]
    assert all("Replayed from the logged first state" in each for each in said[1:])


def test_every_first_party_method_replays():
    extras = {"gepa": "gepa", "mipro": "dspy"}
    methods = [name for name, module in extras.items() if importlib.util.find_spec(module)]
    methods += ["ace", "cheatsheet", "reasoningbank", "awm", "notes", "retrieval", "icl"]
    sizes = {
        "limit": 3,
        "train_limit": 4,
        "set": {"gepa.max_rollouts": 20} if "gepa" in methods else {},
    }
    acebench.run(methods, setting="offline", embedder="mock", **MOCK | sizes)
    assert remarks() == []
