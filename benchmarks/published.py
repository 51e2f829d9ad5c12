"""Rebuilds measurements that other people published from real GPUs, and prints predicted beside published.

    python benchmarks/published.py [name ...]

Workloads follow their sources. None may be adjusted to come closer to its figure.
"""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parent.parent))

import torch
import torch.nn.functional as F
from tabulate import tabulate
from torch import cuda, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

from benchmarks import published_models as models
from examples import llama3
from pytest_memtrack.distributed.groups import fake_group
from pytest_memtrack.simulation.gpu.cards import Card
from pytest_memtrack.simulation.session import Simulation
from pytest_memtrack.sizes import unit_factor

TORCH_2 = {"TORCH_CUBLAS_WORKSPACE_CACHE": "1"}  # Every source predates the releases that free it.
TORCH_1 = {"CUBLAS_WORKSPACE_CONFIG": ":0:0"}  # Its workspace did not go through the allocator.


def start_forward_backward_peak(model, x, forward):
    model.cuda()
    x = x.requires_grad_().cuda()
    start = cuda.memory_allocated()
    loss = forward(x).sum()
    after_forward = cuda.memory_allocated()
    loss.backward()
    return start, after_forward, cuda.memory_allocated(), cuda.max_memory_allocated()


def fairscale_dropout(checkpointed):
    model = nn.Sequential(nn.Linear(32, 128), nn.Dropout(0.5), nn.Linear(128, 32), nn.Linear(32, 1))
    first = partial(checkpoint, model[:3], use_reentrant=True) if checkpointed else model[:3]
    return start_forward_backward_peak(model, torch.rand(2, 16, 32), lambda x: model[3](first(x)))


def fairscale_nine_layers():
    widths = (4, 4, 4, 8, 4, 4, 4, 6, 8, 2)
    model = nn.Sequential(*map(nn.Linear, widths, widths[1:]))
    return start_forward_backward_peak(model, torch.rand(60, 24, 4), model)


def small_product():
    x = torch.randn(2, 2, requires_grad=True).cuda()
    x.retain_grad()
    yield cuda.memory_allocated()
    product = x @ x
    yield cuda.memory_allocated()
    gradient = torch.randn(2, 2).cuda()
    yield cuda.memory_allocated()
    product.backward(gradient)
    yield cuda.memory_allocated()


def one_tensor():
    x = torch.randn(1024, device="cuda")
    yield from (cuda.memory_allocated(), cuda.memory_reserved())
    del x
    yield cuda.memory_reserved()


def vit_tutorial(step_in_backward):
    model = models.ViT(1000).cuda()
    if step_in_backward:
        optimizers = {
            parameter: torch.optim.Adam([parameter], foreach=False) for parameter in model.parameters()
        }
        for parameter in optimizers:
            parameter.register_post_accumulate_grad_hook(
                lambda p: (optimizers[p].step(), optimizers[p].zero_grad())[0]
            )
    else:
        optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        model(torch.rand(1, 3, 224, 224).cuda()).sum().backward()
        if not step_in_backward:
            optimizer.step()
            optimizer.zero_grad()
    return (cuda.max_memory_allocated(),)


def vit_finetune(batch, dtype):
    model = models.ViT(10).to("cuda", dtype)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(3):
        images, labels = torch.rand(batch, 3, 224, 224).cuda(), torch.randint(10, (batch,)).cuda()
        loss = F.cross_entropy(model(images.to(dtype)).float(), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        for size in (batch, 5000 % batch):  # The source validates on 5,000 images before it reads the peak.
            images = torch.rand(size, 3, 224, 224).cuda()
            model.eval()(images.to(dtype))
    return (cuda.max_memory_reserved(),)


def book_gpt(optimized):
    if optimized:
        model = models.GPT2(50_257, models.FusedAttention).cuda().bfloat16()
    else:
        model = models.GPT2(50_257, models.BookAttention, models.SpelledOutNorm, models.SpelledOutGELU).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=optimized or None)

    def batch_loss():
        ids, targets = (torch.randint(50_257, (8, 1024)).cuda() for _ in range(2))
        return F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())

    for step in range(3):
        optimizer.zero_grad()
        loss = batch_loss()
        loss.backward()
        optimizer.step()
        if step == 0:
            model.eval()
            with torch.no_grad():
                batch_loss()
            model.train()
    return (cuda.memory_reserved(),) if optimized else (cuda.memory_allocated(), cuda.memory_reserved())


def nano_gpt():
    model = models.GPT2(50_304, models.NanoAttention, dropout=0.0, bias=False)
    model.tokens.weight = model.head.weight
    optimizer = torch.optim.AdamW(model.cuda().parameters(), fused=True)
    ids, targets = (torch.randint(50_304, (12, 1024)).cuda() for _ in range(2))
    for _ in range(2):
        steady = cuda.memory_allocated()  # The source counts gradients in both figures.
        with torch.autocast("cuda", torch.bfloat16):
            # The source's snapshot after forward holds 6 bytes a logit, which is what the loss saves.
            loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)
        del loss
    return steady, cuda.max_memory_allocated()


