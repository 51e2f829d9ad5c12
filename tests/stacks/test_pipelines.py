"""torch.distributed.pipelining on fake ranks, against the same stages on gloo."""

import json

import pytest

SUITE = """
import pytest, torch, torch.distributed as dist
from torch import nn
from torch.distributed import pipelining

WIDTHS = [64, 128, 96, 160, 512]
ROWS, BATCHES = 256, 4

def train(schedule, shapes, device):
    rank, count = dist.get_rank(), 4 if schedule == "Interleaved1F1B" else 2
    stages = []
    for index in range(rank, count, 2):
        before, after = WIDTHS[index], WIDTHS[index + 1]
        part = nn.Sequential(nn.Linear(before, 256), nn.GELU(), nn.Linear(256, after)).to(device)
        examples = {
            "input_args": torch.empty(ROWS, before, device=device, requires_grad=index > 0),
            "output_args": torch.empty(ROWS, after, device=device, requires_grad=True),
        } if shapes == "given" else {}
        stages.append(pipelining.PipelineStage(part, index, count, torch.device(device), **examples))
    kind = getattr(pipelining, f"Schedule{schedule}")
    runner = kind(stages if count == 4 else stages[0], BATCHES, loss_fn=nn.functional.cross_entropy)
    optimizer = torch.optim.Adam([p for stage in stages for p in stage.submod.parameters()], foreach=False)
    for _ in range(2):
        if rank:
            runner.step(target=torch.zeros(ROWS * BATCHES, dtype=torch.long, device=device))
        else:
            runner.step(torch.randn(ROWS * BATCHES, WIDTHS[0], device=device))
        optimizer.step()
        optimizer.zero_grad()

pytestmark = [
    pytest.mark.parametrize("shapes", ["given", "inferred"]),
    pytest.mark.parametrize("schedule", ["GPipe", "1F1B", "Interleaved1F1B"]),
]

@pytest.mark.mem_distributed(2, backend="gloo", timeout=120)
def test_gloo(schedule, shapes): train(schedule, shapes, "cpu")

@pytest.mark.mem_distributed(2, rank=(0, 1))
def test_fake(schedule, shapes): train(schedule, shapes, "cpu")

@pytest.mark.mem_simulate("cuda")
@pytest.mark.mem_distributed(2, rank=(0, 1))
def test_simulated(schedule, shapes): train(schedule, shapes, "cuda")
"""


def test_each_stage_peaks_as_it_does_on_gloo(pytester):
    pytester.makepyfile(test_stages=SUITE)
    pytester.runpytest("--memtrack-json=report.json").assert_outcomes(passed=18)
    peaks = {}
    for name, test in json.loads((pytester.path / "report.json").read_text())["tests"].items():
        kind, _, case = name.partition("::test_")[2].partition("[")
        for rank, figures in test["ranks"].items():
            device = figures["devices"]["cuda:0" if kind == "simulated" else "cpu"]
            peaks.setdefault(kind, {})[case, rank] = device["peak"]
    assert len(peaks["gloo"]) == 12
    assert peaks["fake"] == pytest.approx(peaks["gloo"], rel=0.01)
    assert peaks["simulated"] == pytest.approx(peaks["gloo"], rel=0.01)
