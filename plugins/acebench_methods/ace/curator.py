"""The Curator: from an attempt and its reflection to the next playbook."""

from typing import Any

import attrs

import acebench
from acebench_methods import outcome, prompting
from acebench_methods.ace.playbook import OTHERS, Playbook
from acebench_methods.ace.reflector import Study


def add_to(book: Playbook, study: Study, model: acebench.Model, *, chars: int) -> Playbook:
    """A delta update: the model names new bullets, and code appends them."""
    bullet = prompting.record(section=_section(book), text=prompting.TEXT_OR_BLANK)
    additions = _ask(book, study, model, "delta", chars, add=prompting.array(bullet))["add"]
    grown = book
    for addition in additions:
        if text := book.wording(addition["text"]):
            grown = grown.add(addition["section"], prompting.clip_within(text, chars))
    if additions and grown is book:
        model.reject()
    return grown


def rewrite(book: Playbook, study: Study, model: acebench.Model, *, chars: int) -> Playbook:
    """The ablation of delta updates: what the model leaves out is lost."""
    bullet = prompting.record(
        id=prompting.TEXT_OR_BLANK, section=_section(book), text=prompting.TEXT
    )
    parts = {"bullets": prompting.array(bullet), "status": prompting.END}
    items = _ask(book, study, model, "rewrite", chars, **parts)["bullets"]
    longest = max([chars, *(len(old.text) for old in book.bullets)])
    new = book.rewrite(
        item | {"text": prompting.clip_within(item["text"], longest)} for item in items
    )
    if book.bullets and not new.bullets:
        model.reject()
        return book
    return new


def _section(book: Playbook) -> dict[str, Any]:
    """A bullet with a misspelt section is still a lesson."""
    usual = OTHERS if OTHERS in book.sections else book.sections[-1]
    return {**prompting.choice(*book.sections), "default": usual}


def _ask(
    book: Playbook, study: Study, model: acebench.Model, request: str, chars: int, **parts: Any
) -> Any:
    asked = prompting.prompt(
        __package__, request, words=prompting.words(chars), section=book.sections[0]
    )

    def write(tokens: int) -> str:
        shown = book.within(tokens * 2 // 3)
        return prompting.prompt(
            __package__,
            "curator",
            sections="; ".join(book.sections),
            request=asked,
            playbook=shown,
            evidence="\n\n".join(prompting.share(_evidence(study), tokens - shown.tokens)),
        )

    schema = prompting.record(reasoning=prompting.TEXT_OR_BLANK, **parts)
    return prompting.ask_fitted(model, write, schema, role="curator")


def _evidence(study: Study) -> list[str]:
    parts = [f"# The attempt\n\n{outcome.described(study.attempt)}"]
    if study.retry:
        retry = attrs.evolve(study.retry, task=acebench.Task(id=study.retry.task.id, input=""))
        parts.append(f"# The agent's last try, given a reflection\n\n{outcome.described(retry)}")
    if study.reflections:
        parts.append(f"# The reflection\n\n{study.reflections[-1].text}")
    return parts
