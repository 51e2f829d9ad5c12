"""The spread of small programs that gpu_check.py runs. None needs more than 6 GiB."""

import functools
import itertools

import torch
from torch import cuda, nn

from examples import llama3
from examples.models import GPT
from pytest_memtrack.distributed.groups import fake_group

from .models import ViT


def peaks(program):
    @functools.wraps(program)
    def measured(**arguments):
        program(**arguments)
        cuda.synchronize()
        return cuda.max_memory_allocated(), cuda.max_memory_reserved()

    return measured


def steps(compiled):
    yield
    if compiled:  # Inductor times kernels in the first step, with buffers that are no part of the program.
        cuda.empty_cache()
        cuda.reset_peak_memory_stats()
    yield
    yield


def train(
    model, inputs, *, half=False, fused=None, compiled=False, loss=lambda output: output.float().mean()
):
    optimizer = torch.optim.AdamW(model.cuda().parameters(), fused=fused)
    scaler = torch.amp.GradScaler(init_scale=1.0, enabled=half)
    inputs, forward = inputs.cuda(), torch.compile(model) if compiled else model
    for _ in steps(compiled):
        with torch.autocast("cuda", torch.float16, enabled=half):
            total = loss(forward(inputs))
        scaler.scale(total).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


@peaks
def mlp(**options):
    train(
        nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(2048, 2048), nn.ReLU()))),
        torch.randn(4096, 2048),
        **options,
    )


@peaks
def gpt(checkpointed=False, **options):
    model = GPT(
        layers=6, width=512, heads=8, vocabulary=16_384, context=1024, checkpointed=range(6 * checkpointed)
    )
    train(model, torch.randint(16_384, (8, 1024)), **options)


@peaks
def encoder(**options):
    layer = nn.TransformerEncoderLayer(512, 8, dropout=0.1, batch_first=True)
    train(nn.TransformerEncoder(layer, 4), torch.randn(16, 512, 512), **options)


@peaks
def vit():
    train(ViT(1000, layers=6, width=768, heads=12), torch.randn(32, 3, 224, 224), half=True)


@peaks
def cnn():
    widths = (3, 64, 128, 256, 512)
    stages = (
        nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)
        )
        for before, after in itertools.pairwise(widths)
    )
    train(nn.Sequential(*stages), torch.randn(64, 3, 128, 128))


@peaks
def lstm():
    train(nn.LSTM(512, 1024, 2), torch.randn(64, 128, 512), loss=lambda output: output[0].mean())


@peaks
def hugging_face(generate):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=4,
    )
    model = LlamaForCausalLM(config).half().cuda()
    ids = torch.randint(3, config.vocab_size, (4, 1024)).cuda()
    if generate:
        model.generate(
            ids, attention_mask=torch.ones_like(ids), min_new_tokens=8, max_new_tokens=8, pad_token_id=0
        )
    else:
        model(ids, labels=ids, use_cache=False).loss.backward()


@peaks
def fsdp2(compiled=False):
    size = llama3.Size(layers=4, width=2048, heads=16, hidden=5632, vocabulary=32_000, context=2048)
    with fake_group(8, 0):
        model = llama3.sharded_llama(size)
        for block in model.blocks if compiled else ():
            block.forward = torch.compile(block.forward)
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in steps(compiled):
            llama3.train_step(model, optimizer, torch.randint(size.vocabulary, (2, 2048)).cuda())
