"""Watches fairscale's `FullyShardedDataParallel`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn

from .watcher import Watcher


class FairscaleWatcher(Watcher):
    library = "fairscale.nn.data_parallel.fully_sharded_data_parallel"

    def patch(self, library: ModuleType) -> None:
        self._wrapper_type = library.FullyShardedDataParallel
        self.around(self._wrapper_type, "_init_param_attributes", self._preparing)
        self.around(self._wrapper_type, "_rebuild_full_params", self._gathering)
        self.around(self._wrapper_type, "_post_backward_hook", self._reducing)
        self.around(self._wrapper_type, "_post_reduction_hook", self._keeping_shard)

    def parameters(self, module: nn.Module) -> list[torch.Tensor] | None:
        own = [parameter for parameter in module._parameters.values() if parameter is not None]
        if not any(hasattr(parameter, "_fp32_shard") for parameter in own):
            return None
        return [getattr(parameter, "_fp32_shard", parameter) for parameter in own]

    def _claim_buffers(self, wrapper: Any, param: Any) -> None:
        self.claim(param, "_fp32_shard", "parameter", wrapper.module)
        self.claim(param, "_full_param_padded", "unsharded", wrapper.module)
        self.claim(param, "_fp16_shard", "communication", wrapper.module)

    @contextmanager
    def _preparing(self, wrapper: Any, param: Any) -> Iterator[None]:
        with self.probe.allocating("unsharded", wrapper.module):
            yield
        self._claim_buffers(wrapper, param)

    def _gathering(self, wrapper: Any, *_: object) -> AbstractContextManager[None]:
        for param in wrapper.params:
            self._claim_buffers(wrapper, param)
        return self.collectives.on_behalf_of(wrapper.module)

    def _reducing(self, wrapper: Any, param: Any, *_: object) -> AbstractContextManager[None]:
        self.claim(param, "grad", "unsharded" if param._is_sharded else "gradient", wrapper.module)
        return self.collectives.on_behalf_of(wrapper.module)

    @contextmanager
    def _keeping_shard(self, wrapper: Any, param: Any, *_: object) -> Iterator[None]:
        yield
        self.claim(param, "_saved_grad_shard", "gradient", wrapper.module)
