"""Every check that a test asked for, as one verdict."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..measurement import Measurement
from ..results import Baseline, Budget, Culprit, Direction, Finding, LeakLimit, Tolerance, Verdict
from .budgets import check_budget
from .compare import compare, unpaired
from .culprits import by_likelihood, find_culprits
from .leaks import check_leak
from .sharding import unwrapped_layers

_NO_TENSOR = (
    "The test saw no tensor, so there is nothing to gate. Tensors made before the test count only if a "
    "fixture gives them or memtrack.track() is called on them. Other processes are not seen: if the test "
    'spawns its own workers, use @pytest.mark.mem_distributed(N, backend="gloo") instead.'
)


def judge(
    measurement: Measurement,
    *,
    budgets: Iterable[Budget],
    leak: LeakLimit | None,
    baseline: Baseline | None,
    tolerance: Tolerance,
    baseline_required: bool,
    strict: bool,
    must_measure: bool,
    updating: bool,
    extra: Iterable[Finding] = (),
) -> Verdict:
    """Among the findings that name a module, the most likely culprit comes first."""
    budgets = tuple(budgets)
    findings: list[Finding] = []
    culprits: list[Culprit] = []
    if must_measure and not measurement.devices:
        findings.append(Finding("missing", "tensors", True, detail=_NO_TENSOR))
    else:
        if leak is not None:
            findings += check_leak(leak, measurement)
        if baseline is not None:
            moved, culprits = _against_baseline(measurement, baseline, tolerance, strict, updating)
            findings += moved
        elif (baseline_required or strict) and measurement.devices and not updating:
            findings.append(
                Finding("missing", "baseline", True, detail="No baseline is recorded for this test.")
            )
        if measurement.devices:
            findings += [finding for budget in budgets for finding in check_budget(budget, measurement)]
    findings += extra
    if measurement.rank is not None:
        findings = [replace(finding, rank=measurement.rank) for finding in findings]
    findings.sort(key=lambda finding: (not finding.fails, finding.kind == "improvement"))
    return Verdict(measurement, tuple(dict.fromkeys(findings)), baseline, budgets, tolerance, tuple(culprits))


def _against_baseline(
    measurement: Measurement, baseline: Baseline, tolerance: Tolerance, strict: bool, updating: bool
) -> tuple[list[Finding], list[Culprit]]:
    """What differs from the baseline, and the modules responsible. Nothing fails in an update run."""
    current = Baseline.of(measurement)
    moved = compare(baseline, current, tolerance)
    failing: dict[Direction, bool] = {"regression": not updating, "improvement": strict and not updating}
    findings: list[Finding] = []
    culprits: list[Culprit] = []
    for kind, fails in failing.items():
        # A culprit holds its own findings, so they get their final fields before it is found.
        changes = [replace(f, fails=fails, rank=measurement.rank) for f in moved if f.kind == kind]
        blamed = find_culprits(changes, measurement, kind)
        findings += unwrapped_layers(changes, measurement) + by_likelihood(changes, blamed)
        culprits += blamed
    if strict:
        # The user added this region or snapshot to have it checked, and it is not until it has a baseline.
        for new in unpaired(baseline, current):
            if new.added and new.part in ("region", "snapshot"):
                detail = f"The baseline has no figure for {new.part} {new.name!r} on {new.device}."
                findings.append(Finding("missing", "baseline", not updating, new.device, detail=detail))
    return findings, culprits
