"""Runs one method against a loopback model that has a script for each role."""

import json
import tempfile
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import acebench
from loopback import Raw, text_of

RIGHT, WRONG = "4242", "17"
OPENINGS = {
    "reflector": ("You study", "You take notes"),
    "curator": ("You keep",),
    "evaluator": ("You judge",),
    "deduplicator": ("You compare",),
}


def reflection(insight="Carry the one.", helpful=(), harmful=(), **parts):
    """A reply of ACE's Reflector."""
    usual = dict.fromkeys(("reasoning", "error", "cause", "approach"), "Haste.")
    return {**usual, **parts, "insight": insight, "helpful": helpful, "harmful": harmful}


def add(text, section="STRATEGIES"):
    return {"section": section, "text": text}


def delta(*bullets):
    """A reply of ACE's Curator."""
    return {"reasoning": "It is new.", "add": list(bullets)}


def cut_off(text):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "length"}
    return Raw(200, {"model": "scripted", "choices": [choice]})


def role_of(request):
    if "messages" not in request:
        return "embedder"
    text = text_of(request)
    for role, openings in OPENINGS.items():
        if text.startswith(openings):
            return role
    return "generator"


@mock.patch("acebench.experiment.schedule.MIN_OPEN_CELLS", 1)
def play(serve, method, scripts, *, tasks=1, options=None, **arguments):
    """A script is a function of the prompt, or a list of replies whose last one repeats.

    The baseline's and a control's prompts may be like the method's, so the cells run in turn.
    """
    scripts = {"baseline": [WRONG], "generator": [WRONG], **scripts}
    inputs = [f"Question {n}?" for n in range(tasks)] if isinstance(tasks, int) else tasks
    asked = defaultdict(list)

    def reply(request):
        role = "baseline" if len(asked["baseline"]) < len(inputs) else role_of(request)
        prompt = request["input"] if role == "embedder" else text_of(request)
        asked[role].append(prompt)
        script = scripts[role]
        said = script(prompt) if callable(script) else script[: len(asked[role])][-1]
        return json.dumps(said) if isinstance(said, dict) else said

    folder = Path(tempfile.mkdtemp(dir="."))
    rows = [json.dumps({"input": text, "label": RIGHT}) for text in inputs]
    (folder / "data.jsonl").write_text("\n".join(rows))
    settings = {f"{method}.{name}": value for name, value in (options or {}).items()}
    summary = acebench.run(
        **{
            "method": method,
            "dataset": str(folder / "data.jsonl"),
            "model": "scripted",
            "base_url": serve(reply).url,
            "embedder": "scripted-embedder" if "embedder" in scripts else None,
            "feedback": ["label"],
            "concurrency": 1,
            "progress": False,
            "out": str(folder / "run"),
            **arguments,
            "set": {**settings, **arguments.get("set", {})},
        }
    )
    _, row, *control = summary.results
    if control:
        del asked["generator"][-len(inputs) :]
    saved = folder / "run" / "cells" / row.cell / "files"
    files = {path.name: path.read_text(encoding="utf-8") for path in saved.iterdir()}
    return SimpleNamespace(row=row, asked=asked, folder=saved, files=files)
