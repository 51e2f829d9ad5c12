"""torch's private names for process groups and the dispatcher. Each wrapper's module keeps its own."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from ..patches import Patches
from . import features
from .fakes import is_fake
from .ops import tensors_in
from .private import no_modes, uncompiled

__tracebackhide__ = True  # A collective's error is the user's, and pytest should show their line.
C10D = "torch.distributed.distributed_c10d"
SHARDING_PROPAGATION = "torch.distributed.tensor._sharding_prop"
WAITS = ("_c10d_functional::wait_tensor", "_c10d_functional::wait_tensors")
# For the names that torch.distributed has but does not declare to a type checker.
undeclared: Any = dist


def register_fake_backend() -> None:
    importlib.import_module("torch.testing._internal.distributed.fake_pg")


def wrap_under_all_names(patches: Patches, function: Any, wrapper: Callable[[Any], object]) -> None:
    """Wrap one of c10d's functions, even for modules that have imported it by name or will.

    Each has a logging decorator, and what is replaced is the function that the decorator calls.
    """
    patches.wrap(function.__closure__[function.__code__.co_freevars.index("func")], "cell_contents", wrapper)


def fake_every_backend(patches: Patches) -> None:
    def faking(make: Callable[..., Any]) -> Callable[..., Any]:
        def make_fake_group(*args: Any, **kwargs: Any) -> Any:
            call = inspect.signature(make).bind(*args, **kwargs)
            named = call.arguments["backend"]
            call.arguments.update(backend=dist.Backend("fake"), backend_options=None, device_id=None)
            group, store = make(*call.args, **call.kwargs)
            if isinstance(group, dist.ProcessGroup):
                name_backend(group, named)
            return group, store

        return make_fake_group

    patches.wrap(sys.modules[C10D], "_new_process_group_helper", faking)


def name_backend(group: Any, backend: str) -> None:
    """What `get_backend` answers. Programs choose their code path by it."""
    groups = sys.modules[C10D]._world.pg_map
    groups[group] = (dist.Backend(backend), groups[group][1])


def is_fake_group(group: Any = None) -> bool:
    """Whatever `get_backend` says. None is the default group."""
    group = group or dist.group.WORLD
    return isinstance(group, dist.ProcessGroup) and backend_name(group, torch.device("cpu")) == "fake"


def set_subgroup_timeout(patches: Patches, limit: timedelta) -> None:
    """A group that the test makes, as for a device mesh, would otherwise wait half an hour for a rank."""
    patches.set(sys.modules[C10D], "_get_default_timeout", lambda backend: limit)


def keep_excepthook(patches: Patches) -> None:
    """Each `init_process_group` adds a layer to `sys.excepthook`, and nothing takes it off."""
    patches.set(sys, "excepthook", sys.excepthook)


def on_default_group(patches: Patches, callback: Callable[[], None]) -> None:
    def notifying(update: Callable[[Any], None]) -> Callable[[Any], None]:
        def update_default_group(group: Any) -> None:
            update(group)
            if group is not None:
                callback()

        return update_default_group

    patches.wrap(sys.modules[C10D], "_update_default_pg", notifying)


def on_any_group(patches: Patches, callback: Callable[[dist.ProcessGroup], object]) -> None:
    def notifying(make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def make_group(*args: Any, **kwargs: Any) -> Any:
            group, store = make(*args, **kwargs)
            if isinstance(group, dist.ProcessGroup):
                callback(group)
            return group, store

        return make_group

    if dist.is_available():
        patches.wrap(sys.modules[C10D], "_new_process_group_helper", notifying)


def keep_dynamo_rules(patches: Patches) -> None:
    """`init_process_group` has them built again, which is slow, and would take in a simulation's patches."""
    if rules := sys.modules.get("torch._dynamo.trace_rules"):
        patches.set(rules, "clear_lru_cache", lambda: None)


def forget_meshes() -> None:
    """DTensor caches by a mesh's shape, so the next test would be handed this one's rank and dead groups."""
    if tensor := sys.modules.get("torch.distributed.tensor"):
        tensor.DTensor._op_dispatcher.sharding_propagator.propagate_op_sharding.cache_clear()
        torch._C._clear_DTensor_sharding_propagator_cache()
        tensor._redistribute._gen_transform_infos.cache_clear()
        if features.dtensor_caches_redistribution_planners():
            tensor._redistribute.clear_redistribute_planner_cache()


