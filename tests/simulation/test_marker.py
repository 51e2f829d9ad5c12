"""The marker as a user meets it. One run holds most cases, since each CUDA run starts a process."""

import json

import pytest
import torch

from pytest_memtrack.engine.progress import ProgressLine
from pytest_memtrack.errors import MemtrackError
from pytest_memtrack.patches import active_patches
from pytest_memtrack.simulation import session
from pytest_memtrack.simulation.cuda import install, native

SUITE = """
import ctypes, os, unittest
import pytest, torch
from pytest_memtrack.torchlib.fakes import is_fake

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
cuda = pytest.mark.mem_simulate("cuda", gpu="Tiny")

@pytest.fixture(scope="module")
def model():
    return torch.nn.Linear(16, 16, bias=False)

@pytest.fixture(scope="module")
def late():
    return torch.ones(2)

@pytest.fixture(scope="module")
def wide_on_gpu():
    return torch.ones(2, device="cuda")

@pytest.fixture
def batch():
    yield torch.ones(256, device=DEVICE)
    assert is_fake(torch.ones(1))

@cuda
@pytest.mark.memtrack
@pytest.mark.parametrize("again", range(2))
def test_fixtures(batch, model, request, again):
    assert batch.is_cuda and not is_fake(model.weight)
    assert not is_fake(request.getfixturevalue("late"))
    model.cuda()
    assert torch.cuda.memory_allocated() == 2048

@cuda
def test_wide_on_gpu(wide_on_gpu): ...

@cuda
def test_does_not_fit():
    first = torch.empty(48 * 2**20, dtype=torch.uint8, device="cuda")
    second = first.clone()
    third = first.clone()

@cuda
def test_assertion():
    print("printed", torch.nn.Linear(3, 3).cuda()(torch.ones(3, device="cuda")).sum().item())
    assert torch.ones(5, device="cuda").shape == (4,)

@cuda
def test_data_dependent():
    x = torch.nn.Parameter(torch.randn(5, device="cuda"))
    x[x > 0]

@cuda
def test_crash():
    os.abort()

@cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_compiled():
    torch.compile(torch.nn.ReLU(), backend="eager", fullgraph=True)(torch.ones(1, device="cuda"))

@cuda
def test_skip():
    pytest.skip("not today")

@cuda
@pytest.mark.xfail(strict=True)
@pytest.mark.mem_budget("1MiB", metric="reserved")
def test_xfail():
    torch.ones(1, device="cuda")

@cuda
class TestCase(unittest.TestCase):
    def setUp(self):
        self.x = torch.ones(1, device="cuda")

    def test_method(self):
        self.assertTrue((self.x * 2).is_cuda)

@pytest.mark.mem_simulate()
def test_cpu(batch):
    assert is_fake(batch) and not torch.cuda.is_available()

def test_ordinary(model):
    assert not torch.cuda.is_available() and model(torch.ones(16)).sum().item() != 1
"""


@pytest.mark.skipif(torch.cuda.is_available(), reason="it tells the processes apart by their having a GPU")
def test_a_suite(pytester):
    pytester.makeini("[pytest]\nmemtrack_gpus = Tiny = 64MiB, 8.6\n")
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest("--memtrack-json=report.json", "--memtrack-update-baselines")
    result.assert_outcomes(passed=6, failed=4, errors=1, skipped=1, xfailed=1)
    line = {text.strip(): number for number, text in enumerate(SUITE.strip().splitlines(), 1)}
    output = " ".join(result.stdout.str().split())
    for expected in (
        "no GPU outside the simulation",
        "would not fit the Tiny, by 80.00 MiB",
        f"needs most at test_suite.py:{line['third = first.clone()']}",
        "= 144.00 MiB needed, of the card's 64.00 MiB",
        f"first runs out at test_suite.py:{line['second = first.clone()']}",
        "assert torch.Size([5]) == (4,)",
        "printed 1.0",
        f"test_suite.py:{line['x[x > 0]']}: x[x > 0]",
        "killed by SIGABRT",
        "cuda:0 (simulated Tiny)",
        "cpu (simulated)",
    ):
        assert expected in output
    assert output.count("MemtrackWarning: simulated tensors have no data") == 1
    tests = json.loads((pytester.path / "report.json").read_text())["tests"]
    (finding,) = tests["test_suite.py::test_does_not_fit"]["findings"]
    assert (finding["kind"], finding["expected"], finding["actual"]) == ("budget", 64 * 2**20, 144 * 2**20)
    assert "reserved: 2097152" in (pytester.path / "baselines/test_suite.py.memtrack.yaml").read_text()


