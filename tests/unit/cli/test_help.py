"""The help, from which the manual's command reference is made."""

import re
import shlex

import attrs
import click
import pytest

from acebench.cli import main
from acebench.experiment.options import DEFAULT_MODEL, Options


@pytest.mark.parametrize("command", main.commands.values(), ids=main.commands)
def test_a_command_explains_each_option_and_has_examples_that_parse(command):
    assert all(each.help for each in command.params if isinstance(each, click.Option))
    examples = re.findall(r"^ +acebench (.+)$", command.help.partition("\b")[2], re.MULTILINE)
    names = []
    for name, *arguments in map(shlex.split, examples):
        main.commands[name].make_context(name, arguments)
        names.append(name)
    assert command.name in names


def test_the_defaults_in_the_help_of_run_are_the_real_ones():
    helps = {each.name: each.help for each in main.commands["run"].params}
    assert f"[default: {DEFAULT_MODEL}]" in helps["model"]
    for field in attrs.fields(Options):
        default = field.default
        if isinstance(default, tuple) and default:
            default = ",".join(map(str, default))
        if type(default) in (str, int):
            assert f"[default: {default}]" in helps[field.name]
