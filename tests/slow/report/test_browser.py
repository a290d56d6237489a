"""The page in Chromium."""

import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import acebench
import chromium
import explained
import staged
import suites
import written
from manual import ROOT

PAGE, STAGED = Path("run/report.html"), Path("runs/a/report.html")
RELEASE = ROOT / "tests" / "releases" / "0.1.0"
KEYS, STRETCHES = ("score", "baseline_score"), ("before it", "with it", "later, without it")


@pytest.fixture(scope="module")
def browser():
    if not chromium.PROGRAM:
        pytest.skip("needs Chromium")
    with chromium.browser() as opened:
        yield opened


@pytest.fixture
def tab(browser):
    yield browser
    assert not browser.seen("Runtime.exceptionThrown") and not browser.seen("Log.entryAdded")
    assert len(browser.seen("Network.requestWillBeSent")) == 1


@pytest.fixture
def server(serve):
    return serve(explained.reply)


def listed(tab):
    return list(map(int, tab.texts("#list span:first-child")))


def heading(tab):
    return tab.texts("#step h3")[0]


def test_the_lead_links_to_the_lost_samples_with_both_attempts_side_by_side(tab, server):
    row = explained.online(server).results[1]
    lost = [step for step in explained.steps() if step["score"] < step["baseline_score"]]
    tab.open(PAGE)
    assert tab.texts(".lead a") == [f"{row.measures.lost:.0f} of ace rounds=1's samples"]
    tab.click(".lead a")
    assert listed(tab) == [step["step"] for step in lost] and lost
    assert tab.texts(".pair h4") == ["ace rounds=1, label, seed 0: score 0", "baseline: score 1"]
    assert tab.texts(".pair .answer") == [lost[0]["answer"], lost[0]["label"]]
    assert tab.texts(".input") == [lost[0]["input"]]
    tops = tab.run("[...document.querySelectorAll('.attempt')].map((each) => each.offsetTop)")
    assert tops[0] == tops[1]
    tab.enter("filter", "won")
    assert tab.texts("#count") == [f"1 to {row.measures.won:.0f} of {row.measures.won:.0f}"]


def test_any_cell_can_be_put_beside_another(tab, server):
    _, ace, icl = explained.online(server, ["ace", "icl"], limit=8).results
    tab.open(PAGE, f"#cell={icl.cell}&beside={ace.cell}&show=lost")
    pairs = zip(explained.steps(method="icl"), explained.steps(), strict=True)
    assert listed(tab) == [
        ours["step"] for ours, theirs in pairs if ours["score"] < theirs["score"]
    ]
    assert [title[:3] for title in tab.texts(".pair h4")] == ["icl", "ace"]


def test_a_step_has_every_prompt_as_sent_each_roles_reply_and_the_change(tab, server):
    explained.online(server, limit=4, concurrency=1)
    step = explained.steps()[0]
    tab.open(PAGE)
    tab.unfold("#step")
    sent = {m["content"] for request in server.requests for m in request["messages"]}
    shown = [text for text in tab.texts(".call details .tall") if '"properties"' not in text]
    assert len(shown) == 6 and set(shown) <= sent
    assert tab.texts(".update .call > div > h5") == ["Reflector", "Curator"]
    lesson = tab.texts(".added")[-1].removeprefix("- ")
    assert step["label"] in lesson and f"insight: {lesson}" in tab.texts(".update .reply")[0]
    assert "given the gold answer and the score. Update: changed." in tab.texts(".update p")[0]
    tab.enter("number", "2")
    tab.click("#view-before")
    assert tab.texts(".added")[-1] == f"- {lesson}"


