"""Memory that grows from step to step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..measurement import Measurement, Origin, Steps
from ..results import Finding, LeakLimit, LeakMetric

STEPS_AFTER_WARMUP = 4
STEP_NAMES = {
    "step": "calls of step()",
    "optimizer": "optimizer steps",
    "forward": "calls of the root module",
}


def check_leak(leak: LeakLimit, measurement: Measurement) -> list[Finding]:
    steps = {name: measurement.devices[name].steps for name in measurement.default_devices}
    needed = leak.warmup + STEPS_AFTER_WARMUP
    longest = max(steps.values(), key=lambda each: len(each.levels), default=Steps())
    if len(longest.levels) < needed:
        counted = f" (counting {STEP_NAMES[longest.source]})" if longest.source in STEP_NAMES else ""
        detail = (
            f"mem_no_leak needs {needed} steps ({leak.warmup} of warm-up, then {STEPS_AFTER_WARMUP}), but "
            f"the test ran {len(longest.levels)}{counted}. Loop for longer, or end each iteration with "
            "memtrack.step()."
        )
        return [Finding("missing", "steps", True, expected=needed, actual=len(longest.levels), detail=detail)]
    return [replace(found, device=name) for name, each in steps.items() for found in _leaks(leak, each)]


def _leaks(leak: LeakLimit, steps: Steps) -> Iterator[Finding]:
    levels = steps.levels[leak.warmup :]
    if half := len(levels) // 2:
        # Lowest levels, because gradient accumulation and the like rise and fall without leaking.
        growth = min(levels[half:]) - min(levels[:half])
        if growth > leak.limit * half:
            yield _leak("growth_per_step", leak.limit, -(-growth // half), steps.growth)
    if steps.last_cyclic_step is not None and steps.last_cyclic_step >= leak.warmup:
        yield _leak("reference_cycle", 0, sum(origin.bytes for origin in steps.cyclic), steps.cyclic)


def _leak(metric: LeakMetric, expected: int, actual: int, origins: Sequence[Origin]) -> Finding:
    """Blames the largest category, and the deepest module that made more than half of the bytes."""
    categories: Counter[str] = Counter()
    modules: Counter[str] = Counter()
    for origin in origins:
        categories[origin.category] += origin.bytes
        name = origin.module
        while name:
            modules[name] += origin.bytes
            name = name.rpartition(".")[0]
    total = categories.total()
    module = max((name for name, size in modules.items() if size * 2 > total), key=len, default=None)
    category = max(categories, key=categories.__getitem__, default=None)
    return Finding("leak", metric, True, module=module, expected=expected, actual=actual, category=category)
