"""The records that cross between the harness and plugins, and what each plugin provides."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NotRequired, Protocol, TypedDict, TypeVar

import attrs

Feedback = Literal["none", "verdict", "label"]
Setting = Literal["online", "offline"]
State = TypeVar("State")

_TEXT = attrs.validators.instance_of(str)  # anything else would read back from the log as text


class Message(TypedDict):
    """One chat turn, in OpenAI's shape. Only `model.chat` sends more than `role` and `content`."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    name: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


@attrs.frozen(kw_only=True)
class ToolCall:
    """The model's request to run a tool. `arguments` is JSON text, unchecked, as it was written."""

    id: str
    name: str
    arguments: str


@attrs.frozen(kw_only=True)
class Completion:
    """A reply to `model.chat`: text, tool calls, or both."""

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()

    @property
    def message(self) -> Message:
        """The assistant's turn, to append to the conversation before the tools' results."""
        message = Message(role="assistant", content=self.text)
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in self.tool_calls
            ]
        return message


@attrs.frozen(kw_only=True)
class Task:
    """What an agent or a method may know before answering. The id is opaque."""

    id: str
    input: str
    instructions: str = ""


def _as_stored(hidden: Mapping[str, Any]) -> Mapping[str, Any]:
    """As it reads back from a run folder, so that a scorer sees the same there."""
    return dict(json.loads(json.dumps(dict(hidden)))) if hidden else {}


@attrs.frozen(kw_only=True)
class Sample:
    """A task and its gold answer. Limits and intervals keep the samples of a `group` together.

    `hidden` holds JSON values for the scorer alone, such as `{"aliases": ["NYC"]}`. No agent or
    method is given them, but a `worked_solution` is the explanation under `label` feedback.
    """

    task: Task
    label: str
    group: str | None = None
    hidden: Mapping[str, Any] = attrs.field(factory=dict, converter=_as_stored, hash=False)


@attrs.frozen(kw_only=True)
class Example:
    """An input with an answer, which agents show as a pair of chat turns."""

    input: str
    answer: str


def _examples(examples: Sequence[Example]) -> tuple[Example, ...]:
    return tuple(examples)


@attrs.frozen(kw_only=True)
class Context:
    """All that a method contributes to an attempt."""

    text: str = ""
    examples: tuple[Example, ...] = attrs.field(default=(), converter=_examples)

    def __str__(self) -> str:
        shown = [f"Input: {each.input}\nAnswer: {each.answer}" for each in self.examples]
        return "\n\n".join(filter(None, [self.text, *shown]))


@attrs.frozen(kw_only=True)
class Attempt:
    """An agent's answer, and how it got there: its replies and observations, not its context."""

    answer: str = attrs.field(validator=_TEXT)
    trace: str = attrs.field(default="", validator=_TEXT)


@attrs.frozen(kw_only=True)
class Observation:
    """An environment's response to an action. `done` means stopped, not solved."""

    text: str
    done: bool = False


@attrs.frozen(kw_only=True)
class Score:
    """A grade in [0, 1]. The explanation counts as part of the label."""

    value: float = attrs.field(
        converter=float, validator=[attrs.validators.ge(0), attrs.validators.le(1)]
    )
    explanation: str = attrs.field(default="", validator=_TEXT)


class Retries(Protocol):
    """The type of `episode.retries`."""

    def __call__(
        self, context: str | Context, n: int, *, temperature: float | None = None
    ) -> list["Episode"]: ...


def _retry_in_turn(
    retry: Callable[[str | Context], "Episode"],
    context: str | Context,
    n: int,
    *,
    temperature: float | None = None,
) -> list["Episode"]:
    """For an episode that is built with `retry` alone, which takes no temperature."""
    return [retry(context) for _ in range(n)]


@attrs.frozen(kw_only=True)
class Episode:
    """One attempt, as a method may see it. What the feedback level withholds is None.

    `error` is the kind of failure, if the attempt gave no answer. `retry(context)` runs the base
    agent on the same task again: billed, capped, and never counted in the result.
    `retries(context, n, temperature=0.8)` gives `n` such attempts, each sampled by itself.
    """

    task: Task
    context: Context
    answer: str
    trace: str
    error: str | None = None
    score: float | None = None
    label: str | None = None
    explanation: str | None = None
    retry: Callable[["str | Context"], "Episode"] = attrs.field(eq=False, repr=False)
    retries: Retries = attrs.field(eq=False, repr=False)

    @retries.default
    def _retries_by_retry(self) -> Retries:
        return functools.partial(_retry_in_turn, self.retry)

    def __str__(self) -> str:
        parts = {
            "Instructions": self.task.instructions,
            "Input": self.task.input,
            "Attempt": self.trace if self.trace.strip() != self.answer else None,
            "Answer given": self.answer or "(none)",
            "Failure": self.error,
            "Score, from 0 to 1": None if self.score is None else f"{self.score:g}",
            "Correct answer": self.label,
            "Grader's report": self.explanation,
        }
        return "\n\n".join(f"{name}:\n{text}" for name, text in parts.items() if text)


