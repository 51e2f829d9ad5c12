"""What kind of memory a regression is made of, and which source lines may have allocated it."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass

from ..checks.compare import change
from ..measurement import CATEGORIES, DeviceMeasurement
from ..results import Verdict
from .breakdown import SourceLine


@dataclass(frozen=True)
class Growth:
    category: str | None = None
    at_peak: int = 0  # How much more of it is live at the peak, if the peak regressed.

    def is_size_of(self, line: SourceLine) -> bool:
        return line.first.category == self.category and abs(line.bytes - self.at_peak) * 20 < self.at_peak


def changes_at_peak(verdict: Verdict, device: str | None) -> dict[str, int]:
    """Each category at this run's peak, less the same at the baseline's. Empty if that was not stored."""
    before = verdict.baseline.devices.get(device or "") if verdict.baseline else None
    after = verdict.measurement.devices.get(device or "")
    if before is None or after is None or not before.at_peak:
        return {}
    return {name: size for name in CATEGORIES if (size := after.peak[name] - before.at_peak.get(name, 0))}


def growth_on(verdict: Verdict, device: str | None) -> Growth:
    regressions = [f for f in verdict.findings if (f.kind, f.device) == ("regression", device)]
    changes = changes_at_peak(verdict, device)
    if changes and any(finding.metric == "peak" for finding in regressions):
        return Growth(*max(changes.items(), key=lambda item: item[1]))
    if maxima := [finding for finding in regressions if finding.category]:
        return Growth(max(maxima, key=change).category)
    lead = next((c.lead for c in verdict.culprits_of("regression") if c.lead.device == device), None)
    return Growth("activation" if lead and lead.metric == "retained" else None)


def by_suspicion(
    lines: Sequence[SourceLine], growth: Growth, suspected: Set[str], device: DeviceMeasurement
) -> list[SourceLine]:
    """Lines of the category that grew come first: the suspects' own, then those as large as the growth."""

    def suspicion(line: SourceLine) -> tuple[bool, int, bool, bool]:
        sized = growth.is_size_of(line)
        # Of two such lines, a module's result is the one that a variable can keep alive.
        module = device.modules.get(line.first.module or "")
        is_output = sized and module is not None and module.outputs == line.bytes
        return line.first.category == growth.category, line.bytes_within(suspected), sized, is_output

    return sorted(lines, key=suspicion, reverse=True)
