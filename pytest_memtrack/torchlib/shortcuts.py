"""Lets the tracker's dispatch mode hand an op straight to the mode beneath it, and not through torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# By the classes of an ATen op's tensors. `shortcut(op, run, *args, **kwargs)` equals `run(*args, **kwargs)`.
SHORTCUTS: dict[tuple[type, ...], Callable[..., Any]] = {}
