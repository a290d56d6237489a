import hashlib
import re
import shutil
import tomllib
from importlib import resources

import pytest

import acebench
from acebench_datasets.helpdesk import Helpdesk
from manual import ROOT

SPLITS = ["train", "dev", "test", "shifted"]


def inputs(split, **options):
    return [sample.task.input for sample in Helpdesk(**options).load(split)]


def wording(name):
    return tomllib.loads(resources.files("acebench_datasets.helpdesk").joinpath(name).read_text())


def test_splits_are_disjoint_whatever_the_seed_and_size():
    found = [
        {text for seed in (0, 1) for text in inputs(split, size=600, seed=seed)} for split in SPLITS
    ]
    assert len(set().union(*found)) == sum(map(len, found)) > 4 * 600


def test_a_larger_size_extends_a_split_and_another_seed_changes_it():
    assert inputs("test", size=700)[:48] == inputs("test") != inputs("test", seed=1)


def test_the_default_samples_are_the_ones_that_scores_were_published_on():
    samples = [sample for split in SPLITS for sample in Helpdesk().load(split)]
    text = "".join(s.task.instructions + s.task.input + s.label for s in samples)
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == "e4f1c4839eb5"


@pytest.mark.parametrize(("split", "name"), [("test", "wording.toml"), ("shifted", "shifted.toml")])
def test_labels_follow_the_documented_rules(split, name):
    words = wording(name)

    def mentions(kind, text):
        return any(re.search(rf"\b{word}\b", text) for word in words[kind])

    def desk(text):
        topic = re.search(r"Topic: (\w+)", text)[1]
        if topic == words["billing"]["topic"]:
            return "cedar" if int(re.search(r"\$(\d+)", text)[1]) >= 500 else "maple"
        if topic == words["delivery"]["topic"]:
            return "willow" if mentions("foreign_cities", text) else "cedar"
        if topic == words["login"]["topic"]:
            return "oak" if mentions("business_accounts", text) else "willow"
        return "maple" if mentions("battery_products", text) else "oak"

    samples = Helpdesk(size=400).load(split)
    assert [desk(sample.task.input) for sample in samples] == [sample.label for sample in samples]
    routes = {(sample.task.input.splitlines()[1], sample.label) for sample in samples}
    assert len(routes) == 8


LISTS = {
    "outside the United States": "foreign_cities",
    "in Europe": "european_cities",
    "in Asia": "asian_cities",
    "in Africa": "african_cities",
    "in Canada": "canadian_cities",
    "a business": "business_accounts",
    "a sports club": "sports_accounts",
    "a religious body": "religious_accounts",
    "a government": "government_accounts",
    "a battery": "battery_products",
    "a musical instrument": "musical_products",
    "for cooking": "kitchen_products",
    "a garden tool": "garden_products",
}


@pytest.mark.parametrize("rules", [None, *range(8)])
@pytest.mark.parametrize(("split", "name"), [("test", "wording.toml"), ("shifted", "shifted.toml")])
def test_following_the_ceiling_gives_the_labels(rules, split, name):
    dataset, words = Helpdesk(size=120, rules=rules), wording(name)
    pattern = r"Topic (\w+) \(also called (\w+)\): the desk is (\w+), but (\w+) if (.*)\."
    lines = re.findall(pattern, dataset.ceiling())

    def holds(condition, text):
        if threshold := re.search(r"\$(\d+)", condition):
            is_under = int(re.search(r"\$(\d+)", text)[1]) < int(threshold[1])
            return is_under == ("under" in condition)
        [kind] = [kind for ending, kind in LISTS.items() if condition.endswith(ending)]
        return any(re.search(rf"\b{word}\b", text) for word in words[kind])

    for sample in dataset.load(split):
        text = sample.task.input
        topic = re.search(r"Topic: (\w+)", text)[1]
        [(desk, other, condition)] = [line[2:] for line in lines if topic in line[:2]]
        assert sample.label == (other if holds(condition, text) else desk)
        assert sample.label in sample.task.instructions
        assert (dataset.score(sample, desk), dataset.score(sample, other)) in [(1, 0), (0, 1)]


