"""Methods that keep their own memory, on self or in files."""

import json
import os
import sys
from pathlib import Path

import pytest

import acebench
import toys
import written

DIARY = {
    "members": "stateful = True",
    "start": "self.file = Path('diary'); self.file.touch(exist_ok=False)",
    "recall": "return self.file.read_text()",
    "update": "with self.file.open('a') as file: print(model.ask(str(episode)), file=file)",
}


def test_it_passes_the_check_resumes_from_an_empty_folder_and_verifies(serve):
    written.write(**DIARY)
    options = {"setting": "offline", "train_limit": 3}
    unbroken = written.run(serve(toys.half_right), out="unbroken", **options)
    server = serve(toys.half_right)
    with pytest.raises(acebench.Stopped):
        written.run(server, max_calls=9, check=True, **options)
    resumed = written.run(server, **options)

    assert toys.outcome(resumed) == toys.outcome(unbroken)
    assert written.saved(resumed) == written.saved(unbroken)
    assert written.saved(resumed).count("\n") == 3
    assert len(server.requests) == unbroken.cost.calls
    assert [row.stateful for row in resumed.results] == [False, True, True]
    assert not Path("diary").exists()
    assert written.not_passed() == {}


def test_its_working_home_and_temporary_folder_is_its_own_and_has_only_its_inputs():
    written.write(
        top="import tempfile",
        members="stateful = True",
        start="self.seen = [os.listdir(), os.getcwd(), str(Path.home()), tempfile.gettempdir()]",
        recall="return json.dumps(self.seen)",
        update="pass",
    )
    summary = written.run()
    (listed, *folders), other = (json.loads(written.saved(summary, f)) for f in ("label", "none"))
    assert (listed, len(set(folders))) == (["mine.py"], 1)
    assert folders[0] not in (other[1], os.getcwd())
    assert not os.path.exists(folders[0])


def test_path_options_still_name_the_users_files_which_it_may_link_to():
    Path("a.md").write_text("Be brief.")
    Path("b.md").write_text("Be kind.")
    written.write(
        members="""
            stateful = True
            def __init__(self, first: Path = Path("a.md"), others: tuple[Path, ...] = ()):
                self.first, self.others = first, others
        """,
        start="os.symlink(self.first, 'link')",
        recall="return Path('link').read_text() + self.others[0].read_text()",
        update="pass",
    )
    assert written.saved(written.run(set={"mine.others": "b.md"})) == "Be brief.Be kind."


def test_it_gets_one_call_at_a_time(serve):
    recall = (
        "assert not self.busy; self.busy = True; model.ask(task.id); self.busy = False; return ''"
    )
    written.write(members="stateful = True\nbusy = False", recall=recall, update="pass")
    assert written.run(serve(toys.half_right), window=4, limit=4).cost.calls == 28


@pytest.mark.parametrize("write", ["Path({!r}).touch()", "sqlite3.connect({!r})"])
def test_a_write_outside_its_folder_is_stopped_before_any_call(serve, write):
    written.write(**DIARY | {"top": "import sqlite3", "start": write.format(os.path.abspath("db"))})
    server = serve(toys.half_right)
    with pytest.raises(
        acebench.Violation, match=r"(?s)wrote outside its own folder.*relative path"
    ):
        written.run(server, check=True)
    assert not server.requests
    assert not Path("db").exists()


def test_a_frozen_recall_that_changes_the_memory_fails_check_and_verify():
    recall = "self.file.open('a').write(task.id); return self.file.read_text()"
    written.write(**DIARY | {"recall": recall})
    options = {"setting": "offline", "train_limit": 1}
    with pytest.raises(acebench.Violation, match="FREEZE-1"):
        written.run(check=True, **options)
    written.run(**options)
    assert written.not_passed()["FREEZE-1"] == "failed"


def test_one_that_does_not_repeat_is_warned_of_marked_and_started_again(serve, caplog):
    written.write(**DIARY | {"recall": "return os.urandom(8).hex()"})
    server = serve(lambda request: "x" if "starts again" in caplog.text else None)
    options = {"check": True, "feedback": "label", "concurrency": 1}
    with pytest.raises(acebench.Stopped):
        written.run(server, max_calls=5, **options)
    (row,) = (
        r for r in written.run(server, **options).results if r.feedback and r.score is not None
    )
    assert "not repeatable" in row.marks
    assert row.cost.calls == 4
    assert len(server.requests) > 6
    assert written.not_passed()["REPLAY-1"] == "skipped"
    ranked = acebench.compare("run", plugin=written.FILES).results
    assert [each.rank for each in ranked if each.feedback] == [None]


def test_a_warm_start_in_process_and_an_object_are_refused_with_the_reason():
    written.write(**DIARY)
    first = written.run(split="dev", feedback="label", out="first")
    with pytest.raises(acebench.UsageError, match="stateful"):
        written.run(warm_start=f"first/cells/{first.results[1].cell}", feedback="label")
    with pytest.raises(acebench.UsageError, match="stateful"):
        written.run(in_process=True)
    with pytest.raises(acebench.UsageError, match="plugin file or a package"):
        acebench.run(type("Local", (toys.Blabber,), {"stateful": True}), model="mock")


def test_the_harness_writes_the_bytecode_that_an_installer_left_out(monkeypatch):
    """Or each of its processes would compile a large library anew."""
    Path("packages/library-1.dist-info").mkdir(parents=True)
    Path("packages/library.py").touch()
    monkeypatch.syspath_prepend("packages")
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    written.write(members="stateful = True", start="import library", update="pass")
    written.run(limit=1, feedback="label", check=True)
    assert list(Path("packages").glob("__pycache__/library.*.pyc"))
