"""Tensors whose bytes lie in a file, and are read only if the program reads their values."""

from __future__ import annotations

import ctypes
import io
import os
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from .lazy import for_real
from .values import CPU

_identity = attrgetter("st_ino", "st_size", "st_mtime_ns")


def reader(file: Any, start: int, size: int) -> Callable[[], Tensor | None] | None:
    """A function that gives these bytes of a file, or None once that has changed. It keeps no file open.

    None for a stream whose bytes are not those of a path, such as a buffer or a file in an archive.
    """
    name = getattr(file, "name", None)
    if not isinstance(name, str | os.PathLike) or not isinstance(getattr(file, "raw", file), io.FileIO):
        return None
    path, identity = os.path.abspath(name), _identity(os.fstat(file.fileno()))

    def read() -> Tensor | None:
        try:
            with open(path, "rb") as again:
                if _identity(os.fstat(again.fileno())) != identity:
                    return None
                again.seek(start)
                return read_now(again, size)
        except OSError:
            return None

    return read


def read_now(file: Any, size: int) -> Tensor | None:
    """The file's next bytes, or None if it ends before them."""
    with for_real():
        data = torch.empty(size, dtype=torch.uint8, device=CPU)
        return data if file.readinto((ctypes.c_char * size).from_address(data.data_ptr())) == size else None
