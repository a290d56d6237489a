"""The data behind the page's script: samples, steps, contexts and calls, within a size."""

import base64
import gzip
import zlib
from collections import Counter, defaultdict
from typing import Any

import attrs

from acebench.canonical import dumps
from acebench.report.names import cell_name, grouped, row_names
from acebench.report.page.texts import SHORT, Texts
from acebench.results.calls import LoggedCall, prompt_parts, requests
from acebench.results.cells import Result
from acebench.results.fit import calls_in_fit, candidates
from acebench.results.learned import final_files, final_text, picks_lines, stored_examples
from acebench.results.run_scores import RunScores
from acebench.results.steps import (
    StepLog,
    former_label,
    sample_of,
    samples_by_task,
    shown_at,
    steps_of,
)
from acebench.results.told import delay_of, feedback_given
from acebench.runlog.shown import Shown

MAX_CHARS = 24_000_000  # of distinct text
MAX_FOLDER_CHARS = 200_000  # of one context's files
MAX_SAVED_FILES = 100
_LEFT_OUT = "[The rest is left out to keep this page small. acebench show has it.]"

_Places = dict[str, dict[str, int]]  # of the samples in the page's list, by phase and task id


@attrs.frozen
class Packed:
    """`data` is JSON, gzipped and in base64. `left_out` counts what did not fit, by kind."""

    data: str
    left_out: Counter[str]


def packed_steps(run_scores: RunScores) -> Packed:
    """Samples and answers may fill a third of the page, contexts a second, and calls the rest."""
    rows = grouped(list(run_scores.results.values()))
    store, names = _Store(), row_names(rows)
    cells = [_Cell(run_scores, row, store) for row in rows]
    cells = [cell for cell in cells if cell.steps or calls_in_fit(cell.log)]
    store.texts.limit = MAX_CHARS // 3
    samples, places = _samples(run_scores, store)
    data = [cell.outline(names[cell.row.cell], places) for cell in cells]
    store.texts.limit = MAX_CHARS * 2 // 3
    for cell, packed in zip(cells, data, strict=True):
        packed["files"] = cell.files()
    for cell, packed in zip(cells, data, strict=True):
        cell.add_contexts(packed)
    store.texts.limit = MAX_CHARS
    for cell, packed in zip(cells, data, strict=True):
        cell.add_calls(packed)
    whole = {"samples": samples, "cells": data, "texts": store.texts.table}
    compressed = gzip.compress(dumps(whole).encode(), 3, mtime=0)
    return Packed(base64.b64encode(compressed).decode(), store.left_out)


class _Store:
    def __init__(self) -> None:
        self.texts, self.left_out = Texts(), Counter[str]()

    def whole(self, text: str, kind: str) -> int | None:
        if (number := self.texts.add(text, kind)) is None:
            self.left_out[kind] += 1
        return number

    def field(self, text: str, kind: str) -> int | None:
        """With no room, its start."""
        if (number := self.texts.add(text, kind)) is None:
            self.left_out["long input, answer or reply"] += 1
            return self.texts.add(f"{text[: SHORT // 2]}\n{_LEFT_OUT}", kind)
        return number


def _samples(run_scores: RunScores, store: _Store) -> tuple[list[Any], _Places]:
    samples: list[dict[str, int | None]] = []
    places: _Places = defaultdict(dict)
    for use in ("test", "retest", "transfer", "train"):
        for each in samples_by_task(run_scores.run, use).values():
            places[use][each.task.id] = len(samples)
            texts = {"instructions": each.task.instructions, "input": each.task.input}
            texts["label"] = each.label
            texts |= _without_blanks(period=each.period, was=former_label(each))
            samples.append({name: store.field(text, name) for name, text in texts.items()})
    return samples, places


