"""What torch needs if a process is to fork and then train."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch

from ..patches import Patches
from .engine import around_backward

_permanent = Patches()  # Never closed.
_without_devices = threading.Event()


def start_autograd_without_threads() -> None:
    """Call it while torch sees no device, before any is simulated.

    The first backward pass starts a thread for each device, and autograd refuses to run in a fork of a
    process that has such threads. Without them, every backward pass must stay on its caller's thread.
    """
    torch.ones((), requires_grad=True).backward()
    _without_devices.set()

    def on_this_thread(run: Callable[..., Any]) -> Callable[..., Any]:
        def run_backward(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with torch.autograd.set_multithreading_enabled(False):  # `inference_mode(False)` turns it on.
                return run(*args, **kwargs)

        return run_backward

    around_backward(_permanent, on_this_thread)


def survives_a_fork() -> bool:
    """A real accelerator's runtime does not."""
    return _without_devices.is_set() or not torch.accelerator.is_available()


def after_fork() -> None:
    """OpenMP would wait for threads that were left behind."""
    torch.set_num_threads(1)
