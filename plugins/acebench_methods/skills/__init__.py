"""Memory as a folder of skills, which the agent opens when it needs them."""

import sys
from collections.abc import Callable, Sequence

import attrs
from attrs.validators import ge

import acebench
from acebench_methods import outcome, prompting, similarity
from acebench_methods.skills.layout import DESCRIPTION_CHARS, NAME_CHARS, Skill, valid_name

_MOST_CHANGES = 3  # skills written, and skills deleted, after one task
_RELATED = 3  # skills that the curator reads besides those that the agent opened
_PARTS = 5  # of a window: the curator's prompt, the index, some skills, the episode and the reply


@attrs.frozen
class Skills:
    """A folder of SKILL.md files. The agent sees their index, and opens those that it wants."""

    max_skills: int = attrs.field(default=50, validator=ge(1))
    max_tokens: int = attrs.field(default=1500, validator=ge(50))

    def start(self) -> list[Skill]:
        """The skill that was opened or written longest ago comes first."""
        return []

    def recall(
        self, state: list[Skill], task: acebench.Task, model: acebench.Model
    ) -> acebench.Context:
        listed = _listed(state, task, model)
        if not listed:
            return acebench.Context()
        text = prompting.prompt(__name__, "generator", index=_index(listed))
        return acebench.Context(text=text, files=self.files(listed))

    def update(
        self, state: list[Skill], episode: acebench.Episode, model: acebench.Model
    ) -> list[Skill]:
        paths = [use.arguments.get("path") for use in episode.tool_calls]
        opened = [skill for skill in state if skill.path in paths]
        related = _by_likeness([skill for skill in state if skill not in opened], episode.task)
        wanted = [*opened, *related[:_RELATED]]
        changes, unread = self._curate(state, wanted, episode, model)
        if unread:  # it chose a skill by the index alone, so it reads that one and decides again
            wanted = [*unread, *(skill for skill in wanted if skill not in unread)]
            changes, unread = self._curate(state, wanted, episode, model)
        if unread:
            model.reject()
        for skill in unread:
            del changes[skill.name]
        by_use = sorted(state, key=lambda skill: skill in opened)
        unchanged = [skill for skill in by_use if skill.name not in changes]
        return [*unchanged, *filter(None, changes.values())][-self.max_skills :]

    def files(self, state: list[Skill]) -> dict[str, str]:
        return {skill.path: skill.text for skill in state}

    def _curate(
        self,
        state: list[Skill],
        wanted: list[Skill],
        episode: acebench.Episode,
        model: acebench.Model,
    ) -> tuple[dict[str, Skill | None], list[Skill]]:
        """Each changed skill by name, or None to delete it; and those that it changed unread."""
        room = _room(model)
        shown = _fitting(wanted, room, lambda skill: skill.text)
        # Half of the room, so that the curator can read the skill again to edit it.
        chars = min(self.max_tokens, room // 2) * prompting.CHARS_A_TOKEN
        asked = prompting.prompt(
            __name__,
            "curator",
            most=_MOST_CHANGES,
            words=prompting.words(chars),
            max_skills=self.max_skills,
            index=_index(_listed(state, episode.task, model)) or "(empty)",
            texts="\n\n".join(f"<skill>\n{skill.text}</skill>" for skill in shown) or "(none)",
            episode=prompting.clip_to_tokens(outcome.described(episode), room),
        )
        name = prompting.string(2 * NAME_CHARS)
        entry = prompting.record(
            name=name, description=prompting.string(DESCRIPTION_CHARS), body=prompting.string(chars)
        )
        schema = prompting.record(
            write=prompting.array(entry, _MOST_CHANGES), delete=prompting.array(name, _MOST_CHANGES)
        )
        reply = model.ask_json(asked, schema, role="curator")
        changes: dict[str, Skill | None] = dict.fromkeys(map(valid_name, reply["delete"]))
        for written in (Skill.from_reply(**fields) for fields in reply["write"]):
            if written.description and written.body:
                changes[written.name] = written
            else:
                model.reject()
                changes.pop(written.name, None)
        return changes, [skill for skill in state if skill.name in changes and skill not in shown]


def _room(model: acebench.Model) -> int:
    return prompting.room(sys.maxsize, model, parts=_PARTS)


def _listed(state: list[Skill], task: acebench.Task, model: acebench.Model) -> list[Skill]:
    """All, or the likeliest that fit the window. They are by name, so use does not reorder them."""
    # The agent lists each path again.
    kept = _fitting(_by_likeness(state, task), _room(model), lambda s: s.index_line + s.path)
    return sorted(kept, key=lambda skill: skill.name)


def _index(skills: Sequence[Skill]) -> str:
    return "\n".join(skill.index_line for skill in skills)


def _by_likeness(skills: list[Skill], task: acebench.Task) -> list[Skill]:
    texts = [skill.text for skill in skills]
    return [skills[at] for at in similarity.nearest(task.input, texts, len(skills))]


def _fitting(skills: Sequence[Skill], room: int, shown: Callable[[Skill], str]) -> list[Skill]:
    kept = []
    for skill in skills:
        if (size := prompting.tokens(shown(skill))) <= room:
            kept.append(skill)
            room -= size
    return kept


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"skills": Skills}
