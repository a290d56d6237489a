import contextlib
import importlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import acebench
import toys
from acebench.runlog import writer
from loopback import Raw


@pytest.fixture
def server(serve):
    return serve(toys.half_right)


@pytest.mark.parametrize(
    "options",
    [
        {"warmup": True},
        pytest.param({"dataset": "doors", "window": 2}, marks=pytest.mark.slow),
        pytest.param(
            {"setting": "offline", "method": ["blabber", "tuner"], "transfer": "shifted"},
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"set": {"probe.harmful": 0.5, "probe.coverage": 0.5}}, marks=pytest.mark.slow
        ),
    ],
)
def test_raising_a_spent_budget_pays_for_nothing_twice(serve, server, options):
    options = {"limit": 4, "train_limit": 2, **options}
    unbroken = toys.run(serve(toys.half_right), out="unbroken", **options)
    for calls in (unbroken.cost.calls // 3, unbroken.cost.calls - 1):
        with pytest.raises(acebench.Stopped, match="--max-calls") as stop:
            toys.run(server, max_calls=calls, concurrency=calls, **options)
        assert len(server.requests) == stop.value.summary.cost.calls == calls
        assert any(row.score is None for row in stop.value.summary.results)
    resumed = toys.run(server, **options)
    assert toys.outcome(resumed) == toys.outcome(unbroken)
    assert len(server.requests) == resumed.cost.calls == unbroken.cost.calls
    assert resumed.cost.rollouts == unbroken.cost.rollouts


def test_a_torn_last_record_is_dropped_wherever_it_tears(server):
    options = {"feedback": "label", "limit": 2}
    whole = toys.run(server, **options)
    expected, cell = toys.outcome(whole), Path("run/cells", whole.results[1].cell)
    journal, steps = (
        (cell / "calls-0000.jsonl.zst").read_bytes(),
        (cell / "steps.jsonl").read_bytes(),
    )
    for kept in [0, 3, *range(40, len(journal), len(journal) // 7)]:
        (cell / "calls-0001.jsonl.zst").unlink(missing_ok=True)
        (cell / "calls-0000.jsonl.zst").write_bytes(journal[:kept])
        (cell / "steps.jsonl").write_bytes(steps[:-9])
        assert toys.outcome(toys.run(server, **options)) == expected
        assert (cell / "calls-0000.jsonl.zst").read_bytes() == journal[:kept]
        assert (
            len([json.loads(line) for line in (cell / "steps.jsonl").read_text().splitlines()]) == 4
        )


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_stops_the_run_and_it_resumes(server, monkeypatch):
    expected = toys.outcome(toys.run(server, out="unbroken"))
    write, count = writer.CellWriter._write, iter(range(10**6))

    def fill_the_disk(self, records):
        if next(count) == 40:
            with open("/dev/full", "wb") as full:
                os.dup2(full.fileno(), self._journal.fileno())
        write(self, records)

    monkeypatch.setattr(writer.CellWriter, "_write", fill_the_disk)
    server.requests.clear()
    with pytest.raises(acebench.Stopped, match="No space left"):
        toys.run(server, concurrency=1)
    resumed = toys.run(server)
    assert toys.outcome(resumed) == expected
    assert resumed.cost.calls == len(server.requests)


def test_adding_a_method_or_a_seed_runs_only_the_new_cells(server):
    toys.run(server, "icl")
    toys.run(server, "icl")
    assert len(server.requests) == 3 * 6
    summary = toys.run(server, ["icl", "retrieval"], seeds=[0, 1])
    assert len(server.requests) == 6 * len(summary.results) == 6 * 9


def test_an_edited_method_gets_new_cells_and_keeps_the_baseline_and_the_old_ones(server, caplog):
    source = Path(toys.FILE).read_text()
    Path("mine.py").write_text(source)
    first = toys.run(server, plugin="mine.py", feedback="none")
    Path("mine.py").write_text(source.replace('"again"', '"AGAIN"'))
    edited = toys.run(server, plugin="mine.py", feedback="none")
    tuned = toys.run(server, plugin="mine.py", feedback="none", set={"blabber.keep": 2})
    assert len({row.cell for each in (first, edited, tuned) for row in each.results}) == 4
    assert len(server.requests) == 6 + 3 * 18
    assert caplog.text.count("prompts of blabber have changed") == 1
    assert len(json.loads(Path("run/results.json").read_text())["results"]) == 4


def test_an_edited_prompt_beside_a_plugin_file_gets_new_cells(server):
    prompt = 'Path(__file__).with_name("retry.yaml").read_text()'
    Path("mine.py").write_text(Path(toys.FILE).read_text().replace('"again"', prompt))
    cells = set()
    for text in ("one\n", "two\n", "two\r\n"):
        Path("retry.yaml").write_bytes(text.encode())
        Path("unrelated.txt").write_text(repr(text))
        cells.add(toys.run(server, plugin="mine.py", feedback="none", limit=1).results[1].cell)
    assert len(cells) == 2


def test_an_edited_module_beside_a_plugin_file_is_imported_again(server):
    source = Path(toys.FILE).read_text().replace('"again"', "advice.TEXT")
    Path("mine.py").write_text(source.replace("import re\n", "import re, advice\n"))
    for text in ("old advice", "much newer advice"):
        Path("advice.py").write_text(f"TEXT = {text!r}")
        toys.run(server, plugin="mine.py", feedback="none", limit=1)
        assert text in [request["messages"][0]["content"] for request in server.requests]


def test_a_method_in_a_script_resumes_in_another_process_until_its_prompt_is_edited():
    script = """if True:
        import acebench, attrs
        PROMPT = "one"
        @attrs.frozen
        class Mine:
            keep: int = 1
            def start(self): return ""
            def recall(self, state, task, model): return state
            def update(self, state, episode, model): return model.ask(PROMPT)
        for PROMPT in {}:
            print(acebench.run(Mine, model="mock", limit=1, out="run", check=False).cost.calls)
    """
    calls = []
    for prompts in (["one"], ["one", "two"]):
        Path("script.py").write_text(script.format(prompts))
        calls += subprocess.check_output([sys.executable, "script.py"]).split()
    assert calls == [b"5", b"5", b"9"]


def test_a_run_folder_inside_a_package_is_no_edit_to_it(server, monkeypatch):
    Path("inside").mkdir()
    Path("inside/__init__.py").write_text(Path(toys.FILE).read_text())
    monkeypatch.syspath_prepend(".")
    method = type("Inside", (importlib.import_module("inside").Blabber,), {"__module__": "inside"})
    first, again = (toys.run(server, method, limit=1, out="inside/runs/a") for _ in range(2))
    assert first == again


def test_an_edit_to_the_agents_helpers_or_prompt_file_is_refused(server):
    source = Path(toys.FILE).read_text().replace('notes = f"{', 'notes = f"{RULES}{')
    Path("mine.py").write_text(f"{source}RULES = 'old'")
    Path("prompt.txt").write_text("USER:\nOld. {{ input_str }}")
    own = {"dataset": "doors", "plugin": "mine.py", "out": "own"}
    react = {"dataset": "features", "set": {"agent.prompt": "prompt.txt", "agent.steps": 1}}
    for options in (own, react):
        toys.run(server, "baseline", limit=1, **options)
    Path("mine.py").write_text(f"{source}RULES = 'new'")
    Path("prompt.txt").write_text("USER:\nNew. {{ input_str }}")
    for options in (own, react):
        with pytest.raises(acebench.UsageError, match="the agent has been edited"):
            toys.run(server, "baseline", limit=1, **options)


def test_a_plugin_that_swallows_the_stop_still_stops(server):
    class Swallower(toys.Blabber):
        def update(self, state, episode, model):
            with contextlib.suppress(BaseException):
                return [*state, model.ask(str(episode))]
            return state

    options = {"feedback": "none", "limit": 1}
    toys.run(server, "baseline", **options)
    with pytest.raises(acebench.Stopped):
        toys.run(server, Swallower, max_calls=2, **options)
    assert toys.run(server, Swallower, **options).results[1].changed == 1


def test_an_edited_start_file_gets_new_cells(server):
    cells = set()
    for text in ("one", "two", "two"):
        Path("context.txt").write_text(text)
        summary = toys.run(server, "fixed", feedback="none", set={"fixed.path": "context.txt"})
        cells.add(summary.results[1].cell)
    assert (len(cells), len(server.requests)) == (2, 18)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model": "other"}, 'model was "m", and is now "other"'),
        ({"limit": 3}, "limit was not set, and is now 3"),
        ({"setting": "offline"}, "setting was"),
        ({"set": {"model.temperature": 1}}, "model.temperature was 0.0"),
        ({"set": {"dataset.size": 7}}, "dataset.size was 6"),
    ],
)
def test_any_other_change_is_refused_by_name(server, change, named):
    toys.run(server, "baseline")
    with pytest.raises(acebench.UsageError, match=named):
        toys.run(server, "baseline", **change)
    assert len(server.requests) == 6


def test_edited_data_is_refused(server):
    Path("data.csv").write_text("input,label\na,1\n")
    toys.run(server, "baseline", dataset="data.csv")
    Path("data.csv").write_text("input,label\na,2\n")
    with pytest.raises(acebench.UsageError, match="test split has other samples or labels"):
        toys.run(server, "baseline", dataset="data.csv")


def test_a_mistyped_model_does_not_spoil_the_folder(serve):
    missing = Raw(404, {"error": {"code": "model_not_found", "message": "no such model"}})
    server = serve(lambda r: toys.half_right(r) if r["model"] == "m" else missing)
    with pytest.raises(acebench.UsageError):
        toys.run(server, model="typo")
    assert toys.run(server).results[0].score == 0.5


def test_a_step_that_replays_differently_is_named_before_anything_is_paid(server):
    class Moody(toys.Blabber):
        moods = ["calm"]

        def update(self, state, episode, model):
            return [model.ask(self.moods[-1])]

    toys.run(server, "baseline")
    with pytest.raises(acebench.Stopped):
        toys.run(server, Moody, feedback="none", max_calls=11)
    Moody.moods.append("cross")
    with pytest.raises(acebench.Violation, match=r"REPLAY-1: .* task test-\d, stage update"):
        toys.run(server, Moody, feedback="none")
    assert len(server.requests) == 11


def test_a_second_writer_is_refused(serve):
    refusals, once = [], threading.Lock()

    def reply(request):
        if once.acquire(blocking=False):
            with pytest.raises(acebench.UsageError) as refusal:
                toys.run(server, "baseline")
            refusals.append(str(refusal.value))
        return "x"

    server = serve(reply)
    toys.run(server, "baseline")
    assert "Another process is writing" in refusals[0]
    assert len(server.requests) == 6


def test_a_folder_with_other_things_in_it_is_left_alone(server):
    Path("run/cells").mkdir(parents=True)
    with pytest.raises(acebench.UsageError, match="neither empty nor a run folder"):
        toys.run(server)
    assert os.listdir("run") == ["cells"]


def test_a_plugins_exception_ends_its_cell_while_the_others_finish(server):
    class Buggy(toys.Blabber):
        def update(self, state, episode, model):
            return state[3]

    with pytest.raises(acebench.Error, match=r"(?s)return state\[3\].*IndexError") as caught:
        toys.run(server, [Buggy, "icl"], feedback="label")
    assert caught.value.exit_code == 1
    assert [row.status for row in caught.value.summary.results] == ["done", "failed", "done"]
