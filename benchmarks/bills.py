"""Measure the cache's share and the forecast's error, on the tests' stand-ins for providers.

The scripted model reasons in the words of recorded replies, and learns the ACE authors' published
bullets. So the figures show how acebench sends and counts, and nothing about a real model.
"""

import argparse
import contextlib
import itertools
import json
import logging
import os
import random
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

import acebench
from acebench.experiment.dry_run import forecast
from acebench_datasets.finance import Finer, Formula
from acebench_methods.ace import playbook, text

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from hosted import PROVIDERS, Hosts, cached_share
from providers import Anthropic, OpenAI

DATA = Path(os.environ["ACEBENCH_DATA"])
PLAYBOOK = DATA / "playbooks/appworld_online_trained_playbook.txt"
# The share of right answers, the tokens of thinking, and whether it reasons before its answer.
MODELS = {
    "terse": (OpenAI, "gpt-4o-mini", 0.45, 0, False),
    "plain": (Anthropic, "claude-haiku-4-5", 0.6, 0, True),
    "thinks": (Anthropic, "claude-sonnet-5-6", 0.8, 200, True),
    "thinks long": (OpenAI, "gpt-6.2-sol", 0.8, 1500, True),
}
ALL_ROWS = {"dataset.drop_wrong": False}
FORMULA = {"dataset": "formula", "set": ALL_ROWS}
OFFLINE = {**FORMULA, "setting": "offline", "feedback": "label"}
RUNS: dict[str, dict[str, Any]] = {
    "ace, formula": {"method": "ace", **FORMULA},
    "ace, finer": {"method": "ace", "dataset": "finer", "limit": 100, "feedback": "label"},
    "ace, 2 epochs": {"method": "ace", "epochs": 2, **OFFLINE},
    "cheatsheet": {"method": "cheatsheet", **FORMULA},
    "notes": {"method": "notes", **FORMULA},
    "retrieval": {"method": "retrieval", **FORMULA},
    "icl": {"method": "icl", **OFFLINE, "set": {**ALL_ROWS, "icl.max_tokens": 8000}},
    "gepa": {"method": "gepa", **OFFLINE},
    "mipro": {"method": "mipro", **OFFLINE},
}


class Script:
    def __init__(self, right: float, *, reasons: bool) -> None:
        self._right, self._reasons, self._luck = right, reasons, random.Random(0)
        recorded = (DATA / "recorded/mmlu_pro_engineering.empty.jsonl").read_text().splitlines()
        self._replies = itertools.cycle(json.loads(line)["reply"] for line in recorded)
        bullets = re.findall(r"^\[[\w-]+\] (.{20,1400})$", PLAYBOOK.read_text(), re.MULTILINE)
        self._bullets = itertools.cycle(bullets)
        splits = itertools.product((Finer(), Formula(drop_wrong=False)), ("train", "dev", "test"))
        self._labels = {}
        for dataset, split in splits:
            with contextlib.suppress(acebench.UsageError):
                self._labels |= {s.task.input: s.label for s in dataset.load(split)}
        self._lessons, self._lock = 0, threading.Lock()

    def __call__(self, prompt: Any) -> str:
        with self._lock:
            return self._reply(prompt)

    def _reply(self, prompt: Any) -> str:
        if label := self._labels.get(prompt.messages[-1]["content"]):
            answer = label if self._luck.random() < self._right else "unknown"
            return f"{next(self._replies) if self._reasons else ''}<answer>{answer}</answer>"
        if prompt.schema or prompt.wants_json:
            schema = prompt.schema or json.loads(prompt.text.rpartition("Schema:\n")[2])
            words = re.findall(r"(?:under|about) (\d+) words", prompt.text)
            parts = schema["properties"].items()
            return json.dumps({name: self._field(name, part, words) for name, part in parts})
        return "```\n" + "\n".join(self._lesson() for _ in range(12)) + "\n```"

    def _field(self, name: str, schema: dict[str, Any], words: list[str]) -> Any:
        """A sheet gains a lesson at each call, until it has the words that it was asked for."""
        if name == "add":
            sections = schema["items"]["properties"]["section"]["enum"]
            count = self._luck.choice([0, 1, 1, 2])
            chosen = self._luck.choices(sections, k=count)
            return [{"section": section, "text": self._lesson()} for section in chosen]
        if schema["type"] == "array":
            return []
        if name in ("cheatsheet", "working"):
            self._lessons += 1
            text = " ".join(self._lesson() for _ in range(min(self._lessons, 100)))
            return " ".join(text.split()[: int(words[-1])])
        return self._lesson()[:900]

    def _lesson(self) -> str:
        """In a new order of words, so that the published ones can serve again."""
        words = next(self._bullets).split()
        return " ".join(self._luck.sample(words, len(words)))


