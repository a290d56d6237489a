"""The life of one cell. It reads beside "The step and the settings" in `specs/protocol.md`."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import attrs

from acebench.canonical import digest
from acebench.contracts import Context, Sample
from acebench.errors import Failure, Halt, LeftOpen
from acebench.models.handle import Handle
from acebench.protocol.learner import Learner, by_safe_path
from acebench.protocol.noise import wrong_labels
from acebench.protocol.probes import Prober
from acebench.protocol.rollout import Harness, unattempted
from acebench.protocol.stream import Batch, Placed, Position, Stream
from acebench.protocol.trainer import ExtraRollouts, Trainer
from acebench.protocol.voting import vote
from acebench.protocol.window import Window, overflowed_size
from acebench.runlog.config import BASELINE, Cell, Probe, Source
from acebench.runlog.journal import Journal
from acebench.runlog.records import Prediction, Rollout, Saved, Stage, StepKey, Update
from acebench.runlog.shown import Shown

T = TypeVar("T")

ANSWER_CHARS = 200  # keeps steps.jsonl small; the rollout has the whole answer


@attrs.frozen(kw_only=True)
class Recalled:
    """A sample with the context for it, or with the kind of failure that left it without one."""

    at: Position
    sample: Sample
    context: Context
    error: str | None
    model: Handle

    def too_long(self, rollout: Rollout) -> list[int]:
        """About how many tokens each prompt had that the method made too long for the model."""
        solving = overflowed_size(self.sample.task, self.context, rollout)
        return [*self.model.too_long, *filter(None, [solving])]


class CellLoop:
    """Always runs from the start. What the journal already holds is replayed, not paid for."""

    def __init__(self, harness: Harness, cell: Cell, learner: Learner, journal: Journal) -> None:
        self.harness, self.cell, self.learner, self.journal = harness, cell, learner, journal
        self.prober = Prober(cell.probe or Probe(), cell.seed or 0)
        self.sources = list(cell.warm_start.learned_from if cell.warm_start else ())
        self.window = Window(harness.meter.context_window)
        self.stream = Stream(cell, harness.splits)
        self.wrong_labels = functools.cache(functools.partial(wrong_labels, cell, harness.splits))
        self.last_context = Context()  # of the scored split

    def run(self, first: str) -> None:
        """From the `first` state: learn from train, be scored, and be retested."""
        self.journal.keep(first)
        if self.harness.judge and not self.journal.has_steps:
            self.harness.judge.try_model(self.journal)
        if self.cell.trains:
            self.train()
            self.save(None)
        self.play(self.stream.scored())
        if self.cell.adapts:
            self.note_learned_from("test")
        self.save(self.last_context)
        self.play(self.stream.closing())
        if self.cell.method == BASELINE:
            self.harness.judge_constant(self.journal, "test")
            self.harness.judge_constant(self.journal, "transfer")

    def train(self) -> None:
        for epoch in range(self.cell.epochs):
            if self.learner.traits.fits:
                self.fit(epoch)
            else:
                self.play(self.stream.train(epoch))
                self.note_learned_from("train")

    def play(self, batches: Iterable[Batch]) -> None:
        predicted: deque[tuple[Recalled, Rollout]] = deque()
        for batch in batches:
            if batch.action == "predict":
                predicted += self.recall_each(batch.steps, lambda r: (r, self.predict(r)))
            elif batch.action == "update":
                self.update_each([predicted.popleft() for _ in batch.steps])
            else:
                self.score_frozen(batch.steps)

    def update_each(self, predicted: Sequence[tuple[Recalled, Rollout]]) -> None:
        overflows = []
        for recalled, rollout in predicted:
            too_long = recalled.too_long(rollout)
            self.window.learn(*too_long)
            error = self.update(recalled, rollout)
            # An input that is too long by itself overflows in every cell.
            is_the_input = rollout.error == "overflow" and not (too_long or recalled.error)
            overflows.append("overflow" in (rollout.error, error) and not is_the_input)
        self.window.count(overflowed=all(overflows))

    def score_frozen(self, steps: Sequence[Placed]) -> None:
        """Score each sample once, with no updates (FREEZE-1).

        Samples go one by one until a prompt fits, to learn the model's window. Among the rest, one
        that is left open holds up no other. What a retest shows of the window is forgotten.
        """
        left_open, before = list[LeftOpen](), self.window
        self.window = before.copy()

        def predict(recalled: Recalled) -> list[int]:
            too_long = recalled.too_long(rollout := self.predict(recalled))
            self.window.count(overflowed=bool(too_long) and rollout.error == "overflow")
            return too_long

        def predict_or_leave_open(recalled: Recalled) -> None:
            try:
                predict(recalled)
            except Halt as halt:
                if not isinstance(halt.error, LeftOpen):
                    raise
                left_open.append(halt.error)

        self.learner.freeze()
        rest = iter(steps)
        # A stateful method's recalls must all be free to come in another order.
        if self.cell.method != BASELINE and not self.learner.traits.stateful:
            for step in rest:
                if not (too_long := predict(self.recall(*step))):
                    break
                self.window.learn(*too_long)
        self.recall_each(list(rest), predict_or_leave_open)
        self.learner.unfreeze()
        if steps[0][0].phase == "retest":
            self.window = before
        if left_open:
            raise Halt(LeftOpen.of_all(left_open))

    def recall_each(self, steps: Sequence[Placed], then: Callable[[Recalled], T]) -> list[T]:
        """Side by side, except that a stateful method gets one call at a time."""
        pool = self.harness.pool
        if self.learner.traits.stateful:
            return pool.map(then, pool.in_turn(lambda step: self.recall(*step), steps))
        return pool.map(lambda step: then(self.recall(*step)), steps)

    def recall(self, at: Position, sample: Sample) -> Recalled:
        """The method is given the task, never the sample (LABEL-1)."""
        if not self.journal.is_finished(at.key("solve")):
            self.window.require_room(self.cell.title)
        context, error = Context(), None
        with self.model_for(at.key("recall")) as model:
            try:
                context = self.learner.recall(sample.task, model)
            except Failure as failure:
                error = failure.kind
        if at.phase == "test" and at.index == len(self.harness.samples("test")) - 1:
            self.last_context = context
        return Recalled(at=at, sample=sample, context=context, error=error, model=model)

    def predict(self, recalled: Recalled) -> Rollout:
        """Solve, score and log. A sample whose recall failed still counts (SCORE-1)."""
        at, sample, context = recalled.at, recalled.sample, self.prober.cover(recalled.context)
        key, shown = at.key("solve"), Shown(context)
        if recalled.error is not None:
            rollout = unattempted(key, recalled.error)
        elif self.cell.is_vote:
            rollout = vote(self.harness, self.journal, self.cell, key, sample)
        else:
            with self.learner.tools(sample.task) as tools:
                shown = Shown(context, tuple(tools.specs))
                rollout = self.harness.rollout(self.journal, key, sample, context, tools=tools)
        prediction = Prediction(
            **attrs.asdict(at),
            context=rollout.context,
            context_chars=shown.chars,
            answer=rollout.answer[:ANSWER_CHARS],
            score=rollout.score or 0.0,
            error=rollout.error,
            unusable=recalled.model.unusable,
            requests=recalled.model.requests,
            seconds=recalled.model.seconds if self.cell.learns else 0.0,
        )
        self.journal.step(prediction)
        return rollout

    def update(self, recalled: Recalled, rollout: Rollout) -> str | None:
        """Learn from a logged prediction (ORDER-1), as the feedback level shows it (LABEL-2)."""

        def call(extra: ExtraRollouts) -> None:
            episode = extra.episode(recalled.sample, recalled.context, rollout)
            self.learner.update(episode, extra.model)

        return self.learn(recalled.at, "update", call)

    def fit(self, epoch: int) -> None:
        train, dev = self.stream.order("train", epoch), self.stream.order("dev", epoch)

        def call(extra: ExtraRollouts) -> None:
            self.learner.fit(Trainer(extra, train, dev), extra.model)

        self.learn(Position("train", epoch), "fit", call)
        self.note_learned_from("train", "dev")

    def learn(
        self, at: Position, stage: Stage, call: Callable[[ExtraRollouts], None]
    ) -> str | None:
        """Make one `update` or `fit`, and log it. A failed model call skips it, and is returned."""
        error = None
        with self.model_for(at.key(stage)) as model:
            extra = ExtraRollouts(
                harness=self.harness,
                tools=self.learner.tools,
                wrong_labels=self.wrong_labels(at.phase),
                journal=self.journal,
                prober=self.prober,
                key=at.key(stage),
                level=self.cell.feedback or "none",
                model=model,
            )
            try:
                call(extra)
            except Failure as failure:
                error = failure.kind
        is_last = stage == "fit" or at.index == len(self.harness.samples(at.phase)) - 1
        state, changed = self.learner.checkpoint(whole=is_last)
        update = Update(
            **attrs.asdict(at),
            state=state,
            changed=changed,
            error=error,
            unusable=model.unusable,
            requests=model.requests,
            seconds=model.seconds,
        )
        self.journal.step(update)
        self.window.learn(*model.too_long)
        return error

    def save(self, context: Context | None) -> None:
        snapshot, files = self.learner.save()
        saved = Saved(
            state=snapshot.text,
            types=snapshot.types,
            learned_from=tuple(self.sources),
            files=by_safe_path(files),
            context=None if context is None else str(context),
        )
        self.journal.write(saved)

    def model_for(self, key: StepKey) -> Handle:
        """The method's `model`, which dies with the call that it is made for (COST-1)."""
        return Handle(
            self.harness.meter,
            self.journal,
            key,
            role="method",
            route=self.prober.route,
            context_window=self.window.tokens,
        )

    def note_learned_from(self, *uses: str) -> None:
        for split in (self.harness.splits[use] for use in uses if use in self.harness.splits):
            source = Source(
                **self.harness.provenance,
                split=split.name,
                feedback=self.cell.feedback or "none",
                inputs=tuple(digest(sample.task.input) for sample in split.samples),
            )
            if source not in self.sources:
                self.sources.append(source)
