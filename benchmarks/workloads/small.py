"""Programs whose figures were published to the byte."""

from functools import partial

import torch
from torch import cuda, nn
from torch.utils.checkpoint import checkpoint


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
