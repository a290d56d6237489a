"""`acebench check`, the check before a run, and the pytest cases, as a user meets them."""

import json
import shlex
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

import pytest

import acebench
from acebench.conformance import checks
from acebench.rules import RULES
from acebench.testing import conformance
from checked import REGISTERED, VIOLATOR_FILES, statuses

VIOLATORS = {file.stem: file for file in VIOLATOR_FILES}

PLUGIN = """
import json, acebench

LABELS = {{}}

def cached_label(episode):
    if episode.label:
        LABELS[episode.task.id] = episode.label
    return LABELS.get(episode.task.id, "")

class Mine:
    def __init__(self, keep: int = 3):
        self.keep = keep
    def start(self):
        return []
    def recall(self, state, task, model):
        print("recalling")
        return " ".join(state[-self.keep:])
    def update(self, state, episode, model):
        return {}

@acebench.hookimpl
def acebench_methods():
    return {{"mine": Mine}}
"""
LEAKY = "[*state, cached_label(episode)]"


def mine(update):
    Path("mine.py").write_text(PLUGIN.format(update))
    return "mine", "--plugin", "mine.py"


def test_a_leak_is_shown_with_its_smallest_case_and_a_command_that_repeats_it(cli):
    result = cli("check", *mine(LEAKY), "--set", "mine.keep=2", "--seed", 7)
    table, failure = result.stdout.split("\n\n")
    rows = dict(line.split()[:2] for line in table.splitlines()[1:])
    assert result.exit_code == 1
    assert list(rows) == list(RULES)
    assert [rule for rule in rows if rows[rule] == "failed"] == ["LABEL-2"]
    assert failure.startswith("LABEL-2: method 'mine' carries labels from one cell to another.")
    assert "Case: online, feedback none, 1 test sample." in failure
    assert "Keep what is learned in the state" in failure

    command = failure.split("Reproduce: ")[1].strip()
    assert (
        command == "acebench check mine --plugin mine.py --set mine.keep=2 --rule LABEL-2 --seed 7"
    )
    again = cli(*shlex.split(command)[1:])
    assert (again.exit_code, again.stdout.split("\n\n")[1]) == (1, failure)


def test_json_is_one_object_though_the_plugin_prints_and_no_file_is_left():
    arguments = ["check", *mine("[*state, episode.answer]"), "--rule", "order-3", "--json"]
    done = subprocess.run([sys.executable, "-m", "acebench", *arguments], capture_output=True)
    outcome = {"rule": "ORDER-3", "status": "passed", "message": "", "reproduce": None}
    plugin = {"kind": "method", "name": "mine", "status": "passed", "rules": [outcome], "notes": []}
    assert done.returncode == 0
    assert all(line.endswith(b"made-up runs so far.") for line in done.stderr.splitlines())
    assert json.loads(done.stdout) == {"ok": True, "plugins": [plugin], "broken": {}}
    assert [each.name for each in Path().iterdir()] == ["mine.py"]


@pytest.mark.parametrize(
    ("update", "told"),
    [
        ("state", "never changed"),
        ("[json.loads(model.ask('A list, please.'))]", "decoder.JSONDecodeError"),
        ("[*state, episode.label.strip()]", "feedback none)"),
    ],
)
def test_a_method_that_shows_too_little_is_inconclusive(cli, update, told):
    result = cli("check", *mine(update), "--rule", "LABEL-2")
    assert result.exit_code == 1
    assert "LABEL-2   inconclusive" in result.stdout
    assert result.stdout.count(told) == 1


def test_a_missing_package_is_named_and_costs_no_call(cli, serve):
    name, *plugin = mine("__import__('absent_library')")
    checked = cli("check", name, *plugin, "--rule", "LABEL-2").stdout
    assert "Install that package" in checked and "mock_reply" not in checked
    server = serve(lambda request: "Oak")
    ran = cli("run", "--method", name, *plugin, "--model=m", "--base-url", server.url)
    assert (ran.exit_code, server.requests) == (2, [])
    assert ran.stderr.count("No module named 'absent_library'") == 1


def test_a_crash_at_one_level_does_not_hide_a_leak_at_another(cli):
    result = cli("check", *mine(f"{LEAKY} * int(episode.score + 1)"), "--rule", "LABEL-2")
    assert "LABEL-2   failed" in result.stdout


def test_comparisons_are_skipped_when_a_method_does_not_repeat():
    findings = acebench.check("ClassMemory", plugin=VIOLATORS["careless"], rule="LABEL-1")
    assert statuses(findings) == {"LABEL-1": "skipped", "REPLAY-1": "failed"}


