"""Simulating a CPU, which needs no other process. The real run is the truth."""

import copy
import importlib
import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from examples.models import GPT
from pytest_memtrack import Tracker
from pytest_memtrack.errors import MemtrackError
from pytest_memtrack.measurement import MODULE_METRICS
from pytest_memtrack.simulation.session import Simulation
from pytest_memtrack.torchlib.fakes import is_fake

pytestmark = pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")


def gpt():
    model = GPT(layers=2, checkpointed=[1])
    return model, model


def llama(use_cache, masked=False):
    from transformers import LlamaConfig, LlamaForCausalLM

    model = LlamaForCausalLM(
        LlamaConfig(
            vocab_size=256,
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
        )
    )

    def loss(ids):
        mask = (torch.arange(ids.size(1)) >= 3).expand_as(ids) if masked else None
        return model(ids, attention_mask=mask, labels=ids, use_cache=use_cache).loss

    return model, loss


def measure(build):
    with Tracker() as tracker:
        model, loss = build()
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            loss(torch.randint(256, (2, 128))).backward()
            optimizer.step()
            optimizer.zero_grad()
    cpu = tracker.measurement().devices["cpu"]
    modules = {
        (name, m): getattr(figures, m) for name, figures in cpu.modules.items() for m in MODULE_METRICS
    }
    return {"peak": cpu.peak.total, **cpu.categories, **modules}


@pytest.mark.parametrize(
    "build",
    [gpt, lambda: llama(True), lambda: llama(False), lambda: llama(False, masked=True)],
    ids=["gpt", "llama-cache", "llama", "llama-padded"],
)
def test_every_figure_is_within_1_percent_of_the_real_run(build):
    real = measure(build)
    with Simulation():
        assert measure(build) == pytest.approx(real, rel=0.01)


def test_loading_a_pretrained_model_peaks_the_same_every_time(tmp_path):
    model = llama(use_cache=False)[0]
    model.save_pretrained(tmp_path)
    peaks = set()
    for _ in range(6):
        with Simulation(), Tracker() as tracker:
            type(model).from_pretrained(tmp_path, dtype=torch.bfloat16)
        peaks.add(tracker.peak().total)
    assert len(peaks) == 1
    assert peaks.pop() >= 2 * model.num_parameters()
    assert "HF_DEACTIVATE_ASYNC_LOAD" not in os.environ


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_parameter_can_be_rebuilt_from_its_type(device):
    with Simulation():
        old = nn.Linear(2, 2).weight
        new = type(old)(old.detach().to(device), requires_grad=False)
        assert isinstance(new, nn.Parameter) and (new.device.type, new.requires_grad) == (device, False)


def test_an_iterable_dataset_with_persistent_workers_starts_over():
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter([torch.ones(4)] * 2)

    with Simulation():
        loader = torch.utils.data.DataLoader(Stream(), num_workers=1, persistent_workers=True)
        assert [len(list(loader)) for _ in range(3)] == [2, 2, 2]


def test_a_terabyte_costs_nothing():
    with Simulation(), Tracker() as tracker:
        (torch.empty(2**38) * 2).sum()
    assert tracker.peak().total == 2 * 2**40


def test_a_real_model_is_put_back_as_it_was():
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Linear(8, 8))
    model[2].weight = model[0].weight
    optimizer = torch.optim.Adam(model.parameters())
    before = copy.deepcopy(model.state_dict())
    with Simulation():
        model(torch.randn(4, 8)).sum().backward()
        optimizer.step()
        model.double()
        assert is_fake(model[0].weight)
        assert model[2].weight is model[0].weight is optimizer.param_groups[0]["params"][0]
    assert not optimizer.state
    assert all(type(p) is nn.Parameter and not is_fake(p) and p.grad is None for p in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("use", [lambda x: torch.zeros(4) * x, lambda x: x[0].item(), lambda x: x.tolist()])
def test_a_tensor_that_a_cache_kept_fails_the_next_real_test(use):
    with Simulation():
        kept = torch.randn(4)
    with pytest.raises(MemtrackError, match=r"(?s)test that has ended.*test_cpu\.py"):
        use(kept)


def test_what_is_built_while_it_is_paused_is_real_and_stays_so():
    with Simulation() as simulation, simulation.paused():
        norm = nn.BatchNorm1d(500).double()
        nn.init.trunc_normal_(norm.weight, a=0, b=1)
    assert norm.running_mean.dtype is torch.float64
    assert 0 <= norm.weight.min() < norm.weight.max() <= 1


def test_a_real_model_counts_once():
    model = nn.Linear(64, 64, bias=False)
    with Simulation(), Tracker() as tracker:
        model(torch.randn(1, 64))
    assert tracker.peak().total == (64 * 64 + 2 * 64) * 4


def test_imports_and_threads_outlive_it_as_real(tmp_path, monkeypatch):
    (tmp_path / "has_a_table.py").write_text("import torch\nTABLE = torch.ones(3)\n")
    monkeypatch.syspath_prepend(tmp_path)
    with ThreadPoolExecutor(1) as pool:
        with Simulation():
            assert is_fake(pool.submit(torch.ones, 3).result())
            importlib.import_module("has_a_table")
        assert not is_fake(pool.submit(torch.ones, 3).result())
    assert not is_fake(sys.modules.pop("has_a_table").TABLE)


def test_a_real_checkpoint_loads_at_its_size():
    file, weight = io.BytesIO(), torch.randn(100, 100)
    torch.save({"weight": weight, "tied": weight}, file)
    file.seek(0)
    with Simulation(), Tracker() as tracker:
        state = torch.load(file)
    assert state["tied"].shape == (100, 100)
    assert tracker.current().total == 100 * 100 * 4


def test_a_simulated_checkpoint_loads_only_in_a_simulation():
    file = io.BytesIO()
    with Simulation():
        torch.save({"weight": torch.randn(100, 100), "step": torch.tensor(7)}, file)
        state = torch.load(io.BytesIO(file.getvalue()))
        assert (state["weight"].shape, state["step"].item()) == ((100, 100), 7)
    with pytest.raises(MemtrackError, match="saved in a simulation"):
        torch.load(io.BytesIO(file.getvalue()), weights_only=False)


def test_remembered_shapes_tell_calls_apart():
    def shapes():
        x = torch.zeros(6, 8, dtype=torch.int32)
        results = [x + 1, x + 1.0, x + True, x.mT + 1, x[1:], x[1:][1:], x.mT.clone(), x.view(torch.int16)]
        results += [torch.arange(0, stop, 0.5) for stop in (2.0, 3.0)] + [
            torch.full((2,), v) for v in (1, True)
        ]
        results += [torch.add(x, x, out=out) for out in (x, x.new_empty(0), x.new_empty(0))]
        return [
            (t.shape, t.stride(), t.storage_offset(), t.dtype, t.untyped_storage().nbytes()) for t in results
        ]

    real = shapes()
    with Simulation():
        assert shapes() == shapes() == real


def test_simulations_do_not_nest():
    with Simulation(), pytest.raises(MemtrackError, match="already running"):
        Simulation().__enter__()
