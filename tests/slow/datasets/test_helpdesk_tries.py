import json
from pathlib import Path

import pytest

import acebench
import desks
from acebench.runlog.reader import Run


def test_a_run_resumes_and_is_admitted_without_trusting_code(serve):
    server = serve(desks.reply)
    options = {"model": "m", "base_url": server.url, "ceiling": True, "out": "run"}
    options["set"] = desks.INTERACTIVE | {"dataset.size": 4}
    with pytest.raises(acebench.Stopped):
        acebench.run("retrieval", max_calls=9, **options)
    assert acebench.run("retrieval", **options).finished
    assert Run(Path("run")).config.experiment.agent.name == "react"
    assert acebench.verify("run", strict=True).admitted

    config = json.loads(Path("run/run.json").read_text())
    config["constants"]["test"]["answer"] = "oak"
    Path("run/run.json").write_text(json.dumps(config))
    Path("run/results.json").unlink()
    assert "misstates the best constant" in acebench.verify("run").findings[0].message


def test_a_forecast_counts_four_tries_a_ticket(cli):
    flags = ["--set=dataset.interactive=true", "--set=dataset.size=3", "--feedback=none"]
    result = cli("run", "--method=icl", "--model=mock", *flags, "--dry-run", "--json")
    assert json.loads(result.stdout)["likely_calls"] == 2 * 3 * 4