class _Cell:
    def __init__(self, run_scores: RunScores, row: Result, store: _Store) -> None:
        self.run, self.row, self.store = run_scores.run, row, store
        self.log, self.baseline = self.run.logs[row.cell], run_scores.baseline(row.cell)
        self.steps = steps_of(self.run, self.log)
        self.picks = picks_lines(self.run, self.log, self.steps)
        self.stored = stored_examples(self.run, self.log, self.steps) if self.picks else {}
        self.own_fit_calls = [e for e in calls_in_fit(self.log) if not e.call.where.task]

    def outline(self, name: str, places: _Places) -> dict[str, Any]:
        return {
            "id": self.row.cell,
            "name": cell_name(name, self.row.feedback, self.row.seed),
            "baseline": self.baseline,
            "isLive": bool(self.row.feedback) and "superseded" not in self.row.marks,
            "told": feedback_given(self.log.cell),
            "picks": self.picks,
            "window": self.log.cell.window,
            "delay": delay_of(self.log.cell),
            "steps": [
                self._step(step, sample_of(self.run, step, places[step.prediction.phase]))
                for step in self.steps
            ],
        }

    def files(self) -> list[tuple[str, int | None]]:
        """A file is not even read if it alone would overfill the page."""
        found: list[tuple[str, int | None]] = []
        saved = list(final_files(self.run, self.log).items())
        if len(saved) > MAX_SAVED_FILES:
            self.store.left_out["saved file"] += len(saved) - MAX_SAVED_FILES
        for name, path in saved[:MAX_SAVED_FILES]:
            if path.stat().st_size > MAX_CHARS // 3:
                self.store.left_out["final state"] += 1
                found.append((name, None))
            else:
                found.append((name, self.store.whole(final_text(path), "final state")))
        return found

    def add_contexts(self, packed: dict[str, Any]) -> None:
        tried = candidates(self.run, self.log)
        shown = [step.prediction.context for step in self.steps]
        read = shown_at(self.run, self.log.cell, [*shown, *(each.context for each in tried)])
        numbers = {name: self.store.whole(self._text(one), "context") for name, one in read}
        for step, name in zip(packed["steps"], shown, strict=True):
            step["context"] = numbers.get(name)
        packed["candidates"] = [
            attrs.asdict(each) | {"context": numbers.get(each.context)} for each in tried
        ]

    def _text(self, shown: Shown) -> str:
        """Of a large folder, each file has one line, which changes when the file does."""
        files = shown.context.files
        if sum(map(len, files.values())) <= MAX_FOLDER_CHARS:
            return str(shown)
        self.store.left_out["large folder of a context"] += 1
        stubs = {path: _stub(text) for path, text in files.items()}
        return str(Shown(attrs.evolve(shown.context, files=stubs), shown.tools))

    def add_calls(self, packed: dict[str, Any]) -> None:
        calls = [*self.own_fit_calls, *(each for step in self.steps for each in step.calls)]
        prompts = self._prompts(calls)

        def packed_call(each: LoggedCall) -> dict[str, Any]:
            where = each.call.where
            if each.call.request not in prompts:
                self.store.left_out["prompt"] += 1
            return _without_blanks(
                stage=where.stage,
                attempt=where.attempt,
                title=each.title,
                flaws=", ".join(each.flaws),
            ) | {
                "reply": self.store.field(each.text, each.call.role),
                "prompt": prompts.get(each.call.request),
            }

        packed["fit"] = list(map(packed_call, self.own_fit_calls))
        for step, fields in zip(self.steps, packed["steps"], strict=True):
            fields["calls"] = list(map(packed_call, step.calls))

    def _prompts(self, calls: list[LoggedCall]) -> dict[str, list[tuple[str, int | None]]]:
        """By digest, those that fit."""
        texts, prompts = self.store.texts, {}
        for name, request in requests(self.run, self.log, calls):
            if texts.full:
                break
            parts = [
                (role, self.store.field(text, f"{request['role']} {role}"))
                for role, text in prompt_parts(request)
            ]
            prompts[name] = parts
            texts.chars += len(dumps(parts))
        return prompts

    def _step(self, step: StepLog, sample: int) -> dict[str, Any]:
        made, field = step.prediction, self.store.field
        turns = [
            {part: field(getattr(each, part), part) for part in ("said", "code", "output")}
            | {"failure": each.failure, "kind": each.kind}
            for each in step.turns
        ]
        tool_calls = [
            {
                "call": field(str(call.action), "tool call"),
                "result": field(call.text, "tool result"),
                "failure": call.failure,
            }
            for call in step.tool_calls
        ]
        is_retest = made.phase == "retest"
        return {
            "phase": made.phase,
            "sample": sample,
            "score": made.score,
            "chars": made.context_chars,
            "answer": field(step.answer, "answer"),
            "trace": field("" if turns else step.trace, "trace"),
            "explanation": field(step.explanation, "explanation"),
        } | _without_blanks(
            place=step.place if step.place != made.phase else "",
            error=made.error,
            outcome=step.outcome,
            unusable=step.unusable,
            turns=turns,
            toolCalls=tool_calls,
            aboutAnswer=step.about_answer,
            spoilt=step.spoilt and feedback_given(self.log.cell, step.spoilt),
            misled=step.is_misled,
            stored=field(self.stored[step.number], "example")
            if step.number in self.stored
            else None,
            frozen=is_retest and step.without_update,
            retest=is_retest and made.epoch,
            retries=[(each.where.attempt, each.score) for each in step.retries],
        )


def _stub(text: str) -> str:
    checksum = zlib.crc32(text.encode(errors="surrogatepass"))
    return f"[{len(text):,} characters, checksum {checksum:08x}]"


def _without_blanks(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
