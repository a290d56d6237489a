"""How often luck alone earns a verdict, over many whole runs."""

import json

import lucky


def test_path_luck_alone_seldom_gets_a_verdict(serve, cli):
    server, _ = serve(lucky.model()), lucky.write(numbers=range(100))
    methods, runs = [], []
    for world in range(40):
        options = "--set=lucky.luck=0.1", f"--set=lucky.world={world}", "--seeds=0,1,2", "--json"
        lucky.write(numbers=range(100 * world, 100 * world + 100))
        flags = lucky.flags(server, "--method=lucky", *options, out=f"{world}/run")
        summary = json.loads(cli(*flags).stdout)
        methods += [each["verdict"] for each in summary["spreads"]]
        runs += [each["verdict"] for each in summary["results"] if each["feedback"]]
    clear = [sum(each != "no clear difference" for each in found) for found in (methods, runs)]
    print(f"Clear verdicts: {clear[0]} of {len(methods)} methods, {clear[1]} of {len(runs)} runs")
    assert len(methods) == 40 and clear[0] <= 4 and clear[1] > 12
