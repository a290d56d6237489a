"""One-call samples through another runner: `peers.py PEER URL MODEL DATA.jsonl CONCURRENCY`.

It runs in the peers' own environment. Each keeps its usual logging; DSPy's cache is off, which is
its faster setting.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Rows = list[dict[str, str]]


def bare(url: str, model: str, rows: Rows, concurrency: int) -> None:
    import openai

    client = openai.OpenAI(base_url=url, api_key="none")

    def right(row: dict[str, str]) -> bool:
        reply = client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": row["input"]}], temperature=0
        )
        return reply.choices[0].message.content == row["label"]

    with ThreadPoolExecutor(concurrency) as pool:
        print(sum(pool.map(right, rows)))


def dspy(url: str, model: str, rows: Rows, concurrency: int) -> None:
    import dspy

    lm = dspy.LM(f"openai/{model}", api_base=url, api_key="none", model_type="chat", cache=False)
    dspy.configure(lm=lm)
    dspy.Evaluate(
        devset=[
            dspy.Example(question=r["input"], answer=r["label"]).with_inputs("question")
            for r in rows
        ],
        metric=lambda gold, given, trace=None: gold.answer == given.answer,
        num_threads=concurrency,
    )(dspy.Predict("question -> answer"))


def inspect(url: str, model: str, rows: Rows, concurrency: int) -> None:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import exact

    inspect_ai.eval(
        inspect_ai.Task(
            [Sample(input=r["input"], target=r["label"]) for r in rows], scorer=exact()
        ),
        model=f"openai-api/loopback/{model}",
        model_base_url=url,
        model_args={"api_key": "none"},
        max_connections=concurrency,
        display="none",
    )


if __name__ == "__main__":
    peer, url, model, data, concurrency = sys.argv[1:]
    rows = [json.loads(line) for line in Path(data).read_text().splitlines()]
    {"bare": bare, "dspy": dspy, "inspect": inspect}[peer](url, model, rows, int(concurrency))
