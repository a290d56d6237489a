import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from statistics import fmean

import pytest

import explained
import staged
from acebench.report.charts.lines import plots
from acebench.report.page.steps import packed_steps
from acebench.results.run_scores import RunScores
from acebench.runlog.reader import Run

PAGE = Path("runs/a/report.html")


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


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
    assert all(link[0] == "#" for link in links)
    assert links and all(link[1:] in ids or link.startswith("#cell=") for link in links)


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


def test_a_growing_context_is_stored_once_even_if_every_line_changes():
    staged.run(staged.Counting, set={"dataset.size": 80}, feedback=["none"])
    # The bullets are 80 KB, and the contexts and prompts 6 MB.
    assert len(packed_steps(RunScores(Run("runs/a"))).data) < 200_000


def test_a_run_does_not_import_matplotlib():
    script = (
        "import sys, acebench; acebench.run('retrieval', model='mock', limit=2, out='a');"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert Path("a/report.html").exists()


def test_the_page_opens_with_the_winner_in_the_jsons_figures_and_then_the_warnings(serve):
    explained.online(serve(explained.reply), ["ace", "icl"], seeds=[0, 1, 2], limit=16)
    data, page = (
        json.loads(Path("run/results.json").read_text()),
        Path("run/report.html").read_text(),
    )
    best, second = sorted(data["spreads"], key=lambda each: -each["mean"])
    low, high = (f"{100 * end:+.1f}" for end in best["gain_interval"])
    baseline = data["results"][0]
    assert (
        f"With labels, ace rounds=1 scored {best['mean']:.1%}, the highest of 2 methods. "
        f"The baseline scored {baseline['score']:.1%}, "
        f"so the gain is {100 * best['mean_gain']:+.1f} points "
        f"(95% interval {low} to {high})."
    ) in page
    assert f"Next came icl, at {second['mean']:.1%}" in page
    assert "One seed of it cost 48 calls" in page and "the baseline 16 calls" in page
    assert page.index('class="lead"') < page.index("Partial (BASE-1)") < page.index("<table")


@pytest.mark.parametrize(
    ("right", "seeds", "said"),
    [
        (20, [0], "That is clearly better in this run, but a verdict on the method needs 3 seeds."),
        (20, [0, 1, 2], "That is clearly better, over 3 seeds."),
        (11, [0], "There is no clear difference in this run"),
        (0, [0], "That is clearly worse in this run"),
    ],
)
def test_the_lead_is_no_surer_than_the_verdict(right, seeds, said):
    staged.run(set={"staged.right": right}, seeds=seeds, feedback=["label"])
    assert said in PAGE.read_text()


def test_a_damaged_variant_is_never_the_winner():
    staged.run(set={"probe.harmful": 0.5}, feedback=["label"])
    assert "No method has a valid score yet." in PAGE.read_text()


def test_a_curve_has_the_range_of_its_seeds_the_constant_and_its_steps(serve):
    summary = explained.online(serve(explained.reply), seeds=[0, 1], limit=20)
    curve = plots(RunScores(Run("run")))[0]
    _, method = curve.series
    last_ten = [
        fmean(step["score"] for step in explained.steps(seed=seed)[-10:]) for seed in (0, 1)
    ]
    assert method.band[-1] == pytest.approx((20, min(last_ten), max(last_ten)))
    assert last_ten[0] != last_ten[1] and curve.floor == summary.constant.score
    assert (method.links[-1].cell, method.links[-1].step) == (summary.results[1].cell, 20)


def test_a_link_in_the_folder_does_not_put_another_file_on_the_page(cli):
    cell = staged.run("ace", dataset="helpdesk", limit=1, feedback=["label"]).results[1].cell
    Path("private.txt").write_text("not for the page")
    Path("runs/a/cells", cell, "files/link.txt").symlink_to(Path("private.txt").resolve())
    shown = cli("show", "runs/a", "--context").stdout
    assert "playbook.txt" in shown and "not for the page" not in shown
