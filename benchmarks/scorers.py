"""The time and memory that each scorer takes on hostile replies: python benchmarks/scorers.py

Each reply is about a megabyte, or a formula that would take for ever to work out.
"""

import time
import tracemalloc

import acebench
from acebench.models.json_replies import answer_of
from acebench.runlog.records import Reply
from acebench_agents.direct import Direct
from acebench_datasets.scorers import SCORERS

SIZE = 1_000_000
MOST_SECONDS, MOST_MEGABYTES = 2.0, 200

PIECES = ["{", "}", "(", " ", "\n", "9", "9 ", "9,", "9.", "a", "A. ", "$", "$$ ", "*", "\\", "\\["]
PIECES += ["\\(", r"\boxed{", r"\boxed{1} or ", r"\frac{", r"\text{", "answer is ", "answer to "]
PIECES += ["<answer>", "<answer></answer>", "<think>", "<think></think>", "<|channel|>final"]
PIECES += ["#### ", "1 or ", "1=", "is ", '"a": "', "(A) ", "9^", "1+", "either ", "."]
FORMULAS = ["9^{9^9}", "9^9^9^9^9", "(999!)^{999!}", "1e999^{1e999}", "999!*" * 150 + "1"]
FORMULAS += [r"\{" * 19 + "1,2" + r"\}" * 19, ",".join(map(str, range(270))), "x^{999}/" * 99 + "1"]
FRAMES = ["{}", "The answer is {}", r"\boxed{{{}}}"]


class Replying:
    def __init__(self, reply):
        self.reply = reply

    def ask(self, messages, role):
        return answer_of(Reply(text=self.reply)).text


def grade(scorer, sample, reply):
    scorer.score(sample, Direct().solve(sample.task, acebench.Context(), Replying(reply)).answer)


def seconds(*arguments):
    began = time.process_time()
    grade(*arguments)
    return time.process_time() - began


def megabytes(*arguments):
    tracemalloc.start()
    grade(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    texts = [*(piece * (SIZE // len(piece)) for piece in PIECES), *FORMULAS]
    # Long enough to be slow, and short enough to be read as one statement.
    texts += [piece * (900 // len(piece)) for piece in PIECES]
    replies = [frame.format(text) for text in texts for frame in FRAMES]
    task = acebench.Task(id="0", input="Which?\n(A) 7\n(B) 8")
    for name, scorer in SCORERS.items():
        if name in ("tests", "judge"):  # they hand the answer to a sandbox or a model
            continue
        sample = acebench.Sample(task=task, label="B" if name == "choice" else "8")
        timed = sorted((seconds(scorer(), sample, reply), reply) for reply in replies)
        most = max(megabytes(scorer(), sample, reply) for _, reply in timed[-10:])
        met = timed[-1][0] <= MOST_SECONDS and most <= MOST_MEGABYTES
        print(
            f"{name}: at most {timed[-1][0]:.2f} s and {most:.0f} MB over {len(replies)} replies; "
            f"the slowest is {timed[-1][1][:30]!r}. Target {'met' if met else 'MISSED'}."
        )


if __name__ == "__main__":
    main()
