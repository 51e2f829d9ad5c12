"""What differs on a real GPU, tested without one: on the CPU, or against the simulated CUDA runtime."""

import contextlib
import functools
import gc
import sys
import threading
import types
import warnings

import pytest
import torch
from torch import nn
from torch.cuda import reset_peak_memory_stats
from torch.utils.checkpoint import checkpoint

from pytest_memtrack import MemtrackError, Tracker
from pytest_memtrack.runtime import frames
from pytest_memtrack.torchlib import private
from pytest_memtrack.torchlib.engine import _run_backward
from pytest_memtrack.tracking import session
from pytest_memtrack.tracking.meters import convolutions, cuda_stats, in_place

from .truth import MiB, allocator_peak, mib

simulated = pytest.mark.mem_simulate("cuda")


def on_gpu(count):
    return torch.empty(count * MiB, dtype=torch.uint8, device="cuda")


def multiply():
    x = torch.ones(8, 8, device="cuda")
    x @ x


@simulated
def test_workspaces_stay_while_a_graph_is_alive(monkeypatch):
    monkeypatch.setattr(torch.cuda, "CUDAGraph", type("CUDAGraph", (), {}))
    monkeypatch.setattr(cuda_stats, "_FROZEN_BY_PYTHON", float("inf"))  # This test's own tracker froze them.
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    collections = []
    monkeypatch.setattr(cuda_stats, "gc", types.SimpleNamespace(**vars(gc)))
    monkeypatch.setattr(cuda_stats.gc, "collect", lambda: collections.append(True))
    multiply()
    workspace = torch.cuda.memory_allocated()
    graph = type("Subclass", (torch.cuda.CUDAGraph,), {})()
    cuda_stats.clear_caches()
    assert torch.cuda.memory_allocated() == workspace > 0
    with Tracker() as t:
        multiply()
    assert "CUDA graph" in t.measurement().notes[0]

    del graph
    collections.clear()
    cuda_stats.clear_caches()
    assert torch.cuda.memory_allocated() == 0
    assert not collections  # A workspace alone needs none.


@simulated
def test_a_reset_through_an_imported_name_loses_nothing():
    with Tracker() as t:
        on_gpu(64)
        reset_peak_memory_stats()
        torch.accelerator.reset_peak_memory_stats()
    assert t.peak().allocated == 64 * MiB


@simulated
def test_a_pluggable_allocator_leaves_the_tensor_figures(monkeypatch):
    def refuse(*_):
        raise RuntimeError("CUDAPluggableAllocator does not yet support getDeviceStats.")

    with monkeypatch.context() as patched:
        patched.setattr(torch.cuda, "get_allocator_backend", lambda: "pluggable")
        patched.setattr(torch.cuda, "memory_stats", refuse)
        cuda_stats.clear_caches()
        with Tracker() as t:
            on_gpu(1)
    assert (t.peak().total, t.peak().allocated) == (MiB, None)
    assert "pluggable" in t.measurement().notes[0]


@pytest.mark.parametrize("gpu_used", [False, True])
def test_the_allocator_meter_refuses_a_gpu_that_it_cannot_see(monkeypatch, gpu_used):
    monkeypatch.setattr(session, "allocator_backend", lambda: "cudaMallocAsync")
    monkeypatch.setattr(cuda_stats.CudaStats, "has_risen", lambda self: gpu_used)
    tracker = Tracker("allocator").__enter__()
    mib()
    if gpu_used:
        with pytest.raises(MemtrackError, match="cudaMallocAsync"):
            tracker.__exit__()
    else:
        tracker.__exit__()
        assert tracker.peak().total == MiB


class SaysItIsOnAGpu(nn.Parameter):
    is_cuda = True


