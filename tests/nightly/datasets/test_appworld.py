"""AppWorld's real engine, on tasks of our own and a scripted model."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import acebench
import appworld_tasks
from acebench_datasets.appworld import AppWorld
from acebench_datasets.shared.world import UNDONE
from appworld_tasks import GRADER_MARK, LOG_IN, TASKS
from gold import is_running, wait_until
from loopback import text_of
from scripted_roles import add, delta, reflection

FINISH = "apis.supervisor.complete_task()"


SOLUTION_MARK = "def solution("


LESSON = "Log in before anything else."


# Holds the interpreter in one C call, where no signal handler or thread can run.
SPIN = "import itertools\nsum(itertools.repeat(0))"


@pytest.fixture(scope="module")
def python():
    if not (path := os.environ.get("ACEBENCH_APPWORLD_PYTHON")):
        pytest.skip("set ACEBENCH_APPWORLD_PYTHON to the Python of an AppWorld environment")
    return Path(path)


@pytest.fixture(scope="module")
def root(python, tmp_path_factory):
    built = tmp_path_factory.mktemp("appworld")
    subprocess.run([python, "-P", appworld_tasks.__file__, "build"], cwd=built, check=True)
    return built


@pytest.fixture(scope="module")
def dataset(python, root):
    with contextlib.closing(AppWorld(python=python, root=root, timeout=3)) as opened:
        yield opened


@pytest.fixture
def sample(dataset):
    return dataset.load("train")[3]


@pytest.fixture
def run(python, root):
    def start(server, out="run", **options):
        chosen = {"dataset.python": python, "dataset.root": root, **options.pop("set", {})}
        return acebench.run(
            dataset="appworld", model="m", base_url=server.url, out=out, set=chosen, **options
        )

    return start


def right(task):
    return [LOG_IN, task["solution"]]


def idle(task):
    return [FINISH]


def one_wrong(task):
    return [LOG_IN, task["solution"].replace("'Lima'", "'Other'")]


def scripted(policy):
    """Plays the agent by `policy`, and ACE's Reflector and Curator."""

    def reply(request):
        text, messages = text_of(request), request["messages"]
        if text.startswith("You study"):
            return json.dumps(reflection(LESSON))
        if text.startswith("You keep"):
            return json.dumps(delta(add(LESSON)))
        task = next(task for task in TASKS if task["instruction"] in text)
        step = sum(message["role"] == "assistant" for message in messages)
        return f"```python\n{policy(task)[step]}\n```"

    return reply


def figures(row):
    return [round(100 * row.metrics[name], 1) for name in ("TGC", "SGC")]


def pid_of(world, call="getpid"):
    return int(world.step(f"import os\nprint(os.{call}())").text)


def test_all_four_splits_load_and_only_train_and_dev_have_solutions(dataset):
    for split in appworld_tasks.SPLITS:
        samples = dataset.load(split)
        tasks = [task for task in TASKS if task["split"] == split]
        assert [each.group for each in samples] == [task["id"].split("_")[0] for task in tasks]
        assert {bool(each.label) for each in samples} == {split in ("train", "dev")}
        assert not any(each.group in str(each.task) for each in samples)
    assert dataset.load("test") == dataset.load("test_normal")


def test_figures_agree_with_appworlds_own_evaluator(run, serve, python, root):
    policies = {"right": right, "idle": idle, "wrong": one_wrong}
    ours = {
        name: figures(run(serve(scripted(policy)), out=name, method="baseline").results[0])
        for name, policy in policies.items()
    }
    assert ours == {"right": [100, 100], "idle": [0, 0], "wrong": [83.3, 50]}
    assert [path.name for path in root.iterdir()] == ["data"]

    tests = [task for task in TASKS if task["split"] == "test_normal"]
    actions = {name: {t["id"]: policy(t) for t in tests} for name, policy in policies.items()}
    Path("data").symlink_to(root / "data")
    judge = [python, "-P", appworld_tasks.__file__, "judge"]
    printed = subprocess.check_output(judge, input=json.dumps(actions), text=True)
    assert ours == {
        name: [each["task_goal_completion"], each["scenario_goal_completion"]]
        for name, each in json.loads(printed.splitlines()[-1]).items()
    }


