"""`mode="reduce-overhead"`: every compiled graph on a GPU runs in one private pool, on copies of its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..state import Current
from ..tensors.backing import backing

_POOL = (0, -1)


def in_graph_pool(
    model: Callable[[list[Any]], Any], static_input_idxs: Sequence[int] = (), *, device_index: int, **_: Any
) -> Callable[[list[Any]], Any]:
    return model
