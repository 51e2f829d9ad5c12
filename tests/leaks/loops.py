"""Loops that leak nothing themselves. Each hands one 4-byte tensor an iteration to `keep`."""

import tempfile
from collections import deque
from functools import cache

import torch
from torch import nn

LOOPS = {}
QUIET = {"report_to": [], "disable_tqdm": True, "save_strategy": "no", "use_cpu": True}


def loop(function):
    LOOPS[function.__name__] = function
    return function


def head():
    model = nn.Linear(8, 16)
    return model, torch.optim.Adam(model.parameters())


@loop
def training(lengths, keep, step):
    model, optimizer = head()
    for length in lengths[:10]:
        batch = torch.randn(length, 8)
        logits = model(batch)
        loss = logits.square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        keep(loss.detach())


@loop
def inference(lengths, keep, step):
    model, prefix = nn.Linear(8, 16), torch.cat([torch.ones(2, 8)] * 2)
    for length in lengths[:6]:
        with torch.no_grad():
            batch = torch.cat([prefix, torch.randn(length, 8)])
            logits = model(batch)
        keep(logits.mean())


@loop
def accumulation(lengths, keep, step):
    model, optimizer = head()
    for start in range(0, 18, 3):
        batches = [torch.randn(length, 8) for length in lengths[start : start + 3]]
        losses = [model(batch).square().mean() for batch in batches]
        for loss in losses:
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        keep(loss.detach())


@loop
def lazy_state(lengths, keep, step):
    """Micro-batches are the steps, so Adam's state comes late. A mask is remade when it is too short."""
    model, optimizer = head()
    mask = torch.ones(0, 1)
    for number, length in enumerate(lengths[:12], 1):
        mask = mask if len(mask) >= length else torch.ones(length, 1)
        loss = (model(torch.randn(length, 8)) * mask[:length]).mean()
        loss.backward()
        if number % 4 == 0:
            optimizer.step()
            optimizer.zero_grad()
        keep(loss.detach())
        step()


@loop
def windows(lengths, keep, step):
    """A prefetch, a moving average and a log that is flushed."""
    model, optimizer = head()
    ahead, recent, unlogged = deque(), deque(maxlen=7), []
    for length in lengths[:14]:
        ahead.append(torch.randn(length, 8))
        loss = model(ahead.popleft() if len(ahead) > 3 else ahead[0]).mean()
        loss.backward()
        optimizer.step()
        recent.append(loss.detach() * 2)
        unlogged = [*unlogged, loss.detach() * 3] if len(unlogged) < 5 else []
        keep(loss.detach())


@loop
def validation(lengths, keep, step):
    model, optimizer = head()
    for length in lengths[:6]:
        model(torch.randn(length, 8)).mean().backward()
        optimizer.step()
    for length in lengths[6:14]:
        with torch.no_grad():
            logits = model(torch.randn(length, 8))
        keep(logits.mean())


@cache
def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return LlamaForCausalLM(LlamaConfig(vocab_size=32, eos_token_id=None, pad_token_id=0, **sizes))


@loop
def two_requests(lengths, keep, step):
    model = llama()
    with model.lm_head.register_forward_hook(lambda _, __, logits: keep(logits.mean())):
        for prompt, new in zip(lengths[:2], lengths[-2:], strict=True):
            answer = model.generate(torch.ones(1, prompt, dtype=torch.long), max_new_tokens=3 + new % 6)
    return answer


@loop
def trainer(lengths, keep, step):
    from transformers import Trainer, TrainingArguments

    class InOrder(Trainer):
        def _get_train_sampler(self, *_):
            return range(8)

        def training_step(self, *args, **kwargs):
            keep(loss := super().training_step(*args, **kwargs))
            return loss

    data = [{"input_ids": ids, "labels": ids} for ids in (torch.randint(32, (n,)) for n in lengths[:8])]
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(folder, per_device_train_batch_size=1, num_train_epochs=1, **QUIET)
        InOrder(llama(), args, train_dataset=data).train()