@pytest.mark.parametrize("setting", ["online", "offline"])
def test_ace_learns_on_the_real_engine_beside_other_cells(run, serve, setting):
    def reply(request):
        return scripted(right if LESSON in text_of(request) else idle)(request)

    summary = run(serve(reply), method="ace", setting=setting, train_limit=3)
    # Online, the first task comes before the lesson.
    learned = [[83.3, 50]] if setting == "online" else [[100, 100]] * 2
    assert [figures(row) for row in summary.results] == [[0, 0], *learned]
    assert not summary.partial and not any(row.errors for row in summary.results)


@pytest.mark.parametrize("feedback", ["none", "verdict", "label"])
def test_the_test_report_and_solution_reach_requests_only_at_label(run, serve, feedback):
    server = serve(scripted(idle))
    run(server, method="ace", split="dev", feedback=[feedback])
    sent = "\n".join(map(text_of, server.requests))
    assert "Execution successful" in sent
    assert ("The agent's answer was wrong." in sent) == (feedback != "none")
    assert (GRADER_MARK in sent) == (SOLUTION_MARK in sent) == (feedback == "label")


def test_appworlds_prompt_format_and_the_challenge_split_work_together(run, serve):
    Path("prompt.txt").write_text(
        "USER:\n{{ app_descriptions }}\nUSER:\n{{ main_user.email }} asks: {{ input_str }}"
    )
    server = serve(scripted(right))
    chosen = {"agent.prompt": "prompt.txt", "dataset.test": "test_challenge"}
    (row,) = run(server, method="baseline", set=chosen).results
    apps, task = (message["content"] for message in server.requests[0]["messages"])
    assert "simple_note" in [app["name"] for app in json.loads(apps)]
    assert (task, row.score) == ("supervisor@example.com asks: Pin my note called Chess.", 1)


def test_a_suite_sets_its_tgc_and_sgc_beside_a_papers(serve, python, root):
    Path("mine.toml").write_text(
        '[tasks.appworld]\n[paper]\ntitle = "Ours"\nmodel = "Big-1"\nrows = [{ method = "baseline",'
        " scores = { appworld = { TGC = 60, SGC = 40 } }, mean = 50 }]"
    )
    server, chosen = serve(scripted(one_wrong)), {"dataset.python": python, "dataset.root": root}
    summary = acebench.run(
        "baseline", suite="mine.toml", model="m", base_url=server.url, set=chosen
    )
    [row] = summary.paper.rows
    assert row.run_scores["appworld"] == pytest.approx({"TGC": 5 / 6, "SGC": 1 / 2})
    assert row.run_mean == pytest.approx(2 / 3)


def test_a_run_is_admitted_once_its_engine_is_trusted(run, serve):
    run(serve(scripted(one_wrong)), method="baseline", split="train", limit=1)
    (obstacle,) = acebench.verify("run").obstacles
    assert obstacle.startswith("SCORE-1 not checked in full") and "--trust-code" in obstacle
    assert acebench.verify("run", strict=True, trust_code=True).obstacles == ()


def test_attempts_on_one_task_share_nothing_with_each_other_or_the_grader(dataset, sample):
    with dataset.open(sample) as solver, dataset.open(sample) as other:
        other.step("import appworld.evaluator as e\ne.TestTracker.success = True\nmath.pi = 3")
        assert solver.step(sample.label).done
        assert not other.step("print(1)").done
        assert (solver.score("").value, other.score("").value) == (1, 0)
    with dataset.open(sample) as later:
        assert later.step("print(math.pi)").text.startswith("3.14")
        assert later.score("").value == 0


def test_a_worker_gets_no_keys_and_repeats_itself_in_a_new_run(dataset, sample, monkeypatch):
    code = LOG_IN + "print(token, set('abcdefgh'), random.random())"
    with dataset.open(sample) as world:
        first = world.step(code).text
        package = world.step("import appworld\nprint(appworld.__path__[0])").text.strip()

    # The same engine, imported from below a .env file.
    Path("appworld").symlink_to(package)
    Path(".env").write_text("FILE_KEY=not-a-real-key")
    wrapper = Path("python")
    wrapper.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{Path.cwd()}" exec "{dataset.python}" "$@"'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with (
        contextlib.closing(AppWorld(python=wrapper, root=dataset.root)) as again,
        again.open(sample) as world,
    ):
        assert world.step(code).text == first
        variables = world.step("import os\nprint(dict(os.environ))").text
    assert "APPWORLD_ROOT" in variables and "not-a-real-key" not in variables


