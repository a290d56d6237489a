"""`acebench leaderboard`, on an inbox of good, bad and broken entries."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

import acebench
import chromium
import suites
import toys
from acebench.submission import admission
from suites import command, enter

NAME = '<img src=x onerror="document.title=x">'
NOTES = "</div><script>document.title=1</script>\nSecond line & more"
LICENCE = "Its licence forbids publishing it."


def write_suite_of_one_seed():
    suites.write()
    path = Path(suites.FILE)
    path.write_text(path.read_text().replace("[0, 1, 2]", "[0]"))


def test_an_entry_that_is_not_the_suite_is_refused_with_a_reason(serve):
    suites.write()
    server = serve(suites.skilled)
    enter(server, "mock", "icl", model="mock", seeds=[0])
    enter(server, "one-seed", "icl", seeds=[1])
    enter(server, "one-task", "icl", task="sums")
    suites.run(server, limit=4, seeds=[0], out="small")
    path = Path("small/suite.json")  # it hides that it is a trial
    path.write_text(path.read_text().replace('"limit"', ""))
    command("pack", "small", "--out=inbox/small.zip")
    Path("inbox/junk.zip").write_text("no zip")
    Path("inbox/README.md").write_text("no entry")
    flags = ["--suite", suites.FILE, "--out=site", "--json", "--strict"]
    result = command("leaderboard", "inbox", *flags)
    assert result.exit_code == 1

    refused = json.loads(result.stdout)["refused"]
    reasons = {entry["file"]: " ".join(entry["reasons"]) for entry in refused}
    expected = {
        "README.md": "It is not a pack",
        "junk.zip": "not a whole zip file",
        "mock.zip": "never ranked",
        "one-seed.zip": "has no finished cell for seed 0, 2",
        "one-task.zip": "has not finished doubles",
        "small.zip": "On sums, doubles, it used at most 4 samples, but the suite uses all of them",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] for name in expected), reasons


def test_an_entry_touches_neither_the_maintainers_files_nor_the_site(serve):
    """Only as it is replayed from a pack, and through a program, which no guard hears."""
    private, page = Path("private.txt").absolute(), Path("site/index.html").absolute()
    script = (
        f"cat {private} && exit 1; chmod 777 {private}; echo x >> {private}; mkdir {page.parent}"
    )
    top = f"""
        import subprocess
        if "source" in __file__:
            assert subprocess.run(["sh", "-c", {script + "; exit 0"!r}]).returncode == 0
    """
    write_suite_of_one_seed()
    suites.write_method(top=top, members=f"inputs = [{str(private)!r}]")
    enter(serve(suites.skilled), "entry", "mine")
    private.write_text("Mine.")
    mode = private.stat().st_mode
    assert acebench.verify("inbox/entry.zip", trust_code=True).admitted
    assert not page.parent.exists()
    flags = ["--suite", suites.FILE, "--out=site", "--json", "--trust-code"]
    assert json.loads(command("leaderboard", "inbox", *flags).stdout)["admitted"] == ["entry.zip"]
    assert (private.read_text(), private.stat().st_mode) == ("Mine.", mode)


def test_an_entry_that_takes_too_long_for_its_size_is_refused(serve, monkeypatch):
    suites.write()
    suites.write_method(top="if 'source' in __file__:\n    threading.Event().wait()")
    enter(serve(suites.skilled), "entry", "mine")
    monkeypatch.setattr(admission, "BASE_SECONDS", 2)
    monkeypatch.setattr(admission, "RECORD_SECONDS", 0.001)
    flags = ["--suite", suites.FILE, "--out=site", "--json", "--trust-code"]
    (refused,) = json.loads(command("leaderboard", "inbox", *flags).stdout)["refused"]
    assert "not verified within 3 s" in refused["reasons"][0]


@pytest.mark.skipif(not chromium.PROGRAM, reason="needs Chromium")
def test_a_visitor_reaches_what_an_entry_learned_its_steps_and_its_pack_all_as_text(serve):
    write_suite_of_one_seed()
    hostile = json.dumps(NAME)[1:-1]
    Path("sums.jsonl").write_text(Path("sums.jsonl").read_text().replace("sums", f"{hostile} sums"))
    href = "document.querySelector('{}').getAttribute('href')"
    enter(serve(suites.skilled), "entry", "icl", f"--name={NAME}", f"--notes={NOTES}")
    Path("inbox/<b>junk.zip").write_text("no zip")
    command("leaderboard", "inbox", "--suite", suites.FILE, "--out=site")
    with chromium.browser() as tab:
        tab.open(Path("site/index.html"), width=400, steps=False)
        assert tab.run("document.documentElement.scrollWidth") <= 400
        assert NAME in tab.texts("tbody a")[0]
        assert len(tab.texts("svg.plot")) == 2
        assert tab.texts(".notes li")[0].startswith("<b>junk.zip: ")
        link = tab.run(href.format("tbody a"))
        tab.open(Path("site", link), steps=False)
        assert tab.texts("h1") == [NAME]
        notes, learned, *_, verify = tab.texts(".text")
        assert notes == NOTES and f"Input: {NAME} sums of " in learned
        assert tab.run("document.querySelectorAll('script, img').length") == 0
        assert sum("its weakest task" in title for title in tab.texts("summary")) == 2

        pack = Path("site/entries", tab.run(href.format('a[href$=".zip"]')))
        assert pack.read_bytes() == Path("inbox/entry.zip").read_bytes()
        assert verify == f"acebench verify {pack.name} --strict --suite {suites.FILE}"
        page, _, view = tab.run(href.format(".excerpt a:nth-child(2)")).partition("#")
        tab.open(Path("site/entries", page), f"#{view}")
        assert tab.texts("h1") == ["m on sums"] and tab.texts("#back") == [f"\u2190 {NAME}"]
        assert tab.texts(".input")[0].startswith(NAME) and not tab.texts("img")
        (shown,) = tab.texts("#step code")
    with contextlib.chdir(pack.parent):
        assert NAME in command(*shown.split()[1:]).stdout
        assert f"acebench show {pack.name}/doubles" in command("show", pack.name).stdout
        summary = json.loads(command("report", pack.name, "--figures=none", "--json").stdout)
        assert summary["tasks"]["sums"]["out"] == f"{pack.name}/sums"
        assert Path("report/sums/report.html").is_file()


def test_a_folder_with_other_things_is_not_made_a_site():
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    result = command("leaderboard", ".", "--suite=quick", "--out=site")
    assert (result.exit_code, Path("site/index.html").read_text()) == (2, "mine")


def test_entries_are_held_to_the_maintainers_data_wherever_their_authors_kept_it(
    serve, monkeypatch
):
    suites.write()
    Path("home/data").mkdir(parents=True)
    shutil.copy("sums.jsonl", "home/data/test.jsonl")
    shutil.copy("doubles.jsonl", "home/data/train.jsonl")
    Path("home/own.toml").write_text('[tasks.a]\ndataset = "./data"\nsetting = "offline"')
    shutil.copytree("home/data", "doctored")
    Path("doctored/train.jsonl").write_text('{"input": "other of 1?", "label": "102"}')
    server = serve(suites.skilled)
    enter(server, "honest", "icl", suite="home/own.toml")
    enter(server, "own-train", "icl", suite="home/own.toml", set={"dataset.path": "doctored"})
    monkeypatch.chdir("home")
    result = command("leaderboard", "../inbox", "--suite=own.toml", "--out=site", "--json")
    found = json.loads(result.stdout)
    assert found["admitted"] == ["honest.zip"]
    assert found["refused"][0]["reasons"] == ["On a, its train samples are not the suite's."]


def test_a_suites_own_plugin_is_loaded_and_an_entry_cannot_replace_its_dataset(serve):
    Path("home").mkdir()
    source = Path(toys.FILE).read_text()
    caveats = f"def caveats(self, split, setting, feedback):\n        return [{LICENCE!r}]\n\n    "
    Path("home/toys.py").write_text(source.replace("def load(", f"{caveats}def load(", 1))
    Path("home/own.toml").write_text('plugin = "toys.py"\n[tasks.items]\nlimit = 2')
    suites.write_method()
    enter(serve(toys.half_right), "entry", ["mine", "blabber"], suite="home/own.toml")
    flags = ["--suite=home/own.toml", "--out=site", "--trust-code", "--json"]
    result = command("leaderboard", "inbox", *flags)
    assert json.loads(result.stdout)["refused"] == []
    assert f"scores only, and no entry's texts. {LICENCE}" in result.stderr
    assert [path.suffix for path in Path("site/entries").iterdir()] == [".html"]