def test_what_the_last_update_learned_is_there_to_copy(tab, server):
    cell = explained.online(server, limit=2).results[1].cell
    playbook = Path("run/cells", cell, "files/playbook.txt").read_text()
    tab.open(PAGE)
    tab.send(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    assert tab.texts("#final .text") == [playbook] and playbook.count("::") == 2
    tab.click("#final .copy")
    assert tab.run("navigator.clipboard.readText()") == playbook
    tab.click("#step .copy")
    assert tab.run("navigator.clipboard.readText()") == acebench.load("run").context(
        explained.steps()[0]
    )


def test_a_method_that_saves_no_file_shows_its_final_state(tab):
    staged.run(set={"dataset.size": 3}, feedback=["none"])
    tab.open(STAGED)
    assert tab.texts("#final .text")[0].count("Lesson") == 3
    tab.click("#final-last")
    assert tab.texts("#final .text")[0].count("Lesson") == 2


def test_a_line_leads_to_the_step_that_wrote_it_and_to_how_samples_went(tab, cli):
    staged.run(set={"staged.collapse": 12, "staged.right": 15}, feedback=["label"])
    steps = explained.steps("runs/a", "staged")
    tab.open(STAGED, "#step=4")
    tab.click("#context .added")
    assert tab.texts("#followed .text")[0].startswith(f"Lesson {steps[3]['sample']}:")
    assert tab.texts("#followed p a") == ["step 4", "step 5", "step 12"]
    expected = [
        [name, str(len(some)), *(f"{fmean(s[key] for s in some):.1%}" for key in KEYS)]
        for name, some in zip(STRETCHES, (steps[:4], steps[4:12], steps[12:]), strict=True)
    ]
    assert tab.texts("#followed td") == [text for row in expected for text in row]
    assert "coincidence, not cause" in tab.texts("#followed")[0]
    printed = cli("show", "runs/a", "--follow", f"lesson {steps[3]['sample']}:").stdout
    assert all(" ".join(row) in " ".join(printed.split()) for row in expected)
    tab.click("#followed p a:last-of-type")
    tab.click("#followed .tabs a")
    assert heading(tab).startswith("Step 12 ") and len(tab.texts(".removed")) == 11
    assert tab.run("document.getElementById('followed').hidden")


def test_after_an_edit_the_page_opens_on_the_new_cell(tab):
    for context in ("old", "new"):
        written.write(recall=f"return {context!r}")
        written.run(feedback="label")
    tab.open(PAGE, "#view=whole")
    assert tab.texts("#context a") == ["new"]


def test_the_address_holds_the_view_and_back_returns_to_the_last(tab, server):
    explained.online(server, feedback=["label", "none"])
    tab.open(PAGE)
    tab.enter("cell", explained.steps(feedback="none")[0]["cell"])
    tab.enter("find", "TOPIC: SHIPPING")
    tab.click("#list a:nth-child(3)")
    tab.click("#view-whole")
    address, shown, rows = tab.run("location.hash"), tab.texts("#step"), listed(tab)
    assert "given neither" in shown[0] and len(rows) == 5
    tab.click("#list a:nth-child(4)")
    assert tab.texts("#step") != shown
    tab.back()
    assert tab.texts("#step") == shown
    tab.open(PAGE, address)
    assert (tab.texts("#step"), listed(tab)) == (shown, rows)
    assert abs(tab.run("document.getElementById('steps').getBoundingClientRect().top")) < 450
    tab.open(PAGE, "#cell=gone&step=x&show=constructor&view=1&final=__proto__&line=99.9&beside=0")
    assert len(listed(tab)) == 4
    assert all(text in tab.texts("#unknown")[0] for text in ('no cell "gone"', "no step x"))
    tab.run("""new Promise((done) => {
        scrollTo(0, 0);
        addEventListener("hashchange", () => done(), {once: true});
        location.hash = "step=7";
    })""")
    assert heading(tab).startswith("Step 7 ") and tab.texts("#unknown") == [""]
    assert abs(tab.run("document.getElementById('steps').getBoundingClientRect().top")) < 450


def test_a_point_of_a_curve_leads_to_its_step(tab, server):
    explained.online(server, seeds=[3, 4], warmup=True, train_limit=4, limit=12)
    tab.open(PAGE)
    assert tab.texts("#figure-learning-label .legend li")[-2:] == [
        "best constant answer",
        "lowest to highest seed",
    ]
    tab.click("#figure-learning-label .series .roving a:last-child")
    assert heading(tab) == "Step 16 of 16 (test step 12)"
    assert tab.texts(".input") == [explained.steps(seed=3)[-1]["input"]]


def test_a_fit_shows_its_candidates_their_dev_scores_and_the_one_that_was_kept(tab, server):
    explained.offline(server)
    run = acebench.load("run")
    tried = run.candidates(run.results[1])
    tab.open(PAGE)
    assert tab.texts("#candidates .good") == [f"2 (kept): {tried[1]['context']}"]
    dev = tab.texts("#candidates td:nth-child(2)")
    assert dev == ["", *(f"{each['dev_score']:.1%} of 8" for each in tried[1:])]
    tab.click("#candidates .remark a")
    assert heading(tab) == "Step 0: the fit" and len(tab.texts("#step .reply")) == 3


def test_an_interactive_attempt_is_one_turn_after_another(tab, server):
    explained.interactive(server)
    run, step = acebench.load("run"), explained.steps(method="icl")[0]
    told = run.calls(step)[-1]["prompt"][-1]["content"]
    tab.open(PAGE)
    turns = ".attempt:first-child .turn"
    assert tab.texts(f"{turns} > h5") == ["Turn 1: nothing was run", "Turn 2", "Turn 3"]
    assert tab.texts(f"{turns} .said")[:2] == ["I am not sure yet.", "Let me work it out."]
    assert tab.texts(f"{turns} .code") == [explained.CODE] * 2
    outputs = tab.texts(f"{turns} .output")
    assert len(outputs) == 2 and told == f"Output:\n```\n{outputs[0].rstrip()}\n```"


def test_a_long_text_is_whole(tab):
    noise = "".join(f"word {n}, " for n in range(5000))
    staged.run(set={"dataset.size": 1, "agent.noise": noise}, feedback=["none"])
    tab.open(STAGED)
    assert tab.texts(".answer")[0] == f"right 0{noise}"


def test_a_stopped_run_says_where_and_leads_to_that_step(tab, server):
    explained.stopped(server, max_calls=20, limit=8, concurrency=1)
    tab.open(PAGE)
    assert "--max-calls 40" in tab.texts(".command")[0]
    assert "raises the limit" in tab.texts(".ending")[0]
    tab.click(".ending li:last-child a")
    number = len(explained.steps())
    assert f"step {number}." in tab.texts(".ending li")[-1] and f"Step {number} " in heading(tab)


def test_a_suites_page_leads_to_where_a_method_lost(tab, serve):
    suites.write()
    server = serve(lambda request: "0" if request["messages"][2:] else suites.skilled(request))
    summary = suites.run(server, feedback="label")
    tab.open(PAGE, steps=False)
    assert f"icl scored {suites.row(summary).score:.1%}." in tab.texts(".lead")[0]
    text, address = tab.run(
        "[document.querySelector('section li a')].flatMap((a) => [a.text, a.getAttribute('href')])"
    )
    path, _, view = address.partition("#")
    tab.open(Path("run", path), f"#{view}")
    assert f"lost {len(listed(tab))} of 16" in text and listed(tab)
    assert tab.texts("h1")[0].startswith("m on sums ")
    assert tab.run("document.getElementById('back').href") == PAGE.resolve().as_uri()


@pytest.mark.parametrize("name", ["online", "offline", "interactive", "stopped", "edited-method"])
def test_a_run_of_the_first_release_gets_the_page(tab, cli, name):
    shutil.copytree(RELEASE / name, "run")
    cli("report", "run", "--figures=none")
    tab.open(PAGE)
    tab.unfold("#step")
    assert tab.texts(".lead") and tab.texts(".call .tall")
    scores = [row["score"] for row in json.loads(Path("run/results.json").read_text())["results"]]
    assert {f"{score:.1%}" for score in scores if score} <= set(tab.texts("#table-results td"))


@pytest.mark.parametrize("method", ["ace", "retrieval", staged.Counting])
def test_every_context_and_prompt_is_rebuilt_exactly(tab, method):
    options = {"limit": 6, "feedback": ["label"], "setting": "offline", "train_limit": 6}
    staged.run(method, dataset="helpdesk", **options)
    run = acebench.load("runs/a")
    tab.open(STAGED, "#view=whole&beside=nothing")
    for step in [each for each in run.steps if each["feedback"]][::-1]:
        tab.enter("number", str(step["step"]))
        tab.unfold("#step")
        assert "\n".join(tab.texts("#context .lines > *")) == (
            run.context(step) or "The context is empty."
        )
        prompts = [part["content"] for call in run.calls(step) for part in call["prompt"]]
        assert tab.texts(".call .tall") == prompts
        if method == "retrieval" and step["update"] == "changed":
            assert tab.texts(".stored") == [f"Input: {step['input']}\nAnswer: {step['label']}"]
            assert not tab.texts("#view-after")


def test_foreign_text_is_shown_as_it_is_and_does_nothing(tab):
    staged.hostile_run()
    tab.open(STAGED, "#step=2&line=2.0")
    tab.unfold("main")
    for selector in (".input", ".label", ".answer", "#final .text", ".call .tall"):
        assert staged.HOSTILE in tab.texts(selector)[0]
    assert "<img" in tab.texts("#followed .text")[0] and not tab.texts("img")


@pytest.mark.parametrize("make", [explained.online, explained.offline, explained.interactive])
def test_the_page_follows_the_colour_scheme_and_fits_a_phone(tab, server, make):
    make(server)
    colours = set()
    for scheme in ("light", "dark"):
        tab.open(PAGE, "#step=2&line=2.0", scheme=scheme, width=400)
        tab.unfold("main")
        colours.add(tab.run("getComputedStyle(document.body).backgroundColor"))
        assert tab.run("document.documentElement.scrollWidth") <= 400
        assert (
            tab.run("document.querySelector('#scores table').getBoundingClientRect().right") <= 400
        )
    assert len(colours) == 2


def test_the_keyboard_alone_reaches_a_point_a_step_a_prompt_and_a_line(tab, server):
    explained.online(server)
    tab.open(PAGE)

    def tab_to(selector):
        for _ in range(60):
            tab.press("Tab")
            if tab.run(f"document.activeElement.matches({selector!r})"):
                return
        pytest.fail(f"Tab does not reach {selector}")

    tab_to("#figure-learning-label a")
    tab.press("ArrowRight")
    tab.press("Enter")
    assert heading(tab).startswith("Step 3 ")
    tab_to("#list a")
    for _ in range(19):
        tab.press("ArrowDown")
    assert heading(tab).startswith("Step 22 ")
    tab_to(".call summary")
    tab.press("Enter")
    assert tab.run("document.activeElement.parentElement.open")
    tab_to("#view-whole")
    tab.press("Enter")
    tab_to("#context a")
    tab.press("End")
    tab.press("Enter")
    assert tab.texts("#followed .text") == tab.texts("#context a")[-1:]
    assert tab.run("document.activeElement.id") == "followed"


def test_past_its_size_the_page_says_what_it_left_out_and_where_that_is(tab, monkeypatch):
    monkeypatch.setattr("acebench.report.page.steps.MAX_CHARS", 9000)
    staged.run(staged.Counting, feedback=["none"])
    tab.open(STAGED, "#step=19")
    tab.unfold("#step")
    [said] = tab.texts("#left-out")
    assert "context: " in said and "prompt: " in said and "acebench show" in said
    assert "Left out to keep this page small" in tab.texts("#context")[0]
    assert "Left out to keep this page small" in tab.texts(".call")[0]


def test_ten_thousand_samples_make_a_small_page_with_few_elements(tab):
    staged.run(staged.Latest, set={"dataset.size": 10_000, "agent.asks": False}, feedback=["label"])
    assert STAGED.stat().st_size < 1_500_000
    tab.open(STAGED, "#step=10000&view=before")
    assert tab.texts("#count") == ["9,981 to 10,000 of 10,000"] and tab.texts(".added")
    assert tab.run("document.querySelectorAll('*').length") < 1500
