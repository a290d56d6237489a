"""The records of a cell's journal, and their form as JSON lines."""

import json
from typing import Any, Literal, get_args

import attrs

from acebench.canonical import converter, dumps
from acebench.contracts import Actions, ToolCall
from acebench.runlog import migrate
from acebench.runlog.config import FORMAT, Cell, Experiment, Source, SplitInfo

Phase = Literal["train", "test", "retest", "transfer"]
Stage = Literal["recall", "solve", "tool", "update", "fit", "grade"]
Via = str  # "model", "embedder", "judge" or "probe:NAME"
JUDGE = "judge"
AFTER_ITS_PERIOD, AT_THE_END = 0, 1  # the epochs of the phase `retest`
# The failures of a tool call that the model is told of. Any other ends the attempt.
BAD_CALL, TOOL_ERROR = "bad call", "tool error"


@attrs.frozen(kw_only=True)
class StepKey:
    """A place in a cell.

    `attempt` numbers the rollouts of an update, a fit or a vote, and a judge's tries. The calls
    that a method's tools make have the key of their rollout, with the stage `tool`.
    """

    phase: Phase
    epoch: int
    task: str
    stage: Stage
    attempt: int = 0

    def __str__(self) -> str:
        task = f", task {self.task}" if self.task else ""
        return f"{self.phase} phase, epoch {self.epoch + 1}{task}, stage {self.stage}"


@attrs.frozen(kw_only=True)
class Call:
    """The key of a model call. `request` is a digest; `occurrence` tells repeats apart.

    `asked` is the model that a library named. It has no say in which one answers.
    """

    where: StepKey
    role: str
    via: Via
    request: str
    occurrence: int
    asked: str = ""


@attrs.frozen(kw_only=True)
class Usage:
    """The input includes what was read from a cache or written to it, and the output reasoning."""

    input_tokens: int
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@attrs.frozen(kw_only=True)
class Reply:
    """The text (or packed vectors) and tool calls, or else the kind of `failure`.

    Unknown figures are None. `json_mode` is set if the server would not take the one that was
    asked for, and `prompt_bytes` if the server may have cut the prompt. `dropped` names the
    request's fields that were not sent. `opaque` is what the provider wants back with these tool
    calls, under the name of its format. `untagged` is set if it was cut off with nothing to tell
    thinking from an answer.
    """

    text: str = ""
    failure: str | None = None
    cut_off: bool = False
    served: str | None = None
    usage: Usage | None = None
    dollars: float | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    json_mode: str | None = None
    prompt_bytes: int | None = None
    dropped: tuple[str, ...] = ()
    opaque: dict[str, Any] | None = None
    untagged: bool = False

    @property
    def is_used(self) -> bool:
        """One that another model gave, or that a fault `spoilt`, is logged only for its cost."""
        return self.failure not in ("wrong_model", "spoilt")


@attrs.frozen(kw_only=True)
class Began:
    """Opens each segment, and ties it to `run.json`.

    `planned` are the ids of the applicable cells around this one. `follows` counts the records,
    other than texts, in earlier segments. `after_loss` says that some were lost.
    """

    format: int = FORMAT
    experiment: Experiment
    cell: Cell
    splits: dict[str, SplitInfo]
    packages: dict[str, str]
    planned: tuple[str, ...]
    follows: int = 0
    after_loss: bool = False


@attrs.frozen(kw_only=True)
class Text:
    """A request, a context, a file, an interface or a first state, as JSON. Its digest names it."""

    digest: str
    body: str


@attrs.frozen(kw_only=True)
class Sent:
    """Noted before a request leaves, so that a call lost in a crash is still counted.

    Its `lane` names the thread or task that made it.
    """

    call: Call
    lane: str = ""


@attrs.frozen(kw_only=True)
class Bounced:
    """A try that the server turned away unbilled. It is not a call."""

    call: Call


@attrs.frozen(kw_only=True)
class Answered:
    call: Call
    reply: Reply
    seconds: float


@attrs.frozen(kw_only=True)
class Settled:
    """A request that the server kept failing on, and that the user has had count as failed."""

    call: Call
    reason: str

    @property
    def reply(self) -> Reply:
        return Reply(text=self.reason, failure="server")


@attrs.frozen(kw_only=True)
class Refused:
    """The requests at one place that the gateway turned away, counted by its reason."""

    where: StepKey
    reasons: dict[str, int]


@attrs.frozen(kw_only=True)
class JudgeCall:
    call: Call
    reply: Reply


@attrs.frozen(kw_only=True)
class Graded:
    """A judge's grade for one answer to one sample, with the replies that it rests on.

    Cells share a grade by its `key`, and only the one that paid has logged its calls as calls. It
    has no `score` if the judge failed, and the user has settled that.
    """

    where: StepKey
    key: str
    answer: str
    score: float | None
    explanation: str = ""
    calls: tuple[JudgeCall, ...] = ()


