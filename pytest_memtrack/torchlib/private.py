"""Torch's private names for dispatch, autograd and the compiler, in one place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager
from types import FunctionType
from typing import Any, TypeVar

import torch

# Optimizers and checkpointing import this on first use, and the import leaves the caller's frames in a
# reference cycle. Left to happen inside a test, it would make the first test's figures differ.
import torch._dynamo
import torch.utils.checkpoint
from torch._C._dynamo import eval_frame
from torch._dynamo.callback import callback_handler
from torch._guards import TracingContext
from torch._library import simple_registry
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode, unset_fake_temporarily
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from ..patches import Patches

__all__ = ["FakeTensor", "FakeTensorMode", "FunctionalTensor", "TorchDispatchMode", "unset_fake_temporarily"]

__tracebackhide__ = True

F = TypeVar("F", bound=Callable[..., Any])
_C: Any = torch._C

next_sequence_number: Callable[[], int] = _C._autograd._get_sequence_nr
current_node: Callable[[], Any] = _C._current_autograd_node
graph_task_id: Callable[[], int] = _C._current_graph_task_id
storage_use_count: Callable[[int], int] = _C._storage_Use_Count
is_functorch_wrapper: Callable[[torch.Tensor], bool] = _C._functorch.is_functorch_wrapped_tensor
unwrap_functorch: Callable[[torch.Tensor], torch.Tensor] = _C._functorch.get_unwrapped
no_torch_function: Callable[[], Any] = _C.DisableTorchFunction
no_torch_dispatch: Callable[[], Any] = _C._DisableTorchDispatch
no_modes: Callable[[], Any] = _disable_current_modes
new_tensor: Callable[..., torch.Tensor] = _C.TensorBase.__new__
no_functorch: Callable[[], Any] = _C._DisableFuncTorch
dict_version: Callable[[Any], int] = _C._dynamo.guards.dict_version  # It changes with the dict's contents.
# Not `with mode:`, which saves and restores process-wide flags and so cannot be used from several threads.
push_mode: Callable[[Any], None] = _C._push_on_torch_dispatch_stack

# The module, class and method of each autotuner that times kernels when they are first called.
KERNEL_TIMERS = (
    ("torch._inductor.runtime.benchmarking", "Benchmarker", "benchmark"),
    ("torch._inductor.runtime.triton_heuristics", "CachingAutotuner", "bench"),
    ("triton.runtime.autotuner", "Autotuner", "_bench"),
)
DataLoaderIterator: Any = torch.utils.data.dataloader._BaseDataLoaderIter
pin_memory_loop: Any = torch.utils.data._utils.pin_memory._pin_memory_loop
FROM_DLPACK = (_C, "_from_dlpack")
RecomputationHook: Any = torch.utils.checkpoint._recomputation_hook
TRACED_CONSTANT = "_tensor_constant"  # FX keeps such a tensor as a buffer, under this name and a number.
COMPILER_PACKAGE = "torch._dynamo"
DYNAMO_GRAPH_MARK = "compile_subgraph_reason"  # An attribute of each graph that Dynamo captures.
DDP_GRAPH_SPLITTER = "torch._dynamo.backends.distributed"
inductor_allocators: Any = _C._dynamo.guards
INDUCTOR_ALLOCATORS = ("empty_strided_cpu", "empty_strided_cpu_pinned", "empty_strided_cuda")

# Python bindings that dispatch exactly one op, and parse its arguments faster than `torch.ops` does.
# Arithmetic goes through functions, since its first operand may be a number.
_AS_FUNCTIONS = "add.Tensor addmm.default div.Tensor mul.Tensor native_layer_norm.default sub.Tensor"
_AS_METHODS = """
    add_.Tensor addcdiv_.default addcmul_.default bmm.default clone.default detach.default lerp_.Scalar
    mm.default mul_.Tensor permute.default sqrt.default sum.dim_IntList t.default transpose.int view.default
"""
DIRECT_BINDINGS: dict[str, Callable[..., Any]] = {
    f"aten.{name}": getattr(owner, name.partition(".")[0])
    for owner, names in ((_C._VariableFunctions, _AS_FUNCTIONS), (_C.TensorBase, _AS_METHODS))
    for name in names.split()
}

_BELOW_PYTHON = _C._dispatch_keyset_full_after(_C.DispatchKey.Python)


def active_modes() -> list[Any]:
    return [_C._get_dispatch_stack_at(index) for index in range(_C._len_torch_dispatch_stack())]


def remove_mode(mode: object) -> None:
    """Take a mode off this thread's stack, even from beneath others."""
    if mode in active_modes():
        above = []
        while (top := _C._pop_torch_dispatch_stack(None)) is not mode:
            above.append(top)
        for other in reversed(above):
            push_mode(other)


@contextmanager
def modes_set_aside() -> Iterator[None]:
    """Empty this thread's stack of modes meanwhile. A mode that is pushed inside ends up beneath them."""
    modes = active_modes()
    for mode in reversed(modes):
        remove_mode(mode)
    try:
        yield
    finally:
        for mode in modes:
            push_mode(mode)


