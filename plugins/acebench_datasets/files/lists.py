"""A cell that holds several values, even in a CSV file, where a list is written out as text."""

import contextlib
import json
import re
from typing import Any

from acebench_datasets.shared.table import Classes, Numeral

_QUOTED = r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)\""""
_PYTHON_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED}),?)++\s*\]")


def as_list(cell: Any) -> list[Any]:
    """A list as it is, or as JSON, Python or numpy print one. Any other value is a list of one."""
    if isinstance(cell, Classes):
        return cell.names
    if isinstance(cell, list):
        return cell
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with contextlib.suppress(ValueError):
            return list(json.loads(cell, parse_int=Numeral, parse_float=Numeral))
        if _PYTHON_LIST.fullmatch(cell.strip()):
            items = (single or double for single, double in re.findall(_QUOTED, cell))
            return [re.sub(r"\\(.)", _unescaped, item) for item in items]
    return [] if cell is None else [cell]


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}.get(escape[1], escape[0])
