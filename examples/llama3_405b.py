"""Llama 3.1 405B on 16,384 cards, split as in table 4 of "The Llama 3 Herd of Models" (Meta, 2024).

Each block is cut 8 ways by tensor parallel, the blocks form a pipeline of 16 stages, and FSDP2 shards each
stage over 128 replicas. A replica takes 16 sequences of 8,192 tokens in a step.
"""

import dataclasses

import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.pipelining import PipelineStage, Schedule1F1B
from torch.distributed.tensor import Replicate, Shard
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    PrepareModuleInput,
    RowwiseParallel,
    SequenceParallel,
    parallelize_module,
)

from .llama3 import Llama, Size

LLAMA3_405B = Size(layers=126, width=16_384, heads=128, hidden=53_248)
STAGES, REPLICAS, SLICES = 16, 128, 8
RANKS = STAGES * REPLICAS * SLICES
SEQUENCES = 16


def stage_of(size, index):
    """The embedding and the head each take the place of a block."""
    first, last = index == 0, index == STAGES - 1
    with torch.device("meta"):
        model = Llama(dataclasses.replace(size, layers=(size.layers + 2) // STAGES - first - last))
    if not first:
        model.tokens = nn.Identity()
    if not last:
        model.norm = model.head = nn.Identity()
    return model


def slice_up(model, mesh):
    """Tensor parallel. Between the products, each rank holds its part of the sequence."""
    by_token = Shard(1)
    plan = {
        "blocks.*.norm[12]": SequenceParallel(use_local_output=True),
        "blocks.*.attention": PrepareModuleInput(
            input_layouts=(by_token, None), desired_input_layouts=(Replicate(), None)
        ),
        "blocks.*.mlp": PrepareModuleInput(input_layouts=by_token, desired_input_layouts=Replicate()),
    }
    for name in ("attention.query", "attention.key", "attention.value", "mlp.gate", "mlp.up"):
        plan[f"blocks.*.{name}"] = ColwiseParallel()
    for name in ("attention.out", "mlp.down"):
        plan[f"blocks.*.{name}"] = RowwiseParallel(output_layouts=by_token)
    if isinstance(model.tokens, nn.Embedding):
        plan["tokens"] = RowwiseParallel(input_layouts=Replicate(), output_layouts=by_token)
    if isinstance(model.head, nn.Linear):
        plan["norm"] = SequenceParallel()
        plan["head"] = ColwiseParallel(input_layouts=by_token, output_layouts=Replicate())
    parallelize_module(model, mesh, plan)


def loss_of(logits, labels):
    return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten())


def train(size=LLAMA3_405B, steps=2):
    mesh = init_device_mesh("cuda", (STAGES, REPLICAS, SLICES), mesh_dim_names=("pp", "dp", "tp"))
    index = mesh["pp"].get_local_rank()
    first, last = index == 0, index == STAGES - 1
    model = stage_of(size, index)
    slice_up(model, mesh["tp"])
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for number, block in enumerate(model.blocks):
        model.blocks[number] = block = checkpoint_wrapper(block, preserve_rng_state=False)
        block.compile(fullgraph=True)
        # Gathering the weights again for each sequence would take too long.
        fully_shard(block, mesh=mesh["dp"], mp_policy=policy, reshard_after_forward=False)
    fully_shard(model, mesh=mesh["dp"], mp_policy=policy, reshard_after_forward=False)
    model.to_empty(device="cuda")

    def example(*shape, dtype=torch.bfloat16):
        return torch.empty(1, *shape, dtype=dtype, device="meta", requires_grad=dtype.is_floating_point)

    hidden = example(size.context // SLICES, size.width)
    stage = PipelineStage(
        model,
        index,
        STAGES,
        torch.device("cuda"),
        input_args=example(size.context, dtype=torch.long) if first else hidden,
        output_args=example(size.context, size.vocabulary) if last else hidden,
        group=mesh["pp"].get_group(),
    )
    schedule = Schedule1F1B(stage, SEQUENCES, loss_fn=loss_of)
    optimizer = torch.optim.AdamW(model.parameters())
    ids = torch.randint(size.vocabulary, (SEQUENCES, size.context), device="cuda")
    for _ in range(steps):
        optimizer.zero_grad()
        schedule.step(*[ids] * first, target=ids.roll(-1, 1) if last else None, return_outputs=False)
        optimizer.step()
