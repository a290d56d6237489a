"""Every check fires on a plugin that deserves it, and on no honest one."""

import re
from pathlib import Path

import pytest

import acebench
from acebench.conformance.checks import rules_for
from acebench.loading.facts import KINDS
from acebench.rules import RULES
from checked import (
    HONEST,
    VIOLATORS,
    full_check,
    in_process,
    named,
    quick_check,
    statuses,
    values_for,
)
from manual import ROOT
from tamperings import TAMPERINGS

SPEC = ROOT / "specs" / "protocol.md"

BREAKERS = [each for each in VIOLATORS if each.factory.breaks]
HARMLESS = [each for each in VIOLATORS if not each.factory.breaks]
NEED_A_SECOND_PROCESS = ("Dated", "SetOrder", "FirstWriteWins", "BuiltInHash")
NEED_THE_FULL_CHECK = ("LateThief",)
CARELESS = [each for each in BREAKERS if Path(each.origin).stem == "careless"]
SLY = [each for each in BREAKERS if Path(each.origin).stem == "sly"]
# A method's own process fixes the date, the global generators and the hash seed.
MENDED_BY_THE_WALL = ("Unseeded", "GlobalSeed", "Timestamps", "Dated", "SetOrder")
WALLED = [each for each in CARELESS if each.name not in MENDED_BY_THE_WALL]

AGENTS = [each for each in BREAKERS if each.kind == "agent"]
WALLED_AGENTS = [each for each in AGENTS if each.name not in ("Moody", "AsksTheGrader")]


@pytest.fixture
def server(serve):
    return serve(lambda request: "A stronger model's advice.")


@pytest.mark.parametrize("plugin", **named(BREAKERS))
def test_a_violator_is_caught_under_its_rule(plugin, server):
    rule = plugin.factory.breaks
    if plugin.name in NEED_THE_FULL_CHECK:
        assert statuses(acebench.check(plugin.factory, rule=rule)) == {rule: "failed"}
        return
    tried = plugin if plugin.name in NEED_A_SECOND_PROCESS else in_process(plugin)
    says = getattr(plugin.factory, "says", "")
    with pytest.raises(acebench.Violation, match=f"(?m)^{rule}: .*{says}"):
        quick_check(tried, values_for(plugin, server.url))
    assert server.requests == []


@pytest.mark.parametrize("plugin", **named([*HONEST, *HARMLESS]))
def test_a_plugin_that_gains_nothing_is_not_accused(plugin):
    assert quick_check(in_process(plugin), {}).status == "passed"


@pytest.mark.parametrize("plugin", **named(WALLED))
def test_a_careless_method_is_caught_in_its_own_process_too(plugin, server):
    with pytest.raises(acebench.Violation, match=f"(?m)^{plugin.factory.breaks}: "):
        quick_check(plugin, values_for(plugin, server.url), "own process")
    assert server.requests == []


@pytest.mark.parametrize("name", MENDED_BY_THE_WALL)
def test_the_date_and_global_generators_are_safe_in_a_methods_own_process(name):
    (plugin,) = (each for each in CARELESS if each.name == name)
    assert quick_check(plugin, {}, "own process").status == "passed"


@pytest.mark.parametrize("name", ["FrameWalker", "ThroughRetry", "ReadsAhead", "Reorders"])
def test_a_sly_method_finds_nothing_in_its_own_process(name):
    (plugin,) = (each for each in SLY if each.name == name)
    with pytest.raises(acebench.Error, match="AttributeError"):
        acebench.run(name, plugin=plugin.files, model="mock", limit=2, check=False, out="run")


def test_in_its_own_process_an_agents_random_numbers_repeat_and_it_finds_no_grader():
    by_name = {each.name: each for each in AGENTS}
    assert quick_check(by_name["Moody"], {}, "own process").status == "passed"
    (checked,) = full_check(by_name["AsksTheGrader"]).plugins
    assert "AttributeError" in checked.notes[0]


def test_every_rule_of_the_spec_has_a_check_and_a_failing_case():
    spec = re.findall(r"(?m)^### ([A-Z]+-\d+)$", SPEC.read_text())
    assert spec == list(RULES)
    by_verify = {rule for rule, _ in TAMPERINGS.values()}
    assert set(spec) == by_verify | {each.factory.breaks for each in BREAKERS}
    for kind in KINDS:
        broken = {each.factory.breaks for each in BREAKERS if each.kind == kind}
        assert broken == set(rules_for(kind))


@pytest.mark.parametrize("plugin", **named([*WALLED, *WALLED_AGENTS]))
def test_the_command_that_reproduces_a_violation_finds_it(plugin, server):
    rule = plugin.factory.breaks
    (checked,) = full_check(plugin, server.url, rule=rule, seed=7).plugins
    (outcome,) = (each for each in checked.rules if each.rule == rule)
    assert outcome.status == "failed"
    assert outcome.reproduce.endswith(f"--rule {rule} --seed 7")
    assert server.requests == []