@pytest.mark.parametrize("shape", [(256, 256), (256 * 256,)], ids=["a matrix", "flat, as under FSDP1"])
def test_the_allocator_meter_charges_no_module_for_the_cublas_workspace(monkeypatch, shape):
    handle = functools.cache(lambda: mib(8))  # torch takes the workspace along with the first handle.
    monkeypatch.setattr(torch.cuda, "current_blas_handle", handle)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)

    class Linear(nn.Linear):
        def forward(self, x):
            handle()
            return x @ self.weight.view(256, 256)

    model, x = nn.Sequential(Linear(256, 256, bias=False)), torch.ones(1024, 256)
    model[0].weight = SaysItIsOnAGpu(torch.ones(shape))
    with Tracker("allocator") as t:
        y = model(x)
    assert t.modules["Sequential.0"].retained == t.peak()["activation"] == y.nbytes
    assert t.peak()["other"] >= 8 * MiB


PICKS = {
    "gather": lambda x, index: x.gather(1, index[:, None]),
    "index": lambda x, index: x[index[:3]],
    "index_select": lambda x, index: x.index_select(0, index[:3]),
}


@pytest.mark.parametrize("name", PICKS)
def test_the_backward_of_picking_really_holds_one_tensor(name):
    x, index = torch.randn(512, 512, requires_grad=True), torch.tensor([1, 1, *range(510)])
    gradients = []

    def step():
        gradients.append(torch.autograd.grad(PICKS[name](x, index).square().sum(), x)[0])

    def tracked_step():
        with Tracker():
            step()

    assert MiB <= allocator_peak(step) <= allocator_peak(tracked_step) < 1.05 * MiB
    assert torch.equal(*gradients)


@pytest.mark.parametrize("name", PICKS)
@pytest.mark.parametrize("batch", [1, 3])
def test_batched_gradients_are_left_as_they_are(name, batch):
    x, index = torch.randn(4, 4, requires_grad=True), torch.tensor([1, 1, 0, 3])
    out = PICKS[name](x, index)
    vectors = torch.randn(batch, *out.shape)
    gradient = functools.partial(torch.autograd.grad, out, x, retain_graph=True)
    expected = torch.stack([gradient(vector)[0] for vector in vectors])
    with Tracker():
        assert torch.equal(gradient(vectors, is_grads_batched=True)[0], expected)
        assert torch.equal(torch.vmap(gradient)(vectors)[0], expected)


@simulated
def test_a_sum_of_gradients_does_not_raise_allocated(monkeypatch):
    """The simulated allocator's own correction is taken off, so that it behaves as a real one."""
    for module in [m for name, m in sys.modules.items() if name.startswith("pytest_memtrack.simulation.ops")]:
        monkeypatch.setattr(module, "succeed", lambda *_: None, raising=False)

    def peak():
        with Tracker() as t:
            x = torch.ones(4 * MiB, device="cuda", requires_grad=True)
            ((x * 2).sum() + (x * 3).sum()).backward()
        return t.peak()

    monkeypatch.setattr(in_place, "is_engine", lambda caller: True)  # This test's tracker is the second.
    assert peak().allocated // MiB == 4 * 16
    monkeypatch.setattr(in_place, "is_fake", lambda tensor: False)
    assert peak().allocated // MiB == peak().total // MiB == 3 * 16  # x, and its two gradients.


@simulated
def test_cudnns_search_is_left_out_whichever_test_comes_first(monkeypatch):
    known = []

    def convolve(x):
        on_gpu(2 if known else 100)
        known.append(True)

    monkeypatch.setattr(convolutions, "is_plain_real", lambda tensor: True)
    run, peaks = convolutions.after_search(convolve), []
    with torch.backends.cudnn.flags(benchmark=True):
        for _ in range(2):
            with Tracker() as t:
                run(on_gpu(1))
            peaks.append(t.peak().allocated)
    assert peaks == [3 * MiB] * 2


@pytest.fixture
def autotuner(monkeypatch):
    module = types.ModuleType("autotuner")
    module.Autotuner = type("Autotuner", (), {"_bench": lambda self, work: work()})
    monkeypatch.setitem(sys.modules, "triton.runtime.autotuner", module)
    return module.Autotuner()


def test_timing_a_kernel_is_left_out_but_what_it_keeps_is_not(autotuner, meter):
    from torch._inductor.runtime.benchmarking import benchmarker

    with Tracker(meter) as t:
        _kept = autotuner._bench(lambda: (mib(50), mib(1))[1])
        benchmarker.benchmark(lambda: mib(2), device="cpu", warmup=1, rep=1)
    assert t.peak().total // MiB == 1


