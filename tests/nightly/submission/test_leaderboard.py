"""`acebench leaderboard` on entries that bring their own code, each replayed in the sandbox."""

import json
import shutil
from pathlib import Path

import suites
from suites import command, enter


def test_entries_are_ranked_and_a_copy_or_a_crash_is_refused(serve):
    suites.write()
    server = serve(suites.skilled)
    suites.write_method()
    enter(server, "hint", "mine")
    command("pack", "hint", "--out=inbox/zcopy.zip", "--name=Another")
    suites.write_method("nothing")  # of the same name as the first, and with other code
    enter(server, "idle", "mine")
    suites.write_method(top="if 'source' in __file__:\n    os._exit(9)")
    enter(server, "crash", "mine")
    enter(server, "icl", ["icl", "retrieval"], feedback=["label", "none"])
    enter(server, "other-model", "icl", model="m2")
    flags = ["--suite", suites.FILE, "--out=site", "--json", "--trust-code"]
    found = json.loads(command("leaderboard", "inbox", *flags).stdout)

    crash, copy = (" ".join(refused["reasons"]) for refused in found["refused"])
    assert "exited with code 9" in crash and "is the same run as in hint.zip" in copy
    boards = {(board["setup"]["model"], board["feedback"]): board for board in found["rankings"]}
    assert sorted(boards) == [("m", "label"), ("m", "none"), ("m2", "label"), ("m2", "none")]
    places = [(p["file"], p["rank"], p["tied"]) for p in boards["m", "label"]["places"]]
    assert places[0][:2] == ("hint.zip", 1)
    assert places[1] == places[2]
    assert places[1][::2] == ("icl.zip", True)
    assert places[3] == ("idle.zip", 4, False)
    (page,) = Path("site/entries").glob("hint-*.html")
    assert "--strict --suite tiny.toml --trust-code" in page.read_text()

    shutil.rmtree("inbox")
    Path("inbox").mkdir()
    command("leaderboard", "inbox", *flags)
    assert not list(Path("site/entries").iterdir())
