"""Edits to a finished run folder, each with the rule that `acebench verify` must name.

They suit the run that `honest_run` makes. Those named "forged" also put steps.jsonl and
results.json in line with the edited journal.
"""

import json
import shutil
from contextlib import contextmanager

import zstandard

import acebench
from acebench.canonical import digest, dumps
from acebench.models.handle import requests_digest
from acebench.results.summary import results_of
from acebench.results.views import summary_of
from acebench.runlog.config import samples_digest
from acebench.runlog.files import write_json
from acebench.runlog.folder import Folder
from acebench.runlog.reader import Run
from acebench.runlog.writer import write_samples

TAMPERINGS = {}


def honest_run(folder):
    acebench.run("notes", model="mock", limit=4, out=folder, progress=False)
    return folder


def tampering(rule):
    def register(edit):
        TAMPERINGS[edit.__name__] = rule, edit
        return edit

    return register


def cell(run, feedback="label"):
    """A cell's folder. The baseline's feedback is None."""
    found = next(each for each in Run(run).config.cells if each.feedback == feedback)
    return run / "cells" / found.id


@contextmanager
def json_file(path):
    value = json.loads(path.read_text())
    yield value
    path.write_text(json.dumps(value))


@contextmanager
def steps(run):
    path = cell(run) / "steps.jsonl"
    records = [json.loads(line) for line in path.read_text().splitlines()]
    yield records
    path.write_text(_lines(records))


@contextmanager
def journal(folder):
    path = folder / "calls-0000.jsonl.zst"
    with zstandard.open(path, "rt") as stream:
        records = [json.loads(line) for line in stream]
    yield records
    path.write_bytes(zstandard.compress(_lines(records).encode()))


@contextmanager
def forged(run, feedback="label"):
    folder = cell(run, feedback)
    with journal(folder) as records:
        yield records
    (folder / "steps.jsonl").write_text(_lines(of(records, "prediction", "update")))
    republish(run)


def republish(run):
    write_json(run / "results.json", summary_of(results_of(Folder(run))))


def of(records, *types):
    return [each for each in records if each["type"] in types]


def scored(records, index=1):
    """A test step's prediction, and the rollout behind it."""
    prediction = next(p for p in of(records, "prediction") if p["index"] == index)
    place = {
        "phase": "test",
        "epoch": 0,
        "task": prediction["task"],
        "stage": "solve",
        "attempt": 0,
    }
    return prediction, next(r for r in of(records, "rollout") if r["where"] == place)


def _lines(records):
    return "".join(f"{dumps(each)}\n" for each in records)


def _swap(records, a, b):
    i, j = records.index(a), records.index(b)
    records[i], records[j] = b, a


def _unlist(run, name):
    shutil.rmtree(run / "cells" / name)
    with json_file(run / "run.json") as config:
        config["cells"] = [each for each in config["cells"] if each["id"] != name]
        config["current"].remove(name)
    republish(run)


@tampering("SCORE-1")
def score_in_results(run):
    with json_file(run / "results.json") as results:
        results["results"][1]["score"] = 0.99


@tampering("SCORE-1")
def score_in_steps(run):
    with steps(run) as records:
        records[2]["score"] = 1 - records[2]["score"]


@tampering("SCORE-1")
def forged_prediction_score(run):
    with forged(run) as records:
        prediction, _ = scored(records)
        prediction["score"] = 1 - prediction["score"]


@tampering("SCORE-1")
def forged_rollout_score(run):
    with forged(run, "none") as records:
        prediction, rollout = scored(records)
        prediction["score"] = rollout["score"] = 1 - rollout["score"]


@tampering("SCORE-1")
def sample_dropped_from_steps(run):
    with steps(run) as records:
        del records[2:4]


@tampering("SCORE-1")
def forged_dropped_sample(run):
    with forged(run) as records:
        task = scored(records)[0]["task"]
        records[:] = [each for each in records if task not in dumps(each)]


@tampering("SCORE-1")
def forged_repeated_sample(run):
    with forged(run, None) as records:
        records.insert(-1, scored(records)[0])


@tampering("SCORE-1")
def label_in_samples(run):
    first, *rest = Run(run).samples()
    write_samples(run, "test", [acebench.Sample(task=first.task, label="other"), *rest])


@tampering("SCORE-1")
def label_in_samples_and_config(run):
    label_in_samples(run)
    changed = samples_digest(Run(run, checksums=False).samples())
    with json_file(run / "run.json") as config:
        config["splits"]["test"]["digest"] = changed


@tampering("SCORE-1")
def label_in_samples_config_and_journals(run):
    label_in_samples_and_config(run)
    with json_file(run / "run.json") as config:
        config["splits"]["test"]["whole"] = "0" * 16
    for folder in (run / "cells").iterdir():
        with journal(folder) as records:
            records[0]["splits"] = config["splits"]


@tampering("SCORE-1")
def metric_in_config(run):
    with json_file(run / "run.json") as config:
        config["metrics"] = {"kinder": "groups"}
    republish(run)


@tampering("SCORE-1")
def unfinished_cell(run):
    with journal(cell(run)) as records:
        del records[records.index(scored(records)[0]) :]


@tampering("ORDER-1")
def update_first_in_steps(run):
    with steps(run) as records:
        _swap(records, records[2], records[3])


@tampering("ORDER-1")
def forged_update_before_prediction(run):
    with forged(run) as records:
        _swap(records, scored(records)[0], of(records, "update")[1])


