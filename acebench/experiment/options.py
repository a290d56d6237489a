"""What a user may ask of a run. Each option is declared here, and nowhere else.

The flags of `acebench run`, the arguments of `acebench.run`, and the keys of a config file or a
suite all follow from these fields.
"""

# ruff: noqa: RUF009  (`_option` makes an attrs field, and no shared default)

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import attrs

from acebench.contracts import Feedback, Setting
from acebench.errors import UsageError, unknown
from acebench.loading.importing import SCOPES
from acebench.loading.options import build, in_scope
from acebench.loading.sandbox_options import PLUGIN_TIMEOUT, SandboxOptions

DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
MAX_CONCURRENCY = 4096

# Where a suite's file may give an option: in any task; in any task, which another value then turns
# into a trial; only at its top, since all tasks share it; or nowhere.
InSuite = Literal["task", "fixed", "shared", "command"]


@attrs.frozen(kw_only=True)
class Declaration:
    """What is known of an option besides its type and default.

    `unset` says in words what happens without a value. A `repeated` flag is given once for each
    value. A switch that is `one_way` has no --no- form. An option may have no `flag` at all.
    """

    doc: str
    metavar: str | None = None
    unset: str | None = None
    in_suite: InSuite = "task"
    least: int | None = None
    repeated: bool = False
    one_way: bool = False
    flag: bool = True


def _option(default: Any, doc: str, **details: Any) -> Any:
    return attrs.field(default=default, metadata={Declaration: Declaration(doc=doc, **details)})


@attrs.frozen(kw_only=True)
class Training:
    """One method's own `epochs` and `warmup`, in place of the run's."""

    epochs: int = attrs.field(default=1, validator=attrs.validators.ge(0))
    warmup: bool = False