def test_a_model_that_outlives_the_test_keeps_nothing_fake(pytester):
    pytester.makepyfile("""
        import pytest, torch

        class Rotary(torch.nn.Module):
            length = 0

            def forward(self, x):
                if len(x) > self.length:
                    self.length, self.table = len(x), torch.full((2000,), 2.0)
                return x * self.table

        parameter = Rotary()

        @pytest.fixture(scope="module")
        def models():
            return {"rotary": Rotary()}

        @pytest.fixture(scope="module")
        def late():
            return Rotary()

        @pytest.mark.mem_simulate
        @pytest.mark.parametrize("given", [parameter])
        def test_simulated(models, given, request):
            for model in (models["rotary"], given, request.getfixturevalue("late")):
                model(torch.ones(2000))

        def test_real(models, late):
            for model in (models["rotary"], parameter, late):
                assert model(torch.ones(2000)).sum() == 4000
    """)
    pytester.runpytest().assert_outcomes(passed=2)


def test_under_xdist_with_checks_off(pytester):
    pytester.makepyfile("""
        import pytest, torch

        @pytest.mark.mem_simulate("cuda", gpu="T4")
        def test_too_large():
            assert torch.empty(2**40, device="cuda").is_cuda
    """)
    pytester.runpytest("-n1", "--memtrack-off").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('"gpu"', "device: 'gpu' is not valid; choose from cpu, cuda"),
        ('"cuda", gpu="H1000"', "gpu: unknown gpu 'H1000'; choose from T4, *H100*memtrack_gpus"),
        ('gpu="H100"', "gpu: 'H100' needs device=\"cuda\""),
        ('"cuda", card="H100"', "unknown keyword 'card'; choose from device, gpu"),
    ],
)
def test_bad_markers(pytester, arguments, message):
    pytester.makepyfile(f"import pytest\n@pytest.mark.mem_simulate({arguments})\ndef test_it(): ...")
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"Bad mem_simulate marker on *::test_it: {message}*"])


def test_a_bad_card_is_a_usage_error(pytester):
    pytester.makeini("[pytest]\nmemtrack_gpus = L40 = 48G, 8.9\n")
    result = pytester.runpytest()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*memtrack_gpus in the pytest configuration: '48G' is not a size*"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch itself refuses only where it has no GPU")
def test_using_a_gpu_in_a_cpu_simulation_says_what_to_write(pytester):
    pytester.makepyfile(
        "import pytest, torch\n@pytest.mark.mem_simulate\ndef test_it(): torch.ones(1).cuda()"
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(['*mem_simulate("cuda")*'])


def test_a_long_run_shows_progress(pytester, monkeypatch):
    lines, shown = [], pytester.path / "shown"
    monkeypatch.setattr(
        ProgressLine, "show", lambda self, text: "2 ops" in text and (lines.append(text), shown.touch())
    )
    pytester.makepyfile("""
        import os, time, pytest, torch

        @pytest.mark.mem_simulate
        def test_long():
            torch.empty(3) * 2
            assert any(os.path.exists("shown") or time.sleep(0.1) for _ in range(300))
    """)
    pytester.runpytest().assert_outcomes(passed=1)
    assert lines[0].startswith("simulating test_long: ")


@pytest.mark.parametrize("symbol", ["GUARD_REGISTRY", "GET_HOOKS", "BASE_HOOKS_VTABLE"])
def test_a_release_that_moves_a_symbol_is_refused_with_torch_untouched(monkeypatch, symbol):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(native, symbol, "moved")
    before = active_patches()
    with pytest.raises(MemtrackError, match=r"CUDA cannot be simulated here .*moved"):
        session.Simulation("cuda").__enter__()
    assert active_patches() == before


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="only a CUDA build lists its CUDA kernels")
def test_every_op_that_a_cpu_build_would_take_apart_is_known():
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    names = [name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")]
    fused = {name for name in names if has(name, "CUDA") and has(name, "CompositeImplicitAutograd")}
    assert fused == {f"aten::{name}" for name in install.FUSED_ON_CUDA}


def test_the_self_test_refuses_a_torch_that_takes_other_kernels(pytester):
    script = pytester.makepyfile("""
        import torch
        from pytest_memtrack.simulation.session import Simulation

        torch.backends.cuda.enable_flash_sdp(False)
        with Simulation("cuda"):
            print("it ran")
    """)
    result = pytester.runpython(script)
    assert "it ran" not in result.stdout.str()
    result.stderr.fnmatch_lines(["*CUDA cannot be simulated here*self-test*Flash*"])
