import pytest
import torch
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel

from pytest_memtrack import Tracker

from .training import CHECKPOINTING, MODEL, NAMES, WIDTH, Net, backward, cpu, listed, tensors, train

pytestmark = pytest.mark.mem_distributed(4, rank=1)


@pytest.mark.parametrize("checkpointing", CHECKPOINTING)
@pytest.mark.parametrize(("meter", "kind"), [("tensors", "real"), ("tensors", "fake"), ("allocator", "real")])
def test_buckets_are_communication_even_if_older_than_tracking(meter, kind, checkpointing):
    with tensors(kind):
        model = DistributedDataParallel(Net(checkpointing), bucket_cap_mb=0.05)
        with Tracker(meter) as t:
            backward(model)
            first = t.current()
            backward(model)  # DDP now makes new buckets, in the order in which gradients came.
            second = t.current()
    assert (
        first.categories
        == second.categories
        == dict.fromkeys(("parameter", "gradient", "communication"), MODEL)
    )
    assert list(t.modules) == NAMES
    assert {module for module, _ in listed(t, "all_reduce", "backward")} == {"Net"}
    assert sum(size for _, size in listed(t, "all_reduce", "backward")) == 2 * MODEL


def test_gradients_that_are_views_of_buckets_count_once(memtrack):
    model = DistributedDataParallel(Net(), gradient_as_bucket_view=True)
    train(model, steps=3)
    assert (memtrack.current()["gradient"], memtrack.current()["communication"]) == (MODEL, 0)


def test_a_comm_hook_of_the_users_still_runs():
    model = DistributedDataParallel(Net())
    model.register_comm_hook(None, fp16_compress_hook)
    with Tracker() as t:
        backward(model)
    assert listed(t, "all_reduce") == [("Net", MODEL // 2)]
    assert cpu(t).categories["communication"] == MODEL + MODEL // 2


@pytest.mark.parametrize("option", ["find_unused_parameters", "static_graph"])
@pytest.mark.parametrize("kind", ["real", pytest.param("fake", marks=pytest.mark.mem_simulate)])
def test_unused_parameters(option, kind, memtrack):
    net = Net()
    net.spare = torch.nn.Linear(WIDTH, 1, bias=False)
    model = DistributedDataParallel(net, **{option: True})
    train(model, steps=3)
    assert memtrack.current()["gradient"] == MODEL
    assert net.spare.weight.grad is None


def test_each_of_two_models_is_named_for_its_own_buckets(memtrack):
    net, critic = DistributedDataParallel(Net()), DistributedDataParallel(torch.nn.Linear(WIDTH, 1))
    critic(net(torch.ones(1, WIDTH))).sum().backward()
    assert listed(memtrack, "all_reduce") == [("Linear", 4 * (WIDTH + 1)), ("Net", MODEL)]


def test_a_compiled_model_stays_compiled(memtrack):
    compiled = []

    def backend(graph, inputs):
        compiled.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    model = torch.compile(DistributedDataParallel(Net()), backend=backend)
    backward(model)
    backward(model)
    assert len(compiled) == 1
    assert listed(memtrack, "all_reduce", "backward") == [("Net", MODEL)] * 2
    assert memtrack.current().categories == dict.fromkeys(("parameter", "gradient", "communication"), MODEL)


@torch.compiler.assume_constant_result
def constant():
    return torch.ones(WIDTH)


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
@pytest.mark.parametrize("with_constant", [False, True])
def test_the_pieces_of_a_graph_that_is_cut_at_buckets_are_not_modules(backend, with_constant, memtrack):
    pieces = []

    def counting(graph, inputs):
        pieces.append(graph)
        return torch._dynamo.lookup_backend(backend)(graph, inputs)

    net = Net()
    for block in net.blocks:  # Dynamo allows no bucket under 1 MiB.
        block.up, block.down = torch.nn.Linear(WIDTH, 4096), torch.nn.Linear(4096, WIDTH)
    if with_constant:  # Dynamo keeps it as a buffer of its graph.
        net.blocks[0].register_forward_hook(lambda module, inputs, output: output * constant())
    torch.compiler.reset()
    backward(DistributedDataParallel(torch.compile(net, backend=counting), bucket_cap_mb=1))
    assert len(pieces) > 1
    assert list(memtrack.modules) == NAMES
