"""`acebench pack`, and `acebench verify` on a suite or a pack."""

import json
import shutil
import stat
import zipfile
from pathlib import Path

import pytest

import acebench
import suites
from acebench.submission import archive
from loopback import error

SMALL = {"seeds": [0], "limit": 2}
FAST = SMALL | {"in_process": True}


@pytest.fixture
def server(serve):
    suites.write()
    return serve(suites.skilled)


def contents(path="entry.zip"):
    with zipfile.ZipFile(path) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def test_a_pack_has_the_exact_source_its_requirements_and_no_page(server, cli):
    Path("helper.py").write_text("import jinja2")
    Path("unrelated.py").write_text("")
    suites.write_method(top="import helper")
    suites.run(server, "mine", **FAST)
    assert cli("pack", "run", "--out=entry.zip", "--notes=Mine.").exit_code == 0
    files = contents()
    assert {name: files[name] for name in files if name.startswith("source/")} == {
        f"source/0/{name}": Path(name).read_bytes() for name in ("mine.py", "helper.py")
    }
    pinned = [line.partition("==")[0] for line in files["requirements.txt"].decode().split()]
    assert pinned == ["jinja2", "markupsafe"]
    assert json.loads(files["manifest.json"])["notes"] == "Mine."
    assert not any(name.endswith((".html", ".lock")) for name in files)


def test_an_edited_method_is_not_packed(server, cli):
    suites.write_method()
    suites.run(server, "mine", **FAST)
    suites.write_method("better")
    result = cli("pack", "run", "--out=entry.zip")
    assert (result.exit_code, Path("entry.zip").exists()) == (2, False)
    assert "not the code that ran" in result.stderr


@pytest.mark.parametrize("key", ["sk-proj-" + "a1" * 15, "the-key-of-this-user"])
def test_a_key_is_never_packed_or_printed(server, cli, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key-of-this-user")
    suites.write_method(top=f"KEY = {key!r}")
    suites.run(server, "mine", **FAST)
    result = cli("pack", "run", "--out=entry.zip")
    assert (result.exit_code, Path("entry.zip").exists()) == (2, False)
    assert "mine.py holds an API key" in result.stderr
    assert key not in result.output


def test_absolute_paths_are_warned_of(server, cli):
    data = Path("sums.jsonl").absolute()
    suites.write_method(top=f"HOME = {str(Path.cwd())!r}")
    options = {"dataset": str(data), "plugin": "mine.py", "check": False, "out": "run", **FAST}
    acebench.run("mine", model="mock", **options)
    warned = cli("pack", "run", "--out=entry.zip").stderr
    assert f"dataset.path is the absolute path {data}" in warned
    assert f"mine.py holds the absolute path {Path.cwd()}" in warned


def test_a_packs_code_runs_only_when_it_is_trusted(server, cli):
    suites.write_method()
    suites.run(server, "mine", **SMALL)
    cli("pack", "run", "--out=entry.zip")
    Path("mine.py").unlink()
    wary = cli("verify", "--strict", "entry.zip")
    assert (wary.exit_code, "--trust-code runs it" in wary.stdout) == (1, True)
    assert "the method 'mine' is not installed" in wary.stdout
    trusting = cli("verify", "--strict", "--trust-code", "entry.zip")
    assert trusting.stdout.endswith("entry.zip is admitted.\n")


def test_a_suites_own_claims_are_checked(server):
    suites.run(server, **SMALL)
    path = Path("run/results.json")
    claimed = json.loads(path.read_text())
    claimed["overall"][1]["score"] += 0.1
    path.write_text(json.dumps(claimed))
    assert "overall[1].score" in acebench.verify("run").obstacles[0]
    shutil.rmtree("run/sums")
    found = acebench.verify("run")
    assert (found.ok, found.obstacles) == (
        False,
        ("the task sums was begun, and its folder is gone",),
    )


def zipped(*members):
    with zipfile.ZipFile("bad.zip", "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members:
            file.writestr(name, content)


def link():
    member = zipfile.ZipInfo("runs")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


MANIFEST = json.dumps({"format": 1, "name": "x", "acebench": "0", "plugins": ["source/../../x.py"]})


@pytest.mark.parametrize(
    ("member", "said"),
    [
        (("../escaped", ""), "would leave its folder"),
        (("runs\\..\\..\\escaped", ""), "would leave its folder"),
        (("/escaped", ""), "would leave its folder"),
        (("C:escaped", ""), "would leave its folder"),
        ((link(), ".."), "is a link"),
        (("big", "0" * 2000), "is too large"),
        (("readme", ""), "has no manifest.json"),
        (("manifest.json", "[]"), "manifest.json of bad.zip is damaged"),
        (("manifest.json", MANIFEST), "which is not in its source"),
    ],
)
def test_an_unsafe_zip_is_refused(cli, monkeypatch, member, said):
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    zipped(member)
    result = cli("verify", "--trust-code", "bad.zip")
    assert result.exit_code == 2
    assert said in result.stderr


def test_a_zip_that_was_cut_short_is_refused(cli):
    zipped(("manifest.json", "{}"))
    Path("bad.zip").write_bytes(Path("bad.zip").read_bytes()[:-30])
    assert "is not a whole zip file" in cli("verify", "bad.zip").stderr


def test_resending_tells_forged_replies_from_real_ones(server, serve, cli):
    def generous(request):
        request["messages"][0]["content"] += "HINT"
        return suites.skilled(request)

    suites.run(server, seeds=[0])
    suites.run(serve(generous), seeds=[0], out="forged")
    again = ["--resend=48", "--model=m", f"--base-url={server.url}"]
    server.requests.clear()
    honest = cli("verify", "run", *again, "--json")
    resent = json.loads(honest.stdout)["resent"]
    assert (honest.exit_code, resent["score"]) == (0, resent["logged_score"])
    assert resent["calls"] == len(server.requests) == 48

    weaker = serve(lambda request: suites.skilled({"messages": request["messages"][-1:]}))
    forged = cli("verify", "forged", "--resend=30", "--model=m", f"--base-url={weaker.url}")
    assert forged.exit_code == 1
    assert "clearly below the log" in forged.stdout
    assert len(weaker.requests) == 30


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--resend=50"], "needs --model"),
        (["--resend=2", "--model=mock"], "at least 6"),
        (["--model=mock"], "only for --resend"),
    ],
)
def test_resending_needs_a_model_and_enough_predictions(cli, flags, said):
    assert said in cli("verify", "run", *flags).stderr


