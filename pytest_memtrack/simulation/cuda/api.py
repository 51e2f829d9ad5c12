"""Answers `torch.cuda` and `torch.accelerator` from the run in progress. These changes are for good.

Where it can, it replaces the C++ bindings beneath the public functions, so that names which a library has
already imported follow too.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import types
import uuid
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from ...distributed import torchrun
from ...errors import Refusal
from ...patches import Patches
from ...runtime.frames import quote_callers
from ...torchlib import features
from ..gpu.node import Node
from ..gpu.stats import POOLS, STATS, Stat
from ..state import Current
from . import pools, snapshots
from .attention import CUDNN, Call, can_use
from .native import CUDA
from .sixteen_gpus import GUARD_DEVICES, MAX_DEVICES, reach
from .streams import Event, Generator, Stream

_C: Any = torch._C
_set_stream = _C._accelerator_setStream
_SENSORS = ("utilization", "memory_usage", "temperature", "power_draw", "clock_rate")  # Read through NVML.
_FIELDS = Stat.__slots__
# What is active is what is allocated, and the blocks that `record_stream` holds back.
_ALIASES = {"active": "allocation", "active_bytes": "allocated_bytes"}
_STAT_KEYS = [
    (f"{name}.{pool}.{field}", _ALIASES.get(name, name), pool, field)
    for name in sorted((*STATS, *_ALIASES))
    for pool in POOLS
    for field in _FIELDS
]


def install(patches: Patches) -> None:
    bindings = {
        "_cuda_getDeviceCount": device_count,
        "_cuda_getDevice": _C._accelerator_getDeviceIndex,
        "_cuda_setDevice": _set_device,
        "_cuda_getCurrentStream": lambda index: (_stream_id(index), index, CUDA),
        "_cuda_getCurrentRawStream": _stream_id,
        "_cuda_getDefaultStream": lambda index: (0, index, CUDA),
        "_cuda_setStream": lambda **identity: _set_stream(Stream(**identity)),
        "_cuda_getArchFlags": lambda: "sm_{}{}".format(*Current.run.gpu.capability),
        "_cuda_canDeviceAccessPeer": lambda device, peer: True,
        "_cuda_getAllocatorBackend": lambda: "native",
        "_cuda_cudaCachingAllocator_is_enabled": lambda: True,
        "_accelerator_getDefaultGenerator": lambda index: torch.cuda.default_generators[index],
        "_cuda_getCurrentBlasHandle": _blas_handle,
        "_cuda_clearCublasWorkspaces": lambda: Current.run.clear_workspaces(),
        "_cuda_getCublasWorkspaceSize": lambda: Current.run.workspace_size(),
        "_cuda_setCublasWorkspaceSize": lambda size: setattr(Current.run, "cublas_workspace", size),
        "_cuda_getCublasLtWorkspaceSize": lambda: Current.run.lt_workspace_size(),
        "_cuda_setCublasLtWorkspaceSize": lambda size: setattr(Current.run, "cublaslt_workspace", size),
        "_host_emptyCache": lambda: Current.run.host.empty_cache(),
        "_accelerator_emptyHostCache": lambda: Current.run.host.empty_cache(),
        "_cuda_synchronize": lambda: Current.run.wait_for(),
        "_accelerator_synchronizeDevice": lambda index: Current.run.wait_for(),
        "_cuda_get_cudnn_benchmark_limit": lambda: 10,  # torch's default. No algorithm is ever tried.
        "_cuda_set_cudnn_benchmark_limit": _nothing,
        "_cuda_memoryStats": _nested_stats,
        "_cuda_emptyCache": _empty_cache,
        "_cuda_resetPeakMemoryStats": lambda index: Current.run.allocator(index).reset_peaks(),
        "_cuda_resetAccumulatedMemoryStats": lambda index: Current.run.allocator(index).reset_totals(),
        "_cuda_setMemoryFraction": _set_fraction,
        "_cuda_getMemoryFraction": lambda index: Current.run.fraction(index),
        **snapshots.BINDINGS,
        "_is_flash_attention_available": lambda: True,
        "_can_use_flash_attention": can_use(Call.flash),
        "_can_use_mem_efficient_attention": can_use(Call.efficient),
        "_can_use_cudnn_attention": can_use(Call.cudnn),
        "_cuda_checkPoolLiveAllocations": _refuse('torch.compile(backend="cudagraphs")'),
        "_scatter": _scatter,
        "_accelerator_getStream": lambda index: torch.cuda.current_stream(index),
        "_get_accelerator": lambda check=False: torch.device("cuda"),
        "_accelerator_isAllocatorInitialized": lambda: True,
        "_accelerator_getDeviceStats": _nested_stats,
        "_accelerator_emptyCache": _empty_cache,
        "_accelerator_resetPeakStats": lambda index: Current.run.allocator(index).reset_peaks(),
        "_accelerator_resetAccumulatedStats": lambda index: Current.run.allocator(index).reset_totals(),
        "_accelerator_getMemoryInfo": _memory_info,
        "_accelerator_setAllocatorSettings": lambda text: Current.run.configure(text),
    }
    bindings |= {f"_cuda_{name}": _nothing for name in ("sleep", "ipc_collect", "set_sync_debug_mode")}
    patches.update(_C, **bindings)
    for name in ("setDeviceIndex", "exchangeDevice", "maybeExchangeDevice"):
        patches.wrap(_C, f"_accelerator_{name}", _reaching)
    pools.install(patches)

    patches.update(
        torch.cuda,
        _initialized=True,
        _exchange_device=_exchange_device,
        # Dynamo's table of torch's functions refuses two names for one object.
        _maybe_exchange_device=lambda index: _exchange_device(index),
        _nvml_based_avail=lambda: False,
        _check_bf16_tensor_supported=lambda device: True,
        _cudart=types.SimpleNamespace(
            cudaError=types.SimpleNamespace(success=0),
            cudaMemGetInfo=_memory_info,
            cudaProfilerStart=int,
            cudaProfilerStop=int,
        ),
        **dict.fromkeys(_SENSORS, lambda device=None: 0),
        device_count=device_count,
        get_device_properties=_properties,
        _get_device_properties=_properties,
        default_generators=tuple(Generator(f"cuda:{index}") for index in range(MAX_DEVICES)),
    )
    for module in (torch.cuda, torch.cuda.memory):
        patches.update(module, memory_stats=memory_stats)
    for module in (torch, torch.cuda, torch.cuda.streams):
        patches.update(module, Stream=Stream, Event=Event)
    patches.update(torch, Generator=Generator)
    patches.update(torch.cuda.random, device_count=lambda: max(GUARD_DEVICES, device_count()))
    ranges = "rangePushA rangePop rangeStartA rangeEnd markA"
    patches.update(torch.cuda.nvtx, _nvtx=types.SimpleNamespace(**dict.fromkeys(ranges.split(), _nothing)))
    patches.update(
        torch.backends.cudnn.m,  # type: ignore[attr-defined]
        is_available=lambda: True,
        version=lambda: CUDNN,
        is_acceptable=lambda tensor: False,  # A recurrent layer would ask cuDNN to lay out its weights.
    )


def reset() -> None:
    """Back to device 0 and the default streams."""
    Stream.turns = itertools.count()
    # DDP and DataParallel keep their copy streams here, sized by the first test's device count.
    vars(torch.nn.parallel._functions).update(_streams=[None] * MAX_DEVICES)
    for index in reversed(range(GUARD_DEVICES)):
        _set_stream(Stream(stream_id=0, device_index=index, device_type=CUDA))


def device_count() -> int:
    """One, unless the test shows that it expects more: trainers spread over every GPU that they find."""
    known = Node.gpus
    if known is None and torchrun.is_posing():
        known = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    elif known is None:
        with contextlib.suppress(AttributeError, ValueError):
            known = min(torchrun.RANKS_PER_NODE, torch.distributed.get_world_size())
    if known is None:
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        Node.counted |= caller == "torch.accelerator" or not caller.startswith(("torch.", "pytest_memtrack."))
    return max(known or 1, max(Current.run.allocators, default=0) + 1)


def memory_stats(device: Any = None) -> dict[str, int]:
    run = Current.run
    with run.lock:
        allocator = run.allocator(torch.cuda._get_device_index(device, optional=True))  # type: ignore[attr-defined]
        stats = allocator.stats
    flat = {key: getattr(stats[name][pool], field) for key, name, pool, field in _STAT_KEYS}
    flat["active_bytes.all.current"] += allocator.late.bytes
    flat["active_bytes.all.peak"] = max(flat["active_bytes.all.peak"], allocator.active_peak)
    return {
        **flat,
        **_UNCOUNTED,
        "num_alloc_retries": allocator.retries,
        "num_sync_all_streams": allocator.retries,
        "num_device_alloc": allocator.driver_allocations,
        "num_device_free": allocator.driver_frees,
    }


_UNCOUNTED = {
    **{f"oversize_{name}.{field}": 0 for name in ("allocations", "segments") for field in _FIELDS},
    "num_ooms": 0,
    "max_split_size": -1,
}


def _nested_stats(index: int) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in memory_stats(index).items():
        *path, last = key.split(".")
        level = nested
        for name in path:
            level = level.setdefault(name, {})
        level[last] = value
    return nested


def _stream_id(index: int) -> int:
    reach(index)
    return Current.run.stream(index)


def _reaching(switch: Callable[[int], Any]) -> Callable[[int], Any]:
    def switch_device(index: int) -> Any:
        reach(index)
        Current.run.cuda_started = True
        return switch(index)

    return switch_device


def _set_device(index: int) -> None:
    _C._accelerator_setDeviceIndex(index)


def _exchange_device(index: int) -> int:
    if index < 0:
        return -1
    before: int = _C._accelerator_getDeviceIndex()
    _set_device(index)
    return before


def _blas_handle() -> int:
    if features.cublas_keeps_workspace():
        Current.run.use_cublas(_C._accelerator_getDeviceIndex())
    return 0


def _scatter(tensor: torch.Tensor, devices: list[int], *layout: object) -> list[torch.Tensor]:
    if len(devices) > 1:
        _refuse("nn.DataParallel on several GPUs")()
    return [tensor.to(devices[0]).view_as(tensor)]


def _properties(device: object = None) -> Any:
    card = Current.run.gpu
    index = torch.cuda._get_device_index(device, optional=True)  # type: ignore[attr-defined]
    major, minor = card.capability
    shared_memory = card.architecture.shared_memory_kib * 1024
    return types.SimpleNamespace(
        name=f"NVIDIA {card.name}",
        uuid=uuid.UUID(int=index),
        major=major,
        minor=minor,
        total_memory=Current.run.total,
        multi_processor_count=card.sms,
        max_threads_per_multi_processor=card.architecture.threads_per_sm,
        shared_memory_per_block_optin=shared_memory,
        shared_memory_per_multiprocessor=shared_memory + 1024 * (major >= 8),
        L2_cache_size=card.architecture.l2_mib * 2**20,
        gcnArchName=f"NVIDIA {card.name}",  # On NVIDIA's cards, torch repeats the name here.
        # The rest are an A100's on every card. Libraries tune their launches by them.
        memory_clock_rate=1_593_000,
        memory_bus_width=5120,
        shared_memory_per_block=49_152,
        regs_per_multiprocessor=65_536,
        max_threads_per_block=1024,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        pci_domain_id=0,
        pci_bus_id=index,
        pci_device_id=0,
    )


def _memory_info(index: int) -> tuple[int, int]:
    run = Current.run
    run.notice_process_group()
    return max(0, run.total - run.allowance(index) - run.allocator(index).reserved), run.total


def _set_fraction(fraction: float, index: int) -> None:
    Current.run.fractions[index] = fraction
    Current.run.update_capacities()


def _empty_cache() -> None:
    with Current.run.lock:
        for index, allocator in Current.run.allocators.items():
            allocator.empty_cache()
            Current.run.logs[index].cache_emptied()


def _nothing(*args: object, **kwargs: object) -> None:
    pass


def _refuse(what: str) -> Any:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Refusal(f"{what} cannot be simulated:\n  {quote_callers()}")

    return refuse
