"""A failure says so when FSDP holds gradients that are not reduced, or a prefetch that nothing used."""

import re

from .processes import reports_by_name

SUITE = """
import contextlib, os, pytest, torch
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

BAD = "BAD" in os.environ
pytestmark = [pytest.mark.memtrack, pytest.mark.mem_distributed(8)]

def layers():
    return [nn.Linear(512, 512, bias=False) for _ in range(8)]  # 1 MiB each.

def sharded():
    model, mesh = nn.Sequential(*layers()), torch.distributed.init_device_mesh("cpu", (8,))
    return [fully_shard(part, mesh=mesh) for part in (*model, model)][-1]

@pytest.fixture
def model():
    return sharded()

@pytest.fixture
def wrapped():
    def wrap(module): return FullyShardedDataParallel(module, device_id=torch.device("cpu"))
    return wrap(nn.Sequential(*map(wrap, layers())))

def test_fsdp2(model):
    for last in (False, True):
        model.set_requires_gradient_sync(last or not BAD)
        model(torch.ones(1, 512)).sum().backward()

def test_fsdp1(wrapped):
    for last in (False, True):
        with wrapped.no_sync() if BAD and not last else contextlib.nullcontext():
            wrapped(torch.ones(1, 512)).sum().backward()

def test_prefetch(model):
    for n in range(1, 7):
        model[n].set_modules_to_backward_prefetch([model[n + 1 if BAD else n - 1]])
    model(torch.ones(1, 512)).sum().backward()

def test_larger_batch(model):
    model.set_requires_gradient_sync(False)
    model(torch.ones(4096 if BAD else 1, 512)).sum().backward()
"""


def test_the_cause_is_named_only_where_it_is_the_cause(pytester, monkeypatch):
    pytester.makepyfile(SUITE)
    pytester.runpytest("--memtrack-update-baselines").assert_outcomes(passed=4)
    monkeypatch.setenv("BAD", "1")
    result = pytester.runpytest()
    result.assert_outcomes(failed=4)
    said = {name: " ".join(report.longreprtext.split()) for name, report in reports_by_name(result).items()}
    for name in ("test_fsdp1", "test_fsdp2"):
        # Every layer's, or all but the first to be reduced.
        assert re.search(r"[78].00 MiB of what is live is whole gradients that are not yet", said[name])
    assert (
        "6.00 MiB of what is live is prefetches that nothing used, for Sequential." in said["test_prefetch"]
    )
    assert [name for name, text in said.items() if "not yet reduced" in text] == ["test_fsdp2", "test_fsdp1"]
    assert [name for name, text in said.items() if "nothing used" in text] == ["test_prefetch"]
