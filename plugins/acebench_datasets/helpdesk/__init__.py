"""Generated support tickets, routed by house rules that the instructions do not state."""

import contextlib
import hashlib
import random
import tomllib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

import acebench
from acebench_datasets.helpdesk.bounces import MAX_TRIES, Routing
from acebench_datasets.helpdesk.drift import (
    CHANGING,
    PERIODS,
    STABLE,
    period_before,
    rules_by_period,
)
from acebench_datasets.helpdesk.rules import TOPICS, Rule, rules_for
from acebench_datasets.scorers.choices import a_class
from acebench_datasets.scorers.replies import final_statement, has_answered
from acebench_datasets.shared import packaged
from acebench_datasets.shared.splits import opaque, require_split

_SPLITS = ("train", "dev", "test", "shifted")
_EXCEPTION_RATE = 0.1
_DRIFT_EXCEPTIONS = 8  # with drift, every eighth ticket of a topic is one
_PLAIN_TICKETS = 500  # later ones quote a reference, or the wording would run out
_MAX_SIZE = 100_000
_ROUND = 2 * len(PERIODS)  # tickets that give each period a changing one and a stable one


@attrs.frozen
class Helpdesk:
    """Route generated support tickets by rules that the prompt does not state. No download.

    `seed` draws the tickets. `rules` draws other rules than the usual ones. With `drift`, the test
    split comes in three periods, and some rules change and then change back. With `interactive`, a
    wrong desk bounces the ticket, and the agent may try again.
    """

    size: int = attrs.field(
        default=48, validator=[attrs.validators.ge(1), attrs.validators.le(_MAX_SIZE)]
    )
    seed: int = 0
    rules: int | None = None
    drift: bool = attrs.field(default=False)
    interactive: bool = False

    version = 2
    typical_actions = MAX_TRIES

    @drift.validator
    def _fills_the_periods(self, _: object, drift: bool) -> None:
        if drift and self.size < _ROUND:
            raise acebench.UsageError(
                f"dataset.drift needs two tickets in each period. Use --set dataset.size={_ROUND} "
                "or more."
            )

    def load(self, split: str) -> list[acebench.Sample]:
        require_split(split, (*_SPLITS, "retest") if self.drift else _SPLITS)
        if self.drift and split in ("test", "retest"):
            return self._in_periods(split)
        wording = _wording(split)
        rules = rules_for(self.rules)
        instructions = self._instructions()
        rng = random.Random(f"helpdesk {self.seed} {split}")
        samples: dict[str, acebench.Sample] = {}
        while len(samples) < self.size:
            topic = TOPICS[len(samples) % len(TOPICS)]
            exception = rng.random() < _EXCEPTION_RATE
            reference = len(samples) >= _PLAIN_TICKETS
            text = _ticket(topic, rules, wording, rng, exception=exception, reference=reference)
            if _belongs(text, split):
                desk = rules[topic].desk_for(exception=exception)
                samples[text] = acebench.Sample(task=_task(text, instructions), label=desk)
        return list(samples.values())

    def score(self, sample: acebench.Sample, answer: str) -> float:
        """Right if the final answer picks the label's desk and no other."""
        desk = a_class(tuple(self._desks()))
        statement = final_statement(answer, desk, sample.task.instructions)
        return float(desk.offers(statement.sentence) == {sample.label})

    def score_unfinished(self, sample: acebench.Sample, answer: str) -> float:
        is_answered = has_answered(answer, a_class(tuple(self._desks())))
        return self.score(sample, answer) if is_answered else 0.0

    @property
    def open(self) -> Callable[[acebench.Sample], contextlib.nullcontext[Routing]] | None:
        """None keeps the dataset single-turn."""
        if not self.interactive:
            return None
        desks = tuple(self._desks())
        return lambda sample: contextlib.nullcontext(Routing(desks, sample.label))

    def constant_actions(self, samples: Sequence[acebench.Sample]) -> list[str]:
        """No fixed order of the desks scores more than the busiest first."""
        tickets = Counter(sample.label for sample in samples)
        return sorted(self._desks(), key=lambda desk: -tickets[desk])

    def ceiling(self) -> str | dict[str, str]:
        """The rules, a line a topic. With `drift`, they are by period."""
        rules = rules_for(self.rules)
        if not self.drift:
            return _written(rules)
        return {period: _written(current) for period, current in rules_by_period(rules).items()}

    def _in_periods(self, split: str) -> list[acebench.Sample]:
        """Half of the test tickets are of the changing topic. A retest matches each of the rest."""
        wording = _wording("test")
        rules = rules_by_period(rules_for(self.rules))
        instructions = self._instructions()
        rng = random.Random(f"helpdesk {self.seed} {split} drift")
        taken = {sample.task.input for sample in self.load("test")} if split == "retest" else set()
        samples = []
        for number in range(self.size):
            period = PERIODS[number % len(PERIODS)]
            is_changing = number % _ROUND < len(PERIODS)
            if is_changing and split == "retest":
                continue
            topic = CHANGING if is_changing else STABLE[period]
            # By count, so that chance exceptions do not decide whether a short run recovers.
            exception = (number // _ROUND + 1) % _DRIFT_EXCEPTIONS == 0
            reference = number >= _PLAIN_TICKETS
            while True:
                text = _ticket(
                    topic, rules[period], wording, rng, exception=exception, reference=reference
                )
                if text not in taken and _belongs(text, "test"):
                    break
            taken.add(text)
            desk = rules[period][topic].desk_for(exception=exception)
            was = rules[period_before(period)][topic].desk_for(exception=exception)
            hidden = {} if was == desk else {"was": was}
            task = _task(text, instructions)
            samples.append(acebench.Sample(task=task, label=desk, hidden=hidden, period=period))
        return sorted(samples, key=lambda sample: str(sample.period))

    def _instructions(self) -> str:
        instructions = packaged.read(__name__, "instructions.txt").format(*self._desks())
        if self.interactive:
            instructions += " " + packaged.read(__name__, "interactive.txt").format(tries=MAX_TRIES)
        return instructions

    def _desks(self) -> list[str]:
        """Sorted, so that their order says nothing of their topics."""
        return sorted(rule.desk for rule in rules_for(self.rules).values())


def _wording(split: str) -> dict[str, Any]:
    file = "shifted.toml" if split == "shifted" else "wording.toml"
    return tomllib.loads(packaged.read(__name__, file))


def _written(rules: Mapping[str, Rule]) -> str:
    line = packaged.read(__name__, "ceiling.txt")
    usual = _wording("test")
    shifted = _wording("shifted")
    return "\n".join(
        line.format(topic=usual[topic]["topic"], alias=shifted[topic]["topic"], rule=rule)
        for topic, rule in rules.items()
    )


def _belongs(text: str, split: str) -> bool:
    """A text's hash decides its split, so splits are disjoint across all seeds and sizes."""
    digest = hashlib.sha256(text.encode()).hexdigest()
    return split in ("shifted", _SPLITS[int(digest, 16) % 3])


def _task(text: str, instructions: str) -> acebench.Task:
    return acebench.Task(id=opaque(text), input=text, instructions=instructions)


def _ticket(
    topic: str,
    rules: Mapping[str, Rule],
    wording: Mapping[str, Any],
    rng: random.Random,
    *,
    exception: bool,
    reference: bool,
) -> str:
    """Changing the order of the draws changes every published score."""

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
    # Unless the turn ends with the question, a small model consoles the customer at length.
    return f"{body}\nTopic: {wording[topic]['topic']}\nWhich desk? One word."


@acebench.hookimpl
def acebench_datasets() -> dict[str, type]:
    return {"helpdesk": Helpdesk}
