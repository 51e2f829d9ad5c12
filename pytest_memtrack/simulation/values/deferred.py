"""A call of an op, kept so that the CPU can run it later."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...torchlib.fakes import is_fake
from ...torchlib.ops import PARTIAL_FILLS, Args, Kwargs, Op, map_tensors, tensors_in
from .backing import backing
from .values import CPU

_OVERWRITES = frozenset(
    {
        *("copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_"),
        *("random_", "uniform_", "normal_", "bernoulli_", "exponential_"),
        *("geometric_", "cauchy_", "log_normal_"),
    }
)


class _Read(int):
    """Stands for the tensor at this position of `reads`."""


class _Unread:
    """Stands for a tensor of which only the shape matters."""

    def __init__(self, tensor: Tensor) -> None:
        self.shape, self.stride, self.dtype = tensor.shape, tensor.stride(), tensor.dtype

    def make(self) -> Tensor:
        return torch.empty_strided(self.shape, self.stride, dtype=self.dtype, device=CPU).zero_()


def read_by(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """The inputs whose values matter."""
    if op.name in _OVERWRITES or op.name.endswith("_like") or op.name.startswith("new_"):
        inputs = inputs[len(tensors_in(args[0])) :]
    elif op.name.startswith(PARTIAL_FILLS) and is_fake(args[0]) and backing(args[0]).blank:
        inputs = inputs[1:]
    return inputs[: -len(op.outs)] if op.outs and op.outs[0] in kwargs else inputs


class Deferred:
    """Call it with real tensors for `reads`. It holds no simulated tensor, so it keeps no memory in use."""

    def __init__(self, op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor]) -> None:
        positions = {id(tensor): _Read(at) for at, tensor in enumerate(reads)}
        self._op = op
        self._default_dtype = torch.get_default_dtype()
        self._arguments = map_tensors(
            lambda tensor: positions[id(tensor)] if id(tensor) in positions else _Unread(tensor),
            (args, kwargs),
        )

    def __call__(self, *reads: Tensor) -> list[Tensor]:
        """What the op writes or, if it writes nothing, what it returns."""
        default_dtype = torch.get_default_dtype()
        if differs := default_dtype is not self._default_dtype:
            torch.set_default_dtype(self._default_dtype)
        try:
            return self._run(reads)
        except RuntimeError as error:
            if "not implemented for" not in str(error):
                raise
            # CUDA has kernels for dtypes that the CPU lacks, such as histc on integers.
            return self._run([each if each.dtype is torch.bool else each.double() for each in reads])
        finally:
            if differs:
                torch.set_default_dtype(default_dtype)

    def _run(self, reads: Sequence[Tensor]) -> list[Tensor]:
        op = self._op
        args, kwargs = _filled(self._arguments, reads)
        if op.writes:
            copies = {id(tensor): tensor.clone() for tensor in op.written(args, kwargs)}
            args, kwargs = map_tensors(lambda tensor: copies.get(id(tensor), tensor), (args, kwargs))
        if "device" in kwargs:
            kwargs["device"] = CPU
        result = op.func(*args, **kwargs)
        return outputs_of(op, args, kwargs, result)


def outputs_of(op: Op, args: Args, kwargs: Kwargs, result: Any) -> list[Tensor]:
    if not op.writes:
        return tensors_in(result)
    return list({id(tensor): tensor for tensor in op.written(args, kwargs) + tensors_in(result)}.values())


def _filled(value: Any, reads: Sequence[Tensor]) -> Any:
    kind = type(value)
    if kind is _Read:
        return reads[value]
    if kind is _Unread:
        return value.make()
    if kind in (list, tuple):
        return kind(_filled(item, reads) for item in value)
    return {key: _filled(item, reads) for key, item in value.items()} if kind is dict else value
