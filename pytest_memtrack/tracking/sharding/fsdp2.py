"""Watches `fully_shard`."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn

from ...measurement import UNREDUCED_GRADIENT, UNUSED_PREFETCH
from ...torchlib import features
from ...torchlib.private import by_identity
from .collectives import Collectives
from .probe import Probe
from .watcher import Watcher


class FSDP2Watcher(Watcher):
    library = "torch.distributed.fsdp._fully_shard._fsdp_param_group"

    def __init__(self, probe: Probe, collectives: Collectives) -> None:
        super().__init__(probe, collectives)
        # For each module, FSDP's records of its parameters by name.
        self._managed: MutableMapping[nn.Module, weakref.WeakValueDictionary[str, Any]] = by_identity()

    def patch(self, library: ModuleType) -> None:
        self.around(library.FSDPParamGroup, "unshard", self._gathering)
        self.around(library.FSDPParamGroup, "wait_for_unshard", self._gathering)
        self.around(library.FSDPParamGroup, "post_backward", self._reducing)
        self.around(library.FSDPParamGroup, "finalize_backward", self._finishing)
        self.around(library.FSDPParam, "init_all_gather_outputs", self._unsharding)
        self.around(library.FSDPParam, "init_unsharded_param", self._unsharding)
        self.around(library.FSDPParam, "to_sharded_post_forward", self._unsharding)

    def parameters(self, module: nn.Module) -> list[torch.Tensor] | None:
        if hasattr(type(module), "_get_fsdp_state"):
            for group in _groups(module._get_fsdp_state()):  # type: ignore[operator]
                self._meet(group)
        managed = self._managed.get(module)
        if managed is None:
            return None
        # While it is sharded, the module is ahead of FSDP's record: `to_empty` replaces parameters.
        return [
            managed[name].sharded_param if name in managed and not _is_sharded(managed[name]) else parameter
            for name, parameter in module._parameters.items()
            if parameter is not None
        ]

    def _meet(self, group: Any) -> None:
        for param in group.fsdp_params:
            info = param._module_info
            modules, names = (info.module, *info.shared_modules), (info.param_name, *info.shared_param_names)
            for module, name in zip(modules, names, strict=True):
                self._managed.setdefault(module, weakref.WeakValueDictionary())[name] = param
            self._claim_whole(param)

    def _claim_whole(self, param: Any) -> None:
        owner = param._module_info.module
        for tensor in (*param.all_gather_outputs, *getattr(param, "_unsharded_inner_tensors", ())):
            self.probe.claim(tensor, "unsharded", owner)
        self.claim(param, "_sharded_post_forward_param_data", "unsharded", owner)
        self.claim(param, "unsharded_accumulated_grad", "unsharded", owner)
        self.claim(getattr(param, "_unsharded_param", None), "grad", "unsharded", owner)

    def _gathering(self, group: Any, *_: object) -> AbstractContextManager[None]:
        return self.collectives.on_behalf_of(group.modules[0])

    @contextmanager
    def _unsharding(self, param: Any, *_: object) -> Iterator[None]:
        with self.probe.allocating("unsharded", param._module_info.module):
            yield
        self._claim_whole(param)

    @contextmanager
    def _reducing(self, group: Any, *_: object) -> Iterator[None]:
        for param in group.fsdp_params:
            self._claim_whole(param)
        with self.collectives.on_behalf_of(group.modules[0]):
            yield
        for param in group.fsdp_params:
            self._claim_whole(param)  # Without a sync, the gradient may now be held in another dtype.
            self.claim(param.sharded_param, "grad", "gradient", group.modules[0])
            if not group.reduce_grads:
                whole = getattr(getattr(param, "_unsharded_param", None), "grad", None)
                for gradient in (whole, param.unsharded_accumulated_grad):
                    self.probe.describe(gradient, UNREDUCED_GRADIENT)

    @contextmanager
    def _finishing(self, group: Any, *_: object) -> Iterator[None]:
        if group._all_gather_result is not None:
            self.probe.describe(group._all_gather_result.all_gather_output, UNUSED_PREFETCH)
        yield


def _groups(state: Any) -> list[Any]:
    if features.fsdp2_state_has_several_groups():
        return list(state._fsdp_param_groups)
    return [state._fsdp_param_group] if state._fsdp_param_group else []


def _is_sharded(param: Any) -> bool:
    return bool(param.sharded_state.name == "SHARDED")
