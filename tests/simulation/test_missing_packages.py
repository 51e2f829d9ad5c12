"""What the verdict must say when the job that was measured is not quite the one that was meant."""

import importlib.util
import runpy
import sys

import pytest
import torch
from torch import nn

from pytest_memtrack.simulation.values.caveats import Caveats

pytestmark = pytest.mark.mem_simulate("cuda", gpu="H100")
FALLBACKS = """
import contextlib, importlib.util
try:
    import needs_flash
except ImportError:
    needs_flash = None
with contextlib.suppress(ModuleNotFoundError):
    import transformer_engine.pytorch
has_apex = importlib.util.find_spec("apex") is not None
"""
NO_FALLBACK = """
try:
    from flash_attn import flash_attn_func, flash_attn_qkvpacked_func, flash_attn_varlen_func
except ImportError:
    raise SystemExit("install flash-attn")
from flash_attn.bert_padding import pad_input, unpad_input
from flash_attn.layers.rotary import RotaryEmbedding
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    assert "flash_attn" not in sys.modules
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "needs_flash.py").write_text("import flash_attn")

    def run(source, name="job.py"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(source)
        return runpy.run_path(str(path))

    return run


def test_a_fallback_is_stated(run):
    run("import importlib.util; importlib.util.find_spec('xformers')", "site-packages/library.py")
    torch.ones(1, device="cuda")
    assert not Caveats.current.statements
    assert run(FALLBACKS)["needs_flash"] is None
    (statement,) = Caveats.current.statements.values()
    assert statement.startswith(
        "flash_attn, transformer_engine, apex are not installed here, so this measures"
    )


def test_flash_attn_runs_where_there_is_no_fallback(run, memtrack):
    names = run(NO_FALLBACK)
    qkv = torch.ones(2, 8192, 3, 4, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    q = qkv[:, :, 0]
    names["flash_attn_func"](q, q, q, 0.0, causal=True).sum().backward()
    names["flash_attn_qkvpacked_func"](qkv, window_size=(64, 0)).sum().backward()
    rows, indices, ends, longest, _ = names["unpad_input"](q, (torch.arange(8192) < 100).repeat(2, 1).cuda())
    attended = names["flash_attn_varlen_func"](rows, rows, rows, ends, ends, longest, longest)
    assert (attended.shape, names["pad_input"](attended, indices, 2, 8192).shape) == ((200, 4, 64), q.shape)
    assert memtrack.peak().total < 8192**2 * 2  # Less than one head's matrix of scores.
    assert not Caveats.current.statements
    assert importlib.util.find_spec("flash_attn")


def test_a_part_of_flash_attn_that_is_not_modelled_may_have_a_fallback(run):
    optional = (
        "try:\n    from flash_attn.ops.rms_norm import RMSNorm\nexcept ImportError:\n    RMSNorm = None"
    )
    assert run(NO_FALLBACK + optional)["RMSNorm"] is None
    torch.ones(1, device="cuda")
    (statement,) = Caveats.current.statements.values()
    assert statement.startswith("flash_attn.ops.rms_norm.RMSNorm is not installed here")
    both = "try: from flash_attn import bert_padding, flash_attn_with_kvcache\nexcept ImportError: pass"
    assert callable(run(both)["bert_padding"].pad_input)


@pytest.mark.parametrize(("in_place", "copies"), [(False, 2), (True, 1)])
def test_flash_attns_loss_makes_no_copy_of_the_logits_but_their_gradient(run, memtrack, in_place, copies):
    loss = run("from flash_attn.ops.triton.cross_entropy import cross_entropy_loss")["cross_entropy_loss"]
    row = torch.ones(32768, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    labels = torch.zeros(4096, dtype=torch.long, device="cuda")
    loss(row.expand(4096, -1).clone(), labels, inplace_backward=in_place)[0].sum().backward()
    assert memtrack.peak().total == pytest.approx(copies * 4096 * 32768 * 2, rel=0.002)


def test_what_a_device_map_offloads_is_stated(tmp_path):
    from accelerate import dispatch_model

    model = nn.Sequential(*(nn.Linear(1024, 1024, bias=False) for _ in range(4)))
    dispatch_model(model, {"0": 0, "1": "cpu", "2": "cpu", "3": 0})
    assert list(Caveats.current.statements.values()) == [
        "Of Sequential's 16.00 MiB, device_map put 8.00 MiB on the CPU."
    ]
