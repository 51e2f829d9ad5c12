"""What makes a simulation quick changes none of its results."""

import pytest
import torch
from torch.distributed import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, ones
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_memtrack import Tracker
from pytest_memtrack.distributed.groups import fake_group
from pytest_memtrack.simulation.session import Simulation

SHAPES = [(4, 2), (6, 2), (4, 2), (4, 2), (6, 2), (2, 8)]


def real_and_simulated(program):
    real = program()
    with Simulation():
        return real, program()


def test_a_foreach_op_gives_each_position_its_own_result():
    def program():
        tensors = [torch.full(shape, at) for at, shape in enumerate(SHAPES)]
        tensors[2] = tensors[2].double()
        results = torch._foreach_mul(tensors, [2, 2, 2, 0.5, 2, 2])
        torch._foreach_add_(results, 1)
        return [(each.dtype, each.tolist()) for each in results]

    real, simulated = real_and_simulated(program)
    assert simulated == real


@pytest.mark.parametrize("other", [Shard(0), Replicate()], ids=["alike", "redistributed"])
def test_a_foreach_op_shards_each_position_as_torch_does(other):
    def program():
        with fake_group(2, 0):
            mesh = init_device_mesh("cpu", (2,))

            def tensors(*placements):
                pairs = zip(SHAPES, placements, strict=True)
                return [ones(shape, device_mesh=mesh, placements=[place]) for shape, place in pairs]

            rest = (Shard(0), Shard(1), Shard(0), Shard(0), Shard(0))
            results = torch._foreach_add(tensors(Shard(0), *rest), tensors(other, *rest))
            results += tuple(torch._foreach_norm(tensors(*[Shard(0)] * 5, Replicate())))
            return [(each.shape, each.placements, each.to_local().shape) for each in results]

    real, simulated = real_and_simulated(program)
    assert simulated == real


def test_a_mode_between_the_tracker_and_the_simulation_sees_each_op():
    seen = []

    class Spy(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.append(func)
            return func(*args, **kwargs or {})

    with Simulation(), Spy(), Tracker():
        torch.ones(4).sin()
    assert torch.ops.aten.sin.default in seen
