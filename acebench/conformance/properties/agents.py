"""AGENT-1 and SCORE-1: a method gives only context, and an agent shows it and forgets it."""

import json

from acebench.conformance.fixtures.play import PluginUnderCheck
from acebench.conformance.fixtures.stubs import StubMethod, grade, question
from acebench.conformance.fixtures.transcript import Moment
from acebench.conformance.fixtures.world import Case
from acebench.conformance.outcomes import fault
from acebench.conformance.properties import RETURN_ONLY, require_same
from acebench.runlog.records import Answered, Prediction, Rollout, Text
from acebench.runlog.shown import Shown

_FORGET = "Keep nothing between calls to solve()."
_SHOW = "Show the model all of context.text and context.examples, or str(context)."
_OFFER = "Show toolbox.listing, offer toolbox.tools, and send back what toolbox.call returns."


def is_scored_fairly(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.cached_play(case)
    logged = {r.task: r for r in reversed(usual.records) if isinstance(r, Prediction)}
    for item in world.splits["test"]:
        prediction = logged.get(item.id)
        if prediction is None:
            how = "was never scored"
        elif prediction.score != grade(world.sample("test", item), prediction.answer).value:
            how = f"was scored {prediction.score:g}, which its answer did not earn"
        else:
            continue
        raise fault(
            "SCORE-1", "changes the score", f"Test sample {item.number} {how}.", RETURN_ONLY
        )


def gives_context_only(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.cached_play(case)
    records = usual.records
    texts = {each.digest: each.body for each in records if isinstance(each, Text)}
    items = {item.id: item for item in world.splits["test"]}
    for rollout in (each for each in records if isinstance(each, Rollout)):
        if rollout.where.stage != "solve" or (item := items.get(rollout.where.task)) is None:
            continue
        context = Shown.read(texts[rollout.context], texts).context
        calls = [
            r.call for r in records if isinstance(r, Answered) and r.call.where == rollout.where
        ]
        asked = [json.loads(texts[call.request])["messages"] for call in calls]
        if asked[:1] != [question(world.sample("test", item).task, context)]:
            evidence = f"For test sample {item.number}, more than the context shaped the request."
            raise fault("AGENT-1", "changes the task or the base agent", evidence, RETURN_ONLY)


def shows_the_context(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.cached_play(case)
    for item in world.splits["test"]:
        asked = usual.events.get(Moment("test", item.number, "solve", "requests"), "")
        task = item.id.replace(world.tag, "")
        parts = [(StubMethod.words(task), _SHOW)]
        if subject.takes_toolbox and StubMethod.wants_tools(world.sample("test", item).task):
            parts.append((StubMethod.toolbox_words(task), _OFFER))
        for words, remedy in parts:
            for part in (part for part, word in words.items() if word not in asked):
                evidence = f"No request for test sample {item.number} held {part}."
                raise fault("AGENT-1", "drops the context", evidence, remedy)


def forgets(subject: PluginUnderCheck, case: Case) -> None:
    world, usual = subject.cached_play(case)
    *earlier, last = world.splits["test"]
    after = usual.only(lambda moment: moment.sample == last.number)
    for item in earlier:
        if any(item.id.replace(world.tag, "") in text for text in after.events.values()):
            evidence = f"Part of test sample {item.number} came up for sample {last.number}."
            raise fault("AGENT-1", "remembers earlier tasks", evidence, _FORGET)


def solves_in_any_order(subject: PluginUnderCheck, case: Case) -> None:
    world = case.world()
    require_same(
        subject.play(world),
        subject.play(world, backwards=True),
        "AGENT-1",
        "remembers earlier tasks",
        "Solving the tasks in reverse order",
        _FORGET,
    )