def keep_attention_and_every_other_matmul():
    matmuls = Counter()

    def keep(context, op, *args, **kwargs):
        if op is torch.ops.aten.mm.default:
            matmuls[context.is_recompute] += 1
            return matmuls[context.is_recompute] % 2 == 1
        return op is torch.ops.aten._scaled_dot_product_flash_attention.default

    return create_selective_checkpoint_contexts(keep)


def torchtitan():
    # The H100 took the flash kernel in 2024. It takes cuDNN's today.
    with fake_group(8, 0), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        model = llama3.sharded_llama(llama3.LLAMA3_8B, context_fn=keep_attention_and_every_other_matmul)
        optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
        for _ in range(3):
            llama3.train_step(model, optimizer, torch.randint(128_256, (2, 8192)).cuda())
    return (cuda.max_memory_reserved(),)


def torchtune():
    # Its packed attention is a compiled flex kernel, which like flash keeps only its output and log-sum-exp.
    size = llama3.Size(layers=28, width=3072, heads=24, hidden=8192, context=131_072)
    model = llama3.Llama(size, models.rotate_by_position)
    model.head.weight = model.tokens.weight
    angles = model.angles.cuda()
    del model.angles
    model.bfloat16().cuda().angles = angles
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        ids = torch.randint(128_256, (2, 4096)).cuda()
        loss = F.cross_entropy(model(ids).float().flatten(0, 1), ids.roll(-1, 1).flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return (cuda.memory_stats()["active_bytes.all.peak"],)


@dataclass(frozen=True)
class Case:
    name: str
    workload: Callable
    unit: str
    published: dict[str, float]
    gpu: str | Card = "A100"
    environment: dict[str, str] = field(default_factory=dict)

    def predict(self):
        """In the unit of the source. The caller provides the simulation."""
        with mock.patch.dict(os.environ, TORCH_2 | self.environment):
            sizes = tuple(self.workload())
        return {name: size / unit_factor(self.unit) for name, size in zip(self.published, sizes, strict=True)}


def stages(*sizes):
    return dict(zip(("start", "after forward", "after backward", "peak"), sizes, strict=True))


H100_96GB = Card("H100-96GB", 95 * 2**30, (9, 0))
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
CASES = (
    Case(
        "fairscale",
        partial(fairscale_dropout, False),
        "B",
        stages(38_912, 64_000, 74_240, 98_816),
        "V100",
        TORCH_1,
    ),
    Case(
        "fairscale-checkpointed",
        partial(fairscale_dropout, True),
        "B",
        stages(38_912, 43_520, 74_240, 103_424),
        "V100",
        TORCH_1,
    ),
    Case(
        "fairscale-nine-layers",
        fairscale_nine_layers,
        "B",
        stages(32_256, 274_944, 41_984, 334_336),
        "V100",
        TORCH_1,
    ),
    Case(
        "small-product",
        small_product,
        "B",
        {"input": 512, "product": 8_520_704, "gradient": 8_521_216, "backward": 17_041_408},
    ),
    Case(
        "one-tensor",
        one_tensor,
        "B",
        {"allocated": 4096, "reserved": 2_097_152, "reserved once freed": 2_097_152},
        "T4",
    ),
    Case("vit-adam", partial(vit_tutorial, False), "GB", {"peak allocated": 6}),
    Case("vit-step-in-backward", partial(vit_tutorial, True), "GB", {"peak allocated": 4}),
    Case("vit-finetune-fp32", partial(vit_finetune, 64, torch.float32), "GB", {"peak reserved": 26.79}),
    Case("vit-finetune-bf16", partial(vit_finetune, 64, torch.bfloat16), "GB", {"peak reserved": 13.82}),
    Case(
        "vit-finetune-bf16-batch-16", partial(vit_finetune, 16, torch.bfloat16), "GB", {"peak reserved": 5.69}
    ),
    Case("gpt2-book", partial(book_gpt, False), "GiB", {"allocated": 2.5069, "reserved": 26.2617}),
    Case("gpt2-book-flash-bf16", partial(book_gpt, True), "GiB", {"reserved": 5.9004}),
    Case("nanogpt", nano_gpt, "GiB", {"between steps": 2_064_403_456 / 2**30, "peak allocated": 21.898}),
    Case("torchtitan", torchtitan, "GiB", {"peak reserved": 82.4}, H100_96GB),
    Case("torchtitan-expandable", torchtitan, "GiB", {"peak reserved": 82.4}, H100_96GB, EXPANDABLE),
    Case("torchtune", torchtune, "GiB", {"peak active": 60.0}),
)


def main(names):
    if unknown := set(names) - {case.name for case in CASES}:
        sys.exit(
            f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(case.name for case in CASES)}"
        )
    warnings.simplefilter("ignore", FutureWarning)
    rows = []
    for case in CASES:
        if case.name in names or not names:
            with Simulation("cuda", gpu=case.gpu):
                predicted = case.predict()
            for figure, published in case.published.items():
                digits = 0 if case.unit == "B" else 2
                error = predicted[figure] / published - 1
                sizes = (f"{size:,.{digits}f} {case.unit}" for size in (published, predicted[figure]))
                rows.append((case.name, figure, *sizes, f"{error:+.1%}" if error else "exact"))
    print(
        tabulate(
            rows, ("Workload", "Figure", "Published", "Simulated", "Error"), "github", disable_numparse=True
        )
    )


if __name__ == "__main__":
    main(sys.argv[1:])
