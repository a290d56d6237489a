"""What `run.json` holds: the experiment, and its cells."""

from collections.abc import Iterable
from typing import Any, Literal

import attrs
from attrs.validators import ge, le

from acebench.canonical import digest, dumps
from acebench.contracts import Feedback, Sample, Setting
from acebench.keys import HIDDEN, hide_keys

FORMAT = 2
BASELINE, CEILING, VOTE = "baseline", "ceiling", "vote"
REFERENCES = (BASELINE, CEILING, VOTE)  # they get no feedback, and are never ranked
SCORED = ("test", "retest", "transfer")  # the uses of a split that are scored, each in its phase
USUAL_FEEDBACK: tuple[Feedback, ...] = ("label", "none")
# A dataset's options that say only where things lie. What was loaded from there has a digest.
LOCATIONS = ("path", "python", "root")

# The fields behind a cell's id. Those at their defaults are left out, so more can be added.
_IDENTITY = {"method", "options", "defaults", "code", "start", "setting", "feedback", "seed"}
_IDENTITY |= {"epochs", "warmup", "window", "learns", "control", "probe", "warm_start"}
_IDENTITY |= {"restarts", "inputs"}


@attrs.frozen(kw_only=True)
class Probe:
    """The `probe.*` options: deliberate damage, to see how much a method can take."""

    harmful: float = attrs.field(default=0.0, validator=[ge(0), le(1)])
    reflector: str | None = None
    coverage: float = attrs.field(default=1.0, validator=[ge(0), le(1)])
    noise: float = attrs.field(default=0.0, validator=[ge(0), le(1)])
    delay: int = attrs.field(default=0, validator=ge(0))


@attrs.frozen(kw_only=True)
class Source:
    """What a state has learned from, and with. `inputs` are digests of the tasks' inputs."""

    dataset: str = ""
    split: str
    feedback: Feedback
    model: str = ""
    embedder: str | None = None
    inputs: tuple[str, ...]


@attrs.frozen(kw_only=True)
class WarmStart:
    """The saved state that a cell began from."""

    path: str
    learned_from: tuple[Source, ...]


@attrs.frozen(kw_only=True)
class Cell:
    """One method with its options, feedback level and seed.

    `options` are those that differ from `defaults`. `code` and `start` are digests of the method's
    source and first state, and `inputs` of its other files. A `control` has its updates off.

    `in_process` is true if the method has ever run in the harness's own process, and `unconfined`
    if a third party's method or agent has ever run with no sandbox. `clock` is the Unix time that
    the method's date counts from, or None if its date and random numbers are left alone.

    `start_types` is the note of the first state's types. A cell that is not `repeatable` cannot be
    resumed, so it is planned again with one more `restarts`. `answers_in_files` counts the scored
    samples that its inputs give away. An `outdated` cell was begun by a release
    that ran methods in another way, so it cannot be resumed, and its replay may differ.
    """

    id: str
    method: str
    options: dict[str, Any] = attrs.Factory(dict)
    defaults: dict[str, Any] = attrs.Factory(dict)
    code: str = ""
    inputs: str = ""
    start: str = ""
    setting: Setting = "online"
    feedback: Feedback | None = None
    seed: int | None = None
    epochs: int = 1
    warmup: bool = False
    window: int = 1
    learns: bool = True
    control: bool = False
    probe: Probe | None = None
    warm_start: WarmStart | None = None
    not_applicable: str | None = None
    caveats: tuple[str, ...] = ()
    check: Literal["passed", "inconclusive", "skipped", "first party"] = "skipped"
    in_process: bool = False
    unconfined: bool = False
    clock: int | None = None
    start_types: Any = None
    stateful: bool = False
    repeatable: bool = True
    restarts: int = 0
    answers_in_files: int = 0
    outdated: bool = False

    def resumed_as(self, later: "Cell") -> "Cell":
        """A resume may add to what casts doubt on a cell, and takes none of it away."""
        return attrs.evolve(
            self,
            in_process=self.in_process or later.in_process,
            unconfined=self.unconfined or later.unconfined,
            answers_in_files=max(self.answers_in_files, later.answers_in_files),
        )

    @property
    def shown_options(self) -> dict[str, Any]:
        """A key is no part of a name."""
        return {name: v for name, v in hide_keys(self.options).items() if v != HIDDEN}

    @property
    def trains(self) -> bool:
        """Whether it learns from the train split."""
        return self.learns and self.epochs > 0 and (self.setting == "offline" or self.warmup)

    @property
    def is_vote(self) -> bool:
        return self.method == VOTE and self.check == "first party"

    @property
    def adapts(self) -> bool:
        """Whether it learns from the scored split, as it is scored."""
        return self.learns and self.setting == "online"

    @property
    def updates(self) -> bool:
        """Whether its state can ever change."""
        return self.trains or self.adapts

    @property
    def identity(self) -> str:
        """A digest of all that makes this cell another one. Its id ends in the first 8 digits."""
        fields = attrs.asdict(self, filter=lambda field, value: value != field.default)
        fields["options"] = self.shown_options
        kept = {"id": ""} | {name: fields[name] for name in fields if name in _IDENTITY}
        return digest(dumps(kept | {"warm_start": self.warm_start is not None}))

    @property
    def title(self) -> str:
        """The method's name, and all that sets this cell apart but its feedback and seed."""
        if self.method == CEILING:
            return CEILING
        probed = attrs.asdict(self.probe, filter=lambda f, v: v != f.default) if self.probe else {}
        parts = [
            self.method,
            *(f"{key}={value}" for key, value in self.shown_options.items()),
            "control" if self.control else "",
            "warm-up" if self.warmup else "",
            f"epochs={self.epochs}" if self.epochs != 1 else "",
            f"window={self.window}" if self.window > 1 else "",
            "warm-started" if self.warm_start else "",
            *(f"probe.{key}={value}" for key, value in probed.items()),
        ]
        return " ".join(filter(None, parts))


