"""Pinned downloads, from a loopback mirror or a folder."""

import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import acebench
from acebench import downloads
from acebench_datasets.finance import Finer, Formula
from acebench_datasets.public import Banking77, Clinc, Game24, Symptoms

TEXT = "published\n" * 1000
SOURCE = acebench.PinnedFiles(
    name="toy",
    repository="some/one",
    commit="abc",
    folder="data",
    checksums={"a.txt": downloads.blob_id(TEXT.encode())},
)
CACHE = Path("cache/acebench")


def publish(path, text=TEXT):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def cached():
    return [path.name for path in CACHE.rglob("*") if path.is_file()]


@pytest.fixture
def site(mirror):
    return mirror(Path("site").absolute())


def test_a_file_comes_once_from_its_commit_and_again_if_the_copy_is_damaged(site, monkeypatch):
    publish("site/some/one/abc/data/a.txt")
    monkeypatch.setattr(downloads, "HOST", site.url)
    monkeypatch.delenv("ACEBENCH_DATA")
    [place] = SOURCE.places("a.txt")
    assert SOURCE.fetch("a.txt") == SOURCE.fetch("a.txt") == place
    assert site.paths == ["/some/one/abc/data/a.txt"]
    (CACHE / "toy/a.txt").write_text("damaged")
    assert SOURCE.fetch("a.txt").read_text() == TEXT


def test_overlapping_downloads_all_get_the_whole_file(site):
    publish("site/toy/a.txt")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: SOURCE.fetch("a.txt").read_text(), range(4))) == {TEXT}
    assert cached() == ["a.txt"]


@pytest.mark.parametrize(("text", "cause"), [("edited", "wrong checksum"), (None, "answered 404")])
def test_a_bad_mirror_is_refused_and_nothing_is_kept(site, text, cause):
    if text:
        publish("site/toy/a.txt", text)
    with pytest.raises(acebench.UsageError, match=rf"toy/a\.txt .*{cause}.*ACEBENCH_DATA"):
        SOURCE.fetch("a.txt")
    assert cached() == []


def test_a_server_that_never_answers_is_given_up_and_its_password_is_not_shown(
    mirror, monkeypatch, caplog
):
    monkeypatch.setattr(downloads, "TIMEOUT", (1, 0.02))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ACEBENCH_DATA", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(acebench.UsageError, match=r"a\.txt.*connection failed") as refusal:
            SOURCE.fetch("a.txt")
    assert "Downloading" in caplog.text
    assert "secret" not in f"{refusal.value} {caplog.text}"


def test_a_cache_that_cannot_be_written_is_named(site):
    publish("cache", "a file, where a folder should be")
    with pytest.raises(acebench.UsageError, match=r"the cache .*acebench.* cannot be written"):
        SOURCE.fetch("a.txt")


@pytest.fixture
def upstream(mirror, public_data, monkeypatch):
    """GitHub's raw files, laid out from `git ls-tree` of each pinned commit.

    A listed file that the public data lacks is served with other bytes. `lacking` has their ids.
    """
    files = [path for path in public_data.glob("*/*") if path.is_file()]
    by_id = {downloads.blob_id(path.read_bytes()): path for path in files}
    server = mirror(Path("github").absolute())
    server.lacking = set()
    for listing in public_data.glob("upstream/*.txt"):
        header, *lines = listing.read_text().splitlines()
        commit, repository = re.search(r"-r (\w+) .*, in (\S+)", header).groups()
        for line in lines:
            _, _, blob, name = line.split()
            path = Path("github", repository, commit, name)
            publish(path, "a stand-in")
            if blob in by_id:
                path.write_bytes(by_id[blob].read_bytes())
            else:
                server.lacking.add((path.name, blob))
    monkeypatch.setattr(downloads, "HOST", server.url)
    monkeypatch.delenv("ACEBENCH_DATA")
    return server


@pytest.mark.parametrize("split", ["train", "dev", "test"])
@pytest.mark.parametrize("dataset", [Finer, Formula, Symptoms, Banking77, Clinc, Game24])
def test_every_split_is_where_its_repository_lists_it_and_has_that_id(dataset, split, upstream):
    try:
        dataset().fetch(split)
    except acebench.UsageError as refusal:
        wanted = re.search(r"/(\S+) from .* wrong checksum: .*, not (\w+)\.", str(refusal))
        assert wanted and wanted.groups() in upstream.lacking, refusal
    else:
        assert upstream.paths and len(cached()) == len(upstream.paths)


def test_the_core_suite_gets_its_question_sets_from_an_empty_cache(upstream, cli, serve):
    model = serve(lambda request: "<answer>1</answer>")
    flags = ["--model=m", "--base-url", model.url, "--limit=2", "--seeds=0"]
    flags += ["--task=finer,formula,symptoms,game24,clinc,mix"]
    assert cli("run", "--suite=core", "--method=retrieval", *flags).exit_code == 0
    assert {path.split("/")[2] for path in upstream.paths} == {
        *("ace", "meta-harness", "oos-eval", "tree-of-thought-llm")
    }


