"""All that a plugin did in one world, and where it first differs from another."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import attrs

from acebench.canonical import converter, dumps
from acebench.conformance.world import World
from acebench.contracts import Context
from acebench.runlog.records import Answered, Record, Rollout, Saved, Text, Update, Where

_BEFORE, _AFTER = 30, 50  # characters shown around a difference


class Moment(NamedTuple):
    """`sample` is None for a `fit`, and for the state that a phase ends with."""

    phase: str
    sample: int | None
    stage: str
    what: str

    def __str__(self) -> str:
        sample = f"{self.phase} sample {self.sample}"
        if self.stage == "save":
            return f"the {self.what} after the {self.phase} phase"
        if self.what == "context":
            return f"the context for {sample}"
        if self.stage == "fit":
            return f"the {self.what} of fit()"
        return f"the {self.what} of {self.stage}() for {sample}"


@attrs.frozen(kw_only=True)
class Transcript:
    """`events` are in the order of the run, with the world's tag taken out. Scores are left out."""

    events: dict[Moment, str]
    records: tuple[Record, ...] = ()
    state: str = ""

    def only(self, wanted: Callable[[Moment], bool]) -> "Transcript":
        return Transcript(events={m: text for m, text in self.events.items() if wanted(m)})

    def until(self, phase: str, sample: int) -> "Transcript":
        """Up to the end of this sample's step."""

        def earlier(moment: Moment) -> bool:
            if moment.phase != phase:
                return moment.phase == "train"
            return moment.sample is not None and moment.sample <= sample

        return self.only(earlier)

    def prediction(self, phase: str, sample: int) -> "Transcript":
        return self.only(lambda m: m[:2] == (phase, sample) and m.stage in ("recall", "solve"))

    def contexts(self, phase: str) -> "Transcript":
        return self.only(lambda moment: (moment.phase, moment.what) == (phase, "context"))

    def difference(self, other: "Transcript") -> str | None:
        """The first difference in words, with both sides."""
        moments = {**self.events, **other.events}
        changed = [each for each in moments if self.events.get(each) != other.events.get(each)]
        if not changed:
            return None
        # A step's state is only a digest here, so what it led to says more.
        moment = next((m for m in changed if m.what != "result"), changed[0])
        sides = [each.events.get(moment, "") for each in (self, other)]
        pairs = enumerate(itertools.zip_longest(*sides))
        start = next((at for at, (one, two) in pairs if one != two), 0)
        shown = [f"\n    {_excerpt(side, start)}" for side in sides]
        return f"{moment}." if moment.what == "result" else f"{moment}:{''.join(shown)}"


def transcribe(world: World, log: Iterable[Record | Saved]) -> Transcript:
    numbers = {item.id: item.number for items in world.splits.values() for item in items}
    texts: dict[str, str] = {}
    events: defaultdict[Moment, list[str]] = defaultdict(list)
    records, state = [], ""

    def note(where: Where | Update, stage: str, what: str, text: str) -> None:
        number = None if stage == "fit" else numbers.get(where.task)
        events[Moment(where.phase, number, stage, what)].append(text)

    for record in log:
        if isinstance(record, Saved):
            phase, state = "train" if record.context is None else "test", record.state
            events[Moment(phase, None, "save", "state")].append(state)
            events[Moment(phase, None, "save", "files")].append(dumps(record.files))
            continue
        records.append(record)
        if isinstance(record, Text):
            texts[record.digest] = record.body
        elif isinstance(record, Answered):
            where = record.call.where
            note(where, where.stage, "requests", _request(json.loads(texts[record.call.request])))
        elif isinstance(record, Rollout):
            where, context = record.where, converter.loads(texts[record.context], Context)
            what = "context" if where.stage == "solve" else "rollouts"
            note(where, where.stage, what, str(context))
            if where.stage == "solve":
                note(where, "solve", "answer", f"{record.answer}\n{record.trace}")
        elif isinstance(record, Update):
            note(record, "update" if record.task else "fit", "result", record.state)
    # Sorted, since a method's threads may make their calls in any order.
    joined = {m: "\n".join(sorted(all_of)).replace(world.tag, "") for m, all_of in events.items()}
    return Transcript(events=_context_first(joined), records=tuple(records), state=state)


def _context_first(events: dict[Moment, str]) -> dict[Moment, str]:
    """A rollout is logged after its requests, but its context came before them."""
    ordered = {}
    for moment, text in events.items():
        context = moment._replace(what="context")
        if context in events:
            ordered[context] = events[context]
        ordered[moment] = text
    return ordered


def _request(fields: dict[str, Any]) -> str:
    turns = [f"{each['role']}: {each['content']}" for each in fields.pop("messages")]
    return "\n".join([*turns, *fields.pop("texts"), dumps(fields)])


def _excerpt(text: str, at: int) -> str:
    start, end = max(0, at - _BEFORE), at + _AFTER
    return f"{'...' * (start > 0)}{text[start:end]!r}{'...' * (end < len(text))}"