@contextmanager
def kernels(namespace: str, by_name: dict[str, Callable[..., Any]]) -> Iterator[None]:
    """Put functions in front of ops' own kernels. Each is given (op, run, args, kwargs).

    They sit at the dispatch key below any dispatch mode, which every call passes: from Python or C++, on any
    thread, in inference mode, and with no mode at all.
    """
    key = torch._C.DispatchKey.BackendSelect
    below = torch._C._dispatch_keyset_full_after(key)

    def kernel_for(op: Any, function: Callable[..., Any]) -> Callable[..., Any]:
        def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
            return function(op, lambda: op.redispatch(keys & below, *args, **kwargs), args, kwargs)

        return uncompiled(kernel)

    library = torch.library.Library(namespace, "IMPL")
    try:
        for name, function in by_name.items():
            if packet := getattr(getattr(torch.ops, namespace), name, None):
                library.impl(name, kernel_for(packet.default, function), key.name, with_keyset=True)
        yield
    finally:
        library._destroy()


def bound_arguments(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    given = dict(zip((argument.name for argument in op._schema.arguments), args, strict=False))
    return {**given, **kwargs}


def op_name(op: Any) -> str:
    """Such as "c10d::send". Empty for a higher-order op."""
    return str(op._schema.name) if hasattr(op, "_schema") else ""


def run_wait(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A real wait returns the tensor that it was given. Torch's stand-in for fake tensors makes another."""
    return args[0] if any(map(is_fake, tensors_in(args[0]))) else op(*args, **kwargs)


def around_shape_propagation(patches: Patches, context: Callable[[], AbstractContextManager[Any]]) -> None:
    """DTensor runs each op that it has not met before once more, at the unsharded size, on fake tensors."""

    def wrap(propagate: Callable[..., Any]) -> Callable[..., Any]:
        @uncompiled
        def propagate_in_context(*args: Any, **kwargs: Any) -> Any:
            with context():
                return propagate(*args, **kwargs)

        return propagate_in_context

    patches.wrap(
        sys.modules[SHARDING_PROPAGATION].ShardingPropagator, "_propagate_tensor_meta_non_cached", wrap
    )


def returns_tensors_too(op: Any) -> bool:
    return len(op._schema.returns) > 1


def unbox_group(boxed: Any) -> dist.ProcessGroup:
    return dist.ProcessGroup.unbox(boxed)


def backend_name(group: dist.ProcessGroup, device: torch.device) -> str:
    try:
        return str(group._get_backend(device).name())
    except RuntimeError:  # No backend for this device, which the collective itself will report.
        return ""


def finished_work(result: object) -> Any:
    """A boxed Work that is already done, and whose future holds `result`."""
    future: torch.futures.Future[object] = torch.futures.Future()
    future.set_result(result)
    return torch._C._distributed_c10d._create_work_from_future(future).boxed()  # type: ignore[attr-defined]


def holders(tensor: torch.Tensor) -> int:
    """How many C++ references there are to a tensor and to its storage."""
    own: int = tensor._use_count()  # type: ignore[attr-defined]
    return own + torch._C._storage_Use_Count(tensor.untyped_storage()._cdata)


def cut(flat: torch.Tensor, sizes: list[int]) -> tuple[torch.Tensor, ...]:
    """Views of the start of a tensor. No mode sees them made: selective checkpointing counts ops."""
    with no_modes():
        return flat.detach().split_with_sizes([*sizes, flat.numel() - sum(sizes)])[:-1]


def has_values(tensor: torch.Tensor) -> bool:
    return not (is_fake(tensor) or tensor.is_meta)


def fake_mode_is_on() -> bool:
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


@contextmanager
def below_autograd() -> Iterator[None]:
    """As in a real backend's kernel, writes leave no trace in the graph or in version counters."""
    with torch._C._AutoDispatchBelowADInplaceOrView():
        yield