class Model(Protocol):
    """The experiment's one model, metered. It dies when the call it was passed to returns.

    `role` is an accounting tag. A call that cannot succeed raises `acebench.Failure`.
    """

    @property
    def can_embed(self) -> bool:
        """Whether the experiment has an embedder."""

    def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        role: str = ...,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        """The reply's text, without any thinking."""

    def ask_json(
        self,
        prompt: str | Sequence[Message],
        schema: Mapping[str, Any],
        *,
        role: str = ...,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Any:
        """A value that fits the JSON Schema. List items that do not fit are left out."""

    def chat(
        self,
        messages: str | Sequence[Message],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        tool_choice: str | Mapping[str, Any] | None = None,
        role: str = ...,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Completion:
        """The reply's text and tool calls. `tools` and `tool_choice` are in OpenAI's shapes.

        To go on after a tool call:

            reply = model.chat(messages, tools=tools)
            messages.append(reply.message)
            for call in reply.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": run(call)})
        """

    def embed(self, texts: Sequence[str], *, role: str = ...) -> list[list[float]]:
        """One vector a text, from the experiment's embedder."""

    def reject(self) -> None:
        """Count a reply as unusable. `ask_json` and empty replies are counted already."""


class Trainer(Protocol):
    """What `fit` may use. It cannot reach the split that is being scored."""

    @property
    def train(self) -> Sequence[Task]:
        """The train tasks, in the protocol's order."""

    @property
    def dev(self) -> Sequence[Task]:
        """The dev tasks: empty if there is no such split, or if it is being scored."""

    def gold(self, task: Task) -> Example | None:
        """The task with its gold answer, or None below `label` feedback."""

    def rollout(
        self,
        tasks: Sequence[Task],
        context: str | Context | Sequence[str | Context],
        *,
        temperature: float | None = None,
    ) -> list[Episode]:
        """Run the base agent on these tasks, concurrently. Call it from one thread.

        `context` is one for all, or a list with one for each task. `temperature` is the agent's.
        """


class Method(Protocol[State]):
    """Turns experience into context. Its constructor's arguments are its options.

    The state may hold JSON values, sets, dates, numpy arrays, dataclasses, and attrs or pydantic
    records. Optional members, with their defaults:

        settings = ("online", "offline")   where it can run
        needs = "none"                     the least feedback that it can use
        needs_embedder = False             if True, a run without one is refused at once
        learns = True                      if False, `update` is never called
        stateful = False                   if True, it keeps its own memory, and its state is None
        ablations = {}                     part -> the options that switch that part off
        fit(state, trainer, model)         replaces `update` on the train split
        files(state)                       file name -> text, saved beside the state
        mock_reply(messages, role)         a mock reply in the method's own format, or None
    """

    def start(self) -> State: ...

    def recall(self, state: State, task: Task, model: Model) -> str | Context:
        """The context for this task. It must not change the state."""

    def update(self, state: State, episode: Episode, model: Model) -> State:
        """The next state. It may change `state` in place, but only after its last model call."""


class Agent(Protocol):
    """Solves one task, and remembers nothing afterwards.

    An agent that sets `interactive = True` is given a fourth argument: the environment's `step`.
    Any other agent may bring a tool of its own, as `workspace()`: a context manager that gives a
    `Workspace`. One is opened for each attempt, and its `step` is then the fourth argument.
    """

    def solve(self, task: Task, context: Context, model: Model) -> str | Attempt: ...


class Workspace(Protocol):
    """An agent's own tool, such as an interpreter. `verify` replays its steps from the log."""

    def step(self, action: str) -> Observation:
        """Act. Raise `Failure("environment", ...)` if the attempt cannot go on."""


class Environment(Protocol):
    """The world of one interactive attempt. The agent is given `step` alone."""

    def step(self, action: str) -> Observation:
        """Act. Raise `Failure("environment", ...)` if the attempt cannot go on."""

    def score(self, answer: str) -> float | Score: ...


class Dataset(Protocol):
    """Loads samples and grades answers, from any thread.

    An interactive dataset has `open(sample)`, a context manager that gives an `Environment`, in
    place of `score`. Other optional members, with their defaults:

        agent = "direct"                    the default base agent
        sealed = False                      if True, retries are not graded
        metrics = {}                        name -> "samples" or "groups": the share fully right
        caveats(split, setting, feedback)   sentences to show beside such results
        split_files(split)                  the files that hold its labels, which no method may open
        how_read(split)                     sentences on how it was read, shown before any call
        chosen_options()                    option -> the value it chose, to record in the run
        use_scorer(scorer)                  is given the scorer that its option `scorer` names
        score_unfinished(sample, answer)    replaces `score` where the token limit cut the answer
        close()                             called when the run ends
    """

    def load(self, split: str) -> Sequence[Sample]:
        """Raise `MissingSplit` if there is none, and `UsageError` for bad input."""

    def score(self, sample: Sample, answer: str) -> float | Score: ...


class Scorer(Protocol):
    """Grades the answers to a data file, from any thread: `--set dataset.scorer=NAME`.

    It takes no options. Optional members, with their defaults:

        instructions = ""     asks for the answer's format, unless dataset.instructions is set
        examples = []         (label or sample, answer, score), which `acebench check` tries
        score_unfinished      as a dataset's
    """

    def score(self, sample: Sample, answer: str) -> float | Score: ...