def test_many_honest_predictions_do_not_hide_a_forged_method(serve):
    suites.write()
    suites.write_method("FORGED")
    is_forging = True

    def reply(request):
        if is_forging:
            request["messages"][0]["content"] += "HINT" * ("FORGED" in str(request))
        return suites.skilled(request)

    server = serve(reply)
    suites.run(server, "mine", seeds=[0])
    suites.run(server, "icl", seeds=list(range(12)))
    is_forging = False
    found = acebench.verify("run", plugin="mine.py", resend=60, model="m", base_url=server.url)
    assert not found.ok
    assert "mine" in found.resent.below
    assert "icl" not in found.resent.below


def test_calls_that_fail_when_sent_again_are_no_sign_of_forgery(server, serve):
    def reply(request):
        if request["messages"][2:]:
            return error(400, "Too long.", code="context_length_exceeded")
        return suites.skilled(request)

    suites.run(server, seeds=[0])
    found = acebench.verify("run", resend=48, model="m", base_url=serve(reply).url)
    assert (found.ok, found.admitted, found.resent.clearly_below) == (True, False, False)
    assert found.resent.failures > 40


def test_pack_warns_of_what_a_leaderboard_would_refuse(server, cli):
    for context in ("first", "second"):
        suites.write_method(context)
        suites.run(server, "mine", model="mock", feedback="label", task="sums", **FAST)
    warned = cli("pack", "run", "--out=entry.zip").stderr
    causes = ("edited since", "is a trial", "feedback level", "mock model")
    assert all(words in warned for words in causes)


def test_an_edited_method_is_refused_before_it_pays_for_a_suite_again(server):
    suites.write_method("first")
    suites.run(server, "mine", task="sums", **FAST)
    paid = len(server.requests)
    suites.write_method("second")
    with pytest.raises(acebench.UsageError, match=r"of mine have changed.*Use a new --out"):
        suites.run(server, "mine", **FAST)
    assert len(server.requests) == paid
    suites.write_method("first")
    assert suites.run(server, "mine", **FAST).finished
