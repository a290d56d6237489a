"""A plugin's optional members, read and validated in one place."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import attrs

from acebench.canonical import plain
from acebench.contracts import Feedback, Model, Sample, Score, Setting, Task, ToolCall
from acebench.errors import PluginError

Unit = Literal["samples", "groups", "mean"]


@attrs.frozen(kw_only=True)
class MethodTraits:
    """`fits` says that it has `fit`, which replaces `update` on the train split."""

    learns: bool
    fits: bool
    settings: tuple[Setting, ...]
    needs: Feedback
    needs_embedder: bool
    ablations: dict[str, dict[str, Any]]
    stateful: bool
    has_tools: bool


@attrs.frozen(kw_only=True)
class AgentTraits:
    interactive: bool
    has_workspace: bool
    calls_tools: bool
    takes_toolbox: bool


@attrs.frozen(kw_only=True)
class DatasetTraits:
    """`split_files` is None if the dataset does not say where its splits are kept.

    `fetch` downloads what a split needs. `ceiling` gives the task's hidden rules, as a context, or
    one for each period. Only a mix has `parts`.
    """

    interactive: bool = False
    agent: str | None = "direct"  # None if it follows from the environment
    sealed: bool = False
    metrics: dict[str, Unit] = attrs.Factory(dict)
    caveats: Callable[[str, str, str | None], Iterable[str]] = lambda split, setting, feedback: ()
    feedback: Callable[[str, str], Iterable[str]] = lambda split, setting: get_args(Feedback)
    split_files: Callable[[str], Iterable[str | Path]] | None = None
    how_read: Callable[[str], Iterable[str]] = lambda split: ()
    chosen_options: Callable[[], Mapping[str, Any]] = dict
    score_unfinished: Callable[[Sample, str], float | Score] | None = None
    judge: Callable[[Sample, str, Model], float | Score] | None = None
    fetch: Callable[[str], object] = lambda split: None
    constant_actions: Callable[[Sequence[Sample]], Sequence[str | ToolCall]] | None = None
    typical_actions: int | None = None
    ceiling: Callable[[], str | Mapping[str, str]] | None = None
    close: Callable[[], object] = lambda: None
    parts: Mapping[str, "DatasetTraits"] = attrs.Factory(dict)


def is_stateful(factory: Any) -> bool:
    """Read from the class, since it decides where an instance may be made."""
    return getattr(factory, "stateful", False) is True


def is_interactive(agent: Any) -> bool:
    return bool(getattr(agent, "interactive", False))


def calls_tools(agent: Any) -> bool:
    return bool(getattr(agent, "calls_tools", False))


def takes_toolbox(agent: Any) -> bool:
    """An agent in a process of its own says so for the one that it stands for."""
    said: bool | None = getattr(agent, "takes_toolbox", None)
    return "toolbox" in inspect.signature(agent.solve).parameters if said is None else said


def workspace_of(agent: Any) -> Callable[[], Any] | None:
    """What opens the tool that an agent brings to tasks that have no environment."""
    return getattr(agent, "workspace", None)


def method_traits(name: str, method: Any, *, stateful: bool) -> MethodTraits:
    members = _Members(f"Method {name!r}", method)
    learns = bool(getattr(method, "learns", True))
    fits, updates = members.function("fit") is not None, members.function("update") is not None
    members.require("start", "recall", *(["update"] if learns and not fits else []))
    members.function("files")
    members.function("mock_reply")
    if getattr(method, "stateful", False) is True and not stateful:
        raise PluginError(f"Method {name!r} must set stateful = True on the class it registers.")

    settings = getattr(method, "settings", ["offline"] if fits and not updates else _SETTINGS)
    settings = [settings] if isinstance(settings, str) else settings
    if not isinstance(settings, Iterable) or any(each not in _SETTINGS for each in settings):
        raise members.error("settings", 'a tuple of "online" and "offline"')
    needs = getattr(method, "needs", "none")
    if needs not in get_args(Feedback):
        raise members.error("needs", '"none", "verdict" or "label"')
    ablations = members.table("ablations", "a part's name to options", _is_options)
    return MethodTraits(
        learns=learns,
        fits=fits,
        settings=tuple(each for each in _SETTINGS if each in settings),
        needs=needs,  # type: ignore[arg-type]
        needs_embedder=bool(getattr(method, "needs_embedder", False)),
        ablations=plain({part: dict(options) for part, options in ablations.items()}),
        stateful=stateful,
        has_tools=callable(getattr(method, "tools", None)),
    )


def agent_traits(name: str, agent: Any) -> AgentTraits:
    members = _Members(f"Agent {name!r}", agent)
    members.require("solve")
    members.function("mock_reply")
    has_workspace = members.function("workspace") is not None
    return AgentTraits(
        interactive=is_interactive(agent),
        has_workspace=has_workspace,
        calls_tools=calls_tools(agent),
        takes_toolbox=takes_toolbox(agent),
    )


def judges(scorer: Any) -> bool:
    return hasattr(scorer, "judge") and not hasattr(scorer, "score")


def validate_scorer(name: str, scorer: Any) -> None:
    members = _Members(f"Scorer {name!r}", scorer)
    members.require("judge" if judges(scorer) else "score")
    members.function("score_unfinished")
    if not isinstance(getattr(scorer, "instructions", ""), str):
        raise members.error("instructions", "a string")
    examples = getattr(scorer, "examples", [])
    if not isinstance(examples, list | tuple) or not all(map(_is_example, examples)):
        raise members.error("examples", "a list of (label, answer, score)")


def dataset_traits(name: str, dataset: Any) -> DatasetTraits:
    members = _Members(f"Dataset {name!r}", dataset)
    interactive = members.function("open") is not None
    # A dataset that takes a scorer has both, and its `judge` is None unless that scorer judges.
    parts = getattr(dataset, "part_traits", {})  # a mix has both too
    may_judge = not interactive and (judges(dataset) or hasattr(dataset, "use_scorer") or parts)
    judge = members.function("judge") if may_judge else None
    members.require("load", *([] if interactive or judge else ["score"]))
    agent = getattr(dataset, "agent", None if interactive else "direct")
    if not isinstance(agent, str | None):
        raise members.error("agent", "an agent's name")
    typical_actions = getattr(dataset, "typical_actions", None)
    if typical_actions is not None and not (
        isinstance(typical_actions, int) and typical_actions > 0
    ):
        raise members.error("typical_actions", "a whole number above 0")
    wanted = 'a name to "samples", "groups" or "mean"'
    functions = {key: members.function(key) for key in _DATASET_FUNCTIONS}
    return DatasetTraits(
        interactive=interactive,
        agent=agent,
        judge=judge,
        parts=parts,
        typical_actions=typical_actions,
        sealed=bool(getattr(dataset, "sealed", False)),
        metrics=members.table("metrics", wanted, lambda unit: unit in get_args(Unit)),
        **{key: function for key, function in functions.items() if function is not None},
    )


def validate_samples(name: str, samples: Iterable[Any]) -> None:
    """Anything but text would read back from the run folder as something else."""
    must = f"Dataset {name!r} must load Samples whose fields are strings"
    for sample in samples:
        if not isinstance(sample, Sample) or not isinstance(sample.task, Task):
            raise PluginError(f"{must}, not {sample!r:.200}.")
        fields = attrs.asdict(sample.task, recurse=False) | {"label": sample.label}
        if sample.group is not None:
            fields["group"] = sample.group
        for field, value in fields.items():
            if not isinstance(value, str):
                raise PluginError(f"{must}, but one has {field}={value!r:.60}. Use str().")
        if not sample.task.id:
            raise PluginError(f"{must}, but one has an empty id.")


def repeated_id(samples: Sequence[Sample]) -> tuple[str, int] | None:
    """The id that most samples share, with their number, if any is shared."""
    task, count = Counter(sample.task.id for sample in samples).most_common(1)[0]
    return (task, count) if count > 1 else None


_SETTINGS: tuple[Setting, ...] = get_args(Setting)
_DATASET_FUNCTIONS = ["caveats", "split_files", "how_read", "chosen_options", "score_unfinished"]
_DATASET_FUNCTIONS += ["fetch", "ceiling", "constant_actions", "feedback", "close"]


def _is_example(value: Any) -> bool:
    match value:
        case (str() | Sample(), str(), int() | float()):
            return True
    return False


def _is_options(value: Any) -> bool:
    return isinstance(value, Mapping)


@attrs.frozen
class _Members:
    who: str
    plugin: Any

    def function(self, name: str) -> Any:
        member = getattr(self.plugin, name, None)
        if member is not None and not callable(member):
            raise self.error(name, "a function")
        return member

    def require(self, *names: str) -> None:
        if missing := [name for name in names if self.function(name) is None]:
            raise PluginError(f"{self.who} has no {' or '.join(missing)}().")

    def table(self, name: str, wanted: str, fits: Callable[[Any], bool]) -> dict[str, Any]:
        member = getattr(self.plugin, name, None) or {}
        if not isinstance(member, Mapping) or not all(map(fits, member.values())):
            raise self.error(name, f"a dictionary from {wanted}")
        return dict(member)

    def error(self, name: str, wanted: str) -> PluginError:
        value = getattr(self.plugin, name)
        return PluginError(f"{self.who} has {name} = {value!r:.80}, which must be {wanted}.")
