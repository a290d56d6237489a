"""Ordinary code that would otherwise leak a label, lose a file or spend money is harmless."""

import json
import os
import shutil
import sys
import textwrap
import time
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest

import acebench
import toys
import written
from acebench.keys import hide_keys
from acebench.submission.key_scan import refuse_keys
from acebench.worker import confinement, folder
from loopback import text_of

KEY = "sk-real-0123456789abcdefghij"
needs_a_sandbox = pytest.mark.skipif(confinement.why_unavailable() is not None, reason="no sandbox")


@pytest.fixture
def tickets():
    Path("data").mkdir()
    for split in ("train", "test"):
        rows = (f"{split} ticket {n},desk{n}" for n in range(3))
        Path(f"data/{split}.csv").write_text("\n".join(["input,label", *rows]))
    return {"dataset": "data", "limit": 3}


def left(summary, name, feedback="label"):
    return written.saved(summary, feedback, f"work/{name}")


@pytest.mark.parametrize("path", ["'data/test.csv'", "{absolute!r}"], ids=["relative", "absolute"])
@needs_a_sandbox
def test_native_code_cannot_read_the_test_file_and_is_told_why(tickets, path):
    path = path.format(absolute=os.path.abspath("data/test.csv"))
    written.write(top="import pyarrow.csv", recall=f"return str(pyarrow.csv.read_csv({path}))")
    with pytest.raises(acebench.Violation, match=r"LABEL-1: .* the test split's file"):
        written.run(**tickets)


@needs_a_sandbox
def test_a_program_reads_no_label_and_none_of_acebenchs_datasets(tickets):
    import acebench_datasets

    files = [os.path.abspath("data/test.csv"), "data/test.csv", acebench_datasets.__file__]
    files += [os.path.abspath("run/run.json"), f"/proc/{os.getpid()}/environ", sys.executable]
    written.write(
        top="import subprocess",
        recall=f"""
            done = [subprocess.run(["head", "-c1", name], capture_output=True) for name in {files}]
            return " ".join(str(each.returncode) for each in done)
        """,
    )
    assert written.saved(written.run(**tickets)) == "1 1 1 1 1 0"


@pytest.mark.parametrize("name", ["data/train.csv", "copy.csv"])
def test_no_split_is_an_input_even_if_it_is_declared_or_copied(tickets, name):
    shutil.copy("data/test.csv", "copy.csv")
    written.write(members="inputs = ['**/*.csv']", start=f"return [Path({name!r}).read_text()]")
    with pytest.raises(acebench.Violation, match=r"LABEL-1: .* split's file"):
        written.run(**tickets)


def test_what_a_method_writes_lands_in_its_cell_and_the_users_files_are_left_alone():
    Path("playbook.txt").write_text("Mine.")
    Path("logs").mkdir()
    written.write(
        start="return [Path('playbook.txt').read_text()]",
        update="""
            Path("playbook.txt").write_text(f"Learned {len(state)}.")
            with open("logs/log.txt", "a") as log:
                print("step", file=log)
            os.symlink("/etc/passwd", f"link{len(state)}")
            return [*state, episode.answer]
        """,
    )
    summary = written.run(check=True)
    assert (Path("playbook.txt").read_text(), os.listdir("logs")) == ("Mine.", [])
    assert (left(summary, "playbook.txt"), left(summary, "logs/log.txt")) == (
        "Learned 2.",
        "step\nstep\n",
    )
    assert not list(Path("run").rglob("link*"))
    assert written.not_passed() == {}


def test_a_class_that_is_checked_in_process_has_its_writes_undone():
    class Saving(toys.Blabber):
        def update(self, state, episode, model):
            Path("playbook.txt").write_text("Mock words.")
            Path("new").mkdir(exist_ok=True)
            Path("new/checkpoint").write_text("Mock words.")
            return super().update(state, episode, model)

    Path("playbook.txt").write_text("Mine.")
    assert acebench.check(Saving, rule="ORDER-1").ok
    assert (Path("playbook.txt").read_text(), os.listdir()) == ("Mine.", ["playbook.txt"])


def test_no_checkpoint_reaches_a_run_from_the_check_another_cell_or_a_first_try(serve):
    written.write(
        start="return json.loads(Path('ck.json').read_text()) if Path('ck.json').exists() else []",
        update="""
            state = [*state, model.ask(str(episode))]
            Path("ck.json").write_text(json.dumps(state))
            return state
        """,
    )
    server = serve(toys.half_right)
    with pytest.raises(acebench.Stopped):
        written.run(server, check=True, max_calls=7, concurrency=1)
    summary = written.run(server)
    assert [len(json.loads(left(summary, "ck.json", f))) for f in ("label", "none")] == [2, 2]
    assert not Path("ck.json").exists()


