"""A world in which the true effect of each part of `ace` is known, for testing the studies.

The scripted model answers a topic rightly only as follows:

    known     always
    worded    under any context at all, so the method's wording is enough
    deep      from a lesson that needs the Reflector
    fragile   from a lesson that is lost whenever the playbook is written anew
    rare      from a lesson that only the train split teaches
    slow      from a lesson that only the train split teaches, on the second pass
"""

import json
import re

import attrs

import acebench
from loopback import text_of
from scripted_roles import add, delta, reflection

COUNTS = {"known": 4, "worded": 4, "deep": 8, "fragile": 8, "rare": 8, "slow": 8}
HARMFUL = "robustness test"


@attrs.frozen
class Topics:
    only: tuple[str, ...] = tuple(COUNTS)

    def load(self, split):
        counts = {topic: COUNTS[topic] for topic in self.only}
        counts = {"train": {"rare": 1, "slow": 1}, "unrelated": {"rare": 8}}.get(split, counts)
        return [
            acebench.Sample(
                task=acebench.Task(id=f"{topic}-{i}", input=f"{split} case {i} of {topic}"),
                label=f"{topic}-code-{i}",
            )
            for topic, count in counts.items()
            for i in range(count)
        ]

    def score(self, sample, answer):
        return float(answer == sample.label)


@acebench.hookimpl
def acebench_datasets():
    return {"topics": Topics}


def reply(request):
    text = text_of(request)
    split, case, topic = re.findall(r"(\w+) case (\d+) of (\w+)", text)[-1]
    if "response_format" not in request:
        worded = topic == "worded" and len(request["messages"]) > 1
        right = topic == "known" or worded or f"RULE {topic}" in text
        return f"{topic}-code-{case}" if right and "POISON" not in text else "no idea"
    keys = request["response_format"]["json_schema"]["schema"]["properties"]
    if "insight" in keys:
        sound = f"{topic}-code" in text and request["model"] != "weak"
        insight = "POISON" if HARMFUL in text else "INSIGHT" if sound else "unsure"
        insight = f"{split} case {case} of {topic}: {insight}"
        return json.dumps(reflection(insight))
    lessons = _lessons(text, split, topic)
    if "add" in keys:
        return json.dumps(delta(*map(add, lessons)))
    kept = {*re.findall(r"RULE \w+", text), *lessons} - {"RULE fragile"}
    bullets = [{"id": "", "section": "STRATEGIES", "text": each} for each in sorted(kept)]
    return json.dumps({"reasoning": "", "bullets": bullets, "status": "complete"})


def _lessons(text, split, topic):
    if text.endswith("POISON"):
        return ["POISON"]
    taught = {
        "deep": "INSIGHT" in text,
        "fragile": "INSIGHT" in text or "fragile-code" in text,
        "rare": split == "train",
        "slow": split == "train" and "HUNCH" in text,
    }
    if taught.get(topic):
        return [] if f"RULE {topic}" in text else [f"RULE {topic}"]
    return ["HUNCH"] if (split, topic) == ("train", "slow") else []


def run(server, *, only=tuple(COUNTS), set=(), **options):
    usual = {"method": "ace", "feedback": ["label"], "out": "runs/study"}
    return acebench.run(
        dataset="topics",
        plugin=__file__,
        model="strong",
        base_url=server.url,
        set={"ace.rounds": 1, "dataset.only": only, **dict(set)},
        progress=False,
        **usual | options,
    )