def test_each_seed_draws_its_own_rules_whatever_the_tickets():
    assert len({Helpdesk(rules=seed).ceiling() for seed in (None, *range(20))}) == 21
    assert Helpdesk(rules=3, seed=1).ceiling() == Helpdesk(rules=3).ceiling()


@pytest.mark.slow
def test_a_run_from_before_the_option_matches_the_usual_rules():
    shutil.copytree(ROOT / "tests" / "releases/0.1.0/first-party", "old")
    assert acebench.verify("old").rules["SCORE-1"] == "passed"


def test_the_shifted_split_reuses_no_wording():
    def phrases(value):
        if isinstance(value, str):
            return {value} - {""}
        return set().union(*map(phrases, value.values() if isinstance(value, dict) else value))

    assert not phrases(wording("wording.toml")) & phrases(wording("shifted.toml"))


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        *((right, 1) for right in ("oak", "The **Oak** desk.", "Not maple, but oak.")),
        *((right, 1) for right in ("oak\n\nMaple handles the logins.", "Topic: x\nDesk: Oak")),
        *((wrong, 0) for wrong in ("oak or maple", "soaked", "cedar", "It is not oak.")),
        *((wrong, 0) for wrong in ("maple\noak", "Maple. The runner-up is oak.", "Nicht oak")),
    ],
)
def test_an_answer_must_name_the_right_desk_and_no_other(answer, score):
    sample = acebench.Sample(task=acebench.Task(id="t", input=""), label="oak")
    assert Helpdesk().score(sample, answer) == score


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--split", "valid"], "shifted"), (["--set", "dataset.size=100001"], "100000")],
)
def test_an_unknown_split_or_a_huge_size_is_refused(cli, flags, cause):
    result = cli("run", "--method", "icl", "--model", "mock", *flags)
    assert result.exit_code == 2
    assert cause in result.output


def topic_of(sample):
    return re.search(r"Topic: (\w+)", sample.task.input)[1]


@pytest.mark.parametrize("rules", [None, 0, 1, 2])
def test_with_drift_the_labels_follow_each_periods_ceiling_and_was_the_one_before(rules):
    dataset = Helpdesk(drift=True, rules=rules)
    ceiling = dataset.ceiling()
    assert ceiling["1"] == ceiling["3"] == Helpdesk(rules=rules).ceiling() != ceiling["2"]

    def desk(sample, period):
        line = r"payments .* is (\w+), but (\w+) if the amount is (under )?\$(\d+)"
        usual, other, under, threshold = re.search(line, ceiling[period]).groups()
        is_under = int(re.search(r"\$(\d+)", sample.task.input)[1]) < int(threshold)
        return other if is_under == bool(under) else usual

    for sample in dataset.load("test"):
        if topic_of(sample) != "payments":
            assert not sample.hidden
            continue
        assert sample.label == desk(sample, sample.period)
        before = {"2": "1", "3": "2"}.get(sample.period)
        assert sample.hidden.get("was") == (before and desk(sample, before)) != sample.label


@pytest.mark.parametrize(("size", "changed"), [(24, 4), (48, 8)])
def test_each_change_has_enough_tickets_to_recover_in(size, changed):
    samples = Helpdesk(size=size, drift=True).load("test")
    assert len({sample.task.id for sample in samples}) == size
    assert [s.period for s in samples if s.hidden] == ["2"] * changed + ["3"] * changed


def test_retests_are_fresh_tickets_of_a_topic_that_only_their_period_has():
    dataset = Helpdesk(size=600, drift=True)
    retests = dataset.load("retest")
    stable = {("1", "shipping"), ("2", "passwords"), ("3", "warranty")}
    assert {(sample.period, topic_of(sample)) for sample in retests} == stable
    assert {(s.period, topic_of(s)) for s in dataset.load("test")} - stable == {
        (period, "payments") for period in "123"
    }
    seen = {sample.task.id for split in SPLITS for sample in dataset.load(split)}
    assert len({sample.task.id for sample in retests} - seen) == 300


def test_drift_leaves_the_other_splits_alone_and_only_it_has_retests():
    for split in ("train", "dev", "shifted"):
        assert Helpdesk(drift=True).load(split) == Helpdesk().load(split)
    with pytest.raises(acebench.MissingSplit):
        Helpdesk().load("retest")
