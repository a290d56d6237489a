import json
from pathlib import Path

import pytest

import toys


def test_plugins_are_listed_with_their_defaults(cli):
    listing = json.loads(cli("list", "--plugin", toys.FILE, "--json").stdout)
    methods = {method["name"]: method["options"] for method in listing["methods"]}
    assert methods["blabber"] == {"retries": 1, "keep": 100}
    assert {"baseline", "retrieval", "ace"} <= methods.keys()
    assert not listing["broken"]
    assert "retries=1  keep=100" in cli("list", "--plugin", toys.FILE).stdout


def test_options_are_converted_however_the_class_is_written(cli):
    Path("mine.py").write_text("""from __future__ import annotations
import dataclasses, enum, acebench
from collections.abc import Sequence

class Tone(enum.Enum):
    KIND, BLUNT = "kind", "blunt"

@dataclasses.dataclass
class Mine:
    sizes: list[int] = dataclasses.field(default_factory=list)
    names: Sequence[str] = ()
    k: int | None = None
    tone: Tone = Tone.KIND
    other: OnlyForTyping = 0.5
    learns = False
    def start(self): return repr(self)
    def recall(self, state, task, model): return state

@acebench.hookimpl
def acebench_methods(): return {"mine": Mine}
""")
    assert "sizes=[]" in cli("list", "--plugin", "mine.py").stdout
    options = ["sizes=1, 2", "names=a,b", "k=5", "tone=blunt", "other=2"]
    flags = ["--plugin", "mine.py", "--model", "mock", "--limit", 1, "--out", "run", "--no-check"]
    cli("run", "--method", "mine", *flags, *(f"--set=mine.{each}" for each in options))
    assert next(Path("run/cells").glob("mine-*/context.txt")).read_text() == (
        "Mine(sizes=[1, 2], names=('a', 'b'), k=5, tone=<Tone.BLUNT: 'blunt'>, other=2.0)"
    )


def test_a_plugin_that_fails_to_import_is_named_and_the_others_work(cli):
    Path("broken.py").write_text("\nimport nothing_like_this")
    result = cli("list", "--plugin", "broken.py", "--plugin", toys.FILE)
    assert result.exit_code == 0
    assert "blabber" in result.stdout
    assert "No module named 'nothing_like_this'" in result.stderr
    assert "broken.py, line 2" in result.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@acebench.hookimpl\ndef acebench_method(): return {}", "unknown hook 'acebench_method'"),
        ("def acebench_methods(): return {'a': dict}", "marked with @acebench.hookimpl"),
        (
            "@acebench.hookimpl\ndef acebench_methods(): return {'icl': type('C', (), {})}",
            "Two plugins provide",
        ),
        ("@acebench.hookimpl\ndef acebench_methods(): return {'a': {}}", "as a class"),
        ("@acebench.hookimpl\ndef acebench_methods(): return {'../a': dict}", "cannot name"),
    ],
)
def test_a_misspelt_hook_or_a_bad_name_is_an_error(cli, source, message):
    Path("mine.py").write_text(f"import acebench\n{source}")
    result = cli("list", "--plugin", "mine.py")
    assert result.exit_code == 2
    assert message in result.stderr
