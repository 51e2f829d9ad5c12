"""Adds what only the simulated card knows to a measurement."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..measurement import Measurement
from ..results import Finding, Verdict
from ..sizes import format_size
from .state import Run

_SEVERAL_COMMUNICATORS = 6 * 10**9  # As measured in https://github.com/NVIDIA/nccl/issues/864.


def with_card_figures(measurement: Measurement, run: Run) -> Measurement:
    devices, notes = dict(measurement.devices), list(measurement.notes)
    with run.lock:
        run.notice_process_group()
        for index, allocator in run.allocators.items():
            allocator.apply_frees()
            if (name := f"cuda:{index}") in devices and allocator.headroom is not None:
                headroom = allocator.headroom - devices[name].hidden_by_collections
                devices[name] = replace(devices[name], capacity=run.total, headroom=headroom)
                notes += _unallowed_for(run, headroom) + _other_communicators(run, headroom)
            late = run.late_frees.get(index)
            if late and late.most * 100 >= allocator.stats["reserved_bytes"]["all"].peak:
                notes.append(
                    f"record_stream at {late.where} could add up to {format_size(late.most)} to reserved on "
                    f"{name}. A GPU reuses such a block only once the other stream has caught up; "
                    "here it is free at once."
                )
        if run.host.pinned_any and (host := devices.get("cpu")):
            allocated = host.peak.total + run.host.rounding_at_peak
            devices["cpu"] = replace(host, peak=replace(host.peak, allocated=allocated))
    return replace(measurement, devices=devices, notes=tuple(dict.fromkeys(notes)))


def misfits(measurement: Measurement, run: Run) -> Iterator[Finding]:
    """One for each GPU that would have run out of memory."""
    for index, allocator in run.allocators.items():
        name, overflow = f"cuda:{index}", run.overflows.get(index)
        hidden = measurement.devices[name].hidden_by_collections if name in measurement.devices else 0
        if allocator.capacity is None or allocator.headroom is None or allocator.headroom >= hidden:
            continue
        garbage = f"{format_size(hidden)} that only reference cycles hold"
        if overflow:
            detail = f"{overflow}" + (f" On top of that come {garbage}." if hidden else "")
        else:
            short = format_size(hidden - allocator.headroom)
            detail = f"The run would not fit the {run.gpu.name}, by {short}, counting {garbage}."
        capacity = overflow.capacity if overflow else allocator.capacity
        need = capacity - allocator.headroom + hidden
        yield Finding("budget", "reserved", True, name, expected=capacity, actual=need, detail=detail)


def with_diagnosis(verdict: Verdict, run: Run) -> Verdict:
    """Add what explains a failure, and would cost a passing test time."""
    devices = dict(verdict.measurement.devices)
    on_reserved = {f.device for f in verdict.findings if f.fails and f.metric == "reserved"}
    with run.lock:
        for index, log in run.logs.items():
            if (name := f"cuda:{index}") in devices:
                devices[name] = replace(
                    devices[name],
                    reserve=log.explain() if name in on_reserved else None,
                    math_attention=tuple(call for (on, _), call in run.math_attention.items() if on == name),
                )
    return replace(verdict, measurement=replace(verdict.measurement, devices=devices))


def _other_communicators(run: Run, headroom: int) -> list[str]:
    allowed = run.gpu.nccl or 0
    if not (run.subgroups and allowed and 0 <= headroom < _SEVERAL_COMMUNICATORS - allowed):
        return []
    return [
        f"The run made several process groups, and the {format_size(allowed)} allowed for NCCL covers one. "
        f"Three or more have been seen to take {format_size(_SEVERAL_COMMUNICATORS)}, which would not fit. "
        "Set nccl= in memtrack_gpus to what your job takes."
    ]


def _unallowed_for(run: Run, headroom: int) -> list[str]:
    """A warning, if the run fits only because the user's own card leaves its allowance unset."""
    card, usual = run.gpu, run.gpu.with_usual_allowance()
    unset = {"context": usual.context or 0} if card.context is None else {}
    if run.process_group and card.nccl is None:
        unset["nccl"] = usual.nccl or 0
    # A card that is smaller than the allowance is no real one.
    if card.memory is None or not 0 <= headroom < sum(unset.values()) < card.memory:
        return []
    options = ", ".join(f"{name}={size >> 20}MiB" for name, size in unset.items())
    return [
        f"The run fits the {card.name} with less than {format_size(sum(unset.values()))} to spare, "
        "which such a card usually loses outside the allocator. "
        f'To allow for that, add ", {options}" to its line in memtrack_gpus.'
    ]
