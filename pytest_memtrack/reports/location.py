"""The one source line that a failure is most about."""

from __future__ import annotations

from pathlib import PurePath

from ..results import Verdict
from .breakdown import source_lines
from .growth import by_suspicion, growth_on
from .sections.context import Failure
from .sections.live import blamed_on


def culprit_line(verdict: Verdict, root: str) -> tuple[str, int] | None:
    """A file of the project, from `root`, and a line in it. None where the evidence points at no line."""
    failure = Failure(verdict, root, verbose=False)
    leads = [*(culprit.lead for culprit in failure.culprits), *failure.failing["regression"]]
    if failure.direction != "regression" or (name := leads[0].device) not in verdict.measurement.devices:
        return None
    growth, blamed = growth_on(verdict, name), blamed_on(failure, name)
    origins = verdict.measurement.devices[name].peak_origins
    for line in by_suspicion(source_lines(origin for origin in origins if origin.file), growth, blamed)[:1]:
        origin = line.first
        if origin.category != growth.category or not (
            growth.of_function_with(line) or line.bytes_within(blamed)
        ):
            return None
        file, number = (
            (origin.user_file, origin.user_line) if origin.user_file else (origin.file, origin.line)
        )
        path = PurePath(file or "")
        if path.is_relative_to(root) and not {"site-packages", "dist-packages"}.intersection(path.parts):
            return str(path.relative_to(root)), number
    return None
