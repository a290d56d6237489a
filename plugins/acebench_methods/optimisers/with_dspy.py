"""Runs DSPy's MIPROv2 on the harness's rollouts and model."""

import logging
import types
from collections.abc import Callable
from typing import Any

import attrs
import dspy
from dspy import lm15
from dspy.propose import dataset_summary_generator, grounded_proposer
from dspy.teleprompt import bootstrap, utils

import acebench
from acebench_methods.optimisers.escape import reraised, unswallowable

# DSPy has no switch for these, and redirecting stdout would affect every thread.
for _module in (bootstrap, dataset_summary_generator, grounded_proposer, utils):
    _module.print = lambda *args, **kwargs: None
bootstrap.tqdm = types.SimpleNamespace(tqdm=iter)
logging.getLogger("dspy").setLevel(logging.ERROR)


def optimise(
    start: acebench.Context, trainer: acebench.Trainer, model: acebench.Model, auto: str, seed: int
) -> acebench.Context:
    """The context that scored best on dev or, with no dev split, on a held-out part of train."""
    train = [_example(task, trainer.gold(task)) for task in trainer.train]
    dev = [_example(task, None) for task in trainer.dev]
    lm = dspy.BaseLM("acebench", engine=_Engine(model), cache=False, num_retries=0)
    optimiser = _Optimiser(
        metric=lambda example, prediction, trace: prediction.score,
        metric_threshold=1.0,
        prompt_model=lm,
        task_model=lm,
        max_labeled_demos=4 if "answer" in train[0] else 0,
        auto=auto,
        seed=seed % 2**32,  # all that optuna's sampler accepts
    )
    with reraised(), dspy.context(adapter=_Lenient(), trace=[], disable_history=True):
        best = optimiser.compile(
            _Agent(start, trainer),
            trainset=train,
            valset=dev or (train if len(train) == 1 else None),
            program_aware_proposer=False,  # it would describe this file, not the agent
        )
    context: acebench.Context = best.context()
    return context


class _Input(str):
    """A task's input that remembers the task, so that its id stays out of DSPy's prompts."""

    task: acebench.Task


def _example(task: acebench.Task, gold: acebench.Example | None) -> Any:
    text = _Input(task.input)
    text.task = task
    fields = {"answer": gold.answer} if gold else {}
    return dspy.Example(input=text, **fields).with_inputs("input")


class _Agent(dspy.Predict):  # type: ignore[misc]
    """The base agent as a one-step program, whose instruction and demos are the context."""

    def __init__(self, start: acebench.Context, trainer: acebench.Trainer) -> None:
        basic = "\n\n".join(filter(None, [trainer.train[0].instructions, start.text]))
        super().__init__(dspy.Signature("input -> answer", basic or None))
        self.demos = [dspy.Example(input=each.input, answer=each.answer) for each in start.examples]
        # The agent shows the task's instructions itself, so the first candidate must add nothing.
        self.text_for = {self.signature.instructions: start.text}
        # DSPy deep-copies programs. A function is copied by reference, and a trainer must be.
        self.trainer: Callable[[], acebench.Trainer] = lambda: trainer

    def context(self) -> acebench.Context:
        instruction = self.signature.instructions
        return acebench.Context(
            text=self.text_for.get(instruction, instruction),
            examples=[acebench.Example(input=str(d.input), answer=d.answer) for d in self.demos],
        )

    def attempt(self, inputs: list[_Input]) -> list[acebench.Episode]:
        with unswallowable():
            return self.trainer().rollout([each.task for each in inputs], self.context())

    def forward(self, input: _Input) -> Any:
        """One bootstrapping attempt. A demo keeps the agent's whole trace, reasoning and all."""
        [episode] = self.attempt([input])
        answer = episode.trace or episode.answer
        dspy.settings.trace.append((self, {"input": input}, {"answer": answer}))
        return dspy.Prediction(answer=answer, score=episode.score or 0.0)


class _Optimiser(dspy.MIPROv2):  # type: ignore[misc]
    """Scores a candidate by one batch of rollouts, which the harness runs concurrently."""

    def _optimize_prompt_parameters(
        self, program: Any, instructions: Any, demos: Any, evaluate: Any, *rest: Any
    ) -> Any:
        return super()._optimize_prompt_parameters(program, instructions, demos, _evaluate, *rest)


def _evaluate(program: _Agent, devset: list[Any], callback_metadata: Any) -> Any:
    episodes = program.attempt([example.input for example in devset])
    return dspy.Prediction(score=100 * sum(each.score or 0 for each in episodes) / len(episodes))


class _Lenient(dspy.ChatAdapter):  # type: ignore[misc]
    """Each of MIPROv2's prompts asks for one field, so a reply with no markers is that field."""

    def parse(self, signature: Any, completion: str) -> Any:
        [field] = signature.output_fields
        marker = f"[[ ## {field} ## ]]"
        return super().parse(signature, f"{marker}\n{completion.split(marker, 1)[-1]}")


@attrs.frozen
class _Engine:
    """The model handle as a DSPy engine."""

    model: acebench.Model

    def complete(self, request: Any) -> Any:
        with unswallowable():
            messages: list[acebench.Message] = [{"role": "system", "content": request.system}]
            for turn in request.messages:
                messages.append({"role": turn.role, "content": turn.text})
            text = self.model.ask(messages, role="proposer", temperature=request.config.temperature)
            return lm15.Response(
                id=None,
                model="acebench",
                message=lm15.Message.assistant(text),
                finish_reason="stop",
                usage=lm15.Usage(),
            )
