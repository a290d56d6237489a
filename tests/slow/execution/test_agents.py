"""A third party's agent runs behind the same wall as a method."""

import textwrap
from pathlib import Path

import pytest

import acebench
import toys

FILES = [toys.FILE, "agent.py"]
OWN_LOOP = """
    def solve(self, task, context, model):
        import openai

        client = openai.OpenAI()
        tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
        messages = [{"role": "user", "content": f"{context}\\n{task.input} {uuid.uuid4()}"}]
        for _ in range(3):
            reply = client.chat.completions.create(model="other", messages=messages, tools=tools)
            message = reply.choices[0].message
            if not message.tool_calls:
                break
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                messages.append({"role": "tool", "tool_call_id": call.id, "content": "Seen."})
        return message.content or ""
"""


def write(members, top=""):
    Path("agent.py").write_text(
        f"import contextlib, os, sqlite3, uuid\nfrom pathlib import Path\nimport acebench\n"
        f"{textwrap.dedent(top)}\nclass Own:\n{members}\n"
        "@acebench.hookimpl\ndef acebench_agents():\n    return {'own': Own}\n"
    )


def run(server=None, **options):
    model = {"model": "m", "base_url": server.url} if server else {"model": "mock"}
    usual = {"dataset": "items", "agent": "own", "plugin": FILES, "out": "run", "limit": 2}
    return acebench.run("icl", **usual | model | {"concurrency": 2} | options)


def looks_first(request):
    from loopback import tool_call

    return "x" if len(request["messages"]) > 1 else {"tool_calls": [tool_call("look", {})]}


@pytest.mark.nightly
def test_its_own_client_and_tool_loop_are_metered_held_to_the_budget_and_replayed(serve, cli):
    write(OWN_LOOP)
    server = serve(looks_first)
    with pytest.raises(acebench.Stopped):
        run(server, max_calls=5)
    assert len(server.requests) == 5
    summary = run(server, check=False)
    checks = sum("Call your tool" in str(request) for request in server.requests)
    assert summary.cost.calls == len(server.requests) == 12 + checks
    assert {request["model"] for request in server.requests} == {"m"}
    stages = [row.cost.stages for row in summary.results]
    assert [sum(s.calls for s in own if s.role != "health_check") for own in stages] == [4, 4, 4]

    assert "source/0/agent.py" in cli("pack", "run", "--out=entry.zip").stdout
    Path("agent.py").unlink()
    assert acebench.verify("entry.zip", plugin=toys.FILE, trust_code=True).admitted
    assert len(server.requests) == 12 + checks


def test_it_cannot_reach_another_server(serve):
    other = serve(looks_first)
    write(OWN_LOOP.replace("OpenAI()", f"OpenAI(base_url={other.url!r})"))
    for check in (True, False):
        with pytest.raises(acebench.Violation, match=r"COST-1: .* opens its own connection"):
            run(check=check)
    assert not other.requests


def test_run_check_and_verify_agree_that_it_drops_the_context():
    write("    def solve(self, task, context, model): return model.ask(task.input)")
    with pytest.raises(acebench.Violation, match=r"AGENT-1: .* drops the context"):
        run()
    assert not acebench.check("own", plugin="agent.py", rule="AGENT-1").ok
    run(check=False)
    assert acebench.verify("run", plugin=FILES).rules["AGENT-1"] == "failed"


def test_each_attempt_begins_in_an_emptied_folder():
    write("""
    def solve(self, task, context, model):
        Path("scratch").touch(exist_ok=False)
        return model.ask(f"{context} {task.input}")
    """)
    assert run(concurrency=1).finished
    assert not Path("scratch").exists()


def test_its_workspace_stays_on_its_thread_and_is_logged():
    top = """
        class Table:
            def __init__(self):
                self.database = sqlite3.connect("table.db")

            def step(self, action):
                if not action:
                    raise acebench.Failure("environment", "Empty.")
                return acebench.Observation(text=str(self.database.execute(action).fetchone()))
    """
    members = """
    def workspace(self):
        return contextlib.nullcontext(Table())

    def solve(self, task, context, model, step):
        with contextlib.suppress(acebench.Failure):
            return step("").text
        return acebench.Attempt(answer=step("select 6 * 7").text, trace=model.ask(str(context)))
    """
    write(members, top)
    run()
    assert '"answer":"(42,)"' in next(Path("run").glob("cells/icl*/steps.jsonl")).read_text()
    assert acebench.verify("run", plugin=FILES).admitted


def test_an_environment_is_stepped_on_the_thread_that_opened_it():
    top = """
        class World:
            def __init__(self):
                self.database = sqlite3.connect(":memory:")

            def step(self, action):
                return acebench.Observation(text=str(self.database.execute("select 1").fetchone()))

            def score(self, answer):
                return answer == "(1,)"

        class Rooms:
            def load(self, split):
                return [acebench.Sample(task=acebench.Task(id="a", input="Go."), label="")]

            def open(self, sample):
                return contextlib.nullcontext(World())

        @acebench.hookimpl
        def acebench_datasets():
            return {"rooms": Rooms}
    """
    members = """
    interactive = True

    def solve(self, task, context, model, step):
        return step(model.ask(f"{context} {task.input}")).text
    """
    write(members, top)
    assert [row.score for row in run(dataset="rooms").results] == [1, 1, 1]
    assert acebench.verify("run", plugin=FILES).admitted


A_METHOD_TOO = """
    class Idle:
        start = lambda self: 0
        recall = lambda self, state, task, model: ""

    acebench_methods = acebench.hookimpl(lambda: {"idle": Idle})
"""


@pytest.mark.parametrize("top", ["", A_METHOD_TOO])
def test_a_run_does_not_resume_once_its_prompt_is_edited(top):
    Path("prompt.txt").write_text("Be brief.")
    write(
        """
    def solve(self, task, context, model):
        return model.ask(f"{open('prompt.txt').read()} {context} {task.input}")
    """,
        top,
    )
    run(check=False)
    Path("prompt.txt").write_text("Be kind.")
    with pytest.raises(acebench.UsageError, match="the agent has been edited"):
        run(check=False)