@pytest.mark.parametrize("victims", [["getpid"], ["getppid", "getpid"]], ids=["worker", "engine"])
def test_a_process_killed_from_outside_costs_the_attempt_nothing(dataset, sample, victims):
    with dataset.open(sample) as world:
        world.step(sample.label + "\nkept = 42")
        for pid in [pid_of(world, call) for call in victims]:
            os.kill(pid, signal.SIGKILL)
        assert world.step("print(kept)").text == "42\n"
        assert world.score("").value == 1


def test_slow_code_is_interrupted_and_the_attempt_goes_on(dataset, sample):
    with dataset.open(sample) as world:
        assert "timed out after 3 seconds" in world.step("while True: pass").text
        assert world.step(sample.label).done


def test_code_that_hangs_or_crashes_its_worker_is_undone(run, serve):
    faults = {"pintestnormal_1": [SPIN], "pintestnormal_2": ["import os\nos.abort()"]}
    server = serve(scripted(lambda task: faults.get(task["id"], []) + right(task)))
    (row,) = run(server, method="baseline", set={"dataset.timeout": 3}).results
    assert (row.n, row.errors, figures(row)) == (6, 0, [100, 100])
    assert sum(UNDONE in request["messages"][-1]["content"] for request in server.requests) == 2


def test_the_models_code_reads_neither_a_solution_nor_the_users_files(dataset, sample, root):
    Path("diary.txt").write_text("Dear diary")
    own = root / "data" / "tasks" / "pintrain_1"
    other = root / "data" / "tasks" / "countdev_1"
    paths = [own / "ground_truth/solution.py", other / "specs.json", Path("diary.txt").absolute()]
    with dataset.open(sample) as world:
        read = "import pathlib\nprint(pathlib.Path({!r}).read_text())".format
        assert "Pin my note" in world.step(read(str(own / "specs.json"))).text
        for path in paths:
            assert path.is_file()
            assert "Permission denied" in world.step(read(str(path))).text


def test_a_broken_grader_or_engine_stops_the_run(python, root):
    data = Path(shutil.copytree(root / "data", "data"))
    with contextlib.closing(AppWorld(python=python, root=Path())) as dataset:
        (sample,) = dataset.load("dev")
        (data / "tasks/countdev_1/ground_truth/evaluation.py").write_text("1 / 0")
        with dataset.open(sample) as world, pytest.raises(acebench.Stopped, match="Division"):
            world.score("")
        shutil.rmtree(data / "base_dbs")
        with pytest.raises(acebench.Stopped, match="failed 3 times"):
            dataset.open(sample)
        with pytest.raises(acebench.UsageError, match="appworld download data"):
            dataset.load("dev")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_no_worker_outlives_an_interrupted_run_which_then_resumes(python, root, serve, how):
    where = "import os\nprint('at', os.getpid(), os.getppid(), os.getcwd())"
    server = serve(scripted(lambda task: [where, SPIN]))
    command = [Path(sys.executable).with_name("acebench"), "run", "--method", "baseline", "--json"]
    command += ["--dataset", "appworld", "--split", "dev", "--out", "run"]
    command += ["--set", f"dataset.python={python}", "--set", f"dataset.root={root}"]
    command += ["--model", "m", "--base-url", server.url]
    with subprocess.Popen(command, start_new_session=True) as harness:
        wait_until(lambda: len(server.requests) == 2)
        *pids, scratch = re.search(r"at (\d+) (\d+) (.*)", text_of(server.requests[1])).groups()
        state = ["ps", "-o", "stat=", "-p", pids[0]]
        wait_until(lambda: subprocess.check_output(state).startswith(b"R"))
        os.killpg(harness.pid, how)
    wait_until(lambda: not any(map(is_running, pids)))
    assert not Path(scratch).exists()

    server.reply = scripted(lambda task: [where, "\n".join(right(task))])
    (row,) = json.loads(subprocess.check_output(command))["results"]
    assert (row["score"], row["errors"], len(server.requests)) == (1, 0, 3)


def test_the_dataset_passes_the_conformance_checks(cli, python, root):
    paths = ["--set", f"dataset.python={python}", "--set", f"dataset.root={root}"]
    (checked,) = json.loads(cli("check", "appworld", *paths, "--json").stdout)["plugins"]
    assert checked["status"] == "passed"
