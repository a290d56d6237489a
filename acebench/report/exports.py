"""Results as Markdown, LaTeX and CSV. Whatever a name holds, it stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from acebench.report.names import heading, marks_of
from acebench.report.rows import csv_rows, flat_rows
from acebench.report.tables import WORSE, Column, Table, worded
from acebench.report.tables.results import main_tables, results_tables
from acebench.results.summary import Results
from acebench.results.views import summary_of
from acebench.text import escape_controls, one_line, tagged

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )", re.I)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # special after \\, ! or ?
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"\ensuremath{\pm}", "†": r"\dag{}"}
)
_BOLD = (WORSE, worded("worse", None, one_run=True))
_MOST_IN_A_COLUMN = 7  # in its own file, a LaTeX table with more spans both of a paper's columns
_MOST_COLUMNS = 10  # a LaTeX table with more is shrunk to the line
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
_FORMULA = re.compile(r"\s*[-=+@]")


def table_files(results: Results) -> dict[str, str]:
    """By file name. Each table, and each row of a CSV file, carries the results' marks."""
    tables = [*main_tables(results), *results_tables(results, detailed=True)]
    tables = _marked(tables, marks_of(results))
    notes = [note.text for note in results.notes]
    return {
        **{f"tables/{t.name}.tex": _needing(_latex_table(t, fitted=True)) for t in tables},
        "results.md": _markdown(heading(results), tables, notes),
        "results.tex": _latex(heading(results), tables, notes),
        "results.json": json.dumps(summary_of(results).to_json(), indent=1) + "\n",
    } | {f"{name}.csv": as_csv(rows) for name, rows in csv_rows(results).items() if rows}


def latex_figures(titles: Mapping[str, str], marks: Sequence[str]) -> str:
    """A float for each figure, by its file's name. The files have no titles of their own."""
    floats = (
        rf"\begin{{figure}}[htbp]\centering\includegraphics{{figures/{name}}}"
        rf"\caption{{{_latex_text(tagged(title, ', '.join(marks)))}.}}\label{{fig:{name}}}"
        r"\end{figure}"
        for name, title in titles.items()
    )
    return "\n\n".join([r"% Needs \usepackage{graphicx}.", *floats]) + "\n"


def _marked(tables: Iterable[Table], marks: Sequence[str]) -> list[Table]:
    return [attrs.evolve(each, title=tagged(each.title, ", ".join(marks))) for each in tables]


def _markdown_table(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(text: str, column: Column) -> str:
        if text in _BOLD:
            return f"**{text}**"
        is_figure = column.numeric and re.fullmatch(r"[-+\d.,%/\[\] ]*", text)
        return text if is_figure else _markdown_text(text)

    lines = [
        line(map(_markdown_text, table.header)),
        line("--:" if column.numeric else ":--" for column in table.columns),
        *(line(map(cell, row, table.columns)) for row in table.rows),
    ]
    parts = [f"## {_markdown_text(table.title)}", "\n".join(lines)]
    return "\n\n".join([*parts, *map(_markdown_text, table.remarks)])


def _latex_table(table: Table, *, fitted: bool = False) -> str:
    """A float. A `fitted` one shrinks if it is wider than the line, as one with many columns is."""

    def line(row: Sequence[str]) -> str:
        cells = (
            _latex_text(text).replace("-", "$-$") if column.numeric else _latex_text(text)
            for text, column in zip(row, table.columns, strict=True)
        )
        return " & ".join(rf"\textbf{{{c}}}" if c in _BOLD else c for c in cells) + r" \\"

    caption = " ".join([f"{table.title}.", *table.remarks])
    sides = "".join("r" if column.numeric else "l" for column in table.columns)
    fitted = fitted or len(table.columns) > _MOST_COLUMNS
    kind = "table*" if fitted and len(table.columns) > _MOST_IN_A_COLUMN else "table"
    lines = [
        rf"\begin{{{kind}}}[htbp]\centering\footnotesize\setlength{{\tabcolsep}}{{4pt}}",
        rf"\caption{{{_latex_text(caption)}}}\label{{tab:{table.name}}}\smallskip",
        (_SHRINK if fitted else "") + rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        " & ".join(map(_latex_text, table.header)) + r" \\",
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}" + ("}" if fitted else ""),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines)


def _markdown_text(text: str) -> str:
    return _MARKDOWN.sub(lambda match: f"\\{match[0]}", one_line(text))


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_LATEX))


def _markdown(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    parts = [f"# {_markdown_text(title)}", *map(_markdown_table, tables)]
    if notes:
        parts += ["## Notes", "\n".join(f"- {_markdown_text(note)}" for note in notes)]
    return "\n\n".join(parts) + "\n"


def _latex(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    items = "".join(f"\\item {_latex_text(text)}\n" for text in (f"{title}.", *notes))
    listed = f"\\begin{{itemize}}\n{items}\\end{{itemize}}"
    return _needing("\n\n".join([*map(_latex_table, tables), listed]))


def _needing(latex: str) -> str:
    packages = "booktabs,graphicx" if _SHRINK in latex else "booktabs"
    return f"% Needs \\usepackage{{{packages}}}.\n\n{latex}\n"


def as_csv(records: Iterable[Mapping[str, Any]]) -> str:
    rows, file = flat_rows(records), io.StringIO()
    writer = csv.writer(file)
    writer.writerows(map(_csv_value, row) for row in rows[:1])
    writer.writerows(map(_csv_value, row.values()) for row in rows)
    return file.getvalue()


def _csv_value(value: Any) -> Any:
    """A leading quote keeps a spreadsheet from running text as a formula."""
    if not isinstance(value, str):
        return value
    return f"'{escape_controls(value)}" if _FORMULA.match(value) else escape_controls(value)
