"""What a run that ended early says of where, why, and how to go on."""

import html
import re
import shlex
from pathlib import Path

import pytest

import acebench
import explained
import suites
import written


@pytest.fixture
def server(serve):
    return serve(explained.reply)


def page(folder="run"):
    return html.unescape(Path(folder, "report.html").read_text())


def command(folder="run"):
    return shlex.split(re.search(r'command" tabindex="0">(.*?)</pre>', page(folder))[1])


def test_the_pages_command_finishes_a_run_that_python_began(server, cli):
    options = {"ace.rounds": 1, "ace.dedup": None, "model.extra": {"top_k": 3}}
    explained.stopped(server, limit=3, seeds=[1, 2], max_calls=5, set=options, ceiling=True)
    words = command()
    words[words.index("--max-calls") + 1] = "100"
    assert cli(*words[1:]).exit_code == 0
    assert len(server.requests) == 3 * (2 + 2 * 3) and 'class="ending"' not in page()
    assert not Path("run/commands.json").exists()


@pytest.mark.parametrize("window", [1, 5])
def test_a_crash_names_its_step_and_its_error(server, cli, window):
    explained.stopped(server, "crashing", limit=4, window=window)
    cli("report", "run", "--figures=none")
    for text in (page(), cli("show", "run").stdout):
        assert ", label, seed 0 failed in the update of step 3." in text
        assert "KeyError: '<oops>'" in text and "acebench run --method crashing" in text
    assert "<summary>KeyError: &#39;&lt;oops&gt;" in Path("run/report.html").read_text()


def test_a_stop_in_a_fit_is_step_zero(server):
    explained.stopped(server, "search", setting="offline", limit=1, max_calls=3, concurrency=1)
    assert re.search(r'step=0">search, label, seed 0 stopped in its fit\.', page())


def test_a_cell_keeps_its_own_command_when_another_has_run_since(server):
    explained.stopped(server, "crashing", limit=4)
    explained.online(server, "icl", limit=4)
    assert command()[:4] == ["acebench", "run", "--method", "crashing"]


def test_a_mended_method_leaves_no_command_behind():
    written.write(update="raise KeyError")
    with pytest.raises(acebench.Error):
        written.run()
    written.write()
    written.run()
    assert not Path("run/commands.json").exists() and 'class="ending"' not in page()


def test_a_class_has_no_command(server):
    explained.stopped(server, [explained.Crashing], limit=4, plugin=())
    assert "repeat the call that began it" in page() and "acebench run" not in page()


def test_no_key_is_saved_with_the_command(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-environment-123456")
    server.url = server.url.replace("://", "://me:hunter@") + "?api-version=7&code=abc"
    extra = {"model.extra": {"api_key": "short", "note": "sk-environment-123456"}}
    explained.stopped(server, "icl", max_calls=1, set=extra)
    saved = Path("run/commands.json").read_text()
    assert not re.search("hunter|abc|short|sk-env", saved) and "api-version=7" in saved


def test_a_suites_page_and_each_tasks_have_the_suites_command(serve):
    suites.write()
    with pytest.raises(acebench.Stopped):
        suites.run(serve(suites.skilled), max_calls=4)
    assert command() == command("run/sums") and "--suite" in command()
    assert command()[command().index("--out") + 1] == "run"
    assert page().count('class="ending"') == 1 and command()[-2:] == ["--max-calls", "8"]
