"""The records that cross between the harness and plugins, and what each plugin provides.

A saved state names its records by module, as in `acebench.contracts:Example`, so they stay here.
A method may put a record's `repr` in a prompt, so a field that is added later stays out of it.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NotRequired, Protocol, TypedDict, TypeVar

import attrs

Feedback = Literal["none", "verdict", "label"]
Setting = Literal["online", "offline"]
Actions = Literal["python", "text"]
State = TypeVar("State")

_TEXT = attrs.validators.instance_of(str)  # anything else would read back from the log as text


class Message(TypedDict):
    """One chat turn, as a dictionary in OpenAI's shape: `{"role": "user", "content": "Hello"}`.

    Only `model.chat` sends `name`, `tool_calls` and `tool_call_id`.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    name: NotRequired[str]
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


@attrs.frozen(kw_only=True)
class ToolCall:
    """The model's request to run a tool, in a reply to `model.chat`."""

    id: str = ""
    """Send it back as the `tool_call_id` of the message that holds the tool's result."""
    name: str
    """The tool's name."""
    arguments: str
    """JSON text, as the model wrote it. It may not be valid."""

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"


@attrs.frozen(kw_only=True)
class ToolUse:
    """A file that the agent opened, or a tool of the method's that it ran, during an attempt."""

    name: str
    """The tool's name. It is `"read_file"` for a file."""
    arguments: Mapping[str, Any] = attrs.field(hash=False)
    """By name. They fit the tool's parameters."""
    result: str
    """What the agent was told."""


@attrs.frozen(kw_only=True)
class Completion:
    """A reply to `model.chat`: text, tool calls, or both."""

    text: str = ""
    """The reply's text. It may be empty if the model called a tool."""
    tool_calls: tuple[ToolCall, ...] = ()
    """The tools that the model wants to run. It is for you to run them."""
    cut_off: bool = False
    """Whether the token limit ended the reply."""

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
    """A question without its answer: all that an agent or a method may know before answering."""

    id: str
    """Unique in its split, and the same on every load. It must not come from the label or row."""
    input: str
    """The question."""
    instructions: str = ""
    """What the dataset says about such questions, such as the format of the answer."""


def _as_stored(hidden: Mapping[str, Any]) -> Mapping[str, Any]:
    """As it reads back from a run folder, so that a scorer sees the same there."""
    return dict(json.loads(json.dumps(dict(hidden)))) if hidden else {}


@attrs.frozen(kw_only=True)
class Sample:
    """A task with its correct answer. Datasets and scorers see it; agents and methods never do."""

    task: Task
    """The question."""
    label: str
    """The correct answer, written so that it would score 1."""
    group: str | None = None
    """Shared by related samples, which `--limit` and confidence intervals treat as one unit."""
    hidden: Mapping[str, Any] = attrs.field(factory=dict, converter=_as_stored, hash=False)
    """JSON values for the scorer alone, such as `{"aliases": ["NYC"]}`.

    Two keys mean more. With `label` feedback, `worked_solution` is the episode's `explanation` if
    the score has none. `was` is the label that the sample would have had before its rule changed.
    """
    period: str | None = attrs.field(default=None, converter=attrs.converters.optional(str))
    """Its part of a stream that changes. Give every sample of a split one, or none.

    Numbered periods come in ascending order, and named ones as they first appear.
    """


@attrs.frozen(kw_only=True)
class Transition:
    """One step of a trajectory: an action in an environment, and what came of it."""

    action: str | ToolCall
    """What the environment's `step` was given."""
    observation: str
    """The text that it returned."""


def _transitions(trajectory: Sequence[Transition]) -> tuple[Transition, ...]:
    return tuple(trajectory)


@attrs.frozen(kw_only=True)
class Example:
    """An input with an answer, which agents show as a pair of chat turns."""

    input: str
    """Shown as the user's turn."""
    answer: str
    """Shown as the assistant's turn."""
    trajectory: tuple[Transition, ...] = attrs.field(default=(), converter=_transitions, repr=False)
    """The steps that solved it, such as an `episode.trajectory`. They stand in for the answer."""


def _as_text(example: Example) -> str:
    steps = [f"Action: {s.action}\nObservation: {s.observation}" for s in example.trajectory]
    return "\n".join([f"Input: {example.input}", *(steps or [f"Answer: {example.answer}"])])


