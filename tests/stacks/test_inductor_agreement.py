"""Simulated CPU tensors against really compiled code, which needs a C++ compiler."""

from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.checkpoint import checkpoint

from examples import llama3
from pytest_memtrack import Tracker
from pytest_memtrack.simulation.session import Simulation

from .sampling import slow

pytestmark = pytest.mark.filterwarnings("ignore")
SIZE = llama3.Size(layers=2, width=64, heads=4, hidden=192, kv_heads=2, vocabulary=512, context=128)


def mlp(*extra):
    return nn.Sequential(nn.Linear(128, 512), nn.GELU(), *extra, nn.Linear(512, 128))


def train(model, *shapes):
    for shape in shapes or [(1024, 128)] * 2:
        model(torch.randn(shape)).square().mean().backward()


def whole_llama():
    model = torch.compile(llama3.Llama(SIZE))
    llama3.train_step(model, torch.optim.AdamW(model.parameters()), torch.randint(512, (8, 128)))


def blocks():
    model = nn.Sequential(*(mlp(nn.LayerNorm(512)) for _ in range(4)))
    for index, block in enumerate(model):
        model[index] = torch.compile(block)
    train(model)


def loss():
    compiled = torch.compile(lambda logits, labels: F.cross_entropy(logits.float(), labels))
    head = nn.Linear(64, 2048, dtype=torch.bfloat16)
    compiled(head(torch.randn(256, 64, dtype=torch.bfloat16)), torch.randint(2048, (256,))).backward()


def optimizer():
    model = nn.Linear(512, 512)
    adam = torch.optim.AdamW(model.parameters())
    step = torch.compile(adam.step)
    for _ in range(2):
        train(model, (4, 512))
        step()


def graph_break():
    class Broken(nn.Module):
        def forward(self, x):
            y = x.sin()
            torch._dynamo.graph_break()
            return x * y if x.shape[0] > 1 else x

    train(torch.compile(mlp(Broken())))


def dynamic_shapes():
    train(torch.compile(mlp()), (256, 128), (768, 128), (1024, 128))


def checkpointed_dropout():
    block = mlp(nn.Dropout(0.1))
    train(torch.compile(lambda x: checkpoint(block, block(x), use_reentrant=False)))


def compiled_inside_a_checkpoint():
    block = torch.compile(mlp())
    train(
        lambda x: checkpoint(
            block, checkpoint(block, x.requires_grad_(), use_reentrant=False), use_reentrant=False
        )
    )


def memory_budget():
    with torch._functorch.config.patch(activation_memory_budget=0.3):
        train(torch.compile(nn.Sequential(mlp(), mlp())))


def convolutions():
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 16, 3)]
    train(torch.compile(nn.Sequential(*layers)), (8, 3, 64, 64))


def autocast():
    model = torch.compile(mlp())
    train(torch.autocast("cpu", torch.bfloat16)(lambda x: model(x)), (256, 128))


def inference_with_a_cache():
    @torch.compile
    def decode(cache, position, query):
        cache.index_copy_(1, position, query)
        return (query @ cache.mT).softmax(-1) @ cache

    with torch.inference_mode():
        cache = torch.zeros(16, 2048, 32)
        for position in range(2):
            decode(cache, torch.tensor([position]), torch.randn(16, 1, 32))


def sizes_from_data():
    @torch.compile(fullgraph=True)
    def pack(x, lengths):
        kept = x[torch.arange(256) < lengths[:, None]]
        return kept.sin(), x.new_ones(lengths.max().item(), 4096)

    pack(torch.randn(3, 256, 256), torch.tensor([200, 17, 90]))


def wrapped_region():
    train(torch.compile(mlp(), options={"wrap_inductor_compiled_regions": True}))


def fsdp2():
    model = nn.Sequential(mlp(), mlp())
    for block in model:
        block.compile()
        fully_shard(block)
    train(fully_shard(model))


def ddp():
    train(
        torch.compile(
            nn.parallel.DistributedDataParallel(nn.Sequential(*(mlp() for _ in range(4))), bucket_cap_mb=1)
        )
    )


def tensor_parallel():
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    train(torch.compile(parallelize_module(mlp(), init_device_mesh("cpu", (4,)), plan)))


ALONE = [
    pytest.param(whole_llama, marks=slow),
    *(blocks, loss, optimizer, graph_break, dynamic_shapes, checkpointed_dropout),
    *(compiled_inside_a_checkpoint, memory_budget, convolutions, autocast, inference_with_a_cache),
    *(sizes_from_data, wrapped_region),
]
SHARDED = [pytest.param(p, marks=pytest.mark.mem_distributed(4)) for p in (fsdp2, ddp, tensor_parallel)]


@pytest.mark.parametrize("program", ALONE + SHARDED)
def test_simulated_as_really_compiled(program):
    trackers = []
    for environment in (Simulation, nullcontext):
        torch.compiler.reset()
        with environment(), Tracker() as tracker:
            program()
        trackers.append(tracker)
    simulated, real = trackers
    print(f"{program.__name__}: simulated {simulated.peak().total:,} B, real {real.peak().total:,} B")
    close = {"abs": real.peak().total / 100}
    assert simulated.peak().total == pytest.approx(real.peak().total, **close)
    assert dict(simulated.peak().categories) == pytest.approx(dict(real.peak().categories), **close)
    lines = [
        {(o.file, o.line) for o in t.measurement().devices["cpu"].peak_origins if o.bytes > 99}
        for t in trackers
    ]
    assert lines[0] == lines[1]
    assert {file for file, _ in lines[1]} <= {__file__, llama3.__file__}
    for figure in ("retained", "forward_peak", "backward_peak"):
        ours, theirs = ({n: getattr(m, figure) for n, m in t.modules.items()} for t in trackers)
        assert ours == pytest.approx(theirs, **close), figure
