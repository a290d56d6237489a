import json
import re
from pathlib import Path

import attrs
import jsonschema
import pytest
import zstandard

import acebench
import toys
from acebench.canonical import converter, digest, dumps
from acebench.experiment.suite import read_suite
from acebench.models.request import Request
from acebench.protocol.order import Split, limited
from acebench.protocol.periods import periods_of
from acebench.rules import RULES, SPEC_VERSION
from acebench.runlog.config import Cell
from acebench.runlog.records import Refused, StepKey
from acebench.runlog.writer import CellWriter, write_suite
from loopback import Raw, error
from manual import ROOT

SPECS = ROOT / "specs"
VECTORS = json.loads((SPECS / "order-vectors.json").read_bytes())
DIGESTS = json.loads((SPECS / "digest-vectors.json").read_bytes())
RECORDS = vars(acebench) | {"Request": Request}
SAMPLES = [
    acebench.Sample(task=acebench.Task(id=name, input=""), label="", group=group)
    for name, group in VECTORS["groups"].items()
]


@pytest.mark.parametrize("vector", VECTORS["orders"])
def test_the_order_matches_the_published_vectors(vector):
    for rows in (SAMPLES, SAMPLES[::-1]):
        order = Split(name="test", samples=tuple(rows)).ordered(vector["seed"], vector["epoch"])
        assert [sample.task.id for sample in order] == vector["order"]


@pytest.mark.parametrize("vector", VECTORS["limits"])
def test_limits_match_the_published_vectors(vector):
    for rows in (SAMPLES, SAMPLES[::-1]):
        assert [sample.task.id for sample in limited(rows, vector["limit"])] == vector["picked"]


@pytest.mark.parametrize("vector", VECTORS["periods"])
def test_periods_match_the_published_vectors(vector):
    rows = [
        acebench.Sample(task=acebench.Task(id=name, input=""), label="", period=period)
        for name, period in vector["rows"].items()
    ]
    split = Split(name="test", samples=tuple(rows), periods=periods_of(rows))
    assert [sample.task.id for sample in split.ordered(vector["seed"])] == vector["order"]
    assert [sample.task.id for sample in limited(rows, vector["limit"])] == vector["picked"]


@pytest.mark.parametrize("vector", DIGESTS["records"], ids=lambda vector: vector["record"])
def test_digests_match_the_published_vectors(vector):
    record = converter.structure(vector["given"], RECORDS[vector["record"]])
    assert dumps(record) == vector["json"]
    assert digest(vector["json"]) == vector["digest"]


@pytest.mark.parametrize("vector", DIGESTS["cells"])
def test_cell_ids_match_the_published_vectors(vector):
    assert converter.structure(vector["given"], Cell).identity == vector["digest"]


def test_a_field_that_is_added_later_counts_only_when_it_is_set():
    fields = {"id": attrs.field(), "input": attrs.field(), "instructions": attrs.field(default="")}
    later = attrs.make_class("Task", fields | {"images": attrs.field(default=())})
    later.__module__ = acebench.Task.__module__
    assert dumps(later("a", "b")) == dumps(acebench.Task(id="a", input="b"))
    assert dumps(later("a", "b", images=("c",))).endswith(',"images":["c"]}')


def test_the_spec_has_the_codes_version_and_rules_each_with_its_reason():
    text = (SPECS / "protocol.md").read_text()
    assert text.startswith(f"# The acebench protocol, version {SPEC_VERSION}\n")
    rules = dict(re.findall(r"^### (\S+)\n(.*?)(?=^##)", text, re.DOTALL | re.MULTILINE))
    assert list(rules) == list(RULES)
    assert all(
        "MUST" in body and "*Reason.*" in body and "*Held*" in body for body in rules.values()
    )


def test_a_run_folder_fits_the_schema_and_has_no_key_that_it_lacks(serve):
    busy = [Raw(429, {}, {"Retry-After": "0"})]
    server = serve(lambda request: busy.pop() if busy else toys.half_right(request))
    small = {"feedback": "label", "limit": 1, "train_limit": 1}
    first = toys.run(server, ["blabber", "tuner"], setting="offline", control=True, **small)
    state = f"run/cells/{first.results[1].cell}"
    toys.run(server, warm_start=state, set={"probe.coverage": 0.5}, out="warm", **small)
    stubborn = serve(lambda request: "OK" if "Say OK." in str(request) else error(500, "Oops."))
    toys.run(stubborn, "baseline", settle=True, out="settled", **small)
    writer = CellWriter(Path("settled"), Cell(id="a", method="a", feedback=None, seed=0), ())
    where = StepKey(phase="test", epoch=0, task="a", stage="update")
    writer.write(Refused(where=where, reasons={"No such route.": 1}))
    writer.close()
    Path("rows.csv").write_text("input,label\nWhy?,It rained.\n")
    judged = {"dataset": "rows.csv", "set": {"dataset.scorer": "judge"}}
    acebench.run("baseline", model="mock", out="judged", **judged)
    acebench.run("baseline", suite="quick", task="helpdesk", model="mock", limit=1, out="suite")
    write_suite(Path("quoting"), read_suite("ace-appworld").config({}, None))

    schema = json.loads((SPECS / "run-format.schema.json").read_bytes())
    for definition in schema["$defs"].values():
        if "properties" in definition:
            definition["additionalProperties"] = False
    patterns = {
        "config": "*/run.json",
        "suite": "*/suite.json",
        "state": "*/cells/*/state.json",
        "sample": "*/samples/*.zst",
        "record": "*/cells/*/*.jsonl*",
    }
    types = set()
    for name, pattern in patterns.items():
        validator = jsonschema.Draft202012Validator(schema | {"$ref": f"#/$defs/{name}"})
        values = [value for path in Path().glob(pattern) for value in read(path)]
        assert values
        for value in values:
            validator.validate(value)
            types.add(f"#/$defs/{value.get('type')}")
    assert types >= {each["$ref"] for each in schema["$defs"]["record"]["oneOf"]}


def read(path):
    if path.suffix == ".json":
        return [json.loads(path.read_bytes())]
    with (zstandard.open if path.suffix == ".zst" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]
