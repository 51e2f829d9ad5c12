"""CUDA graphs. A capture runs in a private pool, which the graph keeps. A replay allocates nothing."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable
from typing import Any, ClassVar

import torch

from ...patches import Patches
from ...torchlib.fakes import is_fake, wraps_tensors
from ...torchlib.ops import describe, tensors_in
from ...torchlib.private import TorchDispatchMode, push_mode, remove_mode, uncompiled
from ..state import Current
from ..values.backing import Backing, backing

_pools = itertools.count(1)


def install(patches: Patches) -> None:
    for module in (torch.cuda, torch.cuda.graphs):
        patches.update(module, CUDAGraph=CUDAGraph)
    patches.update(
        torch.cuda.graphs,
        _graph_pool_handle=new_pool,
        _cuda_isCurrentStreamCapturing=lambda: bool(CUDAGraph.capturing),
    )


def new_pool() -> tuple[int, int]:
    return 0, next(_pools)


def note_written(tensors: Iterable[object]) -> None:
    """For a write that is not an op, and so is not seen by the graph that is being captured."""
    for graph in CUDAGraph.capturing:
        graph.written.update(backing(tensor) for tensor in tensors if is_fake(tensor))


class _Writes(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @uncompiled
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(map(wraps_tensors, types)):
            return NotImplemented
        result = func(*args, **kwargs or {})
        if isinstance(func, torch._ops.OpOverload) and not (op := describe(func)).view:
            tensors = op.written(args, kwargs or {}) + tensors_in(result)
            note_written([tensor for tensor in tensors if tensor.is_cuda])
        return result


class CUDAGraph:
    capturing: ClassVar[list[CUDAGraph]] = []

    def __init__(self, keep_graph: bool = False) -> None:
        self.written: weakref.WeakSet[Backing] = weakref.WeakSet()
        self._release: Any = None

    def capture_begin(self, pool: tuple[int, int] | None = None, *args: object, **options: object) -> None:
        self.reset()
        self._device, self._pool = torch.cuda.current_device(), pool or new_pool()
        Current.run.begin_pool(self._device, self._pool)
        self._release = weakref.finalize(self, Current.run.release_pool, self._device, self._pool)
        self._writes = _Writes()  # type: ignore[no-untyped-call]
        push_mode(self._writes)
        self.capturing.append(self)

    def capture_end(self) -> None:
        self.capturing.remove(self)
        remove_mode(self._writes)
        Current.run.end_pool(self._device, self._pool)
        self._forget_written()

    def replay(self) -> None:
        if self._release is None:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        self._forget_written()

    def _forget_written(self) -> None:
        """A graph computes nothing, so the values that it would write are unknown."""
        for record in self.written:
            record.forget()

    def reset(self) -> None:
        if self._release is not None:
            self._release()
        self._release = None
        self.written.clear()

    def pool(self) -> tuple[int, int]:
        return self._pool

    def _nothing(self, *args: object) -> None:
        pass

    instantiate = register_generator_state = enable_debug_mode = debug_dump = _nothing
