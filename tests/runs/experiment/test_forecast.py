"""The likely cost of a run, and the question before a costly one."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import acebench
from acebench.cli import main
from acebench.experiment.dry_run import forecast
from providers import Anthropic

PRICES = {"model.input_price": 1, "model.output_price": 0}


class Hoarder:
    """Adds 100 tokens to its context at each step, up to `max_tokens`."""

    def __init__(self, max_tokens: int = 10**6):
        self.max_tokens = max_tokens

    def start(self):
        return 0

    def recall(self, state, task, model):
        return "abc\n" * min(100 * state, self.max_tokens)

    def update(self, state, episode, model):
        return state + 1


class Broken(Hoarder):
    def update(self, state, episode, model):
        raise ValueError("it cannot parse the mock")


def likely(method, samples, most=None, **options):
    lines = (json.dumps({"input": f"Is {n} even?", "label": "no"}) for n in range(samples))
    Path("rows.jsonl").write_text("\n".join(lines))
    given = PRICES | ({"hoarder.max_tokens": most} if most else {})
    server = {"model": "m", "base_url": "http://127.0.0.1:9", "set": given}
    arguments = {"method": method, "dataset": "rows.jsonl", "feedback": "label", **server}
    return forecast(arguments | options)[""].likely


@pytest.mark.parametrize(
    ("most", "tokens"), [(None, 100 * 500 * 499 / 2), (10_000, 100 * 100 * 99 / 2 + 400 * 10_000)]
)
def test_a_growing_context_is_carried_on_past_the_rehearsal_up_to_its_limit(most, tokens):
    forecast = likely(Hoarder, 500, most)
    assert forecast.calls == 1000
    assert forecast.dollars == pytest.approx(tokens / 1e6, rel=0.03)


def test_a_method_that_fails_in_the_rehearsal_is_named_and_counts_as_the_baseline():
    forecast = likely(Broken, 10)
    assert (forecast.calls, forecast.unrehearsed) == (20, ("broken",))


def test_what_the_folder_holds_is_not_forecast_again(serve):
    options = {"method": "icl", "model": "m", "base_url": serve(lambda _: "no").url, "limit": 10}
    options |= {"feedback": "label", "out": "run"}
    with pytest.raises(acebench.Stopped):
        acebench.run(**options, max_calls=15, concurrency=1)
    assert forecast(options)[""].likely.calls == 5


@pytest.mark.parametrize(
    ("price", "flags", "typed", "is_asked", "code"),
    [
        (50_000, [], "n\n", True, 2),
        (50_000, [], "y\n", True, 0),
        (50_000, ["--max-cost=500"], "", False, 0),
        (1, [], "", False, 0),
    ],
)
def test_at_a_terminal_a_costly_run_without_a_cap_asks_first(
    hosts, monkeypatch, price, flags, typed, is_asked, code
):
    server = hosts.start(Anthropic, lambda _: "billing")
    monkeypatch.setattr("acebench.cli.dry_run.at_a_terminal", lambda: True)
    command = ["run", "--method=baseline", f"--model={server.model}", "--limit=2", "--out=run"]
    command += ["--set=model.input_price=1", f"--set=model.output_price={price}", *flags]
    result = CliRunner().invoke(main, command, input=typed)
    assert ("no --max-cost. Start it?" in result.output, result.exit_code) == (is_asked, code)
    assert (bool(server.requests), Path("run").exists()) == (not code, not code)
