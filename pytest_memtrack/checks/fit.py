"""Searches for the largest value of an integer, such as a batch size, with which a run still fits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ..results import Fit, Trial, Verdict
from .budgets import budget_figures

OPEN_END = 2**24  # Where a search ends that was given no range.
_TRIES_BEFORE_HALVING = 9
_CLEARLY_APART = 0.02  # Closer than this share of the limit, two figures differ mostly by rounding.


def trial_of(value: int, verdicts: Iterable[Verdict]) -> Trial | None:
    """A run against the tightest of its limits, on any rank. None if it has no budget and no card."""
    limits: list[tuple[int, int, str]] = []
    fits, footprint = True, 0
    for verdict in verdicts:
        fits &= not any(finding.fails and finding.kind == "budget" for finding in verdict.findings)
        for budget in verdict.budgets:
            figures = budget_figures(budget, verdict.measurement)
            limits += [(figure.actual or 0, budget.limit, "budget") for figure in figures]
        for device in verdict.measurement.devices.values():
            footprint += sum(device.categories.values())
            if device.capacity is not None and device.headroom is not None:
                limits.append((device.capacity - device.headroom, device.capacity, "card"))
    if not limits:
        return None
    need, limit, against = max(limits, key=lambda each: each[0] / max(each[1], 1))
    return Trial(value, fits, need, limit, against, footprint)


def next_value(trials: Sequence[Trial], low: int, high: int, most_growth: int) -> int | None:
    """What to try after `trials`, or None once the answer is proved.

    `most_growth` bounds a jump into the unknown, as a factor: a real run that overshoots takes real memory.
    """
    below = max((trial.value for trial in trials if trial.fits), default=low - 1)
    above = min((trial.value for trial in trials if not trial.fits), default=high + 1)
    if above - below == 1:
        return None
    if is_independent(trials):
        return low if below < low else None if high == OPEN_END else high
    guess = _where_limit_is_met(trials)
    if above > high:
        guess = min(guess, max(below, 1) * most_growth)
    elif not below - 1 < guess < above + 1 or (len(trials) >= _TRIES_BEFORE_HALVING and len(trials) % 2):
        guess = low if below < low else (below + above) / 2
    return min(max(math.floor(guess), below + 1), above - 1)


def _where_limit_is_met(trials: Sequence[Trial]) -> float:
    """Memory is nearly linear in a batch or a length, so draw a line through the last try and another."""
    last = trials[-1]
    if len(trials) == 1:
        in_proportion = last.value / max(last.load, 1e-9)
        return max(in_proportion, 2 * last.value) if last.fits else in_proportion
    lowest, second, *_ = sorted(trials, key=lambda trial: trial.value)
    growth = (second.footprint - lowest.footprint) / (second.value - lowest.value) / max(last.limit, 1)
    rising = list(trials)
    # At small values the optimizer's step may set the peak, and such tries say nothing of the slope.
    if _slope(lowest, second) < growth / 4:
        rising = [trial for trial in trials if trial.load > lowest.load + _CLEARLY_APART]
        if not rising:
            return max(1 / growth, 2 * last.value) if last.fits else 0
    *earlier, last = rising
    apart = [trial for trial in earlier if abs(trial.load - last.load) > _CLEARLY_APART] or earlier
    slope = _slope(apart[-1], last) if apart else growth
    return last.value + (1 - last.load) / slope + 1e-6 if slope > 0 else math.inf


def _slope(one: Trial, other: Trial) -> float:
    return (one.load - other.load) / (one.value - other.value)


def is_independent(trials: Sequence[Trial]) -> bool:
    """Whether nothing at all has moved. The peak alone may stay put, while the optimizer's step sets it."""
    return len(trials) > 2 and len({(trial.need, trial.footprint) for trial in trials}) == 1


def conclude(name: str, trials: Sequence[Trial]) -> Fit:
    return Fit(name, max((trial.value for trial in trials if trial.fits), default=None), tuple(trials))
