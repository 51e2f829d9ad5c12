"""torch.compile on a simulated GPU. Expected sizes come from arithmetic."""

import pytest
import torch
from torch import cuda, nn
from torch._dynamo.utils import counters

from .refusals import refused

MiB = 2**20
on_gpu = pytest.mark.mem_simulate("cuda", gpu="H100")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def mib(count, **options):
    return torch.randn(count * MiB // 4, device="cuda", **options)


def chain(x):
    return x.sin().cos().exp()


@on_gpu
def test_fused_kernels_hold_no_intermediates(memtrack):
    x = mib(4, requires_grad=True)
    with memtrack.region("compiled") as compiled:
        y = torch.compile(chain)(x)
    with memtrack.region("eager") as eager:
        z = chain(x)
    assert (compiled.peak, eager.peak) == (y.nbytes, 3 * z.nbytes)
    assert {origin.file for origin in memtrack.measurement().devices["cuda:0"].peak_origins} == {__file__}


@on_gpu
def test_convolutions_that_inductor_turns_to_channels_last(memtrack):
    layers = nn.Conv2d(64, 64, 3, padding=1, bias=False), nn.ReLU(), nn.Conv2d(64, 128, 1, 2, bias=False)
    model = nn.Sequential(*layers).cuda()
    torch.compile(model)(mib(2).view(8, 64, 32, 32)).sum().backward()
    assert memtrack.current("cuda:0").categories["gradient"] == 4 * 64 * (64 * 9 + 128)


@on_gpu
def test_identical_blocks_compile_once_and_keep_their_rows(memtrack):
    class Block(nn.Linear):
        def forward(self, x):
            return super().forward(x).relu()

    model = nn.Sequential(*(Block(512, 512, device="cuda") for _ in range(12)))
    for block in model:
        block.compile()
    x = mib(1, requires_grad=True).view(512, 512) + 1
    torch.compile(chain)(x.detach())  # The self-test compiles a graph too.
    before = counters["stats"]["unique_graphs"]
    model(x).sum().backward()
    assert counters["stats"]["unique_graphs"] == before + 1
    # The output, and a mask of one byte an element for backward.
    assert memtrack.modules["Sequential.7"].retained == MiB + MiB // 4


@on_gpu
def test_known_values_pass_through():
    @torch.compile(dynamic=True)
    def step(x, lengths, count):
        count += 1
        mask = torch.arange(8, device="cuda") < lengths[:, None]
        return mask, mask.sum(), x.sum().isfinite(), x.argmax()

    count, x = torch.zeros((), device="cuda"), nn.Parameter(mib(1)).detach()
    for lengths in ([1, 3], [2, 8, 4]):
        given = torch.tensor(lengths, device="cuda")
        mask, total, finite, place = step(x, given, count)
        assert mask.sum(1).tolist() == given.tolist() == lengths
        assert torch.empty(total, device="cuda").numel() == sum(lengths)
        assert finite
    assert count.item() == 2
    with refused("has no data"):
        torch.empty(place)


@on_gpu
def test_known_values_give_sizes_inside_a_graph():
    @torch.compile(fullgraph=True)
    def pack(x, lengths):
        first, last = (2 * lengths).tolist()
        return x[torch.arange(512, device="cuda") < lengths[:, None]], x.new_ones(first + last)

    kept, made = pack(mib(1).view(2, 512, 256), torch.tensor([200, 17], device="cuda"))
    assert (len(kept), len(made)) == (217, 434)


@on_gpu
def test_a_long_scan_needs_no_triton():
    starts = torch.arange(65_536, device="cuda") % 1024
    assert torch.compile(lambda x: (x == 0).cumsum(0))(starts)[-1].item() == 64


@on_gpu
def test_a_smaller_activation_memory_budget_keeps_less(memtrack):
    kept = []
    for budget in (1.0, 0.0):
        torch.compiler.reset()
        model = nn.Sequential(*(m for _ in range(2) for m in (nn.Linear(256, 256), nn.GELU()))).cuda()
        x = mib(4).view(-1, 256)
        with (
            torch._functorch.config.patch(activation_memory_budget=budget),
            memtrack.region(str(budget)) as forward,
        ):
            y = torch.compile(model)(x)
        kept.append(forward.net // y.nbytes)
        del y
    assert kept == [4, 1]  # Each layer's output, or only the last.


@on_gpu
def test_reduce_overhead_keeps_its_pool():
    x = mib(16)
    compiled = torch.compile(chain, mode="reduce-overhead")
    for _ in range(3):
        compiled(x)
    cuda.empty_cache()
    # The pool holds a copy of the input, and the output.
    assert (cuda.memory_allocated(), cuda.memory_reserved()) == (16 * MiB, 3 * 16 * MiB)


@on_gpu
def test_a_cuda_graph_keeps_its_pool_and_replays_in_it():
    x, count, graph = mib(16), torch.zeros((), dtype=torch.long, device="cuda"), cuda.CUDAGraph()
    with cuda.graph(graph):
        assert cuda.is_current_stream_capturing()
        y = chain(x)
        count += 1
    assert not cuda.is_current_stream_capturing()
    graph.replay()
    with refused("has no data"):
        torch.empty(count)
    del y, count
    cuda.empty_cache()
    assert cuda.memory_reserved() == 3 * 16 * MiB  # Two results are alive at once.
    del graph
    cuda.empty_cache()
    assert cuda.memory_reserved() == 16 * MiB


@on_gpu
def test_a_failure_of_the_compiler_fails_the_test_and_says_so():
    def broken(graph, inputs):
        raise ValueError("no such kernel")

    refusal = refused(r"(?s)cannot be simulated.*no such kernel.*force_eager")
    with torch._dynamo.config.patch(suppress_errors=True), refusal:
        torch.compile(chain, backend=broken)(mib(1))


@on_gpu
def test_a_failed_self_test_fails_the_test_and_says_so(monkeypatch):
    monkeypatch.setattr("pytest_memtrack.simulation.adapters.torch.compile.Compile._tested", {})
    monkeypatch.setattr("pytest_memtrack.simulation.compiler.replay.Replay._settle", lambda *args: None)
    with refused(r"(?s)self-test failed.*wrong result for values"):
        torch.compile(chain)(mib(1))


@on_gpu
@pytest.mark.parametrize(
    "switch_off",
    [lambda: torch.compiler.set_stance("force_eager"), lambda: torch._dynamo.config.patch(disable=True)],
)
def test_compiling_can_be_switched_off(memtrack, switch_off):
    with switch_off():
        torch.compile(chain)(mib(1, requires_grad=True))
    assert memtrack.peak().total == 4 * MiB


BESIDE_REAL_CODE = """
import pytest, torch

compiled_for = []

def backend(graph, inputs):
    compiled_for.append([getattr(x, "shape", "dynamic") for x in inputs])
    return graph.forward

@torch.compile(backend=backend)
def double(x):
    return x * 2

def test_real():
    assert double(torch.ones(2)).tolist() == [2, 2]

@pytest.mark.mem_simulate()
@pytest.mark.parametrize("size", range(3, 13))
def test_simulated(size):
    double(torch.ones(size))
    assert compiled_for.pop() == [(size,)]

def test_real_code_is_still_compiled_and_can_be_compiled_again():
    test_real()
    double(torch.ones(2, dtype=torch.long))
    assert compiled_for == [[(2,)], [(2,)]]
"""


def test_really_compiled_code_is_left_alone(pytester):
    pytester.makepyfile(BESIDE_REAL_CODE)
    pytester.runpytest("-p", "no:randomly").assert_outcomes(passed=12)


def test_it_needs_no_compiler_and_writes_no_cache(pytester, monkeypatch):
    cache = pytester.mkdir("cache")
    for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
        monkeypatch.setenv(name, str(cache))
    monkeypatch.setenv("CXX", "no-such-compiler")
    pytester.makepyfile("""
        import pytest, torch

        @pytest.mark.mem_simulate("cuda")
        def test_it():
            x = torch.randn(64, requires_grad=True)
            torch.compile(lambda x: x.sin().cuda().sum(), mode="max-autotune")(x).backward()
    """)
    pytester.runpytest().assert_outcomes(passed=1)
    assert [path for path in cache.rglob("*") if path.is_file()] == []