def _examples(examples: Sequence[Example]) -> tuple[Example, ...]:
    return tuple(examples)


def _files(files: Mapping[str, str]) -> Mapping[str, str]:
    return dict(files)


@attrs.frozen(kw_only=True)
class Context:
    """What a method gives the agent. `str(context)` is its text and examples, as one text."""

    text: str = ""
    """Advice, such as a playbook. A `recall` that has only this may return a plain string."""
    examples: tuple[Example, ...] = attrs.field(default=(), converter=_examples)
    """Solved examples, shown before the task. Any sequence may be passed."""
    files: Mapping[str, str] = attrs.field(factory=dict, converter=_files, hash=False, repr=False)
    """Texts by relative path, such as `skills/refunds/SKILL.md`. The agent opens those it wants."""

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.text, *map(_as_text, self.examples)]))


@attrs.frozen(kw_only=True)
class Attempt:
    """What an agent returns: its answer, and how it got there."""

    answer: str = attrs.field(validator=_TEXT)
    """The text that is scored."""
    trace: str = attrs.field(default="", validator=_TEXT)
    """The agent's replies and observations, for the method to learn from. Leave the context out."""


@attrs.frozen(kw_only=True)
class Observation:
    """What an environment or a workspace returns for an action."""

    text: str
    """The action's output or error, for the agent to read."""
    done: bool = False
    """Whether the attempt is over. It does not say that the task was solved."""


@attrs.frozen(kw_only=True)
class Score:
    """A score with an explanation. A scorer that has no explanation may return a plain number."""

    value: float = attrs.field(
        converter=float, validator=[attrs.validators.ge(0), attrs.validators.le(1)]
    )
    """From 0 (wrong) to 1 (right)."""
    explanation: str = attrs.field(default="", validator=_TEXT)
    """Why, such as a test report. A method sees it only with `label` feedback."""


class Retries(Protocol):
    """The type of `episode.retries`."""

    def __call__(
        self, context: str | Context, n: int, *, temperature: float | None = None
    ) -> list["Episode"]: ...