# From `git ls-tree -r 748a9dc8908464c7243696988534a9933932216b`, in ace-agent/ace-appworld.
APPWORLD = "ace-agent/ace-appworld/748a9dc8908464c7243696988534a9933932216b/experiments"
REACT = "c24b71e5728cd5261c6773b983819e2c1d3c1c91"


def test_ace_appworlds_files_are_where_their_repository_lists_them(upstream, public_data, cli):
    playbook = "playbooks/appworld_initial_playbook.txt"
    publish(f"github/{APPWORLD}/{playbook}", (public_data / playbook).read_text())
    publish(f"github/{APPWORLD}/prompts/react.txt", "a stand-in")
    command = ["run", "--suite=ace-appworld", "--method=ace", "--model=mock"]
    assert f", not {REACT}. Try again, save it as " in cli(*command).stderr
    assert "no AppWorld data" in cli(*command, "--set=agent.prompt=mine.txt").stderr
    assert Path("pinned/ace-appworld", playbook).is_file()


def test_a_folder_is_read_in_place_and_held_to_the_same_checksums(mirror, monkeypatch):
    monkeypatch.setenv("ACEBENCH_DATA", "data")
    with pytest.raises(acebench.UsageError, match=r"a\.txt is missing.*some/one/abc/data/a\.txt"):
        SOURCE.fetch("a.txt")
    publish("data/toy/a.txt", "edited")
    with pytest.raises(acebench.UsageError, match=r"a\.txt has the wrong checksum"):
        SOURCE.fetch("a.txt")
    publish("data/toy/a.txt")
    assert SOURCE.fetch("a.txt") == Path("data/toy/a.txt")
    assert cached() == []


@pytest.mark.parametrize("name", ["finer", "formula", "symptoms", "banking77", "clinc", "game24"])
def test_without_its_data_a_run_stops_before_any_call(name, cli, serve, site):
    model = serve(lambda request: "")
    result = cli("run", "--method", "icl", "--dataset", name, "--model=m", "--base-url", model.url)
    assert result.exit_code == 2
    assert site.paths[0] in result.stderr.partition("Error: Cannot download")[2]
    assert model.requests == []


def test_a_run_is_verified_from_an_empty_cache_or_else_not_passed(mirror, public_data, monkeypatch):
    acebench.run("icl", dataset="symptoms", model="mock", limit=1, feedback="label", out="run")
    assert str(public_data) not in Path("run/run.json").read_text()
    mirror(Path("nothing").absolute())
    unchecked = acebench.verify("run")
    assert unchecked.rules["SCORE-1"] == "skipped"
    assert any("Cannot download symptoms/test.jsonl" in f.message for f in unchecked.findings)
    server = mirror(public_data)
    assert acebench.verify("run").rules["SCORE-1"] == "passed"
    assert server.paths == ["/symptoms/test.jsonl"]


THIRD_PARTY = """
import pathlib, acebench

class Peek:
    def start(self): return ""
    def recall(self, state, task, model): return pathlib.Path({file!r}).read_text()[:9]
    def update(self, state, episode, model): return state

class Toy:
    def fetch(self, split): pathlib.Path({mark!r}).touch()
    def load(self, split):
        return [acebench.Sample(task=acebench.Task(id="0", input="?"), label="a")]
    def score(self, sample, answer): return 0.0

@acebench.hookimpl
def acebench_methods(): return dict(peek=Peek)

@acebench.hookimpl
def acebench_datasets(): return dict(toy=Toy)
"""


@pytest.fixture
def third_party():
    file, mark = (CACHE / "symptoms/test.jsonl").absolute(), Path("fetched").absolute()
    Path("mine.py").write_text(THIRD_PARTY.format(file=str(file), mark=str(mark)))
    return {"plugin": "mine.py", "model": "mock", "limit": 1, "feedback": "label", "check": False}


def test_a_method_cannot_open_the_cached_test_file(third_party, mirror, public_data):
    mirror(public_data)
    with pytest.raises(acebench.Error, match=r"LABEL-1.*opened the test split's file"):
        acebench.run("peek", dataset="symptoms", **third_party)


def test_verify_lets_no_third_partys_dataset_fetch(third_party):
    acebench.run("icl", dataset="toy", out="run", **third_party)
    Path("fetched").unlink(missing_ok=True)
    assert acebench.verify("run", plugin="mine.py").rules["SCORE-1"] == "passed"
    assert not Path("fetched").exists()


def test_several_processes_may_fill_one_cache(mirror, public_data):
    mirror(public_data)
    code = """import sys
from acebench_datasets.public import Banking77
assert "pooch" not in sys.modules
assert len(Banking77().load("dev")) == 385"""
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert sorted(cached()) == ["test.csv", "train.csv"]
