"""Carries known values through a compiled graph, whose kernels compute nothing here.

The graph's ops are run one by one on twins of its inputs: simulated CPU tensors that no meter sees. So values
follow the same rules as in eager code. Unknown floats, which are nearly all of a model, get no twin.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, fx
from torch._ops import HigherOrderOperator, OpOverload
from torch._prims_common import make_contiguous_strides_for
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from ...torchlib.fakes import is_fake
from ...torchlib.ops import describe, map_tensors, tensors_in
from ...torchlib.private import uncompiled
from ..cuda.graphs import note_written
from ..ops import collective_values
from ..ops.mode import the_mode
from ..ops.shape_cache import New
from ..values import values
from ..values.backing import backing
from ..values.values import CPU

_UNKNOWN: Any = object()
# Values follow ATen's ops. These are the others that the compiler rewrites ordinary code into.
_IN_ATEN: dict[str, Callable[..., Any]] = {
    "prims::iota": lambda count, *, start, step, dtype, **_: torch.arange(
        start, start + count * step, step, dtype=dtype, device=CPU
    ),
    "prims::convert_element_type": lambda tensor, dtype: tensor.to(dtype, copy=True),
    "prims::device_put": lambda tensor, *_, **__: tensor.clone(),
    "prims::rev": torch.flip,
    "prims::fma": lambda a, b, c: a * b + c,
    "_c10d_functional::wait_tensor": lambda tensor: tensor,
}


class Replay:
    def __init__(self, graph: Any) -> None:
        """`graph` is Inductor's `GraphLowering`."""
        self._module = graph.module
        self._nodes = list(graph.module.graph.nodes)
        self._inputs = [node for node in self._nodes if node.op == "placeholder"]
        self._mutated = set(graph.mutated_input_idxs)
        unchanged = {_traced_storage(n) for at, n in enumerate(self._inputs) if at not in self._mutated}
        self._outputs = {
            at: node
            for at, node in enumerate(tree_leaves(self._nodes[-1].args))
            if _traced_storage(node) not in unchanged | {None}
        }
        self._float_sources = {
            node.name: [source.name for source in node.all_input_nodes]
            for node in self._nodes
            if _only_makes_floats(node)
        }
        self._symbolic = {node.name for node in self._nodes if _is_symbolic(node.meta.get("val"))}
        # Of the call in progress.
        self._twins: dict[str, Any] = {}
        self._sizes: dict[Any, int] = {}
        self._read_only: set[int] = set()

    def around(self, call: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
        @uncompiled
        def run(inputs: list[Any]) -> Any:
            __tracebackhide__ = True
            # The wrapper frees each input after its last use, so only the mutated ones may be held here.
            mutated = {self._inputs[at]: inputs[at] for at in self._mutated}
            self._read_only = _storages(inputs) - _storages(list(mutated.values()))
            try:
                self._evaluate(inputs)
                outputs = call(inputs)
                self._settle([*mutated.items(), *((node, outputs[at]) for at, node in self._outputs.items())])
            finally:
                self._twins.clear()
            note_written(mutated.values())
            return outputs

        return run

    def overwritten(self, arguments: Sequence[Any]) -> None:
        """A kernel was given these. It may have written to any but the inputs that the graph only reads."""
        for tensor in arguments:
            if is_fake(tensor) and id(record := backing(tensor)) not in self._read_only:
                record.forget()

    def informed(self, buffer: Any, node: str) -> Any:
        """The same buffer, with a node's values: the wrapper is about to take a size from them."""
        twin = self._twins.get(node)
        if is_fake(buffer) and isinstance(twin, Tensor) and twin.shape == buffer.shape:
            with _unobserved():
                if id(backing(buffer)) not in self._read_only:
                    backing(buffer).forget()
                    backing(buffer).blank = True
                    values.transfer(twin, buffer)
        return buffer

    def _evaluate(self, inputs: list[Any]) -> None:
        given = dict(zip(self._inputs, inputs, strict=True))
        twin_of = self._twins.__getitem__
        with _unobserved():
            for node in self._nodes[:-1]:
                if id(_UNKNOWN) in map(id, map(twin_of, self._float_sources.get(node.name, ()))):
                    value = twin = _UNKNOWN  # Nearly every node: floats from unknown data are unknown.
                elif node.op == "call_function":
                    value = twin = self._step(node)
                else:
                    value = given[node] if node in given else operator.attrgetter(node.target)(self._module)
                    twin = _twin(value) if isinstance(value, Tensor) else value
                self._twins[node.name] = twin
                if node.name in self._symbolic:
                    self._sizes.update(_symbols(node.meta.get("val"), value))

    def _settle(self, results: list[tuple[fx.Node, Any]]) -> None:
        results = [(node, tensor) for node, tensor in results if is_fake(tensor)]
        with _unobserved():
            for _, tensor in results:
                backing(tensor).forget()
            for node, tensor in results:
                if isinstance(twin := self._twins[node.name], Tensor) and twin.shape == tensor.shape:
                    values.transfer(_without_repeats(twin, tensor), _without_repeats(tensor, tensor))

    def _step(self, node: fx.Node) -> Any:
        try:
            if (result := self._run(node)) is not _UNKNOWN:
                return _UNKNOWN if isinstance(result, Tensor) and _is_plain_data(result) else result
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            pass  # The op has no CPU form, or needs a value that is unknown.
        for written in _written(node):
            for twin in tensors_in(self._twins[written.name]):
                backing(twin).forget()
        return _UNKNOWN

    def _run(self, node: fx.Node) -> Any:
        target: Any = node.target
        unknown = any(self._twins[source.name] is _UNKNOWN for source in node.all_input_nodes)
        if not isinstance(target, OpOverload):  # Arithmetic on sizes, or picking one of several results.
            if unknown or getattr(target, "__module__", None) not in ("_operator", "math", "torch"):
                return _UNKNOWN
            return target(*fx.map_arg(node.args, self._argument))
        op, example = describe(target), node.meta.get("val")
        collective = collective_values.kind_of(op)
        if op.random or not (op.aten or collective or op.name in _IN_ATEN):
            return _UNKNOWN
        if unknown and all(map(values.is_float, tensors_in(example))):
            return _UNKNOWN
        args, kwargs = tree_map_only(
            torch.device, lambda _: CPU, fx.map_arg((tuple(node.args), dict(node.kwargs)), self._argument)
        )
        if collective:  # Running it would count as one more call.
            result = args[0] if op.name.endswith("_") else map_tensors(self._unknown_like, example)
            collective_values.follow(op, args, kwargs, result)
            return result
        with the_mode():
            return _IN_ATEN.get(op.name, target)(
                *args, **{k: v for k, v in kwargs.items() if k != "pin_memory"}
            )

    def _argument(self, node: fx.Node) -> Any:
        twin = self._twins[node.name]
        return self._unknown_like(node.meta.get("val")) if twin is _UNKNOWN else twin

    def _unknown_like(self, example: Any) -> Tensor:
        if not isinstance(example, Tensor):
            raise TypeError("only a tensor can be unknown")
        sizes: Sequence[Any] = example.shape
        shape = tuple(n if type(n) is int else int(n.node.expr.subs(self._sizes)) for n in sizes)
        return New(shape, make_contiguous_strides_for(shape), example.dtype, CPU).build(())


@contextmanager
def _unobserved() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
        yield


def _only_makes_floats(node: fx.Node) -> bool:
    if node.target is operator.getitem:
        return True  # A part of an unknown result is unknown, whatever its dtype.
    plain = isinstance(node.target, OpOverload) and not describe(node.target).writes
    return plain and all(map(values.is_float, tensors_in(node.meta.get("val"))))


def _is_symbolic(example: Any) -> bool:
    sizes = example.shape if isinstance(example, Tensor) else [example]
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _is_plain_data(tensor: Tensor) -> bool:
    return values.is_float(tensor) and not values.certainty(tensor)


def _twin(tensor: Tensor) -> Any:
    if _is_plain_data(tensor):
        return _UNKNOWN
    meta = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
    twin = New(tensor.shape, torch.empty_like(meta).stride(), tensor.dtype, CPU).build(())
    values.transfer(tensor, twin)
    return twin


def _without_repeats(tensor: Tensor, layout: Tensor) -> Tensor:
    """Only the first slice of each dimension along which `layout` is expanded."""
    for dim, (size, stride) in enumerate(zip(layout.shape, layout.stride(), strict=True)):
        if size > 1 and not stride:
            with the_mode():
                tensor = tensor.narrow(dim, 0, 1)
    return tensor


def _written(node: fx.Node) -> list[fx.Node]:
    found: list[fx.Node] = []
    if isinstance(node.target, HigherOrderOperator):
        fx.map_arg((node.args[1:], node.kwargs), found.append)  # The first is a function or a predicate.
    for at, name in describe(node.target).writes if isinstance(node.target, OpOverload) else ():
        fx.map_arg(node.args[at] if at < len(node.args) else node.kwargs.get(name), found.append)
    return found


def _symbols(example: Any, value: Any) -> dict[Any, int]:
    """The sizes that a value gives to the symbols in its traced example."""
    both = isinstance(example, Tensor) and isinstance(value, Tensor)
    pairs = zip(example.shape, value.shape, strict=False) if both else [(example, value)]
    return {s.node.expr: size for s, size in pairs if isinstance(s, torch.SymInt) and type(size) is int}


def _storages(tensors: list[Any]) -> set[int]:
    return {id(backing(tensor)) for tensor in tensors if is_fake(tensor)}


def _traced_storage(node: Any) -> int | None:
    example = node.meta.get("val") if isinstance(node, fx.Node) else None
    return example.untyped_storage()._cdata if isinstance(example, Tensor) else None
