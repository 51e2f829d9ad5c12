"""`mode="reduce-overhead"`: a GPU's compiled graphs share a private pool, and run on copies of their inputs.

Inductor runs a graph once to warm up and once to record it, and then replays it in the same memory. Here
every call allocates as the recording does, which follows `torch/_inductor/cudagraph_trees.py`.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...torchlib.fakes import is_fake
from ..cuda.graphs import new_pool
from ..state import Current
from ..values.backing import Backing, backing

_POOL = new_pool()
_in_pool: weakref.WeakSet[Backing] = weakref.WeakSet()


def in_graph_pool(
    model: Callable[[list[Any]], Any], static_input_idxs: Sequence[int] = (), *, device_index: int, **_: Any
) -> Callable[[list[Any]], Any]:
    """Stands for `cudagraphify`. Static inputs, such as parameters, never move and so need no copy."""
    calls = itertools.count()

    def call(inputs: list[Any]) -> Any:
        run = Current.run
        run.notes["reduce-overhead"] = (
            "Every call of a CUDA graph that Inductor made counts as its recording does. "
            "On a GPU, a replay holds the same reserved memory, but reports less of it as allocated."
        )
        # torch empties the cache when it makes the pool, and before each recording.
        if next(calls) == 1 or not run.allocator(device_index).users(_POOL):
            torch.cuda.empty_cache()
        run.clear_workspaces()
        run.begin_pool(device_index, _POOL)
        try:
            inputs[:] = [x if at in static_input_idxs else _pooled(x) for at, x in enumerate(inputs)]
            outputs = model(inputs)
        finally:
            run.end_pool(device_index, _POOL)
            run.clear_workspaces()
        _in_pool.update(backing(output) for output in outputs if is_fake(output))
        return outputs

    return call


def _pooled(value: Any) -> Any:
    if not is_fake(value) or backing(value) in _in_pool:
        return value
    return torch._inductor.utils.clone_preserve_strides(value) if value.numel() else value