@attrs.frozen(kw_only=True)
class Options:
    method: tuple[Any, ...] = _option(
        (),
        "A method to measure: `acebench list` shows them. The baseline always runs.",
        metavar="NAME",
        repeated=True,
    )
    suite: str | None = _option(
        None,
        "Run a set of tasks instead of one dataset: core, core-dev, quick, ace-finance, "
        "ace-appworld or your own file.",
        metavar="NAME|FILE.toml",
        in_suite="command",
    )
    task: tuple[str, ...] = _option(
        (),
        "Run only this task of the suite.",
        metavar="NAME",
        unset="all",
        in_suite="command",
        repeated=True,
    )
    dataset: str = _option(
        "helpdesk",
        "A dataset's name, your own data file or folder, or a Hugging Face id.",
        metavar="NAME|PATH|hf:ID",
    )
    agent: str | None = _option(
        None,
        "The agent that solves each task with the method's context.",
        metavar="NAME",
        unset="the dataset's own",
    )
    model: str | None = _option(
        None,
        "A model on a server, a Hugging Face model to run on this machine, or mock for made-up "
        "replies.",
        metavar="NAME|local:ID|mock",
        unset=DEFAULT_MODEL,
        in_suite="shared",
    )
    base_url: str | None = _option(
        None,
        "The model's server. Its key is read from OPENAI_API_KEY, or its provider's own variable.",
        metavar="URL",
        unset="OPENAI_BASE_URL, or else the model's maker",
        in_suite="shared",
    )
    embedder: str | None = _option(
        None,
        "An embedding model, for methods that need one.",
        metavar="NAME|local:ID",
        in_suite="shared",
    )
    judge: str | None = _option(
        None,
        "The model that grades answers, if the scorer asks one. Its options are judge.*, as the "
        "model's are model.*, and judge.base_url gives it another server.",
        metavar="NAME|local:ID",
        unset="--model",
        in_suite="shared",
    )
    setting: Setting = _option(
        "online",
        "Online, a method learns from each test sample after predicting it. Offline, it learns "
        "from the train split, and is then frozen.",
        metavar="online|offline",
        in_suite="fixed",
    )
    feedback: tuple[Feedback, ...] = _option(
        (),
        "What a method is told after each sample: label (gold answer and score), verdict (score "
        "only) or none. Each level is run separately. Results that lack a default level are "
        "marked partial.",
        metavar="LEVEL,...",
        unset="label,none, as far as the dataset's rules allow",
    )
    seeds: tuple[int, ...] = _option(
        (0,),
        "Run once for each seed, which sets the order of the samples. A verdict on a method needs "
        "three, as in 0,1,2.",
        metavar="N,...",
    )
    epochs: int = _option(
        1,
        "Passes over the train split, offline or with --warmup.",
        metavar="N",
        in_suite="fixed",
        least=0,
    )
    warmup: bool = _option(
        False, "Learn from the train split before the online pass.", in_suite="fixed"
    )
    per_method: dict[str, Any] = _option(
        attrs.Factory(dict),
        "By a method's name, its own epochs and warmup, in place of the run's.",
        in_suite="fixed",
        flag=False,
    )
    warm_start: tuple[Path, ...] = _option(
        (),
        "Start a method from what an earlier run saved. A run folder gives each seed and feedback "
        "level its own state. A cell's folder, or its state.json, gives all the same one.",
        metavar="STATE",
        repeated=True,
    )
    window: int = _option(
        1, "Predict N samples between updates.", metavar="N", in_suite="fixed", least=1
    )
    split: str = _option(
        "test",
        "The split to score. Use dev while you develop a method.",
        metavar="NAME",
        in_suite="fixed",
    )
    limit: int | None = _option(
        None,
        "Score at most N samples, but one of each period.",
        metavar="N",
        unset="all",
        in_suite="fixed",
        least=1,
    )
    train_limit: int | None = _option(
        None,
        "Use at most N train samples and N dev samples.",
        metavar="N",
        unset="all",
        in_suite="fixed",
        least=1,
    )
    set: dict[str, Any] = _option(
        attrs.Factory(dict),
        "Set an option, as in ace.rounds=1. SCOPE is a method's name, dataset, scorer, agent, "
        "model, judge or probe. `acebench list` shows the options.",
        metavar="SCOPE.KEY=VALUE",
    )
    sweep: dict[str, Any] = _option(
        attrs.Factory(dict),
        "Run each value of a method's or probe's option, as in ace.rounds=1,3,5.",
        metavar="SCOPE.KEY=V1,V2",
    )
    ablate: bool = _option(False, "Also run each method without each of its parts.")
    control: bool = _option(False, "Also run each method with its updates off.")
    ceiling: bool = _option(
        False,
        "Also run the baseline with the dataset's hidden rules as its context. helpdesk and "
        "features have such rules.",
    )
    equal_cost: bool = _option(
        False,
        "Afterwards, also run `vote`: the baseline's majority answer, over as many samplings as "
        "match the costliest method's tokens.",
    )
    transfer: str | None = _option(
        None,
        "Also score the final state, frozen, on this split.",
        metavar="SPLIT",
        in_suite="fixed",
    )
    concurrency: int = _option(
        8, "Make at most N model calls at once.", metavar="N", in_suite="shared", least=1
    )
    max_cost: float | None = _option(
        None,
        "Stop when the run folder has spent this many dollars in all.",
        metavar="USD",
        unset="no limit",
        in_suite="shared",
        least=0,
    )
    max_calls: int | None = _option(
        None,
        "Stop when the run folder has made N model calls in all.",
        metavar="N",
        unset="no limit",
        in_suite="shared",
        least=0,
    )
    scheduler: str | None = _option(
        None,
        "Run on the dask cluster with this scheduler.",
        metavar="ADDRESS",
        unset="run on this machine",
        in_suite="shared",
    )
    check: bool = _option(
        True, "Check third-party methods and agents before running.", in_suite="shared"
    )
    in_process: bool = _option(
        False,
        "Run third-party methods and agents in this process, with no sandbox, so that a debugger "
        "can reach them.",
        in_suite="shared",
        one_way=True,
    )
    pass_env: tuple[str, ...] = _option(
        (),
        "Let third-party methods and agents see this environment variable.",
        metavar="NAME",
        in_suite="shared",
        repeated=True,
    )
    python: str | None = _option(
        None,
        "Run the methods and agents of plugin files on this Python, or in this environment.",
        metavar="PATH",
        unset="what a file's inline script metadata asks for, or else acebench's",
        in_suite="shared",
    )
    plugin_timeout: float | None = _option(
        None,
        "End a third-party method or agent that goes this long without a model call.",
        metavar="SECONDS",
        unset=f"{PLUGIN_TIMEOUT:g}",
        in_suite="shared",
    )
    plugin: tuple[Path, ...] = _option(
        (),
        "Load your own methods, agents, datasets or scorers from a Python file.",
        metavar="FILE.py",
        in_suite="shared",
        repeated=True,
    )
    config: Path | None = _option(
        None,
        "Read these options from a file. Those on the command line win.",
        metavar="FILE.toml",
        in_suite="command",
    )
    out: Path | None = _option(
        None,
        "The run folder. Name it again to resume, or to add methods or seeds.",
        metavar="DIR",
        unset="a new folder in runs/",
        in_suite="command",
    )
    settle: bool = _option(
        False,
        "Count a request that the server keeps failing on as failed, instead of leaving its sample "
        "open. No verdict can rest on such samples.",
        in_suite="command",
        one_way=True,
    )
    drop_damaged: bool = _option(
        False,
        "Resume a damaged run folder from its last good records. Later calls are paid for again.",
        in_suite="command",
        one_way=True,
    )

    def __attrs_post_init__(self) -> None:
        for name, option in DECLARED.items():
            value = getattr(self, name)
            if option.least is not None and value is not None and value < option.least:
                raise UsageError(f"--{name.replace('_', '-')} must be {option.least} or more.")
        if self.concurrency > MAX_CONCURRENCY:
            raise UsageError(f"--concurrency may be {MAX_CONCURRENCY} at most.")
        if self.python and self.in_process:
            raise UsageError("--python needs a process of its own. Leave out --in-process.")
        if not self.method:
            raise UsageError("Name a method with --method. `acebench list` shows them.")
        if any(isinstance(each, str) and "," in each for each in self.method):
            raise UsageError("Give --method once for each method, as in --method ace --method icl.")
        if not self.seeds:
            raise UsageError("--seeds needs at least one value.")
        if self.warmup and self.setting == "offline":
            raise UsageError("--warmup is for online runs; an offline run always trains first.")
        if self.epochs != 1 and self.setting == "online" and not self.warmup:
            raise UsageError(
                "--epochs repeats the train split, which an online run does not use. "
                "Add --warmup or --setting offline."
            )

    @property
    def sandbox_options(self) -> SandboxOptions:
        return SandboxOptions.of(self.python, self.pass_env, self.plugin_timeout)

    def training(self, method: str) -> Training:
        own = self.per_method.get(method, {})
        if not isinstance(own, Mapping):
            raise UsageError(f"per_method.{method} must be a table of epochs and warmup.")
        usual = {"epochs": self.epochs, "warmup": self.warmup}
        found = build(Training, f"per_method.{method}.", usual | dict(own))
        attrs.evolve(self, epochs=found.epochs, warmup=found.warmup)  # it must fit the setting
        return found

    def scope(self, name: str) -> dict[str, Any]:
        """The `--set` values of one scope."""
        return in_scope(self.set, name)

    def check_scopes(self, methods: Iterable[str]) -> None:
        known = [*methods, *SCOPES]
        for key in (*self.set, *self.sweep):
            scope, _, name = key.partition(".")
            if not name:
                raise UsageError(
                    f"{key!r} needs a scope that says whose option it is. Write SCOPE.{key}, where "
                    f"SCOPE is one of {', '.join(known)}."
                )
            if scope not in known:
                error = unknown("scope", scope, known)
                raise UsageError(f"{error} To set a method's option, also name it with --method.")


DECLARED: dict[str, Declaration] = {
    field.name: field.metadata[Declaration] for field in attrs.fields(Options)
}


def options_that_are(*kinds: InSuite) -> list[str]:
    """The names of the options that a suite treats in one of these ways."""
    return [name for name, option in DECLARED.items() if option.in_suite in kinds]
