"""What a check found: for each plugin, an outcome for each rule."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar

import attrs

from acebench.canonical import plain
from acebench.errors import Error
from acebench.loading.facts import Kind
from acebench.loading.registry import Plugin
from acebench.rules import RULES, Violation

Status = Literal["passed", "failed", "inconclusive", "skipped", "not applicable"]

T = TypeVar("T")

THE_PLUGIN = "the plugin"  # `Recorder` replaces these words with its kind and name


def fault(rule: str, what: str, evidence: str, remedy: str) -> Violation:
    """`what` completes a sentence whose subject is the plugin."""
    return Violation(rule, f"{THE_PLUGIN} {what}.\n  {evidence}\n  {remedy}")


_NOT_INSTALLED = "Install that package where acebench is, or list it in the file's inline metadata."


@attrs.frozen(kw_only=True)
class Outcome:
    """A rule is skipped when its check cannot run until another failure is fixed."""

    rule: str
    status: Status
    message: str = ""
    reproduce: str | None = None

    def __str__(self) -> str:
        again = f"\n  Reproduce: {self.reproduce}" if self.reproduce else ""
        return f"{self.rule}: {self.message or self.status}{again}"


@attrs.frozen(kw_only=True)
class Checked:
    """`notes` say what could not be checked, and why."""

    kind: Kind
    name: str
    status: Literal["passed", "failed", "inconclusive", "not checked"]
    rules: tuple[Outcome, ...] = ()
    notes: tuple[str, ...] = ()


@attrs.frozen(kw_only=True)
class Findings:
    """`broken` maps each plugin that failed to load to the reason."""

    plugins: tuple[Checked, ...]
    broken: dict[str, str] = attrs.Factory(dict)

    @property
    def ok(self) -> bool:
        """Whether nothing failed, failed to load or was inconclusive."""
        return not self.broken and all(p.status in ("passed", "not checked") for p in self.plugins)

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.ok, **plain(self)}


def lacks_a_package(notes: Iterable[str]) -> bool:
    """Whether the plugin crashed on an import, as it then would on any model."""
    return any("\nModuleNotFoundError: " in note for note in notes)


class Recorder:
    """Runs a plugin's checks, and files each violation under the rule that it cites."""

    def __init__(self, plugin: Plugin, command: Callable[[str], str | None]) -> None:
        self._plugin, self._command = plugin, command
        self._failures: dict[str, Outcome] = {}
        self._statuses: dict[str, set[Status]] = {rule: set() for rule in RULES}
        self._notes: list[str] = []
        self.crashed = False

    def attempt(self, rule: str, check: Callable[[], T], *, always: bool = False) -> T | None:
        """A rule that has failed once is not tried again. `always`: it runs under any `--rule`."""
        if rule in self._failures:
            return None
        try:
            found = check()
        except Error as error:
            self.record(rule, error, always=always)
            return None
        self.mark(rule, "passed")
        return found

    def record(self, rule: str, error: Error, *, always: bool) -> None:
        """File what ended the check of `rule`. Only the first crash is reported."""
        if isinstance(error, Violation):
            message = error.message.replace(
                THE_PLUGIN, f"{self._plugin.kind} {self._plugin.name!r}", 1
            )
            command = self._command(error.rule if always else rule)
            outcome = Outcome(rule=error.rule, status="failed", message=message, reproduce=command)
            self._failures.setdefault(error.rule, outcome)
        elif not self.crashed:
            self.crashed = True
            self.note(str(error))
            if lacks_a_package(self._notes):
                self.note(_NOT_INSTALLED)
        self.mark(rule, "skipped" if isinstance(error, Violation) else "inconclusive")

    def mark(self, rule: str, status: Status) -> None:
        self._statuses[rule].add(status)

    def note(self, text: str) -> None:
        self._notes.append(text)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._notes))

    @property
    def failed(self) -> set[str]:
        return set(self._failures)

    def checked(self, rules: Iterable[str]) -> Checked:
        """The outcomes of these rules, and of any other that failed on the way."""
        shown = {*rules, *self._failures}
        outcomes = tuple(self._outcome(rule) for rule in RULES if rule in shown)
        unsure = any(each.status in ("inconclusive", "skipped") for each in outcomes)
        return Checked(
            kind=self._plugin.kind,
            name=self._plugin.name,
            status="failed" if self._failures else "inconclusive" if unsure else "passed",
            rules=outcomes,
            notes=self.notes,
        )

    def _outcome(self, rule: str) -> Outcome:
        worst_first: tuple[Status, ...] = ("skipped", "inconclusive", "passed")
        found = (status for status in worst_first if status in self._statuses[rule])
        return self._failures.get(rule, Outcome(rule=rule, status=next(found, "not applicable")))
