"""Scratch: what a CUDA kernel takes from the caching allocator beside its results, and gives back at its end.

It counts in `allocated` and `reserved`, and in no tensor figure. Sources are under `aten/src/ATen/native`
in torch, unless a path says otherwise.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....torchlib.ops import Args, Kwargs, Op, tensors_in
from ...state import Current
from . import attention, kernels, reductions
from .sizes import Scratch

# Each rule takes the op's own arguments.
_TABLE: tuple[tuple[str, Callable[..., Scratch], str], ...] = (
    ("_softmax _log_softmax", kernels.softmax, "cuda/SoftMax.cu"),
    ("_safe_softmax", kernels.safe_softmax, "transformers/attention.cpp"),
    ("_softmax_backward_data", kernels.softmax_backward, "cuda/SoftMax.cu"),
    ("_log_softmax_backward_data", kernels.log_softmax_backward, "cuda/SoftMax.cu"),
    ("native_layer_norm _fused_rms_norm", kernels.norm, "cuda/layer_norm_kernel.cu"),
    (
        "native_layer_norm_backward _fused_rms_norm_backward",
        kernels.norm_backward,
        "cuda/layer_norm_kernel.cu",
    ),
    ("mm bmm", kernels.matmul, "cuda/cuBlasCommonArgs.h, cuda/Blas.cpp"),
    ("addmm addmm_ _addmm_activation baddbmm baddbmm_", kernels.matmul_and_add, "cuda/cuBlasCommonArgs.h"),
    ("embedding_dense_backward", kernels.embedding_backward, "cuda/EmbeddingBackwardKernel.cu"),
    ("sort", kernels.sort, "cuda/Sort.cpp, cuda/SortStable.cu"),
    ("convolution _convolution", kernels.convolution, "cudnn/ConvShared.cpp, and an estimate"),
    ("convolution_backward", kernels.convolution_backward, "cudnn/ConvShared.cpp, and an estimate"),
    ("sum nansum mean prod", reductions.total, "ReduceOpsUtils.h, cuda/Reduce.cuh"),
    ("linalg_vector_norm", reductions.vector_norm, "ReduceOpsUtils.h, cuda/Reduce.cuh"),
    ("cumsum cumprod", reductions.running_total, "ReduceOps.cpp"),
    (
        "_scaled_dot_product_flash_attention_backward",
        attention.flash,
        "transformers/cuda/flash_attn/flash_api.cpp",
    ),
    ("_flash_attention_backward", attention.flash_by_token, "transformers/cuda/flash_attn/flash_api.cpp"),
    (
        "_scaled_dot_product_efficient_attention_backward",
        attention.efficient,
        "transformers/cuda/attention_backward.cu",
    ),
    (
        "_scaled_dot_product_cudnn_attention_backward",
        attention.cudnn,
        "cudnn-frontend's scaled_dot_product_flash_attention.h",
    ),
)
RULES = {name: rule for names, rule, _source in _TABLE for name in names.split()}


class Charge:
    """The scratch of one call. Make it before the op's results, and `finish` it after them."""

    def __init__(self, index: int, scratch: Scratch) -> None:
        self._index, self._scratch, self._run = index, scratch, Current.run
        self._blocks = [self._run.allocate(index, size) for size in scratch.before if size]

    def finish(self) -> None:
        run, index, scratch = self._run, self._index, self._scratch
        free = run.allocator(index).free
        if scratch.passing:
            free(run.allocate(index, scratch.passing))
        self._blocks += [run.allocate(index, size) for size in scratch.after if size]
        if scratch.estimate:
            run.notes["cudnn"] = "cuDNN's convolution workspace, in allocated and reserved, is an estimate."
            with run.lock:
                run.allocator(index).borrow(scratch.estimate, run.stream(index))
        for block in reversed(self._blocks):
            free(block)


def begin(op: Op, args: Args, kwargs: Kwargs) -> Charge | None:
    """For an op in RULES."""
    if Current.run.card is None:
        return None
    scratch = RULES[op.name](*args, **kwargs)
    if not (any(scratch.before) or any(scratch.after) or scratch.passing or scratch.estimate):
        return None
    device: Any = tensors_in(args)[0].device
    return Charge(device.index, scratch) if device.type == "cuda" else None
