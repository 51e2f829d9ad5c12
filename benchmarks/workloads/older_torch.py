"""Workloads again, with something that their source's release of torch did and today's does not."""

from types import SimpleNamespace
from unittest import mock

import torch
import torch.nn.functional as F

from . import gpt2, vit

aten = torch.ops.aten
FLUSH_BUFFER = (
    256 * 2**20
)  # `get_empty_cache_for_benchmark` in Triton 3.2, with which torch 2.6 times kernels.


def book_with_timing(changes):
    """On a cold cache, Inductor times a pointwise kernel's launch configurations on its first call."""
    from pytest_memtrack.simulation.compiler import wrapper

    def triton(kernels, name, *source, **options):
        untimed = name.startswith("triton_poi_")

        def run(*args, **kwargs):
            nonlocal untimed
            if untimed:
                untimed = False
                torch.empty(FLUSH_BUFFER, dtype=torch.uint8, device="cuda")
            kernels.run(*args, **kwargs)

        return SimpleNamespace(run=run)

    with mock.patch.object(wrapper._Kernels, "triton", triton, create=True):
        return gpt2.book(changes)


def _by_token(heads):
    return heads.transpose(1, 2).contiguous().transpose(1, 2)


class _FlashByToken(torch.autograd.Function):
    """Flash attention as in `_meta_registrations.py` of torch 2.0.1 and 2.1.0.

    It works on copies laid out as batch, tokens, heads, and returns that layout. The originals are saved.
    """

    @staticmethod
    def forward(ctx, *operands):
        output, logsumexp, *ctx.lengths, seed, offset, _ = aten._scaled_dot_product_flash_attention(
            *map(_by_token, operands)
        )
        ctx.save_for_backward(*operands, output, logsumexp, seed, offset)
        return output

    @staticmethod
    def backward(ctx, gradient):
        *operands, output, logsumexp, seed, offset = ctx.saved_tensors
        return aten._scaled_dot_product_flash_attention_backward(
            *map(_by_token, (gradient, *operands)), output, logsumexp, *ctx.lengths, 0.0, False, seed, offset
        )


def vit_with_old_layout(batch, dtype):
    def attend(query, key, value, *options):  # This ViT has no mask and no dropout.
        return _FlashByToken.apply(query, key, value)

    with mock.patch.object(F, "scaled_dot_product_attention", attend):
        return vit.finetune(batch, dtype)
