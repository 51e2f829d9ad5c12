"""The two changes to torch's C++ state that let autograd run on fake `cuda` tensors. Neither can be undone.

1. The device guard. Autograd switches device and stream through the guard registered for CUDA. A CPU build
   has none, and a CUDA build's calls the driver. torch carries a driverless guard, but installs it only
   over one that reports no devices, so such a one is registered first.
2. The CUDA hooks. Their vtable is replaced with that of the base class, which never calls the driver, cuDNN
   or cuBLAS, so that CPU and CUDA builds choose the same kernels. Two answers are changed to true:
   `isBuilt`, which makes CUDA the accelerator, and `hasPrimaryContext`, which otherwise throws in backward.
   `init`, which TorchScript calls, does nothing.

Both rely on the Itanium C++ ABI and on the order of the virtual functions in
`ATen/detail/AcceleratorHooksInterface.h`. `self_test.py` tests the result before anything relies on it.
"""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path
from typing import Any, TypeVar

import torch

T = TypeVar("T")

GUARD_REGISTRY = "_ZN3c104impl26device_guard_impl_registryE"  # c10::impl::device_guard_impl_registry
GET_HOOKS = "_ZN2at6detail12getCUDAHooksEv"  # at::detail::getCUDAHooks()
BASE_HOOKS_VTABLE = "_ZTVN2at18CUDAHooksInterfaceE"
CUDA = 1  # c10::DeviceType::CUDA
VTABLE_HEADER = 2  # The offset to the top, and the type information.
IS_BUILT, HAS_PRIMARY_CONTEXT, INIT = 2, 4, 5  # After the destructor's two slots.
SLOTS = 128  # More than either class has.
WORD = ctypes.sizeof(ctypes.c_void_p)


def patch() -> None:
    """Raises OSError, ValueError or AttributeError, having changed nothing, if a symbol is missing."""
    if not sys.platform.startswith("linux") or torch.version.hip:
        raise OSError("it needs Linux, and a CPU or CUDA build of torch")
    registry, aten = _guard_registry(), _library("libtorch_cpu.so")
    base_vtable = (ctypes.c_void_p * SLOTS).in_dll(aten, BASE_HOOKS_VTABLE)
    get_hooks = getattr(aten, GET_HOOKS)
    get_hooks.restype = ctypes.c_void_p
    install_driverless_guard = torch._C._ensureCUDADeviceGuardSet

    # Hides real GPUs from C libraries alone. Python code would take the empty list for a machine with none.
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    os.putenv("CUDA_VISIBLE_DEVICES", "")

    answers_zero = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_void_p)(lambda this: 0)
    empty_vtable = (ctypes.c_void_p * SLOTS)(*[ctypes.cast(answers_zero, ctypes.c_void_p)] * SLOTS)
    empty_guard = ctypes.c_void_p(ctypes.addressof(empty_vtable))
    before, registry[CUDA] = registry[CUDA], ctypes.addressof(empty_guard)
    install_driverless_guard()
    if registry[CUDA] == ctypes.addressof(empty_guard):
        registry[CUDA] = before
        raise OSError("torch did not install its driverless device guard")

    vtable = immortal((ctypes.c_void_p * SLOTS)(*base_vtable))
    # A C function, because the callers may not hold the GIL. It ignores its arguments and returns 1.
    answers_true = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p)
    for slot in (IS_BUILT, HAS_PRIMARY_CONTEXT, INIT):
        vtable[VTABLE_HEADER + slot] = answers_true
    ctypes.c_void_p.from_address(get_hooks()).value = ctypes.addressof(vtable) + VTABLE_HEADER * WORD


def device_guard() -> ctypes.c_void_p:
    """Its first word, which points to its vtable."""
    return ctypes.c_void_p.from_address(_guard_registry()[CUDA])


def _guard_registry() -> Any:
    return (ctypes.c_void_p * (CUDA + 1)).in_dll(_library("libc10.so"), GUARD_REGISTRY)


def _library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / name))


def immortal(value: T) -> T:
    """C++ may still read it while the interpreter shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value