def skip_dispatch_rules(patches: Patches, mode_type: type) -> None:
    """Before each op, torch looks in Python for a rule registered for the mode's type. Ours has none."""
    lookup = simple_registry.find_torch_dispatch_rule
    original = FunctionType(lookup.__code__, lookup.__globals__)

    @uncompiled
    def find_torch_dispatch_rule(op: Any, kind: type, ours: Any = None, original: Any = None) -> Any:
        return None if kind is ours else original(op, kind)

    # C++ keeps the function object, so only its code can be replaced. `runtime.signals` goes by its name.
    patches.update(lookup, __defaults__=(mode_type, original), __code__=find_torch_dispatch_rule.__code__)


def is_tracing() -> bool:
    """Whether the compiler is running the program on stand-in tensors."""
    return TracingContext.try_get() is not None


def around_compiling(patches: Patches, context: Callable[[bool], AbstractContextManager[None]]) -> None:
    """`context` is told whether the program really runs inside it, as it does to record a CUDA graph.

    Not the compiler's own list of callbacks, which `torch.compiler.reset` empties.
    """

    def wrapper(install: Callable[..., Any]) -> Callable[..., Any]:
        @contextmanager
        @uncompiled
        def install_callbacks(handler: object, trigger: Any, *args: Any, **kwargs: Any) -> Iterator[None]:
            with context(trigger.name == "CUDAGRAPH_RECORDING"), install(handler, trigger, *args, **kwargs):
                yield

        return install_callbacks

    patches.wrap(type(callback_handler), "install_callbacks", wrapper)


def wrap_peak_statistics(
    patches: Patches, *, read: Callable[[Any], Any], reset: Callable[[Any], Any]
) -> None:
    """Wrap the bindings behind `memory_stats` and `reset_peak_memory_stats`. A CPU build lacks some."""
    for name, wrapper in (
        ("_cuda_memoryStats", read),
        ("_accelerator_getDeviceStats", read),
        ("_cuda_resetPeakMemoryStats", reset),
        ("_accelerator_resetPeakStats", reset),
    ):
        if hasattr(_C, name):
            patches.wrap(_C, name, wrapper)


def clear_cublas_workspaces() -> None:
    _C._cuda_clearCublasWorkspaces()


def has_compiled() -> bool:
    return bool(torch._dynamo.convert_frame.input_codes.seen)


def builds_no_graph() -> bool:
    """Under no_grad or inference_mode. A reentrant checkpoint's forward pass does not count."""
    return torch.is_inference_mode_enabled() or (not torch.is_grad_enabled() and _C._is_fwd_grad_enabled())


def is_autocast_cast(source: torch.Tensor, copy: torch.Tensor) -> bool:
    """Below a dispatch mode autocast reads as off, so only its depth of nesting shows that it is on."""
    torch.autocast_increment_nesting()
    return (
        torch.autocast_decrement_nesting() > 0
        and source.dtype != copy.dtype
        and copy.dtype in (torch.float16, torch.bfloat16)
        and source.device == copy.device
    )


def has_kernel(op: Any, key: str) -> bool:
    name = op.name()
    return bool(_C._dispatch_has_kernel(name) and _C._dispatch_has_kernel_for_dispatch_key(name, key))


def run_composite_kernel(op: Any, implicit: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    keys = _C.DispatchKey
    return op._op_dk(
        keys.CompositeImplicitAutograd if implicit else keys.CompositeExplicitAutograd, *args, **kwargs
    )


def run_backend_kernel(op: Any, tensors: list[torch.Tensor], args: Any, kwargs: dict[str, Any]) -> Any:
    """Run the op's own kernel without passing through the modes, which still see the ops that it calls."""
    keys = _C._dispatch_keys(tensors[0])
    for tensor in tensors[1:]:
        keys = keys | _C._dispatch_keys(tensor)
    return op.redispatch(keys & _BELOW_PYTHON, *args, **kwargs)


@contextmanager
def lazy_conjugation() -> Iterator[None]:
    """Below a mode, torch ignores the conjugate and negative bits of views that a kernel makes for itself."""
    keys = _C.DispatchKey
    with (
        _C._SetExcludeDispatchKeyGuard(keys.Conjugate, False),
        _C._SetExcludeDispatchKeyGuard(keys.Negative, False),
    ):
        yield


def uncompiled(function: F) -> F:
    """Keep torch.compile out of this function and all that it calls, at no cost for each call."""
    return _set_compile_strategy(function, callees=eval_frame._FrameAction.SKIP)


def uncompiled_wrapper(function: F) -> F:
    """Keep torch.compile out of this function, but not out of the user's code that it calls."""
    return _set_compile_strategy(function, callees=eval_frame._FrameAction.DEFAULT)


def _set_compile_strategy(function: F, callees: Any) -> F:
    strategy = eval_frame._FrameExecStrategy(eval_frame._FrameAction.SKIP, callees)
    eval_frame.set_code_exec_strategy(function.__code__, strategy)
    return function


def by_identity() -> MutableMapping[Any, Any]:
    """A weak dictionary that goes by identity. A torchmetrics module's hash changes with its state."""
    return WeakIdKeyDictionary()
