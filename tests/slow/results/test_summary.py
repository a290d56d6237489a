import json
from pathlib import Path

import pytest

import acebench
import staged
import toys
from acebench.runlog.cost import cost_of
from acebench.runlog.reader import Run
from loopback import Raw
from staged import notes

PRICES = {"model.input_price": 1000, "model.output_price": 2000}


def completion(text, finish="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return Raw(200, {"model": "m", "choices": [choice]})


def test_each_row_says_better_worse_or_no_clear_difference():
    summary = staged.run(sweep={"staged.right": "18,11,2"}, feedback=["label"])
    assert [(row.score, row.gain, row.verdict) for row in summary.results] == [
        (0.5, None, None),
        (0.85, 0.35, "better"),
        (0.55, 0.05, "no clear difference"),
        (0.1, -0.4, "worse"),
    ]
    assert notes(summary)["regression"].cells == (summary.results[3].cell,)


def test_results_json_is_what_the_log_gives():
    summary = staged.run(in_process=False)
    saved = json.loads(Path("runs/a/results.json").read_text())
    assert saved == summary.to_json() == acebench.load("runs/a").summary.to_json()
    assert saved["finished"] and not saved["partial"]
    assert [note["kind"] for note in saved["notes"]] == ["mock", "check", "test-uses", "few-seeds"]
    assert {tuple(row["marks"]) for row in saved["results"]} == {("mock",)}


def test_groups_give_the_datasets_metrics_and_a_wider_interval():
    grouped = staged.run(set={"dataset.size": 24, "dataset.group": 4}).results[1]
    alone = staged.run(set={"dataset.size": 24}, out="runs/b").results[1]
    assert grouped.metrics == {"TGC": 18 / 24, "SGC": 4 / 6}
    assert grouped.gain == alone.gain and grouped.gain_interval[0] < alone.gain_interval[0]


def test_seeds_are_summarised_apart_and_never_narrow_an_interval():
    summary = staged.run(seeds=[0, 1, 2], feedback=["label"])
    (spread,) = summary.spreads
    assert (spread.lowest, spread.highest, len(spread.cells)) == (0.75, 0.85, 3)
    assert (spread.mean, spread.sd, spread.mean_gain) == pytest.approx(
        (49 / 60, 300**-0.5, 19 / 60)
    )
    alone = staged.run(feedback=["label"], out="runs/b")
    assert summary.results[1].gain_interval == alone.results[1].gain_interval


def test_when_sampling_each_seed_is_paired_with_its_own_baseline(serve):
    server = serve(lambda request: "fine")
    options = {"model": "m", "base_url": server.url, "feedback": ["label"]}
    options["set"] = {"dataset.size": 2, "model.temperature": 1}
    staged.run(seeds=[0], **options)
    server.reply = lambda request: completion("", "length")
    rows = staged.run(seeds=[0, 1], **options).results
    assert {(row.seed, row.score, row.gain) for row in rows} == {
        (0, 1, None),
        (0, 1, 0),
        (1, 0, None),
        (1, 0, 0),
    }


def test_one_feedback_level_is_partial_until_the_other_is_run_into_the_folder():
    first = staged.run(feedback=["label"])
    assert first.partial and "BASE-1" in notes(first)["partial"].text
    assert [row.marks for row in first.results] == [("mock",), ("mock", "partial")]
    assert staged.run(feedback=["verdict"]).partial
    assert not staged.run(feedback=["none"]).partial


def test_a_cell_that_is_not_applicable_does_not_make_results_partial():
    summary = staged.run("needy")
    assert [row.status for row in summary.results] == ["done", "done", "not applicable"]
    assert summary.finished and not summary.partial


def test_an_unfinished_run_never_looks_finished():
    with pytest.raises(acebench.Stopped) as stop:
        staged.run(max_calls=15)
    summary = stop.value.summary
    assert not summary.finished and summary.partial
    assert {(row.status, row.score, row.gain) for row in summary.results} == {
        ("stopped", None, None)
    }
    assert len(notes(summary)["unfinished"].cells) == 3
    assert '<span class="mark">unfinished</span>' in Path("runs/a/report.html").read_text()


def test_cells_of_edited_code_are_superseded_but_still_paid_for():
    plugin = Path("edited.py")
    plugin.write_text(source := Path(staged.__file__).read_text())
    options = {"plugin": plugin, "set": {"dataset.size": 2}}
    staged.run(**options)
    plugin.write_text(source.replace("keep to the rules", "break every rule"))
    current = staged.run(feedback=["label"], **options)
    assert len(current.results) == 2 and current.partial
    assert current.cost.calls == 2 + 3 * 4
    everything = acebench.load("runs/a").summary
    assert ["superseded" in row.marks for row in everything.results] == [False, True, True, False]
    assert "superseded" in notes(everything)


def test_a_warm_start_is_marked():
    first = staged.run(split="dev", feedback=["none"], set={"dataset.size": 2})
    state = Path("runs/a/cells", first.results[1].cell, "state.json")
    summary = staged.run(warm_start=[state], out="runs/b", set={"dataset.size": 2})
    assert "warm-started" in summary.results[1].marks
    assert len(notes(summary)["warm-started"].cells) == 3  # with its control


def test_failures_are_counted_by_kind_with_their_remedy_once():
    summary = staged.run(set={"staged.fail": "overflow"})
    row = summary.results[1]
    assert (row.score, row.errors, row.errors_by_kind) == (0.75, 2, {"overflow": 2})
    assert (row.updates, row.changed, row.skipped_updates) == (20, 19, {"overflow": 1})
    assert [note.text for note in summary.notes if note.kind == "errors"] == [
        "4 samples failed and scored zero, and 2 updates were skipped (overflow) in staged "
        "fail=overflow. The prompt was too long for the model. Limit the size of the method's "
        "context, lower model.max_tokens, or use a larger context window (for Ollama, "
        "OLLAMA_CONTEXT_LENGTH)."
    ]
    assert "shrink" not in notes(summary)


def test_failures_on_the_train_and_transfer_splits_are_noted_apart():
    options = {"staged.fail": "empty", "dataset.size": 2}
    summary = staged.run(setting="offline", feedback=["none"], transfer="dev", set=options)
    assert notes(summary)["errors"].text.startswith(
        "2 samples failed and scored zero, and 2 transfer samples failed and scored zero, "
        "and 2 train samples failed (empty) in staged fail=empty."
    )


def test_failed_retries_are_noted_though_they_cost_no_score(serve):
    class Retrier:
        def start(self):
            return 0

        def recall(self, state, task, model):
            return ""

        def update(self, state, episode, model):
            episode.retry("again")
            return state + 1

    server = serve(lambda request: completion("", "length") if "again" in str(request) else "fine")
    summary = toys.run(server, Retrier(), feedback=["none"], limit=2)
    assert summary.results[1].errors == 0
    assert notes(summary)["errors"].text.startswith("2 practice attempts failed (empty) in retrier")


def test_cut_off_empty_and_unmetered_replies_are_each_noted(serve):
    def reply(request):
        prompt = request["messages"][0]["content"]
        if prompt.startswith("Learn"):
            return "" if prompt.endswith("0") else completion("half a rep", "length")
        return "fine"

    options = {"model": "m", "base_url": serve(reply).url, "feedback": ["label"]}
    said = notes(staged.run(set={"dataset.size": 3}, **options))
    assert said["cut-off"].text.startswith("2 replies were cut off")
    assert said["no-usage"].text.startswith("2 calls have no token counts")
    assert said["unusable"].text.startswith("1 reply was unusable")
    assert "model.max_tokens" in said["errors"].text and "input_price" in said["no-price"].text


@pytest.mark.parametrize("prices", [{}, PRICES])
@pytest.mark.parametrize("metered", ["", "Learn", "nothing"])
def test_the_total_is_what_all_the_records_add_up_to(serve, prices, metered):
    def reply(request):
        return "ok" if request["messages"][0]["content"].startswith(metered) else completion("ok")

    total = staged.run(model="m", base_url=serve(reply).url, set={"dataset.size": 2, **prices}).cost
    direct = cost_of(record for log in Run("runs/a").logs.values() for record in log.records)
    for ours, theirs in zip((total, *total.stages), (direct, *direct.stages), strict=True):
        for key in ("calls", "calls_without_usage", "input_tokens", "rollouts", "dollars"):
            assert getattr(ours, key) == pytest.approx(getattr(theirs, key))
    assert (total.dollars is None) == (not prices or metered == "nothing")


def test_updates_that_never_change_the_state_are_warned_of():
    summary = staged.run(sweep={"staged.idle": "true,false"}, feedback=["none"])
    assert notes(summary)["unchanged"].cells == (summary.results[1].cell,)


def test_a_collapse_of_the_context_is_flagged_with_its_step():
    summary = staged.run(sweep={"staged.collapse": "0,12"}, feedback=["label"])
    steady, collapsed = summary.results[1:]
    assert steady.shrink is None and (collapsed.shrink.step, collapsed.shrink.after) == (13, 3)
    assert "to 3 characters at step 13" in notes(summary)["shrink"].text


def test_a_context_that_is_recalled_afresh_for_each_task_is_no_collapse():
    lengths = [(37 * i) % 11 + (60 if i % 17 == 0 else 1) for i in range(60)]
    rows = (json.dumps({"input": f"w{i} " * 40 * n, "label": "a"}) for i, n in enumerate(lengths))
    Path("uneven.jsonl").write_text("\n".join(rows))
    row = staged.run("retrieval", dataset="uneven.jsonl", feedback=["label"]).results[1]
    assert row.context_chars > 1000 and row.shrink is None


def test_caveats_overlap_and_too_few_samples_are_each_said_once():
    options = {"dataset.size": 3, "dataset.caveat": "Against the rules.", "dataset.overlap": True}
    summary = staged.run(set=options, setting="offline", seeds=[0, 1])
    kinds = [note.kind for note in summary.notes]
    assert len(kinds) == len(set(kinds))
    assert notes(summary)["caveat"].text == "Against the rules. This applies to staged (label)."
    assert notes(summary)["overlap"].text.startswith("3 of 3 test inputs are also in train")
    assert notes(summary)["few-samples"].text.endswith("this run has 3.")


def test_a_context_that_stays_empty_is_said_to_have_learned_nothing():
    class Forgetful(staged.Latest):
        def recall(self, state, task, model):
            return ""

    summary = staged.run(Forgetful, feedback=["label"], set={"dataset.size": 3})
    assert notes(summary)["empty-context"].cells == (summary.results[1].cell,)


def test_a_run_that_scored_no_sample_is_no_use_of_the_test_split(serve):
    dead = serve(lambda request: Raw(401, {"error": {"message": "Wrong key."}}))
    with pytest.raises(acebench.UsageError):
        toys.run(dead, out="runs/dead", set={"blabber.keep": 1}, in_process=True)
    summary = toys.run(serve(toys.half_right), out="runs/b", limit=1, in_process=True)
    assert notes(summary)["test-uses"].text.endswith(": 1 version of blabber.")