@tampering("ORDER-1")
def forged_reflection_before_prediction(run):
    with forged(run) as records:
        prediction, _ = scored(records)
        records.remove(prediction)
        records.insert(records.index(of(records, "update")[1]), prediction)


@tampering("ORDER-1")
def forged_second_attempt(run):
    with forged(run) as records:
        prediction, rollout = scored(records)
        records.insert(records.index(prediction), rollout | {"answer": "again"})


@tampering("ORDER-2")
def samples_swapped_in_steps(run):
    with steps(run) as records:
        records[2:6] = records[4:6] + records[2:4]


@tampering("ORDER-2")
def forged_swapped_samples(run):
    with forged(run) as records:
        for step in of(records, "prediction", "update"):
            step["index"] = {1: 2, 2: 1}.get(step["index"], step["index"])


@tampering("FREEZE-1")
def forged_update_of_a_frozen_cell(run):
    with journal(cell(run)) as records:
        update = of(records, "update")[0]
    with forged(run, None) as records:
        records.insert(-1, update)


@tampering("MODEL-1")
def forged_stronger_reflector(run):
    with forged(run) as records:
        answers = [each for each in of(records, "answered") if each["call"]["role"] == "reflector"]
        answers[1]["reply"]["served"] = "stronger"


@tampering("MODEL-1")
def model_in_config_and_results(run):
    with json_file(run / "run.json") as config:
        config["experiment"]["model"]["name"] = "weaker"
    republish(run)


@tampering("MODEL-1")
def model_in_results(run):
    with json_file(run / "results.json") as results:
        results["model"] = "weaker"


@tampering("AGENT-1")
def agent_in_config(run):
    with json_file(run / "run.json") as config:
        config["experiment"]["agent"]["name"] = "plainer"
    republish(run)


@tampering("AGENT-1")
def forged_answer(run):
    labels = {each.task.id: each.label for each in Run(run).samples()}
    with forged(run, None) as records:
        prediction, rollout = scored(records)
        for each in (prediction, rollout):
            each.update(answer=labels[prediction["task"]], score=1.0)


@tampering("AGENT-1")
def forged_hint_in_the_agents_prompt(run):
    with forged(run) as records:
        _, rollout = scored(records)
        calls = [each["call"] for each in of(records, "sent", "answered")]
        calls = [call for call in calls if call["where"] == rollout["where"]]
        text = next(each for each in of(records, "text") if each["digest"] == calls[0]["request"])
        text["body"]["messages"][-1]["content"] += " Think of the desk rules."
        text["digest"] = digest(dumps(text["body"]))
        rollout["requests"] = requests_digest([text["digest"]])
        for call in calls:
            call["request"] = text["digest"]


@tampering("LABEL-2")
def feedback_levels_traded_in_config(run):
    with json_file(run / "run.json") as config:
        for each in config["cells"]:
            each["feedback"] = {"label": "none", "none": "label"}.get(each["feedback"])
    republish(run)


@tampering("LABEL-2")
def feedback_in_state(run):
    with json_file(cell(run) / "state.json") as state:
        state["learned_from"][0]["feedback"] = "none"


@tampering("LABEL-1")
def samples_seen_in_state(run):
    with json_file(cell(run) / "state.json") as state:
        state["learned_from"][0]["inputs"] = []


@tampering("BASE-1")
def baseline_taken_out(run):
    _unlist(run, cell(run, None).name)


@tampering("BASE-1")
def label_free_cell_taken_out(run):
    _unlist(run, cell(run, "none").name)


@tampering("BASE-1")
def cell_folder_deleted(run):
    shutil.rmtree(cell(run, "none"))


@tampering("BASE-1")
def cell_passed_off_as_not_applicable(run):
    shutil.rmtree(cell(run, "none"))
    with json_file(run / "run.json") as config:
        next(c for c in config["cells"] if c["feedback"] == "none")["not_applicable"] = "no"
    republish(run)


@tampering("BASE-1")
def row_left_out_of_results(run):
    with json_file(run / "results.json") as results:
        results["results"].pop()


@tampering("COST-1")
def cost_in_results(run):
    with json_file(run / "results.json") as results:
        results["cost"]["input_tokens"] -= 1


@tampering("COST-1")
def forged_fewer_calls(run):
    with forged(run) as records:
        call = [each for each in of(records, "sent") if each["call"]["role"] == "reflector"][1]
        records[:] = [each for each in records if each.get("call") != call["call"]]


@tampering("COST-1")
def forged_uncounted_call(run):
    with forged(run) as records:
        records.remove(of(records, "sent")[0])


@tampering("COST-1")
def forged_negative_tokens(run):
    with forged(run) as records:
        of(records, "answered")[0]["reply"]["usage"]["input_tokens"] = -1000


@tampering("REPLAY-1")
def state_edited(run):
    with json_file(cell(run) / "state.json") as state:
        state["state"] = "a better one"


@tampering("REPLAY-1")
def context_edited(run):
    (cell(run) / "context.txt").write_text("a better one")


@tampering("REPLAY-1")
def prompt_edited(run):
    with journal(cell(run)) as records:
        request = next(t for t in of(records, "text") if "messages" in (t["body"] or ()))
        request["body"]["messages"][0]["content"] = "a plainer one"


@tampering("REPLAY-1")
def forged_state(run):
    with forged(run) as records:
        of(records, "update")[1]["state"] = "0" * 16


@tampering("REPLAY-1")
def journal_overwritten(run):
    (cell(run) / "calls-0000.jsonl.zst").write_text("not a journal")
