"""The checks of `acebench check` as pytest cases, for a plugin's own tests."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pytest

from acebench.conformance.checks import Files, check_each, rules_for, select
from acebench.conformance.outcomes import Checked
from acebench.loading.sandbox_options import SandboxOptions

__all__ = ["conformance"]


def conformance(
    name: str,
    *,
    plugin: Files = (),
    set: Mapping[str, Any] | None = None,
    pass_env: str | Iterable[str] = (),
) -> Callable[..., None]:
    """Return a pytest test that checks a plugin, with a case for each rule.

    Give it a name that pytest collects. The arguments are those of `acebench.check`. A rule whose
    check is inconclusive fails.

    ```python
    from acebench.testing import conformance

    test_conformance = conformance("lessons", plugin="lessons.py")
    ```
    """
    chosen, _ = select(name, plugin, set, SandboxOptions.of(None, pass_env, None))

    @functools.cache
    def findings() -> dict[str, Checked]:
        found = check_each(chosen, set or {}, None, 0, strict=True)
        return {each.kind: each for each in found}

    cases = [(each.kind, rule) for each in chosen for rule in rules_for(each.kind)]

    @pytest.mark.parametrize(("kind", "rule"), cases)
    def test(kind: str, rule: str) -> None:
        checked = findings()[kind]
        (outcome,) = (each for each in checked.rules if each.rule == rule)
        if outcome.status == "failed":
            pytest.fail(str(outcome), pytrace=False)
        if outcome.status == "inconclusive":
            pytest.fail("\n".join([f"{rule} is inconclusive.", *checked.notes]), pytrace=False)
        if outcome.status == "skipped":
            pytest.skip("it cannot be checked until another failure is fixed")

    return test