@attrs.frozen(kw_only=True)
class Exchange:
    """An action and its observation, or else the kind of `failure` with its message."""

    action: str | ToolCall
    text: str
    done: bool = False
    failure: str | None = None


@attrs.frozen(kw_only=True)
class Interface:
    """What an environment declares of its actions."""

    tools: tuple[dict[str, Any], ...] = ()
    actions: Actions = "python"


@attrs.frozen(kw_only=True)
class Rollout:
    """One attempt by the agent. `context` is what the agent saw; a sealed retry has no score.
    `temperature` is set if the method asked for a sampled attempt, and `exchanges` if the task is
    interactive or the agent has a workspace. `code_runs` are the scorer's calls of `run_tests`: the
    digest of each one's arguments, its report, and as `done` whether the tests passed.

    `tool_calls` are the agent's calls of `read_file` and of the method's tools, and `tool_seconds`
    the time in those. `interface` is the digest of the environment's, if it has one. The answer is
    `stale` if it is right only under the former rules. One with `votes` is a copy of the attempt
    that won a vote, with that many on its side.

    Here and in steps, `requests` is a digest of the calls made, and `seconds` is the time spent
    outside them.
    """

    where: StepKey
    context: str
    answer: str
    trace: str
    score: float | None
    explanation: str
    error: str | None
    requests: str
    seconds: float = attrs.field(eq=False)
    unusable: int = 0
    temperature: float | None = None
    exchanges: tuple[Exchange, ...] | None = None
    code_runs: tuple[Exchange, ...] = ()
    tool_calls: tuple[Exchange, ...] = ()
    tool_seconds: float = attrs.field(default=0.0, eq=False)
    interface: str = ""
    stale: bool = False
    votes: int = 0


@attrs.frozen(kw_only=True)
class Prediction:
    """The scored attempt at a sample. `index` is its place in the order; `answer` is clipped."""

    phase: Phase
    epoch: int
    index: int
    task: str
    context: str
    context_chars: int
    answer: str
    score: float
    error: str | None
    unusable: int
    requests: str
    seconds: float = attrs.field(eq=False)


@attrs.frozen(kw_only=True)
class Update:
    """An update from a sample, or a whole `fit` if `task` is empty.

    `state` is a digest, or is empty between the checkpoints of a large state.
    """

    phase: Phase
    epoch: int
    index: int
    task: str
    state: str
    changed: bool
    error: str | None
    unusable: int
    requests: str
    seconds: float = attrs.field(eq=False)


@attrs.frozen(kw_only=True)
class Ended:
    """How one segment of a cell's journal ended. One that lacks this record was cut short.

    `files` has the digests of the files that it saved. Only format 1, which had no sandbox, has the
    other two: the splits whose files the method `opened`, and whether it `connected` to a network.
    """

    status: Literal["done", "failed", "stopped"]
    message: str = ""
    opened: tuple[str, ...] = ()
    connected: bool = False
    files: dict[str, str] = attrs.Factory(dict)


@attrs.frozen(kw_only=True)
class Saved:
    """A state as JSON, with the files that show it. It goes beside the journal, not in it."""

    state: str
    types: Any = None
    learned_from: tuple[Source, ...]
    files: dict[str, str]
    context: str | None


Step = Prediction | Update
Record = (
    Began | Text | Sent | Bounced | Answered | Settled | Refused | Graded | Rollout | Step | Ended
)

_TYPES: dict[str, type[Record]] = {
    kind.__name__.lower(): kind for kind in get_args(Record) if kind is not Text
}
# Texts are nearly all of a journal's bytes, so they are spliced in and sliced out unparsed.
TEXT_PREFIX = b'{"type":"text","digest":"'


def encode(record: Record) -> bytes:
    if isinstance(record, Text):
        return TEXT_PREFIX + f'{record.digest}","body":{record.body}}}\n'.encode()
    fields = {"type": type(record).__name__.lower(), **converter.unstructure(record)}
    return f"{dumps(fields)}\n".encode()


def decode(line: bytes) -> Record:
    if line.startswith(TEXT_PREFIX):
        name, _, body = line.removeprefix(TEXT_PREFIX).partition(b'","body":')
        return Text(digest=name.decode(), body=body.rstrip()[:-1].decode())
    fields = json.loads(line)
    if fields["type"] == "text":
        return Text(digest=fields["digest"], body=dumps(fields["body"]))
    if fields["type"] == "began":
        fields = migrate.began(fields)
    return converter.structure(fields, _TYPES[fields["type"]])
