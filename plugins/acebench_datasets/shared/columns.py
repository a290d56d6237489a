"""Decide which columns of a table hold the input, the label and the group."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence

import attrs

import acebench


def key(name: str) -> str:
    """A column's name without the case and spacing that people vary."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


@attrs.frozen(kw_only=True)
class Columns:
    """The user's choice of columns. None means a usual name for input and label, or no column.

    `usual` has those names by role, in tiers. The first tier with a match decides.
    """

    input: str | None = None
    label: str | None = None
    group: str | None = None
    period: str | None = None
    was: str | None = None
    usual: Mapping[str, Sequence[str]] = attrs.Factory(dict)

    @property
    def of_stream(self) -> list[str]:
        """The keys of the period and the former label, which can play no other role unasked."""
        return [key(name) for name in (self.period, self.was) if name]

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether these cells name both an input and a label."""
        return bool(self.matches("input", names) and self.matches("label", names))

    def pick(self, role: str, names: Sequence[str], where: str) -> list[str]:
        """The keys of the columns that play this role, or an error that names the option."""
        asked, found = getattr(self, role), self.matches(role, names)
        if role not in ("input", "label") and asked is None:
            return []
        fix = f"--set dataset.{role}=COLUMN"
        if not found:
            close = difflib.get_close_matches(key(asked or ""), map(key, names), n=1)
            cause = f"there is no column {asked!r}" if asked else f"no column is named {role!r}"
            hint = f" Did you mean {close[0]!r}?" if close else ""
            what = "former label" if role == "was" else role
            listed = ", ".join(repr(name.strip()[:40]) for name in names[:30])
            raise acebench.UsageError(
                f"{where}: {cause}.{hint} The columns are {listed}. Name the {what} with {fix}."
            )
        if len(set(found)) < len(found):
            twice = max(found, key=found.count)
            raise acebench.UsageError(f"{where}: two columns are named {twice!r}. Rename one.")
        if len(found) > 1 and asked is None:
            joined = f", or join them with --set dataset.input={','.join(found)}"
            raise acebench.UsageError(
                f"{where}: the {role} could be {' or '.join(map(repr, found))}. "
                f"Choose with {fix}{joined if role == 'input' else ''}."
            )
        return found

    def matches(self, role: str, names: Sequence[str]) -> list[str]:
        """The keys of the columns that could play this role."""
        keys = [key(name) for name in names]
        if asked := getattr(self, role):
            several = role == "input" and key(asked) not in keys
            wanted = [key(part) for part in (asked.split(",") if several else [asked])]
            found = [name for part in wanted for name in keys if name == part]
            return found if set(found) == set(wanted) else []
        taken = {key(name) for name in (self.input, self.label, *self.of_stream) if name}
        for tier in self.usual.get(role, ()):
            if found := [name for name in keys if name in tier.split() and name not in taken]:
                return found
        return []
