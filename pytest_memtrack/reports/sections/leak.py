"""What accumulated from step to step."""

from __future__ import annotations

from ...checks.leaks import STEP_NAMES
from ...results import Finding
from ...sizes import format_size
from ..breakdown import source_lines
from .context import Failure
from .lines import line_rows


def leak(failure: Failure, finding: Finding) -> list[str]:
    if finding.device not in failure.measurement.devices:
        return []
    steps = failure.measurement.devices[finding.device].steps
    if finding.metric == "reference_cycle":
        return [
            f"Held only by a reference cycle at the end of step {(steps.last_cyclic_step or 0) + 1}",
            *line_rows(failure, failure.some(source_lines(steps.cyclic), 4)),
            "They stay until the garbage collector happens to run. Break the cycle, or use a weakref.",
        ]
    levels = [format_size(level) for level in steps.levels]
    if len(set(levels)) < len(set(steps.levels)):  # A small leak beside a large model.
        levels = levels[:1] + [
            format_size(level - steps.levels[0], signed=True) for level in steps.levels[1:]
        ]
    if not failure.verbose and len(levels) > 8:
        levels[4:-3] = ["..."]
    what = STEP_NAMES.get(steps.source or "", "steps")
    lines = source_lines(steps.growth)
    advice = []
    if finding.category == "optimizer" or (not lines and steps.source == "step"):
        advice = ["If this is state that is made once, such as an optimizer's, raise warmup past it."]
    elif sum(line.first.category == "activation" for line in lines) > 2:
        advice = ["A kept loss or output keeps its whole graph: store .item() or .detach()."]
    return [
        f"Level after each of {len(steps.levels):,} {what}: {', '.join(levels)}",
        *(["Added in each step, and still held"] if lines else []),
        *line_rows(failure, failure.some(lines, 4), steps=steps.growth_steps or 1),
        *advice,
    ]
