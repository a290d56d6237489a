"""A suite's task that interleaves other tasks under one state."""

import contextlib
import re
from pathlib import Path

import pytest

import acebench
from acebench.experiment.opening import opened
from acebench.experiment.suite import read_suite
from acebench.loading.traits import dataset_traits
from acebench.protocol.grading import is_stale
from acebench.results.comparable import dataset_terms, differing
from acebench.runlog.reader import Run
from acebench.runlog.records import Prediction
from acebench_datasets.helpdesk import Helpdesk
from tables import jsonl

TASKS = """
[tasks.desk]
dataset = "helpdesk"
limit = 3
train_limit = 2
set = { dataset.rules = 7 }

[tasks.sums]
dataset = "sums.jsonl"
set = { dataset.group = "page", dataset.was = "was" }
"""


@pytest.fixture(autouse=True)
def files():
    rows = [{"input": f"Item {n}?", "page": n // 2} for n in range(4)]
    jsonl(*(row | {"label": 1000, "was": 5} for row in rows), name="sums.jsonl")
    jsonl(*(row | {"label": "yes"} for row in rows), name="words.jsonl")


def write(mix, more=""):
    Path("s.toml").write_text(f"{TASKS}\n[tasks.both]\nmix = {mix}\n{more}")
    return "s.toml"


@contextlib.contextmanager
def task(mix, more="", name="both", **flags):
    flags |= {"method": "baseline", "model": "mock"}
    with opened(read_suite(write(mix, more)).options(name, flags)) as open_task:
        yield open_task


def test_one_state_learns_from_the_samples_that_the_parts_have_alone(serve):
    def reply(request):
        return "1,000.0" if "Item" in request["messages"][-1]["content"] else "none"

    suite = write(["desk", "sums", "words.jsonl"])
    flags = {"model": "m", "base_url": serve(reply).url, "feedback": "label", "progress": False}
    acebench.run("icl", suite=suite, out="run", **flags)
    run = Run("run/both")
    mixed = {(s.hidden["mix"]["part"], s.hidden["mix"]["id"]): s for s in run.samples("test")}
    assert len({sample.task.id for sample in mixed.values()}) == 3 + 4 + 4
    for part in ("desk", "sums"):
        for alone in Run(f"run/{part}").samples("test"):
            sample = mixed.pop((part, alone.task.id))
            assert (sample.task.input, sample.label) == (alone.task.input, alone.label)
            assert sample.task.instructions == alone.task.instructions
            assert sample.hidden.items() >= alone.hidden.items()
            assert sample.group == (alone.group and f"sums:{alone.group}")
    assert {part for part, _ in mixed} == {"words.jsonl"}

    parts = {sample.task.id: sample.hidden["mix"]["part"] for sample in run.samples("test")}
    [log] = [log for log in run.logs.values() if log.cell.method == "icl"]
    scores = {step.task: step.score for step in log.steps if isinstance(step, Prediction)}
    order = [parts[task] for task in scores]
    assert len(order) == 11 and order != sorted(order, key=order.index)
    assert [parts[task] for task, score in scores.items() if score] == ["sums"] * 4
    assert run.config.constants["test"].answer.endswith("1000 / yes")


def test_a_limit_applies_to_each_part_and_train_is_mixed_where_all_have_it():
    with task(["desk", "helpdesk"], "limit = 4\n") as both:
        assert len(both.data.splits["test"].samples) == 3 + 4
        assert len(both.dataset.load("train")) == 2 + 48
    with task(["desk", "sums"], limit=2) as both:
        assert len(both.data.splits["test"].samples) == 2 + 2
        with pytest.raises(acebench.MissingSplit, match=r"Part sums: .* no train split"):
            both.dataset.load("train")


def test_nothing_learns_from_a_split_that_one_part_is_scored_on():
    with task(["desk", "early"], '[tasks.early]\ndataset = "helpdesk"\nsplit = "dev"') as both:
        inputs = {sample.task.input for sample in both.data.splits["test"].samples}
        assert inputs >= {sample.task.input for sample in Helpdesk().load("dev")}
        assert both.data.has("train") and not both.data.has("dev")


def test_a_former_label_is_graded_by_its_parts_scorer():
    with task(["desk", "sums"]) as both:
        sample = next(s for s in both.dataset.load("test") if "was" in s.hidden)
        assert is_stale(both.dataset, both.traits, sample, "It is 5.0")


def test_parts_that_are_all_judged_make_a_judged_mix():
    judged = 'set = { dataset.scorer = "judge" }'
    more = f'[tasks.a]\ndataset = "words.jsonl"\n{judged}\n'
    more += f'[tasks.b]\ndataset = "sums.jsonl"\n{judged}'
    with task(["a", "b"], more) as both:
        assert dataset_traits("mix", both.dataset).judge
    with task(["desk", "sums"]) as both:
        assert both.traits.judge is None


def test_a_parts_version_sets_runs_apart_and_the_place_of_its_file_does_not(monkeypatch):
    def run(suite, out):
        acebench.run("baseline", suite=suite, task="both", model="mock", out=out, progress=False)
        return dataset_terms(Run(f"{out}/both").config.experiment)

    suite = write(["desk", "sums"])
    first = run(suite, "first")
    assert not differing(first, run(str(Path(suite).absolute()), "moved"))
    monkeypatch.setattr(Helpdesk, "version", 99)
    assert differing(first, run(suite, "later")) == ["dataset.parts.desk.version"]
    with pytest.raises(acebench.UsageError, match=r"desk\.version was \d+, and is now 99"):
        run(suite, "first")


OTHER = '[tasks.other]\ndataset = "{}"\n{}'


@pytest.mark.parametrize(
    ("mix", "more", "cause"),
    [
        (["desk"], "", "two or more parts"),
        ('"desk"', "", "must be a list"),
        (["desk", "desk"], "", "desk twice"),
        (["desk", "both"], "", "both is a mix"),
        (["desk", "helpdsk"], "", "helpdsk.*helpdesk"),
        (["desk", "features"], "", "features is interactive"),
        (["desk", "sums"], "set = { dataset.size = 9 }", r"no dataset\.size of its own"),
        (["desk", "sums"], 'dataset = "helpdesk"', "no dataset of its own"),
        (["desk", "game24"], "", "different agents"),
        (["desk", "other"], OTHER.format("helpdesk", 'agent = "python"'), "different agents"),
        (["desk", "other"], OTHER.format("helpdesk", "set.dataset.drift = true"), "has periods"),
        (["desk", "other"], OTHER.format("words.jsonl", 'set.dataset.scorer = "judge"'), "a judge"),
    ],
)
def test_a_mix_that_cannot_work_is_refused_before_any_call(mix, more, cause, cli):
    result = cli("run", "--suite", write(mix, more), "--method=icl", "--model=mock", "--out=run")
    assert result.exit_code == 2
    assert re.search(f"(?si)task both: .*{cause}", " ".join(result.stderr.split()))
    assert not Path("run").exists()
