"""Watches DeepSpeed's ZeRO.

As in the ZeRO paper, the full-precision copy of the weights that the optimizer updates is optimizer state.
"""

from __future__ import annotations

import importlib
import sys
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import nn

from ...torchlib.storages import find
from .collectives import Collectives
from .probe import Probe
from .watcher import Watcher

# What DeepSpeed's optimizers keep. Each of them has some of these attributes.
_HELD = {
    "optimizer": (
        *("single_partition_of_fp32_groups", "fp32_partitioned_groups_flat"),
        *("fp32_groups_flat_partition", "fp32_groups_flat", "fp32_groups"),
    ),
    "gradient": (
        *("grads_in_partition", "averaged_gradients", "fp32_groups_gradients_flat"),
        *("grad_partitions_flat_buffer", "grad_partitions_flat_buffers"),
    ),
}


class DeepSpeedWatcher(Watcher):
    library = "deepspeed.runtime.engine"

    def __init__(self, probe: Probe, collectives: Collectives) -> None:
        super().__init__(probe, collectives)
        self._owners = weakref.WeakValueDictionary[int, nn.Module]()  # By the id of a parameter.

    def patch(self, library: Any) -> None:
        stage_3 = importlib.import_module("deepspeed.runtime.zero.stage3").DeepSpeedZeroOptimizer_Stage3
        self._engine_type = library.DeepSpeedEngine
        stage_1_and_2 = library.DeepSpeedZeroOptimizer
        self.around(stage_1_and_2, "process_gradients", self._receiving_gradient)
        self.around(stage_1_and_2, "reduce_ipg_grads", self._reducing)
        self.around(stage_3, "reduce_ready_partitions_and_remove_grads", self._receiving_gradient)
        self.around(stage_3, f"_{stage_3.__name__}__reduce_and_partition_ipg_grads", self._reducing)
        self.around(sys.modules["deepspeed.runtime.zero.partition_parameters"], "free_param", self._freeing)
        coordinator = sys.modules["deepspeed.runtime.zero.partitioned_param_coordinator"]
        self.around(coordinator.PartitionedParameterCoordinator, "fetch_sub_module", self._gathering)
        self.around(self._engine_type, "_take_model_step", self._stepping)

    def parameters(self, module: nn.Module) -> list[torch.Tensor] | None:
        if isinstance(module, self._engine_type):
            self._claim_held(vars(module).get("optimizer"))
        own = [parameter for parameter in module._parameters.values() if parameter is not None]
        self._owners.update((id(parameter), module) for parameter in own)
        shards = [getattr(parameter, "ds_tensor", None) for parameter in own]
        if all(shard is None for shard in shards):
            return None
        for parameter in own:
            self._claim_whole(parameter)
        return [parameter if shard is None else shard for parameter, shard in zip(own, shards, strict=True)]

    def _claim_held(self, optimizer: object) -> None:
        held = getattr(optimizer, "__dict__", {})
        for category, names in _HELD.items():
            for tensor in find([held.get(name) for name in names]):
                self.probe.claim(tensor, category)
        self._claim_buckets(optimizer)

    def _claim_buckets(self, optimizer: object) -> None:
        for tensor in find([bucket.buffer for bucket in getattr(optimizer, "ipg_buckets", {}).values()]):
            self.probe.claim(tensor, "communication")

    def _claim_whole(self, parameter: Any) -> None:
        """Under ZeRO-3 a parameter has data only while it is gathered. With one rank, that is its shard."""
        owner, shard = self._owners.get(id(parameter)), getattr(parameter, "ds_tensor", None)
        gathered = shard is not None and parameter.untyped_storage() is not shard.untyped_storage()
        if owner is not None and gathered and parameter.numel():
            self.probe.claim(parameter, "unsharded", owner)

    def _gathering(self, coordinator: Any, module: nn.Module, *_: object) -> AbstractContextManager[None]:
        return self.collectives.on_behalf_of(module)

    @contextmanager
    def _freeing(self, parameter: Any) -> Iterator[None]:
        self._claim_whole(parameter)
        yield

    @contextmanager
    def _receiving_gradient(self, optimizer: Any, parameter: Any, *_: object) -> Iterator[None]:
        owner, gradient = self._owners.get(id(parameter)), parameter.grad
        category = "unsharded" if getattr(optimizer, "partition_gradients", True) else "gradient"
        if (
            gradient is not None and gradient.untyped_storage().nbytes() == gradient.nbytes
        ):  # Not in a bucket.
            self.probe.claim(gradient, category, owner)
        with self.probe.allocating("communication"):  # The first gradient makes the buckets.
            yield
        if (accumulated := getattr(parameter, "grad_accum", None)) is not None:
            self.probe.claim(accumulated, "gradient", owner)

    @contextmanager
    def _reducing(self, optimizer: Any, *_: object) -> Iterator[None]:
        with self.probe.allocating("communication"):
            yield
        self._claim_buckets(optimizer)
        if (shard := getattr(optimizer, "grads_in_partition", None)) is not None:
            self.probe.claim(shard, "gradient")

    def _stepping(self, engine: Any, *_: object) -> AbstractContextManager[None]:
        """ZeRO steps the optimizer inside it once for each group of parameters."""
        self._claim_held(engine.optimizer)
        return self.probe.stepping(engine.optimizer, sys._getframe(1))
