"""Notes on how a run went: its marks, failures, replies and data."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from acebench.protocol.probes import ROLE
from acebench.results.cells import Result
from acebench.results.logged import models_asked, rollouts_of, scored_rollouts
from acebench.results.marks import (
    CONTAMINATED,
    HEAD_START,
    NOT_REPEATABLE,
    OWN_CONNECTION,
    SAW_LABELS,
    TUNED,
    opened_splits,
)
from acebench.results.notes.writer import MOCK_NOTE, Note, NoteWriter
from acebench.runlog.config import BASELINE
from acebench.runlog.reader import CellLog
from acebench.runlog.records import Began, Prediction, Update
from acebench.text import counted, one_line

_UNREAD_SHARE = 0.2  # of the samples

_MARKS = {
    "partial": "Partial (BASE-1): {cells}. A complete result needs a finished baseline, and the "
    "method at each default level. To add a level, repeat the run with --feedback {levels}.",
    "superseded": "Superseded: {cells}. The method was edited or restarted since, and newer cells "
    "replace these.",
    NOT_REPEATABLE: "Not repeatable: {cells}. Given the same model replies, the method acts "
    "differently, so it cannot be resumed, verified or ranked. `acebench check` shows where.",
    OWN_CONNECTION: "Own connection: {cells}. The method used the network by itself, so another "
    "model may have answered, at a cost that is not counted. It is never ranked.",
    TUNED: "Tuned: {cells}. Several choices of options were scored on this split, so the best "
    "score is optimistic. Choose with --split dev, and score only that choice on test, in a new "
    "--out.",
    "probe": "Probes: {cells}. They are damaged on purpose, and never ranked.",
    "window": "Run with --window above 1: {cells}. They are ranked apart from other runs.",
    "warm-up": "Warmed up on the train split: {cells}. They are ranked apart from runs with no "
    "warm-up.",
    HEAD_START: "Head start: {cells}. The context that the method begins with clearly beats the "
    "baseline by itself, or is held back from its control. It is ranked with the warm starts.",
    "warm-started": "Warm-started: {cells}. The cost of learning the saved state is not included.",
}
_CHECKS = {
    "skipped": "The check for label leaks was skipped for {cells}. Run `acebench check`.",
    "inconclusive": "The check for label leaks was inconclusive for {cells}. `acebench check`, "
    "with the same options, says why.",
}
_FAILURES = {
    "test": ("sample", "samples", "failed and scored zero"),
    "retest": ("retest", "retests", "failed"),
    "transfer": ("transfer sample", "transfer samples", "failed and scored zero"),
    "train": ("train sample", "train samples", "failed"),
    "practice": ("practice attempt", "practice attempts", "failed"),
    "update": ("update was", "updates were", "skipped"),
}
_REMEDIES = {
    "overflow": "The prompt was too long for the model. Limit the size of the method's context, "
    "lower model.max_tokens, or use a larger context window (for Ollama, OLLAMA_CONTEXT_LENGTH).",
    "empty": "The reply was empty. If reasoning used up the limit, raise model.max_tokens.",
    "refused": "The server refused the request, as filtered content or as invalid. `acebench show` "
    "has the prompts.",
    "server": "The server kept failing on the request, and --settle was given.",
    "unusable": "The reply was not in the format asked for. Raise model.max_tokens, or try another "
    "model.json_mode.",
    "retry_limit": "The method retried one episode too often. Lower its number of rounds.",
    "environment": "The task's environment failed. `acebench show` has the attempts.",
    "grader": "The dataset could not grade the answer. `acebench show` has the answers.",
}


def _opened_warning(splits: Sequence[str]) -> str:
    files = "split's file" if len(splits) == 1 else "splits' files"
    return (
        f"The method opened the {' and '.join(splits)} {files}, so it may have read labels "
        "whatever its feedback level. It is never ranked."
    )


def _failures(log: CellLog) -> Counter[tuple[str, str]]:
    """Counts by kind of failure and what it cost. Practice is a method's retries and rollouts."""
    practice = [each for each in rollouts_of(log) if each.where.stage != "solve"]
    outcomes = [
        *((each.error, each.phase) for each in log.of(Prediction)),
        *((each.error, "practice") for each in practice),
        *((each.error, "update") for each in log.of(Update)),
    ]
    return Counter((kind, what) for kind, what in outcomes if kind is not None)


