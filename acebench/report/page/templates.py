"""Filling a page's template, in which all text stays text."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from acebench.report.charts.svg import draw_plot, draw_rows
from acebench.report.names import view
from acebench.report.tables import BAD, GOOD
from acebench.text import escape_controls

_MAX_PLACES = 8  # of the cells that ended early for one reason


def render(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(style=read("page.css"), **values)


def read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(read),
        autoescape=True,
        finalize=_without_controls,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(draw_plot=draw_plot, draw_rows=draw_rows, GOOD=GOOD, BAD=BAD)
    environment.globals.update(view=view, MAX_PLACES=_MAX_PLACES)
    return environment


def _without_controls(value: object) -> object:
    """Escaping for HTML leaves in characters that would, say, reverse the text around them."""
    is_markup = hasattr(value, "__html__")
    return value if is_markup else escape_controls(str(value))
