"""Small checks of the meters, and of the gauge that reads `allocated` and `reserved`, against the allocator.

Each takes a meter's name, and yields what it compared: a description, the figure, and what that must equal.
"""

import torch
from torch import cuda, nn
from torch.cuda import reset_peak_memory_stats

from pytest_memtrack import Tracker
from pytest_memtrack.tracking.meters.cuda_stats import clear_caches

BLOCK = 32 * 2**20  # The allocator neither rounds nor splits a block of this size.


def block():
    return torch.ones(BLOCK // 4, device="cuda")


def multiply():
    x = torch.ones(64, 64, device="cuda")
    return x @ x


def tensors_alone(meter):
    """Pointwise kernels take no workspace, so every allocated byte is a tensor's."""
    with Tracker(meter) as t:
        weight = block().requires_grad_()
        weight.sin().exp().cos().backward(block())
        odd = torch.empty(513, dtype=torch.uint8, device="cuda")
        held, highest = cuda.memory_allocated(), cuda.max_memory_allocated()
        now = t.current("cuda:0")
    yield "the peak total", t.peak("cuda:0").total, highest
    yield "the last total", now.total, held
    yield "a weight, its gradient and 513 bytes", held, 2 * BLOCK + 2 * (odd.numel() - 1)


def older_storage(meter):
    uncounted, counted = block(), block()
    with Tracker(meter) as t:
        t.track(counted)
        uncounted.clone()
    yield "allocated", t.peak("cuda:0").allocated, 2 * BLOCK


def reset_by_the_program(meter):
    with Tracker(meter) as t:
        block()
        reset_peak_memory_stats()
        own = cuda.max_memory_allocated()
    yield "the tracker's peak", t.peak("cuda:0").allocated, BLOCK
    yield "the program's peak", own, 0


def twice(meter, program):
    for _ in range(2):
        clear_caches()
        with Tracker(meter) as t:
            program()
        yield t.peak("cuda:0").allocated


def workspace_and_order(meter):
    first, second = twice(meter, multiply)
    yield "allocated in a second run", second, first


def workspace_and_modules(meter):
    model, x = nn.Sequential(nn.Linear(1024, 1024, bias=False)).cuda(), block().view(-1, 1024)
    with Tracker(meter) as t:
        output = model(x)
    yield "what the first layer retains", t.modules["Sequential.0"].retained, output.nbytes


def cold_and_warm_cudnn(meter):
    """Only the tensors meter leaves cuDNN's search out."""

    def convolve():
        nn.Conv2d(64, 64, 3).cuda()(torch.ones(32, 64, 56, 56, device="cuda")).sum().backward()

    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        first, second = twice(meter, convolve)
    yield "allocated in a second run", second, first


def live_cuda_graph(meter):
    graph, stream = cuda.CUDAGraph(), cuda.Stream()
    with cuda.stream(stream):
        multiply()
    with cuda.graph(graph, stream=stream):
        product = multiply()
    before = cuda.memory_allocated()
    clear_caches()
    yield "allocated once the caches are cleared", cuda.memory_allocated(), before
    with Tracker(meter) as t:
        t.track(product)
        graph.replay()
        cuda.synchronize()
    yield "the total of a replay", t.peak("cuda:0").total, product.nbytes


PROBES = {
    "tensors": (
        tensors_alone,
        older_storage,
        reset_by_the_program,
        workspace_and_order,
        workspace_and_modules,
        cold_and_warm_cudnn,
        live_cuda_graph,
    ),
    "allocator": (
        tensors_alone,
        older_storage,
        reset_by_the_program,
        workspace_and_order,
        workspace_and_modules,
    ),
}


def probe(meter):
    """The comparisons of all of a meter's probes. One that raises has its error as its figure."""
    found = []
    for check in PROBES[meter]:
        name = check.__name__.replace("_", " ")
        try:
            clear_caches()
            found += [(f"{name}: {what}", got, wanted) for what, got, wanted in check(meter)]
        except Exception as error:
            found.append((name, f"{type(error).__name__}: {error}".splitlines()[0], "no error"))
    return found