@contextlib.contextmanager
def serving(provider: type, script: Script, thinking: int = 200) -> Iterator[tuple[Any, Path]]:
    with (
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(Hosts(patch)) as hosts,
        tempfile.TemporaryDirectory() as folder,
    ):
        yield hosts.start(provider, script, thinking=thinking), Path(folder, "run")


def caches() -> None:
    """Of the method's own cell. The baseline is run first, and its short prompts are left out."""
    runs: dict[str, dict[str, Any]] = {
        "frozen playbook": {"setting": "offline", "epochs": 0},
        "ace online": {},
    }
    for provider, (title, setting) in itertools.product(PROVIDERS, runs.items()):
        with serving(provider, Script(0.6, reasons=True)) as (server, out):
            options = {"dataset": "formula", "model": server.model, "out": out, **setting}
            options["progress"] = False
            acebench.run("baseline", **options, set=ALL_ROWS)
            server.bills.clear()
            start = {"ace.playbook": PLAYBOOK} if setting else {}
            acebench.run("ace", **options, set={**ALL_ROWS, **start}, feedback="label")
            share = f"{cached_share(server):.1%} of the input of {len(server.bills)} calls"
            print(f"{provider.__name__:10} {title:16} {share}")


def layouts() -> None:
    """How much of the agent's context repeats the last, as a published playbook grows again."""
    published = text.read(PLAYBOOK.read_text(), PLAYBOOK.name)
    bullets = sorted(published.bullets, key=lambda bullet: bullet.id[-5:])
    for title, most_unfiled in {"always": 0, "past a quarter": 0.25, "never": 1}.items():
        book, contexts = playbook.Playbook(sections=published.sections), []
        with mock.patch.object(playbook, "_MOST_UNFILED", most_unfiled):
            for count, bullet in enumerate(bullets, 1):
                book = book.add(bullet.section, bullet.text)
                if count % 2 == 0:
                    book = book.filed_if_due()
                    contexts.append(book.as_context(sys.maxsize))
        starts = map(os.path.commonprefix, itertools.pairwise(contexts))
        print(f"filed {title:15} {sum(map(len, starts)) / sum(map(len, contexts)):.1%}")


def forecasts() -> None:
    print(f"{'forecast over bill':20}", *(f"{name:>12}" for name in MODELS))
    for title, options in RUNS.items():
        ratios = []
        for provider, model, right, thinking, reasons in MODELS.values():
            with serving(provider, Script(right, reasons=reasons), thinking) as (server, out):
                likely = forecast({**options, "model": model, "out": out})[""].likely
                acebench.run(**options, model=model, out=out, progress=False)
                ratios.append(likely.dollars / sum(bill.dollars for bill in server.bills))
        print(f"{title:20}", *(f"{ratio:12.2f}" for ratio in ratios), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    measures = {"caches": caches, "layouts": layouts, "forecasts": forecasts}
    parser.add_argument("what", choices=measures)
    logging.getLogger("acebench").disabled = True
    measures[parser.parse_args().what]()
