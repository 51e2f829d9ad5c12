"""Sparse COO tensors, as far as the gradients of `nn.Embedding(sparse=True)` and their optimizers need."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ....errors import Refusal
from ....runtime.adapter import handles
from ....runtime.frames import quote_callers
from ....torchlib.ops import Args, Kwargs, Op, describe
from ...values import values
from ...values.backing import backing
from ...values.lazy import for_real
from ..base import SimulationAdapter


class SparseTensors(SimulationAdapter):
    library = "torch"

    @handles("_sparse_coo_tensor_with_dims_and_tensors")
    def _make(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        _, _, size, indices, entries = args
        with self.mode:  # An expanded gradient is copied when autograd keeps it.
            return Sparse(indices, entries.contiguous(), size, bool(kwargs.get("is_coalesced")))

    @handles("_embedding_bag_backward")
    def _bag_gradient(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """As in torch, each index is given its bag's row, and the rest is an embedding's backward."""
        gradient, indices, _, _, _, _, count, by_frequency, _, is_sparse, _, *padding = args
        if not is_sparse:
            return NotImplemented
        with self.mode:
            rows = _unknown(gradient, (indices.numel(), gradient.size(1)))
            return torch.ops.aten.embedding_backward(
                rows, indices, count, *(padding or [-1]), by_frequency, True
            )


class Sparse(Tensor):
    """Its memory is that of its two simulated tensors. Only Python code sees that it is sparse."""

    is_sparse = True
    layout = torch.sparse_coo
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    positions: Tensor
    entries: Tensor
    coalesced: bool

    @staticmethod
    def __new__(cls, positions: Tensor, entries: Tensor, size: Sequence[int], coalesced: bool = False) -> Any:
        tensor: Any = Tensor._make_wrapper_subclass(cls, size, dtype=entries.dtype, device=entries.device)
        tensor.positions, tensor.entries, tensor.coalesced = positions, entries, coalesced
        return tensor

    def __repr__(self, **options: Any) -> str:  # type: ignore[override]
        return f"simulated sparse tensor(size={tuple(self.shape)}, nnz={self._nnz()}, device='{self.device}')"

    def _indices(self) -> Tensor:
        return self.positions

    def _values(self) -> Tensor:
        return self.entries

    indices, values = _indices, _values

    def _nnz(self) -> int:
        return len(self.entries)

    def sparse_dim(self) -> int:
        return len(self.positions)

    def dense_dim(self) -> int:
        return self.entries.dim() - 1

    def is_coalesced(self) -> bool:
        return self.coalesced

    def new(self, *parts: Any) -> Any:  # type: ignore[override]
        return Sparse(*parts)

    def to_dense(self, dtype: Any = None, **options: Any) -> Tensor:
        return _unknown(self.entries, self.shape)

    def coalesce(self) -> Any:
        """Unknown indices are taken to differ, which is the most memory that they can need."""
        if self.coalesced:
            return self
        count = min(self._nnz(), self.shape[: self.sparse_dim()].numel())
        if values.is_known(self.positions):
            with for_real():
                count = values.stand_in(self.positions).unique(dim=1).size(1)
        positions = self.positions.new_empty(self.sparse_dim(), count)
        values.derive(positions, lambda real: real.unique(dim=1), self.positions)
        return Sparse(positions, _unknown(self.entries, (count, *self.entries.shape[1:])), self.shape, True)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        op, kwargs = describe(func), kwargs or {}
        result = _OPS[op.name](*args) if op.name in _OPS else NotImplemented
        if op.name in _ON_ENTRIES and isinstance(first := args[0], Sparse) and not _are_arrays(args[1:]):
            entries = func(first.entries, *args[1:], **kwargs)
            if op.writes:
                return first
            positions = first.positions if op.view else first.positions.to(entries.device, copy=True)
            return Sparse(positions, entries, first.shape, first.coalesced)
        if result is NotImplemented:
            raise Refusal(f"{op.name} cannot be simulated on a sparse tensor:\n  {quote_callers()}")
        return result


def _are_arrays(operands: Args) -> bool:
    return any(isinstance(operand, Tensor) and operand.dim() for operand in operands)


def _unknown(like: Tensor, shape: Sequence[int]) -> Tensor:
    tensor = like.new_empty(shape)
    backing(tensor).forget()
    return tensor


def _add(first: Tensor, second: Tensor) -> Any:
    if isinstance(first, Sparse) and isinstance(second, Sparse):  # CUDA only joins the two lists.
        positions = torch.cat([first.positions, second.positions], 1)
        return Sparse(positions, torch.cat([first.entries, second.entries]), first.shape)
    return _unknown(second if isinstance(first, Sparse) else first, first.shape)


def _add_in_place(first: Tensor, second: Tensor) -> Any:
    if not isinstance(first, Sparse):
        return first.mul_(_unknown(first, ()))  # It allocates nothing, and the values become unknown.
    return _become(first, _add(first, second))


def _become(tensor: Tensor, other: Tensor) -> Any:
    if not (isinstance(tensor, Sparse) and isinstance(other, Sparse)):
        return NotImplemented
    vars(tensor).update(vars(other))
    return tensor


def _emptied(tensor: Sparse, *layout: object) -> Any:
    return Sparse(tensor.positions[:, :0].clone(), tensor.entries[:0].clone(), tensor.shape)


def _mask(dense: Tensor, mask: Sparse) -> Any:
    return Sparse(mask.positions.clone(), _unknown(dense, mask.entries.shape), mask.shape, mask.coalesced)


_ON_ENTRIES = frozenset({"detach", "alias", "clone", "_to_copy", "neg", "mul", "mul_", "div", "div_", "pow"})
_OPS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "add_": _add_in_place,
    "copy_": lambda tensor, source, *flags: _become(tensor, source.clone()),
    "new_empty_strided": _emptied,
    "zero_": lambda tensor: _become(tensor, _emptied(tensor)),
    "sparse_mask": _mask,
}
