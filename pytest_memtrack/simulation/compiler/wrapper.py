"""Runs the Python wrapper that Inductor generates, which allocates, reuses and frees every buffer.

Its fused kernels allocate nothing, so they are skipped. Library calls such as `mm` are simulated as usual.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, fx
from torch._inductor import ir
from torch._inductor.utils import ALIGNMENT, clone_preserve_strides

from ...torchlib.fakes import is_fake
from ...torchlib.inductor import report_allocation
from ...torchlib.private import uncompiled
from ..ops.shape_cache import View
from .replay import Replay

FILE = "<torchinductor_simulated>"  # Source lines pass over such names.
_INFORMED = "_with_known_values"
_reinterpret_real: Any = torch._C._dynamo.guards._reinterpret_tensor  # type: ignore[attr-defined]


def load(graph: Any, code: Any) -> ModuleType:
    """Stands for `GraphLowering._compile_to_module_lines`, which writes the code to disk and imports it."""
    if type(graph).save_output_code is not None:
        type(graph).save_output_code(code.value)
    torch._inductor.codecache.output_code_log.debug("Output code: \n%s", code.value)
    replay = Replay(graph)
    names = {**_STAND_INS, "AsyncCompile": partial(_Kernels, replay.overwritten), _INFORMED: replay.informed}
    tree = ast.parse(code.value)
    tree.body = [statement for statement in tree.body if not _bound_by(statement) & names.keys()]
    _inform_readers(tree, graph)
    module = ModuleType("simulated")
    module.__file__ = FILE
    for given in (
        graph.constants,
        graph.torchbind_constants,
        getattr(graph, "opaque_value_type_classes", {}),
    ):
        vars(module).update(given)
    vars(module).update(names)
    exec(compile(ast.fix_missing_locations(tree), FILE, "exec"), vars(module))
    vars(module)["call"] = replay.around(module.call)
    graph.cache_key, graph.cache_path, graph.cache_linemap = "simulated", os.devnull, []
    return module


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _inform_readers(tree: ast.Module, graph: Any) -> None:
    """Where a size depends on values, as in `u0 = buf1.item()` or `nonzero(buf1)`, supply them first."""
    readers, predicates = {}, {}
    for operation in graph.operations:
        if (symbols := operation.get_unbacked_symbol_defs()) and getattr(operation, "fx_node", None):
            for name in (operation.get_name(), *(f"{s}{end}" for s in symbols for end in ("", "_undivided"))):
                readers[name] = operation.fx_node
        # The predicate of `torch.cond`, under the name that this release gives it.
        predicate = getattr(operation, "predicate", None) or getattr(operation, "selector", None)
        if isinstance(predicate, ir.IRNode):
            predicates[predicate.maybe_get_name()] = operation.fx_node.args[0]

    def informed(buffer: ast.expr, node: object) -> ast.expr:
        if isinstance(buffer, ast.List) and isinstance(node, Sequence):
            return ast.List(list(map(informed, buffer.elts, node)), ast.Load())
        if not isinstance(node, fx.Node):
            return buffer
        return ast.Call(ast.Name(_INFORMED, ast.Load()), [buffer, ast.Constant(node.name)], [])

    for read in list(ast.walk(tree)):
        if isinstance(read, ast.Attribute) and read.attr == "item":
            read.value = informed(read.value, predicates.get(ast.unparse(read.value)))
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Assign) and (names := _bound_by(statement) & readers.keys()):
            node = readers[names.pop()]
            call = next((part for part in ast.walk(statement.value) if isinstance(part, ast.Call)), None)
            if call is None or not isinstance(call.func, ast.Attribute):
                continue
            if call.func.attr == "item":
                call.func.value = informed(call.func.value, node.args[0])
            elif str(getattr(node.target, "overloadpacket", None)) in ast.unparse(call.func):
                call.args[: len(node.args)] = map(informed, call.args, node.args)


class _Kernels:
    """Stands for the compiler of every language, and for each kernel that it would return."""

    def __init__(self, launched: Callable[[tuple[Any, ...]], None]) -> None:
        self._launched = launched

    def __getattr__(self, language: str) -> Any:
        return lambda *args, **kwargs: self

    def run(self, *args: Any, **options: Any) -> None:
        self._launched(args)

    __call__ = run


def _allocate(device: str, size: Any, stride: Any, dtype: torch.dtype, *, pinned: bool = False) -> Tensor:
    tensor = torch.empty_strided(size, stride, dtype=dtype, device=device, pin_memory=pinned)
    report_allocation(tensor)  # With `wrap_inductor_compiled_regions`, no tracker sees the op.
    return tensor


@uncompiled
def _reinterpret(tensor: Tensor, size: Any, stride: Any, offset: int = 0) -> Any:
    """Unlike `as_strided`, this is no view to autograd, so it does not keep its base."""
    if not is_fake(tensor):
        return _reinterpret_real(tensor, size, stride, offset)
    with torch._C._DisableTorchDispatch():
        view = View(0, size, stride, int(tensor.storage_offset()) + offset, tensor.dtype, False, False)
        return view.build([tensor])


def _aligned(tensor: Tensor) -> Tensor:
    return clone_preserve_strides(tensor) if tensor.data_ptr() % ALIGNMENT else tensor


_STAND_INS = {
    "empty_strided_cpu": partial(_allocate, "cpu"),
    "empty_strided_cpu_pinned": partial(_allocate, "cpu", pinned=True),
    "empty_strided_cuda": partial(_allocate, "cuda"),
    "reinterpret_tensor": _reinterpret,
    "copy_if_misaligned": _aligned,
    "copy_misaligned": _aligned,  # Its name in torch 2.12.
    "get_raw_stream": lambda index: 0,
    "triton": None,
    "tl": None,
    "start_graph": None,
}
