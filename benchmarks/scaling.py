"""Whether cost grows faster than the job, along each dimension that users scale. Run it with `make bench`.

Each job is tracked and read at its usual size and at ten times that. The last column is what one unit costs
in the large job over what it costs in the small one: 1 is linear, and 10 is quadratic.
"""

import argparse
import gc
import statistics
import time

import torch
from tabulate import tabulate
from torch import nn

from pytest_memtrack import Tracker
from pytest_memtrack.results import LeakLimit
from pytest_memtrack.tracking.events.leaks import LeakWatcher


def train(model, optimizer):
    model(torch.ones(1, 4)).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


class InlineActivations(nn.ModuleList):
    def forward(self, x):
        for layer in self:
            x = nn.ReLU()(layer(x))
        return x


class Summed(nn.ParameterList):
    __call__ = nn.Module.__call__

    def forward(self, x):
        return sum(x * parameter for parameter in self)


def layers(n):
    return [nn.Linear(4, 4) for _ in range(n)]


def depth(tracker, n):
    model = nn.Sequential(*layers(n))
    train(model, torch.optim.AdamW(model.parameters()))


def modules_made_in_forward(tracker, n):
    InlineActivations(layers(n))(torch.ones(1, 4)).sum().backward()


def root_models(tracker, n):
    for model in layers(n):
        model(torch.ones(1, 4)).sum().backward()


def models_with_optimizers(tracker, n):
    for model, optimizer in [(model, torch.optim.AdamW(model.parameters())) for model in layers(n)]:
        train(model, optimizer)


def parameters(tracker, n):
    model = Summed(torch.ones(4) for _ in range(n))
    train(model, torch.optim.AdamW(model.parameters()))


def optimizer_groups(tracker, n):
    model = nn.Sequential(*layers(n))
    train(model, torch.optim.AdamW([{"params": layer.parameters()} for layer in model]))


def steps(tracker, n):
    model = nn.Sequential(*layers(2))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(n):
        train(model, optimizer)


def watch_for_leaks(tracker):
    """As `mem_no_leak` does."""
    session = tracker._session
    session.steps.leaks = LeakWatcher(session, session.cuda_stats, LeakLimit())


def steps_under_mem_no_leak(tracker, n):
    watch_for_leaks(tracker)
    steps(tracker, n)


def leaking_steps_under_mem_no_leak(tracker, n):
    watch_for_leaks(tracker)
    model, kept = nn.Sequential(*layers(2)), []
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(n):
        train(model, optimizer)
        kept.append(torch.ones(1024))


def regions(tracker, n):
    kept = []
    for number in range(n):
        with tracker.region(f"region {number}"):
            kept.append(torch.ones(4))


def snapshots(tracker, n):
    kept = []
    for number in range(n):
        kept.append(torch.ones(4))
        tracker.snapshot(f"snapshot {number}")


USUAL_SIZES = {
    depth: 100,
    modules_made_in_forward: 160,
    root_models: 160,
    models_with_optimizers: 50,
    parameters: 200,
    optimizer_groups: 100,
    steps: 100,
    steps_under_mem_no_leak: 100,
    leaking_steps_under_mem_no_leak: 100,
    regions: 300,
    snapshots: 300,
}


def seconds_for_each(job, n):
    gc.collect()
    start = time.process_time()
    with Tracker() as tracker:
        job(tracker, n)
    tracker.to_dict()
    return (time.process_time() - start) / n


def row(job, rounds):
    n = USUAL_SIZES[job]
    job_name = job.__name__.replace("_", " ").replace("mem no leak", "mem_no_leak")
    seconds_for_each(job, 2)
    small, large = zip(
        *((seconds_for_each(job, n), seconds_for_each(job, 10 * n)) for _ in range(rounds)), strict=True
    )
    ratio = statistics.median(b / a for a, b in zip(small, large, strict=True))
    return [job_name, n, 1000 * statistics.median(small), 1000 * statistics.median(large), ratio]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="run the jobs whose function's name contains this")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    gc.freeze()  # A full collection of torch's own objects would fall on one job by chance.
    rows = [row(job, arguments.rounds) for job in USUAL_SIZES if arguments.only in job.__name__]
    print(tabulate(rows, ["dimension", "usual size", "ms each", "at ten times", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
