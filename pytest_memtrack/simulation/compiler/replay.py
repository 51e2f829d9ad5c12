"""Carries known values through a compiled graph, whose kernels compute nothing here.

The graph's ops are run one by one on twins of its inputs: simulated CPU tensors that no meter sees. So values
follow the same rules as in eager code. An op that makes floats from unknown data is not worth running.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from ...torchlib.ops import describe, tensors_in
from ...torchlib.private import uncompiled
from ..ops.mode import the_mode
from ..ops.shape_cache import New
from ..tensors import values
from ..tensors.backing import backing

_UNKNOWN: Any = object()
_CPU = torch.device("cpu")


class Replay:
    def __init__(self, graph: Any) -> None:
        """`graph` is Inductor's `GraphLowering`."""
        self._module = graph.module
        self._nodes = list(graph.module.graph.nodes)
        self._inputs = [node for node in self._nodes if node.op == "placeholder"]
        self._outputs = tree_leaves(self._nodes[-1].args)
        self._mutated = set(graph.mutated_input_idxs)
        self._kept: set[int] = set()

    def overwritten(self, arguments: Sequence[Any]) -> None:
        """A kernel was given these. It may have written to any but the inputs that the graph only reads."""
        for tensor in arguments:
            if isinstance(tensor, FakeTensor) and id(record := backing(tensor)) not in self._kept:
                record.forget()

    def around(self, call: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
        @uncompiled
        def run(inputs: list[Any]) -> Any:
            __tracebackhide__ = True
            # The wrapper frees each input after its last use, so only the mutated ones may be held here.
            mutated = {self._inputs[at]: inputs[at] for at in self._mutated}
            known = self._evaluate(inputs)
            self._kept = _storages(inputs) - _storages(list(mutated.values()))
            outputs = call(inputs)
            self._settle([*mutated.items(), *zip(self._outputs, outputs, strict=False)], known)
            return outputs

        return run

    def _evaluate(self, inputs: list[Any]) -> dict[fx.Node, Any]:
        known: dict[fx.Node, Any] = {}
        sizes: dict[Any, int] = {}
        with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
            for node, value in zip(self._inputs, inputs, strict=True):
                known[node] = _twin(value) if isinstance(value, Tensor) else value
                sizes.update(_symbols(node.meta.get("val"), value))
            for node in self._nodes:
                if node.op == "get_attr":
                    constant = operator.attrgetter(node.target)(self._module)
                    known[node] = _twin(constant) if isinstance(constant, Tensor) else _UNKNOWN
                elif node.op == "call_function":
                    known[node] = _Step(node, known, sizes).run()
                    sizes.update(_symbols(node.meta.get("val"), known[node]))
        return known

    def _settle(self, results: list[tuple[Any, Any]], known: dict[fx.Node, Any]) -> None:
        read_only = [node for at, node in enumerate(self._inputs) if at not in self._mutated]
        unchanged = {_traced_storage(node) for node in read_only} - {None}
        results = [
            (node, tensor)
            for node, tensor in results
            if isinstance(tensor, FakeTensor) and _traced_storage(node) not in unchanged
        ]
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            for _, tensor in results:
                backing(tensor).forget()
            for node, tensor in results:
                if isinstance(twin := known.get(node), Tensor) and twin.shape == tensor.shape:
                    _transfer(twin, tensor)


@dataclass
class _Step:
    node: fx.Node
    known: dict[fx.Node, Any]
    sizes: dict[Any, int]

    def run(self) -> Any:
        try:
            if self._is_worth_running():
                args, kwargs = fx.map_arg((self.node.args, self.node.kwargs), self._argument)
                if "device" in kwargs:
                    kwargs = {**kwargs, "device": _CPU, **dict.fromkeys(kwargs.keys() & {"pin_memory"}, False)}
                args = [_CPU if isinstance(value, torch.device) else value for value in args]
                with the_mode():
                    return self.node.target(*args, **kwargs)  # type: ignore[operator]
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            pass  # It has no CPU form, or needs a value that is unknown.
        for node in self._written():
            for twin in tensors_in(self.known[node]):
                backing(twin).forget()
        return _UNKNOWN

    def _is_worth_running(self) -> bool:
        target = self.node.target
        unknown = any(self.known[node] is _UNKNOWN for node in self.node.all_input_nodes)
        if not isinstance(target, OpOverload):  # Arithmetic on sizes, or picking one of several results.
            return not unknown and getattr(target, "__module__", None) in ("_operator", "math", "torch")
        if target.namespace not in ("aten", "prims") or describe(target).random or "inductor" in str(target):
            return False
        results = tensors_in(self.node.meta.get("val"))
        return not unknown or not all(map(values.is_float, results))

    def _argument(self, node: fx.Node) -> Any:
        if self.known[node] is not _UNKNOWN:
            return self.known[node]
        example = node.meta.get("val")
        if not isinstance(example, Tensor):
            raise TypeError(f"{node} is unknown")
        shape = [size if isinstance(size, int) else int(size.node.expr.subs(self.sizes)) for size in example.shape]
        return _blank(shape, example.dtype)

    def _written(self) -> list[fx.Node]:
        target, found = self.node.target, []
        if isinstance(target, OpOverload):
            args, kwargs = self.node.args, self.node.kwargs
            places = [args[at] if at < len(args) else kwargs.get(name) for at, name in describe(target).writes]
            fx.map_arg(places, found.append)
        elif isinstance(target, torch._ops.HigherOrderOperator):
            found = self.node.all_input_nodes
        return found


def _symbols(example: Any, value: Any) -> dict[Any, int]:
    """The sizes that a value gives to the symbols in its traced example."""
    both = isinstance(example, Tensor) and isinstance(value, Tensor)
    pairs = zip(example.shape, value.shape, strict=False) if both else [(example, value)]
    return {s.node.expr: size for s, size in pairs if isinstance(s, torch.SymInt) and type(size) is int}


def _storages(tensors: list[Any]) -> set[int]:
    return {id(backing(tensor)) for tensor in tensors if isinstance(tensor, FakeTensor)}


def _traced_storage(node: Any) -> int | None:
    example = node.meta.get("val") if isinstance(node, fx.Node) else None
    return example.untyped_storage()._cdata if isinstance(example, Tensor) else None


def _blank(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    strides = torch._prims_common.make_contiguous_strides_for(tuple(shape))
    return New(shape, strides, dtype, _CPU).build(the_mode(), ())


def _twin(tensor: Tensor) -> Any:
    if not isinstance(tensor, FakeTensor):
        return the_mode().fake(tensor) if values.certainty(tensor) else _UNKNOWN
    if values.is_float(tensor) and not values.certainty(tensor):
        return _UNKNOWN
    strides = torch.empty_like(tensor, device="meta").stride()
    twin = New(tensor.shape, strides, tensor.dtype, _CPU).build(the_mode(), ())
    _transfer(tensor, twin)
    return twin


def _transfer(source: Tensor, target: Tensor) -> None:
    before, after = backing(source), backing(target)
    after.routing = before.routing
    if before.values is not None:
        values.remember(target, values.stand_in(source), before.certainty)
    elif before.fill is not None:
        after.fill, after.certainty = before.fill, before.certainty
