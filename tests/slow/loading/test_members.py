"""A plugin's members and options are validated once, with a plain message."""

import sys

import pytest

import written


@pytest.mark.parametrize(
    ("member", "told"),
    [
        ("needs = 'labels'", """needs = 'labels', which must be "none", "verdict" or "label"."""),
        ("settings = ['live']", "settings = ['live'], which must be a tuple of"),
        ("ablations = ['keep']", "ablations = ['keep'], which must be a dictionary"),
        ("files = 'notes.txt'", "files = 'notes.txt', which must be a function."),
        ("def __init__(self): self.stateful = True", "must set stateful = True on the class"),
    ],
)
def test_a_bad_member_is_named_without_a_traceback(cli, member, told):
    written.write(members=member)
    result = cli("run", *written.FLAGS, "--model=mock")
    assert (result.exit_code, told in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr


def test_a_group_that_is_no_string_is_named_as_that(cli):
    dataset = """
        class Rows:
            def load(self, split):
                task = acebench.Task(id=split, input=split)
                return [acebench.Sample(task=task, label="a", group=1)]
            def score(self, sample, answer):
                return float(answer == sample.label)

        @acebench.hookimpl
        def acebench_datasets():
            return {"rows": Rows}
    """
    written.write(top=dataset)
    for result in (
        cli("run", *written.FLAGS, "--model=mock", "--dataset=rows"),
        cli("check", "rows", "--plugin=mine.py"),
    ):
        assert (result.exit_code, "group=1. Use str()." in result.output) == (1, True)
        assert "repeat itself" not in result.output


def test_a_set_option_arrives_as_a_set_in_the_run_and_in_its_replay():
    written.write(
        members="def __init__(self, tags: frozenset[str] = frozenset()): self.tags = tags",
        recall="return f'{type(self.tags).__name__} {sorted(self.tags)}'",
    )
    assert written.saved(written.run(set={"mine.tags": "b,a"})) == "frozenset ['a', 'b']"
    assert written.not_passed() == {}


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations were evaluated at once")
def test_an_option_may_be_annotated_with_a_name_that_is_imported_only_for_typing():
    written.write(
        members="def __init__(self, keep: int = 1, store: Unknown = None): self.keep = keep",
        recall="return repr(self.keep)",
    )
    assert written.saved(written.run(limit=1, feedback="label", set={"mine.keep": "5"})) == "5"
