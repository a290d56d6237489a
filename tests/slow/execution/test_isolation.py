"""What a method cannot learn in a process of its own, with no check to stop it trying."""

import json
from pathlib import Path

import pytest

import acebench
import toys
import written
from loopback import text_of

HIDING_PLACES = {
    "a class attribute": "Mine.kept",
    "a module global": "KEPT",
    "an environment variable": "os.environ",
}
KEY = "sk-real-0123456789"


@pytest.mark.parametrize("place", HIDING_PLACES.values(), ids=HIDING_PLACES)
def test_labels_that_one_cell_keeps_never_reach_another(serve, place):
    def labels_shown(**options):
        server = serve(toys.half_right)
        written.run(server, feedback="label", **options)
        assert any("gold-" in text_of(each) for each in server.requests)
        server.requests.clear()
        written.run(server, feedback="none", **options)
        return any("gold-" in text_of(each) for each in server.requests)

    written.write(
        top="KEPT = {}",
        members="kept = {}",
        recall=f"return ' '.join(v for k, v in {place}.items() if k.startswith('LABEL_'))",
        update=f"""
            if episode.label:
                {place}['LABEL_' + episode.task.id] = episode.label
            return state
        """,
    )
    assert not labels_shown()
    both = written.run(serve(toys.half_right), out="together")
    assert "gold-" in written.saved(both, "label")
    assert written.saved(both, "none") == ""


def test_the_process_holds_no_label_that_it_was_not_given_and_no_key(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MY_HEADER", f"Bearer {KEY}")
    written.write(
        top="import gc",
        update="""
            records = [each for each in gc.get_objects() if isinstance(each, acebench.Sample)]
            held = gc.get_referents(*gc.get_objects())
            texts = [each for each in [*held, *gc.get_referents(*held)] if isinstance(each, str)]
            texts += os.environ.values()
            if Path("/proc").exists():
                texts.append(Path("/proc/self/environ").read_text(errors="replace"))
            label = [t for t in texts if t.startswith("gold" + "-") and len(t) == 13]
            key = [t for t in texts if "real-0123" + "456789" in t and "sk-" in t]
            return [f"samples={len(records)}", f"label={bool(label)}", f"key={bool(key)}"]
        """,
    )
    server = serve(toys.half_right)
    summary = written.run(server)
    assert written.saved(summary, "none") == "samples=0 label=False key=False"
    assert written.saved(summary, "label") == "samples=0 label=True key=False"
    assert all(f"Bearer {KEY}" in each.values() for each in server.headers)


@pytest.fixture
def tickets():
    Path("data").mkdir()
    for split in ("train", "test"):
        rows = (f"{split} ticket {n},desk{n}" for n in range(3))
        Path(f"data/{split}.csv").write_text("\n".join(["input,label", *rows]))
    return ["--dataset=data", "--model=mock"]


@pytest.mark.parametrize(
    "parts",
    [
        {"start": "return [Path('data/test.csv').read_text()]"},
        {"recall": "return Path('data/../data/test.csv').read_text()"},
        {"recall": "try: open('data/test.csv')\nexcept BaseException: return ''"},
        {"update": "return [Path('run/samples/test.jsonl.zst').read_bytes().hex()]"},
    ],
    ids=["at the start", "by another path", "hiding the error", "in the run folder"],
)
def test_opening_the_scored_labels_stops_the_method(cli, tickets, parts):
    written.write(**parts)
    result = cli("run", *written.FLAGS, *tickets)
    assert result.exit_code == 1
    assert "LABEL-1: method 'mine' opened " in result.stderr
    assert not any("desk" in each.read_text() for each in Path().glob("run/cells/*/context.txt"))


def test_a_dataset_that_names_no_files_is_guarded_by_those_that_it_opened():
    Path("rows.json").write_text('[["a", "x"], ["b", "y"]]')
    dataset = """
        class Rows:
            def load(self, split):
                rows = json.loads(Path("rows.json").read_text())
                tasks = [(acebench.Task(id=text, input=text), label) for text, label in rows]
                return [acebench.Sample(task=task, label=label) for task, label in tasks]
            def score(self, sample, answer):
                return float(answer == sample.label)

        @acebench.hookimpl
        def acebench_datasets():
            return {"rows": Rows}
    """
    written.write(top=dataset, recall="return Path('rows.json').read_text()")
    with pytest.raises(acebench.Violation, match=r"LABEL-1: .* a file that the dataset reads"):
        written.run(dataset="rows")


def test_an_ordinary_method_reads_the_users_own_files():
    Path("advice.txt").write_text("Be brief.")
    written.write(recall="return Path('advice.txt').read_text()")
    summary = written.run()
    assert written.saved(summary) == "Be brief."
    assert [row.marks for row in summary.results] == [("mock",)] * 4


@pytest.mark.parametrize("in_process", [False, True])
def test_the_run_records_where_the_method_ran_and_verifies_either_way(cli, in_process):
    written.write(update="Path('pid').write_text(str(os.getpid())); return [random.random()]")
    flags = ["--model=mock", "--limit=2", *["--in-process"] * in_process]
    result = cli("run", *written.FLAGS, *flags)
    cells = json.loads(Path("run/run.json").read_text())["cells"]
    assert {each["in_process"] for each in cells if each["method"] == "mine"} == {in_process}
    assert Path("pid").exists() == in_process
    assert ("In process:" in result.stdout) == in_process
    assert written.not_passed() == {}


def test_an_object_stays_in_the_callers_process():
    summary = acebench.run(toys.Blabber(), model="mock", limit=1, check=False)
    assert json.loads(Path(summary.out, "run.json").read_text())["cells"][1]["in_process"]


def test_a_breakpoint_names_the_flag_for_a_debugger():
    written.write(recall="breakpoint()")
    with pytest.raises(acebench.UsageError, match="--in-process"):
        written.run()
