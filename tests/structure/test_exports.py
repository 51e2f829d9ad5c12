import pytest
import torch

import pytest_memtrack
from pytest_memtrack import Collective, MemtrackFixture, ModuleFigures, Region, Snapshot


@pytest.mark.mem_distributed(2)
def test_what_a_tracker_returns_has_a_public_name():
    with pytest_memtrack.Tracker() as tracker, tracker.region("all") as region:
        torch.distributed.all_reduce(torch.nn.Linear(2, 2)(torch.ones(2)).detach())
    assert type(region) is Region
    assert type(tracker.peak()) is Snapshot
    assert type(tracker.modules["Linear"]) is ModuleFigures
    assert type(tracker.collectives[0]) is Collective


def test_the_fixture_has_a_public_type(memtrack: MemtrackFixture):
    assert isinstance(memtrack, MemtrackFixture)
