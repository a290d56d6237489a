"""Generated support tickets, routed by house rules that the instructions do not state."""

import hashlib
import random
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.helpdesk.rules import TOPICS, Rule, rules_for
from acebench_datasets.scorers.choices import a_class
from acebench_datasets.scorers.replies import final_statement, has_answered
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import require_split

_SPLITS = ("train", "dev", "test", "shifted")
_EXCEPTION_RATE = 0.1
_PLAIN_TICKETS = 500  # later ones quote a reference, or the wording would run out
_MAX_SIZE = 100_000


@attrs.frozen
class Helpdesk:
    """Route generated support tickets by rules that the prompt does not state. No download.

    `seed` draws the tickets. `rules` draws other rules than the usual ones.
    """

    size: int = attrs.field(
        default=48, validator=[attrs.validators.ge(1), attrs.validators.le(_MAX_SIZE)]
    )
    seed: int = 0
    rules: int | None = None

    version = 2

    def load(self, split: str) -> list[acebench.Sample]:
        require_split(split, _SPLITS)
        wording, rules = _wording(split), rules_for(self.rules)
        instructions = packaged.read(__name__, "instructions.txt").format(*self._desks())
        rng = random.Random(f"helpdesk {self.seed} {split}")
        samples: dict[str, acebench.Sample] = {}
        while len(samples) < self.size:
            topic = TOPICS[len(samples) % len(TOPICS)]
            reference = len(samples) >= _PLAIN_TICKETS
            text, desk = _ticket(topic, rules, wording, rng, reference=reference)
            digest = hashlib.sha256(text.encode()).hexdigest()
            # A text's hash decides its split, so splits are disjoint across all seeds and sizes.
            if split in ("shifted", _SPLITS[int(digest, 16) % 3]):
                task = acebench.Task(id=digest[:16], input=text, instructions=instructions)
                samples[text] = acebench.Sample(task=task, label=desk)
        return list(samples.values())

    def score(self, sample: acebench.Sample, answer: str) -> float:
        """Right if the final answer picks the label's desk and no other."""
        desk = a_class(tuple(self._desks()))
        statement = final_statement(answer, desk, sample.task.instructions)
        return float(desk.offers(statement.sentence) == {sample.label})

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        is_answered = has_answered(answer, a_class(tuple(self._desks())))
        return self.score(sample, answer) if is_answered else 0.0

    def ceiling(self) -> str:
        """The rules, a line a topic. They hold in every split."""
        line = packaged.read(__name__, "ceiling.txt")
        usual, shifted = _wording("test"), _wording("shifted")
        return "\n".join(
            line.format(topic=usual[topic]["topic"], alias=shifted[topic]["topic"], rule=rule)
            for topic, rule in rules_for(self.rules).items()
        )

    def _desks(self) -> list[str]:
        """Sorted, so that their order says nothing of their topics."""
        return sorted(rule.desk for rule in rules_for(self.rules).values())


def _wording(split: str) -> dict[str, Any]:
    file = "shifted.toml" if split == "shifted" else "wording.toml"
    return tomllib.loads(packaged.read(__name__, file))


def _ticket(
    topic: str,
    rules: Mapping[str, Rule],
    wording: Mapping[str, Any],
    rng: random.Random,
    *,
    reference: bool,
) -> tuple[str, str]:
    """A ticket and its desk. Changing the order of the draws changes every published score."""
    exception = rng.random() < _EXCEPTION_RATE

    def fillers(rule: Rule) -> Sequence[object]:
        kinds = rule.exceptional if exception else rule.usual
        return kinds if isinstance(kinds, range) else [w for kind in kinds for w in wording[kind]]

    problem = rng.choice(wording[topic]["problems"]).format(
        amount=rng.choice(fillers(rules["billing"])),
        city=rng.choice(fillers(rules["delivery"])),
        account=rng.choice(fillers(rules["login"])),
        product=rng.choice(fillers(rules["fault"])),
    )
    body = f"{problem} {rng.choice(wording['closings'])}".strip()
    if reference:
        body += f" Ref {rng.randrange(10**6):06}."
    desk = rules[topic].other_desk if exception else rules[topic].desk
    # Unless the turn ends with the question, a small model consoles the customer at length.
    return f"{body}\nTopic: {wording[topic]['topic']}\nWhich desk? One word.", desk


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"helpdesk": Helpdesk}
