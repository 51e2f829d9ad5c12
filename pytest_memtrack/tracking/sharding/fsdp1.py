"""Watches torch's `FullyShardedDataParallel`."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn

from ...measurement import UNREDUCED_GRADIENT
from ...torchlib.c10d import cut
from ...torchlib.private import by_identity
from .collectives import Collectives
from .probe import Probe
from .watcher import Watcher


class _Shares:
    """A unit's flat shard, cut into one view for each parameter, of the size that it adds to the shard.

    Which elements a rank really holds is no use as a module's figure: rank 0 has the first parameters whole
    and none of the last, so that a change in one module would move its siblings' figures.
    """

    def __init__(self, handle: Any, shard: torch.Tensor) -> None:
        flat = handle.flat_param
        ranks = handle.world_size if handle.uses_sharded_strategy else 1
        views = cut(shard, [numel // ranks for numel in flat._numels])
        self.storage = shard.untyped_storage()
        self.views: MutableMapping[nn.Module, dict[str, torch.Tensor]] = by_identity()
        for info, view in zip(flat._param_infos, views, strict=True):
            self.views.setdefault(info.module, {})[info.param_name] = view
        for tied in flat._shared_param_infos:
            view = self.views[tied.prim_module][tied.prim_param_name]
            self.views.setdefault(tied.module, {})[tied.param_name] = view


class FSDP1Watcher(Watcher):
    """A unit's parameters are one flat shard. The wrapped module holds it, and those inside their shares."""

    library = "torch.distributed.fsdp._runtime_utils"

    def __init__(self, probe: Probe, collectives: Collectives) -> None:
        super().__init__(probe, collectives)
        # By FSDP's handle, so that the views go when the shard does.
        self._shares = weakref.WeakKeyDictionary[Any, _Shares]()
        # The handles of the units that a module is, or has parameters in.
        self._handles: MutableMapping[nn.Module, weakref.WeakSet[Any]] = by_identity()

    def patch(self, library: ModuleType) -> None:
        self._state_type = library._FSDPState
        self.around(library.FlatParamHandle, "init_flat_param_attributes", self._preparing)
        for method in ("pre_unshard", "unshard"):
            self.around(library.FlatParamHandle, method, self._gathering)
        self.around(library.FlatParamHandle, "unshard_grad", self._gathering_gradient)
        self.around(library, "_post_backward_hook", self._reducing)

    def parameters(self, module: nn.Module) -> list[torch.Tensor] | None:
        if isinstance(module, self._state_type) and module._handle is not None:
            self._meet(module._handle)
        if module not in self._handles:
            return None
        own: dict[str, torch.Tensor | None] = dict(module._parameters)
        for handle in self._handles[module]:
            if module is handle._fully_sharded_module:
                own["_flat_param"] = _shard_of(handle)
            own.update(self._shares[handle].views.get(module, {}))
        return [parameter for parameter in own.values() if parameter is not None]

    def _meet(self, handle: Any) -> None:
        shard, shares = _shard_of(handle), self._shares.get(handle)
        if shares is None or shares.storage is not shard.untyped_storage():
            shares = self._shares[handle] = _Shares(handle, shard)
            for module in (handle._fully_sharded_module, *shares.views):
                self._handles.setdefault(module, weakref.WeakSet()).add(handle)
        self._claim_buffers(handle)
        self._claim_gradient(handle)

    def _claim_buffers(self, handle: Any) -> None:
        unit, flat = handle._fully_sharded_module, handle.flat_param
        self.claim(flat, "_full_param_padded", "unsharded", unit)
        self.claim(flat, "_full_prec_full_param_padded", "unsharded", unit)
        # The low-precision copy is gathered from, unless there are no shards and it is computed with.
        self.claim(flat, "_mp_shard", "communication" if handle.uses_sharded_strategy else "unsharded", unit)
        self.claim(flat, "_cpu_grad", "gradient", unit)

    def _claim_gradient(self, handle: Any) -> None:
        unit, flat = handle._fully_sharded_module, handle.flat_param
        self.claim(flat, "_saved_grad_shard", "gradient", unit)
        if flat.grad is not None:
            whole = handle.uses_sharded_strategy and flat.grad.shape != flat._sharded_size
            self.probe.claim(flat.grad, "unsharded" if whole else "gradient", unit)

    @contextmanager
    def _preparing(self, handle: Any) -> Iterator[None]:
        with self.probe.allocating("unsharded", handle._fully_sharded_module):
            yield
        self.claim(handle.flat_param, "_local_shard", "parameter", handle._fully_sharded_module)
        self._claim_buffers(handle)

    def _gathering(self, handle: Any) -> AbstractContextManager[None]:
        self._claim_buffers(handle)
        return self.collectives.on_behalf_of(handle._fully_sharded_module)

    @contextmanager
    def _gathering_gradient(self, handle: Any) -> Iterator[None]:
        with self.collectives.on_behalf_of(handle._fully_sharded_module):
            yield
        self._claim_gradient(handle)

    @contextmanager
    def _reducing(self, state: Any, handle: Any, *_: object) -> Iterator[None]:
        self._claim_gradient(handle)
        with self.collectives.on_behalf_of(handle._fully_sharded_module):
            yield
        self._claim_gradient(handle)
        if handle.uses_sharded_strategy and not state._sync_gradients:
            self.probe.describe(handle.flat_param.grad, UNREDUCED_GRADIENT)


def _shard_of(handle: Any) -> torch.Tensor:
    """The flat parameter is the shard until the first forward, and afterwards only while it is sharded."""
    shard: torch.Tensor = getattr(handle.flat_param, "_local_shard", handle.flat_param)
    return shard
