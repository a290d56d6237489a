import csv
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import staged

FOLDER = Path("runs/a/report")


def records(name):
    with (FOLDER / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_every_format_has_the_same_results_metrics_and_marks(cli):
    given = {"dataset.group": 2, "staged.right": 19}
    summary = staged.run(set=given, feedback=["label"], control=True, seeds=[0, 1])
    result = cli("report", "runs/a", "--figures", "none", "--json")
    assert json.loads(result.stdout) == summary.to_json()
    assert json.loads((FOLDER / "results.json").read_text()) == summary.to_json()
    markdown, latex = ((FOLDER / f"results.{kind}").read_text() for kind in ("md", "tex"))
    assert (
        "| staged right=19 | label | 1 | 90.0% | +40.0 | [+1.4, +78.6] | better in this run | 0 |"
        in markdown
    )
    assert r"& 90.0\% & +40.0 & {[}+1.4, +78.6{]} & better in this run & 0 \\" in latex
    for text in (markdown, latex):
        assert "each run (mock model, partial)" in text and "SGC" in text and "BASE-1" in text
    row, expected = records("results.csv")[1], summary.results[1]
    assert (row["score"], row["metrics.SGC"], row["marks"]) == ("0.9", "0.8", "mock; partial")
    assert float(row["gain_interval.low"]) == expected.gain_interval[0]
    assert sum(int(each["calls"]) for each in records("stages.csv")) == summary.cost.calls
    assert [each["arms.with"] for each in records("studies.csv")] == list(summary.spreads[0].cells)
    assert float(records("seeds.csv")[0]["mean"]) == summary.spreads[0].mean


def test_a_report_is_made_from_the_log_and_the_saved_state_alone(cli):
    staged.run(set={"dataset.size": 4})
    page = Path("runs/a/report.html").read_text()
    for path in Path("runs/a").rglob("*"):
        if path.is_file() and path.name not in ("run.json", "state.json") and path.suffix != ".zst":
            path.unlink()
    result = cli("report", "runs/a", "--figures", "none")
    assert result.exit_code == 0 and "Cost per phase, stage and role" in result.stdout
    assert Path("runs/a/report.html").read_text() == page


def test_foreign_text_stays_text_in_markdown_latex_and_csv(cli):
    staged.hostile_run(sweep={"staged.right": [2]})
    cli("report", "runs/a", "--figures", "none")
    page = (
        MarkdownIt().enable(["table", "strikethrough"]).render((FOLDER / "results.md").read_text())
    )
    tags = {"h1", "h2", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td", "strong"}
    assert set(re.findall(r"<(\w+)", page)) <= tags
    assert set(re.findall("<strong>(.*?)<", page)) == {"WORSE in this run"}
    assert "<td style=\"text-align:left\">=cmd|'/c calc'!A1 &lt;/script&gt;" in page

    latex = (FOLDER / "results.tex").read_text().partition("\n")[2]
    assert not {"input", "frac"} & set(re.findall(r"\\([a-z]+)", latex))
    assert not re.search(r"(?<!\\)[%#_$]|[\x1b^~]", latex.replace("$-$", ""))

    roles = {each["role"] for each in records("stages.csv")}
    assert any(role.startswith("'=cmd") for role in roles)
    assert not any(role.startswith("=") or "\x1b" in role for role in roles)
    assert records("results.csv")[1]["gain"] == "-0.4"


def test_figures_are_files_whose_foreign_text_is_not_read_as_maths(cli):
    staged.run(set={"staged.tag": r"$\frac{$ <b>", "dataset.size": 6}, feedback=["label"])
    assert cli("report", "runs/a", "--figures", "svg", "--out", "paper").exit_code == 0
    names = {"gains", "stages", "learning-label", "context-label", "score-cost-label"}
    assert {path.stem for path in Path("paper/figures").iterdir()} == names
    for path in Path("paper/figures").iterdir():
        ElementTree.parse(path)
        assert all(text in path.read_text() for text in (r"$\frac{$", "&lt;b&gt;", "mock model"))
        assert ElementTree.parse(path).getroot().get("width") == "234pt"
    title = "Learning curve, feedback label"
    assert title in Path("paper/figures.tex").read_text()
    assert title not in Path("paper/figures/learning-label.svg").read_text()
    assert Path("paper/report.html").exists()


@pytest.mark.slow
def test_figures_are_pdf_and_png_unless_told_otherwise(cli):
    staged.run(set={"dataset.size": 2}, feedback=["label"])
    assert cli("report", "runs/a").exit_code == 0
    kinds = {(p.suffix, p.read_bytes()[1:4]) for p in Path("runs/a/report/figures").iterdir()}
    assert kinds == {(".pdf", b"PDF"), (".png", b"PNG")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere is not a run folder"),
        (["runs/a", "--figures", "pgn"], "Did you mean 'png'?"),
        (["runs/a", "--out", "runs/a"], "is a run folder"),
        (["runs/a", "--out", "runs/a/run.json"], "Cannot write"),
    ],
)
def test_bad_arguments_get_a_message(cli, arguments, message):
    staged.run("baseline", set={"dataset.size": 1})
    result = cli("report", *arguments)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_the_latex_and_the_figures_compile(cli):
    staged.hostile_run(sweep={"staged.right": [2]}, transfer="dev", seeds=[0, 1], control=True)
    cli("report", "runs/a", "--figures", "pdf")
    files = [FOLDER / "results.tex", FOLDER / "figures.tex", *FOLDER.glob("tables/*.tex")]
    inputs = "".join(rf"\input{{{path}}}\clearpage " for path in files)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\graphicspath{{{{{FOLDER}/}}}}"
        rf"\begin{{document}}{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=batchmode", "paper"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, Path("paper.log").read_text(errors="replace")[-2000:]


@pytest.mark.parametrize("command", ["report", "show"])
def test_a_folder_whose_samples_were_cut_short_is_refused(cli, command):
    staged.run()
    path = Path("runs/a/samples/test.jsonl.zst")
    path.write_bytes(path.read_bytes()[:-20])
    result = cli(command, "runs/a")
    assert result.exit_code == 2 and "runs/a" in result.stderr and not FOLDER.exists()