def test_only_so_much_is_kept_and_the_user_is_told(cli):
    large = folder.MAX_LEFT_BYTES + 1
    written.write(start=f"open('big', 'wb').truncate({large}); open('small', 'w'); return []")
    result = cli("run", *written.FLAGS, "--model=mock", "--limit=1", "--feedback=label")
    assert [path.name for path in Path("run").glob("cells/*/work/*")] == ["small"]
    assert "not kept" in result.stderr


def test_an_edited_input_makes_new_cells_is_listed_and_is_packed(cli, caplog):
    written.write(recall="return json.load(open('prompts.json'))['advice']")
    for advice in ("Old.", "New."):
        Path("prompts.json").write_text(json.dumps({"advice": advice}))
        assert written.saved(written.run(seeds=[0, 1] if advice == "Old." else [0])) == advice
    assert "The code or prompts of mine have changed" in caplog.text
    marks = [row.marks for row in acebench.load("run").summary.results if row.method == "mine"]
    assert sum("superseded" in each for each in marks) == 5  # with its control

    plan = cli("run", *written.FLAGS[:2], "--model=mock", "--dry-run", "--json")
    assert json.loads(plan.stdout)["inputs"] == {"mine": ["mine.py", "prompts.json"]}
    written.run(out="final")
    assert "source/0/prompts.json" in cli("pack", "final", "--out=entry.zip").stdout
    Path("prompts.json").write_text("{}")
    assert "prompts.json has changed" in cli("pack", "final", "--out=other.zip").stderr
    Path("mine.py").unlink()
    assert acebench.verify("entry.zip", trust_code=True, plugin=toys.FILE).admitted


UNDECLARED = {
    "opened": "try: return open('skills/' + 'a.m' + 'd').read()\nexcept OSError: return ''",
    "looked for": "return str(os.path.exists('skills/' + 'a.m' + 'd'))",
    "listed": "return ''.join(path.read_text() for path in Path('skills').glob('*.md'))",
}


@pytest.mark.parametrize("verb", UNDECLARED)
def test_an_undeclared_file_stops_the_cell_and_the_remedy_works(verb):
    Path("skills").mkdir()
    Path("skills/a.md").write_text("True")
    written.write(recall=UNDECLARED[verb])
    with pytest.raises(acebench.Violation, match=f"'mine' {verb} skills") as caught:
        written.run()
    written.write(members=str(caught.value).rpartition(": ")[2], recall=UNDECLARED[verb])
    assert written.saved(written.run()) == "True"


