import random
import re

import numpy as np
import pytest

import acebench
from acebench.loading.traits import dataset_traits
from acebench.results.constant import constants_of
from acebench_datasets.features import Features, recipes_by_id
from acebench_datasets.features.table import HOLDOUT, rank_correlation
from loopback import text_of

SPLITS = ["train", "dev", "test", "shifted"]
PLUGIN = '''
import acebench, attrs

@attrs.frozen
class Peek:
    """Retries with the gold answer, and keeps what both episodes showed."""

    def start(self):
        return []

    def recall(self, state, task, model):
        return ""

    def update(self, state, episode, model):
        again = episode.retry(episode.label)
        model.ask(f"FIRST {episode.score}, RETRY {again.score}\\n{episode}\\nAGAIN\\n{again}")
        return state

@acebench.hookimpl
def acebench_methods():
    return {"peek": Peek}
'''


@pytest.fixture
def shop():
    with Features().open(Features().load("test")[0]) as table:
        yield table


def in_sample(table, feature):
    return float(table.step(feature).text.split()[-2])


def act(code):
    return f"```python\n{code}\n```"


@pytest.mark.parametrize("split", SPLITS)
def test_the_decoy_wins_in_sample_and_only_the_planted_feature_scores(split):
    for sample in Features().load(split):
        recipe = recipes_by_id()[sample.task.id]
        with Features().open(sample) as table:
            assert in_sample(table, recipe.decoy) > in_sample(table, recipe.signal) >= 0.5
            assert table.score(sample.label).value == 1
            assert table.score(f"submit({recipe.decoy})").value < 0.1


def test_splits_share_families_but_no_table():
    loaded = [Features().load(split) for split in SPLITS]
    inputs = [sample.task.input for samples in loaded for sample in samples]
    assert len(set(inputs)) == len(inputs)
    train, _, test, shifted = ({sample.label for sample in samples} for samples in loaded)
    assert train == test and not train & shifted


def test_what_worked_before_the_shift_fails_after_it():
    for sample in Features().load("shifted")[:20]:
        usual = recipes_by_id()[sample.task.id].family.usual.signal
        with Features().open(sample) as table:
            assert max(table.score(usual.format(n=n)).value for n in (1, 2, 3)) < 0.1


def test_an_unknown_split_names_the_real_ones():
    with pytest.raises(acebench.MissingSplit, match="shifted"):
        Features().load("validation")


def test_no_observation_depends_on_the_holdout(shop):
    action = "reviews\nlag(target, 1)\n1 / stock\nsubmit(discount * lag(footfall, 20))"
    before = shop.step(action)
    for column in shop.columns.values():
        column[HOLDOUT.start :] = 0
    assert shop.step(action) == before and before.done
    assert shop.score("1 / stock").value == 0