def test_what_compiling_frees_again_is_left_out():
    def backend(graph, inputs):
        with private.unset_fake_temporarily():
            mib(50)
        return graph

    with Tracker() as t:
        torch.compiler.reset()
        torch.compile(lambda x: x + 1, backend=backend)(mib())
    assert t.peak().total // MiB == 2


@simulated
def test_compiling_leaves_allocated_and_the_programs_own_peak_alone():
    with Tracker() as t:
        on_gpu(8)
        excursion = cuda_stats.Excursion()
        on_gpu(50)
        excursion.discard()
        on_gpu(2)
        assert torch.cuda.memory_stats_as_nested_dict()["allocated_bytes"]["all"]["peak"] == 8 * MiB
    assert t.peak().allocated == 8 * MiB


def test_replicas_of_a_model_are_not_new_models():
    model = nn.Sequential(nn.Linear(4, 4))
    with Tracker() as t:
        model(torch.ones(4))
        for _ in range(3):
            replica = model._replicate_for_data_parallel()
            replica._modules["0"] = layer = model[0]._replicate_for_data_parallel()
            layer.weight, layer.bias = model[0].weight * 1, model[0].bias * 1
            thread = threading.Thread(target=replica, args=(torch.ones(4),))
            thread.start()
            thread.join()
    assert list(t.modules) == ["Sequential", "Sequential.0"]
    assert "DataParallel" in t.measurement().notes[0]


_tasks = []


def _run_task(_: int) -> int:
    _tasks.pop()()
    return 0


class ThreadedEngine:
    """Runs backward on another of torch's threads with the caller's modes, as autograd does for a GPU."""

    def __init__(self):
        self.engine, self.threads = torch.autograd.Variable._execution_engine, set()
        self.queue_callback = self.engine.queue_callback
        self.is_checkpoint_valid = self.engine.is_checkpoint_valid
        task = torch.jit.ignore(_run_task)

        def elsewhere(n: int) -> int:
            return torch.jit.wait(torch.jit.fork(task, n))

        self.elsewhere = torch.jit.script(elsewhere)

    def run_backward(self, *args, **kwargs):
        if private.graph_task_id() != -1 or not torch.autograd.is_multithreading_enabled():
            return self.engine.run_backward(*args, **kwargs)
        results = []

        def run():
            self.threads.add(threading.get_ident())
            results.append(_run_backward(self.engine, *args, **kwargs))  # So ops count as the engine's.

        _tasks.append(run)
        self.elsewhere(0)
        return results.pop()


class Blocks(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(32, 32), nn.Tanh()) for _ in range(3))
        self.reentrant = reentrant

    def forward(self, x):
        for block in self.blocks:
            x = x + (
                block(x) if self.reentrant is None else checkpoint(block, x, use_reentrant=self.reentrant)
            )
        return x.square().sum()


@pytest.mark.skipif(not hasattr(torch.jit, "fork"), reason="TorchScript provides the thread")
@pytest.mark.parametrize("reentrant, penalty", [(None, False), (None, True), (False, False), (True, False)])
def test_backward_on_a_second_thread_gives_the_same_figures(monkeypatch, reentrant, penalty):
    def figures():
        with Tracker() as t:
            model, x = Blocks(reentrant), torch.ones(256, 32, requires_grad=True)
            for _ in range(2):
                loss = model(x)
                if penalty:
                    loss = loss + torch.autograd.grad(loss, x, create_graph=True)[0].square().sum()
                loss.backward()
        return t.peak(), dict(t.modules)

    expected = figures()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # TorchScript is deprecated.
        engine = ThreadedEngine()
    monkeypatch.setattr(torch.autograd.Variable, "_execution_engine", engine)
    monkeypatch.setitem(frames._authors, __file__, frames.HIDDEN)  # A GPU's thread has no frames at all.
    assert figures() == expected
    assert engine.threads and threading.get_ident() not in engine.threads
