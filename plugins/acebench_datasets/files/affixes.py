"""What all labels share at both ends, such as "Correct answer: ", which no answer need repeat."""

import itertools
import re
from collections.abc import Sequence

from acebench_datasets.scorers.choices import as_letter
from acebench_datasets.scorers.numbers import as_quantity

# A field's name or a tag, and a full stop or a tag.
_LEAD = re.compile(r"[^\W\d][^:：\n]*[^\W\d][:：](?![/\\:])\s*|\[[^\W\d]+\]\s*|<\w+>")
_END = re.compile(r"(?:[.。]|</?\w+>)+\Z")
_ENOUGH = 10  # different labels, for the words that they share to be no accident


def cores(labels: Sequence[str]) -> dict[str, str]:
    """By label. Empty unless they all open alike."""
    distinct = sorted(set(labels))
    prefix = _shared_start(distinct)
    suffix = _shared_start([label[::-1] for label in distinct])[::-1]
    words = re.match(r"[^\W\d]{2}.* ", prefix)
    if lead := _LEAD.match(prefix) or words:
        end = _END.search(suffix)
        found = {x: x[lead.end() :].removesuffix(end[0] if end else "").strip() for x in distinct}
        are_answers = all(as_letter(core) or as_quantity(core) for core in found.values())
        is_sure = lead is not words or len(found) >= (2 if are_answers else _ENOUGH)
        if is_sure and all(found.values()):
            return found
    return {}


def _shared_start(texts: Sequence[str]) -> str:
    columns = itertools.takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False))
    return "".join(column[0] for column in columns)
