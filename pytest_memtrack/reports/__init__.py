"""Results as text, JSON, Markdown, CSV and HTML."""

from __future__ import annotations

from collections.abc import Callable

from ..results import Run

# Each format imports its module on first use, so that a run without reports never loads jinja2 or tabulate.


def _json(run: Run) -> str:
    from . import json_report

    return json_report.render(run)


def _html(run: Run) -> str:
    from . import html_report

    return html_report.render(run)


def _markdown(run: Run) -> str:
    from . import markdown

    return markdown.render(run)


def _csv(run: Run) -> str:
    from . import csv_report

    return csv_report.render(run)


FORMATS: dict[str, Callable[[Run], str]] = {"json": _json, "html": _html, "markdown": _markdown, "csv": _csv}


def render(name: str, run: Run) -> str:
    """The text of the file that `--memtrack-NAME` writes. `name` is a key of `FORMATS`."""
    return FORMATS[name](run)