@attrs.frozen(kw_only=True)
class Study:
    """Cells to read together, as arm -> cell id.

    An ablation or a control has the arms `without` and `with`; a sweep has an arm a value. An
    ablation's `base` is the cell that would have run without it, which need not be an arm.
    """

    kind: Literal["ablation", "control", "sweep"]
    name: str
    arms: dict[str, str]
    base: str = ""


@attrs.frozen(kw_only=True)
class Component:
    """A dataset, agent or model, with all its options.

    `code` digests a third party's code, or an agent's prompt. A built-in plugin has a `version`
    instead, which rises when it sends or scores anything in another way.
    """

    name: str
    options: dict[str, Any] = attrs.Factory(dict)
    code: str = ""
    version: int = 1
    scorer_version: int = 1

    def version_change(self, today: "Component") -> str | None:
        """In words, if today's plugin or scorer of the same name has another version."""
        scorer = self.options.get("scorer")
        if self.name != today.name:
            return None
        if self.version != today.version:
            return f"{self.name!r} was at version {self.version}, and is now at {today.version}"
        is_same_scorer = scorer is not None and scorer == today.options.get("scorer")
        if is_same_scorer and self.scorer_version != today.scorer_version:
            versions = f"version {self.scorer_version}, and is now at {today.scorer_version}"
            return f"the scorer {scorer!r} was at {versions}"
        return None


@attrs.frozen(kw_only=True)
class SplitInfo:
    """`n` and `digest` describe the samples that were used; `whole` is the digest before limits.

    `periods` are in their order.
    """

    name: str
    n: int
    digest: str
    whole: str
    periods: tuple[str, ...] = ()


def samples_digest(samples: Iterable[Sample]) -> str:
    return digest(dumps(sorted(samples, key=lambda sample: sample.task.id)))


@attrs.frozen(kw_only=True)
class Experiment:
    """What all cells of a run folder share. A resume may change none of it."""

    spec: str
    dataset: Component
    agent: Component
    model: Component
    host: str | None = None
    embedder: str | None = None
    judge: Component | None = None
    setting: Setting = "online"
    epochs: int = 1
    warmup: bool = False
    window: int = 1
    split: str = "test"
    transfer: str | None = None
    limit: int | None = None
    train_limit: int | None = None

    @property
    def is_mock(self) -> bool:
        """Whether its answers, or their grades, are made up."""
        return "mock" in (self.model.name, self.judge and self.judge.name)

    @property
    def provenance(self) -> dict[str, str | None]:
        """The fields of a `Source` that all cells share."""
        dataset = self.dataset.options.get("path") or self.dataset.name
        return {"dataset": str(dataset), "model": self.model.name, "embedder": self.embedder}


@attrs.frozen(kw_only=True)
class ConstantAnswer:
    """One answer for every sample, with its `scores` by task id. Zeros are left out."""

    answer: str
    scores: dict[str, float]


@attrs.frozen(kw_only=True)
class PluginSource:
    """What a third party's method or agent was made of, for `acebench pack`.

    Paths lead from the run folder, and nothing is run from them. `entry` is a plugin file, or else
    the module of an installed `package`. `files` are its inputs, with their digests. `work` is the
    working folder, and `roots` those that it imports from. It has `requirements` if it ran in an
    environment other than the harness's. `variables` names those that it was passed, but for keys.
    `withheld` are the files of the suite's other tasks that would have been among its inputs.
    """

    entry: str
    package: str | None = None
    files: dict[str, str] = attrs.Factory(dict)
    work: str = ""
    roots: tuple[str, ...] = ()
    requirements: tuple[str, ...] | None = None
    variables: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()

    def joined(self, later: "PluginSource") -> "PluginSource":
        """Other options may name other files. After an edit, only the later ones count."""
        is_edited = any(self.files.get(name, d) != d for name, d in later.files.items())
        if is_edited or (self.entry, self.work) != (later.entry, later.work):
            return later
        withheld = tuple(sorted({*self.withheld, *later.withheld}))
        return attrs.evolve(later, files=self.files | later.files, withheld=withheld)


@attrs.frozen(kw_only=True)
class Config:
    """`splits` is keyed by use: test, train, dev, retest or transfer.

    `cells` holds every cell ever planned here, and `current` the ids that the last command asked
    for. `test_uses` counts, by method, the variants scored on this split in this and sibling runs.
    `started` is the Unix time of the first command. `constants` has the best constant answer of
    each scored split that has one, and is None if they were not recorded. A judge's are in the
    baseline's journal. `sources` are by the
    method's name, or `agent`. `required_feedback` has the levels of a complete result (BASE-1).
    """

    format: int = FORMAT
    experiment: Experiment
    packages: dict[str, str]
    splits: dict[str, SplitInfo]
    metrics: dict[str, Literal["samples", "groups", "mean"]] = attrs.Factory(dict)
    cells: tuple[Cell, ...]
    current: tuple[str, ...]
    studies: tuple[Study, ...] = ()
    test_uses: dict[str, int] = attrs.Factory(dict)
    warnings: tuple[str, ...] = ()
    started: int | None = None
    constants: dict[str, ConstantAnswer] | None = None
    sources: dict[str, PluginSource] = attrs.Factory(dict)
    required_feedback: tuple[Feedback, ...] = attrs.field(
        default=USUAL_FEEDBACK, validator=attrs.validators.min_len(1)
    )