def test_a_class_can_be_checked_but_not_in_a_second_process():
    class Local:
        needs = "label"

        def start(self):
            return 0

        def recall(self, state, task, model):
            return str(state)

        def update(self, state, episode, model):
            return state + len(episode.label)

    findings = acebench.check(Local, rule="LABEL-2")
    assert findings.ok
    assert statuses(findings) == {"LABEL-2": "not applicable"}
    assert "second process" in findings.plugins[0].notes[0]


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["acee"], "Did you mean 'ace'?"),
        (["ace", "--rule", "LABEL-3"], "Unknown rule"),
        (["helpdesk", "--rule", "ORDER-1"], "not checked for this kind"),
        (["ace", "--set", "rounds"], "SCOPE.KEY=VALUE"),
        (["ace", "--set", "notes.rounds=1"], "Unknown --set scope"),
        (["ace", "--set", "ace.rounds=many"], "a whole number"),
        (["fixed"], "--set fixed.path=FILE"),
        (["files", "--set", "dataset.path=absent.csv"], "absent.csv"),
        (["--plugin", "absent.py"], "no plugin file"),
    ],
)
def test_bad_usage_exits_2_and_names_the_cause(cli, arguments, told):
    result = cli("check", *arguments)
    assert result.exit_code == 2
    assert told in result.stderr


def test_with_no_name_it_says_what_it_could_not_check_and_exits_0(cli, monkeypatch):
    needy = [each for each in REGISTERED if each.name in ("fixed", "files", "finer", "appworld")]
    helpdesk = [each for each in REGISTERED if each.name == "helpdesk"]
    monkeypatch.setattr(checks, "select", lambda *_: ([*needy, *helpdesk], {}))
    result = cli("check")
    assert result.exit_code == 0
    assert "method fixed: not checked\n  The method 'fixed' needs a file" in result.stdout
    assert result.stdout.endswith("4 not checked, 1 passed.\n")


def test_a_plugin_file_that_does_not_load_fails_the_check(cli):
    Path("mine.py").write_text("import not_installed")
    result = cli("check", "--plugin", "mine.py")
    assert result.exit_code == 1
    assert "not_installed" in result.stderr
    assert "1 failed to load" in result.stdout


def test_a_leaky_method_is_stopped_before_any_call(cli, serve):
    server = serve(lambda request: "oak")
    result = cli(
        *("run", "--method", "LabelCache", "--plugin", VIOLATORS["careless"]),
        *("--dataset", "helpdesk", "--model", "m", "--base-url", server.url),
    )
    assert result.exit_code == 1
    assert "LABEL-2: method 'LabelCache' carries labels from one cell to another" in result.stderr
    assert server.requests == []


@pytest.mark.parametrize(
    ("update", "flags", "recorded"),
    [
        ("[*state, episode.answer]", [], "passed"),
        ("state", [], "inconclusive"),
        (LEAKY, ["--no-check"], "skipped"),
    ],
)
def test_a_run_records_how_its_check_went(cli, update, flags, recorded):
    result = cli("run", "--method", *mine(update), "--model=mock", "--limit=2", "--out=o", *flags)
    cells = json.loads(Path("o/run.json").read_text())["cells"]
    assert result.exit_code == 0
    assert {cell["check"] for cell in cells if cell["method"] == "mine"} == {recorded}
    assert ("inconclusive" in result.stderr) == (recorded == "inconclusive")


def test_only_the_plugin_is_kept_off_the_network_and_only_during_its_check(serve):
    server = serve(lambda request: "Hello.")
    wanted, done = threading.Event(), threading.Event()

    def call():
        body = json.dumps({"model": "m", "messages": []}).encode()
        urllib.request.urlopen(f"{server.url}/chat/completions", body, timeout=5).close()

    def host_program():
        wanted.wait()
        call()
        done.set()

    class Patient:
        learns = False

        def start(self):
            return None

        def recall(self, state, task, model):
            wanted.set()
            done.wait(5)
            for end in socket.socketpair():
                end.close()
            return ""

    threading.Thread(target=host_program, daemon=True).start()
    assert acebench.check(Patient, rule="MODEL-1").ok
    call()
    assert len(server.requests) == 2


def test_the_pytest_cases_fail_only_the_broken_rule():
    test = conformance("NoExamples", plugin=VIOLATORS["bad_agents"])
    test("agent", "COST-1")
    with pytest.raises(pytest.fail.Exception, match=r"(?s)drops the context.*Reproduce: acebench"):
        test("agent", "AGENT-1")


def test_a_dataset_says_when_its_labels_could_not_be_changed():
    Path("rows.jsonl").write_text('{"input": "a", "label": "x"}\n{"input": "b", "label": "y"}')
    options = {"dataset.path": "rows.jsonl", "dataset.classes": True}
    (editable,) = acebench.check("files", set=options).plugins
    (generated,) = acebench.check("features", rule="LABEL-1").plugins
    assert (editable.status, editable.notes) == ("passed", ())
    assert "could not also change" in generated.notes[0]