class RunNotes(NoteWriter):
    def status(self) -> Iterator[Note]:
        if self.config.experiment.is_mock:
            yield Note(kind="mock", text=MOCK_NOTE)
        yield from self.note_if(
            "unfinished",
            lambda row: row.status == "stopped",
            "Unfinished, so without a score: {cells}. To resume, repeat the command with the same "
            "--out.",
        )
        yield from self.note_if(
            "cut-short",
            lambda row: self.run_scores.run.logs[row.cell].is_cut_short,
            "The journal ends early in {cells}: it is still being written, the run was killed, or "
            "the file is damaged.",
        )
        yield from self.note_if(
            "lost-records",
            lambda row: any(e.after_loss for e in self.run_scores.run.logs[row.cell].of(Began)),
            "A damaged journal lost some records in {cells}. Those steps were run again, and the "
            "lost calls are missing from the cost.",
        )
        yield from self.note_if(
            "failed", lambda row: row.status == "failed", "Failed, so without a score: {cells}."
        )
        yield from self.contaminated()
        yield from self.saw_labels()
        levels = ",".join(self.config.required_feedback)
        for mark, text in _MARKS.items():
            among = self.all_rows if mark == "superseded" else self.ran
            if rows := [row for row in among if mark in row.marks]:
                yield self.note(mark, rows, text.format(cells=self.named(rows), levels=levels))
        for check, text in _CHECKS.items():
            rows = [r for r in self.ran if r.method != BASELINE and self.cell(r).check == check]
            if rows:
                yield self.note("check", rows, text.format(cells=self.named(rows)))
        yield from self.note_if(
            "in-process",
            self.ran_in_process,
            "In process: {cells}. With --in-process, the method runs in the harness's process, "
            "beside the labels, so only the checks show that it did not read them.",
        )
        yield from self.note_if(
            "no-sandbox",
            lambda row: self.cell(row).unconfined and not self.ran_in_process(row),
            "No sandbox: {cells}. A plugin ran with your rights, so admission rests on `acebench "
            "verify`, on a system that has a sandbox.",
        )

    def contaminated(self) -> Iterator[Note]:
        by_finding = defaultdict(list)
        for row in self.ran:
            if row.contamination:
                by_finding[row.contamination].append(row)
        scored = sum(len(self.run_scores.splits.samples(use)) for use in ("test", "retest"))
        for found, rows in by_finding.items():
            text = (
                f"Contaminated: {self.named(rows)}. {found.source.capitalize()} holds "
                f"{found.samples:,} of the {scored:,} scored inputs with their labels. It is "
                "never ranked. Take them out, and run again in a new --out."
            )
            yield self.note(CONTAMINATED, rows, text)

    def saw_labels(self) -> Iterator[Note]:
        """One note for each set of splits, so that none is blamed on the wrong cell."""
        by_splits = defaultdict(list)
        for row in self.ran:
            if splits := opened_splits(self.run_scores.run.logs[row.cell]):
                by_splits[tuple(splits)].append(row)
        for names, rows in by_splits.items():
            text = f"Saw labels: {self.named(rows)}. {_opened_warning(names)}"
            yield self.note(SAW_LABELS, rows, text)

    def findings(self) -> Iterator[Note]:
        yield from self.note_if(
            "transfer",
            lambda row: row.transfer is not None and row.transfer.carries_over is False,
            "The gain does not carry over to the transfer split: {cells}.",
        )
        yield from self.note_if(
            "unchanged",
            self.is_unchanged,
            "No update changed the state, so nothing was learned: {cells}.",
        )
        yield from self.note_if(
            "empty-context",
            lambda row: self.gave_no_context(row) and not self.is_unchanged(row),
            "The context was empty on every sample, so nothing was learned: {cells}.",
        )
        yield from self.note_if(
            "idle-probe",
            self.idle_probe,
            f"The probe had no effect on {{cells}}: it found no call with the role {ROLE!r}.",
        )
        if shrunk := [(row, row.shrink) for row in self.ran if row.shrink]:
            rows, (row, fall) = [row for row, _ in shrunk], shrunk[0]
            where = f"In {self.named([row])}, it" if len(rows) > 1 else "It"
            text = (
                f"The context shrank suddenly: {self.named(rows)}. {where} fell from "
                f"{fall.before:,} to {fall.after:,} characters at step {fall.step}."
            )
            yield self.note("shrink", rows, text)

    def failures(self) -> Iterator[Note]:
        counts = {row.cell: _failures(self.run_scores.run.logs[row.cell]) for row in self.ran}
        total = sum(counts.values(), Counter[tuple[str, str]]())
        for kind in sorted({kind for kind, _ in total}):
            rows = [r for r in self.ran if any(counts[r.cell][kind, what] for what in _FAILURES)]
            said = ", and ".join(
                f"{counted(total[kind, what], noun, plural)} {fate}"
                for what, (noun, plural, fate) in _FAILURES.items()
                if total[kind, what]
            )
            text = f"{said} ({kind}) in {self.named(rows)}. {_REMEDIES.get(kind, '')}"
            yield self.note("errors", rows, text.rstrip())

    def replies(self) -> Iterator[Note]:
        yield from self.count_note(
            "cut-off",
            lambda row: row.cost.cut_off,
            ("reply was", "replies were"),
            "{count} cut off at the token limit in {cells}. Raise model.max_tokens, in a new "
            "--out.",
        )
        yield from self.count_note(
            "unusable",
            lambda row: row.unusable,
            ("reply was", "replies were"),
            "{count} unusable in {cells}. `acebench show --list` finds them.",
        )
        yield from self.count_note(
            "no-usage",
            lambda row: row.cost.calls_without_usage,
            ("call has", "calls have"),
            "{count} no token counts, so tokens and dollars marked + are lower bounds.",
        )
        yield from self.note_if(
            "no-price",
            lambda row: row.cost.dollars is None and row.cost.calls > row.cost.calls_without_usage,
            "Dollars are unknown without a price. In a new run, set model.input_price and "
            "model.output_price, in dollars a million tokens.",
        )

    def scoring(self) -> Iterator[Note]:
        unread = {row.cell: self.run_scores.to_judge(row.cell).unread for row in self.ran}
        if rows := [r for r in self.ran if len(unread[r.cell]) >= max(2, _UNREAD_SHARE * r.n)]:
            task, log = min(unread[rows[0].cell]), self.run_scores.run.logs[rows[0].cell]
            answer = scored_rollouts(log, "test")[task].answer
            label = next(
                s.label for s in self.run_scores.splits.samples("test") if s.task.id == task
            )
            text = (
                f"{sum(len(unread[row.cell]) for row in rows):,} answers name the label but lost "
                f"points, in {self.named(rows)}, such as {one_line(answer)[-90:]!r} for "
                f"{one_line(label)[:60]!r}. If they are right, choose another scorer, or ask for "
                "the format that this one reads."
            )
            yield self.note("holds-label", rows, text)

    def libraries(self) -> Iterator[Note]:
        if asked := models_asked(self.run_scores.run):
            listed = "; ".join(f"{name} was answered by {served}" for name, served in asked.items())
            text = f"A library's calls all go to the run's own model (MODEL-1): {listed}."
            yield Note(kind="models-asked", text=text)

    def data(self) -> Iterator[Note]:
        for caveat in dict.fromkeys(text for row in self.ran for text in self.cell(row).caveats):
            rows = [row for row in self.ran if caveat in self.cell(row).caveats]
            scope = "" if len(rows) == len(self.ran) else f" This applies to {self.named(rows)}."
            yield self.note("caveat", rows, caveat + scope)
        for warning in self.config.warnings:
            yield Note(kind="overlap", text=warning)
        logs = self.run_scores.run.logs.values()
        has_scored = any(step.phase != "train" for log in logs for step in log.steps)
        if has_scored and (uses := self.config.test_uses):
            listed = ", ".join(f"{counted(n, 'version')} of {method}" for method, n in uses.items())
            text = f"Scored on this split so far, in this run folder and those beside it: {listed}."
            if max(uses.values()) > 1:
                text += " The best of many tries is optimistic, so develop with --split dev."
            yield Note(kind="test-uses", text=text)

    def is_unchanged(self, row: Result) -> bool:
        return row.status == "done" and row.updates > 0 and not (row.changed or row.stateful)

    def gave_no_context(self, row: Result) -> bool:
        predictions = self.run_scores.run.logs[row.cell].of(Prediction)
        is_a_method = row.status == "done" and row.feedback is not None and len(predictions) > 1
        return is_a_method and not any(step.context_chars for step in predictions)

    def ran_in_process(self, row: Result) -> bool:
        cell = self.cell(row)
        return cell.in_process and cell.clock is not None

    def idle_probe(self, row: Result) -> bool:
        probe = self.cell(row).probe
        if probe is None or row.status != "done":
            return False
        stages = {each.stage for each in row.cost.stages if each.role == ROLE and each.calls}
        return bool((probe.reflector and not stages) or (probe.harmful and stages <= {"recall"}))
