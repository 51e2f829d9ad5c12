"""What tracking costs, as ratios within one run. Run it with `make bench`.

Contenders take turns, so that a slow spell of the machine falls on all of them. Each figure is the median of
the ratios within a round.
Each timed call makes, enters and leaves a new tracker around one training step of an existing model.
"""

import argparse
import contextlib
import gc
import platform
import random
import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import torch
from tabulate import tabulate
from torch.distributed._tools import MemTracker
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_memtrack import Tracker

sys.path.insert(0, str(Path(__file__).parents[1]))
from examples.models import Block

# Blocks, width, batch, tokens and rounds.
WORKLOADS = {
    "op-bound, 12 blocks": (12, 32, 2, 16, 61),
    "op-bound, 48 blocks": (48, 32, 2, 16, 31),
    "op-bound, 120 blocks": (120, 32, 2, 16, 21),
    "compute-bound": (6, 256, 8, 128, 45),
}
SLOW_ROUNDS = 2  # For MemTracker.


class DoNothing(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return op(*args, **(kwargs or {}))


def training_step(blocks, width, batch, tokens):
    model = torch.nn.Sequential(*(Block(width, heads=4) for _ in range(blocks)))
    optimizer = torch.optim.AdamW(model.parameters())
    x = torch.randn(batch, tokens, width)

    def step():
        model(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    return step, model, optimizer


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def compare(blocks, width, batch, tokens, rounds, *, peer):
    step, model, optimizer = training_step(blocks, width, batch, tokens)

    def within(make):
        def run():
            with make():
                step()

        return run

    def mem_tracker():
        tracker = MemTracker()
        tracker.track_external(model, optimizer)
        return tracker

    def tracked_and_read():
        with Tracker() as tracker:
            step()
        tracker.to_dict()

    contenders = {
        "untracked": within(contextlib.nullcontext),
        "do-nothing mode": within(DoNothing),
        "tensors": within(Tracker),
        "tensors + to_dict": tracked_and_read,
        "allocator": within(lambda: Tracker("allocator")),
        **({"MemTracker": within(mem_tracker)} if peer else {}),
    }
    times = {name: [] for name in contenders}
    # In a fixed order, one contender can pay in every round for collecting the garbage of all.
    order = random.Random(0)
    for round_number in range(rounds):
        for name, run in order.sample(list(contenders.items()), len(contenders)):
            if name != "MemTracker" or round_number < SLOW_ROUNDS:
                times[name].append(seconds(run))
    return times


def ratio(these, those):
    return statistics.median(this / that for this, that in zip(these, those, strict=False))


def step_table(*, peer):
    rows = []
    for name, workload in WORKLOADS.items():
        times = compare(*workload, peer=peer)
        untracked = times.pop("untracked")
        row = {"workload": name, "untracked, ms": statistics.median(untracked) * 1000}
        row |= {contender: ratio(spent, untracked) for contender, spent in times.items()}
        row["tensors / do-nothing"] = ratio(times["tensors"], times["do-nothing mode"])
        if peer:
            row["MemTracker / tensors"] = ratio(times["MemTracker"], times["tensors"])
        rows.append(row)
    return tabulate(rows, headers="keys", floatfmt=".2f")


def long_run_table():
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.GELU())
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        model(torch.ones(2, 32)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    def over_untracked():
        # Machine speed drifts over a long run, so each window is set against untracked work beside it.
        with torch._C._DisableTorchDispatch():
            yardstick = seconds(lambda: [torch.ones(8).add_(1) for _ in range(50_000)])
        return seconds(lambda: [step() for _ in range(200)]) / yardstick

    rows, done = [], 0
    with Tracker():
        for steps in (1_000, 10_000):
            for _ in range(steps - done - 600):
                step()
            rows.append([steps, statistics.median(over_untracked() for _ in range(3))])
            done = steps
    for row in rows:
        tracemalloc.start()
        with Tracker():
            for _ in range(row[0]):
                step()
            gc.collect()
            row.append(tracemalloc.get_traced_memory()[0] / 1024)
        tracemalloc.stop()
    rows = [[steps, spent / rows[0][1], held] for steps, spent, held in rows]
    return tabulate(
        rows, headers=["steps", "time per step, relative", "Python memory held, KiB"], floatfmt=".2f"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the step table, without MemTracker")
    quick = parser.parse_args().quick
    torch.set_num_threads(1)
    print(f"torch {torch.__version__}, Python {platform.python_version()}, one thread, CPU time\n")
    print("One training step, as a multiple of the untracked time")
    print(step_table(peer=not quick), flush=True)
    if not quick:
        print("\nOne tracker over many steps")
        print(long_run_table())


if __name__ == "__main__":
    main()
