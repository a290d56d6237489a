"""Original tasks for the real AppWorld engine, whose licence forbids committing what is built.

Tests import the tasks. AppWorld's own Python runs `build`, and `judge` for a second opinion.
"""

import json
import os
import sys
import textwrap
from pathlib import Path

PERSON = {
    "first_name": "Test",
    "last_name": "Supervisor",
    "email": "supervisor@example.com",
    "phone_number": "2025550100",
}
PASSWORD = "plain-password"
NOW = "2023-05-18T12:00:00"
# Only the graders hold this word, so a request that has it has seen a test report.
GRADER_MARK = "quillfeather"
SPLITS = {
    "train": {"count": ["red", "green", "blue"], "pin": ["Soup", "Bread", "Salad"]},
    "dev": {"count": ["grey"]},
    "test_normal": {"count": ["work", "home", "trip"], "pin": ["Oslo", "Lima", "Pune"]},
    "test_challenge": {"pin": ["Chess"]},
}
LOG_IN = f"""\
password = apis.supervisor.show_account_passwords()[0]["password"]
token = apis.simple_note.login(username="{PERSON["email"]}", password=password)["access_token"]
"""
INSTRUCTIONS = {"count": "How many of my notes are tagged {}?", "pin": "Pin my note called {}."}
SOLUTIONS = {
    "count": """\
notes = apis.simple_note.search_notes(access_token=token, page_limit=20)
apis.supervisor.complete_task(answer=sum({!r} in note["tags"] for note in notes))
""",
    "pin": """\
notes = apis.simple_note.search_notes(access_token=token, page_limit=20)
wanted = next(note["note_id"] for note in notes if note["title"] == {!r})
apis.simple_note.update_note(access_token=token, note_id=wanted, pinned=True)
apis.supervisor.complete_task()
""",
}
REQUIREMENTS = [f"{GRADER_MARK}: the answer is right.", f"{GRADER_MARK}: the pins are right."]
GRADER = f"""\
def evaluate(test, public_data, private_data, main_user, models, ground_truth_answer):
    with test({REQUIREMENTS[0]!r}):
        test.answer(models.end.supervisor.Task.all()[0].answer, ground_truth_answer)
    with test({REQUIREMENTS[1]!r}):
        pinned = [note.title for note in models.end.simple_note.Note.all() if note.pinned]
        test.case(pinned, "==", list(private_data.pinned))
"""
TASKS = [
    {
        "id": f"{kind}{split.replace('_', '')}_{number}",
        "split": split,
        "instruction": INSTRUCTIONS[kind].format(word),
        "solution": SOLUTIONS[kind].format(word),
        "notes": [(word, []), *((f"Note {n}", [word]) for n in range(number)), ("Other", ["x"])],
        "answer": number if kind == "count" else None,
        "pinned": [word] if kind == "pin" else [],
    }
    for split, scenarios in SPLITS.items()
    for kind, words in scenarios.items()
    for number, word in enumerate(words, start=1)
]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content) if path.suffix == ".json" else content)


def build_base(data):
    from appworld.apps import get_all_apps
    from appworld.collections.api_docs import ApiDocCollection
    from appworld.collections.models import ModelCollection

    models = ModelCollection.load(":memory:base", load_apps=get_all_apps(), create_db=True)
    for app, docs in ApiDocCollection.build(tuple(get_all_apps(skip_admin=True))).items():
        marked = {name: {**doc, "canary_string": ""} for name, doc in docs.items()}
        write(data / "api_docs" / "standard" / f"{app}.json", marked)
        for doc in docs.values() if app in ("simple_note", "supervisor") else ():
            fields = {key: value for key, value in doc.items() if key != "app_name"}
            models.api_docs.ApiDoc.create_save(app_name_=app, **fields)
    models.admin.MainUser.create_save(**PERSON, birthday="1990-01-01", sex="female")
    account = {key: value for key, value in PERSON.items() if key != "phone_number"}
    models.simple_note.User.create_save(**account, password=PASSWORD, verified=True)
    models.save(str(data / "base_dbs"), format="full")


def build_task(data, task):
    from appworld.apps import get_all_apps
    from appworld.collections.models import ModelCollection
    from appworld.common.constants import DB_VERSION

    folder = data / "tasks" / task["id"]
    models = ModelCollection.load(
        f":memory:task_input-{task['id']}", str(data / "base_dbs"), load_apps=get_all_apps()
    )
    supervisor = models.supervisor
    supervisor.Supervisor.create_save(**PERSON, birthday="1990-01-01", sex="female")
    supervisor.AccountPassword.create_save(
        supervisor_id=1, account_name="simple_note", password=PASSWORD
    )
    supervisor.Task.create_save(supervisor_id=1, instruction=task["instruction"])
    for title, tags in task["notes"]:
        models.simple_note.Note.create_save(
            user_id=1, title=title, content="Text.", tags=tags, pinned=False
        )
    models.save(str(folder / "dbs"), format="changes")

    specs = {"instruction": task["instruction"], "supervisor": PERSON, "datetime": NOW}
    write(folder / "specs.json", {**specs, "db_version": DB_VERSION})
    solved = task["split"] in ("train", "dev")
    truth = {
        "evaluation.py": GRADER,
        "answer.json": task["answer"],
        "public_data.json": {},
        "private_data.json": {"pinned": task["pinned"]},
        "test_data.json": [{"requirement": each, "label": "no_op_fail"} for each in REQUIREMENTS],
        "metadata.json": {
            "mode": "full" if solved else "minimal",
            **dict.fromkeys(["difficulty", "num_apps", "num_apis", "num_solution_code_lines"], 1),
        },
    }
    if solved:
        code = "def solution(apis, requester):\n" + textwrap.indent(
            LOG_IN + task["solution"], "    "
        )
        truth["solution.py"] = truth["compiled_solution.py"] = code
        truth["required_apps.json"] = ["simple_note"]
    for name, content in truth.items():
        write(folder / "ground_truth" / name, content)


def build():
    """Write the `data` folder under the working directory."""
    import appworld  # noqa: F401  (pydantic cannot be imported under a frozen clock)
    from freezegun import freeze_time

    data = Path("data").absolute()
    with freeze_time(NOW):
        build_base(data)
        for task in TASKS:
            build_task(data, task)
    for split in SPLITS:
        ids = [task["id"] for task in TASKS if task["split"] == split]
        write(data / "datasets" / f"{split}.txt", "\n".join(ids))


def judge():
    """Print AppWorld's own test_normal figures for each named set of actions on stdin."""
    from appworld import AppWorld, evaluate_dataset
    from appworld.apps.model_lib import CachedDBHandler

    figures = {}
    for name, actions in json.load(sys.stdin).items():
        for task_id, steps in actions.items():
            with AppWorld(task_id, experiment_name=name) as world:
                for code in steps:
                    world.execute(code)
        CachedDBHandler.reset()
        figures[name] = evaluate_dataset(
            name, "test_normal", aggregate_only=True, save_reports=False, print_report=False
        )
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    {"build": build, "judge": judge}[sys.argv[1]]()
    os._exit(0)  # a normal exit takes seconds
