"""Memory as three Markdown files."""

from pathlib import Path

import attrs
from attrs.validators import ge

import acebench
from acebench_methods import outcome, prompting, startfile

_FILES = ("findings.md", "scratchpad.md", "working.md")
_LEAST_TOKENS = 50
_ENTRY_CHARS = 1000
_QUOTED_CHARS = 200


@attrs.frozen
class Notes:
    """Markdown findings and a scratchpad of failed attempts, absorbed into a working file."""

    max_tokens: int = attrs.field(default=3000, validator=ge(_LEAST_TOKENS))
    folder: Path | None = None

    def start(self) -> dict[str, str]:
        state = dict.fromkeys(_FILES, "")
        if self.folder is None:
            return state
        paths = [self.folder / name for name in _FILES if (self.folder / name).exists()]
        if not paths:
            raise acebench.UsageError(
                f"notes.folder: {self.folder} is not a folder that holds any of "
                f"{', '.join(_FILES)}. A run saves them in cells/CELL/files."
            )
        for path in paths:
            state[path.name] = startfile.read(path, "notes.folder").strip()
            if len(state[path.name]) > self._chars:
                raise acebench.UsageError(
                    f"notes.folder: {path} is over notes.max_tokens={self.max_tokens}, which "
                    f"allows {self._chars} characters. Shorten it, or raise that option."
                )
        return state

    def recall(self, state: dict[str, str], task: acebench.Task, model: acebench.Model) -> str:
        unabsorbed = f"{state['findings.md']}\n{state['scratchpad.md']}".strip()
        notes = state["working.md"] or unabsorbed
        if model.context_window:
            notes = prompting.clip(notes, self._within(model)._chars)
        return prompting.prompt(__name__, "generator", notes=notes) if notes else ""

    def update(
        self, state: dict[str, str], episode: acebench.Episode, model: acebench.Model
    ) -> dict[str, str]:
        if (smaller := self._within(model)) != self:
            return smaller.update(state, episode, model)
        findings, scratchpad, working = (state[name][-self._chars :] for name in _FILES)
        chars = min(_ENTRY_CHARS, self._chars // 2)
        entry = prompting.string(chars)
        asked = prompting.prompt(
            __name__,
            "reflector",
            scratchpad=scratchpad or "(empty)",
            episode=outcome.described(episode),
            words=prompting.words(chars),
        )
        schema = prompting.record(mistake=entry, finding=entry, hypothesis=entry)
        noted = model.ask_json(asked, schema, role="reflector")
        findings = self._append(findings, "", noted["finding"])
        scratchpad = self._append(scratchpad, "Open: ", noted["hypothesis"])
        scratchpad = self._append(scratchpad, "Failed: ", _failure(episode, noted["mistake"]))
        working = self._absorb(findings, scratchpad, working, model)
        return dict(zip(_FILES, (findings, scratchpad, working), strict=True))

    def files(self, state: dict[str, str]) -> dict[str, str]:
        return {name: f"{text}\n" for name, text in state.items()}

    @property
    def _chars(self) -> int:
        return self.max_tokens * prompting.CHARS_A_TOKEN

    def _within(self, model: acebench.Model) -> "Notes":
        """The curator reads three files, and writes one."""
        room = prompting.room(self.max_tokens, model, parts=5)
        return attrs.evolve(self, max_tokens=max(_LEAST_TOKENS, room))

    def _append(self, notes: str, kind: str, entry: str) -> str:
        """One more line, unless it is blank or there already. The oldest lines make room."""
        line = f"- {kind}{' '.join(entry.split())}"[: self._chars].rstrip()
        if not entry.strip() or line in notes.split("\n"):
            return notes
        notes = f"{notes}\n{line}"
        while len(notes) > self._chars:
            notes = notes.partition("\n")[2]
        return notes.strip()

    def _absorb(self, findings: str, scratchpad: str, working: str, model: acebench.Model) -> str:
        """The next working file, or the old one if the call fails: the notes keep till later."""
        asked = prompting.prompt(
            __name__,
            "curator",
            findings=findings or "(empty)",
            scratchpad=scratchpad or "(empty)",
            working=working or "(empty)",
            words=prompting.words(self._chars),
        )
        schema = prompting.record(working={**prompting.string(self._chars), "minLength": 1})
        try:
            new: str = model.ask_json(asked, schema, role="curator")["working"].strip()
        except acebench.Failure:
            return working
        if not new:
            model.reject()
        return new or working


def _failure(episode: acebench.Episode, mistake: str) -> str:
    """A record of the attempt if it failed. Without a score, the model's word decides."""
    if episode.score == 1 or (episode.score is None and not (mistake.strip() or episode.error)):
        return ""
    task, answer = (
        prompting.clip(text, _QUOTED_CHARS) for text in (episode.task.input, episode.answer)
    )
    doubt = " (not graded)" if episode.score is None else ""
    return f'answered "{answer}" to "{task}"{doubt}. {mistake}'


@acebench.hookimpl
def acebench_methods() -> dict[str, type]:
    return {"notes": Notes}
