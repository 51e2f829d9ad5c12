"""Llama 3.1 8B under FSDP2, as torchtitan trained it in December 2024 and June 2025."""

from collections import Counter
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import cuda, nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import create_selective_checkpoint_contexts

from examples import llama3
from pytest_memtrack.distributed.groups import fake_group

aten = torch.ops.aten


def keep_some_ops_and_every_other_matmul(kept):
    matmuls = Counter()

    def keep(context, op, *args, **kwargs):
        if op is aten.mm.default:
            matmuls[context.is_recompute] += 1
            return matmuls[context.is_recompute] % 2 == 1
        return op in kept

    return create_selective_checkpoint_contexts(keep)


def shard(model, ranks, kept, compiled):
    mesh = init_device_mesh("cuda", (ranks,))
    options = {"mesh": mesh, "mp_policy": MixedPrecisionPolicy(torch.bfloat16, torch.float32)}
    policy = {"context_fn": partial(keep_some_ops_and_every_other_matmul, kept)} if kept else {}
    for number, block in enumerate(model.blocks):
        block = checkpoint_wrapper(block, preserve_rng_state=False, **policy)
        model.blocks[number] = block = torch.compile(block, fullgraph=True) if compiled else block
        fully_shard(block, **options, reshard_after_forward=number < len(model.blocks) - 1)
    fully_shard(model, **options, reshard_after_forward=False)  # FSDP2 never resharded the root then.
    model.to_empty(device="cuda")


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def train(ranks, compiled=False, float8=False, selective=True, batch=2, tokens=8192, year=2024):
    """By 2025 it compiled the loss too, fused the optimizer, and recomputed `abs`."""
    kept = [aten._scaled_dot_product_flash_attention.default, aten.max.default]  # float8 scales by max(abs).
    kept += [aten.abs.default] if year == 2024 else []
    loss_of = cross_entropy if year == 2024 else torch.compile(cross_entropy)
    # These cards took the flash kernel then. They take cuDNN's today.
    with fake_group(ranks, 0), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        with torch.device("meta"):
            model = llama3.Llama(replace(llama3.LLAMA3_8B, context=tokens))
        if float8:
            from torchao import float8 as ao

            config = ao.Float8LinearConfig(enable_fsdp_float8_all_gather=True)
            ao.convert_to_float8_training(model.blocks, config=config)
        shard(model, ranks, tuple(kept) if selective else (), compiled)
        optimizer = torch.optim.AdamW(model.parameters(), foreach=year == 2024, fused=year != 2024)
        for _ in range(3):
            ids, labels = (torch.randint(128_256, (batch, tokens)).cuda() for _ in range(2))
            optimizer.zero_grad()
            loss_of(model(ids), labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
            optimizer.step()
            if float8:
                ao.precompute_float8_dynamic_scale_for_fsdp(model)
    return (cuda.max_memory_reserved(),)