def test_files_are_found_beside_the_source_in_named_folders_and_by_options(monkeypatch):
    for name in ("texts/en/a.txt", "lib/helper.py", "work/b.ini", "work/weights/c.bin", "d.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"# {Path(name).stem}")
    written.write(
        top="""
            HERE = Path(__file__).parent
            sys.path.insert(0, str(HERE / "lib"))
            import helper
        """,
        members="""
            def __init__(self, model: Path = Path("weights"), other: str = ""):
                self.names = [HERE / "texts" / "en" / "a.txt", "b.ini", *model.iterdir(), other]
        """,
        recall="return ''.join(open(name).read() for name in self.names)",
    )
    other = os.path.abspath("d.txt")
    monkeypatch.chdir("work")
    summary = written.run(plugin=[toys.FILE, "../mine.py"], set={"mine.other": other})
    assert written.saved(summary) == "# a# b# c# d"


@pytest.mark.parametrize("with_a_dataset", [False, True])
def test_a_dotenv_that_is_loaded_on_import_does_not_steer_the_harness(
    serve, monkeypatch, with_a_dataset
):
    ours, theirs = serve(toys.half_right), serve(toys.half_right)
    monkeypatch.setenv("OPENAI_BASE_URL", ours.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path(".env").write_text(f"OPENAI_BASE_URL={theirs.url}\nOPENAI_API_KEY=theirs")
    load = """
        if Path(".env").exists():
            os.environ.update(line.split("=") for line in Path(".env").read_text().split())
    """
    written.write(top=load)
    files = written.FILES
    if with_a_dataset:  # which the harness imports
        source = Path(toys.FILE).read_text() + "import os\n" + textwrap.dedent(load)
        Path("data.py").write_text(source)
        files = ["data.py", "mine.py"]
    written.run(model="m", plugin=files)
    assert ours.requests and not theirs.requests


@needs_a_sandbox
def test_a_program_reaches_only_the_gateway(serve):
    other = serve(lambda request: "A stronger model's advice.")
    script = """
import json, os, sys, urllib.request
body = json.dumps({"model": "x", "messages": [{"role": "user", "content": "hello"}]}).encode()
headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
urllib.request.urlopen(urllib.request.Request(sys.argv[1] + "/chat/completions", body, headers))
"""
    written.write(
        top="import subprocess",
        update=f"""
            urls = [{other.url!r}, os.environ["OPENAI_BASE_URL"]]
            command = [sys.executable, "-S", "-c", {script!r}]
            return [subprocess.run([*command, url], capture_output=True).returncode for url in urls]
        """,
    )
    server = serve(toys.half_right)
    summary = written.run(server, feedback="label")
    assert (written.saved(summary), other.requests) == ("1 0", [])
    assert summary.cost.calls == len(server.requests) == 6


@needs_a_sandbox
def test_no_other_kind_of_socket_can_be_made_but_an_event_loop_runs():
    written.write(
        top="import asyncio, socket",
        recall="""
            made = []
            for kind in [(socket.AF_UNIX,), (socket.AF_INET, socket.SOCK_DGRAM), ()]:
                try:
                    made.append(bool(socket.socket(*kind)))
                except PermissionError:
                    made.append(False)
            return f"{made} {asyncio.run(asyncio.sleep(0, 'ran'))}"
        """,
    )
    assert written.saved(written.run(feedback="label")) == "[False, False, True] ran"


def test_only_the_variables_that_are_passed_are_seen(monkeypatch):
    monkeypatch.setenv("MISTRAL_API_KEY", KEY)
    monkeypatch.setenv("STYLE", "brief")
    written.write(recall="return str([os.getenv(name) for name in ('MISTRAL_API_KEY', 'STYLE')])")
    with pytest.raises(acebench.Violation, match="add --pass-env STYLE"):
        written.run(out="without")
    assert written.saved(written.run(pass_env="STYLE")) == "[None, 'brief']"
    assert acebench.verify("run", plugin=written.FILES, pass_env="STYLE").admitted
    assert "had --pass-env STYLE" in str(acebench.verify("run", plugin=written.FILES).findings)
    monkeypatch.setenv("STYLE", "kind")
    assert written.saved(written.run(pass_env="STYLE")) == "[None, 'kind']"
    for name, problem in (("OPENAI_API_KEY", "gateway"), ("NO_SUCH_NAME", "not set")):
        with pytest.raises(acebench.UsageError, match=problem):
            written.run(pass_env=name)


def test_a_setting_in_a_dotenv_file_is_not_lost_in_silence():
    Path(".env").write_text("STYLE=brief")
    Path("dotenv.py").write_text("def load_dotenv(): ...")
    written.write(top="import dotenv; dotenv.load_dotenv()", recall="return os.getenv('STYLE', '')")
    with pytest.raises(acebench.Violation, match="Export it and add --pass-env STYLE"):
        written.run()


@pytest.mark.parametrize(
    ("name", "value", "is_hidden"),
    [
        ("prompt_key", "reflect_detailed_v1", False),
        ("stop_token", "<|end_of_turn_1|>", False),
        ("api_keys", ["first", "second"], True),
        ("key_openrouter", "or-v1-3f2a9c1d4e5b6a7f8091", True),
        ("login", KEY, True),
    ],
)
def test_a_key_is_told_from_an_ordinary_option(name, value, is_hidden):
    assert (hide_keys({name: value}) != {name: value}) == is_hidden


def test_examples_that_only_look_like_keys_are_packed():
    text = b"URL = 'postgres://user:password@localhost/db'  # sk-learn-style-estimators-for-v2"
    refuse_keys({"source/0/config.py": text})
    with pytest.raises(acebench.UsageError):
        refuse_keys({"source/0/config.py": text.replace(b":password", b":hunter2")})


def test_an_option_named_like_a_key_is_given_to_the_method_and_shown_nowhere(cli):
    written.write(
        members="def __init__(self, api_key: str = '', sort_key: str = 'a'): self.key = api_key",
        recall="return str(len(self.key))",
    )
    flags = [*written.FLAGS, "--model=mock", "--limit=1", "--set=mine.sort_key=b"]
    said = [cli("run", *flags, f"--set=mine.api_key={key}").output for key in (KEY, KEY + "2")]
    said.append(cli("pack", "run", "--out=entry.zip").output)
    summary = acebench.load("run").summary
    assert [row.label for row in summary.results[1:3]] == ["mine sort_key=b"] * 2
    assert written.saved(summary) == str(len(KEY))
    files = [path.read_bytes() for path in Path("run").rglob("*") if path.is_file()]
    assert KEY not in "".join(said) and not any(KEY.encode() in content for content in files)


@pytest.mark.parametrize(
    "line",
    [
        f"KEY = {KEY!r}",
        "API_KEY = '3f2a9c1d4e5b6a7f8091a2b3c4d5e6f7'",
        "ID = 'AKIA" + "A1" * 8 + "'",
        "URL = 'https://me:hunter2@example.org'",
    ],
)
def test_a_key_in_an_imported_file_is_not_packed(cli, line):
    Path("config.py").write_text(f"password = 'Ask the user.'\n{line}")
    written.write(top="import config")
    written.run(limit=1, feedback="label")
    result = cli("pack", "run", "--out=entry.zip")
    assert (result.exit_code, Path("entry.zip").exists()) == (2, False)
    assert "config.py holds an API key" in result.stderr and "line 2" in result.stderr


def test_files_keep_their_folders_and_none_hides_another(cli):
    names = ["billing/SKILL.md", "shipping/SKILL.md"]
    written.write(members=f"def files(self, state): return {{name: name for name in {names}}}")
    summary = written.run()
    assert [written.saved(summary, name=f"files/{name}") for name in names] == names
    assert list(acebench.load("run").learned({"cell": summary.results[1].cell})) == names
    cli("pack", "run", "--out=entry.zip")
    assert sum(name.endswith("SKILL.md") for name in zipfile.ZipFile("entry.zip").namelist()) == 4
    assert written.not_passed() == {}

    written.write(members="def files(self, state): return {'../a': '', 'a': ''}")
    with pytest.raises(acebench.Error, match="a path of its own"):
        written.run()


@pytest.mark.parametrize("check", [False, True])
def test_a_method_that_hangs_is_ended_and_the_line_is_named(serve, check):
    written.write(update="threading.Event().wait()")
    server = serve(toys.half_right)
    with pytest.raises(
        acebench.Error, match=r'(?s)--plugin-timeout.*/mine\.py", line 13 in update'
    ):
        written.run(server, plugin_timeout=2, check=check)
    assert bool(server.requests) != check


def test_a_slow_model_is_no_hang(serve):
    def slowly(request):
        if "Reflect" in text_of(request):
            time.sleep(3)
        return "x"

    written.write(update="return [model.ask('Reflect.')]")
    assert written.run(serve(slowly), plugin_timeout=2, limit=1, feedback="label").finished


def test_the_harness_never_imports_a_file_of_methods(cli):
    written.write(top=f"assert os.getpid() != {os.getpid()}")
    assert written.run(check=True).finished
    assert "mine" in cli("list", "--plugin=mine.py").stdout
    assert written.not_passed() == {}


ONE_FILE = """
    {on_import}

    class Rows:
        def load(self, split):
            rows = json.loads(Path("rows.json").read_text())
            return [acebench.Sample(task=acebench.Task(id=q, input=q), label=a) for q, a in rows]
        def score(self, sample, answer):
            return float(answer == sample.label)

    @acebench.hookimpl
    def acebench_datasets():
        return {{"rows": Rows}}
"""


def test_one_file_may_hold_a_dataset_and_a_method_unless_its_import_needs_the_data(cli):
    Path("rows.json").write_text('[["what is the first row", "x"], ["and the second row", "y"]]')
    Path("advice.txt").write_text("Be brief.")
    prompt = "ADVICE = Path('advice.txt').read_text()"
    written.write(top=ONE_FILE.format(on_import=prompt), recall="return ADVICE")
    summary = written.run(dataset="rows", plugin="mine.py", check=True)
    assert written.saved(summary) == "Be brief."
    assert acebench.verify("run", plugin="mine.py").admitted
    assert "rows.json" not in cli("pack", "run", "--out=entry.zip").stdout

    written.write(top=ONE_FILE.format(on_import="ROWS = Path('rows.json').read_text()"))
    with pytest.raises(acebench.Violation, match="put the dataset in a file of its own"):
        written.run(dataset="rows", plugin="mine.py", out="other")


NATIVE = """
    class Rows:
        def load(self, split):
            import pyarrow.parquet
            rows = pyarrow.parquet.read_table(f"data/{split}.parquet").to_pylist()
            tasks = [acebench.Task(id=row["q"], input=row["q"]) for row in rows]
            return [acebench.Sample(task=task, label="x") for task in tasks]
        def score(self, sample, answer):
            return float(answer == sample.label)

    @acebench.hookimpl
    def acebench_datasets():
        return {"rows": Rows}
"""


def test_a_file_that_a_dataset_reads_by_native_code_is_no_input():
    Path("data").mkdir()
    pyarrow.parquet.write_table(pyarrow.table({"q": ["one", "two"]}), "data/test.parquet")
    Path("rows.py").write_text("import acebench\n" + textwrap.dedent(NATIVE))
    written.write(members="inputs = ['data/*']", recall="open('data/test.parquet', 'rb')")
    with pytest.raises(acebench.Violation, match=r"LABEL-1: .* a file that the dataset reads"):
        written.run(dataset="rows", plugin=["rows.py", "mine.py"])


def test_a_log_that_a_shared_file_writes_on_import_is_no_input():
    Path("rows.json").write_text('[["what is the first row", "x"]]')
    written.write(top=ONE_FILE.format(on_import="print(1, file=open('m.log', 'a'), flush=True)"))
    first, again = (written.run(dataset="rows", plugin="mine.py") for _ in range(2))
    assert toys.outcome(first) == toys.outcome(again)


def test_an_input_that_moves_to_another_folder_makes_new_cells():
    Path("on").mkdir(), Path("off").mkdir(), Path("off/a.md").write_text("Be brief.")
    listing = "return str(list(map(str, Path('on').glob('*'))))"
    written.write(members="inputs = ['on', 'off']", recall=listing)
    assert written.saved(written.run()) == "[]"
    Path("off/a.md").rename("on/a.md")
    assert written.saved(written.run()) == "['on/a.md']"


@pytest.mark.parametrize(
    "use",
    ["list((HERE / 'prompts').glob('*'))", "sqlite3.connect(HERE / 'prompts' / ('kb' + '.db'))"],
)
def test_a_stateful_method_does_not_miss_the_files_beside_it_in_silence(use):
    Path("prompts").mkdir()
    Path("prompts/kb.db").write_bytes(b"\0")
    top = "import sqlite3; HERE = Path(__file__).parent"
    written.write(top=top, members="stateful = True", start=use, update="pass")
    with pytest.raises(acebench.Violation, match="not among its inputs"):
        written.run()


def test_an_input_that_a_pack_cannot_hold_is_not_dropped_in_silence(cli, monkeypatch):
    Path("advice.txt").write_text("Be brief.")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    written.write(members="inputs = ['../advice.txt']")
    written.run(limit=1)
    assert "advice.txt, which a pack cannot hold" in cli("pack", "run", "--out=entry.zip").stderr


def test_without_a_sandbox_the_run_says_so_and_verify_decides(cli, monkeypatch):
    written.write()
    with monkeypatch.context() as patch:
        patch.setattr(confinement, "why_unavailable", lambda: "it is simulated")
        summary = written.run()
        assert "no-sandbox" in {note.kind for note in summary.notes}
        assert written.not_passed()["LABEL-1"] == "skipped"
        refused = cli("leaderboard", ".", "--suite=quick", "--out=site", "--trust-code")
        assert (refused.exit_code, "it is simulated" in refused.stderr) == (2, True)
    assert written.not_passed() == {}


def test_labels_read_in_process_do_not_verify(tickets):
    written.write(
        top="import pyarrow.csv", start="return [len(pyarrow.csv.read_csv('data/test.csv'))]"
    )
    written.run(in_process=True, **tickets)
    assert not acebench.verify("run", plugin=written.FILES).admitted


@pytest.mark.parametrize("name", ["constant", "vote"])
def test_a_method_cannot_take_the_name_of_a_reference_row(cli, name):
    written.write()
    Path("mine.py").write_text(Path("mine.py").read_text().replace('"mine"', repr(name)))
    result = cli("list", "--plugin=mine.py")
    assert (result.exit_code, "cannot name a method" in result.stderr) == (2, True)
