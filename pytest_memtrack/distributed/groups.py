"""Makes the default process group for a test, and always takes it down."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as dist

from ..errors import MemtrackError
from ..patches import Patches
from ..torchlib import c10d
from ..torchlib.c10d import undeclared
from .post import Post

_TORCHRUN_LAG_SECONDS = 300
_torchrun_attempts: Counter[str] = Counter()


@contextmanager
def fake_group(
    world_size: int,
    rank: int,
    post: Post | None = None,
    ranks_per_node: int | None = None,
    *,
    made: bool = True,
) -> Iterator[None]:
    """With `post`, the rank can receive objects that other ranks send.

    Without `made`, the program makes the default group itself, as under torchrun. Many a script sets its
    device only if it finds that there is no group yet.
    """
    _require("fake")
    from . import launcher, objects
    from .interception import intercepting

    c10d.register_fake_backend()
    with intercepting(), Patches() as patches:
        c10d.keep_dynamo_rules(patches)
        with _default_group("fake", rank, world_size, undeclared.HashStore()) if made else nullcontext():
            launcher.pose(patches, rank, world_size, ranks_per_node)
            if post:
                objects.exchange(patches, post)
            yield


def group_on_demand(patches: Patches, backend: str) -> None:
    """For a script with no launcher, which may use the default group without having made it."""
    library = sys.modules[c10d.C10D]
    until_made, is_initialized = patches.enter_context(Patches()), library.is_initialized

    def made_if_needed() -> bool:
        # Many modules have `_get_default_group` under a name of their own, but it always asks this.
        if not is_initialized() and sys._getframe(1).f_code is library._get_default_group.__code__:
            dist.init_process_group(backend)
        return bool(is_initialized())

    until_made.set(library, "is_initialized", made_if_needed)
    c10d.on_default_group(patches, until_made.close)


@contextmanager
def local_group(backend: str, rank: int, world_size: int, store_path: str, timeout: float) -> Iterator[None]:
    """One of several processes on this machine, which meet through a file."""
    _require(backend)
    if backend == "nccl" and (cards := torch.cuda.device_count()) < world_size:
        raise MemtrackError(
            f"mem_distributed needs {world_size} GPUs for nccl, and this machine has {cards}. "
            'Choose backend="gloo", or the fake backend with mem_simulate("cuda").'
        )
    store = undeclared.FileStore(store_path, world_size)
    store.set_timeout(timedelta(seconds=timeout))
    with _real_group(backend, rank, world_size, store, timeout):
        yield


@contextmanager
def torchrun_group(backend: str, rank: int, world_size: int, test: str, timeout: float) -> Iterator[None]:
    _require(backend)
    if dist.is_initialized() and dist.get_world_size() == world_size and backend in dist.get_backend_config():
        yield  # The suite has made the very group itself, and will take it down.
        return
    # torchrun's store outlives each group, and would hand the next one stale addresses.
    _torchrun_attempts[test] += 1
    restarts = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    store = undeclared.PrefixStore(
        f"memtrack/{restarts}/{test}/{_torchrun_attempts[test]}", _torchrun_store()
    )
    # These ranks are not kept in step: each has been running the tests before this one at its own pace.
    _meet(store, "arrived", rank, world_size, timedelta(seconds=max(timeout, _TORCHRUN_LAG_SECONDS)))
    with _real_group(backend, rank, world_size, store, timeout):
        yield


@cache
def _torchrun_store() -> Any:
    return next(undeclared.rendezvous("env://"))[0]


def _require(backend: str) -> None:
    if not dist.is_available():
        raise MemtrackError("mem_distributed needs torch.distributed, which this build of torch lacks.")
    if backend != "fake" and not dist.is_backend_available(backend):
        raise MemtrackError(
            f"mem_distributed cannot use {backend}: torch {torch.__version__} was built without it. "
            'With no GPU, choose backend="gloo", or the fake backend with mem_simulate("cuda").'
        )


@contextmanager
def _real_group(backend: str, rank: int, world_size: int, store: Any, timeout: float) -> Iterator[None]:
    from . import launcher

    limit = timedelta(seconds=timeout)
    options: dict[str, Any] = {"timeout": limit}
    with Patches() as patches:
        if backend == "nccl":
            card = int(os.environ.get("LOCAL_RANK", rank))
            options["device_id"] = torch.device("cuda", card)
            patches.setting(torch.cuda.current_device, torch.cuda.set_device, card)
        c10d.set_subgroup_timeout(patches, limit)
        with _default_group(backend, rank, world_size, store, **options):
            # Gloo fails a rank that is still connecting if its peer has already finished and left.
            _meet(store, "connected", rank, world_size, limit)
            launcher.share_default_group(patches)
            yield


def _meet(store: Any, point: str, rank: int, world_size: int, limit: timedelta) -> None:
    store.set(f"{point}/{rank}", "")
    store.wait([f"{point}/{peer}" for peer in range(world_size)], limit)


@contextmanager
def _default_group(backend: str, rank: int, world_size: int, store: Any, **options: Any) -> Iterator[None]:
    if dist.is_initialized():
        raise MemtrackError(
            f"mem_distributed makes the default process group, but one exists already ({dist.get_backend()}, "
            f"{dist.get_world_size()} ranks). An earlier test or a wider fixture left it. "
            "Destroy it, or use the memtrack marker instead: a test's own group is tracked just as well."
        )
    with Patches() as patches:
        c10d.keep_excepthook(patches)
        try:
            dist.init_process_group(backend, store=store, rank=rank, world_size=world_size, **options)
            yield
        finally:
            if dist.is_initialized():
                dist.destroy_process_group()
            c10d.forget_meshes()
