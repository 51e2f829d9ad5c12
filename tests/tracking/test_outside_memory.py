"""Memory that no op of this process made, what any object holds, and models that nothing calls."""

import copy
import logging
import multiprocessing
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from pytest_memtrack import Tracker

from .truth import MiB, mib

WRAPPERS = {
    "from_dlpack": torch.from_dlpack,
    "capsule": lambda array: torch.utils.dlpack.from_dlpack(array.__dlpack__()),
    "frombuffer": lambda array: torch.frombuffer(array, dtype=torch.uint8),
    "asarray": torch.asarray,
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_another_librarys_memory_counts_once_while_a_tensor_wraps_it(name):
    array = np.ones(MiB, np.uint8)
    with Tracker() as t:
        tensors = [WRAPPERS[name](array), WRAPPERS[name](array), torch.from_numpy(array)]
        tensors.append(tensors[0][:10])
        assert t.current().total == MiB
        del tensors
    assert t.current().total == 0


def test_a_tensor_that_comes_back_through_dlpack_is_not_counted_again():
    with Tracker() as t:
        x = mib()
        _others = [torch.empty(1, dtype=torch.uint8) for _ in range(300)]
        _same = torch.from_dlpack(x), torch.from_dlpack(x[100:])
    assert t.peak().total == MiB + 300


def in_an_object(samples):
    return SimpleNamespace(x=torch.stack(samples))


@pytest.mark.parametrize("pinning", [False, True])
def test_a_workers_batch_counts_from_when_it_is_handed_over(pinning, monkeypatch):
    if pinning:  # torch's own thread runs, and a copy stands for pinned memory.
        monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("cuda"))
        monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 0)
        monkeypatch.setattr(torch.accelerator, "set_device_index", lambda index: None)
        monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    collate = None if pinning else in_an_object
    loader = DataLoader([mib()] * 6, num_workers=2, collate_fn=collate, pin_memory=pinning)
    held, levels = [], []
    with Tracker() as t:
        for batch in loader:
            held.append(batch)
            levels.append(t.current().total // MiB)
    assert levels == [1, 2, 3, 4, 5, 6]
    assert (held[0] if pinning else held[0].x).is_shared() != pinning


def test_a_tensor_from_another_process_counts():
    context = multiprocessing.get_context("fork")
    queue, received = context.SimpleQueue(), context.Event()
    sender = context.Process(target=lambda: (queue.put(mib()), received.wait(20)))
    sender.start()
    with Tracker() as t:
        _x = queue.get()
    received.set()
    sender.join()
    assert t.current().total == MiB


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(16, 16)
        self.register_buffer("scale", torch.ones(16))
        self.masks = {"causal": mib()}

    def forward(self, x):
        return self.linear(x) * self.scale


class Trainer:
    __slots__ = ("ema", "log", "model", "replay", "sample")

    def __init__(self):
        model = Masked()
        self.ema, self.model, self.replay = copy.deepcopy(model), model, deque([mib(2)])
        data = mib(4)
        self.sample = lambda: data[:16].float()
        self.log = logging.getLogger(__name__)

    def step(self):
        self.model(self.sample()).sum().backward()


def test_an_older_object_counts_as_one_made_while_tracking(meter):
    with Tracker(meter) as inside:
        trainer = Trainer()
        trainer.step()
    trainer = Trainer()
    with Tracker(meter) as outside:
        outside.track(trainer)
        trainer.step()
    weights = 17 * 16 * 4
    expected = {"parameter": 2 * weights, "buffer": 2 * 64, "gradient": weights, "other": 8 * MiB}
    assert inside.current().categories == outside.current().categories == expected
    assert inside.peak() == outside.peak()
    assert list(inside.modules) == list(outside.modules) == ["Masked", "Masked.linear"]


def test_an_older_models_plain_tensors_count_once_it_is_called(meter):
    model = Masked()
    with Tracker(meter) as t, torch.no_grad():
        model(torch.ones(16))
    assert t.current()["other"] == MiB


def test_fixtures_count_what_they_hold_and_nothing_that_pytest_does(pytester):
    pytester.makepyfile(
        """
        import pytest, torch, types

        ELSEWHERE = torch.ones(999)

        @pytest.fixture(scope="module")
        def unrelated():
            return torch.ones(777)

        @pytest.fixture
        def holder(request):
            return types.SimpleNamespace(x=torch.ones(256), request=request, make=lambda: ELSEWHERE)

        def test_first(unrelated):
            pass

        def test_second(memtrack, holder, request, monkeypatch, caplog, capsys, tmp_path_factory):
            assert memtrack.peak().total == 1024
        """
    )
    pytester.runpytest().assert_outcomes(passed=2)


def load(model, path):
    torch.save(model, path)
    return lambda: torch.load(path, weights_only=False)


@pytest.mark.parametrize("how", ["cast", "copy", "load"])
def test_weights_are_parameters_though_nothing_calls_the_model(how, tmp_path):
    older = nn.Linear(256, 256, bias=False, dtype=torch.float32 if how == "cast" else torch.float64)
    make = {"cast": older.double, "copy": lambda: copy.deepcopy(older), "load": load(older, tmp_path / "m")}
    with Tracker() as t:
        make[how]()
    assert t.peak().categories == {"parameter": 256 * 256 * 8}
