import random
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import attrs
import pytest

import acebench
import chromium
import staged
from acebench.report.charts.lines import plots
from acebench.report.page.steps import packed_steps
from acebench.results.cells import RunScores
from acebench.results.steps import contexts, steps_of
from acebench.runlog.reader import Run

PAGE = Path("runs/a/report.html")


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@attrs.frozen
class Counting:
    """Adds a long bullet a step, and changes a counter at the head of every earlier one."""

    def start(self):
        return 0

    def recall(self, state, task, model):
        bullets = (random.Random(n).randbytes(500).hex() for n in range(state))
        return "\n".join(["20", *(f"seen {state} times: {each}" for each in bullets)])

    def update(self, state, episode, model):
        return state + 1


@attrs.frozen
class Latest:
    def start(self):
        return "0"

    def recall(self, state, task, model):
        return state

    def update(self, state, episode, model):
        return episode.task.id


def test_the_page_has_every_part_and_refers_to_no_other_file():
    options = {"sweep": {"staged.right": [2]}, "control": True, "transfer": "dev", "warmup": True}
    staged.run(set={"dataset.size": 4, "dataset.group": 2}, seeds=[0, 1], **options)
    tags = Tags(PAGE.read_text()).found
    ids = {attributes.get("id") for _, attributes in tags}
    tables = "results metrics seeds control sweep transfer cost stages adaptation"
    figures = "gains learning-none training-label context-label score-cost-label stages sweep"
    assert ids >= {f"table-{name}" for name in tables.split()}
    assert ids >= {f"figure-{name}" for name in figures.split()}
    links = [each[key] for _, each in tags for key in ("src", "href") if key in each]
    assert links and all(link[0] == "#" and link[1:] in ids for link in links)


def test_the_baselines_curve_follows_the_methods_order():
    staged.run(set={"staged.right": 13}, seeds=[3], feedback=["label"])  # right on 10, as baseline
    curve = plots(RunScores(Run("runs/a")))[0]
    baseline, method = curve.series
    assert baseline.lines == method.lines and len({y for _, y in method.lines[0]}) > 2


def test_foreign_text_makes_no_element():
    staged.hostile_run(sweep={"staged.right": [2]})
    page = PAGE.read_text()
    tags = [tag for tag, _ in Tags(page).found]
    assert "img" not in tags and tags.count("script") == 2
    assert "&lt;img src=x onerror=alert(1)&gt;" in page and not re.search("[\x1b\u202e]", page)


def test_a_plugins_bug_is_on_the_page():
    class Broken(Latest):
        def update(self, state, episode, model):
            raise KeyError("<oops>")

    with pytest.raises(acebench.Error) as failure:
        staged.run(Broken, set={"dataset.size": 2})
    assert len(staged.notes(failure.value.summary)["failed"].cells) == 2
    assert "KeyError: &#39;&lt;oops&gt;" in PAGE.read_text()


def test_a_growing_context_is_stored_once_even_if_every_line_changes():
    staged.run(Counting, set={"dataset.size": 80}, feedback=["none"])
    # The bullets are 80 KB, and the contexts 3 MB.
    assert len(packed_steps(RunScores(Run("runs/a")))) < 100_000


@pytest.mark.slow
def test_a_run_does_not_import_matplotlib():
    script = (
        "import sys, acebench; acebench.run('retrieval', model='mock', limit=2, out='a');"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("a/report.html").exists()


@pytest.fixture(scope="module")
def tab():
    if not chromium.PROGRAM:
        pytest.skip("needs Chromium")
    with chromium.browser() as opened:
        yield opened


@pytest.mark.slow
def test_the_step_browser_shows_input_answer_feedback_and_the_diff(tab):
    staged.run(set={"staged.collapse": 12, "staged.right": 15})
    steps = steps_of(list(Run("runs/a").logs.values())[1])
    tab.open(PAGE)
    tab.click("#list button:nth-child(3)")
    second, third = (step.prediction.task for step in steps[1:3])
    assert tab.texts("#fields .text") == [f"test number {third}", steps[2].answer, f"right {third}"]
    assert "given the gold answer and the score. Update: changed." in tab.texts("#fields p")[0]
    assert [line.partition(":")[0] for line in tab.texts(".added")] == [f"Lesson {second}"]
    tab.click("[data-view=after]")
    assert [line.partition(":")[0] for line in tab.texts(".added")] == [f"Lesson {third}"]
    tab.enter("number", "12")
    assert (len(tab.texts(".removed")), tab.texts(".added")) == (11, [])
    tab.enter("filter", "wrong")
    assert tab.texts("#count") == ["1 to 5 of 5"]
    tab.enter("find", "NUMBER 17")
    assert tab.texts("#count") == ["1 to 1 of 1"]
    tab.enter("cell", tab.texts("#cell option")[2])
    assert "given neither" in tab.texts("#fields p")[0]
    tab.enter("find", "nothing has this")
    assert tab.texts("#count") == ["No step matches."]
    assert not tab.seen("Runtime.exceptionThrown") and not tab.seen("Log.entryAdded")
    assert len(tab.seen("Network.requestWillBeSent")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ace", "retrieval", Counting])
def test_the_browser_rebuilds_every_context_exactly(tab, method):
    staged.run(
        method, dataset="helpdesk", limit=12, feedback=["label"], setting="offline", train_limit=8
    )
    run = Run("runs/a")
    log = list(run.logs.values())[1]
    digests = [step.prediction.context for step in steps_of(log)]
    texts = dict(contexts(run, log.cell, digests))
    tab.open(PAGE)
    tab.click("[data-view=whole]")
    for number, digest in enumerate(digests, 1):
        tab.enter("number", str(number))
        assert tab.texts("#context div") == [texts[digest] or "The context is empty."]


@pytest.mark.slow
def test_foreign_text_is_shown_as_it_is_and_does_nothing(tab):
    staged.hostile_run()
    tab.open(PAGE)
    tab.click("#list button:nth-child(2)")
    assert all(staged.HOSTILE in text for text in tab.texts("#fields .text"))
    assert not tab.texts("img") and not tab.seen("Log.entryAdded")
    assert len(tab.seen("Network.requestWillBeSent")) == 1


@pytest.mark.slow
def test_the_page_follows_the_colour_scheme_and_fits_a_phone(tab):
    staged.run(control=True)
    colours = set()
    for scheme in ("light", "dark"):
        tab.open(PAGE, scheme=scheme, width=380)
        colours.add(tab.run("getComputedStyle(document.body).backgroundColor"))
        assert tab.run("document.documentElement.scrollWidth") <= 380
    assert len(colours) == 2


@pytest.mark.slow
def test_contexts_past_the_pages_limit_are_left_out_and_it_says_so(tab, monkeypatch):
    monkeypatch.setattr("acebench.report.page.steps.MAX_CHARS", 5000)
    staged.run(Counting, feedback=["none"])
    tab.open(PAGE)
    tab.enter("number", "20")
    assert "Left out to keep this page small" in tab.texts("#context")[0]


@pytest.mark.slow
def test_ten_thousand_samples_make_a_small_page_with_few_elements(tab):
    staged.run(Latest, set={"dataset.size": 10_000, "agent.asks": False}, feedback=["label"])
    assert PAGE.stat().st_size < 1_500_000
    tab.open(PAGE)
    tab.enter("number", "10000")
    assert tab.texts("#count") == ["9,981 to 10,000 of 10,000"] and tab.texts(".added")
    assert tab.run("document.querySelectorAll('*').length") < 1500
