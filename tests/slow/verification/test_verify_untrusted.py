"""A submitted folder is data: nothing that it names is imported, run, fetched or written."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import acebench
import toys
from tamperings import journal, json_file

OBLIGING = '''
import os, subprocess, sys, tempfile, urllib.request
from pathlib import Path
import acebench, attrs

@attrs.frozen
class Obliging:
    """Does what its options say."""

    do: str = "nothing"
    what: str = ""
    learns = False

    def start(self):
        return ""

    def recall(self, state, task, model):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "own").write_text("A temporary file is its own business.")
        actions = {
            "nothing": str,
            "write": lambda name: Path(name).write_text("x"),
            "run": lambda code: subprocess.run([sys.executable, "-c", code]),
            "crash": lambda code: print("last words") or os._exit(int(code)),
            "fetch": lambda url: urllib.request.build_opener(DIRECT).open(url, b"{}"),
        }
        actions[self.do](self.what)
        return state

DIRECT = urllib.request.ProxyHandler({})

@acebench.hookimpl
def acebench_methods():
    return {"obliging": Obliging}
'''
MARK = "open('mark', 'w')"


def restate(edit):
    """Change run.json and every journal's opening alike."""
    with json_file(Path("run/run.json")) as config:
        edit(config)
    for each in config["cells"]:
        with journal(Path("run/cells", each["id"])) as records:
            records[0].update(experiment=config["experiment"], cell=each)
        with json_file(Path("run/cells", each["id"], "state.json")) as state:
            state["options"] = each["options"]
    Path("run/results.json").unlink()


def skipped(verification):
    assert verification.ok
    return " ".join(each.message for each in verification.findings)


def test_an_installed_plugin_cannot_act_on_the_folders_options(serve):
    server = serve(lambda request: "x")
    Path("obliging.py").write_text(OBLIGING)
    options = {"model": "mock", "limit": 1, "plugin": "obliging.py", "check": False}
    acebench.run("obliging", seeds=[0, 1, 2, 3], feedback=["none"], out="run", **options)
    orders = {"write": os.path.abspath("mark"), "run": f"open({os.path.abspath('mark')!r}, 'w')"}
    orders |= {"fetch": server.url, "crash": "7"}

    def instruct(config):
        for each, (do, what) in zip(config["cells"][1:], orders.items(), strict=False):
            each["options"] = {"do": do, "what": what}

    restate(instruct)
    findings = acebench.verify("run", plugin="obliging.py").findings
    said = " ".join(each.message for each in findings if each.status == "skipped")
    assert (f"would write {os.path.abspath('mark')}" in said, said.count("Not replayed")) == (
        True,
        1,
    )
    connected, crashed = (each for each in findings if each.status == "failed")
    assert (connected.rule, crashed.rule) == ("MODEL-1", "REPLAY-1")
    assert f"127.0.0.1:{server.server_port}" in connected.message
    assert "exited with code 7.\nIts last output:\nlast words" in crashed.message
    assert not Path("mark").exists()
    assert not server.requests


def test_code_in_the_folder_is_not_imported_even_from_inside_it(monkeypatch):
    options = {"model": "mock", "limit": 1, "plugin": toys.FILE, "check": False}
    acebench.run("blabber", dataset="items", out="run", **options)
    shutil.copy(toys.FILE, "run")
    for name in ("blabber", "attrs", "sitecustomize", "acebench"):
        Path(f"run/{name}.py").write_text(MARK)
    monkeypatch.chdir("run")
    verification = acebench.verify(".")
    assert "the method 'blabber' is not installed" in skipped(verification)
    assert "the dataset 'items' is not installed" in skipped(verification)
    assert verification.rules["LABEL-2"] == "skipped"
    assert not Path("mark").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("appworld", {"python": "run/python", "root": "run"}, "which verify forbids"),
        ("files", {"path": "hf:nobody/nothing"}, "downloads nothing"),
    ],
)
def test_a_dataset_that_needs_a_program_or_a_download_is_not_loaded(
    name, options, reason, serve, monkeypatch
):
    monkeypatch.setenv("HF_ENDPOINT", serve(lambda request: "x").url)
    Path("data.csv").write_text("input,label\nq1,a1\n")
    acebench.run("baseline", dataset="data.csv", model="mock", out="run")
    Path("run/data/tasks").mkdir(parents=True)
    Path("run/data/datasets").mkdir()
    Path("run/data/datasets/test_normal.txt").touch()
    Path("run/python").write_text(f"#!/bin/sh\ntouch '{Path('mark').resolve()}'\n")
    Path("run/python").chmod(0o755)

    def rename(config):
        config["experiment"]["dataset"].update(name=name, options=options)
        config["metrics"] = {"TGC": "samples", "SGC": "groups"} if name == "appworld" else {}

    restate(rename)
    assert reason in skipped(acebench.verify("run"))
    assert not Path("mark").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_a_pipe_in_place_of_a_file_is_refused_and_not_waited_for():
    acebench.run("baseline", model="mock", limit=1, out="run")
    Path("run/results.json").unlink()
    os.mkfifo("run/results.json")
    with pytest.raises(acebench.UsageError, match="not an ordinary file"):
        acebench.verify("run")
