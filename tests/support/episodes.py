"""Episodes and a scripted model, for calling a method directly."""

import acebench
from acebench.models.json_replies import parse_json
from acebench.runlog.records import Reply


def episode(text="Refund my order.", answer="cards", **fields):
    fields = {"trace": answer, "context": acebench.Context(), **fields}
    task = acebench.Task(id="t", input=text, instructions="Name the desk.")
    return acebench.Episode(task=task, answer=answer, retry=None, retries=None, **fields)


class Scripted:
    """Gives these JSON texts in turn, and then repeats the last."""

    can_embed = False

    def __init__(self, *replies, window=None):
        self.replies = replies
        self.context_window = window
        self.prompts = []
        self.rejected = 0

    def ask_json(self, prompt, schema, role):
        self.prompts.append(prompt)
        return parse_json(Reply(text=self.replies[: len(self.prompts)][-1]), schema)

    def reject(self):
        self.rejected += 1
