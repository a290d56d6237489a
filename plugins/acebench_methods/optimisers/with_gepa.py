"""Runs the gepa library on the harness's rollouts and model."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import gepa
from gepa.strategies.instruction_proposal import InstructionProposalSignature
from gepa.utils import ScoreThresholdStopper

import acebench
from acebench_methods.optimisers.escape import reraised, unswallowable

_PART = "context"
_FAILURES_IN_A_ROW = 3


def optimise(
    text: str, trainer: acebench.Trainer, model: acebench.Model, budget: int, seed: int
) -> str:
    """The text that scored best on dev, or on train if there is no dev split."""
    adapter = _Adapter(trainer, model)
    with reraised():
        result = gepa.optimize(
            {_PART: text},
            list(trainer.train),
            list(trainer.dev) or None,
            adapter=adapter,
            logger=adapter,
            reflection_minibatch_size=min(3, len(trainer.train)),
            max_metric_calls=budget,
            stop_callbacks=[
                ScoreThresholdStopper(1.0),
                lambda _: len(adapter.failures) >= _FAILURES_IN_A_ROW,
            ],
            track_best_outputs=False,
            seed=seed,
        )
    best: str = result.best_candidate[_PART]
    if adapter.failures and best == text:
        raise adapter.failures[-1]
    return best


@attrs.define
class _Adapter:
    """gepa's adapter and logger. `failures` are those since the last usable proposal."""

    trainer: acebench.Trainer
    model: acebench.Model
    failures: list[acebench.Failure] = attrs.Factory(list)

    def evaluate(
        self, batch: list[acebench.Task], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        episodes = self.trainer.rollout(batch, candidate[_PART])
        return gepa.EvaluationBatch(
            outputs=[episode.answer for episode in episodes],
            scores=[episode.score or 0.0 for episode in episodes],
            trajectories=episodes if capture_traces else None,
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, str]]]:
        return {_PART: [{"Episode": str(episode)} for episode in eval_batch.trajectories]}

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, str]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        """gepa's own proposal step, less its habit of paying twice for a call that failed."""
        fields = {
            "current_instruction_doc": candidate[_PART],
            "dataset_with_feedback": reflective_dataset[_PART],
        }
        with unswallowable():
            try:
                text = InstructionProposalSignature.run(self._ask, fields)["new_instruction"]
                if not text:
                    raise acebench.Failure("unusable", "the proposed text is empty")
            except acebench.Failure as failure:
                if failure.kind in ("overflow", "unusable"):  # the harness counts the others
                    self.model.reject()
                self.failures.append(failure)
                return {}
        self.failures.clear()
        return {_PART: text}

    def log(self, message: str) -> None:
        pass

    def _ask(self, prompt: str) -> str:
        # At temperature 0, a rejected proposal would come back each time its minibatch did.
        reply = self.model.chat(prompt, role="reflector", temperature=1.0)
        if reply.cut_off:
            raise acebench.Failure("unusable", "the token limit cut the proposal off")
        return reply.text
