"""`verify` passes what it can do again, and names the release when it skips the rest."""

import json
from pathlib import Path

import pytest

import acebench
import released_0_2
import released_0_3
import released_files
from tamperings import json_file

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
PLUGINS = [*released_0_2.PLUGINS, released_0_3.PLUGIN]
FINISHED = [
    (path.parents[1].name, path.parent.name)
    for path in sorted(HERE.glob("*/*/results.json"))
    if "stopped" not in path.parent.name
]
# Today's release repeats every other folder in full.
NO_LONGER_REPEATED = {
    ("0.1.0", "edited-method"): "the code of the method 'ace' has changed",
    ("0.1.0", "interactive"): "lacks the agent's actions",
    ("0.1.0", "offline"): "ran methods in another way",
    ("0.2.0", "playbook"): "the code of the method 'ace' has changed",
    ("0.1.0-files", "story"): "'files' was at version 1",
    ("0.1.0-files", "worked"): "was at version 1",
}


def skips(verification):
    return [finding.message for finding in verification.findings if finding.status == "skipped"]


@pytest.mark.parametrize(("written_by", "name"), FINISHED)
def test_nothing_fails_and_each_skip_names_the_release(written_by, name, release):
    release(written_by)
    verification = acebench.verify(name, plugin=list(filter(Path.exists, map(Path, PLUGINS))))
    assert verification.ok, verification.findings
    if cause := NO_LONGER_REPEATED.get((written_by, name)):
        assert any(cause in message for message in skips(verification))
        made_by = f"acebench {written_by.removesuffix('-files')}"
        assert all(made_by in message for message in skips(verification)), skips(verification)
    else:
        assert skips(verification) == []


def test_a_pack_of_0_3_is_verified_in_full(release, cli):
    release("0.3.0")
    result = cli("verify", "pack.zip", "--strict", "--trust-code")
    assert result.exit_code == 0, result.output


def test_a_leaderboard_refuses_a_pack_that_was_scored_in_another_way(release, cli):
    release("0.2.0")
    Path("inbox").mkdir()
    Path("pack.zip").rename("inbox/pack.zip")
    result = cli(
        "leaderboard", "inbox", "--suite=pair.toml", "--trust-code", "--out=site", "--json"
    )
    assert json.loads(result.stdout)["admitted"] == []
    assert "version" in result.stdout, result.stdout


@pytest.mark.parametrize(
    ("key", "value", "status"),
    [("score", 0.99, "failed"), ("cost", {}, "failed"), ("verdict", "better", "skipped")],
)
def test_a_false_fact_fails_and_a_verdict_that_todays_rules_deny_is_not_passed(
    key, value, status, release
):
    release("0.2.0")
    with json_file(Path("files/results.json")) as results:
        results["results"][1][key] = value
    verification = acebench.verify("files")
    assert (verification.findings[0].status, verification.admitted) == (status, False)


@pytest.mark.parametrize("key", ["score", "scores", "tokens"])
def test_a_false_fact_about_an_old_suite_fails(key, release):
    release("0.2.0")
    with json_file(Path("suite/results.json")) as results:
        row = results["overall"].pop(1)
        results["overall"].append(row)
        row[key] = dict.fromkeys(row[key], 0.99) if key == "scores" else 0.99
    failures = [f.message for f in acebench.verify("suite").findings if f.status == "failed"]
    assert failures and all(f"gives {key}" in message for message in failures)


def test_a_new_run_cannot_pass_for_an_old_one():
    acebench.run("icl", model="mock", limit=1, out="run")
    with json_file(Path("run/run.json")) as config:
        config["format"] = 1
    assert "run.json denies" in acebench.verify("run").findings[0].message


def test_runs_are_ranked_together_only_under_the_same_versions(release, serve):
    release("0.1.0-files")
    released_files.run("options", serve(released_files.reply), out="new")
    with pytest.raises(acebench.UsageError, match=r"dataset version differs:\n +options: 1\n"):
        acebench.compare("options", "new")
    ranked = [entry.label for entry in acebench.compare("options").results if entry.rank]
    assert ranked == ["icl", "icl"]
