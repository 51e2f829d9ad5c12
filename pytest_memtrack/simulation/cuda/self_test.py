"""Proves that the changes which simulate CUDA work with this build of torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F


def self_test() -> None:
    """Runs in a simulation. Each of these can go wrong in silence, with CPU kernels or CPU figures."""
    with torch.inference_mode(False), torch.enable_grad():
        weight = torch.empty(64, 64, dtype=torch.float32, device="cuda", requires_grad=True)
        checks = {"allocation": torch.cuda.memory_allocated() == 64 * 64 * 4}
        with torch.autocast("cuda", dtype=torch.bfloat16), torch.cuda.stream(torch.cuda.Stream()):
            x = (weight @ weight).view(1, 1, 64, 64)
            checks["autocast"] = x.dtype is torch.bfloat16
            checks["streams"] = torch.cuda.current_stream() != torch.cuda.default_stream()
        steps: dict[str, Callable[[Any], Any]] = {
            "Flash": lambda x: F.scaled_dot_product_attention(x, x, x),
            "NativeDropout": F.dropout,
            "FusedRmsNorm": lambda x: F.rms_norm(x, (64,)),
        }
        for kernel, step in steps.items():
            x = step(x)
            checks[kernel] = kernel in type(x.grad_fn).__name__
        x.sum().backward()
        checks["backward"] = weight.grad is not None and weight.grad.is_cuda
    if wrong := [name for name, passed in checks.items() if not passed]:
        raise AssertionError(f"wrong result for {', '.join(wrong)}")
