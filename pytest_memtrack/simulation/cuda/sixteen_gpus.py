"""Lets torch's driverless device guard, which has 8 GPUs, serve the 16 that torch can use.

A few of the guard's virtual functions are replaced. They are machine code, because a ctypes callback cannot
return a `Stream`. Only a run that reaches `cuda:8` comes here, so no other depends on it. GPUs whose indices
differ by 8 share their current stream, which matters only if one process uses side streams on both.
"""

from __future__ import annotations

import ctypes
import mmap
import platform
from functools import cache

from ...errors import Refusal
from .native import SLOTS, VTABLE_HEADER, WORD, device_guard, immortal

MAX_DEVICES = 16  # C10_COMPILE_TIME_MAX_GPUS.
GUARD_DEVICES = 8  # kFakeGuardImplMaxDevices.

# The order of the virtual functions in `c10/core/impl/DeviceGuardImplInterface.h`.
_EXCHANGE_DEVICE, _GET_DEVICE, _SET_DEVICE, _SET_UNCHECKED, _GET_STREAM = 1, 2, 3, 4, 5
_EXCHANGE_STREAM, _DEVICE_COUNT = 9, 15


def reach(index: int) -> None:
    """Call it before torch's C++ code meets this GPU."""
    if index >= MAX_DEVICES:
        raise Refusal(f"torch can use at most {MAX_DEVICES} GPUs in a process, so there is no cuda:{index}.")
    if index >= GUARD_DEVICES:
        if platform.machine() != "x86_64":
            raise Refusal(f"Simulating cuda:{index} needs x86-64. Elsewhere a node has {GUARD_DEVICES} GPUs.")
        _widen()


@cache
def _widen() -> None:
    guard = device_guard()
    start = (guard.value or 0) - VTABLE_HEADER * WORD
    vtable = immortal((ctypes.c_void_p * SLOTS).from_buffer_copy(ctypes.string_at(start, SLOTS * WORD)))
    functions = (ctypes.c_void_p * (SLOTS - VTABLE_HEADER)).from_buffer(vtable, VTABLE_HEADER * WORD)
    original = [address or 0 for address in functions]
    replacements = {
        _EXCHANGE_DEVICE: _exchange_device(original[_GET_DEVICE], original[_SET_UNCHECKED]),
        _GET_STREAM: _on_one_of_eight(original[_GET_STREAM]),
        _EXCHANGE_STREAM: _on_one_of_eight(original[_EXCHANGE_STREAM]),
        _DEVICE_COUNT: bytes([0xB8, MAX_DEVICES, 0, 0, 0, 0xC3]),  # mov eax, MAX_DEVICES; ret
    }
    page = immortal(mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_WRITE | mmap.PROT_EXEC))
    for slot, code in replacements.items():
        functions[slot] = ctypes.addressof(ctypes.c_char.from_buffer(page, page.tell()))
        page.write(code)
    functions[_SET_DEVICE] = original[_SET_UNCHECKED]
    guard.value = ctypes.addressof(functions)


# `this` is in rdi. A device is in rsi, with its index in the second byte. A stream's id follows in rdx.
def _on_one_of_eight(function: int) -> bytes:
    """Calls it with the index modulo 8, and puts the true device in the stream that it returns."""
    return b"".join(
        (
            b"\x56",  # push rsi
            b"\x81\xe6\xff\x07\x00\x00",  # and esi, 0x07ff
            _call(function),
            b"\x58\xc3",  # pop rax; ret
        )
    )


def _exchange_device(get: int, set_unchecked: int) -> bytes:
    return b"".join(
        (
            b"\x57\x56\x50",  # push rdi; push rsi; push rax
            _call(get),
            b"\x59\x5e\x5f\x50",  # pop rcx; pop rsi; pop rdi; push rax
            _call(set_unchecked),
            b"\x58\xc3",  # pop rax; ret
        )
    )


def _call(function: int) -> bytes:
    return b"\x48\xb8" + function.to_bytes(WORD, "little") + b"\xff\xd0"  # mov rax, function; call rax
