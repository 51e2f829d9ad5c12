"""The CPU allocator's own account of a program, read with torch's public profiler and none of our code."""

import gc
from itertools import accumulate

import torch
from torch.profiler import ProfilerActivity, profile

from pytest_memtrack import Tracker

MiB = 2**20
METERS = ["tensors", "allocator"]


def mib(count=1):
    return torch.ones(int(count * MiB), dtype=torch.uint8)


def allocator_changes(program, without_scratch_of=()):
    """The sizes that `program` allocated (positive) and freed (negative), in order.

    An op's scratch is what one call of it both allocates and frees. That of the ops named in
    `without_scratch_of` is left out.
    """
    gc.disable()
    try:
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            program()
    finally:
        gc.enable()
    # Each event goes with the outermost call of a named op around it, if there is one.
    roots = profiler.profiler.kineto_results.experimental_event_tree()
    events, pending = [], [(root, None) for root in reversed(roots)]
    while pending:
        event, call = pending.pop()
        if call is None and event.name in without_scratch_of:
            call = object()
        pending.extend((child, call) for child in reversed(event.children))
        if event.name == "[memory]":
            events.append((event.start_time_ns, event.extra_fields.ptr, event.extra_fields.alloc_size, call))
    changes, live = {}, {}
    for index, (_, address, size, call) in enumerate(sorted(events, key=lambda event: event[0])):
        if size > 0:
            live[address] = index, call
            changes[index] = size
        elif address in live:
            allocation, allocating_call = live.pop(address)
            if call is not None and call is allocating_call:
                del changes[allocation]
            else:
                changes[index] = size
    return list(changes.values())


def allocator_peak(program, without_scratch_of=()):
    return max(accumulate(allocator_changes(program, without_scratch_of), initial=0))


def warmed(program):
    """Runs `program` once, so that what torch allocates only on first use is out of the way."""
    program()
    gc.collect(1)
    return program


def tracked(program, meter="tensors"):
    with Tracker(meter) as tracker:
        program()
    return tracker


def tracked_rise(program, meter="tensors"):
    """The peak without older storage, which the allocator's events do not cover."""
    with Tracker(meter) as tracker, tracker.region("all") as region:
        program()
    return region.peak


def nbytes(tensors):
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)
