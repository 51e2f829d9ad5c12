"""What a collective costs under NCCL: its communicator's buffers, and the tensors that it keeps alive.

The rules for tensors follow `collective` and `pointToPoint` in `ProcessGroupNCCL.cpp`.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch
import torch.distributed as dist

from ....distributed.calls import Call, functional_kind
from ....distributed.interception import intercepting
from ....runtime.adapter import Handler
from ....torchlib import c10d
from ....torchlib.fakes import fake_device, is_fake
from ....torchlib.ops import Args, Kwargs, Op, tensors_in
from ...gpu.nccl import POINT_TO_POINT, Communicator
from ...state import Current
from ...values.backing import Backing, backing
from ..base import SimulationAdapter

NCCL_STREAM = -1  # No stream of the program's has this number.
USUAL_RANKS_PER_NODE = 8
_LISTS = {"all_gather": "output_tensors", "reduce_scatter": "input_tensors"}


class Nccl(SimulationAdapter):
    library = c10d.C10D

    def patch(self, library: ModuleType) -> None:
        # The last collective's tensors. Unless it is waited for, torch keeps them until the next one.
        self._stash: list[object] = []
        self._batched = 0  # How many sends and receives of a `batch_isend_irecv` are still to come.
        self._seen: set[object] = set()
        self.patches.callback(lambda: self._stash.clear())
        self.patches.enter_context(intercepting(self._in_place))
        self.patches.wrap(library, "_check_p2p_op_list", self._counting_batch)
        self.patches.wrap(dist, "_broadcast_coalesced", self._waiting_itself)

    def handlers(self, op_name: str) -> list[Handler]:
        if op_name == "c10d::barrier":
            return [self._barrier]
        return [partial(self._functional, kind)] if (kind := functional_kind(op_name)) else []

    def _in_place(self, call: Call) -> None:
        if (gpu := _gpu_of(call.tensors)) is None:
            self._stash = []  # DDP's exchange of bucket indices stays on the host here, but is NCCL's too.
            return
        self._stash = call.scratch
        call.scratch.extend(_flat_copies(call))
        if call.kind in ("send", "recv"):
            for tensor in call.tensors:
                Current.run.record_stream(gpu, backing(tensor).block, NCCL_STREAM)
            peer = call.arguments.get("dst", call.arguments.get("src"))
            self._connect(gpu, call.group, call.kind, peer, own_communicator=not self._batched)
            self._batched = max(self._batched - 1, 0)
        else:
            call.scratch.extend(call.outputs)
            self._connect(gpu, call.group, call.kind, call.arguments.get("root_rank"))

    def _functional(self, kind: str, op: Op, args: Args, kwargs: Kwargs) -> Any:
        if (gpu := _gpu_of(tensors_in(args))) is not None:
            self._stash = []
            named = c10d.bound_arguments(op.func, args, kwargs)
            peer = named.get("dst", named.get("src")) if kind in ("send", "recv") else None
            self._connect(gpu, _resolved(named["group_name"]), kind, peer)
        return NotImplemented

    def _barrier(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """NCCL's barrier is an all-reduce that the host waits for."""
        if Current.run.card is not None:
            self._stash = []
            self._connect(torch.cuda.current_device(), c10d.unbox_group(args[1]), "all_reduce")
            Current.run.wait_for()
        return NotImplemented

    def _connect(
        self, gpu: int, group: Any, kind: str, peer: int | None = None, *, own_communicator: bool = False
    ) -> None:
        """`peer` is the other end of a send, or the root of a gather, as a rank of `group`."""
        if (use := (gpu, group.group_name, kind, peer, own_communicator)) in self._seen:
            return
        self._seen.add(use)
        if group.size() == 1 or dist.get_backend(group) == "gloo":
            return
        own, ranks, name = dist.get_rank(), dist.get_process_group_ranks(group), group.group_name
        peers = [rank for rank in ranks if rank != own] if kind in POINT_TO_POINT else []
        if peers and peer is not None and ranks[peer] != own:
            peers = [ranks[peer]]
            if own_communicator:
                name, ranks = (name, peer), [own, *peers]
        node = _ranks_on_node(own)
        communicator = Communicator(name, len(ranks), sum(rank in node for rank in ranks))
        local = [rank for rank in peers if rank in node]
        Current.run.use_nccl(gpu, communicator, kind, local, remote=len(local) < len(peers))

    def _counting_batch(self, check: Callable[[Any], None]) -> Callable[[Any], None]:
        """A batch goes through its group's communicator. A lone send makes one for each peer."""

        def check_batch(operations: Any) -> None:
            check(operations)
            self._batched = len(operations)

        return check_batch

    def _waiting_itself(self, broadcast: Callable[..., None]) -> Callable[..., None]:
        """DDP's broadcast waits in C++, where the wait is not seen."""

        def broadcast_and_wait(*args: Any, **kwargs: Any) -> None:
            broadcast(*args, **kwargs)
            self._stash = []

        return broadcast_and_wait


def _gpu_of(tensors: list[torch.Tensor]) -> int | None:
    devices = (fake_device(tensor) for tensor in tensors if is_fake(tensor))
    return next((device.index for device in devices if device.type == "cuda"), None)


def _resolved(group: Any) -> Any:
    if isinstance(group, str):
        return c10d.undeclared.distributed_c10d._resolve_process_group(group)
    return c10d.unbox_group(group) if isinstance(group, torch.ScriptObject) else group


def _ranks_on_node(own: int) -> range:
    size = int(os.environ.get("LOCAL_WORLD_SIZE", USUAL_RANKS_PER_NODE))
    first = own - int(os.environ.get("LOCAL_RANK", own % size))
    return range(first, first + size)


def _flat_copies(call: Call) -> list[Backing]:
    """A collective on a list works on one flat copy. Tensors of unequal sizes are sent one by one instead."""
    copies = []
    for tensors in call.arguments.get(_LISTS.get(call.kind, ""), ()):
        first = tensors[0] if isinstance(tensors, list) and tensors else None
        if is_fake(first) and all(tensor.shape == first.shape for tensor in tensors):
            copies.append(flat := Backing(fake_device(first)))
            flat.hold(len(tensors) * first.numel() * first.element_size())
    return copies
