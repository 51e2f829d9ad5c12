"""Recurrent layers as cuDNN runs them: one op for all layers and steps, which keeps one reserve for backward.

It follows `ATen/native/cudnn/RNN.cpp`. cuDNN is closed, so the reserve's size is that of published runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ...torchlib.fakes import is_fake
from ..state import Current

MODES = {"rnn_relu": 0, "rnn_tanh": 1, "lstm": 2, "gru": 3}  # As cuDNN numbers them.
GATES = (1, 1, 4, 3)
# Values kept for each token, unit and layer. Those of the LSTM and the GRU give the reserves in
# https://github.com/pytorch/pytorch/issues/2895. A plain cell is taken to keep its gate and its output.
_KEPT = (2, 2, 6, 7)
NOTE = "Simulated figures for recurrent layers are estimates: cuDNN and oneDNN size their own workspaces."


def through_cudnn(mode: int, by_cells: Callable[..., Any]) -> Callable[..., Any]:
    """Stands for `torch.lstm` and its kin. A packed input's batch sizes come second."""

    def run(x: Tensor, *args: Any) -> Any:
        cudnn: Any = torch.backends.cudnn
        on_gpu = is_fake(x) and x.is_cuda and x.numel()
        if not (on_gpu and cudnn.enabled and x.dtype in cudnn.CUDNN_TENSOR_DTYPES):
            return by_cells(x, *args)
        Current.run.notes["recurrent"] = NOTE
        packed = isinstance(args[0], Tensor) and not args[0].is_floating_point()
        batch_sizes, args = (args[0].tolist(), (*args[1:], False)) if packed else ([], args)
        state, weights, _, layers, dropout, trains, both_ways, batch_first = args
        states = [each.contiguous() for each in ([state] if isinstance(state, Tensor) else state)]
        if torch.is_autocast_enabled("cuda") and x.dtype is not torch.float64:
            dtype = torch.get_autocast_dtype("cuda")
            x, states, weights = (
                x.to(dtype),
                *([each.to(dtype) for each in part] for part in (states, weights)),
            )
        hidden = states[-1].size(-1)
        projected = states[0].size(-1) if states[0].size(-1) != hidden else 0
        with torch.autocast("cuda", enabled=False):  # Autocast's rule for this op calls cuDNN.
            output, *results = torch.ops.aten._cudnn_rnn(
                *(x, weights, len(weights) // (layers * (1 + both_ways)), x.new_empty(0)),
                *(states[0], states[1] if len(states) > 1 else None, mode, hidden, projected, layers),
                *(batch_first, dropout, trains, both_ways, batch_sizes, None),
            )
        return (output, *results[: len(states)])

    return run


def forward_shapes(x: Tensor, weights: Any, stride: int, flat: Tensor, *others: Any) -> tuple[Tensor, ...]:
    hidden_state, cell, mode, hidden, _, layers, batch_first, dropout, trains, both_ways, batch_sizes = (
        others[:11]
    )
    width = hidden_state.size(-1) * (1 + both_ways)
    output = _time_first(x, width, batch_first and not batch_sizes)
    # The last layer's output is the result itself. Dropout keeps one more tensor between layers.
    kept = _KEPT[mode] * layers - 1 + (layers - 1 if dropout else 0)
    reserve = x.numel() // x.size(-1) * hidden * (1 + both_ways) * x.element_size() * kept if trains else 0
    states = [x.new_empty(0 if each is None else each.shape) for each in (hidden_state, cell)]
    return output, *states, x.new_empty(reserve, dtype=torch.uint8), flat


def backward_shapes(x: Tensor, weights: Sequence[Tensor], *others: Any) -> tuple[Any, ...]:
    hidden_state, cell = others[2:4]
    batch_first, _, trains, _, batch_sizes = others[12:17]
    if not trains:
        raise RuntimeError("cudnn RNN backward can only be called in training mode")
    return (
        _time_first(x, x.size(-1), batch_first and not batch_sizes),
        x.new_empty(hidden_state.shape),
        None if cell is None else x.new_empty(cell.shape),
        [x.new_empty(weight.shape) if others[-1][3] else None for weight in weights],
    )


def _time_first(x: Tensor, width: int, batch_first: bool) -> Tensor:
    if batch_first:
        return x.new_empty(x.size(1), x.size(0), width).transpose(0, 1)
    return x.new_empty(*x.shape[:-1], width)
