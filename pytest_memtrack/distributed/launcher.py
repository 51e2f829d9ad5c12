"""Makes this process look like one that torchrun started, though nothing is launched or connected."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from ..errors import MemtrackError
from ..patches import Patches
from ..torchlib import c10d
from ..torchlib.c10d import undeclared
from . import lone_rank
from .torchrun import defaults, scheduler_variables, variables


def pose(patches: Patches, rank: int, world_size: int, ranks_per_node: int | None = None) -> None:
    """Set torchrun's variables, and make every group a fake one, whichever backend it asks for."""
    for name, value in variables(rank, world_size, ranks_per_node).items():
        patches.environ(name, value)
    for name, value in (defaults() | scheduler_variables()).items():
        patches.environ(name, value)
    c10d.fake_every_backend(patches)
    lone_rank.patch(patches)

    def initialising(initialise: Callable[..., None]) -> Callable[..., None]:
        def init_process_group(*args: Any, **kwargs: Any) -> None:
            asked = _checked(initialise, args, kwargs, rank, world_size)
            if not dist.is_initialized():
                initialise("fake", store=undeclared.HashStore(), rank=rank, world_size=world_size)
            unnamed = "undefined" if asked.get("device_id") is None else "nccl"  # As torch has it.
            c10d.name_backend(dist.group.WORLD, asked.get("backend") or unnamed)

        return init_process_group

    c10d.wrap_under_all_names(patches, dist.init_process_group, initialising)
    c10d.wrap_under_all_names(patches, undeclared.split_group, lambda split: _split_group)
    for module in (dist, sys.modules[c10d.C10D]):
        patches.set(module, "monitored_barrier", lambda *args, **kwargs: None)
    # With TORCH_DIST_INIT_BARRIER=1, each new group waits in the store for the other ranks.
    patches.set(sys.modules[c10d.C10D], "_store_based_barrier", lambda *args, **kwargs: None)
    for module in (dist, sys.modules["torch.distributed.rendezvous"]):
        patches.set(module, "TCPStore", _UnconnectedStore)


def share_default_group(patches: Patches) -> None:
    """On a real rank, the program's own `init_process_group` finds its work done."""

    def initialising(initialise: Callable[..., None]) -> Callable[..., None]:
        def init_process_group(*args: Any, **kwargs: Any) -> None:
            if dist.is_initialized():
                _checked(initialise, args, kwargs, dist.get_rank(), dist.get_world_size())
            else:
                initialise(*args, **kwargs)

        return init_process_group

    c10d.wrap_under_all_names(patches, dist.init_process_group, initialising)


def _checked(
    initialise: Callable[..., None], args: Any, kwargs: Any, rank: int, world_size: int
) -> dict[str, Any]:
    """The arguments of `init_process_group`. Another world than the marker's would give other figures."""
    asked = inspect.signature(initialise).bind(*args, **kwargs).arguments
    for name, value in (("world_size", world_size), ("rank", rank)):
        if asked.get(name) not in (None, -1, value):
            raise MemtrackError(
                f"init_process_group was given {name}={asked[name]!r}, but this process is rank {rank} of "
                f"{world_size}. Make the two agree, or let it read RANK and WORLD_SIZE from the environment."
            )
    return asked


def _split_group(
    parent_pg: Any = None, split_ranks: Any = None, timeout: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """The fake backend cannot split, and a new group of the same ranks holds the same."""
    parent = dist.get_process_group_ranks(parent_pg or dist.group.WORLD)
    own = next((ranks for ranks in split_ranks if dist.get_rank(parent_pg) in ranks), split_ranks[0])
    return dist.new_group([parent[rank] for rank in own], timeout)


class _UnconnectedStore(undeclared.HashStore):  # type: ignore[misc]
    """A TCPStore would listen on a port, or wait for ranks that never come."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()
