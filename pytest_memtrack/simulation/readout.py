"""Adds what only the simulated card knows to a measurement."""

from __future__ import annotations

from dataclasses import replace

from ..measurement import Measurement
from ..sizes import format_size
from .state import Run


def with_card_figures(measurement: Measurement, run: Run) -> Measurement:
    devices, notes = dict(measurement.devices), list(measurement.notes)
    with run.lock:
        run.notice_process_group()
        for index, allocator in run.allocators.items():
            allocator.apply_frees()
            if (name := f"cuda:{index}") in devices and allocator.headroom is not None:
                devices[name] = replace(devices[name], capacity=run.total, headroom=allocator.headroom)
                notes += _unallowed_for(run, allocator.headroom)
            late = run.late_frees.get(index)
            if late and late.most * 100 >= allocator.stats["reserved_bytes"]["all"].peak:
                notes.append(
                    f"record_stream at {late.where} could add up to {format_size(late.most)} to reserved on {name}. "
                    "A GPU reuses such a block only once the other stream has caught up; here it is free at once."
                )
        if run.host.pinned_any and (host := devices.get("cpu")):
            allocated = host.peak.total + run.host.rounding_at_peak
            devices["cpu"] = replace(host, peak=replace(host.peak, allocated=allocated))
    return replace(measurement, devices=devices, notes=tuple(dict.fromkeys(notes)))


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
