"""`allocated` and `reserved` against a real card's own statistics."""

import pytest
import torch

from examples.models import GPT
from pytest_memtrack import Tracker
from pytest_memtrack.tracking.meters.cuda_stats import clear_caches

from .truth import MiB

pytestmark = pytest.mark.gpu


def train():
    model = GPT(checkpointed=[0]).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(2):
        model(torch.randint(256, (8, 128), device="cuda")).backward()
        optimizer.step()


def test_peaks_are_torchs_own(meter):
    clear_caches()
    before = torch.cuda.memory_allocated()
    with Tracker(meter) as t:
        train()
    assert t.peak().allocated == torch.cuda.max_memory_allocated() - before >= t.peak().total
    assert t.peak().reserved == torch.cuda.max_memory_reserved()
    assert t.modules["GPT.blocks.0"].backward_peak > t.modules["GPT.blocks.1"].backward_peak > 0


def test_older_storage_is_left_out_of_allocated_unless_it_counts():
    clear_caches()
    uncounted, counted = (torch.empty(MiB, dtype=torch.uint8, device="cuda") for _ in range(2))
    with Tracker() as t:
        t.track(counted)
        made = uncounted.clone()
        torch.empty(1, device="cuda")
        torch.cuda.reset_peak_memory_stats()
    assert t.current().allocated == counted.numel() + made.numel()
    assert t.peak().allocated == t.peak().total == 2 * MiB + 512


def test_order_does_not_move_allocated_and_a_plain_budget_holds_for_it(pytester):
    pytester.makepyfile(
        """
        import pytest, torch

        @pytest.mark.mem_budget("1MiB")
        @pytest.mark.parametrize("run", range(2))
        def test_small_product(run):
            x = torch.ones(64, 64, device="cuda")
            x @ x  # The tensors fit, but cuBLAS's workspace does not.
        """
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*allocated*"])
