"""Methods written against release 0.2.0. Never edit this file."""

from pathlib import Path

import acebench


class Diary:
    """Keeps its own memory, in a file."""

    stateful = True

    def start(self):
        Path("diary.txt").write_text("")

    def recall(self, state, task, model):
        return Path("diary.txt").read_text()

    def update(self, state, episode, model):
        with Path("diary.txt").open("a") as diary:
            diary.write(f"Input: {episode.task.input}\nAnswer: {episode.label or 'unknown'}\n")


class Hoarder:
    """Its state is large enough to be digested only at checkpoints."""

    def start(self):
        return ["x" * 300_000]

    def recall(self, state, task, model):
        return f"{len(state)} entries"

    def update(self, state, episode, model):
        return [*state, episode.task.id]


@acebench.hookimpl
def acebench_methods():
    return {"diary": Diary, "hoarder": Hoarder}
