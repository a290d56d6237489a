"""How release 0.1.0 read and scored files. Its runs verify and resume by this, so it is frozen."""

from collections.abc import Sequence

import attrs

import acebench
from acebench_datasets.files.decimals import Mark, with_decimal_point
from acebench_datasets.files.version_1 import scorers
from acebench_datasets.shared.columns import Columns
from acebench_datasets.shared.rows import Row, read_rows
from acebench_datasets.shared.table import Table

SCORERS = {"exact": scorers.exact, "number": scorers.number, "choice": scorers.choice}
USUAL_NAMES = {
    "input": (
        "input question prompt problem query text sentence instruction context passage choices"
        " options",
        "message utterance ticket review content",
    ),
    "label": (
        "label target answer gold expected expected_output correct_answer ground_truth",
        "output completion response class category intent sentiment",
    ),
}


def rows_of(
    tables: Sequence[Table], columns: Columns, scorer: str, decimal: Mark | None
) -> list[Row]:
    if scorer not in SCORERS:
        raise acebench.UsageError(
            f"Version 1 of this dataset has only the scorers {', '.join(SCORERS)}. For {scorer}, "
            "use another --out, and leave out dataset.version."
        )
    lettered = scorer == "choice"
    rows = [row for table in tables for row in read_rows(table, columns, lettered=lettered)]
    return list(map(_with_point, rows)) if (scorer, decimal) == ("number", "comma") else rows


def _with_point(row: Row) -> Row:
    solution, mark, final = row.label.rpartition("#### ")
    return attrs.evolve(row, label=solution + mark + with_decimal_point(final))
