"""Compiled code stays compiled, and its buffers count."""

import pytest
import torch
from torch import nn
from torch._dynamo.testing import CompileCounter

from pytest_memtrack import Tracker

from .truth import MiB, allocator_peak, tracked, tracked_rise


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()
    yield
    torch.compiler.reset()


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(256, 256)
        self.second = nn.Linear(256, 256)

    def forward(self, x):
        return self.second(self.first(x).sin().cos()).sin()


def counting_backend():
    counts = {"compiled": 0, "ran": 0}

    def backend(graph, inputs):
        counts["compiled"] += 1

        def run(*args):
            counts["ran"] += 1
            return graph.forward(*args)

        return run

    return backend, counts


@pytest.mark.parametrize("first_call_tracked", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_compiled_once_and_run_compiled_every_time(meter, first_call_tracked, in_place):
    (backend, counts), model, x = counting_backend(), Net(), torch.ones(4, 256)
    if in_place:
        model.compile(backend=backend, fullgraph=True)
    else:
        model = torch.compile(model, backend=backend, fullgraph=True)
    if not first_call_tracked:
        model(x)
    trackers = [tracked(lambda: model(x).sum().backward(), meter) for _ in range(2)]
    model(x)
    assert counts == {"compiled": 1, "ran": 4 - first_call_tracked}
    for t in trackers:
        assert list(t.modules) == ["Net", "Net.first", "Net.second"]
        assert t.modules["Net"].retained == 4 * 4 * 256 * 4 + 4 * 256 * 4
        assert t.peak()["parameter"] == 2 * 257 * 256 * 4


def test_fullgraph_through_a_module_with_a_hook(meter):
    (backend, counts), model, x = counting_backend(), Net(), torch.ones(4, 256)
    model.first.register_forward_hook(lambda module, args, out: out * 2)
    compiled = torch.compile(model, backend=backend, fullgraph=True)
    for _ in range(3):
        with Tracker(meter):
            out = compiled(x)
    torch.testing.assert_close(compiled(x), out)
    assert counts["ran"] == 4
    assert counts["compiled"] <= 2


def test_graph_breaks_are_the_same_tracked():
    class Broken(Net):
        def forward(self, x):
            x = self.first(x)
            torch._dynamo.graph_break()
            return self.second(x)

    counter, model = CompileCounter(), nn.Sequential(Broken(), Net())
    torch.compile(model, backend=counter)(torch.ones(256))
    untracked, counter = counter.frame_count, CompileCounter()
    torch.compiler.reset()
    tracked(lambda: torch.compile(model, backend=counter)(torch.ones(256)))
    assert counter.frame_count == untracked


def test_a_compiled_optimizer_step_is_not_compiled_again_for_each_tracker():
    (backend, counts), model = counting_backend(), Net()
    model(torch.ones(256)).sum().backward()
    with Tracker() as t:
        optimizer = torch.optim.Adam(model.parameters())
        step = torch.compile(lambda: optimizer.step(), backend=backend)
        step()
    compiled = counts["compiled"]
    tracked(step)
    assert counts["compiled"] == compiled > 0
    assert t.current()["optimizer"] == 2 * 2 * 257 * 256 * 4 + 4 * 4


def test_state_that_a_compiled_step_makes_counts_only_from_then_on():
    with Tracker() as t:
        model = Net()
        model(torch.ones(256)).sum().backward()
        optimizer = torch.optim.Adam(model.parameters())
        t.snapshot("before")
        torch.compile(lambda: optimizer.step(), backend="eager")()
    device = t.measurement().devices["cpu"]
    assert device.snapshots["before"]["optimizer"] == 0
    assert {origin.file for origin in device.peak_origins if origin.category == "optimizer"} == {__file__}


def test_inductors_buffers_count_from_the_first_call():
    model, x = Net(), torch.ones(4 * MiB // 1024, 256)
    compiled = torch.compile(model, fullgraph=True)

    def step():
        compiled(x).square().mean().backward()
        model.zero_grad()

    first = tracked_rise(step)
    truth = allocator_peak(step)
    assert tracked_rise(step, "allocator") == truth
    assert first == tracked_rise(step) == pytest.approx(truth, rel=0.001)
    assert truth < 0.9 * allocator_peak(lambda: model(x).square().mean().backward())
    generated = torch._inductor.codecache.PyCodeCache.modules
    allocators = {vars(module).get("empty_strided_cpu") for module in generated} - {None}
    assert allocators == {torch._C._dynamo.guards._empty_strided_cpu}


def test_a_generated_file_is_never_the_source_line(tmp_path, monkeypatch):
    from torch._inductor.codecache import PyCodeCache

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    generated = PyCodeCache.load("import torch\ndef call(): return torch.ones(256)")
    (origin,) = tracked(generated.call).measurement().devices["cpu"].peak_origins
    assert origin.file != generated.__file__
    assert origin.function == "tracked"


def test_the_run_that_compiles_reads_no_higher_than_the_next():
    def program():
        x = torch.ones(100, 100)
        for _ in range(2):
            torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: x * 2, (x * 2,))

    assert tracked(program).peak().total == tracked(program).peak().total
