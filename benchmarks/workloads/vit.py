"""ViT-L/16, in a PyTorch tutorial and in Sebastian Raschka's fine-tuning runs."""

import torch
import torch.nn.functional as F
from torch import cuda

from . import models


def tutorial(step_in_backward):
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


def finetune(batch, dtype):
    dtype = getattr(torch, dtype)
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
