"""GPT-2 small, in Sebastian Raschka's book, in nanoGPT and in PyTorch's Mosaic tutorial."""

from contextlib import nullcontext
from functools import partial

import torch
import torch.nn.functional as F
from torch import cuda, nn

from pytest_memtrack.distributed.groups import fake_group

from . import models


def book(changes, figures=("reserved",)):
    """The source makes ten changes, each on top of the last. Change 11 stands for its DDP run.

    The short sample that it generates before it reads the figures is left out.
    """
    vocabulary, batch = 50_304 if changes >= 9 else 50_257, 32 if changes >= 10 else 8
    attention = models.FusedAttention if changes >= 7 else partial(models.BookAttention, stored=changes < 1)
    native = nn.LayerNorm, partial(nn.GELU, "tanh")
    layers = native if changes >= 6 else (models.SpelledOutNorm, models.SpelledOutGELU)
    model = models.GPT2(vocabulary, attention, *layers)
    if changes >= 8:
        model = torch.compile(model)
    model.cuda().to(torch.bfloat16 if changes >= 5 else torch.float32)

    def batch_loss():
        ids, targets = (torch.randint(50_257, (batch, 1024)).cuda() for _ in range(2))
        return F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())

    with fake_group(4, 0) if changes >= 11 else nullcontext():
        if changes >= 11:
            model = nn.parallel.DistributedDataParallel(model, device_ids=[0])
        optimizer = torch.optim.AdamW(model.parameters(), fused=changes >= 3 or None)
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
        return [cuda.memory_stats()[f"{figure}_bytes.all.current"] for figure in figures]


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


def mosaic(checkpointed):
    """The source's total leaves out what was there when its recording began."""
    from transformers import GPT2Config, GPT2LMHeadModel

    if checkpointed:  # It is the second run of its process, so cuBLAS has its workspaces already.
        nn.Linear(8, 8, bias=False).cuda()(torch.ones(8, 8).cuda()).sum().backward()
    model = GPT2LMHeadModel(GPT2Config())
    if checkpointed:
        model.gradient_checkpointing_enable()
    optimizer = torch.optim.AdamW(model.cuda().train().parameters())
    before = cuda.memory_allocated()
    for _ in range(3):
        ids, labels = (torch.randint(50_257, (4, 512)).cuda() for _ in range(2))
        optimizer.zero_grad()
        outputs = model(input_ids=ids, labels=labels)
        outputs.loss.backward()
        optimizer.step()
    return (cuda.max_memory_allocated() - before,)