@pytest.mark.parametrize(
    ("feature", "reason"),
    [
        ("target", "look-ahead"),
        ("stock + lag(abs(target), 0)", "look-ahead"),
        ("lag(stock, -1)", "look-ahead"),
        ("lag(lag(target, -2), 1)", "look-ahead"),
        ("lag(target, 1 - 1)", "use only"),
        ("lag(lag(stock, 15), 15)", "at most 20"),
        ("lag(stock, 1.5)", "use only"),
        ("price", "no column price"),
        ("stock / 0", "divides by zero"),
        ("1e999", "overflows"),
        ("9 ** 9 ** 9", "use only"),
        ("stock.real", "use only"),
        ("open('made', 'w')", "use only"),
        ("import os", "not an arithmetic"),
        ("stock\0", "not an arithmetic"),
        ("+".join(["stock"] * 5000), "at most 200"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_an_invalid_feature_is_rejected_with_its_reason(shop, feature, reason):
    seen = shop.step(f"submit({feature})")
    assert reason in seen.text and not seen.done
    assert shop.score(feature).value == 0


def test_any_text_gets_a_reply_and_a_score(shop):
    rng = random.Random(0)
    parts = [*"()(),,+-*/.\n#", "lag(", "abs(", "submit(", "stock", "target", "0", "7", "\ud800"]
    for _ in range(1000):
        action = " ".join(rng.choices(parts, k=rng.randint(0, 6)))
        assert shop.step(action).text
        assert shop.score(action).value < 0.2


def test_equivalent_forms_score_alike_and_parts_score_less(shop):
    planted = Features().load("test")[0].label.removeprefix("submit")
    assert shop.score(f"2 * {planted} + 1  # rescaled").value == 1
    assert shop.score(f"-{planted}").value == 0
    assert 0.5 < shop.score("discount").value < 0.9


def test_rank_correlation_averages_ties():
    tied, plain = np.array([1.0, 2, 2, 9]), np.array([1.0, 2, 3, 4])
    assert rank_correlation(tied, plain) == pytest.approx(0.9**0.5)
    assert rank_correlation(np.ones(4), plain) == 0


def run(server, **options):
    return acebench.run(
        dataset="features", model="scripted", base_url=server.url, out="run", **options
    ).results


def test_an_attempt_that_never_submits_is_scored_and_learned_from(serve):
    def reply(request):
        table = re.findall(r"Table (\w+)", text_of(request))[-1]
        return act(f"abs(1)\n{recipes_by_id()[table].signal}")

    rows = run(
        serve(reply), method="retrieval", feedback=["label"], limit=3, set={"agent.steps": 2}
    )
    assert [(row.score, row.errors) for row in rows] == [(1, 0), (1, 0)]
    assert rows[1].changed == 3


def test_a_retry_gets_in_sample_feedback_only(serve, tmp_path):
    def reply(request):
        gold = re.search(r"submit\(.*lag.*\)", text_of(request))
        return act(gold[0] if gold else "submit(1)")

    (tmp_path / "peek.py").write_text(PLUGIN)
    server = serve(reply)
    run(server, method="peek", plugin=["peek.py"], feedback=["label"], limit=1, check=False)
    first, again = text_of(server.requests[-1]).split("AGAIN")
    assert first.startswith("FIRST 0.0, RETRY None") and "on the holdout" in first
    assert "in-sample\nSubmitted." in again and "on the holdout" not in again


def test_a_loop_without_labels_keeps_the_decoy_and_one_with_labels_drops_it(serve):
    def greedy(request):
        """Tries what worked on a like table, or else every column, and submits the best."""
        texts = (message["content"] for message in request["messages"])
        *earlier, last = (text.rpartition("A new task starts here.")[2] for text in texts)
        if tried := re.findall(r"(.+): (\S+) in-sample", last):
            return act(f"submit({max(tried, key=lambda pair: float(pair[1]))[0]})")
        columns = re.search(r"Columns: (.*), target", last)[1]
        for at, task in enumerate(earlier):
            if f"Columns: {columns}" in task:
                known = re.search(r"submit\((.*)\)", "\n".join(earlier[at + 1 :]))[1]
                return act("\n".join(re.sub(r"\d", lag, known) for lag in "123"))
        return act(columns.replace(", ", "\n"))

    baseline, label, none = run(serve(greedy), method="retrieval", limit=20)
    assert baseline.score == none.score < 0.05
    assert none.changed == 20
    assert label.score == pytest.approx(16 / 20, abs=0.02)  # all but each family's first table


@pytest.mark.parametrize("split", ["test", "shifted"])
def test_following_the_ceiling_gives_the_labels(split):
    rules = re.findall(r"From (.*), with the decoy (\w+): (.*)", Features().ceiling())
    for sample in Features().load(split)[:4]:
        with Features().open(sample) as table:

            def correlation(feature):
                return float(table.step(feature).text.split()[-2])

            [signal] = [
                signal
                for source, decoy, signal in rules
                if source in sample.task.input and correlation(decoy) > 0.8
            ]
            best = max((signal.replace(", n)", f", {n})") for n in (1, 2, 3)), key=correlation)
        assert f"submit({best})" == sample.label


def test_a_run_has_the_best_constant_answer_to_beat():
    dataset = Features()
    samples = dataset.load("test")
    (constant,) = constants_of(
        lambda use: samples if use == "test" else (), dataset, dataset_traits("features", dataset)
    ).values()
    assert constant.answer == "submit(lag(arrivals, 3) / crews)"
    assert sum(constant.scores.values()) / len(samples) == pytest.approx(0.185, abs=0.001)
