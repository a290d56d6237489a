"""Generated support tickets, routed by house rules that the instructions do not state."""

import hashlib
import random
import re
import tomllib
from collections.abc import Mapping
from typing import Any

import attrs

import acebench
from acebench_datasets.shared import packaged

_SPLITS = ("train", "dev", "test", "shifted")
_DESKS = {"billing": "maple", "delivery": "cedar", "login": "willow", "fault": "oak"}
_EXCEPTION_RATE = 0.1
_LARGE_AMOUNT = 500
_PLAIN_TICKETS = 500  # later ones quote a reference, or the wording would run out
_MAX_SIZE = 100_000


@attrs.frozen
class Helpdesk:
    """Support tickets to route by unstated house rules, generated from a seed."""

    size: int = attrs.field(
        default=48, validator=[attrs.validators.ge(1), attrs.validators.le(_MAX_SIZE)]
    )
    seed: int = 0

    def load(self, split: str) -> list[acebench.Sample]:
        if split not in _SPLITS:
            raise acebench.MissingSplit(
                f"helpdesk has no split {split!r}. It has: {', '.join(_SPLITS)}."
            )
        file = "shifted.toml" if split == "shifted" else "wording.toml"
        wording = tomllib.loads(packaged.read(__name__, file))
        instructions = packaged.read(__name__, "instructions.txt")
        rng = random.Random(f"helpdesk {self.seed} {split}")
        topics = list(_DESKS)
        samples: dict[str, acebench.Sample] = {}
        while len(samples) < self.size:
            topic = topics[len(samples) % len(topics)]
            text, desk = _ticket(topic, wording, rng, reference=len(samples) >= _PLAIN_TICKETS)
            digest = hashlib.sha256(text.encode()).hexdigest()
            # A text's hash decides its split, so splits are disjoint across all seeds and sizes.
            if split in ("shifted", _SPLITS[int(digest, 16) % 3]):
                task = acebench.Task(id=digest[:16], input=text, instructions=instructions)
                samples[text] = acebench.Sample(task=task, label=desk)
        return list(samples.values())

    def score(self, sample: acebench.Sample, answer: str) -> float:
        """Right if the answer names the label's desk and no other."""
        named = set(re.findall(r"[a-z]+", answer.lower())) & set(_DESKS.values())
        return float(named == {sample.label})


def _ticket(
    topic: str, wording: Mapping[str, Any], rng: random.Random, *, reference: bool
) -> tuple[str, str]:
    """A ticket and its desk. Each topic has one exception, which borrows another topic's desk."""
    exception = rng.random() < _EXCEPTION_RATE
    amounts = range(_LARGE_AMOUNT, 2000) if exception else range(5, _LARGE_AMOUNT)
    problem = rng.choice(wording[topic]["problems"]).format(
        amount=rng.choice(amounts),
        city=rng.choice(wording["foreign_cities" if exception else "cities"]),
        account=rng.choice(wording["business_accounts" if exception else "accounts"]),
        product=rng.choice(wording["battery_products" if exception else "products"]),
    )
    body = f"{problem} {rng.choice(wording['closings'])}".strip()
    if reference:
        body += f" Ref {rng.randrange(10**6):06}."
    desks = list(_DESKS.values())
    desk = desks[(desks.index(_DESKS[topic]) + exception) % len(desks)]
    # Unless the turn ends with the question, a small model consoles the customer at length.
    return f"{body}\nTopic: {wording[topic]['topic']}\nWhich desk? One word.", desk


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"helpdesk": Helpdesk}
