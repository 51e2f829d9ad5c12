"""Lets Inductor generate code with no GPU, C++ compiler or Triton. These patches last only while it does."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils._triton
from torch._dynamo.device_interface import CudaInterface
from torch._inductor import compile_fx, config, cpp_builder, cpu_vec_isa, scheduler, select_algorithm
from torch._inductor.codecache import CacheBase
from torch._inductor.codegen.triton_split_scan import TritonSplitScanKernel
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.fx_passes import joint_graph, pad_mm
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime.hints import DeviceProperties

from ...patches import Patches
from ..state import Current
from . import cuda_graphs, wrapper
from .caches import configure
from .dynamo import real_on_the_cpu

# Each of these has Inductor time its kernels.
_TIMED = (
    "max_autotune",
    "max_autotune_gemm",
    "max_autotune_pointwise",
    "benchmark_fusion",
    "benchmark_combo_kernel",
)
_SETTINGS = {
    **dict.fromkeys(_TIMED, False),
    "triton.autotune_at_compile_time": False,
    "cpp_wrapper": False,
    "fx_wrapper": False,
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    "compile_threads": 1,
}
# An A100's data sheet, on every card. They serve only to tell whether a product is bound by arithmetic.
_HALF_TERAFLOPS, _GIGABYTES_A_SECOND = 312.0, 2039
_MACHINE_BALANCE = 1000 * _HALF_TERAFLOPS / _GIGABYTES_A_SECOND / 2  # As in `pad_mm.is_mm_compute_bound`.


def patch(patches: Patches) -> None:
    timed = any(getattr(config, name) for name in _TIMED)
    configure(patches, config, **_SETTINGS)
    patches.wrap(compile_fx, "compile_fx", lambda original: _without_timing(original, timed))
    patches.wrap(GraphLowering, "_compile_to_module_lines", lambda _: wrapper.load)
    # From 2.16 a kernel is a function in the wrapper, which needs Triton. Before, it is always a string.
    patches.set(PythonWrapperCodegen, "defines_triton_kernels_as_code", lambda codegen: False)
    # It would import a template, such as flex attention's, as soon as it has rendered it.
    module = SimpleNamespace(__file__=os.devnull, key="simulated")
    patches.wrap(select_algorithm, "PyCodeCache", lambda _: SimpleNamespace(load=lambda *a, **k: module))
    patches.wrap(CacheBase, "get_system", lambda _: staticmethod(lambda: {"hash": "simulated"}))
    # These run the C++ compiler. Vector instructions change a kernel's body, and not its buffers.
    _answer(patches, cpu_vec_isa, valid_vec_isa_list=[])
    _answer(patches, cpp_builder, is_gcc=False, is_msvc_cl=False)
    if Current.run.card is not None:
        _patch_for_gpu(patches)


def _answer(patches: Patches, owner: object, **answers: object) -> None:
    """Replace functions that must exist with constants."""
    for name, answer in answers.items():
        patches.wrap(owner, name, lambda _, answer=answer: lambda *args, **kwargs: answer)  # type: ignore[misc]


def _without_timing(compile_graph: Any, timed: bool) -> Any:
    def run(*args: Any, config_patches: dict[str, Any] | None = None, **kwargs: Any) -> Any:
        if timed or any(map((config_patches or {}).get, _TIMED)):
            Current.run.notes["autotune"] = (
                "max-autotune picks kernels by timing them, so Inductor's default kernels are simulated."
            )
        return compile_graph(*args, config_patches=config_patches and config_patches | _SETTINGS, **kwargs)

    return run


def _patch_for_gpu(patches: Patches) -> None:
    DeviceProperties.create.cache_clear()  # The last test may have had another card.
    _answer(patches, scheduler, has_triton=True)
    patches.update(pad_mm, has_triton=lambda: True, has_triton_for_device=lambda device: True)  # By release.
    _answer(patches, torch.utils._triton, triton_hash_with_backend="SIMULATED")
    _answer(patches, scheduler, get_device_tflops=_HALF_TERAFLOPS, get_gpu_dram_gbps=_GIGABYTES_A_SECOND)
    for owner in (CudaInterface, CudaInterface.Worker):
        patches.set(owner, "get_device_properties", staticmethod(torch.cuda.get_device_properties))
    if not torch.utils._triton.has_triton_package():
        patches.wrap(TritonSplitScanKernel, "scan", _with_triton_types())
    patches.wrap(pad_mm, "_should_pad", lambda _: _should_pad)
    patches.wrap(compile_fx, "cudagraphify", lambda _: cuda_graphs.in_graph_pool)
    # Constants stay on the CPU, where there is memory to compute them in.
    patches.wrap(GraphLowering, "constant_name", lambda _: lambda graph, name, device: name)
    for method in ("__init__", "run"):
        patches.wrap(joint_graph.UniformValueConstantFolder, method, real_on_the_cpu())


class _TritonTypes:
    def __getattr__(self, name: str) -> SimpleNamespace:
        if (bits := re.search(r"\d+", name)) is None:
            raise AttributeError(name)
        return SimpleNamespace(primitive_bitwidth=int(bits[0]))


@contextmanager
def _with_triton_types() -> Iterator[None]:
    """A long `cumsum` sizes its workspace by the widths of Triton's types, such as `tl.int64`."""
    language: Any = _TritonTypes()
    package: Any = SimpleNamespace(language=language)
    sys.modules.update({"triton": package, "triton.language": language})
    try:
        yield
    finally:
        del sys.modules["triton"], sys.modules["triton.language"]


def _should_pad(match: Any, left: torch.Tensor, right: torch.Tensor, *rest: Any, **more: Any) -> bool:
    """Inductor times a misaligned product with and without padding. Tensor cores need aligned rows."""
    if config.force_shape_pad:
        return True
    rows, inner, columns = map(_hint, (*left.shape[-2:], right.shape[-1]))
    strides = [columns, *(max(map(_hint, matrix.stride()[-2:])) for matrix in (left, right))]
    if (
        left.dtype.itemsize != 2
        or not any(stride % pad_mm.get_alignment_size(left) for stride in strides)
        or rows * inner * columns <= _MACHINE_BALANCE * (rows * inner + inner * columns + rows * columns)
    ):
        return False
    Current.run.notes["padding"] = (
        f"Inductor is taken to pad a {rows} x {inner} by {inner} x {columns} product, "
        "whose rows are misaligned. On a GPU a benchmark decides that."
    )
    return True


def _hint(size: Any) -> int:
    """A dynamic size as it was on the first call, or 0 if it depends on data."""
    return size if isinstance(size, int) else size.node.hint or 0
