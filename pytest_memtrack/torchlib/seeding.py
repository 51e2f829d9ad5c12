"""Random state and device queues: what the plugin needs from torch to repeat a figure or a timing."""

from __future__ import annotations

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
import torch.distributed as dist

from ..patches import Patches
from . import c10d

_LOAD_IN_ONE_THREAD = "HF_DEACTIVATE_ASYNC_LOAD"


@contextmanager
def random_state_restored() -> Iterator[None]:
    """On leaving, torch, `random` and NumPy draw what they would have drawn on entering."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        if numpy := sys.modules.get("numpy"):  # torch imports it if it is installed.
            restore.callback(numpy.random.set_state, numpy.random.get_state(legacy=False))
        if _has_gpu() and torch.cuda.is_initialized():
            restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        elif _has_gpu():
            # Reading the state would start CUDA. Nothing has been drawn yet, so a seed is all there is.
            restore.callback(torch.cuda.manual_seed_all, torch.initial_seed())
        yield


@contextmanager
def weights_loaded_in_order() -> Iterator[None]:
    """Hugging Face's `from_pretrained` otherwise loads in a thread pool, whose timing moves the peak."""
    with Patches() as patches:
        if _LOAD_IN_ONE_THREAD not in os.environ:
            patches.environ(_LOAD_IN_ONE_THREAD, "1")
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with random_state_restored(), weights_loaded_in_order():
        random.seed(seed)
        # torch.manual_seed formats a stack trace for each absent kind of device, which takes milliseconds.
        torch.default_generator.manual_seed(seed)
        if numpy := sys.modules.get("numpy"):
            numpy.random.seed(seed)
        if _has_gpu():
            torch.cuda.manual_seed_all(seed)
        yield


def synchronize() -> None:
    """Wait for queued GPU work."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def has_real_peers() -> bool:
    """Whether other processes expect this one to make as many collective calls as they do."""
    if not (dist.is_available() and dist.is_initialized()):
        return False
    return dist.get_world_size() > 1 and not c10d.is_fake_group()


def _has_gpu() -> bool:
    # Unlike is_available(), this does not stop a later fork from using CUDA.
    return torch.cuda.device_count() > 0