@attrs.frozen(kw_only=True)
class Episode:
    """One attempt at a task, for a method to learn from. `str(episode)` is ready for a prompt.

    What the feedback level withholds is None, so allow for that or set the method's `needs`.

    ```python
    def update(self, state, episode, model):
        if episode.score == 1:  # it is None without feedback
            return state
        lesson = model.ask(f"State one reusable lesson. {episode}", role="reflector")
        again = episode.retry(lesson)
        return state if again.score == 0 else [*state, lesson]
    ```
    """

    task: Task
    """The task that was attempted."""
    context: Context
    """The context that the method gave for it."""
    answer: str
    """The agent's answer. It is empty if the agent failed."""
    trace: str
    """The agent's replies and observations."""
    error: str | None = None
    """If the attempt failed, the `kind` of its `Failure`, such as `"overflow"`."""
    score: float | None = None
    """From 0 to 1. Given with `verdict` or `label` feedback."""
    label: str | None = None
    """The correct answer. Given only with `label` feedback."""
    explanation: str | None = None
    """The scorer's report or a worked solution, or empty. Given only with `label` feedback."""
    trajectory: tuple[Transition, ...] = attrs.field(default=(), repr=False)
    """The agent's steps in the task's environment. It is empty if the task has none."""
    tool_calls: tuple[ToolUse, ...] = attrs.field(default=(), repr=False)
    """The files that the agent opened and the method's tools that it ran. Errors are left out."""
    retry: Callable[["str | Context"], "Episode"] = attrs.field(eq=False, repr=False)
    """`retry(context)` runs the agent on the same task again, and returns the new episode.

    A retry counts towards the method's cost, and never towards its score. An episode allows 20.
    """
    retries: Retries = attrs.field(eq=False, repr=False)
    """`retries(context, n, temperature=0.8)` makes `n` retries at once, each sampled separately."""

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
    """The run's language model, as it is passed to methods and agents. Every call is logged.

    Use it only inside the call that it was passed to, and do not keep it. A request that cannot
    succeed, such as a prompt that is too long, raises `Failure`.

    - `prompt` is a string, or a list of `Message`s.
    - `role` names the call in the cost tables, such as `"reflector"`. It is not a chat role.
    - `temperature` and `max_tokens` default to the run's.

    ```python
    def update(self, state, episode, model):
        critique = model.ask(f"What went wrong? {episode}", role="reflector")
        schema = {"type": "array", "items": {"type": "string"}}
        return state + model.ask_json(f"List the lessons. {critique}", schema, role="curator")
    ```
    """

    @property
    def can_embed(self) -> bool:
        """Whether the run has an embedding model (`--embedder`), which `embed` needs."""

    @property
    def context_window(self) -> int | None:
        """How many tokens a prompt must stay under, at four bytes a token, or None if unknown.

        It is `model.context_window`, and falls when one of this cell's prompts overflows.
        """

    def ask(
        self,
        prompt: str | Sequence[Message],
        *,
        role: str = ...,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> str:
        """Return the reply's text, without a reasoning model's thinking."""

    def ask_json(
        self,
        prompt: str | Sequence[Message],
        schema: Mapping[str, Any],
        *,
        role: str = ...,
        temperature: float | None = None,
        max_tokens: int | None = None,
    ) -> Any:
        """Return the reply as a value that fits the JSON Schema, or raise `Failure`.

        List items that do not fit are left out. A required key that has a `default` takes it if the
        reply has no usable value. The model is not told of that default.
        """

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
        """Return the reply's text and tool calls. `tools` and `tool_choice` are in OpenAI's shapes.

        To go on after a tool call:

        ```python
        reply = model.chat(messages, tools=tools)
        messages.append(reply.message)
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": run(call)})
        ```
        """

    def embed(self, texts: Sequence[str], *, role: str = ...) -> list[list[float]]:
        """Return one vector for each text, from the run's embedding model."""

    def reject(self) -> None:
        """Count a reply that you could not use. Empty replies and bad JSON are counted already."""


class Trainer(Protocol):
    """The train and dev splits, as they are passed to a method's `fit`.

    It is for optimisers that learn from a whole split at once. It cannot reach the split that is
    being scored. This `fit`, for a method with `needs = "verdict"`, keeps the best of three ideas:

    ```python
    def fit(self, state, trainer, model):
        episodes = trainer.rollout(trainer.train[:3], state)
        ideas = [model.ask(f"Advise the solver. {each}", role="proposer") for each in episodes]
        tasks = trainer.dev or trainer.train
        return max(ideas, key=lambda idea: sum(e.score for e in trainer.rollout(tasks, idea)))
    ```
    """

    @property
    def train(self) -> Sequence[Task]:
        """The train tasks, shuffled by the seed."""

    @property
    def dev(self) -> Sequence[Task]:
        """The dev tasks: empty if there is no such split, or if it is being scored."""

    def gold(self, task: Task) -> Example | None:
        """Return the input with its label. None if it has no label, or below `label` feedback."""

    def rollout(
        self,
        tasks: Sequence[Task],
        context: str | Context | Sequence[str | Context],
        *,
        temperature: float | None = None,
    ) -> list[Episode]:
        """Run the agent on these tasks at once, and return an episode for each.

        `context` is one for all, or a list with one for each task. `temperature` is the agent's.
        Repeat a task to sample it several times. Call this from one thread at a time.
        """


class Method(Protocol[State]):
    """A way to turn experience into context, such as ACE. This is what acebench measures.

    Write a class with `start`, `recall` and `update`. It need not inherit from this one. Its
    constructor's arguments are its options, as in `--set lessons.keep=5`.

    ```python
    class Lessons:
        def __init__(self, keep: int = 20):
            self.keep = keep

        def start(self):
            return []

        def recall(self, state, task, model):
            return " ".join(state)

        def update(self, state, episode, model):
            lesson = model.ask(f"State one reusable lesson. {episode}", role="reflector")
            return [*state, lesson][-self.keep :]
    ```

    Keep all that is learned in the state, not on `self`. The state is saved as JSON, and may also
    hold sets, dates, numpy arrays, dataclasses, and attrs or pydantic records.

    | Optional member | Default | Meaning |
    |---|---|---|
    | `settings` | `("online", "offline")` | The settings that it can run in |
    | `needs` | `"none"` | The least feedback that it can use: `"none"`, `"verdict"` or `"label"` |
    | `needs_embedder` | `False` | If true, a run without `--embedder` is refused at once |
    | `learns` | `True` | If false, `update` is never called |
    | `stateful` | `False` | If true, it keeps its own memory, and its state is None |
    | `inputs` | `[]` | Globs of the files that it reads, if its source does not name them |
    | `ablations` | `{}` | For `--ablate`: each part's name, and the options that switch it off |
    | `fit(state, trainer, model)` | | Replaces `update` on the train split. See `Trainer` |
    | `tools(state, task)` | | Plain functions that the agent may call in an attempt at this task |
    | `files(state)` | | Relative paths and their text, to save beside the state |
    | `mock_reply(messages, role)` | | A reply in its own format, or None, for `acebench check` |
    """

    def start(self) -> State:
        """Return the state before anything has been learned."""

    def recall(self, state: State, task: Task, model: Model) -> str | Context:
        """Return the context for this task. It must not change the state."""

    def update(self, state: State, episode: Episode, model: Model) -> State:
        """Learn from one episode, and return the next state.

        It may change `state` in place, but only after its last model call, which may fail.
        """


class Agent(Protocol):
    """Solves one task with a method's context, and remembers nothing afterwards.

    All methods in a run share one agent, of which several instances may run at once. It must show
    the model the whole context, both text and examples. It may declare `inputs`, as a method may.

    ```python
    class LastLine:
        def solve(self, task, context, model):
            ask = "Think it through, then put the answer alone on the last line."
            reply = model.ask(f"{task.instructions} {context} {task.input} {ask}")
            return acebench.Attempt(answer=reply.strip().splitlines()[-1], trace=reply)
    ```

    With `interactive` or `workspace`, `solve` gets a fourth argument, `step`. See `Step`. To run
    methods that have files or tools, give `solve` a parameter named `toolbox`. See `Toolbox`.

    | Optional member | Default | Meaning |
    |---|---|---|
    | `interactive` | `False` | If true, it acts in the dataset's `Environment` |
    | `calls_tools` | `False` | If true, that environment must declare `tools` |
    | `workspace()` | | A context manager that gives its own `Workspace`, for one attempt |
    """

    def solve(self, task: Task, context: Context, model: Model) -> str | Attempt:
        """Return the answer, or an `Attempt` with the answer and a trace."""


class Toolbox(Protocol):
    """A method's files and tools, for one attempt. An agent offers them by function calling.

    It is passed only if there are any, so give the parameter a default.

    ```python
    class OneLookUp:
        def solve(self, task, context, model, toolbox=None):
            prompt = f"{task.instructions} {context} {task.input}"
            if toolbox is None:
                return model.ask(prompt)
            reply = model.chat(f"{toolbox.listing} {prompt}", tools=toolbox.tools)
            results = [toolbox.call(call) for call in reply.tool_calls]
            return model.ask(f"{results} {prompt}") if results else reply.text
    ```
    """

    @property
    def tools(self) -> Sequence[Mapping[str, Any]]:
        """For `model.chat`: `read_file` if the context has files, and the method's tools."""

    @property
    def listing(self) -> str:
        """The files' paths and how to open them, to show the model. Empty if there are none."""

    def call(self, call: ToolCall) -> str:
        """Return the tool's result, or an error that the model can read."""


class Step(Protocol):
    """The function `step` that an agent is given, with what its environment has declared."""

    @property
    def tools(self) -> Sequence[Mapping[str, Any]]:
        """The environment's `tools`, or none."""

    @property
    def actions(self) -> Actions:
        """The environment's `actions`."""

    def __call__(self, action: str | ToolCall) -> Observation:
        """Carry out an action."""


class Workspace(Protocol):
    """A tool that an agent brings with it, such as a Python interpreter.

    A new one is opened for each attempt, unless the dataset has an `Environment`. Its steps are
    logged, so `acebench verify` does not run it.

    ```python
    import contextlib


    class WordCounter:
        def step(self, action):
            return acebench.Observation(text=f"{len(action.split())} words")


    class Counting:
        def workspace(self):
            return contextlib.nullcontext(WordCounter())

        def solve(self, task, context, model, step):
            length = step(task.input).text
            return model.ask(f"{task.instructions} {context} {task.input} ({length})")
    ```
    """

    def step(self, action: str) -> Observation:
        """Carry out an action. Raise `Failure("environment", ...)` to end the attempt at zero."""


class Environment(Protocol):
    """The world of one attempt at an interactive task, from a dataset's `open(sample)`.

    The agent is given only its `step`, and these.

    | Optional member | Default | Meaning |
    |---|---|---|
    | `actions` | `"python"` | What `react` writes: `"python"`, or `"text"` for plain commands |
    | `tools` | `[]` | In OpenAI's shape. `step` then gets a `ToolCall`, or words to the user |
    """

    def step(self, action: Any) -> Observation:
        """Carry out an action. Raise `Failure("environment", ...)` to end the attempt at zero."""

    def score(self, answer: str) -> float | Score:
        """Score the finished attempt from 0 to 1, by the agent's answer or by what it did."""


class Dataset(Protocol):
    """Loads samples and scores answers. It is called from several threads.

    Its constructor's arguments are its options, as in `--set dataset.size=50`. A table of inputs
    and labels needs no class: pass the file to `--dataset`.

    ```python
    class Squares:
        def load(self, split):
            if split != "test":
                raise acebench.MissingSplit("squares has only a test split.")
            tasks = {n: acebench.Task(id=str(n), input=f"Square {n}.") for n in range(11, 31)}
            return [acebench.Sample(task=task, label=str(n * n)) for n, task in tasks.items()]

        def score(self, sample, answer):
            return float(answer.strip() == sample.label)
    ```

    | Optional member | Default | Meaning |
    |---|---|---|
    | `open(sample)` | | Makes it interactive: a context manager that gives an `Environment` |
    | `agent` | `"direct"` | The default agent. If interactive, `"react"` or `"tools"` |
    | `constant_actions(samples)` | | If interactive: the fixed actions that a method must beat |
    | `typical_actions` | 12 | If interactive: the length of an attempt, for `--dry-run` |
    | `sealed` | `False` | If true, retries are not scored |
    | `feedback(split, setting)` | all | The levels that its rules allow, and so a run's default |
    | `metrics` | `{}` | Names for the `"mean"`, or for fully right `"samples"` or `"groups"` |
    | `caveats(split, setting, feedback)` | | Sentences to show beside such results |
    | `split_files(split)` | | The files that hold a split's labels, which no plugin is given |
    | `fetch(split)` | | Downloads what a split needs. `load` must work without a call to it |
    | `ceiling()` | | The task's hidden rules as a context, for `--ceiling` |
    | `how_read(split)` | | Sentences on how the data was read, shown before any model call |
    | `chosen_options()` | `{}` | The values that it chose for options left open, to record |
    | `judge(sample, answer, model)` | | In place of `score`: as a `Scorer`'s |
    | `use_scorer(scorer)` | | Receives the `Scorer` that its option `scorer` names |
    | `score_unfinished(sample, answer)` | `score` | Scores an answer that the token limit cut off |
    | `close()` | | Called when the run ends |
    """

    def load(self, split: str) -> Sequence[Sample]:
        """Return the samples of a split, such as `"train"`, `"dev"`, `"test"` or `"retest"`.

        Raise `MissingSplit` if there is no such split, and `UsageError` for bad input.
        """

    def score(self, sample: Sample, answer: str) -> float | Score:
        """Score an answer from 0 to 1. An interactive dataset has `open` in place of this."""


class Scorer(Protocol):
    """Scores the answers to a data file, under `--set dataset.scorer=NAME`.

    Its constructor's arguments are its options, as in `--set scorer.within=0.1`. It is called from
    several threads.

    ```python
    class Near:
        instructions = "Reply with your best estimate, as a number alone."
        examples = [("200", "195", 1), ("200", "150", 0)]

        def __init__(self, within: float = 0.05):
            self.within = within

        def score(self, sample, answer):
            try:
                return abs(float(answer) / float(sample.label) - 1) <= self.within
            except (ValueError, ZeroDivisionError):
                return 0
    ```

    | Optional member | Default | Meaning |
    |---|---|---|
    | `instructions` | `""` | Asks for the answer's format, unless `dataset.instructions` is set |
    | `examples` | `[]` | A label or `Sample`, an answer and its score, for `acebench check` |
    | `judge(sample, answer, model)` | | In place of `score`: asks the judge's `Model` for a score |
    | `score_unfinished(sample, answer)` | `score` | Scores an answer that the token limit cut off |
    """

    def score(self, sample: Sample, answer: str) -> float | Score:
        """Score an answer from 0 to 1, the same way every time. The label itself must score 1."""
